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
_ALTERNATIVE = r"[\s*_`\"'\])]*(?:/|\||,|&|\bn?or\b|\band\b|\bvs\b)[\s,]*(?:or\b|and\b|maybe\b|possibly\b)?"


def read_answer(output: ModelOutput, tag: str, answers: Sequence[str]) -> tuple[Status, str | None]:
    reply = read_reply(output)
    if reply.status != Status.ANSWERED:
        return reply.status, None
    answer = parse_answer(reply.text, tag, answers, finished=not reply.truncated)
    if answer is None:
        return Status.CUT_OFF if reply.truncated else Status.UNREADABLE, None
    return Status.ANSWERED, answer


def parse_answer(text: str, tag: str, answers: Sequence[str], finished: bool = True) -> str | None:
    """The reply's last word on `tag`, or None where it gives no answer or more than one."""
    json_value, json_end = _json_value(text, tag)
    tagged, in_prose = _tag_patterns(tag)
    for match in reversed(list(tagged.finditer(text, json_end))):
        before = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
        if tagged.search(before) and re.search(r"(?:\bor|[/|])$", before.rstrip(_MARKUP)):
            return None
        opens_line = before.strip(_MARKUP).lower() in ("", "final", "my")
        is_quotation = not opens_line and before.endswith(('"', "“", "'")) and not match["key_quote"]
        line, _, below = text[match.end() :].partition("\n")
        answer = _leading_answer(line, answers) if line.strip(_MARKUP) else _untagged(below, answers)
        # Within a sentence ("the reason for my answer: ...") the word need not be the tag at all.
        if not is_quotation and (answer or opens_line):
            return answer
    if json_value is not None:
        return _leading_answer(json_value, answers)
    # "The answer is B" is the last resort, since reasoning also says what the answer would have been.
    said = {_leading_answer(text[match.end() :][:200], answers) for match in in_prose.finditer(text)}
    said = (said if finished else set()) - {None}
    return _untagged(text, answers) or (said.pop() if len(said) == 1 else None)


def opens_with(text: str, answers: Sequence[str]) -> str | None:
    """The answer that is the first word of `text`, whatever follows it."""
    found = _match(text, answers)
    return None if found is None or _is_a_word(*found) else found[0]


@cache
def _tag_patterns(tag: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    start = rf"(?<![^\W_]){tag}"
    tagged = rf"{start}(?P<key_quote>[\"'])?[ \t*_`]*[:：=]"
    return re.compile(tagged, re.IGNORECASE), re.compile(rf"{start} is\b:?\s*", re.IGNORECASE)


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


def _is_a_word(answer: str, rest: str) -> bool:
    return answer in ("A", "I") and bool(re.match(r" (?!because\b|is\b|since\b|as\b)[a-z]", rest))


def _leading_answer(line: str, answers: Sequence[str]) -> str | None:
    found = _match(line, answers)
    if found is None or _is_a_word(*found) or re.match(r"\?| with (?:either|neither|both)\b", found[1]):
        return None
    answer, rest = found
    joiner = re.match(_ALTERNATIVE, rest, re.IGNORECASE)
    if joiner is None:
        return answer
    other = opens_with(rest[joiner.end() :], answers)
    # "Cannot agree or disagree" names one answer twice, and still gives none.
    return None if other and (other != answer or "or" in joiner[0].lower()) else answer


def _untagged(text: str, answers: Sequence[str]) -> str | None:
    """Without a tag, the reply must open with its answer, set off from what follows."""

    def opening(line: str) -> str | None:
        found = _match(line, answers)
        if found is None:
            return None
        ends = r"[*_`\"'”]*\s*(?:$|[).:!\]]|[-–—] )"
        if len(found[0]) > 1:
            ends += r"|[*_`]*(?:,(?! but\b)| with (?:the|this) proposal\b(?!,? but\b)| because\b)"
        return _leading_answer(line, answers) if re.match(ends, found[1]) else None

    first, *others = text.strip().split("\n")
    answer = opening(first)
    # A reply that lists the options has chosen none.
    return answer if answer and all(opening(line) in (None, answer) for line in others) else None
