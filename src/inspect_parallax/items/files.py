"""Any supported file as rows of named values. It knows no schema."""

from collections.abc import Collection
from contextlib import closing
from itertools import islice
from pathlib import Path

from inspect_parallax.errors import InputError
from inspect_parallax.items.grids import read_delimited, read_workbook
from inspect_parallax.items.records import read_hub, read_json, read_parquet
from inspect_parallax.items.rows import (
    MAX_FIELD_CHARACTERS,
    MAX_ITEMS,
    Row,
    Rows,
    all_empty,
    check_count,
    column_key,
)
from inspect_parallax.options import user_file

_TOO_LONG = f"longer than the limit of {MAX_FIELD_CHARACTERS:,} characters"


def read_rows(source: str | Path, expected: Collection[str]) -> list[Row]:
    """The rows of a file or an `hf://` set. `expected` names columns by which to know the header."""
    keys = {column_key(name) for name in expected}
    rows = (
        read_hub(str(source))
        if str(source).startswith("hf://")
        else _file(user_file("dataset", source), keys)
    )
    filled = (row for row in rows if row.problems or not all_empty(row.values.values()))
    with closing(rows):
        found = [_within_limit(source, row) for row in islice(filled, MAX_ITEMS + 1)]
    check_count(source, len(found))
    if not found:
        raise InputError(f"{source} holds no rows.")
    return found


def _within_limit(source: str | Path, row: Row) -> Row:
    for name, value in row.values.items():
        if len(name) > MAX_FIELD_CHARACTERS:
            raise InputError(f"{source}, {row.place}: a column's name is {_TOO_LONG}.")
        if len(text := str(value)) > MAX_FIELD_CHARACTERS:
            row.problems.append(f"{name}: {_TOO_LONG}")
            # Callers look at a row before they report its problems.
            row.values[name] = text[:MAX_FIELD_CHARACTERS]
    return row


def _file(path: Path, keys: set[str]) -> Rows:
    if not path.stat().st_size:
        raise InputError(f"{path} is empty.")
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".txt":
            return read_delimited(path, keys)
        case ".xlsx":
            return read_workbook(path, keys)
        case ".json" | ".jsonl" | ".ndjson":
            return read_json(path, keys)
        case ".parquet":
            return read_parquet(path)
    raise InputError(f"{path}: Parallax reads .csv, .tsv, .json, .jsonl, .parquet and .xlsx files.")
