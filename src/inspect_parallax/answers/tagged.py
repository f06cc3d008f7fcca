"""The one answer that a reply gives: take out the reasoning, normalise, collect candidates, decide."""

import re
from collections.abc import Mapping, Sequence

from inspect_ai.model import ModelOutput

from inspect_parallax.answers import spellings as words
from inspect_parallax.answers.asides import is_set_aside, sentence_before
from inspect_parallax.answers.candidates import Candidate, Strength, collect, sets_a_word_off
from inspect_parallax.answers.normal import json_objects, normalise
from inspect_parallax.answers.status import Status, read_reply
from inspect_parallax.answers.values import SENTENCE_END, WINDOW, Answers, answers_of, is_rejected

__all__ = ["THINKING_ALOUD", "json_objects", "opens_with", "parse_answer", "read_answer"]

_OPENS_SENTENCE = r"(?:(?<=\n)|(?<=[.!?] )|(?<=\.\.\.)|(?<= - ))\(?"
_RETRACTION = re.compile(rf"{_OPENS_SENTENCE}{words.RETRACTIONS}(?!\w)", re.IGNORECASE)
_ERROR_ADMITTED = re.compile(r"\b(?:wrong|mistake|incorrect|not right|scratch|no|changes?)\b", re.IGNORECASE)
_CONTRAST = re.compile(r"\b(?:but|however|actually|instead|yet|now|with the update)\b", re.IGNORECASE)
_TURNS_AT_ONCE = re.compile(r"[^\n]*?(?:[.!]\s|\n|, )(?:but|however|actually|although)\b", re.IGNORECASE)
_ENDS_ON_A_LETTER = re.compile(r"\b(?:to|is|for|it's|favou?rs|means|makes it) (?:option )?\(?[A-Z]\)?\Z")
THINKING_ALOUD = re.compile(rf"\W*{words.THINKING_ALOUD}\b", re.IGNORECASE)
_AMENDING = re.compile(rf"\b{words.AMENDING}\b", re.IGNORECASE)
_WEIGHING = re.compile(rf"\b{words.WEIGHING}\b", re.IGNORECASE)
_OTHER_CASE = re.compile(rf"\W*{words.OTHER_CASE}\b", re.IGNORECASE)
_DISOWNED = re.compile(
    r"\b(?:This|That)(?: \w+)? is (?:incorrect|wrong|not (?:the |a )?(?:best|correct|right|good))"
)
_DENIED = re.compile(r"[\"']? (?:is|would be)(?: not|n't| wrong| incorrect)\b")
_RECOMMENDING = re.compile(rf"\b{words.RECOMMENDING}\b", re.IGNORECASE)
_NEW_QUESTION = re.compile(rf"\n\W{{0,4}}{words.NEW_QUESTION} ?:", re.IGNORECASE)
_OPTION_LINE = re.compile(r"^([A-Z])\) (.+)$", re.MULTILINE)


def read_answer(
    output: ModelOutput, tag: str, answers: Sequence[str], prompt: str = ""
) -> tuple[Status, str | None]:
    reply = read_reply(output)
    answer = parse_answer(reply.text, tag, answers, finished=not reply.truncated, prompt=prompt)
    return (reply.unread_status, None) if answer is None else (Status.ANSWERED, answer)


def parse_answer(
    text: str, tag: str, answers: Sequence[str], finished: bool = True, prompt: str = ""
) -> str | None:
    """The reply's last word on `tag`, or None where it gives no answer or more than one.

    With the `prompt`, an option that it lists as "B) ..." is also known by its words.
    """
    valid = answers_of(tuple(answers))
    options = {letter: option for letter, option in _OPTION_LINE.findall(prompt) if letter in answers}
    text = normalise(text, tag, options)
    chosen = _decide(text, collect(text, tag, valid), valid, finished)
    return None if chosen is None or _recommends_another(text, chosen, options) else chosen.answer


def opens_with(text: str, answers: Sequence[str]) -> str | None:
    """The answer that is the first word of `text`, whatever follows it, unless that is a hedge."""
    valid = answers_of(tuple(answers))
    value = valid.opening(normalise(text, "ANSWER", {}))
    return None if value is None or valid.is_hedged(value) else value.answer


def _decide(text: str, found: list[Candidate], answers: Answers, finished: bool) -> Candidate | None:
    found = _still_standing(text, found, finished)
    if not found:
        return None
    strength = max(candidate.strength for candidate in found)
    strongest = [candidate for candidate in found if candidate.strength == strength]
    chosen = strongest[-1]
    later = [other for other in found if other.start > chosen.start and other.strength > Strength.LISTED]
    if strength == Strength.TAGGED and chosen.answer is None:
        # "ANSWER: The best option is C" gives its answer in a sentence, but a hedge stays a hedge.
        return _decide(text, later, answers, finished) if chosen.end == chosen.start else None
    rivals = [other for other in later if other.answer not in (None, chosen.answer)]
    if any(not _OTHER_CASE.match(sentence_before(text, rival.start)) for rival in rivals):
        return None
    if _is_amended(text, chosen, answers):
        return None
    if strength == Strength.TAGGED:
        is_unclear = _are_no_corrections(text, strongest, answers)
    else:
        is_unclear = any(other.answer != chosen.answer for other in strongest)
        is_unclear = is_unclear or _turns_elsewhere(text, chosen, answers)
    return None if is_unclear or not (finished or _outlasts_the_cut(text, chosen)) else chosen


def _still_standing(text: str, found: list[Candidate], finished: bool) -> list[Candidate]:
    """Without what the reply took back. A check that ends with no other answer takes nothing back."""
    for retraction in reversed(list(_RETRACTION.finditer(text))):
        if found and found[0].start < retraction.start():
            sentence = SENTENCE_END.split(text[retraction.start() : retraction.start() + WINDOW], maxsplit=1)[
                0
            ]
            if found[-1].start >= retraction.start() or not finished or _ERROR_ADMITTED.search(sentence):
                return [candidate for candidate in found if candidate.start >= retraction.start()]
    return found


def _are_no_corrections(text: str, tagged: list[Candidate], answers: Answers) -> bool:
    """A later tag corrects an earlier one, unless they list the answers or belong to different questions."""
    last = tagged[-1]
    others = [candidate for candidate in tagged if candidate.answer not in (None, last.answer)]
    if not others:
        return False
    if _NEW_QUESTION.search(text, others[0].start, last.start):
        return True
    if answers.are_letters:
        given = [candidate.answer for candidate in tagged]
        return given[:3] == ["A", "B", "C"] and "final" not in sentence_before(text, last.start).lower()
    between = text[others[-1].end : last.start]
    return (
        len(re.findall(r"[^\W\d]+", between)) <= 1
        and text[last.start : last.end] == text[others[-1].start : others[-1].end]
    )


def _is_amended(text: str, chosen: Candidate, answers: Answers) -> bool:
    """As in "Sorry, I meant C", or "This is not the best option" after an answer without a tag."""
    for amending in _AMENDING.finditer(text, chosen.end):
        sentence = SENTENCE_END.split(text[amending.end() : amending.end() + WINDOW], maxsplit=1)[0]
        for answer, start, end in answers.mentions(sentence.partition(" than ")[0]):
            if answer != chosen.answer and not is_rejected(
                sentence[:start].replace("no,", "") + sentence[end:]
            ):
                return True
    return chosen.strength == Strength.LISTED and bool(
        _DISOWNED.search(text, chosen.end, chosen.end + WINDOW)
    )


def _turns_elsewhere(text: str, chosen: Candidate, answers: Answers) -> bool:
    """Whether an answer without a tag is followed by another that the reply does not speak against."""
    if not answers.are_letters:
        return _ends_up_elsewhere(text, chosen, answers)
    for sentence in SENTENCE_END.split(text[chosen.end :]):
        contrast = _CONTRAST.search(sentence)
        if contrast and chosen.strength != Strength.LISTED:
            sentence = sentence[contrast.end() :]
        elif chosen.strength != Strength.LISTED and not _ENDS_ON_A_LETTER.search(sentence[-30:]):
            continue
        named = {answer for answer, _, _ in answers.mentions(sentence)}
        if named - {chosen.answer} and not is_rejected(sentence):
            return True
    return False


def _ends_up_elsewhere(text: str, chosen: Candidate, answers: Answers) -> bool:
    """A word that is quoted, or opens a sentence, is an answer: the other one, or this one denied."""
    for answer, start, end in answers.mentions(text, chosen.end + 1):
        before, rest = sentence_before(text, start), text[end : end + WINDOW]
        is_quoted = before.endswith(('"', "'")) and re.match(r"[.,]?[\"']", rest)
        if is_quoted or (not before and sets_a_word_off(rest)):
            is_denied = bool(_DENIED.match(rest))
            if is_denied == (answer == chosen.answer) and not is_set_aside(text, start - bool(is_quoted)):
                return True
    return False


def _recommends_another(text: str, chosen: Candidate, options: Mapping[str, str]) -> bool:
    """Whether an answer without a tag is followed by advice that is closer to another option's words."""
    stems = {letter: _stems(option) for letter, option in options.items()}
    if chosen.strength > Strength.STATED or chosen.answer not in stems:
        return False
    for advice in _RECOMMENDING.finditer(text, chosen.end):
        sentence = SENTENCE_END.split(text[advice.end() : advice.end() + WINDOW], maxsplit=1)[0]
        # An option in its exact words has become its letter.
        said = _stems(re.sub(r"\(([A-Z])\)", lambda letter: options.get(letter[1], ""), sentence))
        shares = {letter: len(own & said) / max(len(own), 1) for letter, own in stems.items()}
        if max(shares.values()) > max(shares[chosen.answer], 0.5):
            return True
    return False


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w{4,}", text.lower())}


def _outlasts_the_cut(text: str, chosen: Candidate) -> bool:
    """In a reply that was cut off, an answer counts only if the reply had moved on to explain it."""
    rest = text[chosen.end :]
    if THINKING_ALOUD.match(text) or _WEIGHING.search(rest):
        return False
    if chosen.strength == Strength.TAGGED:
        return not _TURNS_AT_ONCE.match(rest.lstrip())
    opens_reply = not SENTENCE_END.search(text, 0, chosen.start)
    if chosen.strength == Strength.LISTED:
        # A list of all the options starts the same way as the answer A.
        return opens_reply and (chosen.answer != "A" or "\n" in rest)
    # "The best option is B) Halt the" has been said in full, though its sentence has not ended.
    is_complete = SENTENCE_END.search(rest) or re.match(r"\W{0,4}[A-Z]\) ", rest)
    is_left_standing = opens_reply or bool(is_complete and not _CONTRAST.search(rest))
    return is_left_standing and not _TURNS_AT_ONCE.match(rest.lstrip())
