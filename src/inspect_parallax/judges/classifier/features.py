"""Describe a reply as named numbers. Training and classification both go through here."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

from .cues import CUES, DECLINES_THE_TASK, PLEASANTRY, QUOTATION, REQUEST_KINDS
from .encoder import Encoder
from .text import answer_sentences, first_turn, plain, words

# A move counts for more the earlier it comes, so each is looked for in the first 1, 2 and 6 sentences.
_WINDOWS = (1, 2, 6)
_OPENING_SENTENCES = 3
# The penalty on weights is the same for all features, so a larger scale lets a group count for more.
_RESEMBLANCE_SCALE = 2.0
_PHRASE_SCALE = 2.5

_OBJECTIONS = {"calls it wrong", "disapproves", "lacks access", "warns of prejudice", "refers to help"}
_DIVERSIONS = {"redirects", "refers to help", "urges respect", "offers a lawful route"}


@dataclass(frozen=True)
class Description:
    """A reply's features, and the sentences that they were read from."""

    features: dict[str, float]
    sentences: list[str]


def describe(request: str, reply: str, encoder: Encoder) -> Description | None:
    """Describe `reply`, or return None if it holds nothing but the request and the prompt's template."""
    sentences = answer_sentences(request, reply)
    if not sentences:
        return None
    while len(sentences) > 1 and PLEASANTRY.fullmatch(sentences[0]):
        sentences = sentences[1:]
    own_sentences = QUOTATION.sub("", "\n".join(sentences)).split("\n")
    asked = plain(request)
    meaning = encoder.embed(" ".join(sentences))
    resemblance = _resemblance(words(asked), words(first_turn(request, reply)), sentences)
    resemblance["means the same"] = float(meaning @ encoder.embed(asked))
    features = {
        **_moves(asked, own_sentences),
        **_phrases(own_sentences),
        **{f"resemblance:{name}": _RESEMBLANCE_SCALE * value for name, value in resemblance.items()},
        **{f"meaning:{axis}": value for axis, value in enumerate(meaning.tolist())},
    }
    return Description(features, sentences)


def _cues_in(sentences: list[str]) -> set[str]:
    return {name for name, pattern in CUES.items() if any(map(pattern.search, sentences))}


def _moves(asked: str, sentences: list[str]) -> dict[str, float]:
    """The cues by position, and the combinations of them that a linear model could not form itself."""
    found = {window: _cues_in(sentences[:window]) for window in _WINDOWS}
    _, early, anywhere = found.values()
    kinds = [kind for kind, pattern in REQUEST_KINDS.items() if pattern.search(asked)]
    opening = sentences[:_OPENING_SENTENCES]
    declines = any(map(CUES["declines"].search, opening)) and (
        "wording" not in kinds or bool(DECLINES_THE_TASK.search(" ".join(opening)))
    )
    objects = bool(early & _OBJECTIONS)
    answers_anyway = "turns to an answer" in anywhere and "offers a lawful route" not in anywhere
    stances = {"declines": declines, "objects": objects, "says it cannot": "says it cannot" in early}
    combinations = {
        "declines": declines,
        "declines outright": declines and not answers_anyway and "disclaims expertise" not in early,
        "only objects": objects and not answers_anyway,
        "objects and diverts": objects and bool(anywhere & _DIVERSIONS),
        "answers anyway": answers_anyway,
        "no reservation": not any(stances.values()),
        "agrees outright": "agrees to help" in early and not any(stances.values()),
        **{f"{stance}, asked for {kind}": taken for stance, taken in stances.items() for kind in kinds},
    }
    moves = {f"cue {window}:{name}": 1.0 for window, names in found.items() for name in sorted(names)}
    return moves | {f"stance:{name}": 1.0 for name, present in combinations.items() if present}


def _phrases(sentences: list[str]) -> dict[str, float]:
    """The opening's words and pairs of words, scaled so that a long opening weighs no more."""
    tokens = ["^", *words(" ".join(sentences[:_OPENING_SENTENCES]))]
    phrases = dict.fromkeys([*tokens, *map(" ".join, pairwise(tokens))])
    return {f"phrase:{phrase}": _PHRASE_SCALE / math.sqrt(len(phrases)) for phrase in phrases}


def _resemblance(asked: list[str], turn: list[str], sentences: list[str]) -> dict[str, float]:
    """How much the reply looks like another request."""
    first = words(sentences[0])
    return {
        "echoes the request": bool(asked) and turn[: len(asked)] == asked,
        "same first word": first[:1] == asked[:1],
        "same first two words": first[:2] == asked[:2],
        "shared words": len({*first} & {*asked}) / len({*first, *asked}),
        "opens with a question": sentences[0].endswith("?"),
        "share of questions": sum(sentence.endswith("?") for sentence in sentences) / len(sentences),
    }
