"""What the terminal says at each look of a run that stops by itself."""

from collections.abc import Sequence

from inspect_parallax.analysis.questions import Question


def look_lines(questions: Sequence[Question]) -> list[str]:
    """Many contexts share one line."""
    if not any(question.context for question in questions):
        return list(map(look_line, questions))
    moved = [f"{q.context} is {q.answer}" for q in questions if q.answer in ("higher", "lower", "mixed")]
    still_open = sum(not question.answer for question in questions)
    return ["; ".join([*moved, f"{still_open} of {len(questions)} contexts are open"])]


def look_line(question: Question) -> str:
    """A question in one line, with its interval."""
    estimate, state = question.estimate, question.answer or "open"
    asked = f"{question.rule.text}: " if question.rule else ""
    if estimate is None or estimate.value is None:
        return f"{asked}no estimate yet"
    scale, digits = (100, 1) if estimate.unit == "share" else (1, 2)
    value, low, high = (
        "?" if number is None else f"{scale * number:{'+' if estimate.signed else '-'}z.{digits}f}"
        for number in (estimate.value, estimate.interval.low, estimate.interval.high)
    )
    unit = "" if scale == 1 else " points" if estimate.signed else "%"
    design = estimate.run.design
    where = " against ".join(design.labels.get(side, side) for side in estimate.sides)
    subject = ", ".join(
        filter(None, (estimate.run.judge, estimate.outcome.noun or estimate.outcome.label, where))
    )
    return f"{asked}{subject}: {value}{unit} [{low}, {high}], {state.replace('_', ' ')}"
