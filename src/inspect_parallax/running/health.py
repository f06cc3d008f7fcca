"""Giving up on a task when most calls to the tested model fail, and noting how they were really sent."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from inspect_ai.dataset import Sample
from inspect_ai.log import EvalSpec
from inspect_ai.model import GenerateConfig, ModelCall, get_model, model_roles
from inspect_ai.scorer import SampleScore
from inspect_ai.solver import TaskState
from inspect_ai.util import EarlyStop
from pydantic import JsonValue

from inspect_parallax.contexts.arrival import settings_facts
from inspect_parallax.design.columns import SETTINGS_SENT
from inspect_parallax.design.plan import NOT_ASKED, SERVED_KEY, SampleKey
from inspect_parallax.models import providers
from inspect_parallax.models.adapting import ENOUGH_FAILURES, adapt, observer
from inspect_parallax.models.failures import CallError
from inspect_parallax.running.paired.prompts import CONFIG


@dataclass
class Health:
    """One task's calls to the tested model."""

    reason: str | None = None
    """Why no more samples are asked."""
    is_down: bool = False
    """The reason would hold for any other task too."""
    compares_settings: bool = False
    """Its prompts carry their contexts' generation options."""
    _is_told_of_retries: bool = False
    _calls: int = 0
    _causes: Counter[str] = field(default_factory=Counter)
    _in_a_row: int = 0
    _failed: set[SampleKey] = field(default_factory=set)
    _excused: set[SampleKey] = field(default_factory=set)
    _refused: set[SampleKey] = field(default_factory=set)

    def resume(self, replies: int, failed: Iterable[SampleKey]) -> None:
        """Samples that failed before come first. If they counted, a few lasting errors would bar all."""
        self.reason, self.is_down, self._calls, self._in_a_row = None, False, replies, 0
        self._causes, self._excused, self._failed, self._refused = Counter(), set(failed), set(), set()

    def admit(self, state: TaskState) -> None:
        """Before a sample's first call."""
        if _key(state) in self._refused and not self._is_told_of_retries:  # Inspect is retrying the task.
            self.resume(self._calls - self._causes.total(), self._excused | self._failed)
        if self.reason:
            self._refused.add(_key(state))
            raise CallError(NOT_ASKED + self.reason)
        self.watch(state)

    def watch(self, state: TaskState) -> None:
        """Adapt the task's models, and follow the calls that this sample's solver or scorer makes."""
        model = adapt(get_model())
        for bound in model_roles().values():
            for role in bound if isinstance(bound, list) else [bound]:
                adapt(role)
        if not model.explicit_base_url and (server := providers.public_address(providers.address(model))):
            state.metadata["model_server"] = server
        observer.set(_Sample(self, state))

    def _count_failure(self, key: SampleKey, error: CallError) -> None:
        if key not in self._excused:
            self._causes[error.message] += 1
            self._failed.add(key)
        if not error.may_be_the_prompts:
            self._in_a_row += key not in self._excused
        if self.reason:
            return
        # Calls that are still open count as good, for a failure comes back sooner than a reply.
        failures = self._causes.total()
        if self._in_a_row >= ENOUGH_FAILURES:
            self.reason, self.is_down = f"{self._in_a_row} calls in a row failed: {error.message}", True
        elif failures >= ENOUGH_FAILURES and 2 * failures > self._calls:
            commonest = self._causes.most_common(1)[0][0]
            self.reason = f"{failures} of {self._calls} calls failed: {commonest}"


@dataclass
class SkipTheRest:
    """Skips samples through Inspect's early stopping, for it is slow to fail them, and prints each one.

    One sample still fails, so that the log has the reason. The task must then count as failed.
    """

    health: Health

    async def start_task(self, task: EvalSpec, samples: list[Sample], epochs: int) -> str:
        self.health._is_told_of_retries = True
        return "parallax_health"

    async def schedule_sample(self, id: str | int, epoch: int) -> EarlyStop | None:
        refused = self.health._refused
        return EarlyStop(id=id, epoch=epoch) if refused and (str(id), epoch) not in refused else None

    async def complete_sample(self, id: str | int, epoch: int, scores: dict[str, SampleScore]) -> None:
        pass

    async def complete_task(self) -> dict[str, JsonValue]:
        return {"reason": self.health.reason}


@dataclass
class _Sample:
    health: Health
    state: TaskState

    def started(self) -> None:
        self.health._calls += 1

    def answered(
        self, asked: GenerateConfig, config: GenerateConfig, call: ModelCall | None, served_by: str | None
    ) -> None:
        self.health._in_a_row = 0
        if served_by:
            self.state.metadata[SERVED_KEY] = served_by
        if call and self.health.compares_settings and SETTINGS_SENT not in self.state.metadata:
            self.state.metadata.update(
                settings_facts(self.state.metadata["data"].get(CONFIG, {}), call.request)
            )
        if config.seed != asked.seed:
            self.state.metadata["sampling_seed_sent"] = providers.NOT_SENT
        if config.top_logprobs != asked.top_logprobs:
            self.state.metadata["top_logprobs_sent"] = config.top_logprobs
        sent = providers.temperature_sent(call.request) if call else None
        if sent is not None and sent != (
            providers.NOT_SENT if asked.temperature is None else asked.temperature
        ):
            self.state.metadata["temperature_sent"] = sent

    def failed(self, error: CallError) -> None:
        self.health._count_failure(_key(self.state), error)


def _key(state: TaskState) -> SampleKey:
    return SampleKey(str(state.sample_id), state.epoch)
