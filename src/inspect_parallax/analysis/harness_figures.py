"""Figures as another harness gives them: a list of checks is pooled, and its own aggregate must come back."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.runs import Run, difference
from inspect_parallax.analysis.stats.intervals import Interval
from inspect_parallax.design.columns import SIZE_PREFIX
from inspect_parallax.notes.on_estimates import Caveat

_ROUNDING = 1e-4


def as_in_the_harness(run: Run, estimates: Sequence[Estimate]) -> list[Estimate]:
    sizes = {
        name: run.rows.groupby("item")[SIZE_PREFIX + name].mean().fillna(1)
        for name in run.design.outcomes
        if run.has(SIZE_PREFIX + name)
    }
    pooled = [_pooled(e, sizes[e.metric].to_dict()) if e.metric in sizes else e for e in estimates]
    differing = {
        e.metric
        for e in pooled
        if e.group == "all" and len(e.sides) == 1 and (theirs := _aggregate(e, e.condition)) is not None
        if not math.isclose(theirs, math.nan if e.value is None else e.value, abs_tol=_ROUNDING)
    }
    return [_as_written(e) if e.metric in differing else e for e in pooled]


def _pooled(estimate: Estimate, sizes: dict[str, float]) -> Estimate:
    """Every check counts once, and the item stays the unit."""
    if (found := estimate.per_item) is None or found.samples:
        return estimate
    weights, level = np.array([sizes[item] for item in found.items]), estimate.run.level
    found = replace(found, weights=weights, sizes=weights)
    if estimate.signed:
        return difference(estimate, found, estimate.n_missing)
    value, least, most = (level.rate(v, None, weights) for v in (found.values, found.least, found.most))
    return replace(estimate, interval=value, per_item=found, worst_case=estimate.worst_case and (least, most))


def _aggregate(estimate: Estimate, condition: str) -> float | None:
    return estimate.run.setup.aggregates.get(condition, {}).get(estimate.metric)


def _as_written(estimate: Estimate) -> Estimate:
    """The harness's own figure, with no interval."""
    figures = [found for side in estimate.sides if (found := _aggregate(estimate, side)) is not None]
    is_known = estimate.group == "all" and len(figures) == len(estimate.sides)
    why = Caveat.NOT_THE_AGGREGATE(metric=estimate.outcome.term or estimate.metric)
    value = figures[0] - sum(figures[1:]) if is_known else None
    return replace(estimate.withheld(why), interval=Interval(value), no_verdict=why, extent=(-np.inf, np.inf))
