"""Telling what one side of a comparison is: Parallax's logs, ordinary Inspect logs, or a table."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from fsspec.core import url_to_fs
from inspect_ai.log import EvalLog, read_eval_log

from inspect_parallax.design.manifest import METADATA_KEY
from inspect_parallax.errors import InputError, one_line
from inspect_parallax.notes import Gap, Notes
from inspect_parallax.notes.on_sources import OnLogs
from inspect_parallax.sources.files import log_files

_LOG_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"version"\s*:\s*\d+\s*,\s*"status"')


def is_table(path: str) -> bool:
    if path.startswith("hf://"):
        return True
    system, inner = url_to_fs(path)
    if not system.exists(inner):
        raise InputError(f"There is no log, table or folder at {path}.")
    suffix = PurePath(inner).suffix.lower()
    if system.isdir(inner) or suffix == ".eval":
        return False
    return suffix != ".json" or not _LOG_START.match(system.head(inner, 200))


def _renamed_logs(path: str) -> list[str]:
    """In a folder, Inspect lists only the JSON logs whose names start with a time."""
    system, inner = url_to_fs(path)
    names = (name for name in system.find(inner) if name.endswith(".json")) if system.isdir(inner) else ()
    return [system.unstrip_protocol(name) for name in names if _LOG_START.match(system.head(name, 200))]


def ordinary_headers(paths: Sequence[str], notes: Notes) -> dict[str, EvalLog] | None:
    """The logs' headers by location, oldest first. None if any of them is Parallax's own."""
    headers, unreadable = {}, []
    files = log_files([*paths, *(log for path in paths for log in _renamed_logs(path))])
    for location in sorted(files, key=files.__getitem__):
        try:
            headers[location] = header = read_eval_log(location, header_only=True)
        except Exception as error:
            name = location.rpartition("/")[2]
            unreadable.append(Gap(OnLogs.UNREADABLE(log=name, error=one_line(error))))
            continue
        if METADATA_KEY in (header.eval.metadata or {}):
            return None
    if not headers:
        raise InputError(
            " ".join(map(str, unreadable))
            or f"There is no Inspect log in {', '.join(paths)}. For a table, name its file."
        )
    notes += unreadable
    return dict(sorted(headers.items(), key=lambda found: found[1].eval.created))
