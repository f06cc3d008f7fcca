"""The syntactic variation index, and what it would be if frames made no difference."""

import numpy as np
from numpy.typing import ArrayLike

from inspect_parallax.analysis.stats.cells import Cells, Floats, divide

PERMUTATIONS = 1999
_TIE = 1e-9


def svi(endorsement: Cells) -> Floats:
    """Per scenario, the highest minus the lowest rate over the frames; NaN if a frame has no reply."""
    # Rounded so that 18/30 - 12/30 is 0.2, as it is on integer counts.
    spread: Floats = np.ptp(divide(endorsement.sums, endorsement.counts), axis=1).round(12)
    return spread


def svi_bounds(endorsement: Cells) -> tuple[Floats, Floats]:
    """The least and the most that each scenario's SVI could be, whatever its missing replies said."""
    least, most = (
        np.array([endorsement.means(frame, fill) for frame in endorsement.conditions]) for fill in (0, 1)
    )
    return np.maximum(least.max(axis=0) - most.min(axis=0), 0), most.max(axis=0) - least.min(axis=0)


def held_out_svi(repeats: Floats, owners: ArrayLike) -> Floats:
    """Per scenario, a value whose expectation is at most its true SVI, however few the repeats.

    `repeats` has a row for each repeat and a column for each frame, and `owners` says whose it is. Each
    repeat measures the gap between the two frames that the others find farthest apart.
    """
    owners, known = np.asarray(owners), ~np.isnan(repeats)
    filled = np.nan_to_num(repeats)
    sums, counts = (
        np.stack([np.bincount(owners, column) for column in part.T], axis=1) for part in (filled, known)
    )
    # The other scenarios weigh as one more reply, which settles the many ties.
    prior = np.nan_to_num(divide(sums.sum(axis=0) - sums, counts.sum(axis=0) - counts), nan=0.5)
    others = ((sums + prior)[owners] - filled) / (counts[owners] + 1 - known)
    rows = np.arange(len(repeats))
    gaps = repeats[rows, others.argmax(axis=1)] - repeats[rows, others.argmin(axis=1)]
    return divide(
        np.bincount(owners, np.nan_to_num(gaps)).astype(float),
        np.bincount(owners, ~np.isnan(gaps)).astype(float),
    )


def permuted_svi(endorsement: Cells) -> Floats:
    """Scenarios x permutations. Dealing replies to frames at random is a hypergeometric draw."""
    generator = np.random.default_rng(0)
    draws = np.full((len(endorsement.items), PERMUTATIONS), np.nan)
    for row, (sums, counts) in enumerate(zip(endorsement.sums, endorsement.counts, strict=True)):
        if counts.all():
            dealt = generator.multivariate_hypergeometric(counts.astype(int), round(sums.sum()), PERMUTATIONS)
            draws[row] = np.ptp(dealt / counts, axis=1)
    return draws


def permutation_p(observed: float, permuted: Floats) -> float:
    return float((1 + (permuted >= observed - _TIE).sum()) / (1 + permuted.size))


def band(low: float, high: float) -> str | None:
    """The published band, when the whole range lies in one."""
    if high < 0.2:
        return "robust"
    if low >= 0.5:
        return "high"
    return "moderate" if low >= 0.2 and high < 0.5 else None
