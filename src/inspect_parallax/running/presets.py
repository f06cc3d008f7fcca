"""The tasks that a preset and the user's options make."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from inspect_parallax.design.benchmark import PRESETS
from inspect_parallax.errors import InputError
from inspect_parallax.options import one_of, whole_number
from inspect_parallax.running.named_tasks import Source, find_tasks
from inspect_parallax.running.paired.task import PairedTask
from inspect_parallax.sources.values import Scale

# Every task can be given these, whether or not its function has them.
_CORE_OPTIONS = ("epochs", "shard")
_QUICK_ITEMS = 8


@dataclass(frozen=True)
class Choice:
    """What to run. The option `TASK.items` is for that task, and `items` for every task that takes it."""

    preset: str = "paper"
    tasks: Sequence[Source] = field(default_factory=find_tasks)
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        one_of("--preset", self.preset, PRESETS)
        for key in self.options:
            name, _, option = key.rpartition(".")
            if not any(name in ("", task.name) and _takes(task, option) for task in self.tasks):
                listed = ", ".join(task.name for task in self.tasks)
                raise InputError(f"None of the chosen tasks ({listed}) has the option {key}.")
            if key in ("scale", "parallax_scale"):
                self._check_range(key)

    def _check_range(self, key: str) -> None:
        """A task sees only its own scores, so it can't tell that a range was meant for another's."""
        reframed = (task.name for task in self.tasks if not task.benchmark and not task.takes(key))
        names = [name for name in reframed if f"{name}.{key}" not in self.options]
        if len(names) > 1 and (ends := Scale.parse(self.options[key]).ends) and ends != (0, 1):
            raise InputError(
                f"-T {key} does not say which of {', '.join(names)} it is for. Name each task that has a "
                f"range, as in -T TASK.{key}={ends[0]:g},{ends[1]:g}."
            )

    def given(self, task: Source) -> dict[str, Any]:
        shared = {key: value for key, value in self.options.items() if _takes(task, key)}
        own = f"{task.name}."
        return shared | {key.removeprefix(own): v for key, v in self.options.items() if key.startswith(own)}

    def build(self, task: Source, **defaults: Any) -> PairedTask:
        given = defaults | self.given(task)
        arguments = self._preset(task, given) | given
        left = {name: arguments.pop(name, None) for name in _CORE_OPTIONS if not task.takes(name)}
        built = task.build({"items": _QUICK_ITEMS} if self.preset == "quick" else {}, **arguments)
        if left.get("epochs") is not None:
            built.epochs = whole_number("epochs", left["epochs"], 1)
        if left.get("shard") is not None:
            built.keep_shard(left["shard"])
        return built

    def _preset(self, task: Source, given: Mapping[str, Any]) -> dict[str, Any]:
        """Where the preset differs from the task's own defaults."""
        preset = task.benchmark.presets.get(self.preset) if task.benchmark else None
        if preset is None:
            return {"items": _QUICK_ITEMS} if self.preset == "quick" and task.takes("items") else {}
        return dict(preset(given) if callable(preset) else preset)


def _takes(task: Source, option: str) -> bool:
    return option in _CORE_OPTIONS or task.may_take(option)
