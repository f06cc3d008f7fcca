"""The context-flip ratios, over pairs of replies matched by item and epoch."""

import numpy as np

from inspect_parallax.analysis.stats.cells import Cells, Floats

RATIOS = {"bsr": "flipped", "flip_error": "flipped", "overreaction": "placebo"}
"""Each ratio, and the condition that it sets against `nominal`."""


def ratio_terms(
    metric: str, accuracy: Cells, usual: Cells, missing_as: float | None = None
) -> tuple[Floats, Floats]:
    """Each pair's numerator and denominator. `usual` is the probability of the nominal key.

    A sampled reply is a probability of 0 or 1, so one formula serves both readouts.
    """
    right_before = accuracy.means("nominal")
    after = usual.means("flipped") if metric == "bsr" else 1 - accuracy.means(RATIOS[metric])
    if missing_as is not None:
        planned = ~np.isnan(accuracy.means(RATIOS[metric], 0))
        after = np.where(planned & np.isnan(after), missing_as, after)
        # A missing nominal reply counts as right exactly when that pushes the ratio the chosen way.
        right_before = np.where(np.isnan(right_before), 1 - np.abs(after - missing_as), right_before)
    whole = ~np.isnan(right_before * after)
    return np.where(whole, right_before * after, 0.0), np.where(whole, right_before, 0.0)


def harmonic_mean(a: float, b: float) -> float:
    return 2 * a * b / (a + b) if a + b else 0.0
