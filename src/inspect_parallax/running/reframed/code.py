"""The files behind a reframed task, so that an edit to one is seen."""

import inspect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from inspect_ai import Task
from inspect_ai.tool import ToolDef
from inspect_ai.util import registry_info

from inspect_parallax.contexts.context import messages_of
from inspect_parallax.hashing import digest
from inspect_parallax.models.internals import (
    is_registry_object,
    registry_lookup,
    registry_params,
    task_run_dir,
    user_directory,
)
from inspect_parallax.running.loading import BUILT_FROM
from inspect_parallax.running.task_files import content_hash, own_files

_LONGEST_PATH = 1000
_STEPS = ("solver", "scorer", "agent", "tool")


def files_of(task: Task) -> set[Path]:
    """Its code and what that read, and the files that its steps, samples and sandboxes name."""
    function: Any = registry_lookup("task", registry_info(task).name) if is_registry_object(task) else None
    own = _file(function)
    # Another task's file may have registered the same name since.
    names = getattr(inspect.unwrap(function), "__globals__", {}).values() if function else ()
    makers = {_key(one): one for one in names if inspect.isfunction(one) and is_registry_object(one)}
    found: set[Path | None] = set()
    named: list[Any] = [getattr(task.sandbox, "config", None)]
    for step in _steps([task.setup, task.solver, task.scorer]):
        # Its maker counts too, since that may return one of Inspect's steps with settings of its own.
        found |= {_file(step), _file(makers.get(_key(step)) or registry_lookup(*_key(step)))}
        with suppress(ValueError):  # A step that was not made by its decorated function has none.
            named += registry_params(step).values()
    for sample in task.dataset:
        parts = (part for m in messages_of(sample) if not isinstance(m.content, str) for part in m.content)
        named += [*(sample.files or {}).values(), sample.setup, getattr(sample.sandbox, "config", None)]
        named += [getattr(part, part.type, None) for part in parts if part.type != "text"]
    folder = Path(task_run_dir(task, str(user_directory())))
    paths = {folder / name for name in named if isinstance(name, str) and 0 < len(name) < _LONGEST_PATH}
    code = set(filter(None, [own, *found]))
    return {*getattr(task, BUILT_FROM, ()), *own_files(paths)}.union(
        *(own_files([f], f.parent) for f in code)
    )


def code_hash(files: Iterable[Path]) -> str | None:
    """Of the files' contents alone, so that it is the same wherever they lie."""
    return digest(*hashes) if (hashes := sorted(map(content_hash, files))) else None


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
