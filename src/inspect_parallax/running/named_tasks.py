"""The tasks that the user names, each as a paired task: one of any other kind is reframed."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from inspect_parallax.design.benchmark import Benchmark, built_in, declared
from inspect_parallax.errors import InputError
from inspect_parallax.running.loading import TaskFunction
from inspect_parallax.running.paired.task import PairedTask
from inspect_parallax.running.reframed.task import OPTIONS, split_options


@dataclass(frozen=True)
class Source(TaskFunction):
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


def find_tasks(specs: Sequence[str] = ()) -> list[Source]:
    """With no name given, the built-in ones."""
    found: dict[str, Source] = {}
    for spec in specs or [benchmark.name for benchmark in built_in()]:
        for source in Source.find(spec):
            if found.setdefault(source.name, source).file != source.file:
                raise InputError(f"Two of the tasks are named {source.name}; run them one after the other.")
    return list(found.values())
