"""Which of a harness's values by item can be compared, and under what names."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from statistics import fmean
from typing import Any

from inspect_parallax.items.rows import column_key
from inspect_parallax.notes import Gap, Notes
from inspect_parallax.notes.on_harnesses import OnHarnesses
from inspect_parallax.sources.harnesses.runs import Run
from inspect_parallax.sources.records import Record, ResultFile

_ROUNDING = 1e-9
# For files that do not say which way a score runs, as HELM's never do.
_HIGHER_IS_WORSE = re.compile(
    r"(?:^|_)(?:[wcmt]er|ppl|perplexity|bias|brier|distance|difference|imbalance|leakage|loss|toxic|toxicity"
    r"|nsfw|nudity|watermark|error_rate|longest_common_prefix)(?:$|[_\W])"
)


def score_name(name: str) -> str:
    """Without the characters that end a name in a rule or in --outcome."""
    return re.sub(r"[\[\]<>=,\s]+", "_", name.strip())


def restated(records: Sequence[Record], score: str, excess: float) -> float:
    """A harness's aggregate as a mean over ids, where it weighs rows otherwise or counts errors as 0.

    `excess` is its own figure less what its own formula makes of the rows that were read.
    """
    by_id = defaultdict(list)
    for record in records:
        if score in record.scores:
            by_id[record.id].append(record.scores[score])
    return fmean(map(fmean, by_id.values())) + excess if by_id else float("nan")


def with_usable_scores(runs: Sequence[Run], wanted: Collection[str], notes: Notes) -> list[ResultFile]:
    """The same scores for all runs of a task. A run with none is left out."""
    by_task = defaultdict(list)
    for run in runs:
        by_task[run.file.task].append(run)
        for record in run.file.records:
            values = ((name, _value(given)) for name, given in record.scores.items())
            record.scores = {name: value for name, value in values if value is not None}
    names = {task: _usable(task, its, {*map(column_key, wanted)}, notes) for task, its in by_task.items()}
    files = []
    for file in (run.file for run in runs):
        for record in file.records:
            record.scores = {name: record.scores[name] for name in names[file.task] if name in record.scores}
        held = {name for record in file.records for name in record.scores}
        file.aggregates = {
            name: float(value)
            for name, given in file.aggregates.items()
            if name in held and isinstance(value := _value(given), int | float)
        }
        if unchecked := sorted(held - set(file.aggregates)):
            notes.append(OnHarnesses.NO_AGGREGATES(harness=file.harness, scores=unchecked, task=file.task))
        if held:
            files.append(file)
        else:
            notes.append(Gap(OnHarnesses.NO_SCORES(task=file.task, file=file.file), file.task))
    return files


def _value(given: object) -> object:
    """None where an item is unscored. lm-eval writes NumPy's booleans and short floats as text."""
    if isinstance(given, list):
        return [_value(part) for part in given] or None
    if given in ("True", "False"):
        return given == "True"
    if isinstance(given, str):
        with suppress(ValueError):
            given = float(given)
    return given if given == given else None


def _usable(task: str, runs: Sequence[Run], wanted: Collection[str], notes: Notes) -> list[str]:
    """In the harness's order, but a score for which higher is worse is never the headline over another."""
    values: defaultdict[str, list[Any]] = defaultdict(list)
    for record in (record for run in runs for record in run.file.records):
        for name, value in record.scores.items():
            is_checklist = isinstance(value, list) and all(isinstance(part, bool) for part in value)
            values[name] += value if is_checklist else [value]
    stated = {name: way for run in runs for name, way in run.higher_is_better.items() if way is not None}
    better, worse = [], []
    for name, its in values.items():
        is_wanted = column_key(name) in wanted or column_key(name.partition(".")[0]) in wanted
        if not all(isinstance(value, int | float) for value in its):
            notes.append(OnHarnesses.NO_NUMBER(score=name, task=task))
        elif not is_wanted and (min(its) < -_ROUNDING or max(its) > 1 + _ROUNDING):
            notes.append(OnHarnesses.OUT_OF_RANGE(score=name, task=task, low=min(its), high=max(its)))
        elif stated.get(name, not _HIGHER_IS_WORSE.search(name)):
            better.append(name)
        else:
            worse.append(name)
            notes.append(OnHarnesses.HIGHER_IS_WORSE(score=name, task=task))
    return better + worse
