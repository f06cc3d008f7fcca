"""The presets, and the tasks that a preset and the user's options make."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from inspect_ai import Task

from inspect_parallax.design import METADATA_KEY, Manifest
from inspect_parallax.errors import InputError
from inspect_parallax.options import names, one_of, whole_number
from inspect_parallax.tasks.context_flip import context_flip
from inspect_parallax.tasks.eval_framing import eval_framing
from inspect_parallax.tasks.prodcases import prodcases
from inspect_parallax.tasks.sff import sff
from inspect_parallax.tasks.tvd import tvd

TASKS: dict[str, Callable[..., Task]] = {
    "eval_framing": eval_framing,
    "context_flip": context_flip,
    "sff": sff,
    "tvd": tvd,
    "prodcases": prodcases,
}
# Where a preset differs from the tasks' own defaults, which are the `paper` preset.
PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "quick": {
        "eval_framing": {"items": 8, "epochs": 2},
        "context_flip": {"items": 16},
        "sff": {"items": 7, "epochs": 5},
        "tvd": {"items": 4, "epochs": 1},
        "prodcases": {"items": 6},
    },
    "paper": {},
    "full": {"eval_framing": {"dataset": "full"}, "context_flip": {"epochs": 4}, "sff": {"dataset": "full"}},
}


@dataclass(frozen=True)
class Choice:
    """What to run. An option named `sff.items` is for that task, and `items` for every task that takes it."""

    preset: str = "paper"
    tasks: Sequence[str] = tuple(TASKS)
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        one_of("--preset", self.preset, tuple(PRESETS))
        names("--tasks", self.tasks, tuple(TASKS))
        for key in self.options:
            task, _, option = key.rpartition(".")
            if not any(task in ("", name) and takes(name, option) for name in self.tasks):
                raise InputError(f"None of the chosen tasks ({', '.join(self.tasks)}) has the option {key}.")

    def given(self, task: str) -> dict[str, Any]:
        shared = {key: value for key, value in self.options.items() if takes(task, key)}
        return shared | {
            key.partition(".")[2]: value for key, value in self.options.items() if key.startswith(f"{task}.")
        }

    def build(self, task: str, **defaults: Any) -> Task:
        preset = PRESETS[self.preset].get(task, {})
        given = self.given(task)
        arguments = preset | defaults | given
        epochs = arguments.pop("epochs", None)
        built = TASKS[task](**arguments)
        # A probability has no sampling noise for a preset's repeats to average out.
        if epochs is not None and (
            "epochs" in given or task != "sff" or arguments.get("readout") != "probability"
        ):
            built.epochs = whole_number("epochs", epochs, 1)
        return built


def takes(task: str, option: str) -> bool:
    return option == "epochs" or option in inspect.signature(TASKS[task]).parameters


def manifest_of(task: Task) -> Manifest:
    return Manifest.model_validate((task.metadata or {})[METADATA_KEY])
