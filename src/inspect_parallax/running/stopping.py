"""Stopping a task when its question has an answer, through Inspect's early-stopping protocol."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import anyio
from inspect_ai.dataset import Sample
from inspect_ai.event import Event, ModelEvent
from inspect_ai.log import EvalSpec, transcript
from inspect_ai.model import get_model
from inspect_ai.scorer import SampleScore, Score
from inspect_ai.solver import TaskState
from inspect_ai.util import EarlyStop, display_counter
from pydantic import JsonValue

from inspect_parallax.design.design import DEFAULT_MARGIN
from inspect_parallax.design.plan import CALLS_KEY, OUT_OF_CALLS, Ask, Step
from inspect_parallax.errors import InputError
from inspect_parallax.running.ordering import lay_out

if TYPE_CHECKING:
    from inspect_parallax.analysis.questions import Question
    from inspect_parallax.analysis.rules import Rule
    from inspect_parallax.running.paired.task import PairedTask

logger = logging.getLogger(__name__)

Scores = Mapping[str, Score] | None
"""A reply's scores, or None if its call failed."""

DECIDED, EXHAUSTED, CAPPED, FAILED, UNUSABLE = "decided", "exhausted", "capped", "failed", "unusable"
PAUSED = "paused"
"""The next look needs an epoch that this eval does not have."""
_LEAST_USABLE = 0.1


@dataclass
class Course:
    """One model's way through the plan. It has no clock: what it asks depends only on the replies so far."""

    task: "PairedTask"
    model: str
    epochs: int
    rules: Sequence["Rule"] = ()
    replies: dict[Ask, Scores] = field(default_factory=dict)
    """Those of earlier logs too."""
    first_look: int = 0
    """An earlier run went on to this look, so the analysis will, and none before it can decide."""
    calls_left: Callable[[], float] = lambda: float("inf")
    on_look: Callable[["Course"], None] = lambda course: None
    on_reply: Callable[["Course"], None] = lambda course: None
    epochs_at_hand: int | None = None
    attempts: int = 1
    """The requests that one call may take."""
    tested: Collection[str] = ()
    """The models whose calls count, besides its own."""

    def __post_init__(self) -> None:
        self.manifest = self.task.manifest
        self.schedule = self.manifest.schedule(self.epochs)
        self.done = self.allowed = 0
        """Steps that have all their replies, and steps that may be asked."""
        self.waiting: set[Ask] = set()
        self.ending: str | None = None
        self.questions: list[Question] = []
        self._looked_at = 0

    def advance(self) -> None:
        """Look wherever a look is complete, until there are replies to wait for or the run has ended."""
        while not self.waiting and self.ending is None:
            self.done = self.allowed
            self.ending = self._look() or self._allow_more()

    def record(self, ask: Ask, scores: Scores) -> None:
        self.replies[ask] = scores
        self.waiting.discard(ask)
        self.on_reply(self)
        self.advance()

    def _look(self) -> str | None:
        from inspect_parallax.analysis.looks import questions
        from inspect_parallax.analysis.questions import is_settled
        from inspect_parallax.running.interim import interim_observations

        steps = self.schedule.steps
        is_new = self.done > self._looked_at and self.schedule.ends_a_look(self.done)
        if not is_new or steps[self.done - 1].look < self.first_look:
            return None
        self._looked_at = self.done
        asks = [ask for step in steps[: self.done] for ask in step.asks]
        latest = [
            ask for step in steps[: self.done] if step.look == steps[self.done - 1].look for ask in step.asks
        ]
        if 2 * sum(self.replies[ask] is None for ask in latest) > len(latest):
            return FAILED
        assert self.manifest.plan
        rows = interim_observations(self, asks)
        self.questions = questions(rows, self.rules, self.manifest.plan.margin)
        self.on_look(self)
        if is_settled(self.questions):
            return DECIDED
        if rows["status"].isin(["answered", "filtered"]).groupby(rows["judge"]).mean().min() < _LEAST_USABLE:
            return UNUSABLE
        return EXHAUSTED if self.done == len(steps) else None

    def _allow_more(self) -> str | None:
        """The rest of this look, or as many of its items as the calls that are left can surely pay for."""
        steps, left = self.schedule.steps, self.calls_left()
        if self.done == len(steps):
            return EXHAUSTED
        ahead = steps[self.done : self.schedule.end_of(steps[self.done].look)]
        if self.epochs_needed() > (self.epochs_at_hand or self.epochs):
            return PAUSED
        cost = 0
        for step in ahead:
            cost += self.price(step)
            # If retries used up the calls, the cap would cut an early item, and void all those after it.
            # So items start together only with room for their retries, and the last ones go one by one.
            if cost * (self.attempts if self.waiting else 1) > left and self._unasked(step):
                break
            self.waiting.update(self._unasked(step))
            self.allowed += 1
        return CAPPED if self.allowed == self.done else None

    def _unasked(self, step: Step) -> list[Ask]:
        return [ask for ask in step.asks if ask not in self.replies]

    def price(self, step: Step) -> int:
        return sum(self.task.most_calls(self.manifest.cell(ask.sample_id)) for ask in self._unasked(step))

    def epochs_needed(self) -> int:
        """For what is left to ask of the look that comes next."""
        steps = self.schedule.steps
        ahead = steps[self.done : self.schedule.end_of(steps[self.done].look)]
        return max((ask.epoch for step in ahead for ask in self._unasked(step)), default=1)


@dataclass
class UntilDecided:
    """Holds back each sample until the look before it is complete, so that no call is made in vain."""

    new_course: Callable[[str, int], Course]
    """Takes the model and Inspect's epochs."""
    courses: dict[str, Course] = field(default_factory=dict)
    calls: int = 0
    """Those that finished samples have logged."""
    _failed: set[Ask] = field(default_factory=set)
    _moved: anyio.Event | None = None

    @property
    def _course(self) -> Course:
        return self.courses[str(get_model())]

    async def start_task(self, task: EvalSpec, samples: list[Sample], epochs: int) -> str:
        course = self.courses[str(get_model())] = self.new_course(task.model, epochs)
        if [sample.id for sample in samples] != [sample.id for sample in course.task.dataset]:
            raise InputError("until_decided needs all its samples in their order; for fewer, use -T items=N.")
        self._failed = set()
        course.advance()
        return "parallax_until_decided"

    async def schedule_sample(self, id: str | int, epoch: int) -> EarlyStop | None:
        course, ask = self._course, Ask(str(id), epoch)
        while ask not in course.waiting and ask not in course.replies and course.ending is None:
            self._moved = self._moved or anyio.Event()
            await self._moved.wait()
        if ask in course.waiting:
            # Inspect tells nobody of a sample that fails before its solver, as when its sandbox does.
            if running := asyncio.current_task():
                running.add_done_callback(
                    lambda _: self._record(course, ask, None) if ask in course.waiting else None
                )
            return None
        # With --retry-on-error, Inspect comes back to a sample that has failed.
        return None if ask in self._failed else EarlyStop(id=id, epoch=epoch)

    async def complete_sample(self, id: str | int, epoch: int, scores: dict[str, SampleScore]) -> None:
        self._record(self._course, Ask(str(id), epoch), {name: s.score for name, s in scores.items()} or None)

    async def after_sample(self, state: TaskState) -> None:
        """A sample that failed is never completed, and must not keep the others waiting."""
        calls = calls_in(transcript().events, {str(get_model()), *self._course.tested})
        state.metadata[CALLS_KEY] = calls
        self.calls += calls
        labelled = [s for s in (state.scores or {}).values() if "judge" in (s.metadata or {})]
        if len(labelled) < len(self._course.task.panel.scorers):
            self._failed.add(ask := Ask(str(state.sample_id), state.epoch))
            self._record(self._course, ask, None)

    async def complete_task(self) -> dict[str, JsonValue]:
        course = self._course
        return {
            "ending": course.ending,
            "look": list(course.schedule.looks[course.schedule.look_at(course.done)]),
        }

    def _record(self, course: Course, ask: Ask, scores: Scores) -> None:
        before = (course.allowed, course.ending)
        try:
            course.record(ask, scores)
        except Exception as error:
            # Whoever called may swallow this, and the samples that wait must still be let go.
            course.ending = FAILED
            course.task.preflight.fault = f"The run could not be analysed midway: {error}"
            logger.error(course.task.preflight.fault)
        if self._moved and before != (course.allowed, course.ending):
            self._moved.set()
            self._moved = None


def calls_in(events: Iterable[Event], models: Collection[str]) -> int:
    """The requests that left for these models. Inspect also logs those that a cache or the cap held back."""
    calls = (event for event in events if isinstance(event, ModelEvent) and not was_refused(event))
    return sum(event.model in models and event.cache != "read" for event in calls)


def was_refused(event: Event) -> bool:
    return isinstance(event, ModelEvent) and OUT_OF_CALLS in (event.error or "")


def until_decided(
    task: "PairedTask",
    rules: Sequence["Rule"] = (),
    margin: float = DEFAULT_MARGIN,
    max_calls: int | None = None,
) -> UntilDecided:
    """Make the task stop when its headline has a verdict, or when `rules` are settled. Call it last."""
    lay_out(task, rules, margin, max_calls)
    manager = UntilDecided(lambda model, epochs: Course(task, model, epochs, rules, on_look=_show))
    own_cleanup: Callable[[TaskState], Awaitable[Any]] | None = task.cleanup

    async def cleanup(state: TaskState) -> None:
        try:
            if own_cleanup:
                await own_cleanup(state)
        finally:
            await manager.after_sample(state)

    task.early_stopping, task.cleanup = manager, cleanup
    return manager


def _show(course: Course) -> None:
    from inspect_parallax.reporting.looks import standing

    display_counter(course.manifest.design.name, "; ".join(map(standing, course.questions)))
