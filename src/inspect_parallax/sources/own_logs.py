"""Parallax's own logs as observations."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import product
from typing import Any

import pandas as pd
from inspect_ai.log import EvalSampleSummary

from inspect_parallax.answers.status import Status
from inspect_parallax.design.manifest import Cell
from inspect_parallax.design.plan import AGAIN_KEY, CACHED_KEY, STARTED_KEY, SampleKey
from inspect_parallax.design.trials import TRIAL
from inspect_parallax.errors import InputError
from inspect_parallax.hashing import digest
from inspect_parallax.notes import Notes
from inspect_parallax.notes.on_sources import OnLogs
from inspect_parallax.sources.files import SCORED_ERROR, Locations, Log, read_logs
from inspect_parallax.sources.joining import Joined, join
from inspect_parallax.sources.judged import Judges
from inspect_parallax.sources.observations import Reused, Setup, item_columns, typed, variant
from inspect_parallax.sources.own_scores import read_own_scores
from inspect_parallax.sources.scoring import SCORES

logger = logging.getLogger(__name__)

_ADJUSTED = ("temperature", "top_logprobs", "sampling_seed")
"""The settings that a provider may have been sent otherwise than they were asked."""
SHEET_PREFIX = "r1-"
"""Starts every reply's id, and carries the format version of label sheets."""


def load_observations(logs: Locations) -> pd.DataFrame:
    """Read Parallax's logs into one frame. What is left out or replaced is reported through `logging`.

    Args:
        logs: Log files, folders of them, or the `EvalLog`s that Inspect's `eval` returns.

    Returns:
        A row for every planned reply and judge, whether or not the reply came.
    """
    observations, notes = observe(logs)
    for note in notes:
        logger.warning("%s", note)
    return observations


def observe(locations: Locations, since: datetime | None = None) -> tuple[pd.DataFrame, Notes]:
    """Replies from before `since` were reused. By default, that is when a design's last command began."""
    logs, notes = read_logs(locations)
    if searches := [log for log in logs if log.manifest.design.explains]:
        # A search has a report of its own, and its replies are no fair sample of any one prompt.
        last = [log for log in searches if log.design_key == searches[-1].design_key]
        logs = [log for log in logs if not log.manifest.design.explains] or last
        folders = dict.fromkeys(log.location.split("/")[-2] for log in searches if log not in logs)
        notes += [OnLogs.EXPLANATION(folder=folder) for folder in folders]
    designs = defaultdict(list)
    for log in logs:
        designs[log.design_key].append(log)
    frames = []
    for same in designs.values():
        newest = same[-1]
        joined = join(same, notes)
        used = {logged.log.location for attempt in joined.attempts for logged in attempt.samples.values()}
        scoring, scores = None, dict[str, dict[SampleKey, str]]()
        if newest.manifest.design.own_task and used:
            scoring, scores = read_own_scores([log for log in same if log.location in used])
        frame = pd.DataFrame(_rows(joined, scores))
        if frame.empty:
            continue
        setup = _setup(newest, joined, frame["item"].nunique(), since).model_copy(update={"scoring": scoring})
        if setup.missing_shards:
            shards = setup.missing_shards
            notes.append(
                OnLogs.MISSING_SHARDS(task=setup.design.name, model=newest.header.eval.model, shards=shards)
            )
        names = {"task": setup.design.name, "model": newest.header.eval.model}
        names["variant"] = _variant(newest, [others[-1] for others in designs.values()])
        frames.append(frame.assign(**names, design=newest.design_key, setup=setup.model_dump_json()))
    if not frames:
        raise InputError(" ".join(["These logs hold no sample yet.", *map(str, notes)]))
    return typed(pd.concat(frames, ignore_index=True)), notes


def _rows(joined: Joined, scores: Mapping[str, Mapping[SampleKey, str]]) -> Iterator[dict[str, Any]]:
    everything = [logged for attempt in joined.attempts for logged in attempt.samples.values()]
    judges = Judges.of(logged.scores for logged in everything)
    for attempt in joined.attempts:
        manifest = attempt.newest.manifest
        fields = {
            manifest.cell(identifier).item: item_columns(logged.summary.metadata)
            for (identifier, _), logged in attempt.samples.items()
        }
        needed = attempt.reached[1] if attempt.reached else None
        again = {key for key, logged in attempt.samples.items() if AGAIN_KEY in logged.summary.metadata}
        again -= needed or set()
        planned: Iterable[tuple[Cell, int]] = product(attempt.planned(), range(1, attempt.newest.epochs + 1))
        if manifest.design.explains:
            planned = [(manifest.cell(name), epoch) for name, epoch in needed or ()]
        for cell, epoch in {*planned, *((manifest.cell(name), epoch) for name, epoch in again)}:
            shared = (
                cell._asdict() | fields.get(cell.item, {}) | {"epoch": epoch, "sample_id": cell.sample_id}
            )
            if (cell.sample_id, epoch) in again:
                shared["status"] = Status.ASKED_AGAIN.value
            elif needed is not None and SampleKey(cell.sample_id, epoch) not in needed:
                yield from judges.rows({}, Status.STOPPED, shared)
                continue
            logged = attempt.samples.get(SampleKey(cell.sample_id, epoch))
            reply_id = digest(attempt.newest.design_key, cell.sample_id, epoch, logged and logged.reply)
            shared |= {"reply_id": SHEET_PREFIX + reply_id, "log": logged.log.location if logged else None}
            if logged and manifest.design.explains:
                shared[TRIAL] = logged.summary.metadata[TRIAL]
            if logged and scores:
                shared[SCORES] = scores[logged.log.location].get(SampleKey(cell.sample_id, epoch))
                shared |= {"n_at_limit": 1.0} if logged.summary.limit else {}
                shared |= {"n_errored": 1.0} if SCORED_ERROR in logged.summary.metadata else {}
            if logged is not None and logged.summary.error is not None:
                yield from judges.rows({}, Status.ERRORED, shared)
            else:
                yield from judges.rows(logged.scores if logged else {}, Status.NOT_RUN, shared)


def _setup(newest: Log, joined: Joined, items_seen: int, since: datetime | None) -> Setup:
    samples = [logged for attempt in joined.attempts for logged in attempt.samples.values()]
    settings = dict(newest.settings)
    for details in (logged.summary.metadata for logged in samples if not newest.manifest.design.configured):
        settings |= {name: details[f"{name}_sent"] for name in _ADJUSTED if f"{name}_sent" in details}
    graders = {(score.metadata or {}).get("grader") for logged in samples for score in logged.scores.values()}
    replied = [logged.summary for logged in samples if logged.summary.error is None]
    if started := (newest.header.eval.metadata or {}).get(STARTED_KEY):
        since = since or datetime.fromisoformat(started)
    return Setup(
        unused_items=newest.manifest.unused_items,
        replies=len(replied),
        asked=max(filter(None, map(_time, replied)), default=None),
        reused=_reused(replied, since),
        has_targets=any(summary.target for summary in replied),
        design=newest.manifest.design,
        dataset=newest.manifest.dataset,
        settings=settings,
        versions={"parallax": newest.manifest.parallax_version, **newest.header.eval.packages},
        graders=sorted(grader for grader in graders if grader),
        judge_versions=Judges.of(logged.scores for logged in samples).versions,
        logs=[log.name for attempt in joined.attempts for log in attempt.logs],
        absent_items=newest.manifest.items - items_seen,
        missing_shards=joined.missing_shards,
        progress=reached[0] if (reached := joined.attempts[0].reached) else None,
    )


def _time(summary: EvalSampleSummary) -> datetime | None:
    return datetime.fromisoformat(summary.completed_at) if summary.completed_at else None


def _reused(replies: Sequence[EvalSampleSummary], since: datetime | None) -> Reused | None:
    cached = sum(CACHED_KEY in reply.metadata for reply in replies)
    times = (_time(reply) for reply in replies if CACHED_KEY not in reply.metadata)
    earlier = sorted(time for time in times if time and since and time < since)
    first, last = (earlier[0], earlier[-1]) if earlier else (None, None)
    return (
        Reused(replies=len(earlier) + cached, first=first, last=last, cached=cached)
        if earlier or cached
        else None
    )


def _variant(log: Log, designs: Sequence[Log]) -> str:
    identity = (log.manifest.design.name, log.header.eval.model)
    rivals = [other for other in designs if (other.manifest.design.name, other.header.eval.model) == identity]
    files = log.manifest.files | {"items": log.manifest.dataset}
    return variant(log.settings, [other.settings for other in rivals], files)
