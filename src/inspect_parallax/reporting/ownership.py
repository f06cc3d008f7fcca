"""Replacing an earlier output in a folder, and nothing that anyone else put or changed there."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from inspect_parallax.design.design import FORMAT_VERSION
from inspect_parallax.errors import InputError
from inspect_parallax.output import atomic, check_writable

_INDEX = ".parallax.json"
REPORT_FILES = (
    "report.html",
    "report.json",
    "summary.md",
    "estimates.csv",
    "ranking.csv",
    "explanation.csv",
    "observations.parquet",
)

Hashes = dict[str, list[str] | None]
"""For each file, the contents that are ours. Format 1 did not record them."""


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read_index(out: Path, kind: str) -> tuple[dict[str, Any], Hashes]:
    index = json.loads((out / _INDEX).read_text()) if (out / _INDEX).is_file() else {}
    listed = index.get(kind, {})
    hashes: Hashes = listed if isinstance(listed, dict) else dict.fromkeys(listed)
    return index, {n: h for n, h in hashes.items() if (out / n).resolve().is_relative_to(out.resolve())}


def holds_report(out: Path) -> bool:
    return out.is_dir() and any((out / name).exists() for name in _read_index(out, "report")[1])


def check_folder(out: Path, names: Iterable[str], kind: str) -> None:
    if out.is_file():
        raise InputError(f"--out must be a folder, and {out} is a file.")
    check_writable(out)
    # A report takes the place of a comparison's page, which has the same name.
    earlier = _read_index(out, "comparison")[1] | _read_index(out, kind)[1]
    for name in (name for name in names if (out / name).exists()):
        if name not in earlier:
            raise InputError(f"{out / name} exists and is not from an earlier {kind}; choose another --out.")
        if (ours := earlier[name]) and _hash((out / name).read_bytes()) not in ours:
            raise InputError(
                f"{out / name} has changed since the last {kind}; move it, or choose another --out."
            )


def write_folder(out: Path, files: Mapping[str, str | bytes], kind: str) -> None:
    check_folder(out, files, kind)
    index, earlier = _read_index(out, kind)
    contents = {n: c.encode(errors="replace") if isinstance(c, str) else c for n, c in files.items()}
    present: Hashes = {name: [_hash(content)] for name, content in contents.items()}

    def write(name: str, content: bytes) -> None:
        with atomic(out / name) as scratch:
            scratch.write_bytes(content)

    def record(hashes: Hashes) -> None:
        write(_INDEX, json.dumps(index | {"format_version": FORMAT_VERSION, kind: hashes}).encode())

    # If this stops halfway, the old contents and the new are both ours.
    either = {
        name: earlier[name] and [*(earlier[name] or ()), _hash(contents[name])]
        for name in earlier
        if name in contents
    }
    record(present | earlier | either)
    for name, content in contents.items():
        write(name, content)
    for name, ours in earlier.items():
        if name not in files and (out / name).is_file() and _hash((out / name).read_bytes()) in (ours or ()):
            (out / name).unlink()
    record(present)
