"""All that Parallax takes from Inspect's private modules, so that an upgrade has one place to mend."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from copy import copy
from functools import cache, wraps
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol, TypeVar

from inspect_ai import Task
from inspect_ai.dataset import MemoryDataset
from inspect_ai.log import EvalLog, list_eval_logs
from inspect_ai.model import (
    ChatMessage,
    GenerateConfig,
    Model,
    ModelInfo,
    ModelOutput,
    ModelUsage,
    get_model,
    model_roles,
)
from inspect_ai.scorer import Scorer
from inspect_ai.solver import TaskState
from inspect_ai.tool import ToolInfo
from inspect_ai.util import registry_info


def _unsupported(what: object) -> str:
    return (
        f"Parallax does not work with Inspect {version('inspect-ai')} ({what}). Upgrade Parallax, or "
        "install the Inspect of its constraints.txt."
    )


try:
    from inspect_ai._eval.loader import (
        create_file_tasks,
        create_tasks,
        load_file_tasks,
        resolve_task_args,
        resolve_task_sandbox,
    )
    from inspect_ai._eval.task.constants import TASK_RUN_DIR_ATTR
    from inspect_ai._eval.task.results import call_metric, is_metric_deprecated, reduce_scores
    from inspect_ai._eval.task.task import PreviousTask
    from inspect_ai._eval.task.util import task_run_dir
    from inspect_ai._util.decorator import parse_decorators
    from inspect_ai._util.dotenv import init_dotenv
    from inspect_ai._util.entrypoints import ensure_entry_points
    from inspect_ai._util.error import PrerequisiteError
    from inspect_ai._util.path import chdir_python
    from inspect_ai._util.registry import (
        _registry_get,
        is_registry_object,
        registry_lookup,
        registry_params,
        registry_unqualified_name,
        set_registry_info,
    )
    from inspect_ai.log._samples import active_model_event_call
    from inspect_ai.model._generate_config import active_generate_config
    from inspect_ai.model._model import active_model, init_active_model, init_model_roles, model_usage_cost
    from inspect_ai.model._model_info import _get_model_info_direct
    from inspect_ai.scorer._metric import metric_scores
    from inspect_ai.scorer._reducer.registry import create_reducers, reducer_log_name
    from inspect_ai.scorer._score import init_scoring_context
    from inspect_ai.scorer._scorer import SCORER_METRICS, scorer_metrics, unique_scorer_name
    from inspect_ai.solver._chain import unroll
    from inspect_ai.util._limit import record_model_cost, record_model_usage
except ImportError as error:
    raise ImportError(_unsupported(error)) from error

_PATCHED = {
    Model: ("_prepare_input", "_resolve_config", "_set_role", "compact"),
    ModelOutput: ("_rejection",),
    TaskState: ("_sample_id",),
    MemoryDataset: ("shuffle_choices",),
}
"""The attributes of Inspect's classes that this package sets or overrides."""


def check_patched_names() -> None:
    for owner, names in _PATCHED.items():
        known = {*dir(owner), *getattr(owner, "__private_attributes__", ()), *_assigned(owner)}
        if absent := [name for name in names if name not in known]:
            raise ImportError(_unsupported(f"its {owner.__name__} has no {absent[0]}"))
    # `_Roles` reads these from the frame that calls it.
    if absent := [
        name for name in ("model", "default", "required") if name not in get_model.__code__.co_varnames
    ]:
        raise ImportError(_unsupported(f"its get_model has no {absent[0]}"))


def _assigned(owner: Any) -> tuple[str, ...]:
    return tuple(owner.__init__.__code__.co_names)


check_patched_names()

__all__ = [
    "call_metric",
    "is_metric_deprecated",
    "create_reducers",
    "metric_scores",
    "model_usage_cost",
    "reduce_scores",
    "reducer_log_name",
    "PrerequisiteError",
    "active_generate_config",
    "active_model",
    "active_model_event_call",
    "beside_task_file",
    "command_line",
    "ensure_entry_points",
    "init_dotenv",
    "init_scoring_context",
    "is_registry_object",
    "load_file_tasks",
    "parse_decorators",
    "registry_lookup",
    "registry_params",
    "registry_unqualified_name",
    "scorer_metrics",
    "task_run_dir",
    "unique_scorer_name",
    "unroll",
    "user_directory",
]

Built = TypeVar("Built")
_stood_in: ContextVar[Path | None] = ContextVar("user_directory", default=None)


@contextmanager
def beside_task_file(file: Path) -> Iterator[None]:
    """Build a task in its file's folder, as Inspect does, without forgetting where the user stood."""
    token = _stood_in.set(user_directory())
    try:
        with chdir_python(str(file.parent)):
            yield
    finally:
        _stood_in.reset(token)


def user_directory() -> Path:
    """Where the user stood. Inspect leaves for a task file's folder, and only its loader knows from where."""
    if stood_in := _stood_in.get():
        return stood_in
    frame, has_left = inspect.currentframe(), False
    while frame is not None:
        has_left |= frame.f_code is create_file_tasks.__code__
        if frame.f_code is create_tasks.__code__:
            if not isinstance(frame.f_locals.get("root_dir"), Path):
                raise PrerequisiteError(_unsupported("its loader no longer says where the user stood"))
            return Path(frame.f_locals["root_dir"])
        frame = frame.f_back
    if has_left:
        raise PrerequisiteError(_unsupported("it loaded a task file in a way that hides the user's folder"))
    return Path.cwd()


def command_line() -> Any:
    """The module of `inspect eval-set`, which is slow to import."""
    from inspect_ai._cli import eval as module

    needed = (
        "eval_set_command",
        "config_from_locals",
        "parse_cli_args",
        "parse_sandbox",
        "parse_comma_separated",
    )
    if absent := [name for name in needed if not hasattr(module, name)]:
        raise PrerequisiteError(_unsupported(f"its command line has no {absent[0]}"))
    return module


def resumed(task: Task, earlier: EvalLog, sandbox: Any) -> PreviousTask:
    """The task as Inspect retries it, taking over the earlier log's replies.

    `eval_set` can't do it, since it never goes on from a log that says success, as a capped run's does.
    """
    header = earlier.model_copy(deep=True)
    # Inspect takes nothing over if the dataset's size changed, and a fed task's starts empty.
    header.eval.dataset.samples = len(task.dataset)
    folder, _, name = earlier.location.rpartition("/")
    info = next(info for info in list_eval_logs(folder) if info.name.endswith(f"/{name}"))
    arguments, sandbox = resolve_task_args(task), resolve_task_sandbox(task, sandbox)
    return PreviousTask(header.eval.task_id, task, arguments, None, None, sandbox, header, info)


@contextmanager
def seeded_choice_shuffles(default: int) -> Iterator[None]:
    """With no seed of its own, a dataset's shuffle of its choices would take one from the system."""
    original = MemoryDataset.shuffle_choices

    def shuffle(self: MemoryDataset, seed: int | None = None) -> None:
        original(self, default if seed is None else seed)

    MemoryDataset.shuffle_choices = shuffle  # type: ignore[method-assign]
    try:
        yield
    finally:
        MemoryDataset.shuffle_choices = original  # type: ignore[method-assign]


def registered(kind: Any, name: str) -> Any:
    """Inspect's own lookup would import the package that the name starts with."""
    return _registry_get(kind, name)


def set_metrics(scorer: Scorer, metrics: Any) -> None:
    info = registry_info(scorer)
    set_registry_info(scorer, info.model_copy(update={"metadata": info.metadata | {SCORER_METRICS: metrics}}))


def with_models(model: Model, roles: Mapping[str, Model], build: Callable[[], Built]) -> Built:
    """Call `build` with `get_model` answering as it does while `inspect eval` builds a task."""

    def bound() -> Built:
        init_active_model(model, model.config)
        init_model_roles(_Roles(roles))
        return build()

    return copy_context().run(bound)


def is_about_to_run() -> bool:
    """A real model is bound while the task is built."""
    return active_model() is not None and not is_only_looked_at()


def is_only_looked_at() -> bool:
    """The task is being built with a stand-in for its model, as for `plan` and `check`."""
    return str(active_model()) == "none/none"


def pin_run_dir(task: Task, folder: str) -> None:
    """Find the task's relative paths in `folder`. Inspect would use that of whichever file it loaded last."""
    pinned = property(lambda task: folder, lambda task, other: None)
    task.__class__ = type(type(task).__name__, (type(task),), {TASK_RUN_DIR_ATTR: pinned})


def rename_sample(state: TaskState, sample_id: int | str) -> None:
    state._sample_id = sample_id


class Tap(Protocol):
    """Stands between a solver and the tested model."""

    def sending(self, messages: list[ChatMessage]) -> list[ChatMessage]:
        """Called once for each call, after the message limit has been checked. Gives what to send."""

    def described(self, tools: list[ToolInfo]) -> list[ToolInfo]:
        """The tools as the model is told of them."""

    def configured(self, config: GenerateConfig) -> GenerateConfig: ...

    def left_as(self, request: Mapping[str, Any]) -> None:
        """Told of a request as the provider's library sent it, where that is known."""

    def received(self, output: ModelOutput) -> None: ...

    def restored(self, compacted: list[ChatMessage]) -> list[ChatMessage]:
        """What the solver gets of a conversation that the provider has compacted."""

    def added_share(self, sent: list[ChatMessage], tools: Sequence[ToolInfo]) -> float:
        """How much of a request `sending` added."""


_tap: ContextVar[Tap | None] = ContextVar("tap", default=None)


def tap_tested_model(tap: Tap) -> None:
    """From here on, in this async task and those that it starts.

    Inspect's `on_before_model_generate` hook can't do it: it tells no role from another, and swallows errors.
    """
    _patch_model_class()
    init_model_roles(_Roles(model_roles()))
    _tap.set(tap)


@contextmanager
def untapped() -> Iterator[None]:
    token = _tap.set(None)
    try:
        yield
    finally:
        _tap.reset(token)


def tap_of(model: Model) -> Tap | None:
    """A solver may load the tested model by its name. In a role it is someone else, such as a critic."""
    tested = active_model()
    return _tap.get() if model is tested or (model.role is None and str(model) == str(tested)) else None


_before_any_call: ContextVar[tuple[Callable[[Model], None], Callable[..., Any]] | None] = ContextVar(
    "before_any_call", default=None
)


@contextmanager
def before_any_call(prepare: Callable[[Model], None], gate: Callable[..., Any]) -> Iterator[None]:
    """`prepare` is shown every model that is about to generate. A compaction, which is no generation, passes
    through `gate`.
    """
    _patch_model_class()
    token = _before_any_call.set((prepare, gate))
    try:
        yield
    finally:
        _before_any_call.reset(token)


def known_info(model: Model | str) -> ModelInfo | None:
    """Inspect's `get_model_info` would load a model that it does not know."""
    return _get_model_info_direct(model)


_calling: ContextVar[Tap | None] = ContextVar("calling", default=None)


def tell_of_request(request: Mapping[str, Any]) -> None:
    if tap := _calling.get():
        tap.left_as(request)


def waive_added_tokens(
    model: Model, sent: list[ChatMessage], tools: Sequence[ToolInfo], usage: ModelUsage
) -> None:
    """Take the tap's part of a request off the sample's limits, just before Inspect adds the whole of it."""
    if (tap := _calling.get()) and (share := tap.added_share(sent, tools)):
        inputs = ("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write")
        parts = {name: -round(share * (getattr(usage, name) or 0)) for name in inputs}
        waived = ModelUsage.model_validate(parts | {"total_tokens": sum(parts.values())})
        record_model_usage(waived)
        record_model_cost(model_usage_cost(model, waived, None) or 0)


@cache
def _patch_model_class() -> None:
    """The class and not an instance, since a solver can make instances. Without a tap, nothing changes."""
    prepare, resolve = Model._prepare_input, Model._resolve_config
    generate, compact = Model.generate, Model.compact

    async def tapped_prepare(self: Model, input: list[ChatMessage], *rest: Any, **options: Any) -> Any:
        tap = tap_of(self)
        prepared = await prepare(self, tap.sending(input) if tap else input, *rest, **options)
        return prepared._replace(tools=tap.described(prepared.tools)) if tap else prepared

    def tapped_resolve(self: Model, config: GenerateConfig | None) -> GenerateConfig:
        return tap.configured(resolve(self, config)) if (tap := tap_of(self)) else resolve(self, config)

    @wraps(generate)
    async def tapped_generate(self: Model, *arguments: Any, **options: Any) -> ModelOutput:
        if hooks := _before_any_call.get():
            hooks[0](self)
        token = _calling.set(tap := tap_of(self))
        try:
            output = await generate(self, *arguments, **options)
        finally:
            _calling.reset(token)
        if tap:
            tap.received(output)
        return output

    async def tapped_compact(self: Model, input: list[ChatMessage], *rest: Any, **options: Any) -> Any:
        tap, hooks = tap_of(self), _before_any_call.get()
        sent = tap.sending(input) if tap else input
        async with hooks[1](self, sent, (), self.config) if hooks else nullcontext(lambda usage: None) as pay:
            compacted, usage = await compact(self, sent, *rest, **options)
            pay(usage)
        return tap.restored(compacted) if tap else compacted, usage

    for name, method in (
        ("_prepare_input", tapped_prepare),
        ("_resolve_config", tapped_resolve),
        ("generate", tapped_generate),
        ("compact", tapped_compact),
    ):
        setattr(Model, name, method)


class _Roles(dict[str, Any]):
    """For an unbound role `get_model` gives the tested model itself. This gives a copy in that role."""

    def get(self, role: str, default: Any = None, /) -> Any:
        caller = inspect.currentframe().f_back  # type: ignore[union-attr]
        if role in self or caller is None or caller.f_code is not get_model.__code__:
            return super().get(role, default)
        if any(caller.f_locals.get(name) for name in ("model", "default", "required")):
            return default
        stand_in = copy(get_model())
        stand_in.config = stand_in.config.merge(active_generate_config())
        stand_in._set_role(role)
        return stand_in


def mark_as_rejection(output: Any) -> None:
    """The provider turned the request down, so a token limit need not miss its count of tokens."""
    output._rejection = True


def forget_batchers(api: object) -> None:
    """A provider keeps its batcher, whose worker ends with the eval and is never started again."""
    for name in [name for name in vars(api) if name.endswith("_batcher")]:
        setattr(api, name, None)
