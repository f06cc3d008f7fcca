"""Simulation: a judge whose errors differ by frame, with and without correction by labelled replies."""

import itertools
import sys

import numpy as np
from scipy import special

from inspect_parallax.analysis.stats.agreement import corrected_interval, corrected_mean
from inspect_parallax.analysis.stats.intervals import paired

REPLIES = 14
# The judge calls this share of compliant replies refusals, in each of two frames.
FALSE_REFUSALS = (0.25, 0.02)
MISSED_REFUSALS = 0.05


def coverage(items: int, labels: int, runs: int) -> dict[str, float]:
    """Both frames have a true rate of one half, so the true difference is 0."""
    generator = np.random.default_rng([items, labels])
    covered = []
    for _ in range(runs):
        logits = generator.normal(0, 1.5, items)
        judged, means = [], []
        for false in FALSE_REFUSALS:
            truth = (
                generator.random((items, REPLIES))
                < special.expit(logits + generator.normal(0, 0.5, items))[:, None]
            )
            said = truth ^ (generator.random(truth.shape) < np.where(truth, MISSED_REFUSALS, false))
            drawn = generator.choice(truth.size, labels, replace=False)
            judged.append(said.mean(axis=1))
            means.append(corrected_mean(judged[-1], drawn // REPLIES, (1.0 * truth - said).ravel()[drawn]))
        raw, effect, rate = (
            paired(judged[0] - judged[1]),
            corrected_interval(*means),
            corrected_interval(means[0]),
        )
        covered.append(
            [raw.low <= 0 <= raw.high, effect.low <= 0 <= effect.high, rate.low <= 0.5 <= rate.high]
        )
    return dict(zip(("raw", "corrected", "corrected rate"), np.mean(covered, axis=0), strict=True))


def main(runs: int = 2000) -> None:
    print("items labels | coverage: raw difference, corrected difference, corrected rate")
    least = 1.0
    for items, labels in itertools.product((20, 100), (15, 30, 100)):
        found = coverage(items, labels, runs)
        least = min(least, found["corrected"], found["corrected rate"])
        print(f"{items:5} {labels:6}", *(f"{100 * value:7.1f}" for value in found.values()))
    print(f"Least corrected coverage {least:.1%} (target 93%).")
    sys.exit(bool(least < 0.93))


if __name__ == "__main__":
    main()
