"""One estimate against the same in another run, paired by item."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspect_parallax.analysis.estimates import Between, Estimate, PerItem, item_of
from inspect_parallax.analysis.pairing import Overlap
from inspect_parallax.analysis.resampling import resampled
from inspect_parallax.analysis.runs import Run, difference, other_judge_version
from inspect_parallax.analysis.stats.cells import Floats, mean
from inspect_parallax.analysis.stats.intervals import Interval
from inspect_parallax.notes import Note
from inspect_parallax.notes.on_estimates import Caveat, Remark


def change(
    old: Estimate, new: Estimate, between: Between, ending: str = "", overlap: Overlap | None = None
) -> Estimate:
    """New minus old, over the items that have the same id and content in both.

    `ending` sets the metric apart from the estimates that it compares. Unless only the shared items are in
    question, the others count as missing, and can be anything in the worst case.
    """
    empty = Estimate(
        new.run,
        new.metric + ending,
        new.sides,
        new.group,
        signed=True,
        between=between,
        parts=(old, new),
        ends=(old.value, new.value),
        about=new.metric,
        unit=new.unit if old.unit == "share" else old.unit,
    )
    if why := old.no_verdict or new.no_verdict:
        value = None if old.value is None or new.value is None else new.value - old.value
        return replace(empty, interval=Interval(value), no_verdict=why, extent=(-np.inf, np.inf))
    if reason := _why_not(old, new):
        return empty.noted(reason)
    assert old.per_item is not None and new.per_item is not None
    # Two means over different samples of a cluster would show a change where there is none.
    is_clustered = bool(old.per_item.samples and new.per_item.samples)
    a, b = (side.samples if side.samples and is_clustered else side for side in (old.per_item, new.per_item))
    overlap = overlap or Overlap.of(old.run, new.run)
    shared, unpaired, edited = _lined_up(set(a.items), set(b.items), overlap)
    items = np.array(sorted(shared if between.shared_only else shared | unpaired), dtype=object)
    before, after = (_placed(side, items, edited) for side in (a, b))
    values, least, most = after[0] - before[0], after[1] - before[2], after[2] - before[1]
    if new.metric in new.run.reduced:
        # A reducer's values pair only over all their epochs.
        values = np.where(least == most, values, np.nan)
    known = ~np.isnan(values)
    if not known.any() and not new.statistic:
        return empty.noted(Caveat.NO_SHARED_ITEM())
    span = 2 * a.span if a.signed else 1
    if new.metric not in new.run.design.outcomes:
        # A ratio may or may not count an item whose replies are missing, and the extremes cover both.
        open_ended = ~known & ~np.isnan(before).all(axis=0) & ~np.isnan(after).all(axis=0)
        least, most = np.where(open_ended, -span, least), np.where(open_ended, span, most)
    per_item = PerItem(items, values, least, most, min(a.replies, b.replies), signed=True, span=span)
    missing = old.n_missing + new.n_missing + len(items) - len(shared)
    if is_clustered:
        per_item = per_item.in_clusters()
    elif b.sizes is not None:
        sizes = dict(zip(b.items, b.sizes, strict=True))
        weights = np.array([sizes.get(item) or b.sizes.mean() for item in items])
        per_item = replace(per_item, weights=weights, sizes=weights)
    if old.statistic and new.statistic:
        shared, unpaired, edited = _lined_up(set(old.statistic.planned), set(new.statistic.planned), overlap)
        statistic = new.statistic.minus(
            old.statistic, shared if between.shared_only else shared | unpaired, edited
        )
        found = resampled(replace(empty, per_item=per_item), statistic, missing)
    else:
        found = difference(empty, per_item, missing)
    if not new.run.design.own_task:
        # A user's own task keeps the figures that its logs have.
        found = replace(found, ends=(mean(before[0][known]), mean(after[0][known])))
    if old.by_construction and new.by_construction:
        found = exact(found, found.value)
    return found.noted(Caveat.UNPAIRED_ITEMS(count=len(unpaired))) if unpaired else found


def _lined_up(old: set[str], new: set[str], overlap: Overlap) -> tuple[set[str], set[str], set[str]]:
    """Of items or their samples: those that pair, those that don't, and among these the edited ones."""
    needed = {name for name in old | new if item_of(name) not in overlap.unneeded}
    edited = {name for name in needed if item_of(name) in overlap.edited}
    shared = (old & new & needed) - edited
    return shared, needed - shared, edited


def exact(estimate: Estimate, value: float | None) -> Estimate:
    """A value that could not have come out otherwise, and so has no uncertainty."""
    point = Interval(value, value, value, n=estimate.interval.n)
    return replace(estimate, interval=point, worst_case=(point, point), by_construction=True)


def version_notes(runs: Sequence[Run]) -> Iterator[Note]:
    """For the runs of one task, which a report shows side by side."""
    judges = dict.fromkeys(other_judge_version(first, second) for first, second in combinations(runs, 2))
    return (Remark.OTHER_JUDGE_VERSION(task=runs[0].task, judge=judge) for judge in judges if judge)


def _why_not(old: Estimate, new: Estimate) -> Note | None:
    if old.value is None or new.value is None:
        return Caveat.ONE_SIDE_EMPTY()
    if old.per_item is None or new.per_item is None or bool(old.statistic) != bool(new.statistic):
        return Caveat.NOT_PER_ITEM()
    if old.run.setting("version") != new.run.setting("version"):
        return Caveat.OTHER_TASK_VERSION()
    if judge := other_judge_version(old.run, new.run):
        return Caveat.OTHER_JUDGE_VERSION(judge=judge)
    for name in (*new.outcome.depends_on, *old.outcome.depends_on):
        if old.run.setting(name) != new.run.setting(name):
            return Caveat.OTHER_SETTING(metric=new.outcome.term or new.metric, setting=name)
    return None


def _placed(side: PerItem, items: NDArray[Any], edited: set[str]) -> Floats:
    """Rows of values, least and most for these items. One that the side lacks could be anything."""
    unknown = (np.nan, -side.span, side.span) if side.signed else (np.nan, 0, 1)
    table = np.column_stack([np.stack([side.values, side.least, side.most]), unknown])
    places = {item: place for place, item in enumerate(side.items) if item not in edited}
    return table[:, [places.get(item, -1) for item in items]]
