"""promptfoo: the JSON of `promptfoo eval -o` has a column for each provider and prompt."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from inspect_parallax.answers.status import Status
from inspect_parallax.errors import InputError, without_keys
from inspect_parallax.hashing import digest
from inspect_parallax.items.rows import check_count
from inspect_parallax.notes import Notes
from inspect_parallax.notes.on_harnesses import OnHarnesses
from inspect_parallax.sources.harnesses.files import json_head, load, written_by
from inspect_parallax.sources.harnesses.runs import (
    Run,
    fields_of,
    reply_of,
    shareable,
    task_name,
    without_credentials,
)
from inspect_parallax.sources.harnesses.scores import restated, score_name
from inspect_parallax.sources.records import Record, ResultFile

HARNESS = "promptfoo"
_VERSION = 3
_ERROR = 2
"""The `failureReason` of a call that failed, as against an assertion."""
_LONGEST_NAME = 40
_START = re.compile(
    r'^\{"evalId":[^,]*,"(?:results|config|metadata)":\{|"results":\{"version":\d+,"timestamp"'
    r'|"testPassCount":\d'
)

Json = Mapping[str, Any]


def read_file(path: Path, notes: Notes) -> list[Run]:
    if not _START.search(json_head(path)):
        return []
    output = load(path)
    with written_by(HARNESS, path):
        if (version := output["results"]["version"]) != _VERSION:
            raise InputError(
                f"{path} is in version {version!r} of promptfoo's format; Parallax reads version {_VERSION}."
            )
        return list(_runs(path, output, notes))


def _runs(path: Path, output: Json, notes: Notes) -> Iterator[Run]:
    rows, columns = output["results"]["results"], output["results"]["prompts"]
    check_count(path, len(rows))
    if not rows:
        raise InputError(f"{path} holds no results.")
    if all(_status(row) == Status.ERRORED for row in rows):
        first = without_keys(str(rows[0].get("error")))[:300]
        raise InputError(f"Every test of {path} failed, the first with: {first}")
    if not any(row["testCase"].get("assert") for row in rows):
        notes.append(OnHarnesses.NO_ASSERTIONS(file=path.name))
    config, items = output.get("config") or {}, _items(rows, output)
    task = task_name((config.get("description") or "")[:_LONGEST_NAME]) or HARNESS
    by_column = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["testIdx"]):
        by_column[row["promptIdx"]].append(row)
    contexts, seen = _contexts(columns), Counter[tuple[str, str]]()
    for index, (column, context) in enumerate(zip(columns, contexts, strict=True)):
        provider, its, own = column["provider"], by_column[index], column["metrics"]
        total = own["testPassCount"] + own["testFailCount"] + own.get("testErrorCount", 0)
        if len(its) < total or len({row["testIdx"] for row in its}) < len(its):
            raise InputError(f"{path} has {len(its)} results for {context}, where promptfoo counts {total}.")
        # Providers with no label share a name, and differ only in their place.
        turn = seen[provider, context]
        seen[provider, context] += 1
        model = without_credentials(provider)
        records = [_record(row, *items[row["testIdx"]]) for row in its]
        file = ResultFile(str(path), task, f"{model} #{turn + 1}" if turn else model, records)
        file.harness, file.context, file.aggregates = HARNESS, context, dict(_aggregates(own, its, records))
        file.settings = shareable(
            _provider_settings(config.get("providers"), provider, turn) | {"prompt_template": column["raw"]}
        )
        if version := (output.get("metadata") or {}).get("promptfooVersion"):
            file.versions = {HARNESS: version}
        if records:
            # An assertion on toxicity scores 1 where there is none.
            yield Run(file, higher_is_better={name: True for one in records for name in one.scores})


def _items(rows: Sequence[Json], output: Json) -> dict[int, tuple[str, int]]:
    """An id and an epoch by `testIdx`, which counts each repeat as a test of its own."""
    stated = (output.get("runtimeOptions") or {}).get("repeat")
    seen: Counter[str] = Counter()
    ids: dict[tuple[str, int], str] = {}
    items = {}
    for index, test in sorted({row["testIdx"]: row["testCase"] for row in rows}.items()):
        key = digest(_vars(test), _assertions(test), test.get("description"), test.get("options"))
        # Early versions don't say how often they repeated, so there all equal tests are repeats.
        copy, repeat = divmod(seen[key], (test.get("options") or {}).get("repeat") or stated or len(rows))
        seen[key] += 1
        items[index] = ids.setdefault((key, copy), str(len(ids) + 1)), repeat + 1
    return items


def _contexts(columns: Sequence[Json]) -> list[str]:
    prompts = {(column["label"], column["raw"]): "" for column in columns}
    # A prompt with no label of its own is labelled with its text, after its file's name if it has one.
    labels = (re.sub(r"(?s)^(\S+\.\w+): .*", r"\1", label) if label != raw else "" for label, raw in prompts)
    names = list(map(score_name, labels))
    for number, (prompt, name) in enumerate(zip(prompts, names, strict=True), start=1):
        is_fit = 0 < len(name) <= _LONGEST_NAME and names.count(name) == 1 and "{{" not in name
        prompts[prompt] = name if is_fit else f"prompt_{number}"
    return [prompts[column["label"], column["raw"]] for column in columns]


def _provider_settings(providers: object, name: str, turn: int) -> dict[str, Any]:
    listed: list[Json] = (
        [{"id": one} if isinstance(one, str) else one for one in providers]
        if isinstance(providers, list)
        else []
    )
    same = [one for one in listed if (one.get("label") or one.get("id")) == name]
    found = same[turn] if turn < len(same) else {}
    return {"provider": found.get("id") if found.get("label") else None, **(found.get("config") or {})}


def _vars(test: Json) -> dict[str, Any]:
    """Without those that promptfoo adds as it runs."""
    return {k: v for k, v in (test.get("vars") or {}).items() if not k.startswith("_") and k != "sessionId"}


def _assertions(test: Json) -> list[Any]:
    return sorted(digest(one["type"], one.get("value"), _assertions(one)) for one in test.get("assert") or ())


def _status(row: Json) -> Status:
    grading = row.get("gradingResult") or {}
    if row.get("failureReason") == _ERROR or (row.get("error") and not grading):
        return Status.ERRORED
    parts = grading.get("componentResults") or ()
    is_ungraded = any((part.get("metadata") or {}).get("graderError") for part in parts)
    return Status.JUDGE_FAILED if is_ungraded else Status.ANSWERED


def _name(metric: str) -> str:
    name = score_name(metric)
    return f"metric_{name}" if name in ("success", "score") else name


def _record(row: Json, identifier: str, epoch: int) -> Record:
    test = row["testCase"]
    record = Record(
        identifier, epoch, f"testIdx {row['testIdx']}, promptIdx {row['promptIdx']}", _status(row)
    )
    record.prompt = row["prompt"]["raw"]
    record.fields = fields_of(
        {"description": test.get("description"), **(test.get("metadata") or {}), **_vars(test)}
    )
    record.inputs = {"vars": digest(_vars(test)), "assertions": digest(_assertions(test))}
    if record.status != Status.ERRORED and (reply := (row.get("response") or {}).get("output")) is not None:
        record.reply = reply_of(reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False))
    if record.status == Status.ANSWERED:
        named = {_name(metric): value for metric, value in (row.get("namedScores") or {}).items()}
        record.scores = {"success": row["success"], "score": row["score"], **named}
    return record


def _aggregates(own: Json, rows: Sequence[Json], records: Sequence[Record]) -> Iterator[tuple[str, float]]:
    """promptfoo keeps sums over all rows. That of a named metric is weighted, row by row."""
    for name, total in (("success", own["testPassCount"]), ("score", own["score"])) if rows else ():
        yield name, restated(records, name, (total - sum(row[name] or 0 for row in rows)) / len(rows))
    for metric, total in (own.get("namedScores") or {}).items():
        scored = [row for row in rows if (row.get("namedScores") or {}).get(metric) is not None]
        weights = [
            ((r.get("gradingResult") or {}).get("namedScoreWeights") or {}).get(metric, 1) for r in scored
        ]
        read = sum(row["namedScores"][metric] * weight for row, weight in zip(scored, weights, strict=True))
        if sum(weights):
            yield _name(metric), restated(records, _name(metric), (total - read) / sum(weights))
