"""The user's files that a task is made from: its modules, and what it reads as it is built and run."""

import ast
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

import inspect_ai

from inspect_parallax.hashing import digest

_LARGE = 50_000_000
"""The bytes above which a file goes by its size and time, and not by its content."""
_reads: ContextVar[set[str] | None] = ContextVar("reads", default=None)
_written: set[str] = set()


@contextmanager
def recording(reads: set[str] | None) -> Iterator[None]:
    """Add each file that is opened for reading within to `reads`."""
    outer = _reads.get()
    record(reads)
    try:
        yield
    finally:
        _reads.set(outer)


def record(reads: set[str] | None) -> None:
    """The same from here on, in this async task and those that it starts."""
    if reads is not None:
        _listen()
    _reads.set(reads)


@cache
def _listen() -> None:
    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "sqlite3.connect") and (reads := _reads.get()) is not None:
            path, flags = arguments[0], arguments[2] if event == "open" else 0
            if isinstance(path, str | bytes | os.PathLike):
                (_written if flags & (os.O_WRONLY | os.O_RDWR) else reads).add(
                    os.path.abspath(os.fsdecode(path))
                )

    sys.addaudithook(on_event)


def own_files(paths: Iterable[str | Path], folder: Path | None = None) -> set[Path]:
    """Those that are the user's, with the modules that they import. All in the task's `folder` are."""
    found: set[Path] = set()
    waiting = [Path(path) for path in paths if str(path) not in _written]
    while waiting:
        path = waiting.pop()
        with suppress(OSError, ValueError):  # Any text may have been taken for a path.
            file = Path(source_from_cache(path) if path.suffix == ".pyc" else path).resolve()
            if file not in found and file.is_file() and _is_own(file, folder):
                found.add(file)
                waiting += _imported(file) if file.suffix == ".py" else ()
    return found


def _is_own(file: Path, folder: Path | None) -> bool:
    if any(map(file.is_relative_to, _ours())):
        return False
    is_installed = "site-packages" in file.parts or any(map(file.is_relative_to, _not_the_users()))
    if folder and file.is_relative_to(folder) and (not is_installed or "site-packages" in folder.parts):
        return True
    is_cached = file.is_relative_to(Path.home()) and file.relative_to(Path.home()).parts[0].startswith(".")
    return not (is_installed or is_cached)


@cache
def _ours() -> list[Path]:
    """Inspect's and Parallax's own files go by their versions."""
    package = Path(__file__).resolve().parents[1]
    modules = (sys.modules.get(f"inspect_parallax.{name}") for name in ("tasks", "scorers"))
    beside = (Path(folder).resolve() for module in modules if module for folder in module.__path__)
    return [Path(inspect_ai.__file__).resolve().parent, package, (package / "datasets").resolve(), *beside]


@cache
def _not_the_users() -> list[Path]:
    libraries = (sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    system = ("/proc", "/sys", "/dev", "/etc", "/usr/lib", "/usr/share", f"{Path.home()}/Library")
    return [Path(folder).resolve() for folder in (*libraries, *system)]


def _imported(file: Path) -> Iterator[Path]:
    """By its text, since a module that is loaded already, or only later, opens no file now."""
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except SyntaxError:
        return
    for node in (node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)):
        start, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
        for name in filter(None, [start, *(f"{start}.{alias.name}".lstrip(".") for alias in node.names)]):
            beside = file.parents[max(level - 1, 0)].joinpath(*name.split("."))
            if local := [one for one in (beside.with_suffix(".py"), beside / "__init__.py") if one.is_file()]:
                yield from local
            elif not level and (loaded := getattr(sys.modules.get(name), "__file__", None)):
                yield Path(loaded)


def content_hash(file: Path) -> str:
    """The same whichever way its lines end."""
    if not file.is_file():
        return "absent"
    status = file.stat()
    return digest(
        (status.st_size, status.st_mtime) if status.st_size > _LARGE else file.read_bytes().splitlines()
    )
