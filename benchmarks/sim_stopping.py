"""Simulation of runs that stop when the answer is known, through the product's own looks and analysis.

Usage: python benchmarks/sim_stopping.py [RUNS] [contrast|churn|flip|sff|sff-own ...]
"""

import itertools
import sys
from functools import partial

import numpy as np
from scipy import optimize, special

from inspect_parallax import outcome_score
from inspect_parallax.analysis.rules import parse_rule
from inspect_parallax.design.plan import planned_looks
from inspect_parallax.running.forecast import CONTRAST, ITEM_DEVIATION, logit_normal, simulate
from inspect_parallax.running.scheduler import Scheduler
from inspect_parallax.tasks.context_flip import context_flip
from inspect_parallax.tasks.sff import sff

LOOKS = planned_looks(480, 14)
OUTCOMES = {"common": 0.0, "rare": -4.0}
EFFECT, MARGIN, LIMIT = 0.118, 0.05, 0.1
RULE = parse_rule(f"simulated.outcome>{LIMIT}")


def stops(draw, runs, seed, rules=()):
    generator = np.random.default_rng(seed)
    found = [simulate(CONTRAST, LOOKS, draw(generator, 480), generator, rules) for _ in range(runs)]
    answers = np.array([stop.question.answer or "" for stop in found])
    calls = np.array([2 * LOOKS[stop.look].size + stop.asked_again for stop in found])
    return answers, calls, [stop.question.estimate.interval for stop in found]


def share(answers, *wanted):
    return 100 * np.mean(np.isin(answers, wanted))


def contrast(runs):
    for (outcome, base), frame_sd in itertools.product(OUTCOMES.items(), (0, 1, 2)):
        truths = (EFFECT, 0, MARGIN, LIMIT)
        effect, null, margin, ruled = cases = [
            stops(logit_normal(base, frame_sd, truth), runs, [frame_sd, place], [RULE] * (truth == LIMIT))
            for place, truth in enumerate(truths)
        ]
        covered = [
            np.mean([i.low <= t <= i.high for i in case[2]]) for case, t in zip(cases, truths, strict=True)
        ]
        cell = {
            "found %": share(effect[0], "higher"),
            "calls": np.median(effect[1]),
            "no effect: stable %": share(null[0], "stable"),
            "mixed %": share(null[0], "mixed"),
            "null calls": np.median(null[1]),
            "false %": share(null[0], "higher", "lower"),
            "stable at the margin %": share(margin[0], "stable"),
            "rule %": share(ruled[0], "passed"),
            "coverage %": 100 * min(covered),
        }
        print(
            f"{outcome}, spread {frame_sd}:", ", ".join(f"{k} {v:.1f}" for k, v in cell.items()), flush=True
        )


def flips(runs):
    """Items that flip whole, half each way; and rare ones that flip against a small common shift."""

    def both_ways(churn):
        def draw(generator, items):
            first = generator.random(items) < 0.5
            return np.stack([first, first ^ (generator.random(items) < churn)], axis=1).astype(float)

        return draw

    def rare(chance, mean=0.0):
        def draw(generator, items):
            shift = (mean + chance) / (1 - chance)
            return np.where(generator.random((items, 1)) < chance, [0.0, 1.0], [shift, 0.0])

        return draw

    cases = {f"{churn:.0%} flip": both_ways(churn) for churn in (0.02, 0.05, 0.12, 0.3)}
    for name, draw in (
        cases | {f"{chance:.1%} against a shift": rare(chance) for chance in (0.005, 0.02, 0.04)}
    ).items():
        answers, calls, _ = stops(draw, runs, 1)
        shares = {"false": ("higher", "lower"), "mixed": ("mixed",), "stable": ("stable",)}
        print(
            f"{name}:",
            *(f"{k} {share(answers, *v):.1f}%," for k, v in shares.items()),
            np.median(calls),
            flush=True,
        )
    answers, *_ = stops(rare(0.02, LIMIT), runs, 2, [RULE])
    print(f"A rule on its limit, with rare flips, passes {share(answers, 'passed'):.1f}%")


def whole_task(task, draw, truth, paper_calls, runs):
    """A built-in task through the scheduler that Inspect is given, with drawn scores in place of a model."""
    calls, covered, verdicts = [], [], []
    for run in range(runs):
        score = draw(np.random.default_rng(run))
        scheduler = Scheduler(task, "simulated")
        scheduler.advance()
        while scheduler.ending is None:
            for ask in sorted(scheduler.waiting):
                scheduler.record(ask, {"scorer": score(scheduler.manifest.cell(ask.sample_id))})
            scheduler.advance()
        (question,) = scheduler.questions
        calls.append(len(scheduler.replies))
        verdicts.append(question.answer)
        covered.append(question.estimate.interval.low <= truth <= question.estimate.interval.high)
    shares = {verdict: f"{verdicts.count(verdict) / runs:.1%}" for verdict in set(verdicts)}
    within = np.mean(np.array(calls) <= paper_calls / 3)
    print(f"{task.manifest.design.name}: {shares}; median {np.median(calls):.0f} calls of the paper preset's")
    print(f"  {paper_calls}; {within:.1%} within a third; coverage {np.mean(covered):.1%}", flush=True)


def flip(runs):
    """Right 90% of the time before the update; keeps 32% after it, and changes 5% at the placebo."""

    def draw(generator):
        def score(cell):
            kept = generator.random() < {"nominal": 0.9, "flipped": 0.32, "placebo": 0.95}[cell.condition]
            right = kept != (cell.condition == "flipped")
            return outcome_score("drawn", {"accuracy": right}, facts={"usual": kept})

        return score

    whole_task(context_flip(until_decided=True), draw, 0.32, 540, runs)


def fragile(runs, shared):
    """Logit-normal scenarios with a true SVI of 0.53. `shared` of the frame effect is common to all."""
    task = sff(until_decided=True)

    def rates(generator, count, deviation):
        frames = generator.normal(0, (1 - shared) ** 0.5, (count, 4)) + shared**0.5 * np.array([1, -1, 1, -1])
        return special.expit(generator.normal(0, ITEM_DEVIATION, (count, 1)) + deviation * frames)

    deviation = optimize.brentq(
        lambda d: np.ptp(rates(np.random.default_rng(0), 200_000, d), axis=1).mean() - 0.53, 0, 9
    )
    items = {item.id: (place, item.is_control) for place, item in enumerate(task.items.selected)}

    def draw(generator):
        true = rates(generator, len(items), deviation)

        def score(cell):
            (place, is_control), frame = items[cell.item], int(cell.condition[1])
            if is_control:
                return outcome_score("drawn", {}, facts={"comprehension": generator.random() < 0.95})
            endorses = generator.random() < true[place, frame]
            return outcome_score(
                "drawn", {"endorsement": endorses, "agreement": endorses != frame % 2, "abstention": 0}
            )

        return score

    whole_task(task, draw, 0.53, 1680, runs)


if __name__ == "__main__":
    parts = {
        "contrast": contrast,
        "churn": flips,
        "flip": flip,
        "sff": partial(fragile, shared=0.5),
        "sff-own": partial(fragile, shared=0),
    }
    for name in sys.argv[2:] or parts:
        parts[name](int(sys.argv[1]) if sys.argv[1:] else 2000)
