"""The steps that are put around a reframed task's own, for each sample."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.log import transcript
from inspect_ai.scorer import Score, Scorer, Target, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver

from inspect_parallax.answers.status import Status, causes_in
from inspect_parallax.contexts.arrival import call_without_context
from inspect_parallax.contexts.context import Context, messages_of
from inspect_parallax.contexts.conversation import LAST_REPLY
from inspect_parallax.contexts.delivery import Delivery, as_bare
from inspect_parallax.design.columns import FIRST_REQUEST, SYSTEM_HASH
from inspect_parallax.design.design import Design
from inspect_parallax.design.plan import AGAIN_KEY, RETIRED_KEY
from inspect_parallax.design.trials import TRIAL, Trial
from inspect_parallax.errors import InputError
from inspect_parallax.hashing import number
from inspect_parallax.models import internals
from inspect_parallax.running.paired.scores import outcome_score
from inspect_parallax.running.paired.task import PairedTask
from inspect_parallax.running.reframed.panel import REDUCERS, with_own_ids
from inspect_parallax.running.reframed.scores import OwnScores
from inspect_parallax.sources.migrations import logged_cell
from inspect_parallax.sources.scoring import OWN_ID, PAIRING_SCORER, SCORES, Scored, reducers_of

_ENOUGH_UNREACHED = 4
_REASONS = {
    Status.NO_CONTEXT: "The calls do not show that the answer was given in the context.",
    Status.UNREADABLE: "The task's scorers gave no score.",
    Status.OTHER_MODEL: "The provider had a fallback model answer.",
}


@dataclass
class Steps:
    name: str
    scores: OwnScores
    seed: int
    must_arrive: bool
    samples: dict[str, tuple[Sample, Context]] = field(default_factory=dict)
    added_keys: set[str] = field(default_factory=set)
    task: PairedTask = field(init=False)
    _unreached: Counter[str] = field(default_factory=Counter)
    _has_arrived: set[str] = field(default_factory=set)

    def enter(self, preflight: Sequence[Solver], scorers: list[Scorer]) -> Solver:
        @solver(name="context")
        def step() -> Solver:
            async def solve(state: TaskState, generate: Generate) -> TaskState:
                for check in preflight:
                    state = await check(state, generate)
                own, context = self.samples[str(state.sample_id)]
                # An agent that has its attempts scored must get the task's scores, and no others.
                internals.init_scoring_context(scorers, state.target)
                seed = number(self.seed, own.id, state.epoch)
                if self.task.parts:
                    trial = Trial.parse(state.metadata[TRIAL])
                    context = self.task.parts.context(trial.mask)
                    seed = number(self.seed, own.id, trial.round, trial.block)
                Delivery(context, seed, state.sample_id).start(state, _id(own))
                return state

            return solve

        return step()

    def blind(self, own_scorer: Scorer) -> Scorer:
        @wraps(own_scorer)
        async def score(state: TaskState, target: Target) -> Score | None:
            delivery = Delivery.current()
            own = self.samples[str(delivery.sample_id if delivery else state.sample_id)][0]
            with as_bare(
                state, _id(own), set(own.metadata or ()), self.added_keys | {AGAIN_KEY, RETIRED_KEY, TRIAL}
            ):
                given = await own_scorer(state, target)
            if given and given.metadata and {"status", "judge"} <= set(given.metadata):
                # With both, it would be taken for a score of Parallax's own.
                given.metadata["own_status"] = given.metadata.pop("status")
            return given

        internals.set_metrics(score, with_own_ids(internals.scorer_metrics(own_scorer), self._own_id))
        return score

    def scorer(self, design: Design) -> Scorer:
        @scorer(metrics=[], name=PAIRING_SCORER)
        def paired() -> Scorer:
            async def score(state: TaskState, target: Target) -> Score:
                try:
                    facts, status = self._arrived(state)
                    found = self.scores.outcomes(state.scores or {})
                except InputError as error:
                    self.task.preflight.fault = self.task.preflight.fault or error.text
                    raise
                if status != Status.ANSWERED or not found:
                    status = Status.UNREADABLE if status == Status.ANSWERED else status
                    return outcome_score(None, {}, facts=facts, status=status, reason=_REASONS[status])
                scoring, own_id = self.scores.scoring, self._own_id(state.sample_id)
                numbers = {name: value for name, value in found.items() if value is not None}
                given = [one.value for name, one in (state.scores or {}).items() if name in scoring.stems]
                # The panel's metric sees no other scorer's scores.
                own: dict[str, Any] = {
                    SCORES: Scored(own_id, {}, state.scores or {}).to_json(scoring),
                    OWN_ID: json.dumps(own_id),
                    REDUCERS: json.dumps(reducers_of(self.task)),
                }
                outcomes = {name: value for name, value in numbers.items() if name in design.outcomes}
                # The viewer lists the value, and has the task's own grades beside it.
                context = logged_cell(state.sample_id, state.metadata).condition
                own["given"] = ", ".join(map(str, given))
                return outcome_score(context, outcomes, facts=numbers | facts, **own)

            return score

        return paired()

    def _own_id(self, sample_id: object) -> int | str:
        return _id(self.samples[str(sample_id)][0])

    def _arrived(self, state: TaskState) -> tuple[dict[str, float], Status]:
        """Facts about the sample's calls, and whether its score is the tested model's."""
        delivery = Delivery.current()
        if delivery is None:
            return {}, Status.ANSWERED  # A logged reply is scored again, and passed this check before.
        internals.rename_sample(state, delivery.sample_id)
        # Contexts that only add text all arrive in one way, and each other in a way of its own.
        is_edit = delivery.context.edits or delivery.context.choices
        context = logged_cell(state.sample_id, state.metadata).condition if is_edit else ""
        if (self.must_arrive or is_edit or self.task.parts) and (obstacle := self._obstacle(delivery)):
            # One such sample is missing, as when a simulated user leaves at once. All of them are a fault.
            self._unreached[context] += 1
            if context in self._has_arrived or self._unreached[context] < min(
                _ENOUGH_UNREACHED, len(self.samples)
            ):
                return {}, Status.NO_CONTEXT
            raise InputError(
                f"The context did not reach the model in {self.name}, sample {delivery.sample_id}: "
                f"{obstacle}."
                + " A solver must call it through generate(), or get_model() without a role."
                * (not context)
            )
        self._has_arrived.add(context)
        replies = [reply for reply in delivery.replies if reply.choices]
        state.metadata["reply_hash"] = number([reply.completion for reply in replies])
        state.metadata[LAST_REPLY] = replies[-1].message.id if replies else None
        facts = {
            FIRST_REQUEST: float(delivery.first_request or 0),
            SYSTEM_HASH: float(delivery.first_system),
            **delivery.request_size,
            **delivery.settings,
            **causes_in(delivery.replies),
        }
        return facts, Status.OTHER_MODEL if any(reply.fallback for reply in replies) else Status.ANSWERED

    def _obstacle(self, delivery: Delivery) -> str | None:
        if delivery.first_request is None:
            was_ended = any(event.event in ("error", "sample_limit") for event in transcript().events)
            return None if was_ended else "its solver made no call to the tested model"
        if why := delivery.undelivered():
            return why
        if other := call_without_context(
            delivery.replies,
            " ".join(message.text for message in messages_of(self.samples[str(delivery.sample_id)][0])),
        ):
            return f"its answer may have come from a separate call to {other}, which had no context"
        return None

    def cleanup(self, task: Task) -> Any:
        async def clean(state: TaskState) -> None:
            delivery = Delivery.current()
            try:
                if task.cleanup and delivery:
                    internals.rename_sample(state, _id(self.samples[str(delivery.sample_id)][0]))
                    await task.cleanup(state)
            finally:
                if delivery:
                    internals.rename_sample(state, delivery.sample_id)

        return clean


def _id(sample: Sample) -> int | str:
    assert sample.id is not None
    return sample.id
