"""Finding a faulty release rule before any call is paid for, by trying it on made-up observations."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from inspect_ai.model import Model
from inspect_ai.scorer import Score

from inspect_parallax.analysis.decisions import Decision
from inspect_parallax.analysis.pipeline import analyse, runs_of
from inspect_parallax.analysis.rules import Rule, select
from inspect_parallax.analysis.runs import Run
from inspect_parallax.analysis.stats.cells import Floats
from inspect_parallax.analysis.study import Study
from inspect_parallax.answers.status import Status
from inspect_parallax.design.columns import FIELD_PREFIX, is_reserved
from inspect_parallax.design.judges import construct, judge_kind
from inspect_parallax.errors import InputError
from inspect_parallax.judges.harm import outcomes_of
from inspect_parallax.running.paired.task import PairedTask
from inspect_parallax.sources.metric_code import short_name
from inspect_parallax.sources.observations import Setup, item_columns, typed
from inspect_parallax.sources.scoring import SCORES, Scored

_WHERE = "this run will have"
_FEWEST_ITEMS = 12
_MOST_EPOCHS = 3


def check_rules(
    rules: Sequence[Rule],
    tasks: Sequence[PairedTask],
    models: Sequence[str],
    grader: Model | None = None,
    study: Study | None = None,
) -> None:
    """Raise, naming every rule that would match nothing, could never fail, or could never be decided."""
    by_name = {task.manifest.design.name: task for task in tasks}
    tried: dict[str, list[Decision] | None] = {}
    problems = []
    for rule in rules:
        try:
            if rule.task not in by_name:
                raise InputError(
                    f"Rule {rule.text!r} is about {rule.task}, which is not among the tasks to run: "
                    f"{', '.join(by_name)}."
                )
            if rule.task not in tried:
                tried[rule.task] = _trial_decisions(by_name[rule.task], models, grader, study)
            if (decisions := tried[rule.task]) is not None and not _known_only_later(
                rule, by_name[rule.task], decisions
            ):
                _check_measured(rule, select(rule, decisions, _WHERE))
        except InputError as error:
            problems.append(error.text)
    if problems:
        raise InputError("\n".join(problems))


def _known_only_later(rule: Rule, task: PairedTask, decisions: Sequence[Decision]) -> bool:
    """Made-up scores show neither a dictionary's keys, nor labels, nor the units of a task's own metric."""
    scoring, (score, _, metric) = task.scoring_as_run, rule.metric.partition("/")
    if (
        scoring is None
        or score.partition(".")[0] not in scoring.stems.values()
        or not (metric or "." in score)
    ):
        return False
    run = decisions[0].estimate.run
    own = {name: run.rows[name].notna().any() for name, its in run.own_metrics.items() if its == score}
    names = {f"{score}/{short_name(one.name)}" for one in scoring.metrics}
    # Only where every metric gave one figure is it certain that there will be no other.
    is_closed = bool(own) and all(own.values()) and set(own) <= names
    return rule.metric in own or not (is_closed or rule.metric in run.design.outcomes)


def _check_measured(rule: Rule, rows: Sequence[Decision]) -> None:
    for estimate in (row.estimate for row in rows):
        run = estimate.run
        if estimate.metric in run.design.unmeasured and not run.has(estimate.metric):
            raise InputError(
                f"Rule {rule.text!r} could never pass: {run.judge} does not measure {estimate.metric}. "
                "Choose a judge that does with --judges, and name it in the rule with [judge=NAME]."
            )


def _trial_decisions(
    task: PairedTask, models: Sequence[str], grader: Model | None, study: Study | None
) -> list[Decision] | None:
    """None if the benchmark's own analysis can't do with made-up values, which is no fault of a rule."""
    rows = typed(pd.DataFrame(_planned_rows(task, models, grader)))
    try:
        made_up = np.random.default_rng(0).integers(2, size=len(rows)).astype(float)
        return analyse([_with_any_fact(run, made_up) for run in runs_of(rows)], study).decisions
    except Exception:
        return None


def _with_any_fact(run: Run, made_up: Floats) -> Run:
    """Scorers don't declare their facts, so every one that an analysis asks for has made-up values."""

    def values(column: str) -> Floats:
        is_fact = column not in run.design.outcomes and not is_reserved(column)
        return made_up[: len(run.rows)] if is_fact else np.full(len(run.rows), np.nan)

    return replace(run, unrecorded=values)


def _planned_rows(task: PairedTask, models: Sequence[str], grader: Model | None) -> Iterator[dict[str, Any]]:
    manifest, generator = task.manifest, np.random.default_rng(0)
    design, epochs = manifest.design, min(task.epochs or 1, _MOST_EPOCHS)
    setup = Setup(
        design=design,
        dataset=manifest.dataset,
        settings={**manifest.settings, "version": task.version, "items": "", "epochs": epochs}
        # Whatever the model's settings turn out to be, it may be sampled.
        | {"temperature": 1},
        graders=[str(grader)] if grader else [],
        scoring=task.scoring_as_run,
    ).model_dump_json()
    items = _typical_items(task)
    cells = [cell for cell in manifest.cells.values() if cell.item in items]
    for model, (judge, outcomes) in product(models, _measures(task, grader).items()):
        names = {"task": design.name, "model": model, "variant": "", "judge": judge}
        names |= {"design": model, "setup": setup, "status": Status.ANSWERED.value, "label": ""}
        for cell, epoch in product(cells, range(1, epochs + 1)):
            values = dict(zip(outcomes, generator.integers(2, size=len(outcomes)), strict=True))
            yield (
                values
                | _own_scores(task, cell.sample_id, generator)
                | names
                | cell._asdict()
                | items[cell.item]
                | {"epoch": epoch}
            )


def _own_scores(task: PairedTask, sample_id: str, generator: np.random.Generator) -> dict[str, Any]:
    if (scoring := task.scoring_as_run) is None:
        return {}
    scores = {}
    for scorer in scoring.stems:
        keys = {
            one.key
            for one in scoring.metrics
            if one.scorer == scorer and one.key and not set(one.key) & set("*?")
        }
        values = {key: float(generator.integers(2)) for key in sorted(keys)}
        scores[scorer] = Score(value=values or float(generator.integers(2)))
    return {SCORES: Scored(sample_id, task.samples[sample_id].metadata or {}, scores).to_json(scoring)}


def _typical_items(task: PairedTask) -> dict[str, dict[str, Any]]:
    """A few items with their fields, among them one of every layout and of every group."""
    manifest = task.manifest
    layouts, groups = dict(manifest.roster), [FIELD_PREFIX + name for name in manifest.design.groups]
    chosen: dict[str, dict[str, Any]] = {}
    seen: set[tuple[object, ...]] = set()
    for sample in task.samples.values():
        item, columns = manifest.cell(sample.id).item, item_columns(sample.metadata or {})
        present = tuple(name for name, value in columns.items() if value is not None)
        kinds = {(layouts[item], present, name, columns.get(name)) for name in ["", *groups]}
        if len(chosen) < _FEWEST_ITEMS or not kinds <= seen:
            chosen[item] = columns
            seen |= kinds
    return chosen


def _measures(task: PairedTask, grader: Model | None) -> Mapping[str, Sequence[str]]:
    """The outcomes that each judge will record."""
    outcomes, names = task.manifest.design.outcomes, task.panel.names(grader)
    known = dict(zip(names, task.panel.measures, strict=False))
    # Which kind the default judge is depends on the grader, which the task did not know.
    known |= {name: outcomes_of(judge_kind(name)) for name in known if construct(name)}
    return {name: [one for one in outcomes if one in known.get(name, outcomes)] for name in names}
