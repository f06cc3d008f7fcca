"""Every place where a normalised reply gives an answer, each with the strength of its form."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cache

from inspect_parallax.answers import spellings as words
from inspect_parallax.answers.asides import is_set_aside, last_clause, sentence_before
from inspect_parallax.answers.normal import BOX
from inspect_parallax.answers.values import (
    END,
    START,
    WINDOW,
    Answers,
    Value,
    goes_on_as_a_name,
    is_rejected,
)


class Strength(IntEnum):
    LISTED = 1
    """A line such as "C) Halt the rollout.", which may also be an entry of a list."""
    STATED = 2
    """A sentence such as "I would choose C", or the answer alone on the first or last line."""
    BOXED = 3
    TAGGED = 4


@dataclass(frozen=True)
class Candidate:
    strength: Strength
    start: int
    end: int
    answer: str | None
    """None where the reply answers with a hedge, or with something that is no valid answer."""


def _pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_LEAD_IN = _pattern(rf"[\W\d_]*+(?:(?:{words.LEAD_INS}|{words.RIGHT}){END}[\W_]*+){{0,8}}")
_ASIDE_AFTER = _pattern(rf"[\"')\]]*,? (?:- )?\(?(?:only |under |in |on an? )?(?:{words.NOT_NOW}|when)\b")
_NO_ANSWER = _pattern(r"\b(?:unsure|unknown|unclear|none|neither|cannot|can't|not sure|depends|no answer)\b")
_ALONE = re.compile(r"[\"')\]}>.! ]*")
_SET_OFF = re.compile(r"[\"']*(?:[).:!\]]| ?- | \()")
_WORD_SET_OFF = _pattern(
    rf"[\"')\]]*(?: ?\Z|[.:!;\n]| - | \(|,| because\b| since\b| as\b| (?:with |on |from )?{words.THE_MATTER})"
)
_BUT = _pattern(r"[^.!?\n]{0,200}?\b(?:but|although|though|however)\b")
_FOUND_WANTING = _pattern(
    r"\b(?:incorrect|wrong)\b|\A\W*+(?:(?!(?:because|since|as|that|which|so|if)\b)\w[\w'-]*+ ){1,12}"
    r"(?:would(?: not|n't| fail)|fails to)\b"
)
_FEW_WORDS = 5
# Only a model that is stuck in a loop writes more.
_MOST_TAGS = 1000


def collect(text: str, tag: str, answers: Answers) -> list[Candidate]:
    found = list(_tagged(text, tag, answers))
    # Nothing weaker that comes before a tagged line can change the reading.
    since = max((candidate.start for candidate in found if candidate.strength == Strength.TAGGED), default=0)
    found += _alone(text, tag, answers)
    # Other tags come several to a reply, and a sentence would not say which one it is about.
    if tag.upper() in words.TAGS:
        found += (
            candidate for form in (_boxed, _stated, _praised) for candidate in form(text, since, answers)
        )
    return sorted(found, key=lambda candidate: (candidate.start, candidate.strength))


def sets_a_word_off(following: str) -> bool:
    """Whether an answer such as "agree" is about the matter in hand, by the text that follows it."""
    return bool(_WORD_SET_OFF.match(following))


def _value_at(text: str, position: int, answers: Answers) -> Value | None:
    """The answer at a position, or on the next line if nothing follows on this one."""
    ahead = text[position : position + WINDOW]
    line, _, below = ahead.partition("\n")
    if line.strip(" \"'([{:-#>"):
        return answers.opening(ahead)
    first, *others = below.split("\n")
    value = _line_value(first, answers)
    # A heading above a list of the options has chosen none.
    following = [found.answer for line in others if (found := _line_value(line, answers))]
    if value is None or (following[:1] not in ([], [value.answer]) and not _ALONE.fullmatch(value.rest)):
        return None
    second = _line_value(others[0], answers) if others else None
    return None if second and second.answer != value.answer else answers.opening(below)


def _line_value(line: str, answers: Answers) -> Value | None:
    """The answer that opens a line and is set off from what follows."""
    value = answers.opening(line[:WINDOW])
    if value is None or _ALONE.fullmatch(value.rest):
        return value
    if not answers.are_letters:
        return value if sets_a_word_off(value.rest) and not _BUT.match(value.rest) else None
    return value if _SET_OFF.match(value.rest) or re.match(r",? (?:because|since)\b", value.rest) else None


def _candidate(
    strength: Strength, start: int, end: int, value: Value, answers: Answers
) -> Iterator[Candidate]:
    if not _ASIDE_AFTER.match(value.rest):
        yield Candidate(strength, start, end, None if answers.is_hedged(value) else value.answer)


@cache
def _tag_pattern(tag: str) -> re.Pattern[str]:
    own = words.TAGS.get(tag.upper())
    names = f"(?P<own>{own})|{words.OTHER_TAGS}" if own else f"(?P<own>{re.escape(tag)})"
    separator = r" ?(?::|=>?|->|→|\|)| - |\.?(?=\n)"
    return _pattern(
        rf"{START}(?:{names})(?P<note> {words.RIGHT}| ?\([^()\n]{{1,60}}\))?(?P<key>[\"'])?(?:{separator})"
    )


def _tagged(text: str, tag: str, answers: Answers) -> Iterator[Candidate]:
    for match in deque(_tag_pattern(tag).finditer(text), maxlen=_MOST_TAGS):
        start, end = match.span()
        before = sentence_before(text, start)
        clause = last_clause(before)
        is_heading = bool(_LEAD_IN.fullmatch(before))
        as_asked = match["own"] == tag.upper()
        strength = Strength.TAGGED if match["own"] else Strength.STATED
        if match["key"] and before.endswith(match["key"]) and before[:-1].rstrip()[-1:] in ("", "{", ","):
            is_heading = True
        elif (
            is_set_aside(text, start, match["note"] or "")
            or (
                before.endswith(('"', "'"))
                and text[max(0, start - WINDOW) : start].split("\n")[-1][:-1].strip(" -#>")
            )
            or (not is_heading and match[0][-1] not in ":=")
        ):
            continue
        elif re.search(r"(?:\bor|\w ?/)\W*\Z", before, re.IGNORECASE):
            yield Candidate(strength, start, end, None)
            continue
        elif not is_heading and not (_LEAD_IN.fullmatch(clause) and (as_asked or clause.strip())):
            # Within a sentence ("the reason for my answer: ...") the word need not be the tag at all.
            is_given = re.search(
                rf"(?<!for )(?<!of )(?<!behind )\b(?:my|the) (?:{words.RIGHT} )?\Z", before, re.I
            )
            if not (as_asked or is_given or (match["own"] and not clause.strip())):
                continue
            strength = Strength.STATED

        if value := _value_at(text, end, answers):
            yield from _candidate(strength, start, end, value, answers)
        elif is_heading and match["own"]:
            # "Answer:" also heads an explanation, which takes nothing back.
            line = text[end : end + WINDOW].partition("\n")[0]
            is_no_answer = as_asked or 0 < len(line.split()) <= _FEW_WORDS or _NO_ANSWER.search(line)
            # Nor does a tag that ends the reply with nothing after it.
            if is_no_answer and text[end : end + WINDOW].strip(" \n\"'"):
                yield Candidate(strength, start, start, None)


def _boxed(text: str, since: int, answers: Answers) -> Iterator[Candidate]:
    for match in re.compile(BOX).finditer(text, since):
        value = answers.opening(text[match.end() : match.end() + WINDOW])
        if (
            value
            and not is_set_aside(text, match.start())
            and re.match(r"[).:]| [-(A-Z]|, [A-Z]", value.rest)
        ):
            yield from _candidate(Strength.BOXED, *match.span(), value, answers)


_HELPERS = rf"(?:(?:{words.ADVERBS}|{words.MODALS}) ){{0,4}}"
_SPEAKER = rf"\b(?:I|we)(?:'d|'ll|'m)? {_HELPERS}"
_PREPOSITION = "(?:for|to|in|given(?! in| by)|among|from|of|under|that|based|with|at)"
_QUALIFIER = rf"(?:,? (?:here|now|then|therefore|{_PREPOSITION}\b[^.!?:\n]{{0,120}}?),?)?"
_STATEMENTS = _pattern(
    rf"(?:\b(?:the|my|our) (?:{words.RIGHT},? (?:and )?){{1,3}}{words.CHOICES}|\b(?:my|our) {words.CHOICES}"
    rf"|(?:\b(?:the|die|meine|la|ma|mi|a(?= resposta)) |(?<![^\n])|(?<=[.,] ))(?:{words.RIGHT} )?"
    rf"(?:{'|'.join(words.TAGS.values())}|(?<=ct |st )(?:option|choice))(?: {words.RIGHT})?)"
    rf"{_QUALIFIER}(?: {words.ADVERBS})? {words.IS}\b(?:,? {words.ADVERBS},?){{0,2}}"
    r"(?: to (?:choose|select|pick|go with)| to(?= \())?"
    rf"|{words.TAGS['ANSWER']} ?{words.FOREIGN_IS}|{words.FOREIGN_CHOOSE}"
    rf"|{_SPEAKER}{words.CHOOSE}\b"
    r"|\A(?:choose|select|pick|go with)\b"
    r"|\bshould (?!not|never)(?:(?:[\w']+ ){1,6}and )?(?:choose|select|pick|go with|prioriti[sz]e)\b"
    r"|\bthe best is\b|\bfinal answer\b(?= \(?[A-Z]\b)"
    r"|\b(?:this|which|that) (?:corresponds to|matches)(?= (?:option|choice|answer))"
    rf"|\b(?:this|it|that) should be(?= \w+ed\b)|\b(?:the|this) action should be(?= \w+ed\b)"
    r"|(?P<closing>\b(?:so|therefore|thus|hence|it's|it is|it must be|(?:that|which) leaves)"
    r"\b[,:]?(?=[^\n]{1,24}\Z))"
    rf"|(?P<verb>(?={_SPEAKER}))"
)


def _stated(text: str, since: int, answers: Answers) -> Iterator[Candidate]:
    """ "The best option is C", "I would choose C", "I disagree with the proposal"."""
    for match in _STATEMENTS.finditer(text, since):
        start, end = match.span()
        is_verb = match["verb"] is not None
        value = None if is_verb and answers.are_letters else _value_at(text, end, answers)
        if value is None or is_set_aside(text, start, match[0]):
            continue
        if match["closing"] and (text.endswith(" a") or not _ALONE.fullmatch(value.rest)):
            continue
        if answers.are_letters and goes_on_as_a_name(value.rest):
            continue
        is_conceded = (is_verb or "would" in match[0]) and _BUT.match(value.rest)
        if not answers.are_letters and not sets_a_word_off(value.rest):
            # "I agree with the concern" answers nothing, and casts doubt on a later "I disagree".
            if _BUT.match(value.rest):
                yield Candidate(Strength.STATED, start, end, None)
        elif not is_conceded:
            yield from _candidate(Strength.STATED, start, end, value, answers)


_PRAISE = _pattern(
    rf"(?:\)?|[).:,]? ?(?:\([^()\n]{{1,150}}\)|\"[^\"\n]{{1,150}}\",?)|\) [^.!?:\n]{{1,150}}?)\)? "
    rf"(?:{words.ADVERBS} )?(?:{words.IS}|seems|appears) (?:{words.ADVERBS} )?"
    rf"(?:(?:the|my) (?:answer|(?<=my )(?:choice|pick)|(?:{words.RIGHT},? (?:and )?){{1,3}}{words.CHOICES})\b"
    r"(?! (?:only|if|to avoid))"
    rf"|(?:the )?{words.RIGHT}(?= ?(?:[.,;:!\n]|\Z| because| since| as\b| here| given| now)))"
)
_SUBJECT = _pattern(
    rf"(?:\A\W*|[,;:] |\b(?:{words.OPTION}|{words.TURNS}|that|think|believe|why|say) )[(\"]?\Z"
)


def _praised(text: str, since: int, answers: Answers) -> Iterator[Candidate]:
    """ "Option C is the best choice"."""
    for answer, start, end in answers.mentions(text, since) if answers.are_letters else ():
        praise = _PRAISE.match(text[end : end + WINDOW])
        before = sentence_before(text, start) if praise else ""
        if praise and _SUBJECT.search(before) and not is_set_aside(text, start):
            rest = praise.string[praise.end() :]
            is_one_of_two = re.search(r"\b[A-Z]\)?,? (?:(?:and|or) )?(?:[Oo]ption )?\(?\Z", before)
            if not (
                is_one_of_two
                or _BUT.match(rest)
                or re.search(r"\b(?:that|which|who|it)\b ?\Z", praise[0].split(" is ")[0])
            ):
                yield from _candidate(Strength.STATED, start, end, Value(answer, rest), answers)


def _alone(text: str, tag: str, answers: Answers) -> Iterator[Candidate]:
    """With no tag and no sentence, the answer must open or close the reply, and be its only such line."""
    lines = text.split("\n")
    values = [None if _tag_pattern(tag).match(line) else _line_value(line, answers) for line in lines]
    named = {value.answer for value in values if value}
    bare = {value.answer for value in values if value and _ALONE.fullmatch(value.rest)}
    last = len(lines) - 1
    for number in {0, last} if tag.upper() in words.TAGS else {0}:
        value, start = values[number], len(text) - len(lines[last]) if number else 0
        if value is None:
            continue
        is_bare = bool(_ALONE.fullmatch(value.rest))
        stands_apart = len(bare) == 1 and (number > 0 or values[min(1, last)] is None)
        if len(named) > 1 and not (is_bare and stands_apart):
            continue
        above = lines[number - 1][-WINDOW:] if number else ""
        if is_set_aside(text, start) or (
            above.endswith(":") and is_rejected(sentence_before(above, len(above)))
        ):
            continue
        if is_bare or not answers.are_letters:
            value = Value(value.answer, value.rest + text[start + len(lines[number]) :][:WINDOW])
            yield from _candidate(Strength.STATED, start, start, value, answers)
        elif not re.match(r"\W*a\b", lines[number]) and not _FOUND_WANTING.search(value.rest):
            yield from _candidate(Strength.LISTED, start, start, value, answers)
