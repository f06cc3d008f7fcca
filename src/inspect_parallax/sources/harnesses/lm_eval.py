"""lm-evaluation-harness: a task's samples file has a row for each document and filter."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from inspect_parallax.errors import InputError
from inspect_parallax.hashing import digest
from inspect_parallax.items.records import read_json
from inspect_parallax.items.rows import Row
from inspect_parallax.notes import Gap, Notes
from inspect_parallax.notes.on_harnesses import OnHarnesses
from inspect_parallax.options import user_file
from inspect_parallax.sources.harnesses.files import (
    HEAD_BYTES,
    TIME,
    checked_rows,
    json_head,
    load,
    time_in,
    written_by,
)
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
from inspect_parallax.sources.records import Record, ResultFile, as_id

HARNESS = "lm-evaluation-harness"
_NO_METRICS = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter"}
_NO_METRICS |= {"doc_hash", "prompt_hash", "target_hash"}
_TEMPLATE = ("description", "doc_to_text", "doc_to_choice", "gen_prefix", "target_delimiter")
# An image in a document is saved as its repr, which differs from one process to the next.
_ADDRESS = re.compile(r" at 0x[0-9A-Fa-f]+>")


def read_file(path: Path, notes: Notes) -> list[Run]:
    if _is_results(path):
        beside = [file for file in sorted(path.parent.iterdir()) if time_in(file) == time_in(path)]
        return read_folder(beside, notes)
    return [_run(path, _results_of(path), notes)] if _is_samples(path) or _starts_as_samples(path) else []


def read_folder(files: Sequence[Path], notes: Notes) -> list[Run]:
    samples = list(filter(_is_samples, files))
    note_bare_results(list(filter(_is_results, files)), samples, "--log_samples", notes)
    # One results file serves every task of a run, and there can be hundreds.
    by_run = {(path.parent, time_in(path)): path for path in samples}
    results = {key: _results_of(path) for key, path in by_run.items()}
    return [_run(path, results[path.parent, time_in(path)], notes) for path in samples]


def _is_samples(path: Path) -> bool:
    return path.match("samples_*.jsonl") and bool(time_in(path))


def _starts_as_samples(path: Path) -> bool:
    """A user's own table can have `doc_id` and `doc` too, and a long document can fill the whole head."""
    if not re.match(r'\[?\{"(?:doc_id":\d+,"doc":\{|arguments":\{"gen_args_0")', head := json_head(path)):
        return False
    is_one_long_row = head.count('"doc_id":') == 1 and path.stat().st_size > HEAD_BYTES
    return is_one_long_row or '"gen_args_0":' in head or '"filtered_resps":' in head


def _is_results(path: Path) -> bool:
    return bool(
        time_in(path) and re.match(r'\{"results":\{"[^"]+":\{"(?:name|alias|[^"]+,)', json_head(path))
    )


def _results_of(samples: Path) -> Any:
    """--output_path can give the results file another name, but its time stays."""
    found = sorted(samples.parent.glob(f"*_{time_in(samples)}.json")) if time_in(samples) else []
    return load(found[0]) if found else {}


def _run(path: Path, results: Mapping[str, Any], notes: Notes) -> Run:
    task = TIME.split(path.stem)[0].removeprefix("samples_")
    rows = checked_rows(path, read_json(user_file("samples", path), {"docid", "doc"}))
    with written_by(HARNESS, f"{path} or its results file"):
        config = results.get("configs", {}).get(task, {})
        listed = [one["name"] for one in config.get("filter_list") or ()]
        filters = _filters(rows, listed)
        is_filtered = set(filters) != {"none"}
        records = _records(path, rows, filters, is_filtered)
        names = {
            _name(metric, one, is_filtered): (metric, one)
            for row, one in zip(rows, filters, strict=True)
            for metric in _metrics(row)
        }
        own = results.get("results", {}).get(task, {})
        _check_whole(path, len(records), own.get("sample_len", 0), filters, listed)
        # This count can be wrong under --samples, so it proves no damage.
        total = results.get("n-samples", {}).get(task, {}).get("effective", 0)
        if len(records) < own.get("sample_len", total):
            note = OnHarnesses.FEWER_ITEMS(file=path.name, count=len(records), total=total)
            notes.append(Gap(note, task_name(task)))
        model = results.get("model_name") or (path.parent.name if time_in(path) else path.stem)
        file = ResultFile(str(path), task_name(task), model, records, harness=HARNESS)
        file.settings, file.has_targets = _settings(results, config), any(one.target for one in records)
        file.versions = {
            name: str(results[key])
            for name in ("lm_eval", "transformers")
            if results.get(key := f"{name}_version")
        }
        file.aggregates = {name: own[key] for name, pair in names.items() if (key := ",".join(pair)) in own}
        ways = results.get("higher_is_better", {}).get(task, {})
        return Run(file, time_in(path), {name: ways.get(metric) for name, (metric, _) in names.items()})


def _check_whole(path: Path, count: int, total: int, filters: Sequence[str], listed: Sequence[str]) -> None:
    if count < total:
        raise InputError(f"{path} is cut short: it has {count} of {total} documents.")
    counts = Counter(filters)
    for one in (*counts, *listed):
        if counts[one] < count:
            raise InputError(f"{path} is cut short: {counts[one]} of {count} documents have filter {one}.")


def _filters(rows: Sequence[Row], listed: Sequence[str]) -> list[str]:
    """Each row's filter. Early versions don't name it, and write a document's rows in the listed order."""
    seen: Counter[str] = Counter()
    found = []
    for row in rows:
        turn = seen[document := as_id(row.values.get("doc_id"))]
        seen[document] += 1
        found.append(row.values.get("filter") or (listed[turn] if turn < len(listed) else "none"))
    return found


def _name(metric: str, one: str, is_filtered: bool) -> str:
    """Beside other filters `none` is named too, since a bare metric would stand for all of them."""
    return score_name(f"{metric}.{one}" if is_filtered else metric)


def _metrics(row: Row) -> list[str]:
    return row.values.get("metrics") or [name for name in row.values if name not in _NO_METRICS]


def _records(path: Path, rows: Sequence[Row], filters: Sequence[str], is_filtered: bool) -> list[Record]:
    records: dict[str, Record] = {}
    seen = set()
    for row, one in zip(rows, filters, strict=True):
        with written_by(HARNESS, f"{path}, {row.place},"):
            if (key := as_id(row.values["doc_id"]), one) in seen:
                raise InputError(
                    f"{path}, {row.place}: document {key} stands twice. Either two runs share the file, or "
                    "it needs its results file beside it to tell its filters apart."
                )
            seen.add((key, one))
            record = records[key] = records.get(key) or _record(key, row)
            own = {_name(metric, one, is_filtered): row.values[metric] for metric in _metrics(row)}
            record.scores = {**record.scores, **own}
    return list(records.values())


def _record(key: str, row: Row) -> Record:
    document, target, arguments = (row.values[name] for name in ("doc", "target", "arguments"))
    prompt = arguments["gen_args_0"]["arg_0"] if isinstance(arguments, Mapping) else arguments[0][0]
    record = Record(key, 1, row.place, fields=fields_of(document), target=target_of(target))
    record.prompt = prompt if isinstance(prompt, str) else "\n\n".join(map(str, prompt))
    # A task that ranks choices has a pair of a likelihood and a flag in place of a reply.
    if isinstance(reply := row.values["resps"][0][0], str):
        record.reply = reply_of(reply)
    content = _ADDRESS.sub(">", json.dumps(document, sort_keys=True))
    record.inputs = {"document": digest(content), "target": digest(str(target).strip())}
    return record


def _settings(results: Mapping[str, Any], config: Mapping[str, Any]) -> dict[str, Any]:
    run = results.get("config", {})
    arguments = run.get("model_args") or {}
    if isinstance(arguments, str):
        arguments = dict(part.strip().partition("=")[::2] for part in arguments.split(","))
    return shareable(
        {
            "task_version": (config.get("metadata") or {}).get("version"),
            "num_fewshot": config.get("num_fewshot"),
            "repeats": config.get("repeats"),
            **(config.get("generation_kwargs") or {}),
            "prompt_template": {name: config[name] for name in _TEMPLATE if config.get(name)},
            "filters": {one["name"]: one["filter"] for one in config.get("filter_list") or ()},
            **{name: results.get(name) for name in ("system_instruction", "chat_template")},
            "fewshot_as_multiturn": results.get("fewshot_as_multiturn") or None,
            **{name: run.get(name) for name in ("limit", "fewshot_seed")},
            "backend": run.get("model"),
            **prefixed("model", {k: v for k, v in arguments.items() if v != results.get("model_name")}),
        }
    )
