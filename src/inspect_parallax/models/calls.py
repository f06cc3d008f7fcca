"""Naming and calling a model, and paying once for a repeated call."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Any, Generic, TypeVar

import anyio
from inspect_ai.model import ChatMessage, GenerateConfig, Model, ModelOutput, get_model
from inspect_ai.tool import Tool
from rich.errors import MarkupError
from rich.text import Text

from inspect_parallax.errors import InputError, one_line
from inspect_parallax.models.adapting import MAX_RETRIES, adapt
from inspect_parallax.models.providers import EXTRAS, is_local

__all__ = ["MAX_RETRIES", "Once", "call_model", "is_local", "named_model"]

T = TypeVar("T")
_QUESTION = "Answer with one word only: yes or no."
_TRIAL_RETRIES = 3


def named_model(name: str, **arguments: Any) -> Model:
    if not _can_be_shown(name):
        raise InputError(
            f"Model {name!r} can't be used: Inspect's display can't show a name with a control character "
            "or a closing tag in square brackets. Serve it under another name."
        )
    try:
        return adapt(get_model(name, **arguments))
    except Exception as error:
        reason, extra = one_line(error), EXTRAS.get(name.partition("/")[0])
        if extra and "pip install" in reason:
            reason = f'its library is missing or too old: pip install --upgrade ".[{extra}]".'
        raise InputError(f"Model {name} can't be used: {reason}") from error


def _can_be_shown(name: str) -> bool:
    try:
        Text.from_markup(name)
    except MarkupError:
        return False
    return name.isprintable()


async def call_model(
    model: Model,
    messages: str | list[ChatMessage],
    config: GenerateConfig | None = None,
    tools: Sequence[Tool] = (),
) -> ModelOutput:
    return await adapt(model).generate(messages, tools=tools, config=config or GenerateConfig())


def trial_config(model: Model) -> GenerateConfig:
    """Fewer retries than in the run, so that a wrong address is named sooner."""
    given = model.config.max_retries
    return GenerateConfig(
        max_retries=min(_TRIAL_RETRIES, _TRIAL_RETRIES if given is None else given), batch=False
    )


async def check_model(model: Model, seeded: bool = False) -> None:
    """With `seeded`, the real calls will each carry a seed, and so does this one."""
    if is_local(model):
        return  # It has loaded, and needs no key.
    try:
        await call_model(
            model, _QUESTION, trial_config(model).merge(GenerateConfig(seed=0 if seeded else None))
        )
    except Exception as error:
        raise InputError(f"Model {model} can't be called: {one_line(error)}") from error


class Once(Generic[T]):
    """One call per distinct key, also when callers arrive together. A call that raises is not kept."""

    def __init__(self) -> None:
        self._results: dict[Hashable, T] = {}
        self._locks: defaultdict[Hashable, anyio.Lock] = defaultdict(anyio.Lock)

    async def get(self, key: Hashable, call: Callable[[], Awaitable[T]]) -> T:
        if key not in self._results:
            async with self._locks[key]:
                if key not in self._results:
                    self._results[key] = await call()
            self._locks.pop(key, None)
        return self._results[key]
