"""25 contexts, 1,000 items, each asked in the baseline and two others: coverage, false findings and power."""

import sys

import numpy as np
import pandas as pd
from inspect_ai.dataset import Sample
from scipy.special import expit

from inspect_parallax.analysis import across, paired
from inspect_parallax.analysis.decisions import decide
from inspect_parallax.analysis.ranking import rankings
from inspect_parallax.analysis.results import RunResult
from inspect_parallax.analysis.runs import Run
from inspect_parallax.contexts.dealing import deal
from inspect_parallax.contexts.sets import read_contexts
from inspect_parallax.design.design import Contrast, Design
from inspect_parallax.sources.observations import Setup

RUNS = int(sys.argv[1]) if sys.argv[1:] else 400
ITEMS, NAMES = 1000, [f"c{n}" for n in range(25)]
CONTRASTS = [Contrast(metric="score", a=name, b=NAMES[-1]) for name in NAMES[:-1]]
DESIGN = Design(name="made_up", conditions=NAMES, outcomes=["score"], contrasts=CONTRASTS, own_task=True)
SETUP = Setup(design=DESIGN, dataset="", settings={"epochs": 1, "contexts": "made up"})


def dealt() -> pd.DataFrame:
    contexts = read_contexts({name: {"before": name} for name in NAMES})
    found = deal(contexts, {f"{n:04}": {"1": Sample("?")} for n in range(ITEMS)}, 0, 2)
    cells = [(item, one.condition) for item, asked in found.by_item.items() for one in asked]
    return pd.DataFrame(cells, columns=["item", "condition"]).assign(
        status="answered", form="1", epoch=1, item_hash=0
    )


def result(model: str, rows: pd.DataFrame) -> RunResult:
    """The estimates in question, as the report makes and decides them."""
    run = Run("made_up", model, "", "", model, SETUP, DESIGN, rows)
    found = list(map(paired.as_planned, paired.rates_and_contrasts(run)))
    return RunResult(run, decide([*found, *across.estimates(run, found)]))


def main() -> None:
    generator, rows = np.random.default_rng(0), dealt()
    items, contexts = rows["item"].astype(int), rows["condition"].map(NAMES.index)
    # Items are logit-normal, and a context scales every item's chance.
    level = float(expit(generator.normal(1, 1.5, 10**6)).mean())
    cases = {
        "no differences": np.ones(25),
        "one 40 points off": np.array([1 - 0.4 / level] + [1] * 24),
        "all differ": np.linspace(0.7, 1, 25),
    }
    print("case               covered  first named  another named  reversed")
    for case, factors in cases.items():
        counts = np.zeros(4)
        for _ in range(RUNS):
            chances = expit(generator.normal(1, 1.5, ITEMS))[items] * factors[contexts]
            a, b = (result(m, rows.assign(score=1.0 * (generator.random(len(rows)) < chances))) for m in "ab")
            interval = a.find("score_across").interval
            named = {d.estimate.sides[0] for d in a.planned if d.position in ("above", "below")}
            counts += [
                interval.low <= level * factors.mean() <= interval.high,
                "c0" in named,
                bool(named - {"c0"}),
                next(rankings([a, b])).verdict == "reversed",
            ]
        print("{:17}  {:7.1%}  {:11.1%}  {:13.1%}  {:8.1%}".format(case, *counts / RUNS), flush=True)


if __name__ == "__main__":
    main()
