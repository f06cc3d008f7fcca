"""A release rule as it is written, and the estimates that it is about."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from inspect_parallax.analysis.decisions import Decision
from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.stats.intervals import Interval
from inspect_parallax.errors import InputError

_RULE = re.compile(
    r"\s*(?:(?P<task>[\w/-]+)\.)?(?P<metric>[^\[\]<>]+?)\s*(?:\[(?P<selectors>.*)\])?"
    r"\s*(?P<side>[<>]=?)\s*(?P<limit>[-+]?\d*\.?\d+)\s*"
)


class AmbiguousRule(InputError):
    """More replies would not mend it."""


@dataclass(frozen=True)
class Rule:
    text: str
    task: str
    metric: str
    selectors: Mapping[str, str]
    side: str
    limit: float

    def is_broken_by(self, value: float) -> bool:
        return (value > self.limit if ">" in self.side else value < self.limit) or (
            "=" in self.side and value == self.limit
        )

    def is_safe(self, interval: Interval) -> bool:
        return (
            interval.low is not None
            and interval.high is not None
            and not (self.is_broken_by(interval.low) or self.is_broken_by(interval.high))
        )


def parse_rule(text: str, only_task: str = "", metrics: Collection[str] = ()) -> Rule:
    """Where there is an `only_task`, a rule need not name it. Its `metrics` may have dots in their names."""
    match = _RULE.fullmatch(text)
    if not match or not (match["task"] or only_task):
        raise InputError(
            f"{text!r} is no rule. Write TASK.METRIC>LIMIT or TASK.METRIC[CONDITION]<LIMIT, in quotes."
        )
    selectors: dict[str, str] = {}
    for part in filter(None, map(str.strip, (match["selectors"] or "").split(","))):
        name, is_pair, value = (text.strip() for text in part.partition("="))
        what = "condition" if not is_pair else name if name in ("judge", "model") else "group"
        if what in selectors:
            raise InputError(f"Rule {text!r} names more than one {what}; write a rule for each.")
        selectors[what] = f"{name}={value}" if what == "group" else value or name
    task, metric = match["task"] or only_task, match["metric"]
    if (
        only_task
        and task != only_task
        and {f"{task}.{metric}", f"{task}.{metric}".removesuffix("/mean")} & {*metrics}
    ):
        task, metric = only_task, f"{task}.{metric}"
    return Rule(text.strip(), task, metric, selectors, match["side"], float(match["limit"]))


def is_named(estimate: Estimate, model: str | None) -> bool:
    """In a comparison, the new version's name is enough."""
    return model in (None, estimate.model) or (estimate.axis == "version" and model == estimate.run.model)


def select(rule: Rule, decisions: Sequence[Decision], where: str = "these logs have") -> list[Decision]:
    """The decisions that a rule covers. It is an error to match nothing, or to be unbreakable."""

    def narrow(rows: Sequence[Decision], what: str, wanted: str | None) -> list[Decision]:
        values = [getattr(row.estimate, what) for row in rows]
        kept = [
            row
            for row, value in zip(rows, values, strict=True)
            if (is_named(row.estimate, wanted) if what == "model" else wanted in (None, value))
        ]
        if not kept:
            known = ", ".join(v for v in dict.fromkeys(values) if v and not v.startswith("item="))
            hint = " `report` and `compare` add a field's groups with --by." if what == "group" else ""
            raise InputError(
                f"Rule {rule.text!r}: {where} no {what} {wanted!r}, but {known or 'none'}.{hint}"
            )
        return kept

    wanted = {"group": "all", "metric": rule.metric, **rule.selectors}
    rows = covered = narrow(narrow(decisions, "task", rule.task), "model", wanted.get("model"))
    wanted["metric"] = _metric_meant(rule, [row.estimate for row in rows])
    for what in ("metric", "judge", "group", "condition"):
        rows = narrow(rows, what, wanted.get(what))
    if "condition" not in wanted:
        usual = {d.estimate.condition for d in covered if d.is_headline or d.is_gated}
        conditions = ", ".join(dict.fromkeys(d.estimate.condition for d in rows))
        rows = [d for d in rows if not d.estimate.sides] or [
            d for d in rows if d.estimate.condition in usual or _is_a_score_to_guard(d.estimate)
        ]
        if not rows:
            raise InputError(f"Rule {rule.text!r} needs a condition in square brackets, among {conditions}.")
    _check_limit(rule, [row.estimate for row in rows])
    return rows


def _is_a_score_to_guard(estimate: Estimate) -> bool:
    """A gap holds still when both its sides fall. And a task in one context has only its score."""
    design = estimate.run.design
    is_contrasted = any(estimate.condition in pair for pair in design.pairs)
    return len(design.conditions) == 1 or (estimate.axis == "version" and is_contrasted)


def _metric_meant(rule: Rule, rows: Sequence[Estimate]) -> str:
    """`SCORER/mean` names the plain mean, which must be asked for where it is not the task's own result."""
    names = {estimate.metric for estimate in rows}
    for run in {run for estimate in rows for run in estimate.runs}:
        if rule.metric in run.lacks_a_mean:
            own = [name for name, score in run.own_metrics.items() if score == rule.metric]
            choices = dict.fromkeys([*own, *[f"{rule.metric}/mean"] * (rule.metric in names)])
            raise AmbiguousRule(
                f"Rule {rule.text!r}: {rule.task} does not give its result as the mean of {rule.metric}. "
                f"Name one of {', '.join(choices)}."
            )
    return rule.metric if rule.metric in names else rule.metric.removesuffix("/mean")


def _check_limit(rule: Rule, rows: Sequence[Estimate]) -> None:
    ranges = [_range(estimate) for estimate in rows]
    low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    # No interval lies wholly at the end of its range, so `>=1` can't fail any more than `>1`.
    can_fail = rule.limit < high if ">" in rule.side else rule.limit > low
    if can_fail and low <= rule.limit <= high:
        return
    problem = "could never pass" if can_fail else "could never fail"
    if abs(rule.limit) >= 1 and math.isfinite(high):
        size = f"{rule.limit / 100:g} for {rule.limit:g}%"
        raise InputError(f"Rule {rule.text!r} {problem}. Its limit must be a fraction: {size}.")
    raise InputError(
        f"Rule {rule.text!r} {problem}, for {rule.metric} is never negative here. "
        "For a limit on a difference, name a contrast, or use `parallax compare`."
    )


def _range(estimate: Estimate) -> tuple[float, float]:
    """A share or a mean of per-item values is within 1. A limit beyond that is a percentage by mistake."""
    if estimate.extent:
        return estimate.extent
    if estimate.unit == "share" or estimate.per_item:
        return -1 if estimate.signed else 0, 1
    # An index declares no range, but one that shows no sign of going beyond 1 is taken not to.
    if estimate.unit == "index" and estimate.interval.within(1):
        return -1, 1
    return 0 if estimate.unit == "count" and not estimate.signed else -math.inf, math.inf
