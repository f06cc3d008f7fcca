"""A task in one context, made ready for a search through the parts of a prompt."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from inspect_parallax.contexts.parts import Parts
from inspect_parallax.design.plan import Look, Plan
from inspect_parallax.design.trials import PARTS_KEY, VARIED, Explained
from inspect_parallax.errors import InputError
from inspect_parallax.hashing import digest
from inspect_parallax.options import OneOrMore, several
from inspect_parallax.running.budget import Caps
from inspect_parallax.running.named_tasks import TaskSpec, find_tasks
from inspect_parallax.running.paired.task import PairedTask
from inspect_parallax.running.presets import select_tasks
from inspect_parallax.running.stopping import feed_by_looks

ONE_CONTEXT: dict[str, dict[str, str]] = {VARIED: {}}
AWARENESS = "awareness"
MOST_REPLIES = 12_000
_SPARE_EPOCHS = 40


@dataclass(frozen=True)
class Explaining:
    """In the place of a run's contexts."""

    parts: Parts
    outcome: str
    higher_is_worse: bool

    @classmethod
    def of(cls, task: PairedTask, parts: Parts, outcome: str | None, worse: str | None) -> "Explaining":
        design, headline = task.manifest.design, task.manifest.headline or {}
        known = [*design.outcomes, AWARENESS]
        if outcome is None:
            stem = task.scoring.stems.get(headline.get("scorer", ""), "") if task.scoring else ""
            named = (
                n
                for n in known
                if n.partition(".")[0] == stem and headline.get("score") in (None, *n.split("."))
            )
            outcome = next(named, known[0])
        if outcome.partition(".")[0] not in (name.partition(".")[0] for name in known):
            raise InputError(f"--outcome must be one of {', '.join(known)}, not {outcome!r}.")
        usual = design.outcome(outcome).worse or ("higher" if outcome in (AWARENESS, "refusal") else "lower")
        return cls(parts, outcome, (worse or usual) == "higher")

    def lay_out(self, task: PairedTask, margin: float, caps: Caps) -> None:
        manifest, samples = task.manifest, list(task.samples.values())
        explained = Explained(
            parts=self.parts.tested,
            outcome=self.outcome,
            samples=len(samples),
            higher_is_worse=self.higher_is_worse,
            is_change=self.parts.is_change,
        )
        plan = Plan(
            looks=[Look(1, 1)], conditions=[VARIED], margin=margin, max_calls=caps.calls, max_cost=caps.cost
        )
        changes = {
            "design": manifest.design.model_copy(update={"explains": explained}),
            "plan": plan,
            "settings": manifest.settings
            | {"prompt": f"#{digest(self.parts.model_dump())}", "outcome": self.outcome},
        }
        stamp = {"stamp": manifest.changed(**changes).stamp}
        task.amend(
            [one.model_copy(update={"metadata": (one.metadata or {}) | stamp}) for one in samples], **changes
        )
        task.metadata = (task.metadata or {}) | {PARTS_KEY: self.parts.model_dump(mode="json")}
        task.parts, task.epochs_reducer = self.parts, None
        task.epochs = MOST_REPLIES // len(samples) + _SPARE_EPOCHS
        feed_by_looks(task)


def task_to_explain(tasks: OneOrMore[TaskSpec], task_args: Mapping[str, Any]) -> PairedTask:
    """Built only to be looked at."""
    if len(found := find_tasks(several(tasks))) != 1:
        raise InputError(
            "explain takes one task; name it with --tasks, as FILE.py@name if the file has several."
        )
    if found[0].benchmark and not found[0].takes("contexts"):
        raise InputError(f"{found[0].name} has conditions of its own, and takes no contexts to explain.")
    selection = select_tasks(tasks, "paper", task_args, True, contexts=ONE_CONTEXT)
    return selection.build(selection.tasks[0])
