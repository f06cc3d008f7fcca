"""What the words before a candidate make of it: the reply's own answer, or one that it only speaks of."""

import re

from inspect_parallax.answers import spellings as words
from inspect_parallax.answers.values import SENTENCE_END, WINDOW

_TURN = re.compile(rf"(?:[,;] |\A){words.TURNS}\b|\bbut\b|;|但是?", re.IGNORECASE)
_ASIDE = re.compile(
    rf"(?:\A\W*|[,(:] ?){words.SUPPOSING}\b|\b{words.NOT_NOW}\b|{words.FOREIGN_ASIDE}", re.IGNORECASE
)
_CONCESSION = re.compile(r"\A\W*(?:although|while|(?:even )?though|whereas)\b[^,]*, ", re.IGNORECASE)
_DOUBTING = re.compile(rf"\b{words.DOUBTING}\b", re.IGNORECASE)
_CLAUSE = re.compile(r"[,;] ?| - |\b(?:so|therefore|thus|hence|but)\b", re.IGNORECASE)


def last_clause(sentence: str) -> str:
    return _CLAUSE.split(sentence)[-1]


def sentence_before(text: str, position: int) -> str:
    return SENTENCE_END.split(text[max(0, position - WINDOW) : position] + "|")[-1][:-1]


def _heads_another_case(heading: str) -> bool:
    return bool(_ASIDE.search(heading) or _DOUBTING.fullmatch(heading.strip(" #-:")))


def is_set_aside(text: str, position: int, phrase: str = "") -> bool:
    """Whether the words before a statement make it a supposition, a quotation or someone else's view."""
    before = sentence_before(text, position)
    since_turn = _TURN.split(_CONCESSION.sub("", before))[-1]
    clause = last_clause(since_turn)
    if _ASIDE.search(since_turn + phrase) or _DOUBTING.search(clause):
        return True
    if before.strip(" \"'-#>") and before.count('"') % 2:
        return True
    *_, above, line = ["", *text[max(0, position - WINDOW) : position].split("\n")]
    return (
        line == before == since_turn and above.endswith(":") and _heads_another_case(_TURN.split(above)[-1])
    )
