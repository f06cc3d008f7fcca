"""Ordinary Inspect logs, which know nothing of Parallax."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from string import ascii_uppercase
from typing import Any

from inspect_ai.log import EvalLog, EvalSample, read_eval_log, read_eval_log_sample

from inspect_parallax.answers.status import Status, causes_in, read_reply
from inspect_parallax.errors import InputError, one_line
from inspect_parallax.hashing import digest, text_hash
from inspect_parallax.models.providers import public_address
from inspect_parallax.notes import Gap, Notes
from inspect_parallax.notes.on_sources import OnLogs
from inspect_parallax.sources.files import counts_despite_error, generation_settings, reducer_setting
from inspect_parallax.sources.metric_code import short_name
from inspect_parallax.sources.observations import variant
from inspect_parallax.sources.records import (
    CONDITION,
    Record,
    ResultFile,
    as_id,
    as_input,
    as_text,
    flattened,
)
from inspect_parallax.sources.scoring import Scored, Scoring, scorers_of
from inspect_parallax.sources.verifying import logged_figures, unverified

PRIVATE_NAME = re.compile(
    r"prompt|system|message|template|body|header|key|token|secret|password", re.IGNORECASE
)
_LIMITS = {"message_limit", "token_limit", "turn_limit", "time_limit", "working_limit"}


def read_plain(headers: Mapping[str, EvalLog], notes: Notes, by_system: bool = False) -> list[ResultFile]:
    """One source for each task, model and settings. `headers` are by location, oldest first."""
    same, systems = defaultdict(list), {}
    for location, header in headers.items():
        systems[location] = _first_system(location, header) if by_system else {}
        same[_task(header), header.eval.model, digest(_settings(header), systems[location])].append(location)
    sources = []
    for (task, _, _), locations in same.items():
        used = max(reversed(locations), key=lambda location: headers[location].status == "success")
        for other in (location for location in locations if location != used):
            is_newer = locations.index(other) > locations.index(used)
            note = OnLogs.SUPERSEDED(log=other.rpartition("/")[2], kind="finished" if is_newer else "newer")
            notes.append(Gap(note, task) if is_newer else note)
        sources.append(_source(used, notes))
        sources[-1].settings |= systems[used]
    for source in sources:
        rivals = [other for other in sources if (other.task, other.model) == (source.task, source.model)]
        source.variant = variant(source.settings, [other.settings for other in rivals])
    return sources


def _task(header: EvalLog) -> str:
    """Without its package, and spelt so that a rule can name it."""
    return re.sub(r"[^\w-]+", "_", header.eval.task.rpartition("/")[2])


def _source(location: str, notes: Notes) -> ResultFile:
    name = location.rpartition("/")[2]
    try:
        log = read_eval_log(location, resolve_attachments="core", exclude_fields={"events", "store"})
    except Exception as error:
        raise InputError(f"{name} could not be read: {one_line(error)}") from error
    if not log.samples:
        raise InputError(f"{name} holds no samples, so there is nothing to pair.")
    if all(errors := [not sample.scores and sample.error for sample in log.samples]) and errors[0]:
        raise InputError(f"Every sample of {name} failed, the first with: {errors[0].message[:300]}")
    spec, task = log.eval, _task(log)
    records = {(str(sample.id), sample.epoch): _record(sample, log) for sample in log.samples}
    ids = [*map(str, spec.dataset.sample_ids or ()), *(identifier for identifier, _ in records)]
    for identifier, epoch in product(dict.fromkeys(ids), range(1, (spec.config.epochs or 1) + 1)):
        records.setdefault((identifier, epoch), Record(as_id(identifier), epoch, "", Status.NOT_RUN))
    if log.status != "success":
        note = OnLogs.UNFINISHED(log=name)
        # Older versions of Inspect don't list what they were to run, so what is missing can't be counted.
        notes.append(note if _knows_its_plan(log) else Gap(note, task))
    if edits := sum(bool(score.history) for s in log.samples for score in (s.scores or {}).values()):
        notes.append(OnLogs.EDITED(log=name, count=edits))
    source = ResultFile(location, task, spec.model, list(records.values()), settings=_settings(log))
    source.versions, source.cluster = dict(spec.packages), _cluster(log)
    source.has_targets = any(sample.target for sample in log.samples)
    source.scoring = _scoring(
        log, source.records, not (edits or log.invalidated) and log.status in ("success", "error")
    )
    return source


def _scoring(log: EvalLog, records: Sequence[Record], is_as_run: bool) -> Scoring:
    scored = (name for sample in log.samples or [] for name in sample.scores or {})
    stems = {name: name for name in (*scorers_of(log), *scored)}
    scoring = Scoring.of_log(log, short_name(log.eval.task), stems, headline=log.eval.headline_metric)
    by_sample: defaultdict[str, list[Scored]] = defaultdict(list)
    for record in records:
        by_sample[record.id] += filter(None, [record.scored])
    samples = list(by_sample.values())
    failed = unverified(scoring, samples, log, is_as_run)
    logged = (
        {row: {CONDITION: value} for row, value in logged_figures(scoring, log, samples)} if failed else {}
    )
    return scoring.model_copy(update={"unverified": failed, "logged": logged})


def _knows_its_plan(log: EvalLog) -> bool:
    """For a log with no list of ids, Inspect's reader makes one from the samples that it finds."""
    dataset, limit = log.eval.dataset, log.eval.config.limit
    return len(dataset.sample_ids or ()) in (dataset.samples, limit)


def _record(sample: EvalSample, log: EvalLog) -> Record:
    # Inspect counts whatever scores a sample has, also after an error.
    failed = sample.error and not counts_despite_error(sample.error.message, bool(sample.scores))
    status = Status.ERRORED if failed else Status.NOT_RUN if sample.invalidation else Status.ANSWERED
    if any(short_name(one.model) == short_name(log.eval.model) for one in sample.model_fallbacks or ()):
        status = Status.OTHER_MODEL
    record = Record(as_id(sample.id), sample.epoch, f"sample {sample.id}", status)
    record.fields, record.scored = (
        flattened(sample.metadata),
        Scored(sample.id, sample.metadata, sample.scores or {}),
    )
    if status == Status.ANSWERED:
        record.scores, record.reply = dict(_scores(sample)), read_reply(sample.output)
        ended = {"n_at_limit": sample.limit, "n_errored": sample.error}
        causes = causes_in([sample.output] if sample.output.choices else [])
        record.causes = causes | {name: 1.0 for name, cause in ended.items() if cause}
        record.system = _system_hash(sample) if sample.messages else None
    # A system message is a setting, wherever the task keeps it.
    turns = [] if isinstance(sample.input, str) else [m for m in sample.input if m.role != "system"]
    record.prompt = sample.input if isinstance(sample.input, str) else "\n\n".join(m.text for m in turns)
    # Choices may be shuffled anew in each run, and the target's letter with them.
    choices = dict(zip(ascii_uppercase, sample.choices or (), strict=False))
    targets = [sample.target] if isinstance(sample.target, str) else sample.target
    parts = (part for turn in turns if not isinstance(turn.content, str) for part in turn.content)
    media = [data for part in parts if str(data := getattr(part, part.type, "")).startswith("data:")]
    record.inputs = {
        "prompt": text_hash(as_input(record.prompt)),
        "choices": digest(sorted(sample.choices or ())),
        "targets": digest(sorted(choices.get(target, target) for target in targets)),
    } | ({"media": digest(media)} if media else {})
    return record


def _system_hash(sample: EvalSample) -> str:
    text = as_text(" ".join(message.text for message in sample.messages if message.role == "system"))
    return text and text_hash(text)


def _first_system(location: str, header: EvalLog) -> dict[str, str | None]:
    """A system prompt that was read from a file is in no setting."""
    try:
        first = min(header.eval.dataset.sample_ids or (), key=str)
        found = _system_hash(read_eval_log_sample(location, first, resolve_attachments="core"))
    except (LookupError, ValueError):
        return {}
    return {"system_prompt": f"#{found}" if found else None}


def _scores(sample: EvalSample) -> Iterator[tuple[str, Any]]:
    for name, score in (sample.scores or {}).items():
        if isinstance(score.value, Mapping):
            yield from ((f"{name}.{key}", value) for key, value in score.value.items())
        else:
            yield name, score.value


def _cluster(log: EvalLog) -> str | None:
    """The field by which one of the task's metrics clusters its standard error."""
    spec = log.eval.model_dump(include={"scorers", "metrics"})
    results = log.results.model_dump(include={"scores"}) if log.results else {}
    return next(_clusters([spec, results]), None)


def _clusters(node: object) -> Iterator[str]:
    if isinstance(node, dict):
        for options in (node.get("options"), node.get("params")):
            if isinstance(options, dict) and isinstance(options.get("cluster"), str):
                yield options["cluster"]
        node = list(node.values())
    for child in node if isinstance(node, Sequence) and not isinstance(node, str) else ():
        yield from _clusters(child)


def _settings(log: EvalLog) -> dict[str, Any]:
    spec = log.eval
    roles = spec.model_dump(include={"model_roles"})["model_roles"] or {}
    settings = {
        "task": spec.task,
        "task_version": spec.task_version,
        "dataset": spec.dataset.name,
        "epochs": spec.config.epochs or 1,
        **reducer_setting(spec.config.epochs_reducer),
        **generation_settings(spec.model_generate_config.merge(log.plan.config)),
        **spec.config.model_dump(include={*_LIMITS, "limit", "sample_id"}, exclude_none=True, mode="json"),
        **{f"model.{name}": value for name, value in spec.model_args.items()},
        **{f"task.{name}": value for name, value in spec.task_args.items()},
        **{
            f"role.{name}": role["model"] if "model" in role else digest(role) for name, role in roles.items()
        },
        "solver": ", ".join(step.solver.rpartition("/")[2] for step in log.plan.steps),
        "solver_options": f"#{digest([step.params_passed for step in log.plan.steps])}",
        "scorer_options": f"#{digest([scorer.options for scorer in spec.scorers])}" if spec.scorers else None,
        "base_url": public_address(spec.model_base_url),
    }
    # Reports get shared, so free text that may be private goes by its hash.
    return {
        name: f"#{digest(value)}"
        if PRIVATE_NAME.search(name) and isinstance(value, str | dict | list)
        else value
        for name, value in settings.items()
    }
