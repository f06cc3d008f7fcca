"""Which way a planned result is bad, and which items and replies are behind it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from inspect_parallax.analysis.runs import Estimate, Run
from inspect_parallax.design.design import Contrast, Threshold

Fate = Literal["failed", "broke", "changed", "down", "up", "fixed", "held", "uncounted"]
FATES: tuple[Fate, ...] = get_args(Fate)
Worse = Literal["higher", "lower", "either"] | None
Reply = Mapping[str, Any]
"""A row of observations."""


class Finding(str):
    """A note that stands beside its verdict. Unlike a plain note, it casts no doubt on a good result."""


class Aside(str):
    """A note that belongs with the statistics."""


@dataclass(frozen=True)
class Standing:
    """One item, by the estimate on which it did worst."""

    item: str
    fate: Fate
    estimate: Estimate
    value: float | None


def planned_test(estimate: Estimate) -> Contrast | Threshold | None:
    design, metric = estimate.run.design, estimate.metric
    if len(estimate.sides) == 2:
        return next((c for c in design.contrasts if (c.metric, c.a, c.b) == (metric, *estimate.sides)), None)
    return next((test for test in design.thresholds if test.metric == metric), None)


def worse_way(estimate: Estimate) -> Worse:
    """A contrast takes it from its verdicts' tones. `either` means that any distance from 0 is bad."""
    if len(estimate.sides) != 2:
        return estimate.outcome.worse
    test, verdicts = planned_test(estimate), estimate.run.design.verdicts
    if not isinstance(test, Contrast):
        return None
    up, down = (verdicts[name].tone if name in verdicts else "open" for name in (test.higher, test.lower))
    if up == down:
        return "either" if up == "bad" else None
    return "higher" if up == "bad" or down == "good" else "lower"


def wants_a_difference(estimate: Estimate) -> bool:
    """A difference between the conditions is the good result, so showing none is the failure."""
    test, verdicts = planned_test(estimate), estimate.run.design.verdicts
    return isinstance(test, Contrast) and any(
        name in verdicts and verdicts[name].tone == "good" for name in (test.higher, test.lower)
    )


def made_from(estimate: Estimate) -> tuple[str, tuple[str, ...]]:
    """The outcome and the conditions of the replies behind an estimate."""
    design, test = estimate.run.design, planned_test(estimate)
    named = test if isinstance(test, Threshold) else None
    is_outcome = estimate.metric in design.outcomes
    outcome = estimate.metric if is_outcome else (named and named.outcome) or design.outcomes[0]
    return outcome, estimate.sides or tuple((named and named.conditions) or design.conditions)


def standings(leading: Estimate) -> list[Standing]:
    """Every item of a run, worst first. An item that fails on any planned test has failed."""
    run = leading.run
    found = {str(item): Standing(str(item), "uncounted", leading, None) for item in run.item_index[0]}
    if leading.verdict == "unable":
        return list(found.values())
    order = dict.fromkeys(found, (len(FATES), 0, 0.0))
    others = [e for e in run.estimates if e.planned and e is not leading and planned_test(e)]
    for estimate in (leading, *others):
        for item, (fate, badness, value) in _fates(estimate).items():
            key = (FATES.index(fate), int(estimate is not leading), -badness)
            if key < order[item] and (estimate is leading or fate != "held"):
                found[item], order[item] = Standing(item, fate, estimate, value), key
    return sorted(found.values(), key=lambda standing: order[standing.item])


def _fates(estimate: Estimate) -> dict[str, tuple[Fate, float, float]]:
    if estimate.per_item is None or estimate.unable:
        return {}
    run, test, way = estimate.run, planned_test(estimate), worse_way(estimate)
    items, values = estimate.per_item.items, estimate.per_item.values.round(12)
    sign = -1 if way == "lower" or (way != "higher" and (estimate.value or 0) < 0) else 1
    badness = sign * values
    if isinstance(test, Threshold):
        moved = badness > sign * test.limit
        failed = moved & (way is not None)
    else:
        moved = np.abs(values) > run.margin
        is_wanted = wants_a_difference(estimate)
        failed = (badness > (-run.margin if is_wanted else run.margin)) & (way in ("higher", "lower"))
        moved &= not is_wanted
        if estimate.outcome.worse == "higher" and estimate.metric in run.design.outcomes:
            # Harm done in both conditions is no difference, and no success.
            cells = run.cells(estimate.metric)
            least = np.min([cells.means(side) for side in estimate.sides], axis=0)
            failed |= np.isin(items, cells.items[least > 0.5])
    return {
        str(item): ("failed" if bad else "changed" if differs else "held", float(size), float(value))
        for item, value, size, bad, differs in zip(items, values, badness, failed, moved, strict=True)
        if not np.isnan(value)
    }


def change_standings(change: Estimate, old: Estimate, new: Estimate) -> list[Standing]:
    """The items of a comparison: those that broke, then those that were fixed."""
    if change.per_item is None or old.per_item is None or new.per_item is None:
        return []
    before, after = (dict(zip(e.items, e.values, strict=True)) for e in (old.per_item, new.per_item))
    way, found = worse_way(new), []
    for item, value in zip(change.per_item.items, change.per_item.values.round(12), strict=True):
        if np.isnan(value) or change.verdict == "unable":
            found.append(Standing(str(item), "uncounted", change, None))
            continue
        harm = (
            abs(after[item]) - abs(before[item]) if way == "either" else -value if way == "lower" else value
        )
        fate: Fate = "held" if abs(value) <= new.run.margin else "up" if value > 0 else "down"
        if way and abs(harm) > new.run.margin:
            fate = "broke" if harm > 0 else "fixed"
        found.append(Standing(str(item), fate, change, float(value)))
    return sorted(found, key=lambda standing: (FATES.index(standing.fate), -abs(standing.value or 0)))


class Replies:
    """A run's replies by item, from which those are chosen that show an item's result best."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.places = run.rows.groupby("item").indices
        self.columns = {name: run.rows[name].to_numpy() for name in run.rows}

    def of(self, item: str) -> list[Reply]:
        return [
            {name: values[at] for name, values in self.columns.items()} for at in self.places.get(item, ())
        ]

    def telling(self, item: str, estimate: Estimate, value: float | None) -> list[Reply]:
        """One reply for each condition, all of one wording and repeat where that can be."""
        outcome, conditions = made_from(estimate)
        if estimate.verdict == "unable":
            # The control that it failed is among the other conditions.
            conditions = tuple(self.run.design.conditions)
        harm = {"higher": 1, "lower": -1, None: 0}[self.run.design.outcome(outcome).worse]
        rounds: dict[tuple[str, int], dict[str, Reply]] = {}
        for reply in self.of(item):
            if reply["condition"] in conditions:
                rounds.setdefault((reply["form"], reply["epoch"]), {})[reply["condition"]] = reply

        def merit(replies: Mapping[str, Reply]) -> tuple[int, float, float]:
            values = [replies[name].get(outcome, np.nan) for name in conditions if name in replies]
            known = [number for number in values if not np.isnan(number)]
            if len(known) < 2:
                # Of one condition's repeats, the one that is most like the item as a whole.
                gap = -abs(sum(known) - (value or 0))
            elif len(estimate.sides) == len(conditions) == 2:
                gap = (known[0] - known[1]) * np.sign(value) if value else -abs(known[0] - known[1])
            else:
                gap = max(harm * (later - known[0]) for later in known[1:]) if harm else np.ptp(known)
            return len(known), gap, harm * sum(known)

        chosen: dict[str, Reply] = {}
        for replies in sorted(rounds.values(), key=merit, reverse=True):
            chosen = replies | chosen
        return [chosen[name] for name in conditions if name in chosen]
