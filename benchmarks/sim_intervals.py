"""Simulation: false directions, coverage and power of the paired interval, beside simpler tests."""

import itertools
import sys
import warnings

import numpy as np
from scipy import special, stats

from inspect_parallax.analysis.stats.intervals import ALPHA, paired

ITEM_SD = 1.5
EFFECT = 0.7
OUTCOMES = {"common": 0.0, "rare": -4.0}


def rates(
    generator: np.random.Generator, shape: tuple[int, ...], base: float, frame_sd: float, effect: float
) -> np.ndarray:
    """Logit-normal items in two frames."""
    items = generator.normal(base, ITEM_SD, shape)
    return special.expit(np.stack([items + effect, items]) + generator.normal(0, frame_sd, (2, *shape)))


def cell(items: int, replies: int, base: float, frame_sd: float, runs: int) -> dict[str, float]:
    generator = np.random.default_rng([items, replies, int(-base), int(frame_sd)])
    found = {}
    for name, effect in (("null", 0.0), ("effect", EFFECT)):
        truth = (
            -np.diff(rates(generator, (500_000,), base, frame_sd, effect).mean(axis=1))[0] if effect else 0.0
        )
        a, b = generator.binomial(replies, rates(generator, (runs, items), base, frame_sd, effect)) / replies
        intervals = [paired(differences) for differences in a - b]
        both = (a + b).mean(axis=1) / 2
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Runs in which nothing varies have no t or z.
            plain = stats.ttest_rel(a, b, axis=1).pvalue
            pooled = np.abs((a - b).mean(axis=1)) / np.sqrt(2 * both * (1 - both) / (items * replies))
        found[f"{name} ours"] = float(np.mean([interval.p < ALPHA for interval in intervals]))
        found[f"{name} t"] = float(np.mean(plain < ALPHA))
        found[f"{name} pooled"] = float(np.mean(pooled > 1.96))
        found[f"{name} coverage"] = float(np.mean([i.low <= truth <= i.high for i in intervals]))
    return found


def rare_flips(items: int, replies: int, chance: float, runs: int) -> float:
    """False directions when most items shift a little, and rare ones flip whole the other way."""
    generator = np.random.default_rng([items, replies, int(1000 * chance)])
    shifts = generator.binomial(replies, chance / (1 - chance), (runs, items)) / replies
    differences = np.where(generator.random((runs, items)) < chance, -1.0, shifts)
    return float(np.mean([paired(one).p < ALPHA for one in differences]))


def main(runs: int = 2000) -> None:
    columns = ["null ours", "null pooled", "null coverage", "effect coverage", "effect ours", "effect t"]
    print("items replies outcome frame_sd | false: ours, pooled | coverage: null, effect | power: ours, t")
    cells = []
    for items, replies, outcome, frame_sd in itertools.product((8, 20, 100), (1, 14), OUTCOMES, (0, 1, 2)):
        cells.append(found := cell(items, replies, OUTCOMES[outcome], frame_sd, runs))
        print(
            f"{items:5} {replies:7} {outcome:>7} {frame_sd:8}",
            *(f"{100 * found[name]:7.1f}" for name in columns),
        )
    false = max(found["null ours"] for found in cells)
    grid = itertools.product((8, 20, 50, 100, 480), (1, 14), (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3))
    rare, where = max((rare_flips(*case, 2 * runs), case) for case in grid)
    print(f"Most false directions with rare flips {rare:.1%}, at {where} (items, replies, share that flip).")
    false = max(false, rare)
    coverage = min(min(found["null coverage"], found["effect coverage"]) for found in cells)
    print(f"Most false directions {false:.1%} (target 6.5%); least coverage {coverage:.1%} (target 93%).")
    print(f"Most false alarms of the pooled test {max(found['null pooled'] for found in cells):.1%}.")
    ours, plain = (np.mean([found[name] for found in cells]) for name in ("effect ours", "effect t"))
    print(f"Mean power: ours {ours:.1%}, plain t {plain:.1%}.")
    sys.exit(false > 0.065 or coverage < 0.93)


if __name__ == "__main__":
    main()
