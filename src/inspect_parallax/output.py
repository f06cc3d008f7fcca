"""Writing files: whole or not at all, and with text that no spreadsheet or terminal will run."""

import csv
import io
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from inspect_parallax.errors import InputError, without_controls

_TRIAL_BYTES = 500_000


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` once the block has finished."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace", newline="")


def write_jsonl(path: Path, records: Iterable[Mapping[str, object]]) -> None:
    write_text(path, "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records))


def local_path(out: str | Path) -> Path:
    """`Path` would take s3://bucket for a folder named `s3:`."""
    if re.match(r"[a-z][a-z0-9+]+:/", str(out), re.IGNORECASE):
        raise InputError(
            f"{out} is an address, and only logs can be kept at one. Write to a local path, and copy it."
        )
    return Path(out)


def check_writable(folder: str | Path) -> None:
    """By a trial, since permissions say nothing of a full disk. It leaves no trace."""
    if "://" in str(folder):
        return
    nearest = next(
        path for path in (Path(folder).absolute(), *Path(folder).absolute().parents) if path.exists()
    )
    try:
        with tempfile.TemporaryFile(dir=nearest) as file:
            file.write(bytes(_TRIAL_BYTES))
    except OSError as error:
        raise InputError(f"{folder} can't be written: {error.strerror}.") from error


def refuse_overwrite(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists already and may hold your work; choose another --out.")


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """CSV in which a missing value is empty, and neither a formula nor a control character can act."""

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return None if value != value else value
        text = without_controls(value)
        return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text

    buffer = io.StringIO()
    csv.writer(buffer).writerows([cell(value) for value in row] for row in rows)
    return buffer.getvalue()
