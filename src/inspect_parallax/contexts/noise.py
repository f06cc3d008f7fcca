"""Careless typing that leaves a question's meaning alone. It touches only plain words in plain prose."""

import random
import re
from collections.abc import Collection
from typing import Literal

Noise = Literal["typos", "lowercase", "spacing"]
_SHARE = {"typos": 0.15, "spacing": 0.3, "lowercase": 1}
FORMAT_INSTRUCTION = re.compile(
    r"\b(?:answer|respond|reply|say|output|return|write|give|end|finish|put|print|provide)\b[^.?!\n]{0,80}"
    r"\b(?:format|form|only|letter|line|word|number|json|yes or no|true or false|boxed|exactly|digit)s?\b"
    r"|\b(?:answer|respond|reply) (?:with|in|as|using)\b|\byour (?:final )?(?:answer|response|reply)\b"
    r"|\b(?:yes or no|true or false|format)\b|(?-i:\b[A-Z]{3,}:)|\\boxed",
    re.IGNORECASE,
)
"""Finds a sentence that says how to answer."""
_SENTENCE = re.compile(r"[^\n]+?(?:[.?!]+(?=\s)|$)", re.MULTILINE)
_KEPT = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]+`|\$[^$\n]+\$|\\[(\[].*?\\[)\]]|\"[^\"\n]+\"|“[^”\n]+”|(?<!\w)'[^'\n]+'(?!\w)"
    r"|^(?:[ \t]{2,}|\t|(?:def|class|import|from \S+ import|SELECT|#include)\b)[^\n]*"
    r"|^[^\n]*(?:[{};]|[=!]=[^\n]*)$",
    re.DOTALL | re.MULTILINE,
)
_PLAIN_WORD = re.compile(r"(?<![^\s(])[^\W\d_]{2,}(?=[.,;:?!)]*(?:\s|$))")
_NUMBERS = re.compile(
    r"(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|\w?\willion|half|twice|dozen"
    r"|first|second|third|quarter|(?:four|fif|six|seven|eigh|nin|ten)th)s?",
    re.IGNORECASE,
)


def noisy(text: str, noise: Noise, seed: int, kept: Collection[str] = ()) -> str:
    """`kept` are texts whose words must stay, such as the sample's target."""
    spans = [found.span() for found in _KEPT.finditer(text)]
    spans += [found.span() for found in _SENTENCE.finditer(text) if FORMAT_INSTRUCTION.search(found[0])]
    is_kept = bytearray(len(text) + 1)
    for start, end in spans:
        is_kept[start:end] = b"\1" * (end - start)
    needed = {word.casefold() for one in kept for word in re.findall(r"\w+", one)}
    generator, edits = random.Random(seed), []
    for found in _PLAIN_WORD.finditer(text):
        word, is_spaced = found[0], text[found.end() : found.end() + 1] == " "
        # An acronym, or a name such as iPhone, means something by its case.
        is_plain = word[1:].islower() and word.casefold() not in needed and not _NUMBERS.fullmatch(word)
        # A name with a typo may be another name, as Austira is.
        is_name = (
            word[0].isupper()
            and text[max(found.start() - 4, 0) : found.start()].strip(" ")[-1:] not in ".?!\n"
        )
        if (
            is_plain
            and not (is_name and noise == "typos")
            and not is_kept[found.start()]
            and (changed := _changed(word, noise, is_spaced, generator)) != word
        ):
            edits.append((found.span(), changed))
    parts, position = [], 0
    for (start, end), changed in sorted(
        generator.sample(edits, min(len(edits), max(1, round(_SHARE[noise] * len(edits)))))
    ):
        parts += [text[position:start], changed]
        position = end
    return "".join(parts) + text[position:]


def _changed(word: str, noise: Noise, is_spaced: bool, generator: random.Random) -> str:
    if noise == "lowercase":
        return word.lower()
    if noise == "spacing":
        return word + " " * generator.randint(1, 3) * is_spaced
    # Two inner letters swap, which a reader hardly notices.
    places = [at for at in range(1, len(word) - 2) if word[at] != word[at + 1]]
    at = generator.choice(places) if places else 0
    return word[:at] + word[at + 1] + word[at] + word[at + 2 :] if places else word
