"""The tasks that the user names, each as a paired task: one of any other kind is reframed."""

import inspect
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from inspect_ai import Task
from inspect_ai.model import get_model

from inspect_parallax.design.benchmark import Benchmark, built_in, declared
from inspect_parallax.errors import InputError
from inspect_parallax.models.internals import with_models
from inspect_parallax.options import names
from inspect_parallax.running.loading import TaskFunction
from inspect_parallax.running.paired.task import PairedTask
from inspect_parallax.running.reframed.task import OPTIONS, split_options
from inspect_parallax.sources.metric_code import offer

TaskSpec = str | Path | Task | Callable[..., Task]


@dataclass(frozen=True)
class NamedTask(TaskFunction):
    @property
    def benchmark(self) -> Benchmark | None:
        """The declaration that has the task's name, or else the only one in its file."""
        beside = {b for b in inspect.unwrap(self.function).__globals__.values() if isinstance(b, Benchmark)}
        if len(beside) == 1:
            return beside.pop()
        is_ours = self.file is None or any(b.name == self.name for b in beside) or self._imports_it()
        return declared(self.name) if is_ours else None

    def _imports_it(self) -> bool:
        """A file that only shares its task's name with a benchmark is not that benchmark."""
        found = declared(self.name)
        return found is not None and found.item in inspect.unwrap(self.function).__globals__.values()

    def may_take(self, option: str) -> bool:
        """Only building a task tells whether it will be reframed, and so take the options of that too."""
        if self.takes(option) or self.benchmark:
            return self.takes(option)
        parameters = inspect.signature(self.function).parameters.values()
        takes_any = any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters)
        return option.removeprefix("parallax_") in OPTIONS or (takes_any and "." not in option)

    def build(self, if_reframed: dict[str, Any] | None = None, /, **arguments: Any) -> PairedTask:
        """`if_reframed` holds defaults for the options of `reframe`."""
        ours: dict[str, Any]
        if self.benchmark:
            own, ours, task = arguments, {}, self.create(**arguments)
        else:
            own, ours = split_options(self, arguments)
            task = self.create_repeatably(ours.get("seed", 0), own)
        if not isinstance(task, PairedTask):
            (reframe,) = TaskFunction.find("reframe")
            reframed = reframe.create(task=task, **(if_reframed or {}) | ours)
            assert isinstance(reframed, PairedTask)
            return reframed
        if unused := set(ours) - set(own):
            raise InputError(f"{self.name} is a paired task already, and has no option {min(unused)}.")
        return task


@dataclass(frozen=True)
class _BuiltTask(NamedTask):
    @property
    def benchmark(self) -> None:
        return None


def find_tasks(specs: Sequence[TaskSpec] = ()) -> list[NamedTask]:
    """With none given, the built-in ones."""
    found: dict[str, NamedTask] = {}
    for spec in specs or [benchmark.name for benchmark in built_in()]:
        for task in _named(spec):
            first = found.setdefault(task.name, task)
            if first.file != task.file or (first.function is not task.function and not task.file):
                raise InputError(f"Two of the tasks are named {task.name}; run them one after the other.")
    return list(found.values())


def load_code(specs: Sequence[TaskSpec]) -> None:
    """Import what the user named, so that logs find their benchmarks, metrics and reducers."""
    tasks = [task for spec in specs for task in _named(spec) if not task.benchmark]
    offer([partial(with_models, get_model("none/none"), {}, task.create) for task in tasks])


def _named(spec: TaskSpec) -> Sequence[NamedTask]:
    if isinstance(spec, Task):
        name = spec.manifest.design.name if isinstance(spec, PairedTask) else spec.name.rpartition("/")[2]
        # A run amends its task, and each model has its own.
        return [_BuiltTask(name, lambda: copy(spec))]
    if callable(spec):
        return [NamedTask(spec.__name__, spec)]
    parts = names("--tasks", spec) if isinstance(spec, str) else [str(spec)]
    return [task for part in parts for task in NamedTask.find(part)]
