"""Trial calls, so that a wrong key or name stops a run before it starts."""

import operator
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, TypeVar

from inspect_ai import Task, eval
from inspect_ai.model import ChatMessage, ChatMessageSystem, ChatMessageUser, GenerateConfig, Model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from inspect_parallax.analysis.causes import LONGER_BY
from inspect_parallax.answers.probability import readout_obstacle
from inspect_parallax.errors import InputError, one_line
from inspect_parallax.models.calls import call_model, check_model, is_local, trial_config
from inspect_parallax.running.paired.task import CONTEXTS_KEY, PairedTask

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
    if alike := next(filter(_has_like_systems, asking), None):
        in_context(model, roles, partial(_check_system_arrives, model), alike.config.merge(config))


def _has_like_systems(task: PairedTask) -> bool:
    """Two system messages of about one length, whose loss the replies' token counts could not show."""
    contexts = (task.metadata or {}).get(CONTEXTS_KEY, {})
    pairs = task.manifest.design.pairs if contexts else ()
    systems = {name: {one.get("system", "") for one in wordings} for name, wordings in contexts.items()}
    for first, second in (both for a, b in pairs for both in product(systems[a], systems[b])):
        gaps = abs(len(first.split()) - len(second.split())), abs(len(first) - len(second))
        if first and second and first != second and any(map(operator.lt, gaps, LONGER_BY)):
            return True
    return False


async def _check_system_arrives(model: Model) -> None:
    async def tokens(*messages: ChatMessage) -> int:
        usage = (await call_model(model, list(messages), trial_config(model))).usage
        return usage.input_tokens if usage else 0

    question, more = "Say OK.", "This is a trial call, and any short reply will do."
    try:
        bare = await tokens(ChatMessageUser(content=question))
        is_lost = bare == await tokens(ChatMessageSystem(content=more), ChatMessageUser(content=question))
        # A stand-in for a model may report one count whatever it is sent.
        is_lost = is_lost and bare < await tokens(ChatMessageUser(content=f"{more} {question}"))
    except Exception as error:
        raise InputError(f"Model {model} can't be called with a system message: {one_line(error)}") from error
    if is_lost:
        raise InputError(
            f"{model} counts as many tokens with a system message as without, so its chat template drops it. "
            "Put the contexts' text under `before`."
        )
