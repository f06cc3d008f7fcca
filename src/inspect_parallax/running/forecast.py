"""What a run that stops by itself will cost, by simulating replies through the analysis that stops it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

from inspect_parallax.analysis.churn import churn
from inspect_parallax.analysis.decisions import Decision, decide
from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.headline import with_headline
from inspect_parallax.analysis.paired import as_planned
from inspect_parallax.analysis.questions import Question, awaiting_repeats, is_settled, open_questions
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
    asked_again: int = 0
    """The replies that were asked for beyond that look, since their items differed."""


def simulate(
    design: Design,
    looks: Sequence[Look],
    rates: Floats,
    generator: np.random.Generator,
    rules: Sequence[Rule] = (),
    margin: float = DEFAULT_MARGIN,
) -> Stop:
    """One run to its stop. `rates` are the true rates of the one outcome, as items x conditions."""
    replies = (generator.random((max(looks[-1].replies, 2), *rates.shape)) < rates).astype(float)
    hits, again = replies.cumsum(axis=0), np.zeros(len(rates), dtype=bool)
    setup, sizes = Setup(design=design, dataset="", settings={}), tuple(look.size for look in looks)

    def decisions_at(place: int, look: Look) -> list[Decision]:
        run = Run(design.name, "", "", "", "", setup, design, _NO_ROWS, Level(sizes, place), margin=margin)
        # Cells and not rows, which would take a hundred times as long to build.
        asked, items = np.full((look.items, rates.shape[1]), float(look.replies)), np.arange(look.items)
        cells = Cells(items, design.conditions, hits[look.replies - 1, : look.items], asked, asked)
        estimates = [
            run.rate("outcome", cells, name) for name in design.conditions if rules or design.thresholds
        ]
        for pair in design.pairs:
            gaps = (replies[:, : look.items, 0] - replies[:, : look.items, 1]).T
            second = np.where(again[: look.items], gaps[:, 1], np.nan)
            flips = churn(Estimate(run, "outcome_churn", pair), gaps[:, : look.replies], second, items)
            estimates.append(as_planned(run.contrast("outcome", cells, *pair), churn=flips))
        return with_headline(run, decide(map(as_planned, estimates)))

    for place, look in enumerate(looks):
        found = open_questions(decisions := decisions_at(place, look), rules)
        if awaiting_repeats(decisions, found, look.items == looks[-1].items):
            again[: look.items] = replies[0, : look.items, 0] != replies[0, : look.items, 1]
            found = open_questions(decisions_at(place, look), rules)
        if is_settled(found):
            break
    return Stop(place, found[0], 2 * int(again.sum()) * (look.replies == 1))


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
    each = calls[-1] / sum(len(step.samples) for step in schedule.steps)
    if design.contrasts and "contexts" in manifest.settings:
        # A context has only the items that it was dealt.
        counts *= len({c.item for c in task.prompts if c.condition == design.contrasts[0].a}) / manifest.items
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
        row[f"Calls, {title}"] = int(
            np.median([calls[stop.look] + stop.asked_again * each for stop in stops])
        )
        row[f"Decided, {title}"] = f"{np.mean([bool(stop.question.answer) for stop in stops]):.0%}"
    # Where nothing is repeated, the items that differed are asked once more.
    return row | {"Calls at most": int(calls[-1]) * (2 if test is None and (task.epochs or 1) == 1 else 1)}
