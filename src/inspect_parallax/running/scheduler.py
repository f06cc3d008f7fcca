"""Which samples to ask next, and when to stop. It depends only on the replies so far, and never on time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

import pandas as pd
from inspect_ai.scorer import Score

from inspect_parallax.analysis.looks import questions
from inspect_parallax.analysis.questions import Question, is_settled
from inspect_parallax.analysis.rules import parse_rule
from inspect_parallax.answers.status import Status
from inspect_parallax.design.plan import SampleKey, Step
from inspect_parallax.running.paired.task import PairedTask
from inspect_parallax.sources.joining import scores_by_judge
from inspect_parallax.sources.judged import Judges
from inspect_parallax.sources.observations import Setup, item_columns, typed
from inspect_parallax.sources.progress import Progress
from inspect_parallax.sources.scoring import SCORES

Scores = Mapping[str, Score] | None
"""A reply's scores, or None if its call failed."""
_LEAST_USABLE = 0.1


class Ending(Enum):
    DECIDED = "decided"
    EXHAUSTED = "still open with every item asked"
    CAPPED = "still open at the cap"
    FAILED = "stopped because most calls failed"
    UNUSABLE = "stopped because almost no reply can be used"


@dataclass
class Scheduler:
    """One model's way through a task's schedule."""

    task: PairedTask
    model: str
    replies: dict[SampleKey, Scores] = field(default_factory=dict)
    """Those of earlier logs too."""
    first_look: int = 0
    """The look that the logs have reached. The report analyses that one, so no earlier one may decide."""
    calls_left: Callable[[], float] = lambda: float("inf")
    attempts: int = 1
    """The requests that one call may take."""
    own_scores: dict[SampleKey, str] = field(default_factory=dict)
    """For a reframed task's own metrics, as the observations have them."""
    on_look: Callable[["Scheduler"], None] = lambda scheduler: None
    on_reply: Callable[["Scheduler"], None] = lambda scheduler: None

    def __post_init__(self) -> None:
        self.manifest = self.task.manifest
        self.schedule = self.manifest.schedule(self.task.epochs or 1)
        self.done = self.allowed = 0
        """Steps that have all their replies, and steps that may be asked."""
        self.waiting: dict[SampleKey, None] = {}
        """The samples to ask now, in order."""
        self.ending: Ending | None = None
        self.questions: list[Question] = []

    def advance(self) -> None:
        """Look wherever a look is complete, until there are replies to wait for or the run has ended."""
        while not self.waiting and self.ending is None:
            self.done = self.allowed
            self.ending = self._look() or self._allow_more()

    def record(self, key: SampleKey, scores: Scores) -> None:
        if key in self.waiting:
            del self.waiting[key]
            self.replies[key] = scores
            self.on_reply(self)

    def analyse(self) -> pd.DataFrame:
        """Answer the open questions with the report's own analysis, on the steps that are done."""
        manifest, epochs = self.manifest, self.task.epochs or 1
        assert manifest.plan
        keys = [key for step in self.schedule.steps[: self.done] for key in step.samples]
        scores = {key: scores_by_judge(dict(self.replies[key] or {})) for key in keys}
        judges, rows = Judges.of(scores.values()), list[dict[str, object]]()
        for key in keys:
            fields = item_columns(self.task.samples[key.sample_id].metadata or {})
            shared = manifest.cell(key.sample_id)._asdict() | fields | {"epoch": key.epoch}
            shared |= {SCORES: self.own_scores.get(key)}
            rows += judges.rows(scores[key], Status.ERRORED, shared)
        setup = Setup(
            design=manifest.design,
            dataset=manifest.dataset,
            settings={**manifest.settings, "epochs": epochs, "temperature": self.task.config.temperature},
            scoring=self.task.scoring_as_run,
            progress=Progress.of(manifest.plan, self.schedule, self.done, len(keys), 0),
        )
        names = {"task": manifest.design.name, "model": self.model, "variant": "", "design": ""}
        observations = typed(pd.DataFrame(rows).assign(**names, setup=setup.model_dump_json()))
        self.questions = questions(
            observations, list(map(parse_rule, manifest.plan.rules)), manifest.plan.margin
        )
        return observations

    def _look(self) -> Ending | None:
        steps = self.schedule.steps[: self.done]
        if (
            not (self.manifest.plan and self.schedule.ends_a_look(self.done))
            or steps[-1].look < self.first_look
        ):
            return None
        latest = [key for step in steps if step.look == steps[-1].look for key in step.samples]
        if 2 * sum(self.replies[key] is None for key in latest) > len(latest):
            return Ending.FAILED
        rows = self.analyse()
        self.on_look(self)
        if is_settled(self.questions):
            return Ending.DECIDED
        usable = rows["status"].isin([Status.ANSWERED, Status.FILTERED]).groupby(rows["judge"]).mean()
        return Ending.UNUSABLE if usable.min() < _LEAST_USABLE else None

    def _allow_more(self) -> Ending | None:
        """The rest of this look, or as many of its items as the calls that are left can surely pay for."""
        steps, left, cost = self.schedule.steps, self.calls_left(), 0
        if self.done == len(steps):
            return Ending.EXHAUSTED
        for step in steps[self.done : self.schedule.end_of(steps[self.done].look)]:
            unasked = self._unasked(step)
            cost += sum(self.task.most_calls(self.manifest.cell(key.sample_id)) for key in unasked)
            # If retries used up the calls, the cap would cut an early item, and void all those after it.
            # So items start together only with room for their retries, and the last ones go one by one.
            if unasked and cost * (self.attempts if self.waiting else 1) > left:
                break
            self.waiting |= dict.fromkeys(unasked)
            self.allowed += 1
        return Ending.CAPPED if self.allowed == self.done else None

    def _unasked(self, step: Step) -> Sequence[SampleKey]:
        return [key for key in step.samples if key not in self.replies]
