"""Checks of task options, which Inspect hands over as whatever YAML made of them."""

import codecs
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO, TypeAlias, TypeVar

from bs4 import UnicodeDammit

from inspect_parallax.errors import InputError
from inspect_parallax.models.internals import user_directory

Names = str | Sequence[str]
One = TypeVar("One")
OneOrMore: TypeAlias = One | Sequence[One]

MAX_FILE_BYTES = 200_000_000
_ENCODINGS = ("utf-8", "utf-16le", "utf-16be", "windows-1252")
_EMPTY_FILES = (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def names(option: str, value: Names, allowed: Sequence[str] | None = None) -> list[str]:
    """A list option, given as a list or as one string with commas."""
    parts = value.split(",") if isinstance(value, str) else value
    if not isinstance(parts, Sequence) or not all(isinstance(part, str) for part in parts):
        raise InputError(f"{option} must be a name or a list of names, not {value!r}.")
    found = list(dict.fromkeys(part.strip() for part in parts if part.strip()))
    if not found:
        raise InputError(f"{option} is empty.")
    return found if allowed is None else [one_of(option, name, allowed) for name in found]


def one_of(option: str, value: str, allowed: Sequence[str]) -> str:
    if value not in allowed:
        raise InputError(f"{option} must be one of {', '.join(allowed)}, not {value!r}.")
    return value


def whole_number(option: str, value: int, minimum: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < minimum:
        raise InputError(f"{option} must be a whole number of at least {minimum}, not {value!r}.")
    return value


def flag(option: str, value: bool) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{option} must be true or false, not {value!r}.")
    return value


def user_file(option: str, value: str | Path) -> Path:
    """An existing file, found from where the user stood."""
    if not isinstance(value, str | Path):
        raise InputError(f"{option} must be a file's path (without commas), not {value!r}.")
    path = user_directory() / Path(value).expanduser()
    if len(str(value)) > 1000 or not path.is_file():
        raise InputError(f"{option} must be a file, and there is none at {path}.")
    check_size(path, path.stat().st_size)
    return path


def check_size(source: object, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{source} holds {size / 1e6:,.0f} MB unpacked; the limit is 200 MB a file.")


def open_text(path: Path) -> TextIO:
    """A user's text file, past its byte-order mark, to be read a line at a time."""
    data = path.read_bytes()
    if data in _EMPTY_FILES:
        return io.StringIO()
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if decoded.original_encoding not in _ENCODINGS:
        raise InputError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text; save it as UTF-8.")
    if (place := text.find("\0")) >= 0:
        raise InputError(
            f"{path}, line {line_at(text, place)}: holds a NUL character. The file is damaged, is not text, "
            "or is UTF-16 without its byte-order mark; save it as UTF-8."
        )
    file = path.open("rb")
    file.seek(len(data) - len(decoded.detector.markup))
    return io.TextIOWrapper(file, decoded.original_encoding, errors="replace")


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


def line_at(text: str, place: int) -> int:
    return text.count("\n", 0, place) + 1


def text_option(option: str, value: str | Path) -> str:
    """Free text comes from a file, because Inspect splits a -T value at commas."""
    path = user_file(option, value)
    text = read_text(path).strip()
    if not text:
        raise InputError(f"{option}: {path} is empty.")
    return text


def several(given: Any) -> list[Any]:
    """Where a list is expected, one name or path will do."""
    return list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given]
