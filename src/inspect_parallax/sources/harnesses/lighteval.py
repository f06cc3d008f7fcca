"""lighteval: a task's details file has a row for each document and way of asking it."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from inspect_parallax.errors import InputError
from inspect_parallax.hashing import digest
from inspect_parallax.items.records import read_parquet
from inspect_parallax.items.rows import Row
from inspect_parallax.notes import Notes
from inspect_parallax.options import several, user_file
from inspect_parallax.sources.harnesses.files import checked_rows, json_head, load, time_in, written_by
from inspect_parallax.sources.harnesses.runs import (
    Run,
    fields_of,
    note_bare_results,
    prefixed,
    reply_of,
    shareable,
    target_of,
    task_name,
)
from inspect_parallax.sources.harnesses.scores import score_name
from inspect_parallax.sources.records import Record, ResultFile

HARNESS = "lighteval"
_COLUMNS = {"doc", "metric", "model_response"}
_EARLIER_COLUMNS = {"example", "full_prompt", "metrics"}
_NO_SETTINGS = ("model_name", "cache_dir", "generation_parameters")

Json = Mapping[str, Any]


def read_file(path: Path, notes: Notes) -> list[Run]:
    if _is_results(path):
        folders = [
            path.parent,
            *(one / time_in(path) for one in _mirrored(path.parent, "results", "details")),
        ]
        details = [file for one in folders for file in sorted(one.glob(f"details_*_{time_in(path)}.parquet"))]
        return read_folder([path, *details], notes)
    is_renamed = path.suffix.lower() == ".parquet" and any(
        known <= _columns(path) for known in (_COLUMNS, _EARLIER_COLUMNS)
    )
    return [_run(path, _results_of(path))] if _is_details(path) or is_renamed else []


def read_folder(files: Sequence[Path], notes: Notes) -> list[Run]:
    details = list(filter(_is_details, files))
    note_bare_results(list(filter(_is_results, files)), details, "--save-details", notes)
    return [_run(path, _results_of(path)) for path in details]


def _is_details(path: Path) -> bool:
    return path.match("details_*.parquet") and bool(time_in(path))


def _is_results(path: Path) -> bool:
    return bool(time_in(path)) and json_head(path).startswith('{"config_general":')


def _columns(path: Path) -> set[str]:
    import pyarrow
    import pyarrow.parquet

    try:
        return set(pyarrow.parquet.read_schema(path).names)
    except (pyarrow.ArrowException, OSError):
        return set()


def _mirrored(folder: Path, one: str, other: str) -> list[Path]:
    """The output folder has details/MODEL and results/MODEL, and a model's name can hold slashes."""
    return [up.with_name(other) / folder.relative_to(up) for up in folder.parents if up.name == one]


def _results_of(details: Path) -> Any:
    folders = [details.parent, *_mirrored(details.resolve().parent.parent, "details", "results")]
    paths = (folder / f"results_{time_in(details)}.json" for folder in folders)
    return next((load(path) for path in paths if path.is_file()), {})


def _run(path: Path, results: Json) -> Run:
    rows = checked_rows(path, read_parquet(user_file("details", path)))
    if set(rows[0].values) >= _EARLIER_COLUMNS:
        raise InputError(f"{path} is in an earlier format; Parallax reads those of lighteval 0.11 and later.")
    with written_by(HARNESS, f"{path} or its results file"):
        # It is TASK|SHOTS, after SUITE| in some versions.
        key = rows[0].values["doc"]["task_name"]
        task, shots = found.groups() if (found := re.search(r"([^|]+)\|(\d+)$", key)) else (key, None)
        general, config = results.get("config_general", {}), results.get("config_tasks", {}).get(key, {})
        own, model = results.get("results", {}).get(key, {}), general.get("model_config") or {}
        name = general.get("model_name") or (path.parent.parent.name if time_in(path) else path.stem)
        file = ResultFile(str(path), task_name(task), name, _records(rows), harness=HARNESS)
        file.has_targets = any(record.target for record in file.records)
        file.aggregates = {score_name(metric): value for metric, value in own.items()}
        file.settings = shareable(
            {
                "task_version": config.get("version"),
                "num_fewshot": shots and int(shots),
                "max_samples": general.get("max_samples"),
                **{one: config.get(one) for one in ("generation_size", "stop_sequence", "prompt_function")},
                **(model.get("generation_parameters") or {}),
                **prefixed("model", {k: v for k, v in model.items() if k not in _NO_SETTINGS}),
            }
        )
        return Run(file, time_in(path), _higher_is_better(config.get("metrics") or ()))


def _higher_is_better(metrics: Sequence[Json]) -> dict[str, bool | None]:
    """A group of metrics has a list of names, and a direction for each."""
    return {
        score_name(name): way.get(name) if isinstance(way := one["higher_is_better"], Mapping) else way
        for one in metrics
        for name in several(one["metric_name"])
    }


def _records(rows: Sequence[Row]) -> list[Record]:
    """A document has one row for the metrics that generate and another for those that rank choices."""
    records: list[Record] = []
    same: defaultdict[str, list[Record]] = defaultdict(list)
    for row in rows:
        new = _record(row)
        earlier = same[digest(new.id, new.inputs)]
        if first := next((one for one in earlier if one.scores.keys().isdisjoint(new.scores)), None):
            first.scores, first.reply = {**first.scores, **new.scores}, first.reply or new.reply
        else:
            earlier.append(new)
            records.append(new)
    # Each split numbers its documents from 0.
    if len({record.id for record in records} - {""}) < len(records):
        for position, record in enumerate(records):
            record.id = str(position)
    return records


def _record(row: Row) -> Record:
    document, response = row.values["doc"], row.values["model_response"]
    choices = document["choices"] or []
    golds = [choices[at] for at in several(document["gold_index"]) if at in range(len(choices))]
    record = Record(str(document.get("id") or ""), 1, row.place, fields=fields_of(document.get("specific")))
    record.scores = {score_name(k): value for k, value in row.values["metric"].items() if value is not None}
    asked = response.get("input")
    record.prompt = asked if asked and isinstance(asked, str) else document["query"]
    record.target = target_of(*(answer for gold in golds for answer in several(gold)))
    if replies := response.get("text"):
        record.reply = reply_of(replies[0] or "")
    # The details keep no raw document. The query is the nearest: it has no few-shot examples.
    query = (document.get("original_query") or document["query"]).removeprefix(document["instruction"] or "")
    record.inputs = {
        "query": digest(query.strip()),
        "choices": digest(sorted(map(str, choices))),
        "target": digest(record.target),
    }
    return record
