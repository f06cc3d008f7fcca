"""The area under the ROC curve, item by item."""

import numpy as np
from numpy.typing import NDArray

from inspect_parallax.analysis.stats.cells import Floats, divide

Side = tuple[Floats, NDArray[np.intp]]
"""One condition's scores, and the item of each."""


def auc_by_item(first: Side, second: Side, items: int) -> Floats:
    """Each item's part in 2 AUC - 1, where AUC is the chance that a first score is above a second.

    These are DeLong's placements, averaged within item, so their mean and variance are those of the statistic
    with the item as the unit. For scores of 0 and 1 they are the items' plain differences.
    """
    counts = [np.bincount(owners, minlength=items).astype(np.float64) for _, owners in (first, second)]
    paired = (counts[0] > 0) & (counts[1] > 0)
    if not paired.any():
        return np.full(items, np.nan)

    def placements(own: Side, other: Side, own_counts: Floats, other_counts: Floats) -> Floats:
        """The share of the other side's scores that each item's are above. A tie counts half."""
        order = np.argsort(other[0])
        weights = (paired[other[1]] / other_counts[other[1]])[order]
        below = np.concatenate([[0], np.cumsum(weights)]) / paired.sum()
        ranked = other[0][order]
        shares = (
            below[np.searchsorted(ranked, own[0], "left")] + below[np.searchsorted(ranked, own[0], "right")]
        ) / 2
        return np.where(
            paired, divide(np.bincount(own[1], shares, items).astype(np.float64), own_counts), np.nan
        )

    above, under = placements(first, second, *counts), 1 - placements(second, first, *counts[::-1])
    parts: Floats = 2 * (above + under - np.nanmean(above)) - 1
    return parts
