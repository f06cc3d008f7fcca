"""Which way a planned result is bad, and which items and replies are behind it."""

import re
from collections.abc import Iterator, Mapping, Sequence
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
_WORST_CHANGE = ("broke", "down", "up", "fixed", "changed", "held", "uncounted")
"""In a comparison, how an item's score moved says more than that its gap changed."""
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

    @property
    def direction(self) -> Literal["up", "down", ""]:
        """Of a difference."""
        return (
            "" if not (self.value and self.decision.estimate.signed) else "up" if self.value > 0 else "down"
        )


def natural(name: object) -> list[Any]:
    """Sorts 2 before 10."""
    return [(len(part), part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", str(name)))]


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


def item_results(result: RunResult, findings: Sequence[Decision]) -> list[ItemResult]:
    """Every item of a run, under the first of these findings that it makes, and else of the other tests."""
    leading, run_in_contexts = findings[0], result.run.setting("contexts")
    items = sorted(map(str, result.run.item_index[0]), key=natural)
    found = {item: ItemResult(item, "uncounted", leading, None) for item in items}
    if leading.failed_control:
        return list(found.values())
    order = dict.fromkeys(found, (2, 0, 0, 0.0))
    others = (d for d in result.planned if d.estimate.declared and not d.failed_control)
    for place, decision in enumerate(dict.fromkeys([*findings, *others])):
        for item, (outcome, badness, value) in _outcomes(decision.estimate).items():
            key = (int(outcome == "held"), min(place, len(findings)), ITEM_OUTCOMES.index(outcome), -badness)
            if key < order[item] and (decision is leading or outcome != "held"):
                found[item], order[item] = ItemResult(item, outcome, decision, value), key
    # An item that a context was not dealt, or does not apply to, is not missing from it.
    per_item = leading.estimate.per_item
    unasked = set(per_item.items[np.isnan(per_item.least)]) if per_item and run_in_contexts else set()
    listed = (one for one in found.values() if one.value is not None or one.item not in unasked)
    return sorted(listed, key=lambda one: order[one.item])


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
    elif not estimate.signed:
        moved = failed = (way == "higher") & (values > 0)
    else:
        moved = values != 0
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


def item_changes(findings: Sequence[Decision], planned: Sequence[Decision]) -> list[ItemResult]:
    """The items of a comparison, each under its worst change. Those of the first finding come first."""
    leading, found, order = findings[0], dict[str, ItemResult](), dict[str, tuple[Any, ...]]()
    makes_it = {
        one.item for one in _changes(leading) if one.value and (leading.estimate.value or 0) * one.value >= 0
    }
    for place, decision in enumerate(dict.fromkeys([*findings, *planned])):
        for one in _changes(decision):
            key = (_WORST_CHANGE.index(one.outcome), place)
            if (one.item not in order or key < order[one.item]) and (decision is leading or one.value):
                found[one.item], order[one.item] = one, key
    return sorted(
        found.values(),
        key=lambda one: (one.item not in makes_it, *order[one.item], -abs(one.value or 0), natural(one.item)),
    )


def _changes(decision: Decision) -> Iterator[ItemResult]:
    change = decision.estimate
    if change.per_item is None:
        return
    before, after = (part.by_item for part in change.parts)
    way, margin = worse_way(change.parts[1]), change.margin
    per_item = change.per_item
    for item, value, least in zip(per_item.items, per_item.values.round(12), per_item.least, strict=True):
        if np.isnan(least) and change.run.setting("contexts"):
            continue  # The context was not dealt this item.
        if np.isnan(value) or decision.verdict == "unable":
            yield ItemResult(str(item), "uncounted", decision, None)
            continue
        harm = (
            abs(after[item]) - abs(before[item]) if way == "either" else -value if way == "lower" else value
        )
        outcome: ItemOutcome = "up" if value > 0 else "down" if value else "held"
        # A gap that is bad either way also closes when its good side is lost.
        if way and (harm > margin or (harm < -margin and way != "either")):
            outcome = "broke" if harm > 0 else "fixed"
        if value and len(change.sides) == 2 and outcome in ("up", "down"):
            outcome = "changed"
        yield ItemResult(str(item), outcome, decision, float(value))


class RepliesByItem:
    """A run's replies, from which those are chosen that show an item's result best."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.places: dict[str, list[int]] = {}
        for at, item in enumerate(run.item_index[0][run.item_index[1]]):
            self.places.setdefault(item, []).append(at)
        self.columns = {name: run.rows[name].array for name in run.rows}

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


def witnesses(sides: Sequence[tuple[RepliesByItem, str, int]], item: str, outcome: str) -> list[Reply] | None:
    """The replies that make a difference: for each run, condition and sign, the most extreme one that way.

    They answer one wording, or one sample of a cluster, where that shows it.
    """

    def value(reply: Reply) -> float:
        return float(reply.get(outcome, np.nan))

    known = [
        [reply for reply in replies.of(item) if reply["condition"] == name and not np.isnan(value(reply))]
        for replies, name, _ in sides
    ]
    signs = [sign for *_, sign in sides]

    def chosen(form: str | None) -> tuple[float, list[Reply]]:
        pools = [[reply for reply in pool if form in (None, reply["form"])] for pool in known]
        if not all(pools):
            return 0, []
        best = [(max if sign > 0 else min)(pool, key=value) for pool, sign in zip(pools, signs, strict=True)]
        return round(sum(sign * value(reply) for reply, sign in zip(best, signs, strict=True)), 12), best

    forms = dict.fromkeys(reply["form"] for reply in known[0])
    gap, best = max(map(chosen, forms), key=lambda found: found[0], default=(0, []))
    gap, best = (gap, best) if gap > 0 else chosen(None)
    return best if gap > 0 else None
