"""Making a model behave alike on every provider, whoever calls it: a solver, a judge or a guard."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, Protocol

import anyio
from inspect_ai.model import (
    ChatMessage,
    ChatMessageUser,
    GenerateConfig,
    Model,
    ModelCall,
    ModelOutput,
    ModelUsage,
    RetryDecision,
)
from inspect_ai.tool import ToolChoice, ToolInfo

from inspect_parallax.errors import without_keys
from inspect_parallax.models import providers
from inspect_parallax.models.failures import CallError, from_exception, from_response, is_passing, timed_out
from inspect_parallax.models.internals import (
    active_generate_config,
    active_model,
    active_model_event_call,
    before_any_call,
    forget_batchers,
    mark_as_rejection,
    tell_of_request,
    waive_added_tokens,
)
from inspect_parallax.models.waiting import Waiting

MAX_RETRIES = 5
ENOUGH_FAILURES = 20
ATTEMPT_SECONDS = 900
"""A reasoning model can think for many minutes before it sends its first byte."""

_FALLBACKS = {"seed": None, "top_logprobs": 5}
"""What to send instead, to a server that rejects a setting by its name."""

_Result = ModelOutput | tuple[ModelOutput | Exception, ModelCall]


class Observer(Protocol):
    """Told of each call to the tested model."""

    def started(self) -> None: ...

    def answered(
        self, asked: GenerateConfig, sent: GenerateConfig, call: ModelCall | None, served_by: str | None
    ) -> None: ...

    def failed(self, error: CallError) -> None:
        """After its last retry."""


observer: ContextVar[Observer | None] = ContextVar("observer", default=None)

Pay = Callable[[ModelUsage | None], None]


class Gate(Protocol):
    """Every request passes it. It may hold one back, or refuse it by raising."""

    def __call__(
        self, model: Model, input: Sequence[ChatMessage], tools: Sequence[ToolInfo], config: GenerateConfig
    ) -> AbstractAsyncContextManager[Pay]:
        """Gives a function to call with the usage, if the request is answered."""


_gate: ContextVar[Gate | None] = ContextVar("gate", default=None)


@contextmanager
def through(gate: Gate, every_model: bool) -> Iterator[None]:
    """Without `every_model`, a model that a task's own code loads is left as Inspect made it."""
    outer = _gate.set(gate)
    try:
        with before_any_call(_attempts_for, _admitted) if every_model else nullcontext():
            yield
    finally:
        _gate.reset(outer)


def _admitted(
    model: Model, input: Sequence[ChatMessage], tools: Sequence[ToolInfo], config: GenerateConfig
) -> AbstractAsyncContextManager[Pay]:
    gate = _gate.get()
    return gate(model, input, tools, config) if gate else nullcontext(lambda usage: None)


def _attempts_for(model: Model) -> None:
    if not hasattr(model.api, "parallax_attempts"):
        _Attempts(model)


def adapt(model: Model) -> Model:
    """Change the model in place, since a task's own solvers get it from Inspect and call it directly."""
    _attempts_for(model)
    # A class and not an attribute, so that Inspect's copies of the model, with other settings, keep it.
    if type(model) is Model:
        model.__class__ = _Adapted
    return model


def token_counts_vary(model: Model) -> bool:
    return len(_attempts_of(model).input_counts) > 1


def served_by(model: Model) -> str | None:
    """The model and fingerprint that the provider reported with its last answer."""
    return providers.local_fingerprint(model) if providers.is_local(model) else _attempts_of(model).served_by


def go_without_seed(model: Model) -> None:
    _attempts_of(model).lowered["seed"] = None


def _attempts_of(model: Model) -> "_Attempts":
    attempts: _Attempts = adapt(model).api.parallax_attempts  # type: ignore[attr-defined]
    return attempts


class _Adapted(Model):
    """A whole call, with its retries."""

    async def generate(
        self,
        input: str | list[ChatMessage],
        tools: Any = (),
        tool_choice: ToolChoice | None = None,
        config: GenerateConfig | None = None,
        *others: Any,
        **options: Any,
    ) -> ModelOutput:
        is_tested = self is active_model()
        config = _with_limits(config or GenerateConfig(), self.config, is_tested)
        watcher = observer.get() if is_tested else None
        is_slow_by_nature = providers.runs_in_process(self) or config.batch
        attempts = _attempts_of(self)
        if attempts.failed_in_a_row >= ENOUGH_FAILURES and not is_tested:
            # A judge that is down would hold up every reply for minutes. Its first answer ends this.
            config.max_retries = 0
        if watcher:
            watcher.started()
        outer = observer.set(watcher)
        try:
            with nullcontext() if is_slow_by_nature else attempts.waiting.call():
                return await super().generate(input, tools or [], tool_choice, config, *others, **options)
        except Exception as error:
            if (failure := _last_failure(error, config)) is None:
                raise
        finally:
            observer.reset(outer)
        attempts.failed_in_a_row += not failure.may_be_the_prompts
        if watcher and not (tools and failure.rejects_tools):
            watcher.failed(failure)
        raise failure.with_traceback(None) from None


def _last_failure(error: Exception, config: GenerateConfig) -> CallError | None:
    """When the retries run out, the last attempt's error is the cause of one that says nothing."""
    if type(error).__name__ != "RetryError" or (last := error.__cause__) is None:
        return error if isinstance(error, CallError) else None
    if type(last).__name__ == "AttemptTimeoutError":
        return timed_out(config.attempt_timeout)
    return last if isinstance(last, CallError) else CallError(str(last))


def _rejected_settings(error: CallError, sent: GenerateConfig) -> dict[str, Any]:
    named = (
        name
        for name in _FALLBACKS
        if error.status_code in (400, 422) and re.search(rf"\b(?:random_)?{name}\b", error.message)
    )
    return {
        name: _FALLBACKS[name]
        for name in named
        if getattr(sent, name) is not None and (getattr(sent, name) > (_FALLBACKS[name] or -1))
    }


def run_limits() -> GenerateConfig:
    """The run's retries and time limits, for a call that goes through no model of Inspect's."""
    return _with_limits(GenerateConfig(), GenerateConfig(), is_tested=False)


def _with_limits(config: GenerateConfig, own: GenerateConfig, is_tested: bool) -> GenerateConfig:
    """The run's limits hold for judges too, unless a judge has its own."""
    active, tested = active_generate_config(), active_model()

    def first(name: str, *sources: GenerateConfig) -> Any:
        return next((value for source in sources if (value := getattr(source, name)) is not None), None)

    sources = (config, active, own) if is_tested else (config, own)
    # While a log is scored again, only the tested model has the run's settings.
    of_run = (active, tested.config) if tested else (active,)
    limits = {name: first(name, *sources, *of_run) for name in ("max_retries", "timeout", "attempt_timeout")}
    if limits["max_retries"] is None:
        limits["max_retries"] = MAX_RETRIES
    return config.model_copy(update=limits | {"batch": first("batch", *sources)})


class _Attempts:
    """Each single request. It stands between Inspect's retries and the provider."""

    def __init__(self, model: Model) -> None:
        api: Any = model.api
        self.model, self.waiting, self._open = model, Waiting(str(model)), 0
        self.failed_in_a_row = 0
        """Whole calls, with their retries."""
        self.lowered: dict[str, Any] = {}
        """The settings that this server does not take as they are asked."""
        self.input_counts: set[int] = set()
        self.served_by: str | None = None
        self._generate, self._should_retry, is_auth_failure = (
            api.generate,
            api.should_retry,
            api.is_auth_failure,
        )
        api.parallax_attempts, api.generate, api.should_retry = self, self.generate, self.should_retry
        api.is_auth_failure = lambda error: is_auth_failure(getattr(error, "original", None) or error)
        providers.leave_retries_to_inspect(model)
        if providers.takes_raw_text(model):
            api.max_tokens = lambda: providers.BASE_REPLY_TOKENS

    def should_retry(self, error: Exception) -> bool | RetryDecision:
        if not isinstance(error, CallError):
            return self._should_retry(error)  # type: ignore[no-any-return]
        if error.may_pass is None:
            # Inspect leaves some of Bedrock's passing errors to botocore's own retries.
            is_left = providers.provider(self.model) == "bedrock" and is_passing(error.status_code)
            return self._should_retry(error.original) or is_left
        return RetryDecision.rate_limit() if error.may_pass and error.status_code == 429 else error.may_pass

    async def generate(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> _Result:
        result = await self._request(input, tools, tool_choice, config)
        output = result[0] if isinstance(result, tuple) else result
        if isinstance(output, ModelOutput) and output.usage:
            waive_added_tokens(self.model, input, tools, output.usage)
            self.input_counts |= {output.usage.input_tokens} if len(self.input_counts) < 2 else set()
        return result

    async def _request(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, asked: GenerateConfig
    ) -> _Result:
        config = asked.model_copy(
            update={name: v for name, v in self.lowered.items() if getattr(asked, name) is not None}
        )
        if providers.is_local(self.model):
            async with _admitted(self.model, input, tools, config) as pay:
                reply = await self._generate_here(input, tools, tool_choice, config)
                pay(reply.usage)
            if watcher := observer.get():
                watcher.answered(config, config, None, served_by(self.model))
            return reply
        if providers.takes_raw_text(self.model):
            if tools:
                raise CallError("A raw completion takes no tools.", 400, may_pass=False)
            if len(input) > 1:
                input = [ChatMessageUser(content="\n\n".join(message.text for message in input))]

        async with _admitted(self.model, input, tools, config) as pay:
            output, call = await self._send(input, tools, tool_choice, config)
            if isinstance(output, ModelOutput):
                pay(output.usage)
        if isinstance(output, ModelOutput) and not output.fallback:
            self.served_by = providers.fingerprint(output, call)
        if isinstance(output, CallError):
            if rejected := _rejected_settings(output, config):
                self.lowered |= rejected
                return await self._request(input, tools, tool_choice, asked)
            if not output.is_filter:
                self.waiting.last_failure = output.message
                raise output from None
            output = ModelOutput.from_content(self.model.name, output.message, "content_filter")
            mark_as_rejection(output)
        self.waiting.answered()
        self.failed_in_a_row = 0
        if call:
            tell_of_request(call.request)
        if watcher := observer.get():
            watcher.answered(asked, config, call, self.served_by)
        return output if call is None else (output, call)

    async def _send(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> tuple[ModelOutput | CallError, ModelCall | None]:
        if not self._open:
            forget_batchers(self.model.api)
        limit = self.waiting.limit = self._time_limit(config)
        result: _Result | Exception = timed_out(limit)
        self._open += 1
        try:
            with anyio.move_on_after(limit):
                result = await self._generate(
                    input=input, tools=tools, tool_choice=tool_choice, config=config
                )
        except Exception as error:
            result = error
        finally:
            self._open -= 1
        output, call = result if isinstance(result, tuple) else (result, active_model_event_call())

        key = self.model.api.api_key
        failure = from_response(call and call.response, key)
        if failure is None:
            if isinstance(output, ModelOutput | CallError):
                return output, call
            if (failure := from_exception(output, key)) is None:
                raise output
        # Some servers quote the key that they reject, and Inspect would log their answer as it came.
        if call and without_keys(str(call.response), key) != str(call.response):
            call.response = {"error": failure.message}
        return failure, call

    def _time_limit(self, config: GenerateConfig) -> float | None:
        """Inspect looks at `timeout` between attempts only. A batch may take a day."""
        if config.batch or providers.runs_in_process(self.model):
            return None
        given = [config.timeout, config.attempt_timeout, *providers.own_time_limits(self.model)]
        limit = min(filter(None, given), default=ATTEMPT_SECONDS)
        providers.outwait(self.model, limit)
        return limit

    async def _generate_here(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> ModelOutput:
        providers.pass_text_through(self.model.api)
        if config.temperature == 0:
            # transformers rejects temperature 0, and keeping only the top token is the same thing.
            config = config.merge(GenerateConfig(temperature=1, top_k=1))
        output: ModelOutput = await self._generate(input, tools, tool_choice, config)
        limit = config.max_tokens
        if limit and output.usage and output.usage.output_tokens >= limit and not output.message.tool_calls:
            output.choices[0].stop_reason = "max_tokens"
        return output
