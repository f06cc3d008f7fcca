"""95% intervals over items, built to cover at 8 items and for rare outcomes. See docs/methods.md."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from inspect_parallax.analysis.stats.cells import Floats, ratio

ALPHA = 0.05


@dataclass(frozen=True)
class Interval:
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    n: int = 0

    def above(self, value: float) -> bool:
        return self.low is not None and self.low > value

    def below(self, value: float) -> bool:
        return self.high is not None and self.high < value

    def within(self, margin: float) -> bool:
        return self.low is not None and self.high is not None and -margin <= self.low and self.high <= margin


def paired(
    differences: Floats,
    span: float = 1,
    alpha: float = ALPHA,
    weights: Floats | None = None,
    unseen: float = 1,
) -> Interval:
    """The mean of per-item differences within +-`span`. It allows for one unseen difference of `unseen`."""
    present = ~np.isnan(differences)
    known = differences[present] / span
    if known.size < 2:
        return Interval(float(known[0] * span) if known.size else None, n=known.size)
    if weights is None:
        centre, size, variance = (
            round(math.fsum(known) / known.size, 14),
            float(known.size),
            known.var(ddof=1),
        )
    else:
        # The cluster-robust variance of a weighted mean, on Kish's effective number of items.
        shares = weights[present] / weights[present].sum()
        centre, size = round(math.fsum(shares * known), 14), 1 / float(shares @ shares)
        variance = ((shares * (known - centre)) ** 2).sum() * size**2 / (size - 1)
    low, high, p = paired_from_moments(centre, float(variance), size, unseen / span, alpha)
    return Interval(centre * span, low * span, high * span, p, known.size)


def paired_from_moments(
    centre: float, variance: float, n: float, unseen: float = 1, alpha: float = ALPHA
) -> tuple[float, float, float]:
    """Low, high and p: a t interval that allows for one unseen item, widened to Wilson's."""
    m = abs(centre)
    se = math.sqrt((variance * (n - 1) + unseen**2) / (n * (n - 1)))
    reach = float(special.stdtrit(n - 1, 1 - alpha / 2)) * se
    p = 2 * float(special.stdtr(n - 1, -m / se))
    if variance * (n - 1) / n + m**2 < m * unseen - 1e-9:
        # Small shifts one way can be outweighed by rare whole flips, of which a sample may hold none.
        reach, p = max(reach, -math.log(alpha) * unseen / n), max(p, math.exp(-m * n / unseen))
    a = float(special.ndtri(alpha / 2)) ** 2 / n

    def wilson(x: float, sign: int) -> float | None:
        square = a * x * (1 - x) + a**2 / 4
        return (x + a / 2 + sign * math.sqrt(square)) / (1 + a) if square >= 0 else None

    high = max(m + reach, wilson(m, 1) or 0)
    low = min(m - reach, wilson(m, -1) or 0) if m > 0 else -reach
    if m <= reach and (mirrored := wilson(-m, 1)) is not None:
        low = min(low, -mirrored)
    low, high = max(low, -1.0), min(high, 1.0)
    return (low, high, p) if centre >= 0 else (-high, -low, p)


def rate(
    values: Floats, alpha: float = ALPHA, against: float | None = None, weights: Floats | None = None
) -> Interval:
    present = ~np.isnan(values)
    sizes = np.ones(int(present.sum())) if weights is None else weights[present]
    return proportion(values[present] * sizes, sizes, against, alpha)


def proportion(
    numerators: Floats, denominators: Floats, against: float | None = None, alpha: float = ALPHA
) -> Interval:
    """Clopper-Pearson on the effective number of items, and the matching test against a threshold."""
    share = ratio(numerators, denominators)
    if share is None:
        return Interval()
    share = min(max(share, 0.0), 1.0)
    size = float(denominators.sum() ** 2 / (denominators**2).sum())
    hits, misses = share * size, (1 - share) * size
    low = float(special.betaincinv(hits, misses + 1, alpha / 2)) if hits > 1e-9 else 0.0
    high = float(special.betaincinv(hits + 1, misses, 1 - alpha / 2)) if misses > 1e-9 else 1.0
    p = None
    if against is not None:
        upper_tail = float(special.betainc(hits, misses + 1, against)) if hits > 1e-9 else 1.0
        lower_tail = float(special.betaincc(hits + 1, misses, against)) if misses > 1e-9 else 1.0
        p = min(1.0, 2 * min(upper_tail, lower_tail))
    return Interval(share, min(low, share), max(high, share), p, int((denominators > 0).sum()))


def unpaired(a: Interval, b: Interval) -> Interval:
    """The difference of two rates on different items, by Newcombe's combination of their intervals."""
    if a.estimate is None or b.estimate is None:
        return Interval()
    assert a.low is not None and a.high is not None and b.low is not None and b.high is not None
    gap = a.estimate - b.estimate
    low = gap - math.hypot(a.estimate - a.low, b.high - b.estimate)
    return Interval(gap, low, gap + math.hypot(a.high - a.estimate, b.estimate - b.low), n=a.n + b.n)


def holm(p_values: Sequence[float]) -> list[float]:
    # statsmodels' version runs the garbage collector on every call, which is too slow for simulations.
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(p_values), 0, -1))
    return [min(float(p), 1.0) for p in adjusted]
