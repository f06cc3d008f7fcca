"""Counting calls and their cost, across commands, and holding both to their caps."""

import math
import os
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem
from inspect_ai.event import Event, ModelEvent
from inspect_ai.model import ChatMessage, GenerateConfig, Model, ModelUsage
from inspect_ai.tool import ToolInfo

from inspect_parallax.design.plan import AT_THE_CAP, CALLS_KEY
from inspect_parallax.errors import InputError
from inspect_parallax.models.adapting import Pay, through
from inspect_parallax.models.internals import model_usage_cost
from inspect_parallax.options import whole_number
from inspect_parallax.running.prices import check_prices, cost_of, most_cost
from inspect_parallax.running.task_files import recording
from inspect_parallax.sources.files import Log
from inspect_parallax.sources.progress import calls_made


@dataclass(frozen=True)
class Caps:
    calls: int | None = None
    """To the tested models."""
    cost: float | None = None
    """In dollars, over every model."""

    def __post_init__(self) -> None:
        if self.calls is not None:
            whole_number("max_calls", self.calls, 1)
        if self.cost is not None and not (isinstance(self.cost, int | float) and 0 < self.cost < math.inf):
            raise InputError(f"--max-cost must be an amount of dollars above 0, not {self.cost!r}.")

    def __bool__(self) -> bool:
        return bool(self.calls or self.cost)

    def exceed(self, other: "Caps") -> bool:
        """One of them is higher than the other's, or is lifted."""
        pairs = ((self.calls, other.calls), (self.cost, other.cost))
        return any(theirs and (ours or math.inf) > theirs for ours, theirs in pairs)


@dataclass
class Budget:
    """Counts one model's share of a run where calls leave for the provider, and lets none past a cap."""

    cap: float = math.inf
    max_cost: float = math.inf
    tested: Collection[str] = ()
    """The models whose calls count. It goes by name, since a judge has its own instance of a model."""
    is_priced: bool = False
    calls: int = 0
    cost: float = 0
    refused: int = 0
    fault: str | None = None
    """A model with no price was about to be called."""
    _set_aside: list[float] = field(default_factory=list)
    """The most that each open call can cost."""
    _dearest: dict[str, float] = field(default_factory=dict)

    @property
    def left(self) -> float:
        return self.cap - self.calls

    @property
    def is_capped(self) -> bool:
        return min(self.cap, self.max_cost) < math.inf

    def counting(
        self, on_spend: Callable[[int, float], None] = lambda calls, cost: None
    ) -> AbstractContextManager[None]:
        @asynccontextmanager
        async def gate(
            model: Model, input: Sequence[ChatMessage], tools: Sequence[ToolInfo], config: GenerateConfig
        ) -> AsyncIterator[Pay]:
            name = str(model)
            prompt, reply = most_cost(model, input, tools, config) if self.is_priced else (0, 0)
            most = await self._wait_for_room(name, prompt, reply, config.max_tokens is not None)
            if name in self.tested:
                self._refuse_if(self.left <= 0, "calls")
                self.calls += 1
                on_spend(1, 0)

            def pay(usage: ModelUsage | None) -> None:
                if self.is_priced:
                    # A provider that reports no usage is taken to have charged the most that it could.
                    cost = (model_usage_cost(model, usage) or 0) if usage else prompt + reply
                    self._dearest[name] = max(cost, self._dearest.get(name, 0))
                    self.cost += cost
                    on_spend(0, cost)

            self._set_aside.append(most)
            try:
                with recording(None):  # What a provider reads is no part of the task.
                    yield pay
            finally:
                self._set_aside.remove(most)

        return through(gate, every_model=self.is_capped or self.is_priced)

    async def _wait_for_room(self, model: str, prompt: float, reply: float, is_bounded: bool) -> float:
        """Calls go together only if each could cost its most. Returns that."""
        if self.max_cost == math.inf:
            return 0
        try:
            check_prices([model])
        except InputError as error:
            self.fault = error.text
            raise

        def most() -> float:
            return max(prompt + reply, self._dearest.get(model, 0))

        while self._set_aside and self.cost + sum(self._set_aside) + most() > self.max_cost:
            await anyio.sleep(0.01)
        # A reply of any length goes alone, so that only it could pass the cap.
        likely = most() if is_bounded else max(prompt, self._dearest.get(model, 0))
        self._refuse_if(self.cost + likely > self.max_cost + 1e-12, "cost")
        return most() if model in self._dearest else math.inf

    def _refuse_if(self, is_over: bool, cap: str) -> None:
        if is_over:
            self.refused += 1
            raise InputError(f"{AT_THE_CAP}{cap}.")


class CallCount:
    """One job's calls and cost. A file beside its logs has them too, for a killed run has not logged all."""

    def __init__(self, folder: str, logs: Sequence[Log]) -> None:
        system, path = url_to_fs(folder)
        # An object store would take a request of its own for every call.
        self._file = Path(path, ".calls") if isinstance(system, LocalFileSystem) else None
        self.calls, self.trials, self.cost = calls_made(logs), logged_trials(logs), _logged_cost(logs)
        if self._file and logs:
            with suppress(OSError, ValueError):
                calls, trials, cost = map(float, self._file.read_text().split())
                self.calls, self.trials = max(self.calls, int(calls)), max(self.trials, int(trials))
                self.cost = max(self.cost, cost)

    def add(self, calls: int = 1, cost: float = 0, trials: int = 0) -> None:
        self.calls += calls
        self.cost += cost
        self.trials += trials
        if self._file and self._file.parent.is_dir():
            # One write of a fixed width over the old one, so that a kill can't leave the file empty.
            with suppress(OSError), open(os.open(self._file, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
                file.write(b"%12d %12d %24.12f\n" % (self.calls, self.trials, self.cost))


def _logged_cost(logs: Sequence[Log]) -> float:
    samples = {summary.uuid: summary for log in logs for summary in log.summaries}
    usages = (pair for summary in samples.values() for pair in summary.model_usage.items())
    return sum(
        usage.total_cost or cost_of(model, usage.input_tokens, usage.output_tokens) for model, usage in usages
    )


def logged_trials(logs: Sequence[Log]) -> int:
    # A rejudged copy has the same id.
    specs = {log.header.eval.eval_id: log.header.eval for log in logs}
    return sum((spec.metadata or {}).get(CALLS_KEY, 0) for spec in specs.values())


def calls_in(events: Iterable[Event], models: Collection[str]) -> int:
    """The requests that left for these models. Inspect also logs those that a cache or the cap held back."""
    calls = (event for event in events if isinstance(event, ModelEvent) and not was_refused(event))
    return sum(event.model in models and event.cache != "read" for event in calls)


def was_refused(event: Event) -> bool:
    return isinstance(event, ModelEvent) and AT_THE_CAP in (event.error or "")
