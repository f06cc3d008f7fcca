"""Intervals and p-values that hold at every look of a run at once, and so wherever it stops."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import special

from inspect_parallax.analysis.stats import intervals
from inspect_parallax.analysis.stats.cells import Floats
from inspect_parallax.analysis.stats.intervals import ALPHA, Interval

# The critical value falls as size ** -_TILT. Early looks are strict, which large effects clear anyway, so
# that the last ones are left enough to show that there is no effect.
_TILT = 0.03
# Of ALPHA. The rest allows for replies not being normal, and for a cap that falls between two looks.
_SPENT = 0.9
_CRITICAL = np.linspace(0.25, 7, 28)
_POINTS = 160


def _bounds(sizes: tuple[int, ...]) -> Floats:
    bounds: Floats = (np.array(sizes) / sizes[-1]) ** -_TILT
    return bounds


@cache
def _log_crossing(sizes: tuple[int, ...]) -> Floats:
    """For each of `_CRITICAL` at the last look: the log of the chance that noise crosses at some look.

    Repeats of the same items make looks more alike than is assumed here, which errs on the safe side.
    """
    chances = []
    middles = (np.arange(_POINTS) + 0.5) / _POINTS * 2 - 1
    for critical in _CRITICAL:
        places, mass, crossed, before = np.zeros(1), np.ones(1), 0.0, 0
        for size, bound in zip(sizes, critical * _bounds(sizes), strict=True):
            centres, spread = places * math.sqrt(before / size), math.sqrt(1 - before / size)
            crossed += 2 * float(mass @ special.ndtr((centres - bound) / spread))
            places, before = middles * bound, size
            density = np.exp(-(((places[:, None] - centres) / spread) ** 2) / 2) / math.sqrt(2 * math.pi)
            mass = density @ mass / spread * 2 * bound / _POINTS
        chances.append(math.log(crossed / _SPENT))
    return np.array(chances)


@cache
def _alpha(sizes: tuple[int, ...], look: int) -> float:
    critical = np.interp(-math.log(ALPHA), -_log_crossing(sizes), _CRITICAL)
    return 2 * float(special.ndtr(-critical * _bounds(sizes)[look]))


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
        critical = -float(special.ndtri(nominal / 2)) / _bounds(self.sizes)[self.look]
        return min(math.exp(np.interp(critical, _CRITICAL, _log_crossing(self.sizes))), 1.0)

    def paired(
        self, differences: Floats, replies: float, span: float = 1, weights: Floats | None = None
    ) -> Interval:
        return self._adjusted(intervals.paired(differences, replies, span, self.alpha, weights))

    def rate(self, values: Floats, against: float | None = None, weights: Floats | None = None) -> Interval:
        return self._adjusted(intervals.rate(values, self.alpha, against, weights))

    def proportion(self, numerators: Floats, denominators: Floats, against: float | None = None) -> Interval:
        return self._adjusted(intervals.proportion(numerators, denominators, against, self.alpha))

    def _adjusted(self, interval: Interval) -> Interval:
        return replace(interval, p=self.p(interval.p)) if self.is_sequential else interval
