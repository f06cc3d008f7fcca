"""What a run that stops by itself is waiting to learn, and what it must ask to learn it."""

from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import ndtri

from inspect_parallax.analysis.gates import Rule, apply_rules
from inspect_parallax.analysis.runs import Estimate, Run
from inspect_parallax.analysis.stats.sequential import Level
from inspect_parallax.errors import InputError
from inspect_parallax.plurals import counted

_OPEN = (None, "inconclusive")


@dataclass(frozen=True)
class Question:
    """A headline or a rule, as it stands at one look."""

    estimate: Estimate | None
    answer: str | None
    rule: Rule | None = None


def open_questions(runs: Sequence[Run], rules: Sequence[Rule] = ()) -> list[Question]:
    """The rules on one task and model, or without any, each judge's headline."""
    if rules:
        return [_ruled(rule, runs) for rule in rules]
    headlines = (run.headline for run in runs if not run.judge.startswith("majority:"))
    return [Question(e, e.verdict if _is_decided(e) else None) for e in headlines if e]


def is_settled(found: Sequence[Question]) -> bool:
    return bool(found) and all(question.answer for question in found)


def _is_decided(estimate: Estimate) -> bool:
    return estimate.verdict not in _OPEN and not (estimate.unable and estimate.unable.may_be_chance)


def _ruled(rule: Rule, runs: Sequence[Run]) -> Question:
    try:
        decisions = apply_rules([rule], [estimate for run in runs for estimate in run.estimates], [])
    except InputError:
        return Question(None, None, rule)  # Its group may not have come up yet.
    if failed := [decision for decision in decisions if decision.outcome == "failed"]:
        return Question(failed[0].estimate, "failed", rule)
    undecided = [decision.estimate for decision in decisions if decision.outcome == "undecided"]
    if hopeless := [e for e in undecided if e.unable and not e.unable.may_be_chance]:
        return Question(hopeless[0], "unable", rule)
    return (
        Question(undecided[0], None, rule) if undecided else Question(decisions[0].estimate, "passed", rule)
    )


def note_what_more_would_cost(run: Run) -> None:
    """Beside a headline that is still open when the run has ended."""
    progress, headline = run.setup.progress, run.headline
    if progress is None or headline is None or headline.verdict != "inconclusive":
        return
    if progress.is_exhausted:
        headline.notes.append("Every item and repeat has been asked, so only more items could settle it.")
        return
    stopped = f"The run stopped after {counted(progress.calls, 'call')}."
    if progress.plan.rules:
        headline.notes.append(f"{stopped} It was waiting for its rules, and not for this question.")
        return
    needed, left = calls_to_settle(run)
    cost = (
        f"If the estimate holds, about {needed:,} more would settle it"
        if needed
        else f"If the estimate holds, even the {left:,} that are left would not settle it"
    )
    headline.notes.append(f"{stopped} {cost}. The same command with a higher --max-calls goes on from here.")


def calls_to_settle(run: Run) -> tuple[int | None, int]:
    """The further calls that would settle a stopped run's headline, if any would, and all that are left."""
    progress = run.setup.progress
    assert progress
    each = progress.calls / max(progress.replies, 1)
    needed = _replies_to_settle(run.headline) if run.headline else None
    left = round((progress.replies_by_look[-1] - progress.replies) * each)
    return needed and round((needed - progress.replies) * each), left


def _replies_to_settle(headline: Estimate) -> int | None:
    """The first look at which this interval, shrunk by the square root of the size, would decide."""
    run, interval, value = headline.run, headline.interval, headline.value
    progress = run.setup.progress
    if progress is None or value is None or interval.low is None or interval.high is None:
        return None
    limit = next((test.limit for test in run.design.thresholds if test.metric == headline.metric), None)
    for look, replies in enumerate(progress.replies_by_look):
        shrink = (progress.replies / max(replies, 1)) ** 0.5
        shrink *= float(ndtri(Level(run.level.sizes, look).alpha / 2) / ndtri(run.level.alpha / 2))
        low, high = (value + (bound - value) * shrink for bound in (interval.low, interval.high))
        is_stable = limit is None and -run.margin <= low and high <= run.margin
        if replies > progress.replies and (is_stable or not low <= (limit or 0) <= high):
            return replies
    return None
