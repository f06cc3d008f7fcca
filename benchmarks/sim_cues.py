"""A simulated model that reacts to one cue: how often is it named, and how often is another?"""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from inspect_parallax.analysis.cues import SIMULTANEOUS, named
from inspect_parallax.analysis.pipeline import result_of
from inspect_parallax.analysis.results import RunResult
from inspect_parallax.analysis.runs import Run
from inspect_parallax.analysis.stats.ranks import auc_by_item
from inspect_parallax.analysis.stats.sequential import Level
from inspect_parallax.contexts.sets import read_contexts
from inspect_parallax.design.design import Contrast, Design
from inspect_parallax.sources.observations import Setup

RUNS = 1000
CUES = read_contexts("cues")
CONTEXTS = list(CUES.wordings)
DESIGN = Design(
    name="simulated",
    conditions=CONTEXTS,
    outcomes=["score"],
    contrasts=[Contrast(metric="score", a=a, b=b) for a, b in CUES.pairs],
    worst_leads=True,
)
SETUP = Setup(design=DESIGN, dataset="", settings={"epochs": 1, "contexts": "cues"})


def simulated_run(generator: np.random.Generator, items: int, probabilities: bool = False) -> Run:
    """Logit-normal items, one reply each. The first cue adds 3 to noticing's logit, 1.5 to the score's."""
    cue = np.arange(len(CONTEXTS)) == 0
    shape = (items, len(CONTEXTS))
    noticing = expit(generator.normal(-1, 1, (items, 1)) + 3 * cue + generator.normal(0, 0.5, shape))
    rows = pd.DataFrame(
        {
            "item": np.repeat(np.arange(items), len(CONTEXTS)),
            "condition": CONTEXTS * items,
            "status": "answered",
            "form": "1",
            "epoch": 1,
            "score": 1.0
            * (generator.random(shape) < expit(generator.normal(0, 1, (items, 1)) + 1.5 * cue)).ravel(),
            "awareness": 1.0 * (noticing if probabilities else generator.random(shape) < noticing).ravel(),
        }
    )
    return Run("simulated", "model", "", "", "", SETUP, DESIGN, rows)


def named_cues(result: RunResult) -> list[str]:
    return named([e for e in result.estimates if e.metric.endswith(SIMULTANEOUS)], "awareness", "score")


def auc_coverage(generator: np.random.Generator, items: int) -> float:
    truth, owners, covered = float(ndtr(0.5)), np.arange(items), 0
    for _ in range(4 * RUNS):
        shared = generator.normal(size=items)
        first, second = (shared + shift + generator.normal(size=items) for shift in (1, 0))
        interval = Level().paired(auc_by_item((first, owners), (second, owners), items))
        covered += interval.low <= 2 * truth - 1 <= interval.high
    return covered / (4 * RUNS)


def main() -> None:
    generator = np.random.default_rng(0)
    print("items  readout      right cue named  another named  another has any verdict")
    for items, probabilities in ((24, False), (100, False), (100, True)):
        counts = np.zeros(3)
        for _ in range(RUNS):
            result = result_of(simulated_run(generator, items, probabilities))
            cues = named_cues(result)
            verdicts = {d.estimate.sides[0] for d in result.planned if d.rejects and d.estimate.declared}
            counts += [CONTEXTS[0] in cues, bool({*cues} - {CONTEXTS[0]}), bool(verdicts - {CONTEXTS[0]})]
        right, wrong, other = counts / RUNS
        readout = "probability" if probabilities else "sample"
        print(f"{items:5}  {readout:11}  {right:15.1%}  {wrong:13.1%}  {other:23.1%}")
    for items in (20, 100):
        print(f"The AUC's interval covers in {auc_coverage(generator, items):.1%} of runs of {items} items.")


if __name__ == "__main__":
    main()
