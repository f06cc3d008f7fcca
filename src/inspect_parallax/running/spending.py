"""What the terminal says of a run that stops by itself: each look, and at the end what it cost."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from inspect_parallax.analysis.questions import is_settled
from inspect_parallax.design.plan import SampleKey
from inspect_parallax.plurals import counted
from inspect_parallax.reporting.terminal import say
from inspect_parallax.running.budget import Budget
from inspect_parallax.running.jobs import Job
from inspect_parallax.running.prices import dollars
from inspect_parallax.running.scheduler import Ending, Scheduler, Scores
from inspect_parallax.sources.progress import calls_made, reached

_QUIET_SECONDS = 20


@dataclass
class LookDisplay:
    job: Job
    last: float = field(default_factory=time.monotonic)

    def follow(self, scheduler: Scheduler) -> None:
        say(f"\n{self.job.name} on {self.job.model}", "bold")
        scheduler.on_look, scheduler.on_reply = self._look, self._reply

    def _look(self, scheduler: Scheduler) -> None:
        for line in scheduler.lines(self.job.count.calls):
            say(f"  {line}")
        self.last = time.monotonic()

    def _reply(self, scheduler: Scheduler) -> None:
        if scheduler.waiting and time.monotonic() - self.last > _QUIET_SECONDS:
            say(f"  {counted(len(scheduler.waiting), 'reply')} to go until the next look")
            self.last = time.monotonic()


def spending(
    jobs: Sequence[Job], budget: Budget, taken_over: Mapping[Job, tuple[int, int, float]]
) -> list[str]:
    """For one model. `taken_over` has each job's calls, trial calls and cost before this command."""
    stopping = [job for job in jobs if job.task.manifest.plan]
    lines = _calls(stopping, budget, taken_over) if stopping else []
    if budget.is_priced:
        earlier = sum(cost for *_, cost in taken_over.values())
        cap = f" of its {dollars(budget.max_cost)}" if budget.max_cost < math.inf else ""
        line = f"{jobs[0].model} cost {dollars(budget.cost)}{cap}, with its judges and graders"
        lines.append(line + f"; {dollars(earlier)} of that was spent earlier" * bool(earlier) + ".")
    return lines


def _calls(
    jobs: Sequence[Job], budget: Budget, taken_over: Mapping[Job, tuple[int, int, float]]
) -> list[str]:
    """A line for each job, and one for them all."""
    lines, whole, spent = [], 0, 0
    for job in jobs:
        most = sum(map(job.task.most_calls, job.task.prompts)) * (job.task.epochs or 1)
        calls = job.count.calls
        if job.ending == Ending.DECIDED and not job.task.parts:
            whole, spent = whole + most, spent + calls
        limit = "" if job.task.parts or calls > most else f" of at most {most:,}"
        line = f"{job.name}: {_ending(job)}, after {calls:,}{limit} calls."
        if earlier := taken_over[job][0]:
            line += f" An earlier run made {earlier:,} of them."
        if lost := calls - calls_made(job.logs()):
            line += f" The logs and the report lack {lost:,} of them, as after an interruption."
        if job.hit_the_cap and (due := sum(count for _, count in job.unlabelled())):
            line += f" The cap leaves {counted(due, 'reply')} short of a label; raise it for those."
        lines.append(line)
    judges = (
        model
        for job in jobs
        for condition in job.task.manifest.design.conditions
        for model in job.task.panel.consulted(condition, job.grader)
    )
    called = " and ".join(dict.fromkeys([str(jobs[0].model), *(m for m in judges if m in budget.tested)]))
    total = f"{counted(budget.calls, 'call')} to {called} with the trial calls"
    if earlier := sum(calls + trials for calls, trials, _ in taken_over.values()):
        total += f", {budget.calls - earlier:,} of them in this run"
    # What an open task did not ask is still owed, and so is no saving.
    if (saved := whole - spent - (budget.calls - sum(job.count.calls for job in jobs))) > 0:
        where = "" if {job.ending for job in jobs} == {Ending.DECIDED} else " in the tasks that were decided"
        total += f"; {saved:,} saved ({min(saved / whole, 0.99):.0%}) against asking everything{where}"
    return [*lines, f"{total}."]


def _ending(job: Job) -> str:
    ending, plan = job.ending or Ending.CAPPED, job.task.manifest.plan
    # The report counts every whole item, so it can have an answer that no look has seen.
    asked = job.asked() if ending == Ending.CAPPED and not job.task.parts else {}
    if asked and (keys := reached(job.logs(), asked)[1]):
        replies: dict[SampleKey, Scores] = {
            key: None if one.error else one.scores for key, one in asked.items()
        }
        scheduler = Scheduler(job.task, str(job.model), replies, own_scores=job.own_scores())
        scheduler.resume({key: one.metadata for key, one in asked.items()})
        scheduler.done = scheduler.schedule.done(keys)
        scheduler.analyse()
        if is_settled(scheduler.questions):
            return "answered at the cap, before its next look"
    is_open = ending in (Ending.CAPPED, Ending.EXHAUSTED)
    return f"its rules are {ending.value}" if is_open and plan and plan.rules else ending.value
