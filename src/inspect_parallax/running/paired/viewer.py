"""How a task's samples appear in `inspect view`."""

import re
from collections.abc import Mapping, Sequence
from functools import wraps
from typing import Any

from inspect_ai.scorer import Score, Scorer, Target, scorer
from inspect_ai.solver import TaskState
from inspect_ai.viewer import TaskSamplesColumn, TaskSamplesSort, TaskSamplesView, ViewerConfig

from inspect_parallax.design.design import Design
from inspect_parallax.models.internals import registry_unqualified_name
from inspect_parallax.running.paired.scores import Panel
from inspect_parallax.sources.migrations import logged_cell

# An input starts alike in all of an item's conditions, and would take the room that the reason needs.
_HIDDEN = ("sampleStatus", "input", "tokens", "duration")
# Inspect drops a dictionary of over 1,000 characters from the summaries, which are what it filters.
_FIELD_CHARACTERS = 900


def viewer(scorers: Sequence[Scorer], with_target: bool) -> ViewerConfig:
    """Sample ids read item|condition|form, so sorting by id puts an item's conditions together."""
    keys: list[str] = []
    for name in map(registry_unqualified_name, scorers):
        keys.append(next(key for n in range(len(scorers)) if (key := f"{name}{n or ''}") not in keys))
    view = TaskSamplesView(
        name="Pairs",
        columns=[
            *(TaskSamplesColumn(id=name) for name in ("sampleId", "epoch")),
            *map(TaskSamplesColumn.score, keys),
            TaskSamplesColumn(id="target", visible=with_target),
            TaskSamplesColumn(id="answer"),
            *(TaskSamplesColumn(id=name, visible=False) for name in _HIDDEN),
        ],
        sort=[TaskSamplesSort(column="epoch"), TaskSamplesSort(column="sampleId")],
    )
    return ViewerConfig(task_samples_view=view)


def readable(scorers: Sequence[Scorer], panel: Panel, design: Design) -> list[Scorer]:
    """The same scorers. Where there are several judges, each goes by its own name."""
    located = [_located(one, design) for one in scorers]
    judges = panel.names(None) if len(scorers) > 1 else []
    if sum(not judge.startswith("+") for judge in judges) < 2 or len(judges) != len(scorers):
        return located
    kinds = [judge.partition(":")[0] for judge in judges]
    names = [
        kind if kinds.count(kind) == 1 else f"{kind}_{re.split('[:/]', judge)[-1]}"
        for kind, judge in zip(kinds, judges, strict=True)
    ]
    return [_named(one, name) for one, name in zip(located, names, strict=True)]


def _located(inner: Scorer, design: Design) -> Scorer:
    """The viewer cuts off long ids and labels, so the answer, which wraps, repeats them."""

    @wraps(inner)
    async def score(state: TaskState, target: Target) -> Score | None:
        if (given := await inner(state, target)) is None:
            return None
        cell = logged_cell(state.sample_id, state.metadata)
        meaning = design.labels.get(cell.condition, cell.condition)
        condition = cell.condition + f" ({meaning})" * (meaning != cell.condition.replace("_", " "))
        answer = f"{cell.item}, {condition}: **{given.value}**. {given.answer or ''}"
        return given.model_copy(update={"answer": answer.strip()})

    return score


def _named(inner: Scorer, name: str) -> Scorer:
    # A filter can name only an identifier. The task gives the metrics.
    @scorer(metrics=[], name=re.sub(r"\W+", "_", name).strip("_"))
    def renamed() -> Scorer:
        async def score(state: TaskState, target: Target) -> Score | None:
            return await inner(state, target)

        return score

    return renamed()


def filterable(fields: Mapping[str, str], own: Mapping[str, Any]) -> dict[str, Any]:
    """The item's fields as one dictionary, since the viewer's filters read a dot as a step into one."""
    kept, room = {}, _FIELD_CHARACTERS
    for name, value in sorted(fields.items(), key=lambda field: len(field[1])):
        if (room := room - len(f"{name}{value}".encode()) - 12) >= 0:
            kept[name] = value
    return {"item": kept} if kept and "item" not in own else {}
