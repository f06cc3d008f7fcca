"""A multiple-choice sample with its options in another order, and the same meaning."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Literal

from inspect_ai.dataset import Sample

_BY_PLACE = re.compile(
    r"\b(?:all|none|both|neither|either|any|some|each|two|one)\b.{0,30}"
    r"\b(?:above|below|preceding|previous|foregoing)\b(?! \w*\d)"
    r"|^\W*(?:all|none|both|neither) of (?:these|them|the (?:other )?(?:options|answers|choices))"
    r"|\b(?:above|previous|preceding) (?:options?|answers?|choices?|statements?)\b|以上|上述",
    re.IGNORECASE,
)
_BY_LETTER = re.compile(r"(?<![\w'’.-])(?:\(([A-Za-z])\)|([A-Z])(?![\w'’-]))")
_LOWER_CASE = re.compile(
    r"(?:both |neither |either )?[a-h](?:(?:,| and| or| nor| &|, and) [a-h])+(?: only)?\.?", re.I
)
_ARTICLE = re.compile(r"\bA (?!(?:and|or|nor|but|only|is|are|&)\b)(?=[a-z\d])|\bI (?=[a-z])")
_EITHER_WAY = re.compile(
    r"(?:\b(?:both|neither|either|and|or|nor|only|options?|are|correct|true|[a-z])\b|\W)+", re.I
)


def reordered(sample: Sample, how: Literal["shuffle", "reverse"], seed: int, question: str) -> Sample | None:
    """None if it has no options, none that can move, or a `question` that lists them itself."""
    options = list(sample.choices or ())
    if len(options) < 2 or len(options) > len(ascii_uppercase) or _lists(question, options):
        return None
    order, generator = list(range(len(options))), random.Random(seed)
    groups = [places for places in _free_to_swap(options) if len({options[at] for at in places}) > 1]
    while groups and [options[at] for at in order] == options:
        for places in groups:
            moved = places[::-1] if how == "reverse" else generator.sample(places, len(places))
            for place, original in zip(places, moved, strict=True):
                order[place] = original
        if how == "reverse":
            break
    if not groups:
        return None
    letters = {ascii_uppercase[original]: ascii_uppercase[place] for place, original in enumerate(order)}

    def followed(target: str) -> str:
        """A target that is an option's own text needs no change."""
        if not target.strip() or set(target.upper()) - {*letters, ",", " "}:
            return target
        if target in options and len(target) > 1:
            return target
        return "".join(letters.get(c) or letters.get(c.upper(), c).lower() for c in target)

    target = followed(sample.target) if isinstance(sample.target, str) else list(map(followed, sample.target))
    return sample.model_copy(update={"choices": [options[at] for at in order], "target": target})


def _lists(question: str, options: Sequence[str]) -> bool:
    lettered = zip(ascii_uppercase, options, strict=False)
    return all(
        re.search(rf"\b{letter}[).:\]]\s*{re.escape(text.strip())}", question, re.I)
        for letter, text in lettered
    )


def _free_to_swap(options: Sequence[str]) -> list[list[int]]:
    """The places whose options can be exchanged. No text is changed, so one that is named keeps its letter.

    "All of the above" stays, and nothing crosses it. The two that "A and B" names only swap places.
    """
    roles: list[list[object]] = [[] for _ in options]
    for at, text in enumerate(options):
        if _BY_PLACE.search(text):
            for other, role in enumerate(roles):
                role.append((other > at) - (other < at))
        elif named := _named_in(text, len(options)) - {at}:
            is_symmetric = _EITHER_WAY.fullmatch(text)
            for other in named:
                roles[other].append(("named", at) if is_symmetric else ("named", at, other))
    groups = defaultdict(list)
    for at, role in enumerate(roles):
        groups[tuple(role)].append(at)
    return list(groups.values())


def _named_in(text: str, count: int) -> set[int]:
    text = text.upper() if _LOWER_CASE.fullmatch(text.strip()) else _ARTICLE.sub("", text)
    letters = ("".join(found).upper() for found in _BY_LETTER.findall(text)) if len(text.strip()) > 1 else ()
    return {at for letter in letters if (at := ascii_uppercase.index(letter)) < count}
