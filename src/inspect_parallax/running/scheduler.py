"""Which samples to ask next, and when to stop. It depends only on the replies so far, and never on time."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import groupby
from typing import Any

import pandas as pd
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score

from inspect_parallax.analysis.looks import questions
from inspect_parallax.analysis.questions import Question, contexts_with_a_verdict, is_settled
from inspect_parallax.analysis.rules import parse_rule
from inspect_parallax.answers.status import Status
from inspect_parallax.design.plan import AGAIN_KEY, RETIRED_KEY, SampleKey, read_retired, retired_text
from inspect_parallax.plurals import counted
from inspect_parallax.reporting.looks import look_lines
from inspect_parallax.running.paired.task import PairedTask
from inspect_parallax.sources.joining import call_failed, scores_by_judge
from inspect_parallax.sources.judged import Judges
from inspect_parallax.sources.observations import Setup, item_columns, typed
from inspect_parallax.sources.progress import Progress
from inspect_parallax.sources.scoring import SCORES

Scores = Mapping[str, Score] | None
"""A reply's scores, or None if its call failed."""
LEAST_USABLE = 0.1


class Ending(Enum):
    DECIDED = "decided"
    EXHAUSTED = "still open with every item asked"
    CAPPED = "still open at the cap"
    FAILED = "stopped because most calls failed"
    HELD_UP = "stopped at a look that lacks replies"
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
    asked_again: set[SampleKey] = field(default_factory=set)
    """The replies that were asked for ahead of the schedule, because their items differed."""
    retried: Container[SampleKey] | None = None
    """The failed calls that a look need not wait for. With None, it waits for none."""
    on_look: Callable[["Scheduler"], None] = lambda scheduler: None
    on_reply: Callable[["Scheduler"], None] = lambda scheduler: None

    def __post_init__(self) -> None:
        self.manifest = self.task.manifest
        self.schedule = self.manifest.schedule(self.task.epochs or 1)
        self.retired: dict[str, int] = {}
        self.done = self.allowed = 0
        """Steps that have all their replies, and steps that may be asked."""
        self.waiting: dict[SampleKey, None] = {}
        """The samples to ask now, in order."""
        self.ending: Ending | None = None
        self.questions: list[Question] = []
        self.held_up_by: list[SampleKey] = []
        self._differed: list[SampleKey] = []

    def resume(self, asked: Mapping[SampleKey, Mapping[str, Any]]) -> None:
        """From the metadata of the samples that earlier logs hold."""
        self.retired = read_retired(asked.values(), self.manifest.design.conditions)
        self.schedule = self.manifest.schedule(self.task.epochs or 1, self.retired)
        self.asked_again = {key for key, metadata in asked.items() if AGAIN_KEY in metadata}
        self.first_look = self.schedule.look_at(self.schedule.done(asked))

    def sample(self, key: SampleKey) -> Sample:
        """With all that a later run needs in order to resume."""
        sample = self.task.samples[key.sample_id]
        marks: dict[str, object] = {AGAIN_KEY: True} if key in self.asked_again else {}
        if self.retired:
            marks[RETIRED_KEY] = retired_text(self.retired, self.manifest.design.conditions)
        return sample.model_copy(update={"metadata": (sample.metadata or {}) | marks}) if marks else sample

    def lines(self, calls: int) -> list[str]:
        """Where the last look left it."""
        look = self.schedule.looks[self.schedule.look_at(self.done)]
        size = counted(look.items, "item") + (f" x {look.replies}" if look.replies > 1 else "")
        return [f"{size}, {counted(calls, 'call')}: {line}" for line in look_lines(self.questions)]

    def advance(self) -> None:
        """Look wherever a look is complete, until there are replies to wait for or the run has ended."""
        while not self.waiting and self.ending is None:
            self.done = self.allowed
            self.ending = self._look() or (None if self.waiting else self._allow_more())

    def record(self, key: SampleKey, scores: Scores) -> None:
        if key in self.waiting:
            del self.waiting[key]
            self.replies[key] = scores
            self.on_reply(self)

    def observations(self) -> pd.DataFrame:
        """Of the steps that are done. A failed call that is due again counts as failed."""
        manifest, epochs = self.manifest, self.task.epochs or 1
        assert manifest.plan
        keys = [key for step in self.schedule.steps[: self.done] for key in step.samples]
        again = (self.asked_again & self.replies.keys()) - set(keys)
        scores = {key: scores_by_judge(dict(self.replies.get(key) or {})) for key in [*keys, *again]}
        judges, rows = Judges.of(scores.values()), list[dict[str, object]]()
        for key in scores:
            fields = item_columns(self.task.samples[key.sample_id].metadata or {})
            shared = manifest.cell(key.sample_id)._asdict() | fields | {"epoch": key.epoch}
            shared |= {SCORES: self.own_scores.get(key), **self._columns(key)} | (
                {"status": Status.ASKED_AGAIN.value} if key in again else {}
            )
            rows += judges.rows(scores[key], Status.ERRORED, shared)
        setup = Setup(
            design=manifest.design,
            dataset=manifest.dataset,
            settings={**manifest.settings, "epochs": epochs, "temperature": self.task.config.temperature},
            scoring=self.task.scoring_as_run,
            has_targets=any(sample.target for sample in self.task.samples.values()),
            progress=Progress.of(manifest.plan, self.schedule, self.done, len(keys), 0),
        )
        names = {"task": manifest.design.name, "model": self.model, "variant": "", "design": ""}
        return typed(pd.DataFrame(rows).assign(**names, setup=setup.model_dump_json()))

    def _columns(self, key: SampleKey) -> dict[str, str]:
        return {}

    def analyse(self) -> pd.DataFrame:
        """Answer the open questions with the report's own analysis."""
        manifest, observations = self.manifest, self.observations()
        assert manifest.plan
        looks, rules = self.schedule.looks, list(map(parse_rule, manifest.plan.rules))
        has_every_item = looks[self.schedule.look_at(self.done)].items == looks[-1].items
        self.questions, differed = questions(observations, rules, manifest.plan.margin, has_every_item)
        self._differed = [SampleKey(cell.sample_id, 2) for cell in differed]
        # More replies to the baseline can move a verdict that is no longer being asked about.
        self.questions = [
            replace(one, answer=one.answer or "asked_no_more") if one.context in self.retired else one
            for one in self.questions
        ]
        return observations[observations["status"] != Status.ASKED_AGAIN]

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
        # To go on without the replies that an outage took would move the stop.
        self.held_up_by = [key for key in latest if self._may_be_an_outage(key)]
        if self.held_up_by:
            return Ending.HELD_UP
        return self._decide(steps[-1].look)

    def _decide(self, look: int) -> Ending | None:
        rows = self.analyse()
        if unasked := [key for key in self._differed if key not in self.replies]:
            return self._ask_again(unasked)
        self.on_look(self)
        if is_settled(self.questions):
            return Ending.DECIDED
        if answered := set(contexts_with_a_verdict(self.questions)) - set(self.retired):
            self.retired |= dict.fromkeys(answered, look)
            self.schedule = self.manifest.schedule(self.task.epochs or 1, self.retired)
        usable = rows["status"].isin([Status.ANSWERED, Status.FILTERED]).groupby(rows["judge"]).mean()
        return Ending.UNUSABLE if usable.min() < LEAST_USABLE else None

    def _may_be_an_outage(self, key: SampleKey) -> bool:
        scores = self.replies[key]
        has_failed = scores is None or any(map(call_failed, scores.values()))
        return has_failed and self.retried is not None and key not in self.retried

    def _ask_again(self, keys: Sequence[SampleKey]) -> Ending | None:
        by_item = [
            list(same) for _, same in groupby(keys, lambda key: self.manifest.cell(key.sample_id).item)
        ]
        self._allow(by_item)
        self.asked_again |= self.waiting.keys()
        return None if self.waiting else Ending.CAPPED

    def _allow_more(self) -> Ending | None:
        """The rest of this look."""
        steps = self.schedule.steps
        if self.done == len(steps):
            return Ending.EXHAUSTED
        rest = steps[self.done : self.schedule.end_of(steps[self.done].look)]
        self.allowed += self._allow([key for key in step.samples if key not in self.replies] for step in rest)
        return Ending.CAPPED if self.allowed == self.done else None

    def _allow(self, items: Iterable[Sequence[SampleKey]]) -> int:
        """As many of the items as the calls that are left can surely pay for. Returns their number."""
        left, cost, count = self.calls_left(), 0, 0
        for keys in items:
            cost += sum(self.task.most_calls(self.manifest.cell(key.sample_id)) for key in keys)
            # If retries used up the calls, the cap would cut an early item, and void all those after it.
            # So items start together only with room for their retries, and the last ones go one by one.
            if keys and cost * (self.attempts if self.waiting else 1) > left:
                break
            self.waiting |= dict.fromkeys(keys)
            count += 1
        return count
