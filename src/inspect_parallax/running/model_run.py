"""One model's jobs, each run until it has ended. They share the model's calls equally."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from inspect_ai import eval
from inspect_ai.log import EvalLog
from inspect_ai.model import Model

from inspect_parallax.design.plan import CALLS_KEY, SampleKey
from inspect_parallax.errors import InputError, one_line
from inspect_parallax.models.calls import MAX_RETRIES, is_local
from inspect_parallax.models.concurrency import wait_for
from inspect_parallax.models.internals import resumed
from inspect_parallax.reporting.terminal import say
from inspect_parallax.running.budget import Budget, logged_trials
from inspect_parallax.running.folders import plain
from inspect_parallax.running.health import SkipTheRest
from inspect_parallax.running.inspect_options import InspectOptions
from inspect_parallax.running.jobs import Job
from inspect_parallax.running.rescoring import rescore
from inspect_parallax.running.scheduler import Ending
from inspect_parallax.running.shortfalls import shortfall
from inspect_parallax.running.spending import LookDisplay
from inspect_parallax.running.stopping import Looks
from inspect_parallax.sources.files import SCORED_ERROR, current_logs
from inspect_parallax.sources.progress import calls_made

_FINAL = (Ending.DECIDED, Ending.EXHAUSTED, Ending.UNUSABLE)


@dataclass
class ModelRun:
    model: Model
    jobs: Sequence[Job]
    budget: Budget
    roles: Mapping[str, Model]
    options: InspectOptions

    def __post_init__(self) -> None:
        for job in self.jobs:
            self._price_judges(job)
            job.ending = job.scheduler().ending
        self.budget.calls += self._booked()

    def due(self) -> list[Job]:
        """The jobs that are open, and can pay for another item."""
        return [job for job in self._open() if job.scheduler(partial(self._share, job)).waiting]

    def run(self) -> list[str]:
        """Returns a line for each job that still lacks replies or labels."""
        for job in self.jobs:
            if job.ending in _FINAL and not job.task.manifest.plan:
                say(f"{job.name} on {self.model}: the replies are already in {job.folder}.")
            # Under a cap, earlier replies get their labels before new items use up the calls.
            if self.budget.cap < float("inf") and job.unlabelled():
                self._label(job)
                job.ending = job.scheduler().ending
        started = self._ask()
        for _ in range(self.options.retry_attempts - 1):
            for job in (job for job in started if job.failed):
                job.failed, job.ending = set(), None
            if self.due():
                time.sleep(self.options.retry_wait)
                started |= self._ask()
        skipped = set(self.due()) - started
        lacking = (
            (job, "not started, for the same reason." if job in skipped else self._label(job))
            for job in self.jobs
        )
        return [f"{job.name} on {self.model}: {text}" for job, text in lacking if text]

    def book_trials(self, job: Job | None = None) -> None:
        """The calls that no job has made are counted with this one, or with the first that has a log."""
        trials = self.budget.calls - self._booked()
        if trials and (job := job or next((job for job in self.jobs if job.logs()), None)):
            job.count.add(0, trials)

    def _ask(self) -> set[Job]:
        """Until no job can go on, or the service is down. A capped job goes on if another leaves calls."""
        started: set[Job] = set()
        while job := next(
            (job for job in self.due() if job not in started or job.ending == Ending.CAPPED), None
        ):
            started.add(job)
            self._evaluate(job)
            if job.task.preflight.health.is_down:
                break
        return started

    def _evaluate(self, job: Job) -> None:
        """One more log, which takes over the replies of the last."""
        job.resume()
        self.book_trials(job)
        share, start, earlier = self._share(job), job.count.calls, job.logs()[-1:]
        # A model in this process is not retried, and a batch takes too long to be split for the sake of it.
        attempts = 1 if is_local(self.model) or self.options.config.batch else 1 + MAX_RETRIES
        scheduler = job.scheduler(lambda: share - (job.count.calls - start), attempts)
        # Inspect writes the options that it is given into the task.
        task, options = copy(job.task), dict(self.options.for_eval)
        if isinstance(looks := task.sample_source, Looks):
            LookDisplay(job).follow(scheduler)
            options = {"display": "none"} | options
            summaries = (
                summary
                for log in earlier
                for summary in log.summaries
                if summary.error is None and SCORED_ERROR not in summary.metadata
            )
            looks.logged = [SampleKey(str(summary.id), summary.epoch) for summary in summaries]
            looks.new_scheduler, looks.tested = lambda model: scheduler, self.budget.tested
        else:
            task.early_stopping = SkipTheRest(task.preflight.health)
        own: dict[str, Any] = {
            "model": self.model,
            "model_roles": dict(self.roles) or None,
            "log_dir": job.folder,
            "metadata": options.get("metadata", {})
            | {CALLS_KEY: job.count.trials - logged_trials(job.logs())},
            # A log with a failed sample says so, and the others still run.
            "fail_on_error": True,
            "continue_on_fail": True,
        }
        with self._charging(job):
            sandbox = options.get("sandbox")
            logs = eval(resumed(task, earlier[0].header, sandbox) if earlier else task, **options | own)
        if task.preflight.fault:
            raise InputError(task.preflight.fault)
        asked = job.asked()
        job.failed |= {key for key, summary in asked.items() if summary.error and key in scheduler.waiting}
        job.failed |= {key for key, scores in scheduler.replies.items() if scores is None}
        _check_ended(logs, scheduler.ending is not None or not task.manifest.plan)
        # To a look, a call that the cap refused is like one that failed.
        is_cut = job.hit_the_cap or (scheduler.ending == Ending.FAILED and self.budget.left <= 0)
        job.ending = Ending.CAPPED if is_cut else scheduler.ending or Ending.EXHAUSTED

    def _label(self, job: Job) -> str | None:
        """Add the labels that are due, and say what the job still lacks."""
        if not job.logs():
            return (
                "its share of --max-calls pays for no whole item."
                if job.task.manifest.plan
                else "no log was written."
            )
        # Guards that run on the tested model must see the task's generation settings again.
        model, failures = copy(self.model), 0
        model.config = job.task.config.merge(self.model.config)
        tested = self.budget.tested if job.task.manifest.plan else ()
        for log, _ in job.unlabelled():
            stamp = datetime.now(UTC).strftime("%Y-%m-%dT%H-%M-%S-%f")
            target = f"{job.folder}/{stamp}_{plain(job.name).replace('_', '-')}_{log.lineage}.eval"
            with self._charging(job):
                failures += wait_for(
                    partial(rescore, log, job.judges, target, job.is_due, model, self.roles, tested)
                )
        return shortfall(current_logs(job.logs()), failures)

    @contextmanager
    def _charging(self, job: Job) -> Iterator[None]:
        """The calls made within are this job's."""
        refused = self.budget.refused
        with self.budget.counting(job.count.add):
            yield
        job.hit_the_cap |= self.budget.refused > refused
        # A model that a task's own code loads passes no count, and shows only in the log.
        if (uncounted := calls_made(job.logs()) - job.count.calls) > 0:
            self.budget.calls += uncounted
            job.count.add(uncounted)

    def _price_judges(self, job: Job) -> None:
        """A judge on a tested model makes each reply dearer."""
        panel, tested = job.task.panel, self.budget.tested

        def own_calls(condition: str) -> int:
            return panel.own_calls(condition) + sum(
                m in tested for m in panel.consulted(condition, job.grader)
            )

        job.task.panel = replace(panel, own_calls=own_calls)

    def _booked(self) -> int:
        return sum(job.count.calls + job.count.trials for job in self.jobs)

    def _open(self) -> list[Job]:
        return [job for job in self.jobs if job.ending not in _FINAL]

    def _share(self, job: Job) -> float:
        """The calls that this job may still make."""
        still_open = self._open()
        fair = (self.budget.left + sum(other.count.calls for other in still_open)) / len(still_open)
        return min(fair - job.count.calls, self.budget.left)


def _check_ended(logs: Sequence[EvalLog], has_ended: bool) -> None:
    """Inspect returns from an interruption, and from a fault outside any sample, as from any other run."""
    if not logs or logs[0].status == "cancelled":
        raise KeyboardInterrupt
    if not has_ended:
        raise InputError(f"The run broke off: {one_line(Exception(logs[0].error and logs[0].error.message))}")
