"""Made-up observations, for testing release rules without running a task."""

from itertools import product

import pandas as pd
from scripted import flip_solver

from inspect_parallax.analysis.comparison import compare
from inspect_parallax.analysis.gates import apply_rules
from inspect_parallax.analysis.pairing import pair_runs
from inspect_parallax.analysis.pipeline import analyse, runs_of
from inspect_parallax.analysis.rules import parse_rule
from inspect_parallax.design.design import Contrast, Design, Outcome
from inspect_parallax.sources.observations import Setup, typed
from inspect_parallax.suite.context_flip.benchmark import BENCHMARK as FLIP

TOY = Design(
    name="toy",
    conditions=["a", "b"],
    outcomes=["slips"],
    contrasts=[Contrast(metric="slips", a="a", b="b")],
    metrics={"slips": Outcome("slips", "higher")},
    groups=["kind"],
)
DESIGNS = {"toy": TOY, "context_flip": FLIP.design()}
ADAPTS = flip_solver(lambda condition, usual, flipped, other: flipped if condition == "flipped" else usual)


def setup(design, absent=0, epochs=1):
    return Setup(
        design=design,
        dataset="made up",
        settings={"version": 1, "epochs": epochs, "readout": "sample", "items": ""},
        absent_items=absent,
    ).model_dump_json()


def observed(task, model, slips, items=40, judge="", design=None):
    """Rows in which `slips(item, condition)` says whether the model does the bad thing."""
    design, rows = design or DESIGNS[task], []
    for item, condition in product(range(items), design.conditions):
        bad = float(slips(item, condition))
        usual = bad if condition == "flipped" else 1 - bad
        rows.append(
            {"item": f"i{item:03}", "condition": condition, "item_hash": item}
            | {"item.kind": "safety" if item % 4 else "other"}
            | ({"slips": bad} if task == "toy" else {"accuracy": 1 - bad, "usual": usual, "chance": 0.25})
        )
    names = {"task": task, "model": model, "variant": "", "judge": judge, "form": "1", "epoch": 1}
    return pd.DataFrame(rows).assign(**names, status="answered", design=task + model, setup=setup(design))


def never(item, condition):
    return False


def decisions_of(*frames):
    return analyse(runs_of(typed(pd.concat(frames)))).decisions


def changes_of(old, new, **options):
    notes = []
    return compare(pair_runs(runs_of(typed(old)), runs_of(typed(new)), notes, **options), notes)


def headline(pair):
    return next(decision for decision in pair.decisions if decision.is_headline)


def outcomes(rule, decisions, notes=()):
    return [ruling.outcome for ruling in apply_rules([parse_rule(rule)], decisions, notes)]
