"""The steps that are put around a reframed task's own, for each sample."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, Scorer, Target, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver

from inspect_parallax.answers.status import Status
from inspect_parallax.contexts.context import Context
from inspect_parallax.contexts.conversation import LAST_REPLY
from inspect_parallax.contexts.delivery import Delivery, as_bare
from inspect_parallax.design.design import Design
from inspect_parallax.errors import InputError
from inspect_parallax.hashing import number
from inspect_parallax.models import internals
from inspect_parallax.running.paired.scores import outcome_score
from inspect_parallax.running.paired.task import PairedTask
from inspect_parallax.running.reframed.scores import FIRST_REQUEST, OwnScores


@dataclass
class Steps:
    name: str
    scores: OwnScores
    seed: int
    must_arrive: bool
    samples: dict[str, tuple[Sample, Context]] = field(default_factory=dict)
    added_keys: set[str] = field(default_factory=set)
    task: PairedTask = field(init=False)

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
                Delivery(context, seed, state.sample_id).start(state, _id(own))
                return state

            return solve

        return step()

    def blind(self, own_scorer: Scorer) -> Scorer:
        @wraps(own_scorer)
        async def score(state: TaskState, target: Target) -> Score | None:
            delivery = Delivery.current()
            own = self.samples[str(delivery.sample_id if delivery else state.sample_id)][0]
            with as_bare(state, _id(own), set(own.metadata or ()), self.added_keys):
                given = await own_scorer(state, target)
            if given and given.metadata and {"status", "judge"} <= set(given.metadata):
                # With both, it would be taken for a score of Parallax's own.
                given.metadata["own_status"] = given.metadata.pop("status")
            return given

        return score

    def scorer(self, design: Design) -> Scorer:
        @scorer(metrics=[], name="by_context")
        def paired() -> Scorer:
            async def score(state: TaskState, target: Target) -> Score:
                try:
                    facts = self._arrived(state)
                    found = self.scores.outcomes(state.scores or {})
                except InputError as error:
                    self.task.preflight.fault = self.task.preflight.fault or error.text
                    raise
                given = [s for name, s in (state.scores or {}).items() if name in self.scores.stems]
                return outcome_score(
                    ", ".join(str(one.value) for one in given) if found else None,
                    {name: value for name, value in found.items() if name in design.outcomes},
                    facts=found | facts,
                    status=Status.ANSWERED if found else Status.UNREADABLE,
                    reason="" if found else "The task's scorers gave no score.",
                )

            return score

        return paired()

    def _arrived(self, state: TaskState) -> dict[str, float]:
        delivery = Delivery.current()
        if delivery is None:
            return {}  # A logged reply is being scored again, and it passed this check when it was given.
        internals.rename_sample(state, delivery.sample_id)
        if self.must_arrive and (obstacle := delivery.obstacle(state)):
            raise InputError(
                f"The context did not reach the model in {self.name}, sample {delivery.sample_id}: "
                f"{obstacle}. A solver must call it through generate(), or get_model() with no name or role."
            )
        replies = [reply for reply in delivery.replies if reply.choices]
        state.metadata["reply_hash"] = number([reply.completion for reply in replies])
        state.metadata[LAST_REPLY] = replies[-1].message.id if replies else None
        return {FIRST_REQUEST: delivery.first_request or 0}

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
