"""Trial calls, so that a wrong key or name stops a run before it starts."""

import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from inspect_ai import Task, eval
from inspect_ai.model import GenerateConfig, Model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from inspect_parallax.answers.probability import readout_obstacle
from inspect_parallax.models.calls import check_model, is_local, trial_config
from inspect_parallax.running.paired.task import PairedTask

T = TypeVar("T")


def in_context(
    model: Model,
    roles: Mapping[str, Any],
    call: Callable[[], Awaitable[T]],
    config: GenerateConfig | None = None,
) -> T:
    """Run `call` inside a throwaway eval, with the model, roles and settings of the real one."""
    results: list[T | Exception] = []

    @solver
    def trial() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            try:
                results.append(await call())
            except Exception as error:
                results.append(error)
            return state

        return solve

    with tempfile.TemporaryDirectory() as folder:
        quiet: dict[str, Any] = {"display": "none", "log_realtime": False, "ctl_server": False}
        task = Task(solver=trial(), config=(config or GenerateConfig()).merge(trial_config(model)))
        eval(task, model=model, model_roles=dict(roles) or None, log_dir=folder, **quiet)
    if not results:
        raise KeyboardInterrupt
    if isinstance(results[0], Exception):
        raise results[0]
    return results[0]


async def gives_probabilities(model: Model) -> bool:
    """Whether the probability readout can work: there are log-probabilities, and no reasoning comes first."""
    try:
        return await readout_obstacle(model, trial_config(model)) is None
    except Exception:
        return False


def try_out(
    model: Model, roles: Mapping[str, Model], tasks: Sequence[PairedTask], config: GenerateConfig
) -> None:
    """One call for each kind of real one. A reframed task's calls are its own, and get no seed."""
    asking = [task for task in tasks if any(prompt.turns for prompt in task.prompts.values())]
    kinds = {(task.config.model_dump_json(), not task.manifest.design.own_task): task for task in asking}
    for (_, seeded), task in kinds.items() if not is_local(model) else ():
        in_context(model, roles, partial(check_model, model, seeded), task.config.merge(config))
