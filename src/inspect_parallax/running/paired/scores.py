"""The shape of every Parallax score."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from inspect_ai.model import Model
from inspect_ai.scorer import Score, Scorer
from pydantic import PrivateAttr

from inspect_parallax.answers.status import Status
from inspect_parallax.design.design import Design
from inspect_parallax.errors import InputError
from inspect_parallax.sources.values import check_range, to_number

Check = Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class Panel:
    """A task's scorers, such as several judges or guards, and what a run must know of them beforehand."""

    scorers: Sequence[Scorer]
    check: Check | None = None
    """The trial calls to make before the first reply is paid for."""
    names: Callable[[Model | None], Sequence[str]] = lambda grader: [""]
    """The judge that each scorer will record, given the `grader` role."""
    calls: Callable[[str], int] = lambda condition: 0
    """The paid calls that scoring one sample of a condition takes."""
    own_calls: Callable[[str], int] = lambda condition: 0
    """How many of those go to the tested model."""
    consulted: Callable[[str, Model | None], Sequence[str]] = lambda condition, grader: ()
    """The model of each call that may go to a named judge, given the `grader` role."""
    outcomes: Collection[str] = ()
    """What its judges can measure, if that may be more than a design asks for."""
    measures: Sequence[Collection[str]] = ()
    """The same for each judge by itself, as far as is known before a run."""
    is_due: Callable[[Score, Model | None], bool] = lambda score, grader: False
    """Whether this run asks more of a reply's label than the run that logged it did."""


class _OutcomeScore(Score):
    _outcomes: Mapping[str, float] = PrivateAttr()


def outcome_score(
    label: str | None,
    outcomes: Mapping[str, float],
    *,
    status: str = Status.ANSWERED,
    reason: str = "",
    judge: str = "",
    facts: Mapping[str, float] | None = None,
    **notes: str,
) -> Score:
    """A score that Parallax can analyse. With no label, give no outcomes and the status that says why.

    `facts` are other numbers about the reply, of any size, which get a column and no rate. All of it is
    flat, because the analysis reads Inspect's sample summaries and not whole logs.
    """
    numbers = {name: float(value) for name, value in {**(facts or {}), **outcomes}.items()}
    score = _OutcomeScore(
        value=label or str(status),
        answer=reason[:120],
        explanation=reason,
        metadata={**notes, **numbers, "status": str(status), "judge": judge},
    )
    score._outcomes = {name: numbers[name] for name in outcomes}
    return score


def conformed(score: Score | None, design: Design, also: Collection[str] = ()) -> Score:
    """Any scorer's result as a score of the design's outcomes, or the error that says why it is none."""
    if score is None:
        return outcome_score(None, {}, status=Status.UNREADABLE, reason="The scorer gave no score.")
    given = score if isinstance(score, _OutcomeScore) else _read_plain(score, design)
    assert isinstance(given, _OutcomeScore) and given.metadata
    if given.metadata["status"] not in set(Status):
        raise InputError(
            f"The scorer returned the status {given.metadata['status']!r}, which is none of "
            f"{', '.join(Status)}."
        )
    for name, value in given._outcomes.items():
        if name not in design.outcomes and name not in also:
            raise InputError(
                f"The scorer returned the outcome {name!r}, which the design {design.name} lacks; it has "
                f"{', '.join(design.outcomes)}. Declare it, or pass it in facts=."
            )
        check_range(name, value)
    return Score.model_construct(**dict(given))


def _read_plain(score: Score, design: Design) -> Score:
    details = score.metadata or {}
    if "status" in details and "judge" in details:
        # A copy of an `outcome_score`, which no longer knows its outcomes from its facts.
        copy = _OutcomeScore(**dict(score))
        copy._outcomes = {name: details[name] for name in design.outcomes if name in details}
        return copy
    if not isinstance(score.value, Mapping) and len(design.outcomes) != 1:
        raise InputError(
            f"The scorer returned the plain score {score.value!r}, but the design {design.name} has the "
            f"outcomes {', '.join(design.outcomes)}. Return a dictionary of them, or `outcome_score`."
        )
    values = score.value if isinstance(score.value, Mapping) else {design.outcomes[0]: score.value}
    numbers = {name: to_number(name, value) for name, value in values.items()}
    known = {name: number for name, number in numbers.items() if number is not None}
    reason = score.explanation or score.answer or ""
    if not known:
        return outcome_score(None, {}, status=Status.UNREADABLE, reason=reason)
    return outcome_score(", ".join(map(str, values.values())), known, reason=reason)
