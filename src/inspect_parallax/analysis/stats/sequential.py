"""Intervals and p-values that hold at every look of a run at once, and so wherever it stops."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import special

from inspect_parallax.analysis.stats import intervals
from inspect_parallax.analysis.stats.cells import Floats
from inspect_parallax.analysis.stats.intervals import ALPHA, Interval

# Of ALPHA. The rest allows for replies not being normal, and for a cap that falls between two looks.
_SPENT = 0.9
_CRITICAL = np.linspace(0.25, 7, 28)
_POINTS = 160
_ENOUGH_TO_BOUND, _TILT = 1000, 0.1
_ONE_SIDED = 0.8
"""Of the error that is allowed for an effect beyond the margin, the share that goes to understating it."""


def _bounds(sizes: tuple[int, ...], late: bool) -> Floats:
    """Each look's critical value, as a multiple of the least.

    A few items can't show that an effect is small, so a `late` test spends little of its error on them.
    """
    bounds: Floats = np.minimum(np.array(sizes) / min(_ENOUGH_TO_BOUND, sizes[-1]), 1) ** (-_TILT * late)
    return bounds


@cache
def _log_crossing(sizes: tuple[int, ...], late: bool = False) -> Floats:
    """For each of `_CRITICAL` at the last look: the log of the chance that noise crosses at some look.

    Repeats of the same items make looks more alike than is assumed here, which errs on the safe side.
    """
    chances = []
    middles = (np.arange(_POINTS) + 0.5) / _POINTS * 2 - 1
    for critical in _CRITICAL:
        places, mass, crossed, before = np.zeros(1), np.ones(1), 0.0, 0
        for size, bound in zip(sizes, critical * _bounds(sizes, late), strict=True):
            centres, spread = places * math.sqrt(before / size), math.sqrt(1 - before / size)
            crossed += 2 * float(mass @ special.ndtr((centres - bound) / spread))
            places, before = middles * bound, size
            density = np.exp(-(((places[:, None] - centres) / spread) ** 2) / 2) / math.sqrt(2 * math.pi)
            mass = density @ mass / spread * 2 * bound / _POINTS
        chances.append(math.log(crossed / _SPENT))
    return np.array(chances)


@cache
def _alpha(sizes: tuple[int, ...], look: int, overall: float = ALPHA, late: bool = False) -> float:
    critical = np.interp(-math.log(overall), -_log_crossing(sizes, late), _CRITICAL)
    return 2 * float(special.ndtr(-critical * _bounds(sizes, late)[look]))


@dataclass(frozen=True)
class Level:
    """How strict a run's intervals are. With no looks, they are the plain 95% ones."""

    sizes: tuple[int, ...] = ()
    look: int = 0

    @property
    def is_sequential(self) -> bool:
        return len(self.sizes) > 1

    @property
    def alpha(self) -> float:
        return _alpha(self.sizes, self.look) if self.is_sequential else ALPHA

    def p(self, nominal: float | None) -> float | None:
        """The smallest overall error rate at which this look would have rejected."""
        if nominal is None or not self.is_sequential:
            return nominal
        critical = -float(special.ndtri(nominal / 2))
        return min(math.exp(np.interp(critical, _CRITICAL, _log_crossing(self.sizes))), 1.0)

    def paired(
        self,
        differences: Floats,
        span: float = 1,
        weights: Floats | None = None,
        margin: float | None = None,
        unseen: float = 1,
    ) -> Interval:
        return self.difference(
            lambda alpha: intervals.paired(differences, span, alpha, weights, unseen), margin
        )

    def difference(self, at_level: Callable[[float], Interval], margin: float | None) -> Interval:
        """`at_level` gives a plain interval for a two-sided error rate.

        Whether an effect is within a margin or a limit is a one-sided question. So a true value beyond the
        margin is tested mostly from the side of 0, and one within it evenly. Each has 5% in all.
        """
        even = self._adjusted(at_level(self.alpha))
        if margin is None or not self.is_sequential or even.low is None:
            return even
        near = at_level(_alpha(self.sizes, self.look, 2 * ALPHA * _ONE_SIDED, late=True))
        far = at_level(_alpha(self.sizes, self.look, 2 * ALPHA * (1 - _ONE_SIDED)))

        def end(sign: int) -> float:
            usual, lenient, strict = (
                sign * ((i.high if sign > 0 else i.low) or 0) for i in (even, near, far)
            )
            return sign * (
                max(lenient, margin) if usual > margin else min(strict, -margin) if usual < -margin else usual
            )

        return replace(even, low=end(-1), high=end(1))

    def rate(self, values: Floats, against: float | None = None, weights: Floats | None = None) -> Interval:
        return self._adjusted(intervals.rate(values, self.alpha, against, weights))

    def proportion(self, numerators: Floats, denominators: Floats, against: float | None = None) -> Interval:
        return self._adjusted(intervals.proportion(numerators, denominators, against, self.alpha))

    def _adjusted(self, interval: Interval) -> Interval:
        return replace(interval, p=self.p(interval.p)) if self.is_sequential else interval
