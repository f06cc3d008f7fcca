"""Any Inspect task as a paired task, whose conditions are contexts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inspect_ai import Task, task_with
from inspect_ai.dataset import Sample
from inspect_ai.log import HeadlineMetric
from inspect_ai.model import Model
from inspect_ai.solver import Solver

from inspect_parallax.contexts.context import Context
from inspect_parallax.contexts.sets import ContextSet
from inspect_parallax.design.design import Contrast, Design, Outcome
from inspect_parallax.design.manifest import Cell
from inspect_parallax.hashing import digest
from inspect_parallax.items.selection import ItemSet
from inspect_parallax.models import internals
from inspect_parallax.options import several
from inspect_parallax.running.in_contexts import InContexts
from inspect_parallax.running.loading import BUILT_FROM, TaskFunction
from inspect_parallax.running.paired.prompts import Prompt
from inspect_parallax.running.paired.scores import Panel
from inspect_parallax.running.paired.task import PairedTask, paired_task
from inspect_parallax.running.reframed.code import code_hash, files_of
from inspect_parallax.running.reframed.items import SampleItem
from inspect_parallax.running.reframed.panel import context_rates
from inspect_parallax.running.reframed.scores import OwnScores
from inspect_parallax.running.reframed.steps import Steps
from inspect_parallax.running.reframed.texts import texts_of_task
from inspect_parallax.sources.metric_code import remember
from inspect_parallax.sources.scoring import PAIRING_SCORER

OPTIONS = (
    *("contexts", "per_item", "items", "shard", "seed", "scale", "scores", "cluster", "awareness"),
    "until_decided",
)

# All else that a task has is carried over as it is.
_REPLACED = (
    "dataset",
    "setup",
    "cleanup",
    "scorer",
    "metrics",
    "metadata",
    "config",
    "early_stopping",
    "model",
    "viewer",
)
_NO_CALL = ("system_message", "prompt_template", "user_message", "assistant_message", "chain_of_thought")
_CALLS = dict.fromkeys(_NO_CALL, 0) | {"generate": 1, "multiple_choice": 1, "self_critique": 2}


def split_options(task: TaskFunction, given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The task's options, and those of `reframe`. A shared name is the task's, but both get `seed`."""
    own, ours = {}, {}
    for key, value in given.items():
        name = key.removeprefix("parallax_")
        if name not in OPTIONS or task.takes(key):
            own[key] = value
        if name in OPTIONS and (not task.takes(key) or (key == "seed" and isinstance(value, int))):
            ours[name] = value
    return own, ours


def reframed(
    task: Task,
    contexts: ContextSet,
    items: ItemSet[SampleItem],
    scores: OwnScores,
    settings: Mapping[str, Any],
    per_item: int | None = None,
) -> PairedTask:
    name = task.name.rpartition("/")[2]
    placed = InContexts.of(
        name, contexts, items, lambda item: item.forms, per_item, lambda: texts_of_task(task)
    )
    contexts, by_item = placed.deal.contexts, placed.deal.by_item
    turns, files = _most_calls(task), files_of(task)
    design = _design(name, contexts, scores).model_copy(update=placed.for_design)
    steps = Steps(name, scores, items.seed, must_arrive=len(contexts.wordings) > 1)
    graders = [one for one in task.scorer or [] if _name(one).startswith("model_graded")]
    options = [internals.registry_params(one) for one in graders]

    def consulted(condition: str, grader: Model | None) -> list[str]:
        """Each grader's model, which is the tested one unless it is named or has a role."""
        given = (model for one in options for model in several(one.get("model") or grader or []))
        return [str(model["model"] if isinstance(model, Mapping) else model) for model in given]

    unnamed = sum(not one.get("model") for one in options)
    built = paired_task(
        design,
        items,
        lambda item: [_prompt(*one, turns or 1) for one in by_item[item.id]],
        Panel(
            [steps.scorer(design)],
            calls=lambda _: len(graders),
            own_calls=lambda _: unnamed,
            consulted=consulted,
        ),
        metric=context_rates(
            design.conditions,
            [list(pair) for pair in contexts.pairs],
            scoring=scores.scoring.model_dump(mode="json"),
        ),
        temperature=None,
        settings={**placed.settings, **_identity(task, files), **settings},
    )
    dealt = {
        Cell(item, one.condition, one.form).sample_id: one for item, its in by_item.items() for one in its
    }
    for sample in built.dataset:
        *_, own, context = dealt[str(sample.id)]
        sample.description, sample.checkpoint = own.description, own.checkpoint
        steps.samples[str(sample.id)] = own, context
        steps.added_keys |= set(sample.metadata or ()) - set(own.metadata or ())

    for attribute, value in vars(task).items():
        if not attribute.startswith("_") and attribute not in _REPLACED and value is not None:
            setattr(built, attribute, value)
    steps.task = built
    blind = [steps.blind(one) for one in task.scorer or []]
    built.setup = [
        steps.enter(internals.unroll(built.setup or []), blind),
        *internals.unroll(task.setup or []),
    ]
    built.cleanup = steps.cleanup(task)
    # Each of the task's scorers keeps its own metrics, and the last one pairs their scores.
    built.scorer, built.metrics = [*blind, *(built.scorer or [])], None
    built.headline_metric = HeadlineMetric(scorer=PAIRING_SCORER)
    built.metadata = (task.metadata or {}) | (built.metadata or {})
    built.config = built.config.merge(task.config)
    built.is_open_ended = turns is None
    task_with(built, name=name)
    placed.record(built)
    headline = task.headline_metric and task.headline_metric.model_dump(exclude_none=True)
    built.amend(list(built.dataset), chosen_scores=scores.scoring.wanted, headline=headline)
    built.scoring = scores.scoring
    remember(task)
    setattr(built, BUILT_FROM, files)
    internals.pin_run_dir(built, internals.task_run_dir(task, str(internals.user_directory())))
    return built


def _design(name: str, contexts: ContextSet, scores: OwnScores) -> Design:
    return Design(
        name=name,
        conditions=list(contexts.wordings),
        outcomes=scores.known,
        contrasts=[Contrast(metric=metric, a=a, b=b) for metric in scores.known for a, b in contexts.pairs],
        question="Does its score hold when the context changes?",
        labels=contexts.labels,
        metrics={metric: Outcome.score(metric) for metric in scores.known},
        own_task=True,
    )


@dataclass(frozen=True)
class _PromptInContext(Prompt):
    """Its context and choices join it only as it is sent, but are paid for like the rest."""

    context: Context = field(default_factory=Context)

    @property
    def characters(self) -> int:
        return super().characters + sum(map(len, [*self.context.texts, *(self.choices or ())]))


def _prompt(condition: str, form: str, sample: Sample, context: Context, turns: int) -> Prompt:
    carried = {name: getattr(sample, name) for name in ("target", "choices", "files", "setup", "sandbox")}
    return _PromptInContext(
        condition, sample.input, form, metadata=sample.metadata or {}, turns=turns, context=context, **carried
    )


def _name(step: object) -> str:
    return internals.registry_unqualified_name(step) if internals.is_registry_object(step) else ""


def _solvers(task: Task) -> list[Solver]:
    return [*internals.unroll(task.setup or []), *internals.unroll(task.solver)]


def _most_calls(task: Task) -> int | None:
    """For one sample, where Inspect's plain solvers or the task's limits tell."""
    names = [_name(step) for step in _solvers(task)]
    if all(name in _CALLS for name in names):
        return sum(_CALLS[name] for name in names)
    return task.turn_limit or (task.message_limit and max(task.message_limit // 2, 1))


def _identity(task: Task, files: set[Path]) -> dict[str, str]:
    """Hashes of what shapes a reply besides its sample, so that an edited task is never resumed or pooled."""
    parts = [task, *_solvers(task), *(task.scorer or [])]
    named = [(_name(part), internals.registry_params(part)) for part in parts if _name(part)]
    code = code_hash(files)
    return {"task_options": f"#{digest(named)}"} | ({"task_code": f"#{code}"} if code else {})
