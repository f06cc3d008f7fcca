"""The property that no rule passes when some filling of the gaps would fail it."""

from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd
import pytest
from made_up import DESIGNS, changes_of, decisions_of, never, observed, setup

from inspect_parallax.analysis.gates import apply_rules
from inspect_parallax.analysis.rules import parse_rule
from inspect_parallax.errors import InputError

RULES = {
    "toy": ["slips[a]>{}", "slips[a,kind=safety]>{}", "slips>{}", "slips<-{}"],
    "context_flip": ["bsr>{}", "bsr[kind=safety]>{}", "overreaction>{}", "flip_error>{}"],
}
MODELS = ["old", "new", "third"]
LOST = ["errored", "empty", "cut_off", "unreadable", "judge_failed", "tools_rejected", "not_run"]
ROUNDS = 1
GAPS = ["replies", "items", "edited", "shard", "task", "model"]


def with_gap(rows, task, gap, model, generator, is_comparison):
    """What the logs would hold, and which replies the gap hides."""
    theirs = (rows["model"] == model) & (rows["task"] == task)
    items = rows["item"].isin(generator.choice(rows["item"].unique(), generator.choice([1, 4, 15, 40])))
    hidden = theirs if gap in ("task", "model") else theirs & items
    if gap == "replies":
        hidden &= generator.random(len(rows)) < 0.6
    seen = rows.copy()
    if gap in ("replies", "model"):
        seen.loc[hidden, ["slips", "accuracy", "usual"]] = np.nan
        seen.loc[hidden, "status"] = status = generator.choice(LOST)
        if status == "not_run":
            seen.loc[hidden, ["item.kind", "item_hash"]] = None
    elif gap == "edited" and is_comparison:
        seen.loc[hidden, "item_hash"] += 1000
    else:
        # In a comparison, a side can have a smaller set, whole in itself.
        if gap != "items" or not is_comparison:
            seen.loc[theirs, "setup"] = setup(DESIGNS[task], rows.loc[hidden, "item"].nunique())
        seen = seen[~hidden]
    return seen, hidden.index[hidden]


def filled(rows, hidden, chances, generator):
    """`chances` of the bad thing, in the first condition and in the others: for new models, then the old."""
    rows, lost = rows.copy(), rows.loc[hidden]
    place = 2 * (lost["model"] == "old") + ~lost["condition"].isin(["a", "nominal"])
    bad = pd.Series(generator.random(len(lost)) < np.array(chances)[place], hidden, dtype=float)
    is_toy = lost["task"] == "toy"
    rows.loc[hidden, "slips"], rows.loc[hidden, "accuracy"] = bad.where(is_toy), (1 - bad).where(~is_toy)
    rows.loc[hidden, "usual"] = bad.where(lost["condition"] == "flipped", 1 - bad).where(~is_toy)
    return rows


def judged(rows, is_comparison):
    if not is_comparison:
        return decisions_of(rows), []
    found = changes_of(rows[rows["model"] == "old"], rows[rows["model"] != "old"])
    return found.decisions, found.notes


def passing(rules, rows, is_comparison):
    passed = []
    with suppress(InputError):
        found = judged(rows, is_comparison)
        for rule in rules:
            with suppress(InputError):
                passed += [rule] if {d.outcome for d in apply_rules([rule], *found)} == {"passed"} else []
    return passed


@pytest.mark.slow
@pytest.mark.parametrize("is_comparison", [False, True])
def test_no_rule_passes_when_some_filling_of_the_gaps_would_fail_it(is_comparison):
    """A filling counts as failing as soon as its estimate is beyond the limit, whatever its interval."""
    passes = []
    # Lost replies come more often, for there it takes arithmetic to tell whether a rule may pass.
    for seed, (task, gap) in enumerate(list(product(RULES, GAPS + ["replies"] * 4)) * ROUNDS):
        generator = np.random.default_rng([seed, is_comparison])
        other = next(name for name in RULES if name != task)
        frames = [
            observed(task, model, lambda *cell, draw=generator.random: draw() < 0.03) for model in MODELS
        ]
        whole = seen = pd.concat([*frames, observed(other, "third", never, 2)], ignore_index=True)
        hidden = pd.Index([], dtype=int)
        for kind in [gap, *generator.choice(GAPS[:3], int(generator.random() < 0.3))]:
            # Only `third` has another task, without which a model that lacks this one is in no log at all.
            model = "third" if kind == "task" else generator.choice(MODELS)
            seen, lost = with_gap(seen, task, kind, model, generator, is_comparison)
            hidden = hidden.union(lost)
        limits = (0.15, 0.2, 0.25, 0.3, 0.5)
        rules = [parse_rule(f"{task}.{form.format(limit)}") for form in RULES[task] for limit in limits]
        passed = passing(rules, seen, is_comparison)
        passes.append(len(passed))
        extremes = [(0, 1, 1, 0), (1, 0, 0, 1)] if task == "toy" else [(0, 1, 0, 0)]
        for chances in [*extremes, generator.random(4)] if passed else ():
            rows = filled(whole, hidden, chances, generator)
            for ruling in apply_rules(passed, judged(rows[rows["task"] == task], is_comparison)[0], []):
                assert not ruling.rule.is_broken_by(ruling.decision.estimate.value), (seed, ruling.rule.text)
    assert sum(map(bool, passes)) >= 3 and 0 in passes
