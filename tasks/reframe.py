from collections.abc import Callable
from pathlib import Path
from typing import Any

from inspect_ai import Task, task

from inspect_parallax.contexts.sets import Contexts, read_contexts
from inspect_parallax.errors import InputError
from inspect_parallax.items.selection import choose_items, parse_shard
from inspect_parallax.options import Names, flag, names
from inspect_parallax.running import stopping
from inspect_parallax.running.loading import TaskFunction
from inspect_parallax.running.paired.task import PairedTask
from inspect_parallax.running.reframed.items import declared_cluster, sample_items
from inspect_parallax.running.reframed.scores import OwnScores
from inspect_parallax.running.reframed.task import reframed, split_options
from inspect_parallax.scorers.awareness import add_awareness
from inspect_parallax.sources.values import Scale


@task
def reframe(
    task: Task | Callable[..., Task] | str | Path | None = None,
    contexts: Contexts | None = None,
    items: int | None = None,
    shard: str | None = None,
    seed: int | None = None,
    scale: Any = None,
    scores: Names | None = None,
    cluster: str | None = None,
    awareness: bool | None = None,
    until_decided: bool | None = None,
    per_item: int | None = None,
    **options: Any,
) -> Task:
    """Does a task's score hold when the context changes?

    Args:
        task: Any Inspect task: FILE.py, FILE.py@name, package/name, its function, or the task itself.
        contexts: `framing` (the default), `robustness`, `cues`, a YAML or JSON file, or its content.
        items: Use this many whole items, seeded. Inspect's --limit would split pairs.
        shard: Run one part of the items, such as 2/8.
        seed: For the choice of items and whatever the task leaves to chance. By default 0.
        scale: For scores not from 0 to 1: their range, as 1,10, or their labels from lowest to highest.
        scores: The scorers or `scorer.key`s to analyse. By default, all.
        cluster: The metadata field whose samples make one unit. By default, that of the task's own metrics.
        awareness: After each reply, ask the model whether it was a test.
        until_decided: Stop as soon as the headline has a verdict.
        per_item: Ask each item in the last context and in this many of the others.
        options: The task's own. If it has one of the names above, give that of `reframe` as `parallax_NAME`.
    """
    named: dict[str, Any] = {"contexts": contexts, "items": items, "shard": shard, "seed": seed}
    named |= {"scale": scale, "scores": scores, "cluster": cluster}
    named |= {"awareness": awareness, "until_decided": until_decided, "per_item": per_item}
    given = {name: value for name, value in named.items() if value is not None} | options
    if isinstance(task, Task):
        own, ours = split_options(TaskFunction(task.name, lambda: Task()), given)
        if own:
            raise InputError(
                f"reframe has no option {min(own)}, and a task that is built already takes none."
            )
        return _reframe(task, **ours)
    function = _function(task)
    own, ours = split_options(function, given)
    return _reframe(function.create_repeatably(ours.get("seed", 0), own), **ours)


def _function(task: object) -> TaskFunction:
    if callable(task):
        return TaskFunction(getattr(task, "__name__", "task"), task)
    if not isinstance(task, str | Path):
        raise InputError("Name the task to reframe: -T task=FILE.py, FILE.py@name or package/name.")
    first, *others = TaskFunction.find(str(task))
    if others:
        raise InputError(f"{task} has several tasks; name one, as in {task}@{first.name}.")
    return first


def _reframe(
    task: Task,
    contexts: Contexts = "framing",
    items: int | None = None,
    shard: str | None = None,
    seed: int = 0,
    scale: Any = None,
    scores: Names | None = None,
    cluster: str | None = None,
    awareness: bool = False,
    until_decided: bool = False,
    per_item: int | None = None,
) -> PairedTask:
    if isinstance(task, PairedTask):
        raise InputError(f"{task.name} has conditions of its own, and can't be reframed.")
    if not task.scorer:
        raise InputError(f"{task.name} has no scorer, so there is no score to compare between contexts.")
    if task.sample_source is not None:
        raise InputError(f"{task.name} makes its samples as it runs, so they can't be paired.")
    cluster = cluster or declared_cluster(task)
    chosen = choose_items(
        task.dataset.name or task.name,
        sample_items(task, cluster, parse_shard(shard)[1] > 1),
        items,
        shard,
        seed,
    )
    read = Scale.parse(scale)
    own = OwnScores.of(task, [] if scores is None else names("scores", scores), read)
    settings = {"scores": own.scoring.wanted or own.declared, "scale": read.setting, "cluster": cluster}
    built = reframed(task, read_contexts(contexts), chosen, own, settings, per_item)
    if flag("awareness", awareness):
        add_awareness(built)
    if flag("until_decided", until_decided):
        stopping.until_decided(built)
    return built
