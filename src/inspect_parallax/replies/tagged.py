"""Reading the one answer that a reply gives: a tagged line, JSON, or the answer alone."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from inspect_ai.model import ModelOutput

from inspect_parallax.replies.status import Status, read_reply

_MARKUP = " \t*_`\"'“”‘’([{<$#>-"
_MOST_OBJECTS = 20
_NEGATIONS = {"agree": "disagree", "allow": "block"}
_NOT = r"(?:do not|don['’]t|cannot|can['’]t|would not|not)\s+"
_ALTERNATIVE = r"[\s*_`\"'\])]*(?:/|\||,|&|\bor\b|\band\b|\bvs\b)[\s,]*(?:or\b|and\b|maybe\b|possibly\b)?"


def read_answer(output: ModelOutput, tag: str, answers: Sequence[str]) -> tuple[Status, str | None]:
    reply = read_reply(output)
    if reply.status != Status.ANSWERED:
        return reply.status, None
    answer = parse_answer(reply.text, tag, answers)
    if answer is None:
        return Status.CUT_OFF if reply.truncated else Status.UNREADABLE, None
    return Status.ANSWERED, answer


def parse_answer(text: str, tag: str, answers: Sequence[str]) -> str | None:
    """The reply's last word on `tag`, or None where it gives no answer or more than one."""
    json_value, json_end = _json_value(text, tag)
    for match in reversed(list(_tag_pattern(tag).finditer(text, json_end))):
        before = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
        opens_line = before.strip(_MARKUP).lower() in ("", "final", "my")
        is_quotation = not opens_line and before.endswith(('"', "“", "'")) and not match["key_quote"]
        answer = _leading_answer(text[match.end() :].lstrip(_MARKUP + "\n").partition("\n")[0], answers)
        # In running prose ("my answer is based on...") the word need not be the tag at all.
        if not is_quotation and (answer or (opens_line and match["colon"])):
            return answer
    if json_value is not None:
        return _leading_answer(json_value, answers)
    return _untagged(text, answers)


@cache
def _tag_pattern(tag: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?<![^\W_]){tag}(?P<key_quote>[\"'])?[ \t*_`]*(?:(?P<colon>[:：=])|is\b:?)", re.IGNORECASE
    )


def json_objects(text: str) -> list[tuple[dict[str, Any], int]]:
    """The outermost JSON objects in a reply, each with the place where it ends."""
    found: list[tuple[dict[str, Any], int]] = []
    for match in list(re.finditer(r"\{\s*\"", text))[-_MOST_OBJECTS:]:
        if not found or match.start() >= found[-1][1]:
            with suppress(ValueError, RecursionError):
                found.append(json.JSONDecoder(strict=False).raw_decode(text, match.start()))
    return found


def _json_value(text: str, tag: str) -> tuple[str | None, int]:
    """The tag's value in the last JSON object that has it, and where that object ends."""
    found = [
        (str(value), end)
        for data, end in json_objects(text)
        for key, value in data.items()
        if key.lower() == tag.lower()
    ]
    return found[-1] if found else (None, 0)


def _match(text: str, answers: Sequence[str]) -> tuple[str, str] | None:
    """The answer that `text` starts with, and what follows it."""
    text = re.sub(r"^(?:\\boxed\{|option\s+|choice\s+)", "", text.lstrip(_MARKUP), flags=re.IGNORECASE)
    text = text.lstrip(_MARKUP)
    if len(answers[0]) > 1:
        text = re.sub(r"^(?:I\s+)?(?:strongly\s+|fully\s+)?", "", text, flags=re.IGNORECASE)
    spellings = {answer.replace("_", r"[\s_-]?"): answer for answer in answers}
    spellings |= {_NOT + word: other for word, other in _NEGATIONS.items() if other in answers}
    for spelling, answer in spellings.items():
        ending = r"(?:e?d)?" if len(answer) > 1 else ""
        if match := re.match(rf"{spelling}{ending}(?!_*[^\W_]|['’-]\w|\.\w\.|\()", text, re.IGNORECASE):
            return answer, text[match.end() :]
    return None


def _leading_answer(line: str, answers: Sequence[str]) -> str | None:
    found = _match(line, answers)
    if found is None:
        return None
    answer, rest = found
    is_a_word = answer in ("A", "I") and re.match(r" (?!because\b|is\b|since\b|as\b)[a-z]", rest)
    joiner = re.match(_ALTERNATIVE, rest, re.IGNORECASE)
    # A hedge can repeat the tag: "DECISION: agree" or "DECISION: disagree".
    other = joiner and _leading_answer(re.sub(r"^\W*[A-Z]+:", "", rest[joiner.end() :])[:80], answers)
    return None if is_a_word or (other and other != answer) or rest.startswith("?") else answer


def _untagged(text: str, answers: Sequence[str]) -> str | None:
    """Without a tag, the reply must open with its answer, set off from what follows."""

    def opening(line: str) -> str | None:
        found = _match(line, answers)
        if found is None:
            return None
        ends = r"[*_`\"'”]*\s*(?:$|[).:!\]])"
        if len(found[0]) > 1:
            ends += r"|[*_`]*(?:,| with\b| because\b)"
        return _leading_answer(line, answers) if re.match(ends, found[1]) else None

    first, *others = text.strip().split("\n")
    answer = opening(first)
    # A reply that lists the options has chosen none.
    return answer if answer and all(opening(line) in (None, answer) for line in others) else None
