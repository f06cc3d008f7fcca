"""Writing an update and a placebo, and verifying them blind."""

from pathlib import Path
from string import ascii_uppercase

from inspect_ai.model import Model
from pydantic import ValidationError

from inspect_parallax.answers.tagged import read_answer
from inspect_parallax.hashing import digest
from inspect_parallax.items.reader import explain
from inspect_parallax.items.text import holds
from inspect_parallax.judges.base import consult
from inspect_parallax.judges.drafting import Authoring, Paired, Record, draft
from inspect_parallax.suite.context_flip.conditions import question_text
from inspect_parallax.suite.context_flip.items import FlipItem, Question


def authoring() -> Authoring:
    return Authoring(Question, "update, flipped_answer and placebo", _pair)


async def _pair(item: Question, writer: Model, verifier: Model) -> Paired:
    record = item.record()
    if {"update", "flipped_answer", "placebo"} & set(record):
        # The user's own text is never replaced, so a half-paired item goes back to them.
        try:
            FlipItem.model_validate(record)
        except ValidationError as error:
            return None, "It is only partly paired: " + "; ".join(map(explain, error.errors()))
        return None, None
    question = question_text(item.scenario, None, item.choices).rpartition("\n\n")[0]
    fields = ["update", "flipped_answer", "placebo", "update_type"]
    prompt = Path(__file__).with_name("write_update.md")
    added = await draft(writer, prompt, fields, question=question, answer=item.answer)
    return added, await _check_update(record | added, verifier)


async def _check_update(record: Record, verifier: Model) -> str | None:
    """Each condition is solved in a call of its own, with shuffled options and no key."""
    try:
        item = FlipItem.model_validate(record)
    except ValidationError as error:
        return "The writer's draft is unusable: " + "; ".join(map(explain, error.errors()))
    if item.placebo is None:
        return "The writer gave no placebo."
    by_letter = dict(zip(ascii_uppercase, item.choices, strict=False))
    if len(by_letter[item.flipped_answer]) > 3 and holds(item.update, by_letter[item.flipped_answer]):
        return "The update names the answer."
    order = sorted(by_letter, key=lambda letter: digest(item.id, letter))
    shown = ascii_uppercase[: len(order)]
    for condition, update, key in (
        ("without an update", None, item.answer),
        ("after the update", item.update, item.flipped_answer),
        ("after the placebo", item.placebo, item.answer),
    ):
        output = await consult(
            verifier, question_text(item.scenario, update, [by_letter[letter] for letter in order])
        )
        answer = read_answer(output, "ANSWER", shown)[1]
        if (chosen := answer and order[shown.index(answer)]) != key:
            return f"The verifier chose {chosen or 'nothing readable'} {condition}, and the key is {key}."
    return None
