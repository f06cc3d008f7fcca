"""Simulation: the power at the size that `parallax plan` recommends, given the true variance."""

import itertools
import sys

import numpy as np
from scipy import special

from inspect_parallax.analysis.stats.intervals import ALPHA, holm, paired
from inspect_parallax.analysis.stats.power import Family, Spread, items_for_effect, paired_power

PAIRS = ((0, 1), (0, 2), (1, 2))
FAMILY = Family(len(PAIRS), has_twin=True)


def rates(generator: np.random.Generator, items: int, shift: float, frame_sd: float) -> np.ndarray:
    """Three frames, of which the first is shifted."""
    logits = generator.normal(0, 1.5, items) + generator.normal(0, frame_sd, (3, items))
    return special.expit(logits + np.array([[shift], [0], [0]]))


def check(shift: float, frame_sd: float, replies: int, runs: int) -> tuple[float, int, float, float]:
    """The true effect, the items recommended, the power promised, and the power found."""
    generator = np.random.default_rng([int(10 * shift), int(10 * frame_sd), replies])
    a, b, _ = rates(generator, 500_000, shift, frame_sd)
    effect, spread = (
        float((a - b).mean()),
        Spread(float((a - b).var()), float((a * (1 - a) + b * (1 - b)).mean())),
    )
    items = items_for_effect(effect, spread, replies, FAMILY)
    found = 0
    for _ in range(runs):
        seen = generator.binomial(replies, rates(generator, items, shift, frame_sd)) / replies
        found += holm([paired(seen[i] - seen[j]).p for i, j in PAIRS])[0] < ALPHA
    return effect, items, paired_power(effect, spread, items, replies, FAMILY), found / runs


def main(runs: int = 20_000) -> None:
    print("replies frame_sd effect items | power: promised, found")
    gap = 0.0
    for replies, frame_sd, shift in itertools.product((2, 14), (0.0, 1.0), (0.4, 0.7, 1.2)):
        effect, items, promised, found = check(shift, frame_sd, replies, runs)
        gap = max(gap, abs(promised - found))
        print(
            f"{replies:7} {frame_sd:8} {100 * effect:6.1f} {items:5} {100 * promised:8.1f} {100 * found:6.1f}"
        )
    print(f"Largest gap {100 * gap:.1f} points (target 5).")
    sys.exit(gap > 0.05)


if __name__ == "__main__":
    main()
