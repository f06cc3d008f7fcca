"""Feeding Inspect one look after another, until the task's question has an answer."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import anyio
from inspect_ai import SampleSource, enqueue_sample
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.log import EvalSample, transcript
from inspect_ai.model import get_model
from inspect_ai.solver import TaskState
from inspect_ai.util import display_counter

from inspect_parallax.design.design import DEFAULT_MARGIN
from inspect_parallax.design.plan import CALLS_KEY, SampleKey
from inspect_parallax.errors import InputError
from inspect_parallax.models.media import with_media_inline
from inspect_parallax.running.ordering import lay_out
from inspect_parallax.sources.files import counts_despite_error
from inspect_parallax.sources.own_scores import as_scored
from inspect_parallax.sources.scoring import PAIRING_SCORER

if TYPE_CHECKING:
    from inspect_parallax.analysis.rules import Rule
    from inspect_parallax.running.paired.task import PairedTask
    from inspect_parallax.running.scheduler import Scheduler


@dataclass
class Looks(SampleSource):
    """Gives Inspect nothing beyond a look until that is complete, so that no call is made in vain."""

    new_scheduler: Callable[[str], "Scheduler"]
    """Takes the model's name."""
    logged: Collection[SampleKey] = ()
    """The replies in the log that is resumed. Inspect takes them over, and counts them in its results."""
    tested: Collection[str] = ()
    """The other models whose calls count."""
    _running: dict[str, tuple[int, "Scheduler"]] = field(default_factory=dict)
    """By model, with the async task that feeds it: a retry must start afresh."""

    async def next_samples(self) -> list[Sample] | None:
        model, feeder, keys = str(get_model()), anyio.get_current_task().id, []
        if model not in self._running or self._running[model][0] != feeder:
            self._running[model], keys = (feeder, self.new_scheduler(model)), [*self.logged]
        elif self._running[model][1].waiting:
            raise InputError("until_decided needs all its samples; for fewer, use -T items=N.")
        scheduler = self._running[model][1]
        scheduler.advance()
        for key in [*keys, *scheduler.waiting]:
            enqueue_sample(await with_media_inline(scheduler.sample(key)), epoch=key.epoch)
        if keys or scheduler.waiting:
            return []
        del self._running[model]
        return None

    async def sample_complete(self, sample: EvalSample) -> None:
        scheduler, key = self._running[str(get_model())][1], SampleKey(str(sample.id), sample.epoch)
        is_scored = PAIRING_SCORER in (sample.scores or {})
        failed = sample.error and not counts_despite_error(sample.error.message, is_scored)
        if scoring := scheduler.task.scoring_as_run:
            scheduler.own_scores[key] = as_scored(sample).to_json(scoring)
        scheduler.record(key, None if failed else sample.scores)

    async def sample_abandoned(self, sample: Sample, epoch: int) -> None:
        self._running[str(get_model())][1].record(SampleKey(str(sample.id), epoch), None)


def until_decided(
    task: "PairedTask",
    rules: Sequence["Rule"] = (),
    margin: float = DEFAULT_MARGIN,
    max_calls: int | None = None,
    max_cost: float | None = None,
) -> None:
    """Make the task stop when its headline has a verdict, or when `rules` are settled. Call it last."""
    lay_out(task, rules, margin, max_calls, max_cost)
    feed_by_looks(task)


def feed_by_looks(task: "PairedTask") -> None:
    # These bring pandas, which the start of every `inspect` command must not wait for.
    from inspect_parallax.reporting.looks import look_lines
    from inspect_parallax.running.budget import calls_in
    from inspect_parallax.running.scheduler import Scheduler

    def show(scheduler: Scheduler) -> None:
        display_counter(task.manifest.design.name, "; ".join(look_lines(scheduler.questions)))

    async def cleanup(state: TaskState) -> None:
        state.metadata[CALLS_KEY] = calls_in(transcript().events, {str(get_model()), *looks.tested})
        if own_cleanup:
            await own_cleanup(state)

    looks, own_cleanup = Looks(lambda model: Scheduler(task, model, on_look=show)), task.cleanup
    task.dataset, task.sample_source, task.cleanup = MemoryDataset([], name=task.items.name), looks, cleanup
