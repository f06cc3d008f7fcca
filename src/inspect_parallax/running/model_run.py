"""One model's jobs, each run until it has ended. They share the model's calls equally."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from inspect_ai import eval
from inspect_ai.log import EvalLog
from inspect_ai.model import Model
from inspect_ai.solver import TaskState

from inspect_parallax.design.plan import CALLS_KEY, STARTED_KEY, SampleKey
from inspect_parallax.errors import InputError, one_line
from inspect_parallax.models.calls import MAX_RETRIES, is_local
from inspect_parallax.models.concurrency import wait_for
from inspect_parallax.models.internals import resumed
from inspect_parallax.output import check_writable
from inspect_parallax.running.budget import Budget, logged_trials
from inspect_parallax.running.folders import plain
from inspect_parallax.running.health import SkipTheRest
from inspect_parallax.running.inspect_options import InspectOptions
from inspect_parallax.running.jobs import Job
from inspect_parallax.running.origins import ORIGIN_KEY
from inspect_parallax.running.rescoring import rescore
from inspect_parallax.running.scheduler import Ending
from inspect_parallax.running.shortfalls import shortfall
from inspect_parallax.running.spending import LookDisplay
from inspect_parallax.running.stopping import Looks
from inspect_parallax.running.trials import in_context, try_out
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
    started: datetime

    def __post_init__(self) -> None:
        for job in self.jobs:
            self._price_judges(job)
            job.ending = job.scheduler().ending
        self.taken_over = {job: (job.count.calls, job.count.trials, job.count.cost) for job in self.jobs}
        """What earlier commands spent, which counts against the caps too."""
        self.budget.calls += self._booked()
        self.budget.cost += sum(job.count.cost for job in self.jobs)

    def start_afresh(self, job: Job) -> None:
        calls, trials, cost = self.taken_over[job]
        self.budget.calls -= calls + trials
        self.budget.cost -= cost
        job.go_on_from([])
        self.taken_over[job], job.ending = (0, 0, 0), None

    def due(self) -> list[Job]:
        """The jobs that are open, and can pay for another item."""
        return [job for job in self._open() if job.scheduler(partial(self._share, job)).waiting]

    def run(self) -> list[str]:
        """Returns a line for each job that still lacks replies or labels."""
        for job in self.jobs:
            # The looks need the earlier replies' labels, and new items must not use up the calls for them.
            if job.task.manifest.plan and job.unlabelled():
                self._label(job)
                job.retried |= {key for key, summary in job.asked().items() if not summary.error}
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
        cost = self.budget.cost - sum(job.count.cost for job in self.jobs)
        if (trials or cost > 0) and (job := job or next((job for job in self.jobs if job.logs()), None)):
            job.count.add(0, cost, trials)

    def _ask(self) -> set[Job]:
        """Until no job can go on, or the service is down. A capped job goes on if another leaves calls."""
        started: set[Job] = set()
        while job := next(
            (job for job in self.due() if job not in started or job.ending == Ending.CAPPED), None
        ):
            started.add(job)
            self._evaluate(job)
            while job.ending == Ending.HELD_UP:
                self._retry(job)
            if job.task.preflight.health.is_down:
                break
        return started

    def _retry(self, job: Job) -> None:
        """A look waits for its failed calls. If the service is up, they get one more try."""
        keys, task = job.scheduler().held_up_by, job.task
        try:
            with self.budget.counting():
                try_out(self.model, self.roles, [task], self.options.config)
                if task.panel.check and job.unlabelled():
                    in_context(
                        self.model, self.roles, task.panel.check, task.config.merge(self.options.config)
                    )
        except InputError:
            job.ending = Ending.CAPPED if self.budget.left <= 0 else Ending.FAILED
            return
        job.retried |= set(keys)
        job.failed -= set(keys)
        self._label(job)
        job.ending = job.scheduler().ending
        if job in self.due():
            self._evaluate(job)

    def _evaluate(self, job: Job) -> None:
        """One more log, which takes over the replies of the last."""
        job.resume()
        self.book_trials(job)
        earlier = job.logs()[-1:]
        # A model in this process is not retried, and a batch takes too long to be split for the sake of it.
        attempts = 1 if is_local(self.model) or self.options.config.batch else 1 + MAX_RETRIES
        scheduler = job.scheduler(partial(self._share, job), attempts)
        # Inspect writes the options that it is given into the task.
        task, options = copy(job.task), dict(self.options.for_eval)
        task.preflight.on_sample, task.cleanup = job.origin.start_sample, partial(self._end_sample, job)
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
            | {CALLS_KEY: job.count.trials - logged_trials(job.logs())}
            | {ORIGIN_KEY: job.origin.hashes, STARTED_KEY: self.started.isoformat()},
            # A log with a failed sample says so, and the others still run.
            "fail_on_error": True,
            "continue_on_fail": True,
        }
        with self._charging(job):
            sandbox = options.get("sandbox")
            logs = eval(resumed(task, earlier[0].header, sandbox) if earlier else task, **options | own)
        if fault := task.preflight.fault or self.budget.fault:
            raise InputError(fault)
        asked = job.asked()
        job.failed |= {key for key, summary in asked.items() if summary.error and key in scheduler.waiting}
        job.failed |= {key for key, scores in scheduler.replies.items() if scores is None}
        _check_ended(logs, job, scheduler.ending is not None or not task.manifest.plan)
        # To a look, a call that the cap refused is like one that failed.
        is_cut = job.hit_the_cap or (
            scheduler.ending in (Ending.FAILED, Ending.HELD_UP) and self.budget.left <= 0
        )
        job.ending = Ending.CAPPED if is_cut else scheduler.ending or Ending.EXHAUSTED

    async def _end_sample(self, job: Job, state: TaskState) -> None:
        job.origin.end_sample(state, self.started.timestamp())
        if job.task.cleanup:
            await job.task.cleanup(state)

    def _label(self, job: Job) -> str | None:
        """Add the labels that are due, and say what the job still lacks."""
        if not job.logs():
            return (
                f"its share of {plan.cap} pays for no whole item."
                if (plan := job.task.manifest.plan)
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
        # Without a cap, a model that a task's own code loads passes no count, and shows only in the log.
        if (uncounted := calls_made(job.logs()) - job.count.calls) > 0:
            self.budget.calls += uncounted
            job.count.add(uncounted)

    def _price_judges(self, job: Job) -> None:
        """A judge on a tested model makes each reply dearer."""
        panel, tested = job.task.panel, self.budget.tested

        def own_calls(condition: str) -> int:
            # With a `grader` role, a task's graders that name no model leave the tested one alone.
            own = 0 if job.grader and job.task.manifest.design.own_task else panel.own_calls(condition)
            return own + sum(model in tested for model in panel.consulted(condition, job.grader))

        job.task.panel = replace(panel, own_calls=own_calls)

    def _booked(self) -> int:
        return sum(job.count.calls + job.count.trials for job in self.jobs)

    def _open(self) -> list[Job]:
        return [job for job in self.jobs if job.ending not in _FINAL]

    def _share(self, job: Job) -> float:
        """The calls that this job may still make."""
        still_open, budget, count = self._open(), self.budget, job.count

        def fair(left: float, spent: Callable[[Job], float]) -> float:
            return min((left + sum(map(spent, still_open))) / len(still_open) - spent(job), left)

        calls = fair(budget.left, lambda other: other.count.calls)
        money = fair(budget.max_cost - budget.cost, lambda other: other.count.cost)
        if math.isinf(money) or (count.calls and not count.cost):
            return calls
        if not count.calls:
            # One item shows what a call costs.
            first = job.scheduler().schedule.steps[0].samples
            one_item = sum(job.task.most_calls(job.task.manifest.cell(key.sample_id)) for key in first)
            return min(calls, one_item * (money > 0))
        return min(calls, money / count.cost * count.calls + 1e-6)


def _check_ended(logs: Sequence[EvalLog], job: Job, has_ended: bool) -> None:
    """Inspect returns from an interruption, and from a fault outside any sample, as from any other run."""
    if not logs or logs[0].status == "cancelled":
        check_writable(job.folder)
        raise KeyboardInterrupt
    # A log that could not be written, as on a full disk, comes back all the same.
    written = {log.header.eval.eval_id for log in job.logs() if log.header.status != "started"}
    if not has_ended or logs[0].eval.eval_id not in written:
        raise InputError(f"The run broke off: {one_line(Exception(logs[0].error and logs[0].error.message))}")
