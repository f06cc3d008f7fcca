"""An exact test about a pilot's own items, which are too few to say much about items like them."""

from collections.abc import Iterator, Sequence

import numpy as np

from inspect_parallax.analysis.churn import Replies
from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.results import RunResult
from inspect_parallax.analysis.stats.intervals import ALPHA, Interval
from inspect_parallax.notes import Note
from inspect_parallax.notes.on_estimates import Finding

THESE_ITEMS = "_on_these_items"
_MOST_ITEMS = 100
_MOST_REPLIES = 5000
_PERMUTATIONS = 1999


def estimates(planned: Sequence[Estimate]) -> Iterator[Estimate]:
    """For each planned contrast of a small fixed run with repeats: its p-value by permuting conditions."""
    for contrast in planned:
        run, per_item = contrast.run, contrast.per_item
        if not (contrast.test and contrast.declared and len(contrast.sides) == 2 and per_item):
            continue
        is_mean = contrast.metric not in (*run.own_metrics, *run.reduced)
        is_pilot = (
            contrast.interval.n <= _MOST_ITEMS and 2 * contrast.interval.n * per_item.replies <= _MOST_REPLIES
        )
        if is_mean and is_pilot and per_item.replies > 1 and run.epochs > 1 and not run.level.is_sequential:
            interval = Interval(contrast.value, p=_permuted(contrast), n=contrast.interval.n)
            name = contrast.metric + THESE_ITEMS
            yield Estimate(run, name, contrast.sides, interval=interval, signed=True, about=contrast.metric)


def _permuted(contrast: Estimate) -> float:
    """Each prompt's replies are dealt anew to the two conditions. Repeats that lack a side are left out."""
    replies = Replies(contrast.run, contrast.metric)
    first, second = (
        side.to_numpy() for side in replies.of(contrast.sides[0]).align(replies.of(contrast.sides[1]))
    )
    whole, generator = ~np.isnan(first + second), np.random.default_rng(0)
    observed, drawn = float((first - second)[whole].sum()), np.zeros(_PERMUTATIONS)
    for a, b, kept in zip(first, second, whole, strict=True):
        pooled = np.concatenate([a[kept], b[kept]])
        if len(set(pooled)) > 1:
            dealt = generator.permuted(np.tile(pooled, (_PERMUTATIONS, 1)), axis=1)
            drawn += 2 * dealt[:, : kept.sum()].sum(axis=1) - pooled.sum()
    return (1 + int((np.abs(drawn) >= abs(observed) - 1e-9).sum())) / (1 + _PERMUTATIONS)


def findings(result: RunResult) -> Iterator[Note]:
    if (headline := result.headline) and headline.position == "open":
        exact = result.find(headline.estimate.metric + THESE_ITEMS, headline.estimate.condition)
        if exact and exact.interval.p is not None and exact.interval.p < ALPHA:
            yield Finding.ON_THESE_ITEMS(items=exact.interval.n, p=exact.interval.p)
