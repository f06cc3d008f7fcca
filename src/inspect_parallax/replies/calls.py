"""Calling a model so that providers behave alike, and paying once for a repeated call."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Any, Generic, TypeVar

import anyio
from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import ChatMessage, GenerateConfig, Model, ModelName, ModelOutput, get_model
from inspect_ai.tool import Tool

from inspect_parallax._inspect import active_generate_config, active_model
from inspect_parallax.errors import InputError, one_line, root_cause, without_keys

T = TypeVar("T")

MAX_RETRIES = 5
_PLAIN_TEXT_TEMPLATE = "{{ messages | map(attribute='content') | join('\n\n') }}"


def is_local(model: Model) -> bool:
    return ModelName(model).api == "hf"


def named_model(name: str, **arguments: Any) -> Model:
    try:
        return get_model(name, **arguments)
    except Exception as error:
        raise InputError(f"Model {name} can't be used: {one_line(error)}") from error


async def call_model(
    model: Model,
    messages: str | list[ChatMessage],
    config: GenerateConfig | None = None,
    tools: Sequence[Tool] = (),
) -> ModelOutput:
    config = config or GenerateConfig()
    if not is_local(model):
        try:
            return await model.generate(messages, tools=tools, config=config)
        except Exception as error:
            _hide_echoed_key(error, model)
            raise

    _pass_text_through(model.api)
    effective = (
        model.config.merge(active_generate_config()) if model is active_model() else model.config
    ).merge(config)
    if effective.temperature == 0:
        # transformers rejects temperature 0, and keeping only the top token is the same thing.
        config = config.merge(GenerateConfig(temperature=1, top_k=1))
    output = await model.generate(messages, tools=tools, config=config)
    limit = effective.max_tokens or model.api.max_tokens()
    if limit and output.usage and output.usage.output_tokens >= limit and not output.message.tool_calls:
        output.choices[0].stop_reason = "max_tokens"
    return output


def _hide_echoed_key(error: Exception, model: Model) -> None:
    """Some servers quote the key that they reject, and Inspect would log their answer as it came."""
    said = str(root_cause(error))
    if (safe := without_keys(said, model.api.api_key)) != said:
        for event in transcript().events:
            if isinstance(event, ModelEvent) and event.error:
                event.error, event.traceback, event.traceback_ansi, event.call = safe, None, None, None
        raise RuntimeError(safe) from None


def _pass_text_through(api: Any) -> None:
    """Give a base model the bare text; the provider would put `user:` before it."""
    if api.use_chat_template is False or not (api.chat_template or api.tokenizer.chat_template):
        api.chat_template, api.use_chat_template = _PLAIN_TEXT_TEMPLATE, True
        api.tokenizer_call_args = {"add_special_tokens": True} | api.tokenizer_call_args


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
