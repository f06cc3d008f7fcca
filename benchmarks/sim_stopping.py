"""Simulation of runs that stop when the answer is known, through the product's own looks and analysis.

Usage: python benchmarks/sim_stopping.py [RUNS] [contrast|flip|sff|sff-own ...]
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


def contrast_cell(base, frame_sd, runs):
    def stops(effect, rules=()):
        generator = np.random.default_rng([int(-base), frame_sd, int(1000 * effect)])
        draw = logit_normal(base, frame_sd, effect)
        found = [simulate(CONTRAST, LOOKS, draw(generator, 480), generator, rules) for _ in range(runs)]
        answers = np.array([stop.question.answer or "" for stop in found])
        intervals = [stop.question.estimate.interval for stop in found]
        coverage = np.mean([interval.low <= effect <= interval.high for interval in intervals])
        return answers, np.array([2 * LOOKS[stop.look].size for stop in found]), coverage

    effect, null, margin = stops(EFFECT), stops(0), stops(MARGIN)
    ruled = stops(LIMIT, [parse_rule(f"simulated.outcome>{LIMIT}")])
    return null[1], {
        "found %": 100 * np.mean(effect[0] == "higher"),
        "calls": np.median(effect[1]),
        "stable %": 100 * np.mean(null[0] == "stable"),
        "null calls": np.median(null[1]),
        "false %": 100 * np.mean(np.isin(null[0], ["higher", "lower"])),
        "margin %": 100 * np.mean(margin[0] == "stable"),
        "coverage %": 100 * min(effect[2], null[2], margin[2], ruled[2]),
        "rule %": 100 * np.mean(ruled[0] == "passed"),
    }


def contrast(runs):
    null_calls = []
    for (outcome, base), frame_sd in itertools.product(OUTCOMES.items(), (0, 1, 2)):
        calls, cell = contrast_cell(base, frame_sd, runs)
        null_calls.append(calls)
        print(
            f"{outcome}, item x frame {frame_sd}:",
            ", ".join(f"{k} {v:.1f}" for k, v in cell.items()),
            flush=True,
        )
    print(f"Median calls with no effect, over the cells: {np.median(null_calls):.0f}")
    print("Targets: found and stable 95%, calls 500 and 4,000, false, margin and rule 5%, coverage 94%.")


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
        "flip": flip,
        "sff": partial(fragile, shared=0.5),
        "sff-own": partial(fragile, shared=0),
    }
    for name in sys.argv[2:] or parts:
        parts[name](int(sys.argv[1]) if sys.argv[1:] else 2000)
