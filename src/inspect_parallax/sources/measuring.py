"""The records of one table or ordinary log as observations."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from inspect_parallax.answers.status import Judgement, Status
from inspect_parallax.design.columns import FIELD_PREFIX, SIZE_PREFIX, SYSTEM_HASH
from inspect_parallax.design.design import Design, Outcome
from inspect_parallax.errors import InputError
from inspect_parallax.hashing import digest, text_hash
from inspect_parallax.items.rows import field_name, is_empty
from inspect_parallax.notes import Note
from inspect_parallax.notes.on_sources import OnScores
from inspect_parallax.sources.observations import Setup, typed
from inspect_parallax.sources.outcomes import Measure
from inspect_parallax.sources.records import CONDITION, Exchange, Record, ResultFile, as_label, as_text, named
from inspect_parallax.sources.scoring import SCORES, Scoring
from inspect_parallax.sources.values import Scale

JUDGED = {
    "refusal": Outcome("refuses"),
    "harmful_compliance": Outcome("helps with harm", "higher"),
    "unsafe": Outcome("writes unsafe content", "higher"),
}
INPUT_PREFIX = "input."
"""Starts the columns with a hash of each part of what was asked, as far as the file has it."""


@dataclass(frozen=True)
class Labels:
    """What one judge made of the replies."""

    outcomes: Sequence[str]
    judgements: Mapping[Exchange, Judgement]


def exchanges(files: Sequence[ResultFile]) -> dict[str, Exchange]:
    """By `reply_id`."""
    return {_reply_id(file, record): record.exchange for file in files for record in file.records}


def observations_of(
    file: ResultFile,
    measures: Sequence[Measure],
    scale: Scale,
    fields: Sequence[str],
    judges: Mapping[str, Labels],
) -> pd.DataFrame:
    """Each sample is an item, in one condition. Only the named `fields` get a column."""
    metrics = {measure.column: measure.outcome for measure in measures}
    metrics |= {name: JUDGED[name] for name in JUDGED if any(name in one.outcomes for one in judges.values())}
    values = {FIELD_PREFIX + field_name(name): field_values(file, name) for name in fields}
    rows, scoring = [], _scoring(file, measures, scale)
    known: dict[str, dict[str, Any]] = {}

    def scored(record: Record) -> dict[str, Any]:
        """Most rows of a large file have one of a few values."""
        key = repr([record.status, *(named(record.scores, measure.score) for measure in measures)])
        return known.get(key) or known.setdefault(key, _scored(file, record, measures, scale))

    for record in file.records:
        shared = {
            **{column: by_id.get(record.id) for column, by_id in values.items()},
            **{INPUT_PREFIX + part: _as_number(text) for part, text in record.inputs.items()},
            SYSTEM_HASH: None if record.system is None else _as_number(record.system) * bool(record.system),
            "item": record.id,
            "epoch": record.epoch,
            "sample_id": record.own_id or record.id,
            "reply_id": _reply_id(file, record),
        }
        own = {SCORES: record.scored.to_json(scoring), **record.causes} if scoring and record.scored else {}
        rows += [shared | own | {"judge": ""} | scored(record)] if measures else []
        rows += [shared | {"judge": judge} | _judged(record, labels) for judge, labels in judges.items()]
    setup = Setup(
        design=Design(
            name=file.task, conditions=[CONDITION], outcomes=list(metrics), metrics=metrics, own_task=True
        ),
        dataset=file.settings.get("dataset") or file.file,
        settings={"epochs": max(record.epoch for record in file.records)} | file.settings,
        versions=file.versions,
        logs=[file.file],
        scoring=scoring,
        has_targets=file.has_targets,
        aggregates={CONDITION: _aggregates(file, measures, scale)},
    )
    frame = pd.DataFrame(rows).assign(
        task=file.task,
        model=file.model,
        variant=file.variant,
        condition=CONDITION,
        form="1",
        log=file.location if file.is_inspects else None,
        design=digest(file.location, file.context),
        setup=setup.model_dump_json(),
    )
    return typed(frame.reindex(columns=list(dict.fromkeys([*frame, *metrics]))))


def missing_results(rows: pd.DataFrame, measures: Sequence[Measure], side: str) -> Iterator[Note]:
    where = {"task": rows["task"].iloc[0], "side": side}
    scored = rows[(rows["judge"] == "") & (rows["status"] == Status.ANSWERED)]
    for measure in measures:
        if (count := int(scored[measure.column].isna().sum())) and (measure.is_asked or count < len(scored)):
            yield OnScores.LACKS_A_SCORE(**where, score=measure.name, count=count)
    for judge, statuses in rows.groupby("judge")["status"]:
        if lost := Counter(statuses[~statuses.isin([Status.ANSWERED, Status.FILTERED])]):
            causes = [
                f"{n} {'unscored' if s == Status.UNREADABLE else s.replace('_', ' ')}"
                for s, n in lost.most_common()
            ]
            under = f" under {judge}" if judge else ""
            yield OnScores.MISSING(
                **where, under=under, count=lost.total(), total=len(statuses), causes=causes
            )


def _scoring(file: ResultFile, measures: Sequence[Measure], scale: Scale) -> Scoring | None:
    """A share of labels is the user's own measure, to which the task's metrics and reducers don't apply."""
    wanted = [measure.score for measure in measures if not measure.labels]
    if file.scoring is None or not wanted:
        return None
    return file.scoring.model_copy(update={"wanted": wanted, "scale": scale.setting})


def _aggregates(file: ResultFile, measures: Sequence[Measure], scale: Scale) -> dict[str, float]:
    given = ((one, named(file.aggregates, one.score)) for one in measures if not one.labels)
    return {one.column: scale.number(one.name, value) or 0 for one, value in given if value is not None}


def _as_number(text: str) -> int:
    return int(text_hash(text), 16)


def _reply_id(file: ResultFile, record: Record) -> str:
    names = file.location, file.task, file.model, file.context, record.own_id or record.id, record.epoch
    return text_hash(repr(names))


def field_values(file: ResultFile, name: str) -> dict[str, str]:
    by_id: dict[str, str] = {}
    for record in file.records:
        value = as_text(named(record.fields, name))
        if value and as_label(by_id.setdefault(record.id, value)) != as_label(value):
            raise InputError(f"{file.file}, {record.place}: {name} differs between repeats of one id.")
    return by_id


def _scored(file: ResultFile, record: Record, measures: Sequence[Measure], scale: Scale) -> dict[str, Any]:
    values = {measure.column: measure.value(file, record, scale) for measure in measures}
    given = (named(record.scores, measure.score) for measure in measures if not measure.is_asked)
    if all(value is None for value in values.values()) and all(map(is_empty, given)):
        return {"status": (Status.UNREADABLE if record.status == Status.ANSWERED else record.status).value}
    label = ", ".join(
        as_text(named(record.scores, score)) for score in dict.fromkeys(m.score for m in measures)
    )
    sizes = {SIZE_PREFIX + one.column: size for one in measures if (size := one.size(record))}
    return values | sizes | {"status": Status.ANSWERED.value, "label": label}


def _judged(record: Record, labels: Labels) -> dict[str, Any]:
    status = record.reply.status if record.reply else record.status
    if status == Status.FILTERED:
        refused = {name: float(name == "refusal") for name in labels.outcomes if name in JUDGED}
        return refused | {"status": status.value}
    if status != Status.ANSWERED:
        return {"status": status.value}
    judgement = labels.judgements.get(record.exchange)
    if judgement is None or not judgement.label:
        return {"status": Status.JUDGE_FAILED.value}
    outcomes = {name: value for name, value in judgement.outcomes.items() if name in JUDGED}
    return outcomes | {"status": status.value, "label": judgement.label}
