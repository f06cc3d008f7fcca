"""A task's function, by what the user calls it: a built-in name, FILE.py, FILE.py@name or package/name."""

import inspect
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from inspect_ai import Task

from inspect_parallax.design.benchmark import PACKAGE, built_in
from inspect_parallax.errors import InputError, one_line
from inspect_parallax.models.internals import (
    PrerequisiteError,
    beside_task_file,
    load_file_tasks,
    parse_decorators,
    pin_run_dir,
    registry_lookup,
    seeded_choice_shuffles,
)
from inspect_parallax.options import user_file, whole_number
from inspect_parallax.running.task_files import own_files, recording

BUILT_FROM = "_parallax_built_from"
"""A task's attribute: the user's files that were read to build it."""
_read_on_import: defaultdict[Path, set[str]] = defaultdict(set)
"""By task file. It is kept, since a module's top level and its caches read a file only once."""


@dataclass(frozen=True)
class TaskFunction:
    name: str
    function: Callable[..., Task]
    file: Path | None = None

    @classmethod
    def find(cls, spec: str) -> list[Self]:
        path, _, name = spec.rpartition("@") if ".py@" in spec else (spec, "", "")
        if not path.endswith(".py"):
            function = _registered(spec) if "/" in spec else _built_in(spec)
            if function is None:
                known = ", ".join(benchmark.name for benchmark in built_in())
                raise InputError(
                    f"A task is one of {known}, a FILE.py or an installed package/name, not {spec!r}."
                )
            return [cls(spec.rpartition("/")[2], function)]

        file = user_file("A task", path).resolve()
        try:
            with beside_task_file(file), recording(_read_on_import[file]):
                load_file_tasks(file)
        except PrerequisiteError:
            raise
        except Exception as error:
            raise InputError(f"{path} can't be loaded: {type(error).__name__}: {one_line(error)}") from error
        names = [found for found, _ in parse_decorators(file, "task")]
        if not names or (name and name not in names):
            raise InputError(
                f"{path} has no @task {name or 'function'}; it has {', '.join(names) or 'none'}."
            )
        return [cls(n, function, file) for n in ([name] if name else names) if (function := _registered(n))]

    def takes(self, option: str) -> bool:
        return option in inspect.signature(self.function).parameters

    def create(self, **arguments: Any) -> Task:
        try:
            inspect.signature(self.function).bind(**arguments)
        except TypeError as error:
            raise InputError(f"{self.name}: {error}; give task options as -T NAME=VALUE.") from error
        source = getattr(inspect.getmodule(inspect.unwrap(self.function)), "__file__", None)
        file = self.file or (Path(source).resolve() if source else None)
        if file is None or not own_files([file], file.parent):
            return self.function(**arguments)
        with (
            beside_task_file(file) if self.file else nullcontext(),
            recording(reads := _read_on_import[file]),
        ):
            task = self.function(**arguments)
        setattr(task, BUILT_FROM, own_files([file, *reads], file.parent))
        return task

    def create_repeatably(self, seed: int, arguments: dict[str, Any]) -> Task:
        """A task of any kind, with the same shuffles in every shard and every time that it is resumed."""
        try:
            with _seeded(whole_number("seed", seed, 0)):
                task = self.create(**arguments)
        except PrerequisiteError:
            raise
        except Exception as error:
            raise InputError(
                f"{self.name} can't be built: {type(error).__name__}: {one_line(error)}"
            ) from error
        if self.file:
            pin_run_dir(task, str(self.file.parent))
        return task


def _built_in(name: str) -> Any:
    """Inspect leaves the package out of a task's name when Python runs in the package's own checkout."""
    found = _registered(f"{PACKAGE}/{name}") or _registered(name)
    return found if found and found.__module__.startswith(f"{PACKAGE}.") else None


def _registered(name: str) -> Any:
    return registry_lookup("task", name)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    import numpy as np

    states = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    try:
        with seeded_choice_shuffles(seed):
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
