"""Replies averaged within item and condition: the step that makes the item the unit.

Inspect's results panel and the report both take their point estimates from here.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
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
    whole: bool = field(default=False, kw_only=True)
    """Each value is a reducer's over all its epochs, and with one of them missing could be anything."""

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
        if self.whole:
            return np.where(self.counts[:, at] < self.planned[:, at], missing_as, self.means(condition))
        filled = self.sums[:, at] + missing_as * (self.planned[:, at] - self.counts[:, at])
        return divide(filled, self.planned[:, at])

    def differences(self, a: str, b: str, missing_as: float | None = None) -> Floats:
        """With `missing_as` 1 the largest that the differences could be, and with 0 the smallest."""
        if self.whole and missing_as is None:
            return self.means(a, np.nan) - self.means(b, np.nan)
        return self.means(a, missing_as) - self.means(b, None if missing_as is None else 1 - missing_as)

    def missing(self, *conditions: str) -> int:
        columns = [self.conditions.index(condition) for condition in conditions]
        # An item that one of them does not apply to is no part of their contrast.
        in_all = (self.planned[:, columns] > 0).all(axis=1)
        return int((self.planned - self.counts)[in_all][:, columns].sum())

    def replies_per_cell(self, *conditions: str) -> float:
        counts = self.counts[:, [self.conditions.index(condition) for condition in conditions]].min(axis=1)
        return float(counts[counts > 0].mean()) if counts.any() and not self.whole else 1.0


@dataclass(frozen=True)
class Clusters(Cells):
    """Items made of samples that ask different things, so that one can't stand in for another."""

    samples: Cells
    owners: NDArray[np.intp]
    """Each sample's place among the items."""
    forms: NDArray[Any]
    """Each sample's name within its item."""

    def of(self, keep: NDArray[np.bool_]) -> Cells:
        part, kept = super().of(keep), keep[self.owners]
        owners = (np.cumsum(keep) - 1)[self.owners[kept]]
        tables = part.sums, part.counts, part.planned
        return Clusters(
            part.items,
            self.conditions,
            *tables,
            self.samples.of(kept),
            owners,
            self.forms[kept],
            whole=self.whole,
        )

    def means(self, condition: str, missing_as: float | None = None) -> Floats:
        return self._by_item(self.samples.means(condition, missing_as))

    def differences(self, a: str, b: str, missing_as: float | None = None) -> Floats:
        """Sample by sample: two means over different samples would show an effect where there is none."""
        return self._by_item(self.samples.differences(a, b, missing_as))

    def _by_item(self, values: Floats) -> Floats:
        known = ~np.isnan(values)
        totals = (np.bincount(self.owners[known], w, len(self.items)) for w in (values[known], None))
        return divide(*(total.astype(np.float64) for total in totals))


def tabulate(
    items: ArrayLike,
    conditions: ArrayLike,
    values: ArrayLike,
    order: Sequence[str],
    samples: ArrayLike | None = None,
    whole: bool = False,
) -> Cells:
    """One entry per planned reply, NaN where it has no value. Conditions outside `order` are left out.

    Where the items are clusters, `samples` tells which of its item's samples each reply is to.
    """
    names, rows = np.unique(np.asarray(items), return_inverse=True)
    labels, numbers = np.asarray(conditions), np.asarray(values, dtype=float)
    known, width = ~np.isnan(numbers), len(order) + 1
    found, kinds_of = np.unique(labels, return_inverse=True)
    place_of = {name: place for place, name in enumerate(order)}
    columns = np.array([place_of.get(name, len(order)) for name in found], dtype=int)[kinds_of]

    def total(weights: Floats) -> Floats:
        sums = np.bincount(rows * width + columns, weights, len(names) * width)
        return sums.reshape(len(names), width)[:, :-1].astype(float)

    tables = total(np.where(known, numbers, 0.0)), total(known * 1.0), total(np.ones(len(rows)))
    if samples is None:
        return Cells(names, order, *tables, whole=whole)
    kinds, places = np.unique(np.asarray(samples), return_inverse=True)
    parts = tabulate(rows * len(kinds) + places, labels, numbers, order, whole=whole)
    return Clusters(
        names, order, *tables, parts, parts.items // len(kinds), kinds[parts.items % len(kinds)], whole=whole
    )
