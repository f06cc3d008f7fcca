"""The tasks that a preset and the user's options make."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from inspect_ai.model import Model, get_model
from inspect_ai.scorer import ScoreReducer

from inspect_parallax.design.benchmark import PRESETS
from inspect_parallax.errors import InputError
from inspect_parallax.models.internals import with_models
from inspect_parallax.options import OneOrMore, flag, one_of, several, whole_number
from inspect_parallax.running.named_tasks import NamedTask, TaskSpec, find_tasks
from inspect_parallax.running.paired.task import PairedTask
from inspect_parallax.sources.metric_code import remember_reducers
from inspect_parallax.sources.values import Scale

# Every task can be given these, whether or not its function has them.
_CORE_OPTIONS = ("epochs", "shard")
_QUICK_ITEMS = 8


@dataclass(frozen=True)
class TaskSelection:
    """What to run. The option `TASK.items` is for that task, and `items` for every task that takes it."""

    preset: str = "paper"
    tasks: Sequence[NamedTask] = field(default_factory=find_tasks)
    options: Mapping[str, Any] = field(default_factory=dict)
    until_decided: bool = False
    """Each task draws on its largest set, whatever the preset."""
    reducers: list[ScoreReducer] | None = None
    """In place of a user's own tasks' reducers."""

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

    def given(self, task: NamedTask) -> dict[str, Any]:
        shared = {key: value for key, value in self.options.items() if _takes(task, key)}
        own = f"{task.name}."
        return shared | {key.removeprefix(own): v for key, v in self.options.items() if key.startswith(own)}

    def build(
        self,
        task: NamedTask,
        model: Model | None = None,
        roles: Mapping[str, Model] | None = None,
        /,
        **defaults: Any,
    ) -> PairedTask:
        """A task may ask for its models while it is built. Where none will be called, a stand-in does."""
        return with_models(model or get_model("none/none"), roles or {}, lambda: self._build(task, defaults))

    def _build(self, task: NamedTask, defaults: Mapping[str, Any]) -> PairedTask:
        given = (_largest(task) if self.until_decided else {}) | dict(defaults) | self.given(task)
        arguments = self._preset(task, given) | given
        left = {name: arguments.pop(name, None) for name in _CORE_OPTIONS if not task.takes(name)}
        built = task.build({"items": _QUICK_ITEMS} if self.preset == "quick" else {}, **arguments)
        if left.get("epochs") is not None:
            built.epochs = whole_number("epochs", left["epochs"], 1)
        if self.reducers is not None and built.manifest.design.own_task:
            built.epochs_reducer = self.reducers
            remember_reducers(built.manifest.design.name, self.reducers)
        if left.get("shard") is not None:
            built.keep_shard(left["shard"])
        return built

    def _preset(self, task: NamedTask, given: Mapping[str, Any]) -> dict[str, Any]:
        """Where the preset differs from the task's own defaults."""
        preset = task.benchmark.presets.get(self.preset) if task.benchmark else None
        if preset is None:
            return {"items": _QUICK_ITEMS} if self.preset == "quick" and task.takes("items") else {}
        return dict(preset(given) if callable(preset) else preset)


def select_tasks(
    tasks: OneOrMore[TaskSpec],
    preset: str,
    task_args: Mapping[str, Any] | None,
    until_decided: bool,
    usual_judges: Sequence[str] | None = None,
    **flags: Any,
) -> TaskSelection:
    """`flags` are the task options that have a keyword of their own, such as `judges`."""
    chosen, options = find_tasks(several(tasks)), dict(task_args or {})
    for key in [key for key in options if key.endswith("until_decided")]:
        until_decided |= flag(key, options.pop(key))
    if not flags.get("judges") and any(task.takes("judges") for task in chosen):
        flags["judges"] = usual_judges
    given = {
        key: ",".join(v) if isinstance(v, tuple | list) else v for key, v in flags.items() if v or v == 0
    }
    if until_decided and any(key.rpartition(".")[2] == "shard" for key in given | options):
        raise InputError(
            "--until-decided and the caps can't be split into shards: each look needs all replies so far."
        )
    return TaskSelection(preset, chosen, given | options, until_decided)


def _largest(task: NamedTask) -> dict[str, Any]:
    benchmark = task.benchmark if task.takes("dataset") else None
    return (
        ({} if task.takes("epochs") else {"epochs": None})
        | ({"items": None} if task.takes("items") else {})
        | ({"dataset": benchmark.usual_set(True)} if benchmark and benchmark.sets else {})
    )


def _takes(task: NamedTask, option: str) -> bool:
    return option in _CORE_OPTIONS or task.may_take(option)
