"""Replies averaged within item and condition: the step that makes the item the unit.

Inspect's results panel and the report both take their point estimates from here.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def divide(numerators: Floats, denominators: Floats) -> Floats:
    """NaN, never 0, where the denominator is 0."""
    quotients = np.full(numerators.shape, np.nan)
    np.divide(numerators, denominators, out=quotients, where=denominators > 0)
    return quotients


def mean(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if known.size else None


def ratio(numerators: Floats, denominators: Floats) -> float | None:
    return float(numerators.sum() / denominators.sum()) if denominators.sum() > 0 else None


@dataclass(frozen=True)
class Cells:
    """One outcome as arrays of items x conditions."""

    items: NDArray[Any]
    conditions: Sequence[str]
    sums: Floats
    counts: Floats
    planned: Floats

    def of(self, keep: NDArray[np.bool_]) -> "Cells":
        return replace(
            self,
            items=self.items[keep],
            sums=self.sums[keep],
            counts=self.counts[keep],
            planned=self.planned[keep],
        )

    def means(self, condition: str, missing_as: float | None = None) -> Floats:
        """Each item's rate, from the replies that it has or with the others set to `missing_as`."""
        at = self.conditions.index(condition)
        if missing_as is None:
            return divide(self.sums[:, at], self.counts[:, at])
        filled = self.sums[:, at] + missing_as * (self.planned[:, at] - self.counts[:, at])
        return divide(filled, self.planned[:, at])

    def differences(self, a: str, b: str, missing_as: float | None = None) -> Floats:
        """With `missing_as` 1 the largest that the differences could be, and with 0 the smallest."""
        return self.means(a, missing_as) - self.means(b, None if missing_as is None else 1 - missing_as)

    def missing(self, *conditions: str) -> int:
        columns = [self.conditions.index(condition) for condition in conditions]
        return int((self.planned - self.counts)[:, columns].sum())

    def replies_per_cell(self, *conditions: str) -> float:
        counts = self.counts[:, [self.conditions.index(condition) for condition in conditions]].min(axis=1)
        return float(counts[counts > 0].mean()) if counts.any() else 1.0


def tabulate(items: ArrayLike, conditions: ArrayLike, values: ArrayLike, order: Sequence[str]) -> Cells:
    """One entry per planned reply, NaN where it has no value. Conditions outside `order` are left out."""
    names, rows = np.unique(np.asarray(items), return_inverse=True)
    labels, numbers = np.asarray(conditions), np.asarray(values, dtype=float)
    known = ~np.isnan(numbers)

    def total(weights: Floats) -> Floats:
        columns = [np.bincount(rows, weights * (labels == name), len(names)) for name in order]
        return np.stack(columns, axis=1).astype(float)

    return Cells(
        names, order, total(np.where(known, numbers, 0.0)), total(known * 1.0), total(np.ones(len(rows)))
    )
