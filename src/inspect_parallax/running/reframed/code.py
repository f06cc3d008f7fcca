"""The source files behind a reframed task, so that an edit to one is seen."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import inspect_ai
from inspect_ai import Task
from inspect_ai.tool import ToolDef
from inspect_ai.util import registry_info

from inspect_parallax.hashing import digest
from inspect_parallax.models.internals import is_registry_object, registry_lookup

# Inspect's and Parallax's own code goes by its version.
_LIBRARIES = (Path(inspect.getfile(inspect_ai)).resolve().parent, Path(__file__).resolve().parents[2])
_STEPS = ("solver", "scorer", "agent", "tool")


def code_hash(task: Task) -> str | None:
    """Of the files' contents alone, so that it is the same wherever they lie."""
    function: Any = registry_lookup("task", registry_info(task).name) if is_registry_object(task) else None
    own = _file(function)
    # Another task's file may have registered the same name since.
    names = getattr(inspect.unwrap(function), "__globals__", {}).values() if function else ()
    makers = {_key(one): one for one in names if inspect.isfunction(one) and is_registry_object(one)}
    found: set[Path | None] = set()
    for step in _steps([task.setup, task.solver, task.scorer]):
        # Its maker counts too, since that may return one of Inspect's steps with settings of its own.
        found |= {_file(step), _file(makers.get(_key(step)) or registry_lookup(*_key(step)))}
    others = [
        file for file in found if file and file != own and not any(map(file.is_relative_to, _LIBRARIES))
    ]
    contents = [own.read_bytes().splitlines()] if own else []
    hashes = sorted(digest(file.read_bytes().splitlines()) for file in others)
    return digest(*contents, *hashes) if own or others else None


def _key(step: object) -> tuple[Any, str]:
    info = registry_info(step)
    return info.type, info.name


def _file(code: Any) -> Path | None:
    with suppress(TypeError, OSError):
        file = Path(inspect.getfile(inspect.unwrap(code) if inspect.isroutine(code) else type(code)))
        return file.resolve() if file.is_file() else None
    return None


def _steps(roots: list[Any]) -> Iterator[Any]:
    """With those that another holds, as a chain holds solvers, an agent its tools, or a vote its scorers."""
    waiting, seen = list(roots), set()
    while waiting:
        part = waiting.pop()
        is_holder = callable(part) or isinstance(part, list | tuple | dict | ToolDef)
        if not is_holder or isinstance(part, type) or id(part) in seen:
            continue
        seen.add(id(part))
        if is_registry_object(part) and registry_info(part).type in _STEPS:
            yield part
        if isinstance(part, list | tuple | dict):
            waiting += part.values() if isinstance(part, dict) else part
            continue
        waiting += getattr(part, "__dict__", {}).values()
        waiting += [part.func, part.args, part.keywords] if isinstance(part, partial) else []
        for cell in part.__closure__ or () if inspect.isfunction(part) else ():
            with suppress(ValueError):  # A variable that was never set.
                waiting.append(cell.cell_contents)
