"""Logs as one tidy frame: a row for every planned reply and judge, whether or not the reply came."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import pandas as pd
from pydantic import BaseModel

from inspect_parallax.answers.status import Status
from inspect_parallax.design.columns import COLUMNS, FIELD_PREFIX, ROW_KEY
from inspect_parallax.design.design import FORMAT_VERSION, Design
from inspect_parallax.design.plan import Ask
from inspect_parallax.errors import InputError
from inspect_parallax.hashing import digest
from inspect_parallax.models.providers import NOT_SENT
from inspect_parallax.sources.files import Locations, Log, read_logs
from inspect_parallax.sources.joining import Joined, join
from inspect_parallax.sources.judged import Judges
from inspect_parallax.sources.progress import Progress

logger = logging.getLogger(__name__)

SHEET_PREFIX = "r1-"
"""Starts every reply's id, and carries the format version of label sheets."""


class Setup(BaseModel, frozen=True):
    """The `setup` column: all that the analysis and the provenance need to know about a design."""

    format_version: int = FORMAT_VERSION
    design: Design
    dataset: str
    settings: dict[str, Any]
    versions: dict[str, str] = {}
    graders: list[str] = []
    judge_versions: dict[str, str] = {}
    """By judge. One that records none has "1"."""
    logs: list[str] = []
    absent_items: int = 0
    missing_shards: list[str] = []
    progress: Progress | None = None
    """For a run that stops when the answer is known."""


def load_observations(logs: Locations) -> pd.DataFrame:
    """Read logs, or folders of them. What is left out or replaced is reported through `logging`."""
    observations, notes = observe(logs)
    for note in notes:
        logger.warning("%s", note)
    return observations


def observe(locations: Locations) -> tuple[pd.DataFrame, list[str]]:
    logs, notes = read_logs(locations)
    designs = defaultdict(list)
    for log in logs:
        designs[log.design_key].append(log)
    frames = []
    for same in designs.values():
        newest = same[-1]
        joined = join(same, notes)
        frame = pd.DataFrame(_rows(joined))
        if frame.empty:
            continue
        setup = _setup(newest, joined, frame["item"].nunique())
        if setup.missing_shards:
            notes.append(
                f"{setup.design.name} on {newest.header.eval.model} lacks shard "
                f"{', '.join(setup.missing_shards)}."
            )
        names = {"task": setup.design.name, "model": newest.header.eval.model}
        names["variant"] = _variant(newest, [others[-1] for others in designs.values()])
        frames.append(frame.assign(**names, design=newest.design_key, setup=setup.model_dump_json()))
    if not frames:
        raise InputError(" ".join(["These logs hold no sample yet.", *notes]))
    return typed(pd.concat(frames, ignore_index=True)), notes


def typed(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows in the declared schema, whichever of its columns they happen to fill."""
    others = {
        name: "str" if name.startswith(FIELD_PREFIX) else "float64" for name in rows if name not in COLUMNS
    }
    types = {name: column.dtype for name, column in COLUMNS.items()} | others
    return rows.reindex(columns=list(types)).astype(types).sort_values(ROW_KEY, ignore_index=True)


def _rows(joined: Joined) -> Iterator[dict[str, Any]]:
    everything = [logged for attempt in joined.attempts for logged in attempt.samples.values()]
    judges = Judges.of(logged.scores for logged in everything)
    for attempt in joined.attempts:
        manifest = attempt.newest.manifest
        fields = {
            manifest.cell(identifier).item: item_columns(logged.summary.metadata)
            for (identifier, _), logged in attempt.samples.items()
        }
        needed = attempt.reached[1] if attempt.reached else None
        for cell, epoch in product(attempt.planned(), range(1, attempt.newest.epochs + 1)):
            shared = (
                cell._asdict() | fields.get(cell.item, {}) | {"epoch": epoch, "sample_id": cell.sample_id}
            )
            if needed is not None and Ask(cell.sample_id, epoch) not in needed:
                yield from judges.rows({}, Status.STOPPED, shared)
                continue
            logged = attempt.samples.get((cell.sample_id, epoch))
            reply_id = digest(attempt.newest.design_key, cell.sample_id, epoch, logged and logged.reply)
            shared |= {"reply_id": SHEET_PREFIX + reply_id, "log": logged.log.location if logged else None}
            if logged is not None and logged.summary.error is not None:
                yield from judges.rows({}, Status.ERRORED, shared)
            else:
                yield from judges.rows(logged.scores if logged else {}, Status.NOT_RUN, shared)


def item_columns(metadata: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in metadata.items()
        if name.startswith(FIELD_PREFIX) or name in ("item_hash", "former_hash")
    }


def _setup(newest: Log, joined: Joined, items_seen: int) -> Setup:
    samples = [logged for attempt in joined.attempts for logged in attempt.samples.values()]
    settings = dict(newest.settings)
    for details in (logged.summary.metadata for logged in samples):
        # Format 1 records only that none was sent.
        if details.get("no_temperature") or "temperature_sent" in details:
            settings["temperature"] = details.get("temperature_sent", NOT_SENT)
    graders = {(score.metadata or {}).get("grader") for logged in samples for score in logged.scores.values()}
    return Setup(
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


def _variant(log: Log, designs: Sequence[Log]) -> str:
    """The settings in which this design differs from others of its task and model."""
    identity = (log.manifest.design.name, log.header.eval.model)
    rivals = [other for other in designs if (other.manifest.design.name, other.header.eval.model) == identity]
    names = sorted({name for other in rivals for name in other.settings})
    differing = [
        name for name in names if any(other.settings.get(name) != log.settings.get(name) for other in rivals)
    ]
    files = log.manifest.files | {"items": log.manifest.dataset}
    return ", ".join(f"{name}={brief(log.settings.get(name), files.get(name))}" for name in differing)


def brief(value: object, file: str | None = None) -> str:
    """A setting in a few characters. Long text goes by its file's name and a hash."""
    text = value if isinstance(value, str) else json.dumps(value)
    if file is None and len(text) <= 40:
        return "none" if value is None else text
    return f"{file or ''}#{digest(value)[:6]}"
