"""Agreement between two sets of labels, and rates corrected by the labels that people gave."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from inspect_parallax.analysis.stats.cells import Floats, divide
from inspect_parallax.analysis.stats.intervals import ALPHA, Interval

_RESAMPLES = 2000


def kappa(first: ArrayLike, second: ArrayLike, clusters: ArrayLike) -> Interval:
    """Cohen's kappa for yes-or-no labels, with a bootstrap over clusters. None if no label varies."""
    names, owners = np.unique(np.asarray(clusters), return_inverse=True)
    cell = 2 * np.asarray(first, dtype=int) + np.asarray(second, dtype=int)
    tables = np.bincount(4 * owners + cell, minlength=4 * len(names)).reshape(-1, 4).astype(float)

    def of(counts: Floats) -> Floats:
        neither, only_second, only_first, both = counts.T
        chance = (both + only_first) * (only_first + neither) + (both + only_second) * (only_second + neither)
        return divide(2 * (both * neither - only_first * only_second), chance)

    point = float(of(tables.sum(axis=0, keepdims=True))[0])
    if math.isnan(point):
        return Interval(n=len(names))
    generator = np.random.default_rng(0)
    totals = np.array(
        [tables[generator.integers(len(names), size=len(names))].sum(axis=0) for _ in range(_RESAMPLES)]
    )
    # Half a disagreement each way keeps a small, perfect sample from claiming an interval of 1 to 1.
    totals[:, 1:3] += generator.gamma(0.5, size=(_RESAMPLES, 2))
    low, high = np.nanquantile(of(totals), [ALPHA / 2, 1 - ALPHA / 2])
    return Interval(point, min(float(low), point), max(float(high), point), n=len(names))


@dataclass(frozen=True)
class Corrected:
    """A prediction-powered mean, with each item's share of its error."""

    estimate: float
    influence: Floats
    labels: int


def corrected_mean(judged: Floats, owners: ArrayLike, errors: Floats, weight: float = 1) -> Corrected:
    """The judge's mean over items plus its mean error (person minus judge) on a random sample of replies.

    `owners` gives each labelled reply's item. `weight` is the share of replies that could be drawn.
    """
    known = ~np.isnan(judged)
    centre = float(judged[known].mean())
    influence = np.where(known, judged - centre, 0) / known.sum()
    influence += weight * np.bincount(np.asarray(owners), errors - errors.mean(), len(judged)) / len(errors)
    return Corrected(centre + weight * float(errors.mean()), influence, len(errors))


def corrected_interval(a: Corrected, b: Corrected | None = None, alpha: float = ALPHA) -> Interval:
    """For a rate, or with `b` for a paired difference. Errors are clustered by item."""
    parts = [a] if b is None else [a, b]
    centre = a.estimate - (b.estimate if b else 0)
    influence = a.influence - (b.influence if b else 0)
    n = len(influence)
    floor = -1.0 if b else 0.0
    shown = min(max(centre, floor), 1.0)
    if n < 2:
        return Interval(shown, n=n)
    # The second term allows for one error that so few labels happened to miss.
    se = math.sqrt(float((influence**2).sum()) * n / (n - 1) + sum(1 / part.labels**2 for part in parts))
    freedom = max(min(n, sum(part.labels for part in parts)) - 1, 1)
    reach = float(special.stdtrit(freedom, 1 - alpha / 2)) * se
    p = 2 * float(special.stdtr(freedom, -abs(centre) / se)) if b else None
    return Interval(shown, min(max(centre - reach, floor), shown), max(min(centre + reach, 1.0), shown), p, n)
