"""All the texts that a task's solver could put in a request, without running it."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType
from typing import Any

from inspect_ai import Task
from inspect_ai.tool import ToolDef

from inspect_parallax.errors import InputError
from inspect_parallax.models.internals import is_registry_object, registry_params
from inspect_parallax.options import read_text
from inspect_parallax.running.reframed.code import files_of

_MOST_PARTS = 20_000


def texts_of_task(task: Task) -> list[str]:
    """It errs towards too many. One that no request then holds is caught as the run starts."""
    texts = list(_texts([task.setup, task.solver, task.config.system_message]))
    for file in (file for file in files_of(task) if file.suffix.lower() in (".txt", ".md", ".j2", ".jinja")):
        with suppress(InputError):
            texts.append(read_text(file))
    # A template doubles the braces that it sends.
    return [*texts, *(text.replace("{{", "{").replace("}}", "}") for text in texts if "{{" in text)]


def _texts(roots: list[Any]) -> Iterator[str]:
    waiting = list(roots)
    seen: dict[int, Any] = {}
    while waiting and len(seen) < _MOST_PARTS:
        if id(part := waiting.pop(0)) in seen or isinstance(part, type) or inspect.ismodule(part):
            continue
        seen[id(part)] = part
        if isinstance(part, str):
            yield part
        elif isinstance(part, dict):
            waiting += part.values()
        elif isinstance(part, list | tuple | set):
            waiting += part
        elif isinstance(part, CodeType):
            waiting += part.co_consts
        else:
            waiting += _held_by(part)


def _held_by(part: Any) -> Iterator[Any]:
    if is_registry_object(part):
        with suppress(Exception):  # Most steps are no tools, and some have no recorded options.
            yield registry_params(part)
            yield vars(ToolDef(part))
    if isinstance(part, partial):
        yield from (part.func, part.args, part.keywords)
    if inspect.isfunction(part):
        yield from (part.__code__, part.__defaults__, part.__kwdefaults__)
        for cell in part.__closure__ or ():
            with suppress(ValueError):  # A variable that was never set.
                yield cell.cell_contents
        for value in (part.__globals__.get(name) for name in part.__code__.co_names):
            is_beside = getattr(value, "__module__", None) == part.__module__
            if inspect.ismodule(value):
                yield [getattr(value, name, None) for name in part.__code__.co_names if name.isupper()]
            elif is_beside or not callable(value):
                yield value
    yield getattr(part, "__dict__", None)
