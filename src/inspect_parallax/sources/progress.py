"""How far a run that stops when the answer is known has come, and so which of its replies count."""

from collections.abc import Mapping, Sequence

from inspect_ai.log import EvalSampleSummary
from pydantic import BaseModel

from inspect_parallax.design.plan import (
    AT_THE_CAP,
    CALLS_KEY,
    Look,
    Plan,
    SampleKey,
    Schedule,
    Step,
    read_retired,
)
from inspect_parallax.sources.files import Log


class Progress(BaseModel, frozen=True):
    plan: Plan
    looks: list[Look]
    look: int
    """The place of the look whose level the intervals have."""
    is_exhausted: bool
    calls: int
    """To the tested model, without the trial calls."""
    replies: int
    whole_design: int
    """The replies of every item, condition and epoch."""
    replies_by_look: list[int]

    @classmethod
    def of(cls, plan: Plan, schedule: Schedule, done: int, calls: int, whole_design: int) -> "Progress":
        totals, so_far = [0] * len(schedule.looks), 0
        for step in schedule.steps:
            so_far += len(step.samples)
            totals[step.look] = so_far
        return cls(
            plan=plan,
            looks=schedule.looks,
            look=schedule.look_at(done),
            is_exhausted=done == len(schedule.steps),
            calls=calls,
            replies=sum(len(step.samples) for step in schedule.steps[:done]),
            whole_design=whole_design,
            replies_by_look=totals,
        )


def was_asked(summary: EvalSampleSummary) -> bool:
    """A sample that the cap or an interruption cut short says nothing of the model."""
    return summary.error is None or not (AT_THE_CAP in summary.error or "CancelledError" in summary.error)


def calls_made(logs: Sequence[Log]) -> int:
    # A rejudged copy holds the same samples.
    samples = {summary.uuid: summary for log in logs for summary in log.summaries}
    return sum(summary.metadata.get(CALLS_KEY, 0) for summary in samples.values())


def reached(
    logs: Sequence[Log], samples: Mapping[SampleKey, EvalSampleSummary]
) -> tuple[Progress, set[SampleKey]]:
    """The run's progress, and the replies that count: those of whole items, from the first on."""
    newest = logs[-1]
    manifest = newest.manifest
    assert manifest.plan
    if manifest.design.explains:
        # A search plans as it goes, so its schedule is whatever it has asked.
        asked = [key for key, summary in samples.items() if was_asked(summary)]
        schedule = Schedule(manifest.plan.looks, [Step(0, "", asked)])
        return Progress.of(manifest.plan, schedule, 1, calls_made(logs), len(asked)), set(asked)
    retired = read_retired((summary.metadata for summary in samples.values()), manifest.design.conditions)
    schedule = manifest.schedule(newest.epochs, retired)
    done = schedule.done({key for key, summary in samples.items() if was_asked(summary)})
    # Where a run was cut off depends on which replies were slow, so it falls back on its last look.
    if newest.header.status in ("started", "cancelled") and done > schedule.end_of(0):
        done = schedule.end_of(schedule.look_at(done))
    progress = Progress.of(
        manifest.plan, schedule, done, calls_made(logs), len(manifest.cells) * newest.epochs
    )
    return progress, {key for step in schedule.steps[:done] for key in step.samples}
