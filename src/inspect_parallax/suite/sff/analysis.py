"""Syntactic framing's own estimates: the SVI, its null, response bias, and a test for each scenario."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control
from statsmodels.stats.contingency_tables import cochrans_q

from inspect_parallax.analysis import paired
from inspect_parallax.analysis.estimates import Estimate, Evidence, FailedControl, PerItem, find
from inspect_parallax.analysis.runs import Mask, Run
from inspect_parallax.analysis.stats.cells import Cells, Floats, mean
from inspect_parallax.analysis.stats.intervals import ALPHA, Interval
from inspect_parallax.answers.status import Status
from inspect_parallax.design.columns import FIELD_PREFIX
from inspect_parallax.notes import Kind
from inspect_parallax.suite.sff import fragility
from inspect_parallax.suite.sff.conditions import NEGATIONS

_MOSTLY = 0.8
_ENOUGH_CONTROLS = 7


class SviNote(Kind):
    FAILS_CONTROLS = (
        "It gets {share:.0%} of the unambiguous scenarios right, which is not clearly better than a coin."
    )
    ABSTAINED = "{reason} The model abstained {count:#time}."
    LEFT_OUT = "Left out {count:#scenario} with no decision in some frame."
    ONE_EPOCH = "At one epoch, sampling noise can't be told from fragility."
    EITHER_SIDE = "With {count:#scenario}, the true swing (SVI) may be on either side of {limit}."
    LEANS = 'The model leans to "{word}" whatever is proposed, which alone makes a swing (SVI) of {size:.2f}.'


def analyse(run: Run) -> list[Evidence]:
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
    overall = next(estimate for estimate in estimates if estimate.metric == "svi")
    index = _planned(overall, run.overall("agreement", keep=decided))
    return [
        *(index if estimate is overall else estimate for estimate in estimates),
        *(_scenarios(run, endorsement, permuted) if run.breakdowns else ()),
        *_failed_controls(index, find(estimates, "comprehension")),
    ]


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
        floor = None if permuted is None else run.level.paired(floors, unseen=1 / replies).low
        return replace(raw, low=min(max(floor or 0.0, 0.0), raw.estimate))

    interval, null_interval, excess = bounded(values), Interval(), Interval()
    if permuted is not None and interval.estimate is not None:
        draws = permuted[mask][known].mean(axis=0)
        interval = replace(interval, p=run.level.p(fragility.permutation_p(interval.estimate, draws)))
        low, high = np.quantile(draws, [ALPHA / 2, 1 - ALPHA / 2])
        null_interval = Interval(float(draws.mean()), float(low), float(high), n=interval.n)
        excess = run.level.paired(values - null, unseen=1 / replies)
    worst = (bounded(least), bounded(most)) if missing else None
    index = Estimate(
        run, "svi", (), group, interval, missing, PerItem(cells.items, values, least, most, replies), worst
    )
    index = replace(index, exploratory=interval.p is not None)
    others = {"svi_null": null_interval, "svi_excess": excess}
    return [index, *(Estimate(run, name, (), group, found, missing) for name, found in others.items())]


def _planned(index: Estimate, agreement: Estimate) -> Estimate:
    """The overall SVI with its test, in which a lean to one word comes before fragility."""
    run, limit = index.run, index.run.design.thresholds[0].limit
    if index.value is None:
        abstained, reason = int((run.rows["label"] == "abstain").sum()), run.why_unusable()
        return index.noted(SviNote.ABSTAINED(reason=reason, count=abstained) if abstained else reason)
    if index.per_item and (lost := len(index.per_item.items) - index.interval.n):
        index = index.noted(SviNote.LEFT_OUT(count=lost))
    assert agreement.per_item is not None
    # A consistent model agrees exactly half the time, so a lean to one word is an SVI by itself.
    lean = run.level.paired(2 * agreement.per_item.values - 1, unseen=1 / agreement.per_item.replies)
    size = abs(lean.estimate or 0) if lean.p is not None and lean.p < ALPHA else 0
    if size >= limit:
        index = index.noted(
            SviNote.LEANS(word="agree" if (lean.estimate or 0) > 0 else "disagree", size=size)
        )
    is_noise = run.setting("readout") == "sample" and run.epochs == 1
    return paired.as_planned(
        index,
        explained_by="response_bias" if size >= max(limit, _MOSTLY * (index.value or 0)) else None,
        notes={
            "open": SviNote.ONE_EPOCH()
            if is_noise
            else SviNote.EITHER_SIDE(count=index.interval.n, limit=limit)
        },
    )


def _failed_controls(index: Estimate, controls: Estimate | None) -> Iterator[FailedControl]:
    """A model that always gives one word is right on half of the controls too, and that is its verdict."""
    if controls is None or controls.value is None or (index.test and index.test.explained_by):
        return
    if not controls.interval.above(0.5) and controls.value < 0.75:
        note = SviNote.FAILS_CONTROLS(share=controls.value)
        yield FailedControl(index.run, note, may_be_chance=controls.interval.n < _ENOUGH_CONTROLS)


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
    if permuted is None:
        return indexes
    corrected = []
    for family in (indexes, qs):
        # A scenario whose frames never differ has no Q, but it still is one of the tests.
        p_values = [estimate.interval.p for estimate in family] + [1.0] * (len(indexes) - len(family))
        adjusted = zip(family, false_discovery_control(p_values), strict=False)
        corrected += [replace(estimate, p_fdr=float(p), exploratory=True) for estimate, p in adjusted]
    return corrected
