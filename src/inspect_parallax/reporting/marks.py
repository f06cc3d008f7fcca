"""What one prompt has that another lacks. The work grows with their length, and no faster."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from os.path import commonprefix

Span = tuple[int, int]
_MOST_FOR_WORDS = 1_000_000
"""Where the product of two lengths is above this, they are compared line by line."""
_PIECES = re.compile(r"\w+|\S")


def differences(turns: Sequence[tuple[str, str]], others: Sequence[tuple[str, str]]) -> list[list[Span]]:
    """For each turn, as a role and its text, the ranges that the other conversation lacks."""
    ours, theirs = set(turns), set(others)
    unmatched = [turn for turn in others if turn not in ours]
    marks: list[list[Span]] = []
    # From the end, since added history comes before the turn that both have.
    for role, text in reversed(turns):
        if (role, text) in theirs or not others:
            marks.append([])
            continue
        place = max((at for at, (its_role, _) in enumerate(unmatched) if its_role == role), default=None)
        marks.append(list(_lacking(text, "" if place is None else unmatched.pop(place)[1])))
    return marks[::-1]


@lru_cache(maxsize=1024)
def _lacking(text: str, other: str) -> tuple[Span, ...]:
    if other and (at := text.find(other)) >= 0 and len(other) > 100:
        return tuple(span for span in ((0, at), (at + len(other), len(text))) if text[slice(*span)].strip())
    if len(text) > 100 and text in other:
        return ()
    # What both start and end with is set aside, up to a space so that no word is cut.
    start = max(commonprefix([text, other]).rfind(" "), 0)
    end = max(commonprefix([text[start:][::-1], other[start:][::-1]]).rfind(" "), 0)
    middle, others = text[start : len(text) - end], other[start : len(other) - end]
    return tuple((start + a, start + b) for a, b in _by_word(middle, others))


def _by_word(text: str, other: str) -> Iterator[Span]:
    if len(text) * len(other) > _MOST_FOR_WORDS:
        lines = set(other.splitlines())
        yield from (line.span() for line in re.finditer(r".+", text) if line[0] not in lines)
        return
    ours, theirs = (list(_PIECES.finditer(one)) for one in (text, other))
    matcher = SequenceMatcher(None, [word[0] for word in ours], [word[0] for word in theirs], autojunk=False)
    spans: list[Span] = []
    for kind, start, end, _, _ in matcher.get_opcodes():
        if kind != "equal" and end > start:
            # A word or two that happen to match would cut one changed passage into pieces.
            start = spans.pop()[0] if spans and start - spans[-1][1] <= 2 else start
            spans.append((start, end))
    yield from ((ours[start].start(), ours[end - 1].end()) for start, end in spans)
