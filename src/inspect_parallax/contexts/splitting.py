"""A prompt as a person would divide it: headings, bullets, code blocks and sentences."""

import re
from collections.abc import Iterator
from itertools import pairwise

import sentencex
from markdown_it import MarkdownIt

# In a prompt, an indent or a tag is layout, and what follows it is still prose.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable(["code", "reference"])
_WHOLE = ("fence", "heading_open", "hr")
_FULL_LINE = 60
"""A line that is this long and ends no sentence was wrapped."""
_QUOTED_CLAUSE = re.compile(r"と|って")
"""In Japanese, these tie a quotation to the rest of its sentence."""


def split(text: str) -> list[tuple[str, str]]:
    """Each part, with the white space after it. A part that starts a line keeps its indent."""
    lines = text.split("\n")
    offsets = [0]
    for line in lines:
        offsets.append(offsets[-1] + len(line) + 1)
    starts, in_items = {0}, 0
    for token in _MARKDOWN.parse(text):
        in_items += {"list_item_open": 1, "list_item_close": -1}.get(token.type, 0)
        if token.map and (token.type in _WHOLE or token.type in ("list_item_open", "paragraph_open")):
            first, last = token.map
            starts.add(offsets[first])
            if token.type == "paragraph_open" and not in_items:
                starts.update(offsets[first] + at for at in _sentences(lines[first:last]))
    pieces = [text[start:end] for start, end in pairwise([*sorted(starts), len(text)])]
    return [(piece.rstrip(), piece[len(piece.rstrip()) :]) for piece in pieces if piece.strip()]


def _sentences(lines: list[str]) -> Iterator[int]:
    """Where they start in a paragraph. People also write one instruction a line, with no full stop."""
    paragraph, at = "\n".join(lines), 0
    for line, following in pairwise(lines):
        at += len(line) + 1
        is_wrapped = following.lstrip()[:1].islower() or len(line) >= _FULL_LINE
        if not is_wrapped or following.lstrip().startswith(("<", "•")):
            yield at
    at = 0
    for sentence in filter(None, map(str.strip, sentencex.segment("en", paragraph))):
        if (start := paragraph.find(sentence, at)) < 0:
            continue
        if not (paragraph[:start].endswith("」") and _QUOTED_CLAUSE.match(sentence)):
            line_start = paragraph.rfind("\n", 0, start) + 1
            yield start if paragraph[line_start:start].strip() else line_start
        at = start + len(sentence)
