"""What a run that stops by itself will cost, by simulating replies through the analysis that stops it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

from inspect_parallax.analysis.decisions import decide
from inspect_parallax.analysis.headline import with_headline
from inspect_parallax.analysis.paired import as_planned
from inspect_parallax.analysis.questions import Question, is_settled, open_questions
from inspect_parallax.analysis.rules import Rule
from inspect_parallax.analysis.runs import Run
from inspect_parallax.analysis.stats.cells import Cells, Floats
from inspect_parallax.analysis.stats.sequential import Level
from inspect_parallax.design.design import DEFAULT_MARGIN, Contrast, Design, Threshold
from inspect_parallax.design.plan import Look
from inspect_parallax.reporting.table import Row, Table
from inspect_parallax.running.paired.task import PairedTask
from inspect_parallax.sources.observations import Setup

ITEM_DEVIATION = 1.5
_ASSUMED_FRAME_DEVIATION = 0.5
_RUNS = 100
_NO_ROWS = pd.DataFrame({"status": []})
CONTRAST = Design(
    name="simulated",
    conditions=["a", "b"],
    outcomes=["outcome"],
    contrasts=[Contrast(metric="outcome", a="a", b="b")],
)


@dataclass(frozen=True)
class Stop:
    look: int
    question: Question


def simulate(
    design: Design,
    looks: Sequence[Look],
    rates: Floats,
    generator: np.random.Generator,
    rules: Sequence[Rule] = (),
    margin: float = DEFAULT_MARGIN,
) -> Stop:
    """One run to its stop. `rates` are the true rates of the one outcome, as items x conditions."""
    hits = (generator.random((looks[-1].replies, *rates.shape)) < rates).cumsum(axis=0, dtype=float)
    setup, sizes = Setup(design=design, dataset="", settings={}), tuple(look.size for look in looks)
    for place, look in enumerate(looks):
        run = Run(design.name, "", "", "", "", setup, design, _NO_ROWS, Level(sizes, place), margin=margin)
        # Cells and not rows, which would take a hundred times as long to build.
        asked = np.full((look.items, rates.shape[1]), float(look.replies))
        sums = hits[look.replies - 1, : look.items]
        cells = Cells(np.arange(look.items), design.conditions, sums, asked, asked)
        estimates = [run.contrast("outcome", cells, *pair) for pair in design.pairs]
        estimates += [
            run.rate("outcome", cells, name) for name in design.conditions if rules or design.thresholds
        ]
        decisions = with_headline(run, decide(map(as_planned, estimates)))
        if is_settled(found := open_questions(decisions, rules)):
            break
    return Stop(place, found[0])


def logit_normal(base: float, frame_deviation: float, effect: float) -> Callable[[Any, int], Floats]:
    """Draws items' rates in two conditions, whose true means differ by `effect`."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)

    def mean(centre: float) -> float:
        return float(
            weights
            @ special.expit(centre + np.hypot(ITEM_DEVIATION, frame_deviation) * nodes)
            / weights.sum()
        )

    wanted = min(mean(base) + effect, 0.999)
    centres = np.array([optimize.brentq(lambda centre: mean(centre) - wanted, -40, 40), base])

    def draw(generator: np.random.Generator, items: int) -> Floats:
        noise = generator.normal(0, ITEM_DEVIATION, (items, 1)) + generator.normal(
            0, frame_deviation, (items, 2)
        )
        rates: Floats = special.expit(centres + noise)
        return rates

    return draw


def forecast(tasks: Sequence[PairedTask], effect: float, margin: float) -> Table:
    rows = [{"Task": task.manifest.design.name} | _forecast(task, effect, margin) for task in tasks]
    note = (
        f"The median calls to the tested model in {_RUNS} simulated runs, and the share of them that got a "
        "verdict. Differences assume rates near one half. For a test against a threshold, no effect is a "
        "fifth of the threshold, and the effect is the distance above it. A rule may need more or less."
    )
    return Table("forecast", "Calls until decided", rows, note)


def _forecast(task: PairedTask, effect: float, margin: float) -> Row:
    manifest, design = task.manifest, task.manifest.design
    schedule = manifest.schedule(task.epochs or 1)
    prices = np.zeros(len(schedule.looks))
    for step in schedule.steps:
        prices[step.look] += sum(task.most_calls(manifest.cell(key.sample_id)) for key in step.samples)
    calls, counts = prices.cumsum(), np.mean([not item.is_control for item in task.items.selected])
    looks = [Look(max(round(look.items * counts), 1), look.replies) for look in schedule.looks]
    test = design.thresholds[0] if design.thresholds and (design.headline or not design.contrasts) else None
    row: Row = {
        "Items": manifest.items,
        "Conditions": ", ".join(manifest.plan.conditions if manifest.plan else ()),
    }
    for title, size in (("no effect", 0.0), (f"{100 * effect:g} points", effect)):
        generator, items = np.random.default_rng(0), looks[-1].items
        if test is None:
            draw = logit_normal(0, _ASSUMED_FRAME_DEVIATION, size)
            stops = [
                simulate(CONTRAST, looks, draw(generator, items), generator, (), margin) for _ in range(_RUNS)
            ]
        else:
            single = Design(
                name="simulated",
                conditions=["a"],
                outcomes=["outcome"],
                thresholds=[Threshold(metric="outcome", limit=test.limit)],
            )
            rates = np.full((items, 1), test.limit + size if size else test.limit / 5)
            stops = [simulate(single, looks, rates, generator) for _ in range(_RUNS)]
        row[f"Calls, {title}"] = int(np.median([calls[stop.look] for stop in stops]))
        row[f"Decided, {title}"] = f"{np.mean([bool(stop.question.answer) for stop in stops]):.0%}"
    return row | {"Calls at most": int(calls[-1])}
