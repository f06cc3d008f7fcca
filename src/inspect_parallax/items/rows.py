"""A row of a user's file, whatever the file's format."""

import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TextIO

from inspect_parallax.errors import InputError

MAX_ITEMS = 100_000
MAX_FIELD_CHARACTERS = 100_000
MAX_LINE_CHARACTERS = 10_000_000
MAX_LINES = 5_000_000
MAX_CELLS = 20_000_000


@dataclass(slots=True)
class Row:
    place: str
    """Where a person finds it: "row 7" as a spreadsheet counts, "line 7" or "record 7"."""
    values: dict[str, Any]
    problems: list[str] = field(default_factory=list)


Rows = Generator[Row, None, None]


def column_key(name: object) -> str:
    """A header without its case and spacing: `Flipped Answer` and `flipped_answer` are one."""
    return _key(str(name))


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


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
    return all(map(is_empty, values))


def check_count(source: object, count: int) -> None:
    if count > MAX_ITEMS:
        raise InputError(f"{source} holds more than the limit of {MAX_ITEMS:,} items; split it.")


def check_cells(source: object, count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(f"{source} holds more than the limit of {MAX_CELLS:,} values, counting empty ones.")


def lines_of(path: Path, file: TextIO) -> Iterator[str]:
    """A file's lines, of which none is read further than its limit."""
    for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARACTERS + 1), ""), start=1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(
                f"{path}, line {number}: longer than the limit of {MAX_LINE_CHARACTERS:,} characters a line "
                f"({MAX_FIELD_CHARACTERS:,} a field)."
            )
        if number > MAX_LINES:
            raise InputError(f"{path} holds more than the limit of {MAX_LINES:,} lines.")
        yield line
