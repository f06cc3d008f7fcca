"""Finding Parallax's logs, and telling which of them share a design."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any
from uuid import uuid4

from fsspec.core import url_to_fs
from inspect_ai.log import (
    EvalLog,
    EvalSampleSummary,
    list_eval_logs,
    read_eval_log,
    read_eval_log_sample_summaries,
    write_eval_log,
)
from inspect_ai.model import GenerateConfig

from inspect_parallax.answers.probability import PROBABILITY_CONFIG
from inspect_parallax.design.design import FORMAT_VERSION
from inspect_parallax.design.manifest import METADATA_KEY, Manifest
from inspect_parallax.design.plan import AT_THE_CAP, NOT_ASKED, STARTED_KEY
from inspect_parallax.errors import InputError, one_line
from inspect_parallax.hashing import digest
from inspect_parallax.models.providers import TRANSPORT, public_address
from inspect_parallax.notes import Gap, Notes
from inspect_parallax.notes.on_sources import OnLogs
from inspect_parallax.options import OneOrMore, several
from inspect_parallax.sources.edits import apply_edits
from inspect_parallax.sources.migrations import read_manifest
from inspect_parallax.sources.scoring import PAIRING_SCORER

Locations = OneOrMore[str | Path | EvalLog]

RESCORED_KEY = "parallax_rescored"
SCORED_ERROR = "parallax_scored_error"
_PRIVATE = ("system_prompt", "system_message", "extra_body", "headers")


def generation_settings(config: GenerateConfig) -> dict[str, Any]:
    return config.model_dump(mode="json", exclude_none=True, exclude=TRANSPORT)


def reducer_setting(reducers: Sequence[str] | None) -> dict[str, str]:
    return {} if reducers in (None, ["mean"]) else {"reducer": ", ".join(reducers or ["none"])}


@dataclass(eq=False)
class Log:
    location: str
    header: EvalLog
    manifest: Manifest
    summaries: list[EvalSampleSummary]
    modified: float
    server: str | None = None
    """An address from the environment, where it is what tells this log from others."""

    @property
    def name(self) -> str:
        return self.location.rpartition("/")[2]

    @property
    def age(self) -> tuple[str, str, float]:
        """Sorts the oldest first."""
        spec = self.header.eval
        return spec.created, (spec.metadata or {}).get(RESCORED_KEY, ""), self.modified

    @property
    def lineage(self) -> str:
        """The same for a run's retries and its rejudged copies."""
        return self.header.eval.task_id

    @property
    def epochs(self) -> int:
        return self.header.eval.config.epochs or 1

    @cached_property
    def settings(self) -> dict[str, Any]:
        """All that makes a design, besides the task's name and the model's."""
        spec, manifest = self.header.eval, self.manifest
        limits = {"message_limit", "token_limit", "turn_limit", "time_limit", "working_limit"}
        config = generation_settings(spec.model_generate_config.merge(self.header.plan.config))
        if "seed" in config:
            config["sampling_seed"] = config.pop("seed")
        if manifest.settings.get("readout") == "probability":
            config |= generation_settings(PROBABILITY_CONFIG)
        core = {
            "version": spec.task_version,
            "items": f"{manifest.items}#{manifest.items_hash}",
            "epochs": self.epochs,
            **config,
            **spec.config.model_dump(include=limits, exclude_none=True),
            **{f"model.{name}": value for name, value in spec.model_args.items()},
            **reducer_setting(spec.config.epochs_reducer),
            **({"score_on_error": True} if spec.config.score_on_error else {}),
            "solver": spec.solver,
            "base_url": public_address(spec.model_base_url) or self.server,
        }
        # A task's own setting never takes the place of one of these, nor they of it.
        own = {f"task.{name}" if name in core else name: value for name, value in manifest.settings.items()}
        settings = own | core
        # Reports get shared, so free text that may be private goes by its hash.
        private = (name for name, value in settings.items() if value and name.endswith(_PRIVATE))
        return settings | {name: f"#{digest(settings[name])}" for name in private}

    @cached_property
    def design_key(self) -> str:
        return digest(self.manifest.design.name, self.header.eval.model, self.settings)


def read_logs(locations: Locations) -> tuple[list[Log], Notes]:
    """The readable Parallax logs, oldest first, and a note on each file that is something else."""
    logs: list[Log] = []
    notes: Notes = []
    paths, unreadable = paths_of(locations), {}
    for location, modified in log_files(paths).items():
        name = location.rpartition("/")[2]
        try:
            header = read_eval_log(location, header_only=True)
            declared = (header.eval.metadata or {}).get(METADATA_KEY)
            if declared is None:
                notes.append(OnLogs.OTHER_TASK(log=name, task=header.eval.task))
            elif declared["design"]["format_version"] > FORMAT_VERSION:
                notes.append(Gap(OnLogs.NEWER_FORMAT(log=name)))
            else:
                summaries = _valid_summaries(location, header)
                log = Log(location, header, read_manifest(header, summaries), summaries, modified)
                _count_scored_errors(header, summaries)
                notes += apply_edits(location, summaries, log.manifest)
                logs.append(log)
        except Exception as error:
            unreadable[location] = modified, one_line(error)
    for location, (modified, why) in unreadable.items():
        folder, _, name = location.rpartition("/")
        # `parallax run` gives each design a folder, so a later run beside it has taken its place.
        later = (log for log in logs if log.location == f"{folder}/{log.name}" and log.modified > modified)
        if any(STARTED_KEY in (log.header.eval.metadata or {}) for log in later):
            notes.append(OnLogs.UNREADABLE_BUT_REPLACED(log=name))
        else:
            notes.append(Gap(OnLogs.UNREADABLE(log=name, error=why.rstrip("."))))
    if not logs:
        raise InputError(" ".join([f"There is no Parallax log in {', '.join(paths)}.", *map(str, notes)]))
    return sorted(_by_server(logs), key=lambda log: log.age), notes


def current_logs(logs: Sequence[Log]) -> list[Log]:
    """Without each log whose replies are all in newer ones, as after a retry. Oldest first."""
    kept: list[Log] = []
    seen: set[tuple[object, ...]] = set()
    for log in reversed(logs):
        keys = {(log.design_key, log.lineage, summary.id, summary.epoch) for summary in log.summaries}
        kept += [log] if keys - seen or not kept else []
        seen |= keys
    return kept[::-1]


def counts_despite_error(error: str, has_scores: bool) -> bool:
    """With `score_on_error` it counts as in Inspect, unless Parallax itself held the sample back."""
    return has_scores and not any(cause in error for cause in (AT_THE_CAP, NOT_ASKED, "Cancelled"))


def _count_scored_errors(header: EvalLog, summaries: Sequence[EvalSampleSummary]) -> None:
    for summary in summaries if header.eval.config.score_on_error else ():
        if summary.error and counts_despite_error(summary.error, PAIRING_SCORER in (summary.scores or {})):
            summary.error, summary.metadata[SCORED_ERROR] = None, True


def paths_of(locations: Locations) -> list[str]:
    given: list[str | Path | EvalLog] = several(locations)
    return [_stored(one) if isinstance(one, EvalLog) else str(one) for one in given]


def _stored(log: EvalLog) -> str:
    """Where the log can be read as it is now: one that was rescored or edited may not have been saved."""

    def content(header: EvalLog, samples: Iterable[EvalSampleSummary]) -> list[str]:
        parts = sorted(sample.model_dump_json(include={"id", "epoch", "scores"}) for sample in samples)
        return [header.eval.model_dump_json(include={"task", "model", "metadata"}), *parts]

    if log.samples is None:
        return log.location
    with suppress(OSError, ValueError):
        saved = read_eval_log(log.location, header_only=True), read_eval_log_sample_summaries(log.location)
        if content(*saved) == content(log, (sample.summary() for sample in log.samples)):
            return log.location
    location = f"memory://parallax/{uuid4().hex}/{PurePath(log.location).stem or log.eval.eval_id}.eval"
    write_eval_log(log, location)
    return location


def _by_server(logs: Sequence[Log]) -> list[Log]:
    """Inspect logs no address that came from the environment, so samples do. Two of them are two designs."""
    servers = {
        log.lineage: server
        for log in logs
        if (server := next(filter(None, (s.metadata.get("model_server") for s in log.summaries)), None))
    }
    rivals: defaultdict[str, set[str | None]] = defaultdict(set)
    for log in logs:
        rivals[log.design_key].add(servers.get(log.lineage))
    # A log with no recorded address still pools with those of a lone one.
    return [
        replace(log, server=servers.get(log.lineage)) if len(rivals[log.design_key] - {None}) > 1 else log
        for log in logs
    ]


def log_files(paths: Iterable[str]) -> dict[str, float]:
    found: dict[str, float] = {}
    for path in paths:
        system, inner = url_to_fs(path)
        if not system.exists(inner):
            raise InputError(f"There is no log or folder at {path}.")
        if system.isdir(inner):
            found |= {info.name: (info.mtime or 0) for info in list_eval_logs(path)}
        else:
            found[system.unstrip_protocol(inner)] = system.modified(inner).timestamp() * 1000
    return {name.removeprefix("file://"): modified for name, modified in sorted(found.items())}


def _valid_summaries(location: str, header: EvalLog) -> list[EvalSampleSummary]:
    summaries = read_eval_log_sample_summaries(location)
    if not header.invalidated:
        return summaries
    invalid = {sample.uuid for sample in read_eval_log(location).samples or [] if sample.invalidation}
    return [summary for summary in summaries if summary.uuid not in invalid]
