"""HELM: a run's folder has stats for each instance, perturbation and train trial."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from inspect_parallax.answers.status import Status
from inspect_parallax.errors import InputError
from inspect_parallax.hashing import digest
from inspect_parallax.notes import Notes
from inspect_parallax.notes.on_harnesses import OnHarnesses
from inspect_parallax.options import MAX_FILE_BYTES
from inspect_parallax.sources.harnesses.files import json_head, load, written_by
from inspect_parallax.sources.harnesses.runs import (
    Run,
    fields_of,
    prefixed,
    reply_of,
    shareable,
    target_of,
    task_name,
)
from inspect_parallax.sources.harnesses.scores import restated, score_name
from inspect_parallax.sources.observations import brief
from inspect_parallax.sources.records import Record, ResultFile

HARNESS = "HELM"
_STATS = "per_instance_stats.json"
_BESIDE = ("run_spec.json", "scenario_state.json", "stats.json", "instances.json", "display_predictions.json")
_START = re.compile(r'\[\{"instance_id":"[^"]*",.{0,2000}?"stats":\[\{.{0,200}?"name":\{')
_BOOKKEEPING = re.compile(
    r"(?:(?:estimated_|max_)?num|finish_reason|training|inference)_.*|.*_annotator_success"
    r"|batch_size|prompt_truncated|max_prob|logprob|predicted_index"
)

Json = Mapping[str, Any]


class _Key(NamedTuple):
    instance: str
    perturbation: str
    trial: int


class _Part(NamedTuple):
    """HELM never aggregates over two of these."""

    split: str
    sub_split: str
    perturbation: str


def read_file(path: Path, notes: Notes) -> list[Run]:
    if path.name in _BESIDE and path.with_name(_STATS).is_file():
        path = path.with_name(_STATS)
    return _runs(path, notes) if path.name == _STATS or _START.match(json_head(path)) else []


def read_folder(files: Sequence[Path], notes: Notes) -> list[Run]:
    for path in files:
        if path.name == "run_spec.json" and not path.with_name(_STATS).is_file():
            raise InputError(f"{path.parent} is a HELM run with no {_STATS}, so it has no results by item.")
    return [run for path in files if path.name == _STATS for run in _runs(path, notes)]


def _beside(path: Path, name: str) -> Any:
    """A renamed file may stand beside those of another run."""
    return load(path.with_name(name)) if path.name == _STATS and path.with_name(name).is_file() else None


def _runs(path: Path, notes: Notes) -> list[Run]:
    with written_by(HARNESS, path.parent if path.name == _STATS else path):
        parts = _stats_by_part(load(path))
        if not parts:
            raise InputError(f"{path} holds no scores, only such counts as of tokens, if anything.")
        spec, stats, states = _beside(path, "run_spec.json") or {}, _beside(path, "stats.json"), _states(path)
        if not states:
            notes.append(OnHarnesses.NO_TEXTS(file=path.name))
        means: defaultdict[_Part, dict[str, float]] = defaultdict(dict)
        for stat in (stat for stat in stats or () if "mean" in stat):
            means[_part(stat["name"])].setdefault(score_name(stat["name"]["name"]), stat["mean"])
        adapter, arguments = spec.get("adapter_spec", {}), spec.get("scenario_spec", {}).get("args", {})
        # The run's name also holds its model and settings, which may differ between two runs of one task.
        scenario = [spec.get("name", "helm").partition(":")[0]]
        scenario += [brief(value) for value in arguments.values() if value is not None]
        model = adapter.get("model") or (path.parent.name if path.name == _STATS else path.stem)
        settings = {name: value for name, value in adapter.items() if value != model}
        runs = []
        for part, its in parts.items():
            records = [_record(key, scores, states.get(key)) for key, scores in its.items()]
            suffixes = (part.split * (part.split != "test"), part.sub_split, part.perturbation)
            task = "-".join(filter(None, map(task_name, (task_name(*scenario), *suffixes))))
            file = ResultFile(str(path), task, model, records, harness=HARNESS)
            file.settings = shareable(settings | prefixed("scenario", arguments))
            file.has_targets = any(record.target for record in records)
            file.aggregates = {
                name: restated(records, name, mean - read)
                for name, mean in means[part].items()
                if (read := _mean(its, name)) is not None
            }
            runs.append(Run(file, f"{path.stat().st_mtime_ns:020}"))
        return runs


def _perturbation(holder: Json) -> str:
    """Its name and parameters. An aggregate over the worst of two forms is no perturbation's own."""
    given = holder.get("perturbation") or {}
    usual = ("name", "robustness", "fairness")
    rest = (value for key, value in sorted(given.items()) if key not in usual and value != "perturbed")
    return "_".join([given["name"], *(brief(value) for value in rest if value is not None)]) if given else ""


def _part(name: Json) -> _Part:
    return _Part(name.get("split") or "", name.get("sub_split") or "", _perturbation(name))


def _stats_by_part(entries: Sequence[Json]) -> dict[_Part, dict[_Key, dict[str, Json]]]:
    """Each of a run's metrics writes an entry of its own for an instance."""
    parts: defaultdict[_Part, dict[_Key, dict[str, Json]]] = defaultdict(lambda: defaultdict(dict))
    for entry in entries:
        key = _Key(entry["instance_id"], _perturbation(entry), entry["train_trial_index"])
        for stat in entry["stats"]:
            if stat["count"] and not _BOOKKEEPING.fullmatch(name := stat["name"]["name"]):
                part = _part(stat["name"])._replace(perturbation=key.perturbation)
                parts[part][key].setdefault(score_name(name), stat)
    return dict(sorted(parts.items(), key=lambda found: (found[0].perturbation, found[0])))


def _mean(stats: Mapping[_Key, Mapping[str, Json]], name: str) -> float | None:
    """As HELM takes it: over every value of a train trial, and then over the trials."""
    trials = defaultdict(list)
    for key, its in stats.items():
        if name in its:
            trials[key.trial].append(its[name])
    means = [sum(one["sum"] for one in its) / sum(one["count"] for one in its) for its in trials.values()]
    return fmean(means) if means else None


def _states(path: Path) -> dict[_Key, Json]:
    """What was asked and answered. Only scenario_state.json tells of errors, but it holds every token."""
    whole = path.with_name("scenario_state.json")
    is_too_large = whole.is_file() and whole.stat().st_size > MAX_FILE_BYTES
    state = None if is_too_large else _beside(path, whole.name)
    return {
        _Key(one["instance"]["id"], _perturbation(one["instance"]), one["train_trial_index"]): one
        for one in (state["request_states"] if state else _displayed(path))
    }


def _displayed(path: Path) -> Iterator[Json]:
    """The files of `helm-summarize`, in the form of scenario_state.json."""
    instances = {(one["id"], _perturbation(one)): one for one in _beside(path, "instances.json") or ()}
    shown: defaultdict[_Key, dict[str, Any]] = defaultdict(dict)
    for name in ("display_requests.json", "display_predictions.json") if instances else ():
        for one in _beside(path, name) or ():
            shown[_Key(one["instance_id"], _perturbation(one), one["train_trial_index"])] |= one
    for key, one in shown.items():
        replies = [{"text": one["predicted_text"]}] if "predicted_text" in one else []
        yield one | {"instance": instances[key[:2]], "result": {"success": True, "completions": replies}}


def _record(key: _Key, stats: Mapping[str, Json], state: Json | None) -> Record:
    record = Record(key.instance, key.trial + 1, f"instance {key.instance}")
    record.scores = {name: stat["sum"] / stat["count"] for name, stat in stats.items()}
    if state is None:
        return record
    instance, result = state["instance"], state.get("result") or {}
    references = instance.get("references") or ()
    correct = sorted(one["output"].get("text", "") for one in references if "correct" in one["tags"])
    record.prompt = state.get("request", {}).get("prompt") or instance["input"].get("text", "")
    record.target, record.fields = target_of(*correct), fields_of(instance.get("extra_data"))
    record.inputs = {
        "input": digest(instance["input"].get("text", "")),
        "choices": digest(sorted(one["output"].get("text", "") for one in references)),
        "target": digest(correct),
    }
    # HELM scores a call that failed as an empty reply.
    if not result.get("success"):
        record.status, record.scores = Status.ERRORED, {}
    # Where each choice is a request of its own, the completion only echoes the choice.
    elif result["completions"] and state.get("reference_index") is None:
        record.reply = reply_of(result["completions"][0]["text"])
    return record
