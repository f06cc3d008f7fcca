"""Coverage of the interval for a difference in a task's own metric, through the product's analysis.

Usage: python benchmarks/sim_own_metrics.py [RUNS]
"""

import sys
from pathlib import Path

import numpy as np
from inspect_ai import Epochs
from inspect_ai.scorer import accuracy
from scipy.special import expit

from inspect_parallax.analysis.pipeline import result_of, runs_of

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from own_tasks import f_score, macro, own_observations  # noqa: E402

TOPICS = [0.55, 0.25, 0.12, 0.08]
CASES = {
    "F1": ("own/f_score", f_score, None),
    "macro average": ("own/macro", macro, None),
    "pass@4 of 6": ("own", accuracy, Epochs(6, "pass_at_4")),
}


def draw(generator, items, effect, centre):
    """Items' chances of a right answer in two contexts. The effect falls on positives and rare topics."""
    positive, topic = generator.random(items) < 0.25, generator.choice(len(TOPICS), items, p=TOPICS)
    ease = generator.normal(centre, 1.5, items)
    shift = effect * (0.5 + positive + (topic > 1)) + generator.normal(0, 0.5, items)
    return positive, topic, {"a": expit(ease - shift), "b": expit(ease)}


def truth(case, effect, centre):
    positive, topic, chances = draw(np.random.default_rng(0), 2_000_000, effect, centre)

    def figure(p):
        if case == "F1":
            return 2 * p[positive].sum() / (2 * p[positive].sum() + (1 - p).sum())
        if case == "macro average":
            return np.mean([p[topic == one].mean() for one in range(len(TOPICS))])
        return (1 - (1 - p) ** 4).mean()

    return figure(chances["a"]) - figure(chances["b"])


def coverage(case, items, effect, runs):
    name, metric, epochs = CASES[case]
    centre, generator, found = -1.5 if epochs else 1, np.random.default_rng(1), []
    true = truth(case, effect, centre)
    for _ in range(runs):
        positive, topic, chances = draw(generator, items, effect, centre)
        shape = items, epochs.epochs if epochs else 1
        values = {
            side: (generator.random(shape) < p[:, None]).astype(int).tolist() for side, p in chances.items()
        }
        metadata = [
            {"positive": bool(one), "topic": int(its)} for one, its in zip(positive, topic, strict=True)
        ]
        (run,) = runs_of(own_observations(values, metadata, [metric()], epochs))
        interval = result_of(run).find(name, "a-b").interval
        found.append((interval.low <= true <= interval.high, (interval.high - interval.low) / 2))
    return true, *np.mean(found, axis=0)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 300
    for items in (50, 500):
        for case in CASES:
            for effect in (0, 1):
                true, covered, reach = coverage(case, items, effect, runs)
                print(
                    f"{case}, {items} items, truth {true:+.3f}: covers {covered:.1%}, reach {reach:.3f}",
                    flush=True,
                )
