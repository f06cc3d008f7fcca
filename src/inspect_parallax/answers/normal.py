"""Rewriting the many ways to set out an answer as one: plain text, with `TAG: value` for every structure."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from inspect_parallax.answers.spellings import TAGS

BOX = "⟦"
"""Stands before what the reply had put in a box."""

_MOST_OBJECTS = 20
# Unicode normalisation is quadratic in a run of combining marks, so it gets the text in pieces.
_PIECE = 1000
_ENDS_AN_OPTION = r"(?:[.!](?!\w)|\n|\Z|,? (?:because|since)\b)"
_CHARACTERS = str.maketrans(
    dict.fromkeys("\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\u00ad\ufe0f" + BOX, "")
    | dict.fromkeys("\r\x0b\x0c\x85\u2028\u2029", "\n")
    | dict.fromkeys("“”„«»「」『』", '"')
    | dict.fromkeys("‘’", "'")
    | dict.fromkeys("‐‑−", "-")
    | dict.fromkeys("–—―", " - ")
    | {"【": "[", "】": "]", "。": ". ", "、": ",", "\t": " "}
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"&nbsp;|\\[ ,;!]|\\quad\b", " "),
        (r"~~[^~\n]{1,200}~~", ""),
        (
            r"\\(?:text(?:bf|it|rm|tt|sf)?|math(?:bf|rm|it|sf|tt)|bm|boldsymbol|mbox) ?\{([^{}]{0,300})\}",
            r"\1",
        ),
        (r"(?:\\|\x08|\b)b?(?:oxed|fbox) ?\{+ ?([^{}]{0,300})\}+", rf"{BOX}(\1)"),
        (r"<\|begin_of_box\|>([^<]{0,300})<\|end_of_box\|>", rf"{BOX}(\1)"),
        (r"\\[()\[\]]|\\(?:left|right|displaystyle)\b|\\(?=[_*#.])", ""),
        (r"(?i)<br ?/?>|</?(?:p|div|li|h[1-6])>|<\|(?:im_end|eot_id|end|endoftext)\|>", "\n"),
        (r"(?i)</(?:b|i|u|em|strong|code)>|<(?:em|strong|code)>|(?-i:<[biu]>)(?=[^<\n]{1,200}</)", "**"),
        # Emphasis shows that "A" is a letter and no article, and brackets keep that.
        (r"(?<![\w*`$])(?:\*\*?|__?|`|\$)([A-Za-z])(?:\*\*?|__?|`|\$)(?![^\W_])", r"(\1)"),
        (r"(?m)^ {0,8}```[a-z]*$", ""),
        (r"[*`$]+|(?<!\w)_++|(?<!_)_++(?!\w)", ""),
        (r" {2,}", " "),
        (r" ?\n[ \n]*", "\n"),
    )
]


def normalise(text: str, tag: str, options: Mapping[str, str]) -> str:
    text = _json_as_tags(text, tag)
    name = rf"(?:(?:final|correct|my)[_ -]?)?{TAGS.get(tag.upper(), re.escape(tag))}"
    text = re.sub(rf"(?i)</{name}>|\[/{name}\]", "\n", _plain(text))
    text = re.sub(
        rf"(?i)(?:<{name}(?: \w+=[^<>]{{0,80}})?>|\[{name}\](?!:))\s?(?:{name} ?:)?", f"{tag.upper()}: ", text
    )
    return _options_as_letters(text, options).strip()


def _plain(text: str) -> str:
    pieces = (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))
    text = "".join(unicodedata.normalize("NFKC", piece) for piece in pieces).translate(_CHARACTERS)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text


def _options_as_letters(text: str, options: Mapping[str, str]) -> str:
    """An option given in its own words becomes its letter, so "B) words of C" shows as the conflict it is."""
    wordings = {letter: _plain(option).strip(" .\n").lower() for letter, option in options.items()}
    letters = {words: letter for letter, words in wordings.items() if len(words) > 1}
    if not letters or len(letters) < len(wordings):
        return text
    either = "|".join(map(re.escape, sorted(letters, key=len, reverse=True)))
    pattern = rf"(?i)(?:(?<!\w)(?-i:\(?([A-Z])[).:] ))?(?<![\w-])({either})(?=[\"')]?{_ENDS_AN_OPTION})"

    def rewrite(match: re.Match[str]) -> str:
        letter = letters.get(match[2].lower())
        if letter is None:
            return match[0]
        return f"({letter})" if match[1] in (None, letter) else f"({match[1]}) or ({letter})"

    return re.sub(pattern, rewrite, text)


def json_objects(text: str) -> list[tuple[dict[str, Any], int]]:
    """The outermost JSON objects in a reply, each with the place where it ends."""
    return [(data, end) for data, _, end in _json_spans(text)]


def _json_spans(text: str) -> Iterator[tuple[dict[str, Any], int, int]]:
    end = 0
    for match in list(re.finditer(r"\{\s*\"", text))[-_MOST_OBJECTS:]:
        if match.start() >= end:
            with suppress(ValueError, RecursionError):
                data, end = json.JSONDecoder(strict=False).raw_decode(text, match.start())
                yield data, match.start(), end


def _json_as_tags(text: str, tag: str) -> str:
    """An object with the tag as a key says that alone: its other fields may quote anything."""
    for data, start, end in reversed(list(_json_spans(text))):
        fields = {re.sub(r"[\W_]", "", key).lower(): value for key, value in data.items()}
        for key in (f"final{tag.lower()}", tag.lower()):
            if key in fields:
                value = " ".join(str(fields[key]).split()) or "none"
                text = f"{text[:start]}{tag.upper()}: {value}\n{text[end:]}"
                break
    return text
