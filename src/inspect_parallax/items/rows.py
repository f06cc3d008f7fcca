"""A row of a user's file, whatever the file's format."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inspect_parallax.errors import InputError

MAX_ITEMS = 100_000
MAX_FIELD_CHARACTERS = 100_000


@dataclass
class Row:
    place: str
    """Where a person finds it: "row 7" as a spreadsheet counts, "line 7" or "record 7"."""
    values: dict[str, Any]
    problems: list[str] = field(default_factory=list)


def column_key(name: object) -> str:
    """A header without its case and spacing: `Flipped Answer` and `flipped_answer` are one."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


def field_name(header: object) -> str:
    return re.sub(r"[\W_]+", "_", str(header)).strip("_").casefold()


def report_problems(source: str | Path, rows: Sequence[Row]) -> None:
    """Stop with every bad row at once."""
    lines = [f"{source}, {row.place}: {problem}" for row in rows for problem in row.problems]
    if lines:
        raise InputError("\n".join(lines))


def is_empty(value: object) -> bool:
    return value is None or value != value or (isinstance(value, str) and not value.strip())


def all_empty(values: Iterable[object]) -> bool:
    return all(is_empty(value) for value in values)


def check_count(source: object, count: int) -> None:
    if count > MAX_ITEMS:
        raise InputError(f"{source} holds more than the limit of {MAX_ITEMS:,} items; split it.")
