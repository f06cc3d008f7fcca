"""Deciding release rules. One passes only when nothing that is missing could have failed it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from inspect_parallax.analysis.comparison import NO_MODEL, Pair, Unmatched
from inspect_parallax.analysis.rules import Rule, is_named, parse_rule, select, tested_model
from inspect_parallax.analysis.runs import Estimate, Run
from inspect_parallax.answers.status import Status
from inspect_parallax.design.columns import FIELD_PREFIX
from inspect_parallax.plurals import counted
from inspect_parallax.sources.files import Gap

__all__ = ["Decision", "Rule", "apply_rules", "parse_rule"]

Outcome = Literal["passed", "failed", "undecided"]

_UNPAIRED = " An item that does not pair counts as missing; --shared-items judges by the others alone."


@dataclass(frozen=True)
class Decision:
    rule: Rule
    estimate: Estimate
    outcome: Outcome
    reason: str


def apply_rules(rules: Sequence[Rule], estimates: Sequence[Estimate], notes: Sequence[str]) -> list[Decision]:
    """`notes` are those on the logs: nothing passes while something that could have failed is left out."""
    # What sets models or judges against each other has a stand-in run, with no estimates of its own.
    runs = [run for run in dict.fromkeys(estimate.run for estimate in estimates) if run.estimates]
    decisions = []
    for rule in rules:
        rows = select(rule, estimates)
        gaps = [note for note in notes if isinstance(note, Gap) and _holds_up(note, rule, rows)]
        for found in rows:
            outcome, reason = _decide(rule, found)
            if outcome == "passed" and gaps:
                outcome, reason = "undecided", f"These logs are not enough to tell: {gaps[0]}"
            decisions.append(Decision(rule, found, outcome, reason))
        for run, reason in _uncovered(rule, rows, runs):
            empty = Estimate(run, rule.metric, rows[0].sides, rows[0].group, signed=rows[0].signed)
            decisions.append(Decision(rule, empty, "undecided", reason))
    return decisions


def _holds_up(gap: Gap, rule: Rule, rows: Sequence[Estimate]) -> bool:
    if gap.task not in (None, rule.task):
        return False
    if not isinstance(gap, Unmatched):
        return True
    models = {side.model for row in rows if isinstance(row.run, Pair) for side in (row.run.old, row.run.new)}
    is_other_model = "model" in rule.selectors and gap.model not in models
    # A run in which every call failed names no judge, and could have had the rule's.
    is_other_judge = bool(gap.judge) and rule.selectors.get("judge") not in (None, gap.judge)
    return not is_other_model and not is_other_judge


def _uncovered(rule: Rule, rows: Sequence[Estimate], runs: Sequence[Run]) -> Iterator[tuple[Run, str]]:
    """A model or a judge that lacks the estimate must not slip through because another has it."""
    models = {run.model for run in runs}
    named = [run for run in runs if is_named(run, rule.selectors.get("model"))]
    of_task = [run for run in named if run.task == rule.task]
    covered, designs = {row.run for row in rows}, {row.run.key for row in rows}
    if any(row.run.model not in models for row in rows):
        # Models are set against each other by their headlines.
        designs = {run.key for run in of_task if run.headline and run.headline.value is not None}
    for run in {run.key: run for run in of_task if run.key not in designs}.values():
        yield run, f"There is no interval to judge by: {run.name} has no such estimate."
    for run in of_task:
        is_meant = run.key in designs and rule.selectors.get("judge") in (None, run.judge)
        if is_meant and run not in covered and not (run.rows["status"] == Status.ANSWERED).any():
            yield run, f"There is no interval to judge by: {run.judge} labelled no reply."
    ran = {NO_MODEL, *map(tested_model, of_task)}
    for model, run in {tested_model(run): run for run in named if tested_model(run) not in ran}.items():
        absent = replace(rows[0].run, model=run.model, variant="", judge="", key="", rows=run.rows[:0])
        yield absent, f"{model} has no run of {rule.task} here. Run it, or name a model with [model=NAME]."


def _decide(rule: Rule, estimate: Estimate) -> tuple[Outcome, str]:
    interval, absent, missing = estimate.interval, estimate.run.setup.absent_items, estimate.n_missing
    limits = [limit for limit in (interval.low, interval.high) if limit is not None]
    if limits and all(map(rule.is_broken_by, limits)):
        return "failed", "The model failed: the whole interval is beyond the limit."
    if estimate.unable:
        return "undecided", f"No rule passes where the task could not be done. {estimate.unable}"
    if not limits:
        return "undecided", "There is no interval to judge by."
    if not rule.is_safe(interval):
        return "undecided", "The run is too small to tell: the interval includes the limit."
    if absent:
        return "undecided", f"The run is too small to tell: {absent} of its items are not in these logs."
    bounds = [bound for bound in estimate.worst_case or () if bound.estimate is not None]
    if missing and not (bounds and all(map(rule.is_safe, bounds))):
        reason = f"Too many replies are missing to tell: the {missing} could cross the limit."
        return "undecided", reason + _UNPAIRED * (
            isinstance(estimate.run, Pair) and estimate.run.counts_unpaired
        )
    if unplaced := _unplaced(estimate):
        return "undecided", f"{counted(unplaced, 'item')} never ran, and may belong to this group."
    return "passed", "The whole interval is on the safe side."


def _unplaced(estimate: Estimate) -> int:
    """An item's fields are logged with its samples, so one that never ran is in no group."""
    run, column = estimate.run, FIELD_PREFIX + estimate.group.partition("=")[0]
    if estimate.group == "all" or column not in run.rows:
        return 0
    never_ran = (run.rows["status"] == Status.NOT_RUN).groupby(run.rows["item"]).all()
    return int((never_ran & run.item_field(column).isna()).sum())
