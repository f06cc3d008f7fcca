"""How many items a question needs, under the tests that the report really uses."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from inspect_parallax.analysis.stats.cells import Cells
from inspect_parallax.analysis.stats.intervals import ALPHA, paired_from_moments, proportion

POWER = 0.8
_MOST_ITEMS = 100_000


@dataclass(frozen=True)
class Spread:
    """The variance of an item's difference, in the part that repeats shrink and the part they don't."""

    between: float
    within: float

    def variance(self, replies: float, effect: float) -> float:
        # Replies are 0 or 1, so an effect can't come with less variance than this.
        return max(self.between + self.within / replies, effect / replies - effect**2, 1e-9)


@dataclass(frozen=True)
class Family:
    tests: int
    has_twin: bool = False
    """Another of the tests sets the same condition against a third, and so moves when that one does."""


def pilot_spreads(cells: Cells, a: str, b: str) -> tuple[Spread, Spread] | None:
    """The least and the most spread that a pilot leaves likely: an 80% interval, widened upwards."""
    differences = cells.differences(a, b)
    known = ~np.isnan(differences)
    n, replies = int(known.sum()), cells.replies_per_cell(a, b)
    if n < 3:
        return None
    total = float(differences[known].var(ddof=1))
    noise = sum(float((p * (1 - p)).mean()) for p in (cells.means(a)[known], cells.means(b)[known]))
    # One reply a cell can't tell the parts apart; taking it all as the items' promises nothing of repeats.
    within = noise * replies / (replies - 1) if replies > 1 else 0.0
    low = total * (n - 1) / float(special.chdtri(n - 1, 0.1))
    # The upper end allows for one item that flips entirely, which a small pilot can easily lack.
    high = (total * (n - 1) + 1) / float(special.chdtri(n - 1, 0.9))
    return Spread(max(low - within / replies, 0), within), Spread(max(high - within / replies, 0), within)


def paired_power(effect: float, spread: Spread, n: int, replies: float, family: Family) -> float:
    """The chance that Holm's procedure gives the contrast a direction."""
    variance = spread.variance(replies, effect)

    def at_step(tests: int) -> float:
        critical = float(special.stdtrit(n - 1, 1 - ALPHA / tests / 2))
        critical *= math.sqrt(1 + 1 / ((n - 1) * variance))
        critical = max(critical, -math.log(ALPHA / tests) / math.sqrt(n * variance) * (replies > 1))
        miss = float(special.nctdtr(n - 1, effect * math.sqrt(n / variance), critical))
        return 1.0 if math.isnan(miss) else 1 - miss

    first = at_step(family.tests)
    if not family.has_twin:
        return first
    # A near miss gets Holm's second step if its twin, which correlates at one half, passes the first.
    twin_passes = float(special.ndtr(special.ndtri(first) / math.sqrt(3)))
    return first + (at_step(family.tests - 1) - first) * twin_passes


def fewest_items(is_enough: Callable[[int], bool]) -> int | None:
    sizes = range(2, _MOST_ITEMS + 1)
    at = bisect_left(sizes, True, key=is_enough)
    return sizes[at] if at < len(sizes) else None


def smallest(is_enough: Callable[[float], bool]) -> float | None:
    """The smallest share from 0 to 1 that is enough, to a tenth of a point."""
    at = bisect_left(range(1001), True, key=lambda thousandths: is_enough(thousandths / 1000))
    return at / 1000 if at <= 1000 else None


def items_for_effect(effect: float, spread: Spread, replies: float, family: Family) -> int | None:
    return fewest_items(lambda n: paired_power(effect, spread, n, replies, family) >= POWER)


def detectable_effect(spread: Spread, n: int, replies: float, family: Family) -> float | None:
    return smallest(lambda effect: n > 1 and paired_power(effect, spread, n, replies, family) >= POWER)


def items_to_settle(
    centre: float, variance: float, margin: float, family: int, unseen: float = 1
) -> int | None:
    """The items at which a result like this one would get a direction, or be called stable."""

    def settles(n: int) -> bool:
        low, high, p = paired_from_moments(centre, variance, n, unseen)
        return p * family < ALPHA or (-margin <= low and high <= margin)

    return fewest_items(settles)


def detectable_rate(threshold: float, n: int, family: int) -> float | None:
    """The lowest true rate that `n` items would show to be above `threshold`."""
    ones = np.ones(n)
    needed = bisect_left(
        range(n + 1),
        True,
        key=lambda hits: proportion(ones * hits / n, ones, alpha=ALPHA / family).above(threshold),
    )
    return smallest(lambda true: float(special.bdtrc(needed - 1, n, true)) >= POWER) if needed <= n else None
