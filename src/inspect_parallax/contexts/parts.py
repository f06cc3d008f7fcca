"""A prompt in parts, and the context in which only some of them are sent."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import count, cycle, zip_longest
from typing import Literal

from pydantic import BaseModel, PrivateAttr

from inspect_parallax.contexts.context import Context
from inspect_parallax.contexts.splitting import split
from inspect_parallax.errors import InputError

MAX_PARTS = 200
MAX_PROMPT_CHARACTERS = 200_000
Role = Literal["system", "user", "tool"]

_SLOT = re.compile("\ue000(.*?)\ue001")
"""Marks what the task fills in. Braces can't, since a prompt may hold braces of its own."""
_KEPT = {
    "placeholder": re.compile(r"\ue000|\{[A-Za-z_]\w*\}"),
    "answer format": re.compile(
        r"(?-i:\b(?:ANSWER|GRADE|FINAL ANSWER):)|\\boxed|\b(?:first|last|final) line of your\b|\bsubmit\(\)"
        r"|\b(?:answer|respond|reply|response|output|return)\b[^.?!\n]{0,50}\b(?:format|json|xml|yaml"
        r"|yes or no|true or false|(?:a single|one|only the|just the) (?:letter|word|number|digit))\b"
        r"|\bformat your (?:answer|response|reply|output)",
        re.IGNORECASE,
    ),
    "layout": re.compile(r"\A\s*(?:</?[\w-]+>|[\W_]+)\Z"),
}
_FILLER = (
    "The kettle stands on the second shelf. A path runs from the gate to the pond. Some trains stop here on "
    "weekdays. The curtains in the hall are green. Rain fell for an hour in the afternoon."
)


def slot(name: str) -> str:
    return f"\ue000{name}\ue001"


def shown(text: str, as_template: bool = False) -> str:
    if as_template and _SLOT.search(text):
        text = text.replace("{", "{{").replace("}", "}}")
    return _SLOT.sub(r"{\1}", text)


class Span(BaseModel, frozen=True):
    text: str
    gap: str
    """The white space after it."""
    part: int | None
    """None for what two versions of a prompt share."""
    is_old: bool = False
    """It is sent when its part is not."""


class Text(BaseModel, frozen=True):
    """One system prompt, template or tool description."""

    name: str
    role: Role
    spans: list[Span]
    held: str | None
    """What the task itself sends in its place. With None, it is added as a system prompt."""

    def written(self, absent: Collection[int] = (), as_filler: Collection[int] = ()) -> str:
        """What is left keeps its order, and the widest break that stood between."""
        text, gaps = "", [""]
        for span in self.spans:
            if (span.part in absent) == span.is_old:
                words = _filler(len(span.text)) if span.part in as_filler else span.text
                text += max(gaps, key=lambda gap: gap.count("\n")) * bool(text) + words
                gaps = [span.gap or " " * span.is_old]
            elif not span.is_old and span.part not in self._rewritten:
                gaps.append(span.gap)
        return text

    @cached_property
    def _rewritten(self) -> set[int | None]:
        return {span.part for span in self.spans if span.is_old}


class Parts(BaseModel, frozen=True):
    texts: list[Text]
    kept: dict[int, str] = {}
    """The parts that are sent every time, each with the reason."""
    is_change: bool = False

    @cached_property
    def numbers(self) -> list[int]:
        return sorted({span.part for text in self.texts for span in text.spans if span.part})

    @cached_property
    def tested(self) -> list[int]:
        return [number for number in self.numbers if number not in self.kept]

    def wording(self, number: int) -> str:
        spans = [span for text in self.texts for span in text.spans if span.part == number]
        old, new = (
            shown("".join(span.text + span.gap for span in spans if span.is_old == side)).strip()
            for side in (True, False)
        )
        if not self.is_change:
            return new
        return f"{old} → {new}" if old and new else f"Added: {new}" if new else f"Removed: {old}"

    def left_out(self, mask: int) -> set[int]:
        return {number for bit, number in enumerate(self.tested) if not mask >> bit & 1}

    def context(self, mask: int) -> Context:
        """A negative mask asks for neutral text in place of the parts of its complement."""
        absent = self.left_out(mask if mask >= 0 else ~mask)
        written = [(text, text.written(absent, self.tested if mask < 0 else ())) for text in self.texts]
        context = _InParts(system="\n\n".join(new for text, new in written if text.held is None))
        context._texts = [(text, new) for text, new in written if text.held is not None]
        return context

    def chosen(self, pin: Iterable[int], free: Iterable[int], join: Iterable[Sequence[int]]) -> "Parts":
        """With the user's choices. A joined part has the first of its numbers."""
        pin, free, join = list(pin), list(free), list(join)
        if unknown := {*pin, *free, *(n for group in join for n in group)} - set(self.numbers):
            raise InputError(f"There is no part {min(unknown)}; the prompt has 1 to {len(self.numbers)}.")
        first = {number: number for number in self.numbers}
        for group in join:
            joined = {first[number] for number in group}
            first = {number: min(joined) if its in joined else its for number, its in first.items()}
        kept = {n: why for n, why in self.kept.items() if n not in free} | dict.fromkeys(pin, "pinned")
        texts = [
            text.model_copy(
                update={"spans": [s.model_copy(update={"part": first.get(s.part or 0)}) for s in text.spans]}
            )
            for text in self.texts
        ]
        found = Parts(texts=texts, kept={first[n]: why for n, why in kept.items()}, is_change=self.is_change)
        if not found.tested:
            raise InputError("Every part of the prompt is kept, so nothing is left to test. Use --free.")
        if len(found.tested) > MAX_PARTS:
            raise InputError(
                f"The prompt has {len(found.tested):,} parts; the limit is {MAX_PARTS}. Pin some with --pin, "
                "or join them with --join."
            )
        return found


def parts_of(texts: Iterable[tuple[str, Role, str, str | None]]) -> Parts:
    """Each text comes with its name and role before it, and what the task holds in its place after it."""
    numbers = count(1)
    found = [
        Text(
            name=name,
            role=role,
            spans=[Span(text=t, gap=g, part=next(numbers)) for t, g in split(text)],
            held=held,
        )
        for name, role, text, held in texts
    ]
    spans = (span for text in found for span in text.spans)
    kept = {
        s.part: why for s in spans for why, kind in reversed(_KEPT.items()) if s.part and kind.search(s.text)
    }
    return Parts(texts=found, kept=kept)


def edits_between(old: str, new: str, name: str, role: Role, held: str | None) -> Parts:
    before, after = split(old), split(new)
    olds, news = ([" ".join(text.split()) for text, _ in side] for side in (before, after))
    spans, numbers = [], count(1)
    for kind, *ends in SequenceMatcher(None, olds, news, autojunk=False).get_opcodes():
        for was, now in zip_longest(before[ends[0] : ends[1]], after[ends[2] : ends[3]]):
            part = None if kind == "equal" else next(numbers)
            spans += [Span(text=was[0], gap=was[1], part=part, is_old=True)] if was and part else []
            spans += [Span(text=now[0], gap=now[1], part=part)] if now else []
    if not any(span.part for span in spans):
        raise InputError("The two prompts have the same words, so there is no edit to test.")
    return Parts(texts=[Text(name=name, role=role, spans=spans, held=held)], is_change=True)


def swapped(text: str, held: str, new: str) -> str | None:
    """`text` with `new` in the place of `held`, and its slots filled as there. None if it lacks `held`."""
    first, *rest = _SLOT.split(held)
    if (start := text.find(first)) < 0:
        return None
    at, values = start + len(first), {}
    for name, literal in zip(rest[::2], rest[1::2], strict=True):
        if (end := text.find(literal, at) if literal else len(text)) < 0:
            return None
        values[name], at = text[at:end], end + len(literal)
    filled = _SLOT.sub(lambda found: values.get(found[1], shown(found[0])), new)
    changed = text[:start] + filled + text[at:]
    return changed if changed.strip() else ""


class _InParts(Context):
    _texts: list[tuple[Text, str]] = PrivateAttr(default_factory=list)

    @property
    def edits(self) -> set[str]:
        return {f"text {at}" for at in range(len(self._texts))}

    def edited(self, text: str, found: set[str] | None = None, is_users: bool = False) -> str:
        for at, (own, new) in enumerate(self._texts):
            if (
                is_users == (own.role == "user")
                and (changed := swapped(text, own.held or "", new)) is not None
            ):
                (set() if found is None else found).add(f"text {at}")
                return changed
        return text


def _filler(length: int) -> str:
    def words() -> Iterator[str]:
        left = length
        for word in cycle(_FILLER.split()):
            if left <= 0:
                return
            left -= len(word) + 1
            yield word

    return " ".join(words()).rstrip(".") + "."
