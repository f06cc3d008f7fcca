"""What a reader must know besides the numbers. A note holds facts, and gets its words when it is shown."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from string import Formatter
from typing import Any

from inspect_parallax.plurals import counted


class Kind(Enum):
    """The kinds of a note. Each member's value is its words, as a template for `str.format`.

    Beside Python's formats, `{n:#item}` gives "3 items", and `{margin:points.1f}` gives 0.05 as "5.0".
    A list is joined with commas, or with what follows the colon. `{more:+}` puts a space before each entry.
    """

    def __call__(self, **facts: Any) -> "Note":
        return Note(self, facts)


@dataclass(frozen=True)
class Note:
    kind: Kind
    facts: Mapping[str, Any]

    def __str__(self) -> str:
        return _Words().vformat(self.kind.value, (), self.facts)


@dataclass(frozen=True)
class Gap:
    """Something was left out that could have failed a release rule, so no rule that it concerns passes."""

    note: Note
    task: str | None = None
    model: str | None = None
    judge: str | None = None
    """Each of the three narrows what it concerns. None stands for any."""

    def __str__(self) -> str:
        return str(self.note)


Notes = list[Note | Gap]


class _Words(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec.startswith("#"):
            return counted(value, format_spec[1:])
        if format_spec.startswith("points"):
            return format(100 * value, format_spec.removeprefix("points") or "g")
        if isinstance(value, list) and format_spec == "+":
            return "".join(f" {entry}" for entry in value)
        if isinstance(value, list):
            return (format_spec or ", ").join(map(str, value))
        return format(value, format_spec)
