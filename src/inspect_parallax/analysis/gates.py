"""Deciding release rules. One passes only when nothing that is missing could have failed it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from inspect_parallax.analysis.decisions import Decision
from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.rules import Rule, is_named, parse_rule, select
from inspect_parallax.analysis.runs import NO_MODEL
from inspect_parallax.answers.status import Status
from inspect_parallax.design.columns import FIELD_PREFIX
from inspect_parallax.notes import Gap, Note
from inspect_parallax.notes.on_rules import Reason

RuleOutcome = Literal["failed", "undecided", "passed"]


@dataclass(frozen=True)
class Ruling:
    """A release rule, as it applies to one estimate."""

    rule: Rule
    decision: Decision
    outcome: RuleOutcome
    reason: Note
    absent_model: str | None = None
    """A model that has no run of the rule's task. The estimate is then an empty one of another model's."""


def parse_rules(texts: Sequence[str], decisions: Sequence[Decision]) -> list[Rule]:
    """Where there is only one task, a rule need not name it."""
    tasks, metrics = {d.estimate.task for d in decisions}, {d.estimate.metric for d in decisions}
    return [parse_rule(text, min(tasks) if len(tasks) == 1 else "", metrics) for text in texts]


def apply_rules(
    rules: Sequence[Rule], decisions: Sequence[Decision], notes: Sequence[Note | Gap] = ()
) -> list[Ruling]:
    """`notes` are those on the sources: nothing passes while something that could have failed is left out."""
    rulings = []
    for rule in rules:
        covered = select(rule, decisions)
        rows = [decision.estimate for decision in covered]
        gaps = [note for note in notes if isinstance(note, Gap) and _holds_up(note, rule, rows)]
        for decision in covered:
            outcome, reason = _outcome(rule, decision)
            if outcome == "passed" and gaps:
                outcome, reason = "undecided", Reason.GAP(gap=gaps[0])
            rulings.append(Ruling(rule, decision, outcome, reason))
        rulings += _uncovered(rule, rows, decisions)
    return rulings


def _holds_up(gap: Gap, rule: Rule, rows: Sequence[Estimate]) -> bool:
    models = {None, *(run.model for row in rows for run in row.runs)}
    is_other_model = "model" in rule.selectors and gap.model not in models
    is_other_judge = bool(gap.judge) and rule.selectors.get("judge") not in (None, gap.judge)
    return gap.task in (None, rule.task) and not is_other_model and not is_other_judge


def _uncovered(rule: Rule, rows: Sequence[Estimate], decisions: Sequence[Decision]) -> Iterator[Ruling]:
    """A model or a judge that lacks the estimate must not slip through because another has it."""
    tested = [d for d in decisions if d.estimate.axis in (None, "version")]
    # Any one estimate of a run, or of a pair of versions, stands for it here.
    subjects = {decision.estimate.run: decision.estimate for decision in tested}.values()
    named = [subject for subject in subjects if is_named(subject, rule.selectors.get("model"))]
    of_task = [subject for subject in named if subject.task == rule.task]
    designs = {row.run.key for row in rows}
    if any(row.axis == "model" for row in rows):
        # Models are set against each other by their headlines.
        designs = {d.estimate.run.key for d in tested if d.is_headline and d.estimate.value is not None}

    def undecided(subject: Estimate, reason: Note, absent_model: str | None = None) -> Ruling:
        row = rows[0]
        empty = Estimate(
            subject.run, rule.metric, row.sides, row.group, signed=row.signed, between=subject.between
        )
        return Ruling(rule, Decision(empty), "undecided", reason, absent_model)

    for subject in {s.run.key: s for s in of_task if s.run.key not in designs}.values():
        yield undecided(subject, Reason.NO_SUCH_ESTIMATE(name=subject.run.name))
    covered = {row.run for row in rows if row.axis in (None, "version")}
    for subject in of_task:
        is_meant = subject.run.key in designs and rule.selectors.get("judge") in (None, subject.judge)
        has_labels = any((run.rows["status"] == Status.ANSWERED).any() for run in subject.runs)
        if is_meant and subject.run not in covered and not has_labels:
            yield undecided(subject, Reason.NO_LABELS(judge=subject.judge))
    ran = {NO_MODEL, *(subject.run.model for subject in of_task)}
    for model, subject in {s.run.model: s for s in named if s.run.model not in ran}.items():
        yield undecided(rows[0], Reason.NO_RUN(model=model, task=rule.task), subject.model)


def _outcome(rule: Rule, decision: Decision) -> tuple[RuleOutcome, Note]:
    estimate = decision.estimate
    interval, between, missing = estimate.interval, estimate.between, estimate.n_missing
    limits = [limit for limit in (interval.low, interval.high) if limit is not None]
    if estimate.no_verdict:
        return "undecided", Reason.NO_VERDICT(note=estimate.no_verdict)
    if limits and all(map(rule.is_broken_by, limits)):
        return "failed", Reason.BEYOND()
    if decision.failed_control:
        return "undecided", Reason.UNABLE(note=decision.failed_control.note)
    if not limits:
        return "undecided", Reason.NO_INTERVAL()
    if not rule.is_safe(interval):
        return "undecided", Reason.INCLUDES_THE_LIMIT()
    absent = sum(run.setup.absent_items for run in estimate.runs)
    if absent and not (between and between.shared_only):
        return "undecided", Reason.ABSENT_ITEMS(count=absent)
    bounds = [bound for bound in estimate.worst_case or () if bound.estimate is not None]
    if missing and not (bounds and all(map(rule.is_safe, bounds))):
        kind = Reason.UNPAIRED_ITEMS if between and between.has_unpaired else Reason.MISSING_REPLIES
        return "undecided", kind(missing=missing)
    if unplaced := _unplaced(estimate):
        return "undecided", Reason.UNPLACED_ITEMS(count=unplaced)
    return "passed", Reason.SAFE()


def _unplaced(estimate: Estimate) -> int:
    """An item's fields are logged with its samples, so one that never ran is in no group."""
    column = FIELD_PREFIX + estimate.group.partition("=")[0]
    if estimate.group == "all" or not any(column in run.rows for run in estimate.runs):
        return 0
    rows = pd.concat([run.rows for run in estimate.runs], ignore_index=True)
    unknown = (rows["status"] == Status.NOT_RUN) & rows[column].isna()
    return int(unknown.groupby(rows["item"]).all().sum())
