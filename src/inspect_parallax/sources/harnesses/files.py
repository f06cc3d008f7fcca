"""Opening a harness's files, with an error that names the cause where they are damaged."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from inspect_parallax.errors import InputError, one_line
from inspect_parallax.items.rows import Row, check_count, report_problems
from inspect_parallax.options import check_size, read_text

HEAD_BYTES = 65_536
_MOST_PROBLEMS = 5
TIME = re.compile(r"_(\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d(?:\.\d+)?)")


def json_head(path: Path) -> str:
    """The start of a JSON file without spaces, escaped quotes or what is not ASCII, as in any encoding."""
    if path.suffix.lower() not in (".json", ".jsonl", ".ndjson"):
        return ""
    with path.open("rb") as file:
        return re.sub(rb"[^!-~]+", b"", file.read(HEAD_BYTES)).decode().replace('\\"', "")


def time_in(path: Path) -> str:
    """When the run was saved, which lm-eval and lighteval put in the name of each of its files."""
    return found[1] if (found := TIME.search(path.stem)) else ""


def load(path: Path) -> Any:
    check_size(path, path.stat().st_size)
    if not (text := read_text(path)).strip():
        raise InputError(f"{path} is empty.")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: not valid JSON ({error.msg}). It may have been cut short."
        ) from error


def checked_rows(path: Path, rows: Iterable[Row]) -> list[Row]:
    """As `read_rows`, but with no limit on a field: one can hold a long prompt once for each choice."""
    found = list(rows)
    check_count(path, len(found))
    if not found:
        raise InputError(f"{path} holds no rows.")
    report_problems(path, [row for row in found if row.problems][:_MOST_PROBLEMS])
    return found


@contextmanager
def written_by(harness: str, place: object) -> Iterator[None]:
    """A part that is missing or of another type means damage, or a version that Parallax does not know."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else one_line(error)
        raise InputError(
            f"{place} is damaged, or from a version of {harness} that Parallax does not know: {cause}."
        ) from error
