"""A schedule that is planned round by round. Each reply to a sample, whatever its mask, is a new epoch."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd
from inspect_ai.dataset import Sample

from inspect_parallax.analysis.explaining.search import LOOKS, Round, Search, search_of
from inspect_parallax.contexts.context import messages_of
from inspect_parallax.design.plan import SampleKey, Schedule, Step
from inspect_parallax.design.trials import CONFIRM, TRIAL, Trial
from inspect_parallax.errors import InputError
from inspect_parallax.hashing import number
from inspect_parallax.plurals import counted
from inspect_parallax.reporting.explanation import progress
from inspect_parallax.running.scheduler import LEAST_USABLE, Ending, Scheduler


@dataclass
class SearchScheduler(Scheduler):
    trials: dict[SampleKey, Trial] = field(default_factory=dict)
    search: Search | None = None

    def resume(self, asked: Mapping[SampleKey, Mapping[str, Any]]) -> None:
        """The last round that the logs have may be cut short, so it is planned again from those before it."""
        self.trials = {key: Trial.parse(metadata[TRIAL]) for key, metadata in asked.items()}
        self.schedule = Schedule([], [])
        last = max((trial.round for trial in self.trials.values()), default=0)
        self._lay_out({key: trial for key, trial in self.trials.items() if trial.round < last})
        self.done = len(self.schedule.steps)
        whole = self.manifest.design.explains.whole if self.manifest.design.explains else 0
        planned = self._next() if self.done else Round(CONFIRM, 0, [[whole, 0]] * LOOKS[0])
        self._lay_out(
            self._planned(planned, last) | {k: t for k, t in self.trials.items() if t.round == last}
        )
        self.done, self.first_look = 0, last

    def sample(self, key: SampleKey) -> Sample:
        sample, trial = self.task.samples[key.sample_id], self.trials[key]
        changes: dict[str, Any] = {"metadata": (sample.metadata or {}) | self._columns(key)}
        # A reframed task's own steps deliver the context, and a benchmark has it in the sample.
        if self.task.parts and not self.manifest.design.own_task:
            changes["input"] = self.task.parts.context(trial.mask).applied(messages_of(sample))
        return sample.model_copy(update=changes)

    def lines(self, calls: int) -> list[str]:
        return [f"{counted(calls, 'call')}: {progress(self.search)}"] if self.search else []

    def _columns(self, key: SampleKey) -> dict[str, str]:
        return {TRIAL: str(self.trials[key])}

    def _decide(self, look: int) -> Ending | None:
        planned = self._next()
        assert self.search
        run, outcome = self.search.run, self.search.outcome
        if run.rows["status"].eq("answered").any() and not run.has(outcome):
            known = [
                name for name in run.rows if name.partition(".")[0] in run.design.outcomes and run.has(name)
            ]
            self.task.preflight.fault = (
                f"No reply has a number from 0 to 1 for {outcome}; they have {', '.join(known) or 'none'}. "
                "Choose with --outcome, and give a score's range or labels with -T scale=."
            )
            raise InputError(self.task.preflight.fault)
        self.on_look(self)
        if pd.notna(run.values(outcome)).mean() < LEAST_USABLE:
            return Ending.UNUSABLE
        self._lay_out(self._planned(planned, look + 1))
        return None if planned else Ending.DECIDED

    def _next(self) -> Round | None:
        assert self.manifest.plan
        self.search = search_of(self.observations(), self.manifest.plan.margin)
        return self.search.next_round(self.task.items.seed)

    @cached_property
    def _order(self) -> list[str]:
        return sorted(self.task.samples, key=lambda name: number(self.task.items.seed, "search", name))

    def _planned(self, planned: Round | None, look: int) -> dict[SampleKey, Trial]:
        """Each block goes to the next sample, so that a suspect is confirmed on new ones if there are any."""
        epochs, found = Counter[str](), {}
        for key in (key for step in self.schedule.steps for key in step.samples):
            epochs[key.sample_id] = max(epochs[key.sample_id], key.epoch)
        for block, masks in enumerate(planned.blocks if planned else (), len(self.schedule.steps)):
            assert planned
            name = self._order[block % len(self._order)]
            if epochs[name] + len(masks) > (self.task.epochs or 1):
                break
            for mask in masks:
                epochs[name] += 1
                found[SampleKey(name, epochs[name])] = Trial(
                    look, block, planned.stage, planned.suspects, mask
                )
        return found

    def _lay_out(self, trials: Mapping[SampleKey, Trial]) -> None:
        blocks = defaultdict(list)
        for key, trial in sorted(trials.items()):
            blocks[trial.round, trial.block, key.sample_id].append(key)
        self.trials |= trials
        steps = [
            Step(look, self.manifest.cell(name).item, keys)
            for (look, _, name), keys in sorted(blocks.items())
        ]
        assert self.manifest.plan
        everything = [*self.schedule.steps, *steps]
        self.schedule = Schedule(
            self.manifest.plan.looks * (everything[-1].look + 1 if everything else 1), everything
        )
