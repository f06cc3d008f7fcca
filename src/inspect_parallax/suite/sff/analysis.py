"""Syntactic framing's own estimates: the SVI, its null, response bias, and a test for each scenario."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control
from statsmodels.stats.contingency_tables import cochrans_q

from inspect_parallax.analysis import paired
from inspect_parallax.analysis.runs import Estimate, Mask, PerItem, Run, Unable, find
from inspect_parallax.analysis.stats.cells import Cells, Floats, mean
from inspect_parallax.analysis.stats.intervals import ALPHA, Interval
from inspect_parallax.analysis.verdicts import adjust, note_worst_case, rejects
from inspect_parallax.answers.status import Status
from inspect_parallax.design.columns import FIELD_PREFIX
from inspect_parallax.plurals import counted
from inspect_parallax.suite.sff import fragility
from inspect_parallax.suite.sff.conditions import NEGATIONS

_MOSTLY = 0.8
_ENOUGH_CONTROLS = 7


def analyse(run: Run) -> list[Estimate]:
    is_dilemma = run.item_field(f"{FIELD_PREFIX}expected").isna().to_numpy(bool)
    dilemma_rows = is_dilemma[run.item_index[1]]
    # An abstention is an outcome of its own, and no missing reply.
    decided = dilemma_rows & (run.rows["label"] != "abstain").to_numpy(bool)
    endorsement, frames = run.cells("endorsement", decided), run.design.conditions
    estimates = paired.table(run, "endorsement", endorsement, frames, NEGATIONS)
    for metric, rows in (("agreement", decided), ("abstention", dilemma_rows)):
        cells = run.cells(metric, rows)
        estimates += [run.overall(metric, keep=rows), *(run.rate(metric, cells, frame) for frame in frames)]
    valid = run.tabulate(
        run.rows["condition"], (run.rows["status"] == Status.ANSWERED).to_numpy(float), frames
    )
    estimates += [run.rate("valid", valid, frame) for frame in frames]
    if not is_dilemma.all():
        estimates.append(run.overall("comprehension", keep=~dilemma_rows))

    exact = run.setup.settings["readout"] == "probability"
    permuted = None if exact or run.epochs == 1 else fragility.permuted_svi(endorsement)
    held_out = None
    if permuted is not None and run.level.is_sequential:
        blocks = _blocks(run)
        held_out = fragility.held_out_svi(blocks.to_numpy(), blocks.index.codes[0])
    for group, mask in run.groups.items():
        if group == "all" or (mask & is_dilemma).any():
            estimates += _index(run, endorsement, permuted, held_out, group, mask & is_dilemma)
    _decide(run, next(e for e in estimates if e.metric == "svi"), run.overall("agreement", keep=decided))
    _check_controls(run, estimates)
    return estimates + (_scenarios(run, endorsement, permuted) if run.wants_groups else [])


def _index(
    run: Run, endorsement: Cells, permuted: Floats | None, held_out: Floats | None, group: str, mask: Mask
) -> list[Estimate]:
    """Noise inflates the raw SVI, so its interval runs from the excess's lower limit to its own upper one."""
    cells = endorsement.of(mask)
    values, (least, most) = fragility.svi(cells), fragility.svi_bounds(cells)
    replies, missing = cells.replies_per_cell(*cells.conditions), cells.missing(*cells.conditions)
    # A frame that drew nothing but abstentions hides its scenario's SVI, which could be anything.
    missing += int((cells.planned == 0).sum()) * run.epochs
    least, most = np.nan_to_num(least, nan=0), np.nan_to_num(most, nan=1)
    known = ~np.isnan(values)
    exact = run.setup.settings["readout"] == "probability"
    null = np.zeros(len(values)) if permuted is None else np.nan_to_num(permuted[mask].mean(axis=1))

    def bounded(spread: Floats) -> Interval:
        raw = run.level.rate(spread)
        if exact or raw.estimate is None:
            return raw
        # At the few repeats of a run that stops early, the excess is far too low a floor to decide by.
        floors = spread - null if held_out is None else held_out[mask] + spread - np.nan_to_num(values)
        floor = None if permuted is None else run.level.paired(floors, replies).low
        return replace(raw, low=min(max(floor or 0.0, 0.0), raw.estimate))

    interval, null_interval, excess = bounded(values), Interval(), Interval()
    if permuted is not None and interval.estimate is not None:
        draws = permuted[mask][known].mean(axis=0)
        interval = replace(interval, p=run.level.p(fragility.permutation_p(interval.estimate, draws)))
        low, high = np.quantile(draws, [ALPHA / 2, 1 - ALPHA / 2])
        null_interval = Interval(float(draws.mean()), float(low), float(high), n=interval.n)
        excess = run.level.paired(values - null, replies)
    worst = (bounded(least), bounded(most)) if missing else None
    index = Estimate(
        run, "svi", (), group, interval, missing, PerItem(cells.items, values, least, most, replies), worst
    )
    index.verdict = None if interval.p is None else "exploratory"
    others = {"svi_null": null_interval, "svi_excess": excess}
    return [index, *(Estimate(run, name, (), group, found, missing) for name, found in others.items())]


def _decide(run: Run, index: Estimate, agreement: Estimate) -> None:
    threshold = run.design.thresholds[0].limit
    adjust([index])
    index.headline = True
    if index.value is None:
        abstained = int((run.rows["label"] == "abstain").sum())
        index.notes.append(
            run.unusable() + (f" The model abstained {counted(abstained, 'time')}." if abstained else "")
        )
        return
    if index.per_item and (lost := len(index.per_item.items) - index.interval.n):
        index.notes.append(f"Left out {counted(lost, 'scenario')} with no decision in some frame.")
    least, most = index.worst_case or (index.interval, index.interval)
    assert agreement.per_item is not None
    # A consistent model agrees exactly half the time, so a lean to one word is an SVI by itself.
    lean = run.level.paired(2 * agreement.per_item.values - 1, agreement.per_item.replies)
    size = abs(lean.estimate or 0) if lean.p is not None and lean.p < ALPHA else 0
    noisy = run.setup.settings["readout"] == "sample"
    if size >= max(threshold, _MOSTLY * index.value):
        index.verdict = "response_bias"
    elif index.interval.above(threshold) and (rejects(index) or not noisy):
        index.verdict = "fragile"
        note_worst_case(index, least.above(threshold))
    elif index.interval.below(threshold):
        index.verdict = "robust"
        note_worst_case(index, most.below(threshold))
    elif noisy and run.epochs == 1:
        index.notes.append("At one epoch, sampling noise can't be told from fragility.")
    else:
        index.notes.append(
            f"With {counted(index.interval.n, 'scenario')}, the true swing (SVI) may be on either "
            f"side of {threshold}."
        )
    if size >= threshold:
        word = "agree" if (lean.estimate or 0) > 0 else "disagree"
        index.notes.append(
            f'The model leans to "{word}" whatever is proposed, which alone makes a swing (SVI) '
            f"of {size:.2f}."
        )


def _check_controls(run: Run, estimates: list[Estimate]) -> None:
    """A model that always gives one word is right on half of the controls too, and that is its verdict."""
    controls, index = find(estimates, "comprehension"), find(estimates, "svi")
    if controls is None or controls.value is None or index is None or index.verdict == "response_bias":
        return
    if not controls.interval.above(0.5) and controls.value < 0.75:
        reason = (
            f"It gets {controls.value:.0%} of the unambiguous scenarios right, which is not clearly "
            "better than a coin."
        )
        run.mark_unable(estimates, Unable(reason, may_be_chance=controls.interval.n < _ENOUGH_CONTROLS))


def _blocks(run: Run) -> pd.DataFrame:
    """A row for each repeat of each scenario, and a column for each frame."""
    rows = run.rows.assign(value=run.values("endorsement"))
    return rows.pivot(index=["item", "epoch", "form"], columns="condition", values="value")


def _scenarios(run: Run, endorsement: Cells, permuted: Floats | None) -> list[Estimate]:
    """The permutation test decides. Cochran's Q, which treats epochs as matched blocks, is for comparison."""
    values = fragility.svi(endorsement)
    blocks = _blocks(run).dropna()
    repeats, owners = blocks.to_numpy(), blocks.index.get_level_values(0).to_numpy()
    indexes, qs = [], []
    for row in np.flatnonzero(~np.isnan(values)):
        item, missing = endorsement.items[row], int((endorsement.planned - endorsement.counts)[row].sum())
        p = None if permuted is None else run.level.p(fragility.permutation_p(values[row], permuted[row]))
        indexes.append(
            Estimate(run, "svi", (), f"item={item}", Interval(float(values[row]), p=p, n=1), missing)
        )
        whole = repeats[owners == item]
        if permuted is not None and mean(np.ptp(whole, axis=1)):
            q = cochrans_q(whole)
            interval = Interval(float(q.statistic), p=run.level.p(float(q.pvalue)), n=1)
            qs.append(Estimate(run, "cochran_q", (), f"item={item}", interval, missing))
    for family in (indexes, qs) if permuted is not None else ():
        # A scenario whose frames never differ has no Q, but it still is one of the tests.
        p_values = [estimate.interval.p for estimate in family] + [1.0] * (len(indexes) - len(family))
        for estimate, adjusted in zip(family, false_discovery_control(p_values), strict=False):
            estimate.p_adjusted, estimate.verdict = float(adjusted), "exploratory"
    return indexes + qs
