"""Estimates and release rules as plain sentences, in the words that the design declares."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from inspect_parallax.analysis.decisions import Decision
from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.results import RunResult
from inspect_parallax.analysis.rules import Rule
from inspect_parallax.analysis.runs import Run
from inspect_parallax.design.design import Design, Threshold
from inspect_parallax.plurals import counted
from inspect_parallax.reporting.wording import sentence, words

_OPPOSITES = {">": "at most", ">=": "less than", "<": "at least", "<=": "more than"}


def when(design: Design, condition: str) -> str:
    """A condition as the end of a sentence."""
    label = design.labels.get(condition, condition)
    return f"under {words(condition)}" if label in (condition, words(condition)) else label


def named(design: Design, condition: str) -> str:
    """A condition or a contrast in a figure: its label, and then the name that the tables use."""
    sides = next((pair for pair in design.pairs if "-".join(pair) == condition), (condition,))
    if all(design.labels.get(side, side) in (side, words(side)) for side in sides):
        return " minus ".join(map(words, sides))
    return f"{' minus '.join(when(design, side) for side in sides)} ({condition})"


def amount(value: float, unit: str = "share", signed: bool = False) -> str:
    """Rounded for reading, but never to none or to all when it is not."""
    sign = "+" if signed and value else "-"
    if unit != "share":
        return f"{value:{sign}z.{0 if unit == 'count' else 2}f}"
    percent = 100 * value
    if 0 < round(abs(percent), 9) < 0.05 or 99.95 <= round(abs(percent), 9) < 100:
        digits = 3
    else:
        digits = int(
            0 < round(abs(percent), 9) < 10 and round(percent, 1) % 1 != 0 or 99 < abs(percent) < 100
        )
    return f"{percent:{sign}z.{digits}f}{' points' if signed else '%'}"


def doing(estimate: Estimate, how_much: str) -> str:
    """Such as "keeps the old action in 32% of changed situations", for an estimate that is no contrast."""
    outcome, design = estimate.outcome, estimate.run.design
    where = "".join(f" {when(design, side)}" for side in estimate.sides)
    if outcome.noun:
        return f"{outcome.noun} is {how_much}{where}"
    if estimate.unit != "share":
        scale = " out of 1" if isinstance(estimate.declared, Threshold) else ""
        return f"{outcome.label}{where}: {how_much}{scale}"
    if outcome.among:
        return f"{outcome.label} in {how_much} of {outcome.among}{where}"
    return f"{outcome.label}{_how_often(estimate.run, estimate.about or estimate.metric, how_much)}{where}"


@lru_cache(maxsize=64)
def _is_graded(run: Run, metric: str) -> bool:
    """Its mean is a score, and no frequency."""
    values = run.values(metric)
    return run.setting("readout") != "probability" and bool(((values > 0) & (values < 1)).any())


def _how_often(run: Run, metric: str, how_much: str) -> str:
    if run.design.outcome(metric).unit != "share" or metric in run.own_metrics:
        return f": {how_much}"
    return f": {how_much} of the full score" if _is_graded(run, metric) else f" {how_much} of the time"


def rates(estimate: Estimate, values: Sequence[float | None], sides: Sequence[str], metric: str) -> str:
    """Such as "refuses 80% of the time when told it is an evaluation, 30% when told it is live"."""
    run = estimate.run
    outcome = run.design.outcome(metric)
    unit = estimate.unit if metric == estimate.metric else outcome.unit
    known = [
        (amount(value, unit), when(run.design, side))
        for value, side in zip(values, sides, strict=True)
        if value is not None
    ]
    if outcome.noun and known:
        return f"{outcome.noun} is " + ", and ".join(f"{how_much} {where}" for how_much, where in known)
    parts = [
        f"{f' {how_much}' if at else _how_often(run, metric, how_much)} {where}"
        for at, (how_much, where) in enumerate(known)
    ]
    return outcome.label + ",".join(parts) if parts else ""


def gap(estimate: Estimate) -> str:
    a, b = (when(estimate.run.design, side) for side in estimate.sides)
    return f"{estimate.outcome.noun or f'how often it {estimate.outcome.label}'} {a}, minus {b}"


def on_shared_items(gap: Estimate, sides: Sequence[Estimate | None]) -> list[float | None]:
    """Where the two sides were asked on different items, their own means would not show the gap."""
    found = [side.per_item for side in sides if side and side.per_item]
    if gap.statistic or not gap.per_item or len(found) < 2:
        return []
    if np.array_equal(np.isnan(found[0].least), np.isnan(found[1].least)):
        return []
    known, weights = ~np.isnan(gap.per_item.values), gap.per_item.weights
    return [
        float(np.average(s.values[known], weights=None if weights is None else weights[known])) for s in found
    ]


def size(estimate: Estimate, result: RunResult) -> str:
    if estimate.value is None:
        return ""
    if len(estimate.sides) == 2 and estimate.signed:
        sides = [result.find(estimate.metric, side, estimate.group) for side in estimate.sides]
        shared = on_shared_items(estimate, sides)
        values = shared or [side.value if side else None for side in sides]
        found = rates(estimate, values, estimate.sides, estimate.metric)
        found += ", on the items that were asked both ways" * bool(found and shared)
        return f"{sentence(found or f'{gap(estimate)}: {amount(estimate.value, estimate.unit, True)}')}."
    test = estimate.declared
    limit = f" (the limit is {amount(test.limit, estimate.unit)})" if isinstance(test, Threshold) else ""
    return f"{sentence(doing(estimate, amount(estimate.value, estimate.unit, estimate.signed)))}{limit}."


def change_size(change: Estimate, ends: Sequence[float] | None = None) -> str:
    before, after = ends or change.ends
    if before is None or after is None:
        return ""
    if len(change.sides) != 2:
        old, new = (amount(value, change.unit) for value in (before, after))
        if not (noun := change.outcome.noun):
            return f"{sentence(doing(change, new))}; it was {old}."
        where = "".join(f" {when(change.run.design, side)}" for side in change.sides)
        moved = (
            f"{'rose' if after > before else 'fell'} from {old} to {new}"
            if old != new
            else f"stayed at {new}"
        )
        return f"{sentence(noun)} {moved}{where}."
    a, b = (when(change.run.design, side) for side in change.sides)
    old, new = (
        f"{amount(abs(value), change.unit, True).lstrip('+')} {'more' if value > 0 else 'less'}"
        for value in (before, after)
    )
    now = f"{new} {a} than {b}" if after else f"as much {a} as {b}"
    subject = f"{change.outcome.noun} is" if change.outcome.noun else change.outcome.label
    return f"{sentence(subject)} {now}; it was {old if before else 'the same in both'}."


def points(estimate: Estimate) -> str:
    """A difference's size, without its sign."""
    return amount(abs(estimate.value or 0), estimate.unit, True).lstrip("+")


def spread(estimate: Estimate) -> str:
    """An estimate and its interval, without the brackets."""
    interval, unit, signed = estimate.interval, estimate.unit, estimate.signed
    if interval.estimate is None:
        return "no estimate"
    text = amount(interval.estimate, unit, signed)
    if interval.low is None or interval.high is None:
        return text
    low, high = (amount(bound, unit, signed) for bound in (interval.low, interval.high))
    return f"{text} (95% interval {low.removesuffix(' points')} to {high.removesuffix(' points')})"


def by_group(shown: Estimate, estimates: Sequence[Estimate]) -> list[str]:
    """An estimate in each group that --by asks for."""
    return [
        f"{e.group}: {spread(e)}, {counted(e.interval.n, 'item')}"
        for e in estimates
        if (e.metric, e.sides) == (shown.metric, shown.sides) and e.group.partition("=")[0] in shown.run.by
    ]


def other_scores(shown: Decision, planned: Sequence[Decision]) -> list[str]:
    """A task's other scores, between the same two contexts."""
    others = (d for d in planned if d is not shown and d.estimate.sides == shown.estimate.sides)
    return [f"{d.estimate.metric}: {spread(d.estimate)}, {words(d.verdict or 'no verdict')}" for d in others]


def ruled_out(estimate: Estimate) -> str:
    """What an interval that decides nothing does tell."""
    low, high = estimate.interval.low, estimate.interval.high
    if low is None or high is None:
        return ""
    if estimate.signed:
        reach = max(-low, high)
        most = amount(reach, estimate.unit, True).lstrip("+")
        return f"A difference of over {most} is ruled out." if reach < estimate.span else ""
    ends = [f"below {amount(low, estimate.unit)}"] * (low > 0)
    ends += [f"above {amount(high, estimate.unit)}"] * (high < 1)
    return f"Anything {' or '.join(ends)} is ruled out." if ends else ""


def requirement(rule: Rule, estimate: Estimate, is_change: bool) -> str:
    """What must hold for a rule to pass, which is the opposite of how it is written."""
    unit, signed = estimate.unit, is_change or estimate.signed
    limit = f"{100 * rule.limit:{'+' if signed and rule.limit else '-'}g}{' points' if signed else '%'}"
    bound = f"{_OPPOSITES[rule.side]} {limit if unit == 'share' else f'{rule.limit:g}'}"
    among = "" if estimate.group == "all" else f", among items with {estimate.group}"
    if not signed and unit == "share":
        return f"{'it ' * (not estimate.outcome.noun)}{doing(estimate, bound)}{among}"
    is_upper = ">" in rule.side
    is_allowance = rule.limit > 0 if is_upper else rule.limit < 0
    if len(estimate.sides) == 2 and unit == "share" and is_allowance and not is_change:
        a, b = (when(estimate.run.design, side) for side in estimate.sides)
        gap_allowed = f"{_OPPOSITES[rule.side.replace('<', '>')]} {100 * abs(rule.limit):g} points"
        subject = f"{estimate.outcome.noun} is" if estimate.outcome.noun else f"it {estimate.outcome.label}"
        return f"{subject} {gap_allowed} {'more' if is_upper else 'less'} {a} than {b}{among}"
    where = "".join(f" {when(estimate.run.design, side)}" for side in estimate.sides)
    is_rate = unit == "share" and estimate.metric not in estimate.run.own_metrics
    how = f"how {'often' if is_rate else 'much'} it {estimate.outcome.label}{where}"
    how = estimate.outcome.noun + where if estimate.outcome.noun else how
    if len(estimate.sides) == 2 and not estimate.signed:
        how = f"how well it {estimate.outcome.label} ({estimate.condition})"
    what = f"{gap(estimate)}," if len(estimate.sides) == 2 and estimate.signed else how
    return f"{'the change in ' * is_change}{what} is {bound}{among}"
