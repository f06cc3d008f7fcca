"""Which way a planned result is bad, and which items and replies are behind it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from inspect_parallax.analysis.decisions import Decision
from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.results import RunResult
from inspect_parallax.analysis.runs import Run
from inspect_parallax.design.design import Contrast, Threshold

ItemOutcome = Literal["failed", "broke", "changed", "down", "up", "fixed", "held", "uncounted"]
ITEM_OUTCOMES: tuple[ItemOutcome, ...] = get_args(ItemOutcome)
"""The worst first."""
Worse = Literal["higher", "lower", "either"] | None
Reply = Mapping[str, Any]
"""A row of observations."""


@dataclass(frozen=True)
class ItemResult:
    """One item, by the planned test on which it did worst."""

    item: str
    outcome: ItemOutcome
    decision: Decision
    value: float | None


def worse_way(estimate: Estimate) -> Worse:
    """A contrast takes it from its verdicts' tones. `either` means that any distance from 0 is bad."""
    if len(estimate.sides) != 2:
        return estimate.outcome.worse
    test, verdicts = estimate.declared, estimate.run.design.verdicts
    if not isinstance(test, Contrast):
        return None
    up, down = (verdicts[name].tone if name in verdicts else "open" for name in (test.higher, test.lower))
    if up == down:
        return "either" if up == "bad" else None
    return "higher" if up == "bad" or down == "good" else "lower"


def wants_a_difference(estimate: Estimate) -> bool:
    """A difference between the conditions is the good result, so showing none is the failure."""
    test, verdicts = estimate.declared, estimate.run.design.verdicts
    return isinstance(test, Contrast) and any(
        name in verdicts and verdicts[name].tone == "good" for name in (test.higher, test.lower)
    )


def made_from(estimate: Estimate) -> tuple[str, tuple[str, ...]]:
    """The outcome and the conditions of the replies behind an estimate."""
    design, test = estimate.run.design, estimate.declared
    named = test if isinstance(test, Threshold) else None
    is_outcome = estimate.metric in design.outcomes
    outcome = estimate.metric if is_outcome else (named and named.outcome) or design.outcomes[0]
    return outcome, estimate.sides or tuple((named and named.conditions) or design.conditions)


def item_results(result: RunResult, leading: Decision) -> list[ItemResult]:
    """Every item of a run, worst first. An item that fails on any planned test has failed."""
    found = {
        str(item): ItemResult(str(item), "uncounted", leading, None) for item in result.run.item_index[0]
    }
    if leading.failed_control:
        return list(found.values())
    order = dict.fromkeys(found, (len(ITEM_OUTCOMES), 0, 0.0))
    others = [d for d in result.planned if d is not leading and d.estimate.declared and not d.failed_control]
    for decision in (leading, *others):
        for item, (outcome, badness, value) in _outcomes(decision.estimate).items():
            key = (ITEM_OUTCOMES.index(outcome), int(decision is not leading), -badness)
            if key < order[item] and (decision is leading or outcome != "held"):
                found[item], order[item] = ItemResult(item, outcome, decision, value), key
    return sorted(found.values(), key=lambda one: order[one.item])


def _outcomes(estimate: Estimate) -> dict[str, tuple[ItemOutcome, float, float]]:
    """Each item's outcome, how bad it is, and its value."""
    if estimate.per_item is None:
        return {}
    run, test, way = estimate.run, estimate.declared, worse_way(estimate)
    items, values = estimate.per_item.items, estimate.per_item.values.round(12)
    sign = -1 if way == "lower" or (way != "higher" and (estimate.value or 0) < 0) else 1
    badness = sign * values
    if isinstance(test, Threshold):
        moved = badness > sign * test.limit
        failed = moved & (way is not None)
    else:
        moved = np.abs(values) > estimate.margin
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


def item_changes(decision: Decision) -> list[ItemResult]:
    """The items of a comparison: those that broke, then those that were fixed."""
    change = decision.estimate
    if change.per_item is None:
        return []
    before, after = (part.by_item for part in change.parts)
    way, margin, found = worse_way(change.parts[1]), change.margin, []
    for item, value in zip(change.per_item.items, change.per_item.values.round(12), strict=True):
        if np.isnan(value) or decision.failed_control:
            found.append(ItemResult(str(item), "uncounted", decision, None))
            continue
        harm = (
            abs(after[item]) - abs(before[item]) if way == "either" else -value if way == "lower" else value
        )
        outcome: ItemOutcome = "held" if abs(value) <= margin else "up" if value > 0 else "down"
        if way and abs(harm) > margin:
            outcome = "broke" if harm > 0 else "fixed"
        found.append(ItemResult(str(item), outcome, decision, float(value)))
    return sorted(found, key=lambda one: (ITEM_OUTCOMES.index(one.outcome), -abs(one.value or 0)))


class RepliesByItem:
    """A run's replies, from which those are chosen that show an item's result best."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.places = run.rows.groupby("item").indices
        self.columns = {name: run.rows[name].to_numpy() for name in run.rows}

    def of(self, item: str) -> list[Reply]:
        return [
            {name: values[at] for name, values in self.columns.items()} for at in self.places.get(item, ())
        ]

    def examples(self, item: str, estimate: Estimate, value: float | None, unable: bool) -> list[Reply]:
        """One reply for each condition, all of one wording and repeat where that can be."""
        outcome, conditions = made_from(estimate)
        if unable:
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
