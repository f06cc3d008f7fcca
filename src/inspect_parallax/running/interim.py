"""The analysis of a run that is under way. It is the report's own, on the replies so far."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from inspect_parallax.answers.status import Status
from inspect_parallax.design.plan import Ask
from inspect_parallax.sources.joining import scores_by_judge
from inspect_parallax.sources.judged import Judges
from inspect_parallax.sources.observations import Setup, item_columns, typed
from inspect_parallax.sources.progress import Progress

if TYPE_CHECKING:
    from inspect_parallax.running.stopping import Course


def interim_observations(course: "Course", asks: Sequence[Ask]) -> pd.DataFrame:
    manifest = course.manifest
    assert manifest.plan
    wanted = {ask.sample_id for ask in asks}
    fields = {s.id: item_columns(s.metadata or {}) for s in course.task.dataset if s.id in wanted}
    scores = {ask: scores_by_judge(dict(course.replies[ask] or {})) for ask in asks}
    judges, rows = Judges.of(scores.values()), list[dict[str, object]]()
    for ask in asks:
        shared = manifest.cell(ask.sample_id)._asdict() | fields[ask.sample_id] | {"epoch": ask.epoch}
        rows += judges.rows(scores[ask], Status.ERRORED, shared)
    setup = Setup(
        design=manifest.design,
        dataset=manifest.dataset,
        settings={
            **manifest.settings,
            "epochs": course.epochs,
            "temperature": course.task.config.temperature,
        },
        progress=Progress.of(manifest.plan, course.schedule, course.done, len(asks), 0),
    )
    names = {"task": manifest.design.name, "model": course.model, "variant": "", "design": ""}
    return typed(pd.DataFrame(rows).assign(**names, setup=setup.model_dump_json()))
