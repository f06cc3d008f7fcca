"""One run against another, paired by item."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from inspect_parallax.analysis.estimates import Analysis
from inspect_parallax.analysis.logs import Gap
from inspect_parallax.analysis.runs import Estimate, PerItem, Run, find
from inspect_parallax.analysis.verdicts import decide
from inspect_parallax.errors import InputError
from inspect_parallax.plurals import counted
from inspect_parallax.stats.cells import mean
from inspect_parallax.stats.intervals import Interval


@dataclass(frozen=True)
class Change:
    """`old` and `new` are taken over the items that the two runs share."""

    old: float | None
    new: float | None
    difference: Estimate


def change(old: Estimate, new: Estimate, run: Run | None = None) -> Change:
    """New minus old, over the items that have the same id and content in both."""
    run = run or new.run

    def none(reason: str) -> Change:
        return Change(
            old.value,
            new.value,
            Estimate(run, new.metric, new.condition, new.group, Interval(), notes=[reason]),
        )

    if old.per_item is None or new.per_item is None or old.value is None or new.value is None:
        return none("One of the two runs has no estimate.")
    if old.run.setup.settings["version"] != new.run.setup.settings["version"]:
        return none("The runs are of different versions of the task.")
    if new.metric == "svi" and any(
        old.run.setup.settings[n] != new.run.setup.settings[n] for n in ("epochs", "readout")
    ):
        return none("SVI can't be compared across epoch counts or readouts.")
    a, b = old.per_item, new.per_item
    _, in_old, in_new = np.intersect1d(a.items, b.items, return_indices=True)
    hashes = [e.run.item_field("item_hash").astype(float)[a.items[in_old]].to_numpy() for e in (old, new)]
    # An item that never ran has no hash, and stays in as missing.
    same = (hashes[0] == hashes[1]) | np.isnan(hashes[0] + hashes[1])
    in_old, in_new = in_old[same], in_new[same]
    differences = b.values[in_new] - a.values[in_old]
    known = ~np.isnan(differences)
    if not known.any():
        return none("The runs share no item that both have answered.")
    per_item = PerItem(
        a.items[in_old],
        differences,
        b.least[in_new] - a.most[in_old],
        b.most[in_new] - a.least[in_old],
        min(a.replies, b.replies),
        signed=True,
        span=2 if a.signed else 1,
    )
    difference = run.difference(new.metric, new.condition, new.group, per_item, old.n_missing + new.n_missing)
    if unpaired := len(set(a.items) | set(b.items)) - len(in_old):
        difference.notes.append(
            f"Left out {counted(unpaired, 'item')} that one run lacks, or has with other content."
        )
    return Change(mean(a.values[in_old][known]), mean(b.values[in_new][known]), difference)


def compare(old: Analysis, new: Analysis) -> tuple[list[Change], list[str]]:
    """Every planned metric of the tasks that both sides ran, and the rates behind them."""
    changes: list[Change] = []
    notes: list[str] = []
    matched: set[Run] = set()
    for run, estimates in new.by_run.items():
        if (before := _counterpart(run, list(old.by_run))) is None:
            continue
        matched |= {run, before}
        gaps = {
            "absent_items": before.setup.absent_items + run.setup.absent_items,
            "missing_shards": before.setup.missing_shards + run.setup.missing_shards,
        }
        both = replace(
            run, model=f"{before.name} -> {run.name}", variant="", setup=run.setup.model_copy(update=gaps)
        )
        metrics = {e.metric for e in estimates if e.planned and e.value is not None} | {
            "completion",
            "accuracy",
        }
        family = []
        for estimate in estimates:
            earlier = (
                find(old.by_run[before], estimate.metric, estimate.condition)
                if estimate.group == "all"
                else None
            )
            if earlier and (estimate.metric in metrics or estimate.headline):
                found = change(earlier, estimate, both)
                found.difference.headline, found.difference.gated = estimate.headline, estimate.gated
                changes.append(found)
                family += [found.difference] if estimate.planned else []
        decide(family, new.margin)
    for side, analysis in (("OLD", old), ("NEW", new)):
        for run in (run for run in analysis.by_run if run not in matched):
            judge = f" under {run.judge}" if run.judge else ""
            notes.append(
                Gap(f"{run.task} on {run.name}{judge} is in {side} only, and was not compared.", run.task)
            )
    if not changes:
        raise InputError("OLD and NEW have no task and judge in common. " + " ".join(notes))
    return changes, notes


def _counterpart(run: Run, old: Sequence[Run]) -> Run | None:
    candidates = [other for other in old if (other.task, other.judge) == (run.task, run.judge)]
    if len(candidates) <= 1:
        return next(iter(candidates), None)
    for same in (
        [r for r in candidates if r.name == run.name],
        [r for r in candidates if r.variant == run.variant],
    ):
        if len(same) == 1:
            return same[0]
    raise InputError(
        f"OLD has several {run.task} runs to set against {run.name}: "
        f"{', '.join(r.name for r in candidates)}. Give the logs of one."
    )
