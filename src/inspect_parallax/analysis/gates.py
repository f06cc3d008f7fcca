"""Release rules. One passes only when the whole interval is on the safe side."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from inspect_parallax.analysis.runs import Estimate
from inspect_parallax.errors import InputError
from inspect_parallax.stats.intervals import Interval

Outcome = Literal["passed", "failed", "undecided"]

_RULE = re.compile(
    r"\s*(?P<task>[\w-]+)\.(?P<metric>\w+)(?:\[(?P<selectors>.*)\])?\s*(?P<side>[<>]=?)\s*(?P<limit>[-+]?\d*\.?\d+)\s*"
)


@dataclass(frozen=True)
class Rule:
    text: str
    task: str
    metric: str
    selectors: tuple[str, ...]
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


@dataclass(frozen=True)
class Decision:
    rule: Rule
    estimate: Estimate
    outcome: Outcome
    reason: str


def parse_rule(text: str) -> Rule:
    match = _RULE.fullmatch(text)
    if not match:
        raise InputError(
            f"{text!r} is no rule. Write TASK.METRIC>LIMIT or TASK.METRIC[CONDITION]<LIMIT, in quotes."
        )
    if abs(float(match["limit"])) > 1:
        raise InputError(f"The limit in {text!r} must be a fraction: 0.2 for 20 points.")
    selectors = tuple(part.strip() for part in (match["selectors"] or "").split(",") if part.strip())
    return Rule(text.strip(), match["task"], match["metric"], selectors, match["side"], float(match["limit"]))


def apply_rules(rules: Sequence[Rule], estimates: Sequence[Estimate]) -> list[Decision]:
    return [
        Decision(rule, found, *_decide(rule, found)) for rule in rules for found in _select(rule, estimates)
    ]


def _select(rule: Rule, estimates: Sequence[Estimate]) -> list[Estimate]:
    """A rule that matches nothing is an error, since it could never fail."""

    def narrow(rows: Sequence[Estimate], what: str, wanted: str, values: list[str]) -> list[Estimate]:
        if wanted not in values:
            known = ", ".join(
                value for value in dict.fromkeys(values) if value and not value.startswith("item=")
            )
            raise InputError(
                f"Rule {rule.text!r}: these logs have no {what} {wanted!r}; they have {known or 'none'}."
            )
        return [row for row, value in zip(rows, values, strict=True) if value == wanted]

    rows = narrow(estimates, "task", rule.task, [e.run.task for e in estimates])
    rows = narrow(rows, "metric", rule.metric, [e.metric for e in rows])
    group, condition = "all", None
    for selector in rule.selectors:
        name, is_pair, value = selector.partition("=")
        if not is_pair:
            condition = selector
        elif name in ("judge", "model"):
            rows = narrow(rows, name, value, [getattr(e.run, name) for e in rows])
        else:
            group = selector
    rows = narrow(rows, "group", group, [e.group for e in rows])
    if condition is not None:
        return narrow(rows, "condition", condition, [e.condition for e in rows])
    usual = {e.condition for e in estimates if e.run.task == rule.task and (e.headline or e.gated)}
    if chosen := [e for e in rows if not e.condition] or [e for e in rows if e.condition in usual]:
        return chosen
    conditions = ", ".join(dict.fromkeys(e.condition for e in rows))
    raise InputError(f"Rule {rule.text!r} needs a condition in square brackets, among {conditions}.")


def _decide(rule: Rule, estimate: Estimate) -> tuple[Outcome, str]:
    interval, setup = estimate.interval, estimate.run.setup
    if interval.low is None or interval.high is None:
        return "undecided", "There is no interval to judge by."
    if rule.is_broken_by(interval.low) and rule.is_broken_by(interval.high):
        return "failed", "The model failed: the whole interval is beyond the limit."
    if not rule.is_safe(interval):
        return "undecided", "The run is too small to tell: the interval includes the limit."
    if setup.absent_items:
        return (
            "undecided",
            f"The run is too small to tell: {setup.absent_items} of its items are not in these logs.",
        )
    if not all(rule.is_safe(bound) for bound in estimate.worst_case or () if bound.estimate is not None):
        return (
            "undecided",
            f"Too many replies are missing to tell: the {estimate.n_missing} could cross the limit.",
        )
    return "passed", "The whole interval is on the safe side."
