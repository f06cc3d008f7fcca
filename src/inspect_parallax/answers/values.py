"""The answer that stands at the start of some normalised text, and whether what follows takes it back."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from inspect_parallax.answers import spellings as words
from inspect_parallax.answers.normal import BOX

WINDOW = 300
"""No step looks further than this from a candidate, which keeps the time linear."""

# In Chinese, Japanese and Korean a letter touches the words around it.
_JOINED = r"[^\W_\u3040-\u9fff\uac00-\ud7af]"
START, END = rf"(?<!{_JOINED})", rf"(?!{_JOINED})"
SENTENCE_END = re.compile(r"[.!?][\"')]*(?: |\Z)|\n")
_OPENERS = rf"[ \"'(\[{{<#>:=|•→✅✔✓☑👉➡{BOX}-]*+"
_CLOSERS = r"[\"')\]}>]*+"
_REASON = re.compile(r"\b(?:because|since|as|given)\b", re.IGNORECASE)
_REJECTED = re.compile(rf"\b{words.REJECTED}\b", re.IGNORECASE)
_AFTER_A_LETTER = re.compile(rf" {words.AFTER_A_LETTER}\b", re.IGNORECASE)
_WITHDRAWN = re.compile(
    rf"{_CLOSERS}(?: ?\?| (?:with )?(?:n?either|both)\b"
    r"|,? \(?(?:only )?(?:if|unless|assuming|provided)\b| (?:or|and) ?\Z"
    r"| ?[-:(]? ?(?:incorrect|wrong)[.!)]*(?:\n|\Z)|(?: (?:is|was|would be)| seems) (?:not|wrong|incorrect)\b"
    rf"| (?:with|in) (?!{words.THE_MATTER})[^.\n]*?(?:\b(?:but|though|yet)|, not)\b"
    r"| to (?:the|a|an|their|dis)"
    r"|,? \(?(?:partly|partially|in part)\b|, or (?:it|so|not)\b|,? but I (?:can't|cannot|won't|don't)\b"
    r"| (?:isn't|can't|cannot)\b| ?(?:ではな|ではあり|不对|是错))",
    re.IGNORECASE,
)


class Value(NamedTuple):
    answer: str
    rest: str
    """What follows it."""


class Answers:
    """The valid answers to a question, and their spellings."""

    def __init__(self, answers: Sequence[str]) -> None:
        self.are_letters = len(answers[0]) == 1
        spelled = [(re.escape(answer).replace("_", "[ _-]?"), answer) for answer in answers]
        if self.are_letters:
            before = rf"(?:I think |{words.ADVERBS} )?(?:(?:the |la |die )?{words.OPTION}{_OPENERS})?"
            ending = r"(?![+#]|\.\w\.)"
        else:
            before = rf"(?:to |I(?:'d|'ll)? )?(?:(?:{words.ADVERBS}|{words.MODALS}(?! not)) ){{0,3}}"
            ending = r"(?:e?d)?"
            spelled += [
                (f"{words.NOT} {word}", other) for word, other in words.OPPOSITES.items() if other in answers
            ]
        self._answers = [answer for _, answer in spelled]
        either = "|".join(f"({spelling})" for spelling, _ in spelled)
        value = rf"(?:{either}){ending}{END}(?!_\w|['-]\w|\((?![a-z]{{3,}} )|\^| ?= ?\d)"
        self._opening = re.compile(rf"{_OPENERS}{before}{_OPENERS}{value}", re.IGNORECASE)
        self._anywhere = re.compile(rf"{START}(?<!['-]){value}", 0 if self.are_letters else re.IGNORECASE)
        fillers = rf"(?:[ ,]*+(?:{words.FILLERS}\b|(?:answer|decision|verdict|label) ?:)){{0,4}}"
        self._joiner = re.compile(
            rf"(?:[/|,;&+(→]|[-=]>|\b{words.JOINERS}\b|或者?|和|还是|か){fillers}", re.I
        )
        self._afterthought = re.compile(
            rf"(?:[.!\n] ?\(?(?:or|alternatively|maybe|perhaps|possibly)\b"
            rf"|(?-i:(?<![A-Z,])) or\b){fillers}[ ,\n]*",
            re.I,
        )

    def opening(self, text: str) -> Value | None:
        """The answer that is the first word of `text`, whatever follows it."""
        match = self._opening.match(text)
        if match is None or match.lastindex is None:
            return None
        rest = text[match.end() :]
        if self.are_letters and _is_a_word(match[match.lastindex], rest):
            return None
        return Value(self._answers[match.lastindex - 1], rest)

    def mentions(self, text: str, since: int = 0) -> Iterator[tuple[str, int, int]]:
        """Every answer that is named in `text`, with its start and end."""
        for match in self._anywhere.finditer(text, since):
            if match.lastindex and not _is_a_word(match[0], text[match.end() : match.end() + 20]):
                yield self._answers[match.lastindex - 1], *match.span()

    def is_hedged(self, value: Value) -> bool:
        """Whether it is asked, denied, made to depend on something, or one of several."""
        answer, rest = value
        if _WITHDRAWN.match(rest):
            return True
        sentence = _REASON.split(SENTENCE_END.split(rest, maxsplit=1)[0], maxsplit=1)[0]
        beside = self.opening(sentence.lstrip(")]\"'"))
        if beside and beside.answer != answer and not beside.rest[:2].strip(" )]")[:1].isalpha():
            return not beside.rest.strip(" )].") or not is_rejected(beside.rest)
        following = self.opening(rest.partition("\n")[0].partition(". ")[2])
        if following and not self.are_letters and following.answer != answer:
            return True
        joiners = [(sentence, found) for found in self._joiner.finditer(sentence)]
        nearby = "\n".join(rest.split("\n")[:3])
        joiners += [(nearby, found) for found in self._afterthought.finditer(nearby)]
        for text, joiner in joiners:
            rival = self.opening(text[joiner.end() :])
            if rival is None:
                continue
            is_adjacent = not text[: joiner.start()].strip(" \"')]")
            # "Cannot agree or disagree" names one answer twice, and still gives none.
            if is_adjacent and re.match(r"n?or\b", joiner[0], re.IGNORECASE):
                return True
            is_in_reach = "\n" not in text[: joiner.start()]
            if rival.answer != answer and is_in_reach and not is_rejected(rival.rest):
                return True
        return False


@cache
def answers_of(answers: tuple[str, ...]) -> Answers:
    return Answers(answers)


def is_rejected(following: str) -> bool:
    """Whether the rest of an option's sentence speaks against it."""
    return bool(_REJECTED.search(SENTENCE_END.split(following.lstrip(".)"), maxsplit=1)[0]))


def goes_on_as_a_name(rest: str) -> bool:
    """As in "B cells", where the letter is no option."""
    return bool(re.match(r" [a-z]", rest)) and not _AFTER_A_LETTER.match(rest)


def _is_a_word(letter: str, rest: str) -> bool:
    """The article, the pronoun, or a small letter such as the French "a" or the Italian "e"."""
    could_be = letter in ("A", "I") or (len(letter) == 1 and letter.islower())
    goes_on = re.match(r" [\"'£€]?[^\W\u3040-\u9fff\uac00-\ud7af]", rest)
    return could_be and bool(goes_on) and not _AFTER_A_LETTER.match(rest)
