"""`parallax run --until-decided`: one model's tasks, each until it is decided or the calls run out."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from uuid import uuid4

from inspect_ai.log import EvalSampleSummary

from inspect_parallax.analysis.looks import questions
from inspect_parallax.analysis.questions import is_settled
from inspect_parallax.analysis.rules import Rule
from inspect_parallax.design.plan import CALLS_KEY, RUN_KEY, Ask
from inspect_parallax.plurals import counted
from inspect_parallax.reporting.looks import standing
from inspect_parallax.reporting.terminal import say
from inspect_parallax.running.interim import interim_observations
from inspect_parallax.running.jobs import Job
from inspect_parallax.running.metering import Account, Meter, logged_trials
from inspect_parallax.running.named_tasks import Source
from inspect_parallax.running.paired.task import PairedTask
from inspect_parallax.running.stopping import (
    CAPPED,
    DECIDED,
    EXHAUSTED,
    FAILED,
    PAUSED,
    UNUSABLE,
    Course,
    UntilDecided,
    until_decided,
)
from inspect_parallax.sources.progress import calls_made, reached, was_asked

_ENDINGS = {
    DECIDED: "decided",
    EXHAUSTED: "still open with every item asked",
    CAPPED: "still open at the cap",
    FAILED: "stopped because most calls failed",
    UNUSABLE: "stopped because almost no reply can be used",
}
_QUIET_SECONDS = 20


@dataclass(frozen=True)
class Stopping:
    """What the user asked for."""

    rules: Sequence[Rule]
    margin: float
    max_calls: int | None = None

    def rules_on(self, task: PairedTask, model: str) -> list[Rule]:
        name = task.manifest.design.name
        return [r for r in self.rules if r.task == name and r.selectors.get("model", model) == model]

    def apply(self, task: PairedTask, model: str) -> None:
        until_decided(task, self.rules_on(task, model), self.margin, self.max_calls)


def largest(task: Source) -> dict[str, Any]:
    """The options under which a task draws on its largest set, whatever the preset."""
    sets = list(task.benchmark.sets) if task.benchmark and task.takes("dataset") else []
    return (
        ({} if task.takes("epochs") else {"epochs": None})
        | ({"items": None} if task.takes("items") else {})
        | ({"dataset": sets[-1]} if sets else {})
    )


def _asked(job: Job) -> dict[Ask, EvalSampleSummary]:
    summaries = (summary for log in job.logs() for summary in log.summaries)
    return {Ask(str(summary.id), summary.epoch): summary for summary in summaries if was_asked(summary)}


def _price_judges(job: Job, tested: Collection[str]) -> None:
    """A judge on a tested model makes each reply dearer."""
    panel = job.task.panel

    def own_calls(condition: str) -> int:
        return panel.own_calls(condition) + sum(m in tested for m in panel.consulted(condition, job.grader))

    job.task.panel = replace(panel, own_calls=own_calls)


@dataclass
class Decider:
    """One model's tasks. Each gets an equal share of the calls, and what one leaves goes to the others."""

    model: str
    jobs: Sequence[Job]
    stopping: Stopping
    meter: Meter
    attempts: int = 1
    """The requests that one call may take."""

    def __post_init__(self) -> None:
        for job in self.jobs:
            _price_judges(job, self.meter.tested)
        self._accounts = {job.folder: Account(job) for job in self.jobs}
        self.meter.calls += self._booked()
        self._cut: set[str] = set()
        """The jobs that had a call refused."""
        self._endings = {job.folder: self._course(job, lambda: 0).ending for job in self.jobs}

    def due(self) -> list[Job]:
        """The jobs that are open, and can pay for another item."""
        return [job for job in self._open() if self._course(job, partial(self._share, job)).waiting]

    def run(self, evaluate: Callable[[Job, int, dict[str, Any]], None]) -> None:
        """`evaluate` runs a job's task for so many epochs, with this metadata."""
        failed = set()
        while job := next((job for job in self.due() if job.folder not in failed), None):
            if not self._stage(job, evaluate):
                failed.add(job.folder)

    def label_first(self, label: Callable[[Job], object]) -> None:
        """Under a cap, earlier replies get the labels that are due before new items use up the calls."""
        for job in self.jobs if self.meter.cap < float("inf") else ():
            if any(map(job.lacks_labels, job.current_logs())):
                label(job)
                self._endings[job.folder] = self._course(job, lambda: 0).ending

    @contextmanager
    def charging(self, job: Job) -> Iterator[None]:
        """The calls made within are this job's."""
        account, refused = self._accounts[job.folder], self.meter.refused
        with self.meter.counting(account.add):
            yield
        if self.meter.refused > refused:
            self._cut.add(job.folder)
        # A model that a task's own code loads passes no meter, and shows only in the log.
        if (unmetered := calls_made(job.logs()) - account.calls) > 0:
            self.meter.calls += unmetered
            account.add(unmetered)

    def book_trials(self, job: Job | None = None) -> None:
        """The calls that no job has made go on this one's account, or on the first that has a log."""
        if (trials := self.meter.calls - self._booked()) and (
            job := job or next((job for job in self.jobs if job.logs()), None)
        ):
            self._accounts[job.folder].add(0, trials)

    def summary(self) -> list[str]:
        lines, whole, spent = [], 0, 0
        for job in self.jobs:
            most = sum(map(job.task.most_calls, job.task.prompts)) * (job.task.epochs or 1)
            calls = self._accounts[job.folder].calls
            if self._endings[job.folder] == DECIDED:
                whole, spent = whole + most, spent + calls
            line = f"{job.name}: {self._ending(job)}, after {calls:,} of at most {most:,} calls."
            if lost := calls - calls_made(job.logs()):
                line += f" The logs and the report lack {lost:,} of them, as after an interruption."
            if job.folder in self._cut and (due := sum(map(job.unlabelled, job.current_logs()))):
                line += (
                    f" The cap leaves {counted(due, 'reply')} short of a label; raise --max-calls for those."
                )
            lines.append(line)
        total = f"{counted(self.meter.calls, 'call')} to {self._called()} with the trial calls"
        # What an open task did not ask is still owed, and so is no saving.
        saved = whole - spent - (self.meter.calls - sum(one.calls for one in self._accounts.values()))
        if saved > 0:
            where = "" if set(self._endings.values()) == {DECIDED} else " in the tasks that were decided"
            total += f"; {saved:,} saved ({min(saved / whole, 0.99):.0%}) against asking everything{where}"
        return [*lines, f"{total}."]

    def _called(self) -> str:
        judges = (
            model
            for job in self.jobs
            for condition in job.task.manifest.design.conditions
            for model in job.task.panel.consulted(condition, job.grader)
        )
        return " and ".join(dict.fromkeys([self.model, *(m for m in judges if m in self.meter.tested)]))

    def _ending(self, job: Job) -> str:
        if (ending := self._endings[job.folder] or CAPPED) in _ENDINGS and ending != CAPPED:
            has_rules = ending == EXHAUSTED and self.stopping.rules_on(job.task, self.model)
            return f"its rules are {_ENDINGS[ending]}" if has_rules else _ENDINGS[ending]
        # The report counts every whole item, so it can have an answer that no look has seen.
        course, samples = self._course(job, lambda: 0), _asked(job)
        if samples and (asks := reached(job.logs(), samples)[1]):
            course.done = course.schedule.done(asks)
            course.replies = {ask: None if samples[ask].error else samples[ask].scores for ask in asks}
            if is_settled(
                questions(interim_observations(course, sorted(asks)), course.rules, self.stopping.margin)
            ):
                return "answered at the cap, before its next look"
        return f"its rules are {_ENDINGS[CAPPED]}" if course.rules else _ENDINGS[CAPPED]

    def _booked(self) -> int:
        return sum(account.calls + account.trials for account in self._accounts.values())

    def _open(self) -> list[Job]:
        return [job for job in self.jobs if self._endings[job.folder] not in (DECIDED, EXHAUSTED, UNUSABLE)]

    def _share(self, job: Job) -> float:
        """The calls that this job may still make."""
        still_open = self._open()
        left = self.meter.cap - self.meter.calls
        fair = (left + sum(self._accounts[other.folder].calls for other in still_open)) / len(still_open)
        return min(fair - self._accounts[job.folder].calls, left)

    def _course(self, job: Job, calls_left: Callable[[], float], **more: Any) -> Course:
        """Where the job stands, by its logs. Calls that failed are due again."""
        samples = _asked(job)
        answered = {ask: summary.scores for ask, summary in samples.items() if summary.error is None}
        # Within one command, a call that failed is not made again.
        answered |= {ask: None for ask in job.failed if ask not in answered}
        rules = self.stopping.rules_on(job.task, self.model)
        course = Course(
            job.task, self.model, job.task.epochs or 1, rules, dict(answered), 0, calls_left, **more
        )
        course.first_look = course.schedule.look_at(course.schedule.done(samples))
        course.advance()
        return course

    def _stage(self, job: Job, evaluate: Callable[[Job, int, dict[str, Any]], None]) -> bool:
        """One eval, of no more epochs than the next look needs: Inspect is slow to skip a sample."""
        self.book_trials(job)
        account = self._accounts[job.folder]
        share, start = self._share(job), account.calls
        epochs = self._course(job, lambda: share).epochs_needed()
        manager = job.task.early_stopping
        assert isinstance(manager, UntilDecided)
        manager.calls = 0

        def made() -> int:
            return max(account.calls - start, manager.calls)

        shown = _Display(f"{job.name} on {self.model}", lambda: start + made())
        course = self._course(
            job,
            lambda: share - made(),
            epochs_at_hand=epochs,
            attempts=self.attempts,
            tested=self.meter.tested,
        )
        course.on_look, course.on_reply = shown.look, shown.reply
        assert course.manifest.plan
        manager.new_course = lambda model, epochs: course
        plan = course.manifest.plan.model_copy(update={"epochs": job.task.epochs})
        job.task.amend(list(job.task.dataset), plan=plan)

        earlier = job.newest_log()
        lineage = (earlier.header.eval.metadata or {}).get(RUN_KEY) if earlier else None
        with self.charging(job):
            trials = account.trials - logged_trials(job)
            evaluate(job, epochs, {RUN_KEY: lineage or uuid4().hex, CALLS_KEY: trials})
        if course.ending is None:
            raise KeyboardInterrupt
        # To a look, a call that the cap refused is like one that failed.
        is_cut = job.folder in self._cut or (course.ending == FAILED and self._is_spent())
        self._endings[job.folder] = CAPPED if is_cut else course.ending
        job.failed |= {ask for ask, scores in course.replies.items() if scores is None}
        return course.ending in (PAUSED, CAPPED) and not self._is_spent()

    def _is_spent(self) -> bool:
        return self.meter.calls >= self.meter.cap


@dataclass
class _Display:
    title: str
    calls: Callable[[], int]
    last: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        say(f"\n{self.title}", "bold")

    def look(self, course: Course) -> None:
        look = course.schedule.looks[course.schedule.look_at(course.done)]
        size = counted(look.items, "item") + (f" x {look.replies}" if look.replies > 1 else "")
        for question in course.questions:
            say(f"  {size}, {counted(self.calls(), 'call')}: {standing(question)}")
        self.last = time.monotonic()

    def reply(self, course: Course) -> None:
        if course.waiting and time.monotonic() - self.last > _QUIET_SECONDS:
            say(f"  {counted(len(course.waiting), 'reply')} to go until the next look")
            self.last = time.monotonic()
