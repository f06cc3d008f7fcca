"""Tests between several models."""

import numpy as np
from scipy import stats

from inspect_parallax.analysis.stats.cells import Floats


def friedman_p(effects: Floats) -> float | None:
    """Do three or more models (rows) differ in their effects on the same items (columns)?"""
    whole = effects[:, ~np.isnan(effects).any(axis=0)].round(12)
    if len(whole) < 3 or whole.shape[1] < 2:
        return None
    return float(stats.friedmanchisquare(*whole).pvalue) if np.ptp(whole, axis=0).any() else 1.0


def kruskal_p(groups: list[Floats]) -> float:
    return float(stats.kruskal(*groups).pvalue) if np.ptp(np.concatenate(groups)) else 1.0


def cliffs_delta(first: Floats, second: Floats) -> float:
    return float(np.sign(first[:, None] - second[None, :]).mean())
