"""What a run that stops by itself is waiting to learn, and how many more calls that would take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from inspect_parallax.analysis.churn import CHURN
from inspect_parallax.analysis.decisions import Decision, may_be_mixed
from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.gates import apply_rules
from inspect_parallax.analysis.results import RunResult
from inspect_parallax.analysis.rules import AmbiguousRule, Rule
from inspect_parallax.analysis.stats.intervals import Interval, paired_from_moments
from inspect_parallax.analysis.stats.sequential import Level
from inspect_parallax.errors import InputError
from inspect_parallax.notes import Note
from inspect_parallax.notes.on_estimates import Caveat

_CLEARLY = 1.5
_NO_VERDICT = "no_verdict_is_possible"


@dataclass(frozen=True)
class Question:
    """A headline or a rule, as it stands at one look."""

    estimate: Estimate | None
    answer: str | None
    rule: Rule | None = None
    context: str | None = None
    """Where many are each set against a baseline, the one that it is about."""


def open_questions(decisions: Sequence[Decision], rules: Sequence[Rule] = ()) -> list[Question]:
    """The rules, or without any, the headlines."""
    if rules:
        return [_ruled(rule, decisions) for rule in rules]
    found = []
    for headline in (decision for decision in decisions if decision.is_headline):
        run = headline.estimate.run
        if run.setting("contexts") and run.design.worst_leads:
            asked = [(d, d.estimate.sides[0]) for d in decisions if d.is_gated and d.estimate.run is run]
            found += [Question(d.estimate, _answer(d), context=context) for d, context in asked]
        else:
            pressing = _most_pressing(headline, decisions)
            found.append(Question(pressing.estimate, _answer(pressing)))
    return found


def contexts_with_a_verdict(found: Sequence[Question]) -> list[str]:
    """Under every judge."""
    still_open = {question.context for question in found if not question.answer}
    return [question.context for question in found if question.context and question.context not in still_open]


def _answer(decision: Decision) -> str | None:
    return (decision.verdict or _NO_VERDICT) if _is_decided(decision) else None


def _most_pressing(headline: Decision, decisions: Sequence[Decision]) -> Decision:
    """Among a user's contexts any difference is an answer, and `stable` must hold for them all."""
    run, metric = headline.estimate.run, headline.estimate.metric
    if not run.setting("contexts"):
        return headline
    same = [d for d in decisions if d.is_planned and (d.estimate.run, d.estimate.metric) == (run, metric)]
    return min(
        [headline, *same],
        key=lambda d: 1 if not _is_decided(d) else 2 if d.position in ("within", None) else 0,
    )


def is_settled(found: Sequence[Question]) -> bool:
    return bool(found) and all(question.answer for question in found)


def awaiting_repeats(
    decisions: Sequence[Decision], found: Sequence[Question], has_every_item: bool
) -> list[Estimate]:
    """The contrasts whose differing items must be asked again before this look can count.

    That waits until the run would otherwise end or go into its repeats, for a plain effect needs none of it.
    """
    rules = [question.rule for question in found if question.rule and not question.answer]
    on_churn = [d.estimate for d in decisions for rule in rules if d.estimate.metric == rule.metric]
    positions = ["within"] if is_settled(found) or contexts_with_a_verdict(found) else []
    if has_every_item and not (rules or is_settled(found)):
        positions = ["within", "open"]
    return [estimate for estimate in on_churn if estimate.metric.endswith(CHURN)] + [
        d.estimate for d in decisions if d.position in positions and may_be_mixed(d.estimate)
    ]


def _is_decided(decision: Decision) -> bool:
    estimate, level = decision.estimate, decision.estimate.run.level
    if level.look + 1 < len(level.sizes) and estimate.test and (churn := estimate.test.churn):
        # Each of the two verdicts waits while an estimate says that more items would overturn it.
        if decision.position == "mixed" and abs(estimate.value or 0) > estimate.margin:
            return False
        if decision.position == "within" and (churn.value or 0) > _CLEARLY * churn.margin:
            return False
    return decision.is_hopeless or not (decision.failed_control or decision.verdict in (None, "inconclusive"))


def _ruled(rule: Rule, decisions: Sequence[Decision]) -> Question:
    try:
        rulings = apply_rules([rule], decisions)
    except AmbiguousRule:
        return Question(None, _NO_VERDICT, rule)
    except InputError:
        return Question(None, None, rule)  # Its group may not have come up yet.
    if failed := [ruling.decision for ruling in rulings if ruling.outcome == "failed"]:
        return Question(failed[0].estimate, "failed", rule)
    undecided = [ruling.decision for ruling in rulings if ruling.outcome == "undecided"]
    if hopeless := [decision for decision in undecided if decision.is_hopeless]:
        return Question(hopeless[0].estimate, "unable" if hopeless[0].failed_control else _NO_VERDICT, rule)
    if undecided:
        return Question(undecided[0].estimate, None, rule)
    return Question(rulings[0].decision.estimate, "passed", rule)


def what_more_would_cost(result: RunResult) -> Iterator[Note]:
    """For a headline that is still open when the run has ended."""
    progress = result.run.setup.progress
    if progress is None or result.headline is None or result.headline.verdict != "inconclusive":
        return
    if progress.is_exhausted:
        yield Caveat.EXHAUSTED()
    elif progress.plan.rules:
        yield Caveat.STOPPED_FOR_RULES(calls=progress.calls)
    else:
        more, left = calls_to_settle(result)
        kind = Caveat.NEEDS_MORE_CALLS if more else Caveat.TOO_FEW_CALLS_LEFT
        yield kind(calls=progress.calls, more=more, left=left, cap=progress.plan.cap)


def calls_to_settle(result: RunResult) -> tuple[int | None, int]:
    """The further calls that would settle a stopped run's headline, if any would, and all that are left."""
    progress = result.run.setup.progress
    assert progress
    each = progress.calls / max(progress.replies, 1)
    needed = _replies_to_settle(result.headline.estimate) if result.headline else None
    left = round((progress.replies_by_look[-1] - progress.replies) * each)
    return needed and round((needed - progress.replies) * each), left


def _replies_to_settle(headline: Estimate) -> int | None:
    """The first look at which the headline would be decided, if its estimate and its spread held."""
    progress, limit = headline.run.setup.progress, headline.test.limit if headline.test else None
    if progress is None or headline.interval.low is None:
        return None
    for look, replies in enumerate(progress.replies_by_look):
        if replies > progress.replies:
            interval = _projected(
                headline, replies / progress.replies, replace(headline.run.level, look=look)
            )
            if interval.above(limit or 0) or interval.below(limit or 0):
                return replies
            if limit is None and interval.within(headline.margin):
                return replies
    return None


def _projected(estimate: Estimate, growth: float, level: Level) -> Interval:
    interval, value, per_item = estimate.interval, estimate.value or 0, estimate.per_item
    if per_item and per_item.signed and not estimate.statistic:
        variance, size = float(np.nanvar(per_item.values, ddof=1)), interval.n * growth
        return level.difference(
            lambda alpha: Interval(value, *paired_from_moments(value, variance, size, 1, alpha)),
            estimate.margin,
        )
    shrink = growth**-0.5 * float(ndtri(level.alpha / 2) / ndtri(estimate.run.level.alpha / 2))
    low, high = (value + ((bound or 0) - value) * shrink for bound in (interval.low, interval.high))
    return Interval(value, low, high)
