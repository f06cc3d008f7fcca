"""Logs as one tidy frame: a row for every planned reply and judge, whether or not the reply came."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from pydantic import BaseModel

from inspect_parallax.analysis.joining import Joined, Logged, join
from inspect_parallax.analysis.logs import Locations, Log, read_logs
from inspect_parallax.design import FIELD_PREFIX, FORMAT_VERSION, Design, split_sample_id
from inspect_parallax.hashing import digest
from inspect_parallax.replies.status import Status

logger = logging.getLogger(__name__)

SHEET_PREFIX = "r1-"
"""Starts every reply's id, and carries the format version of label sheets."""


class Setup(BaseModel, frozen=True):
    """The `setup` column: all that the analysis and the provenance need to know about a design."""

    format_version: int = FORMAT_VERSION
    design: Design
    dataset: str
    settings: dict[str, Any]
    versions: dict[str, str]
    graders: list[str]
    logs: list[str]
    absent_items: int
    missing_shards: list[str]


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
    observations = pd.concat(frames, ignore_index=True)
    order = ["task", "model", "variant", "judge", "item", "condition", "form", "epoch"]
    observations = observations[order + [name for name in observations if name not in order]]
    return observations.astype({"setup": "category"}).sort_values(order, ignore_index=True), notes


def _rows(joined: Joined) -> Iterator[dict[str, Any]]:
    everything = [logged for attempt in joined.attempts for logged in attempt.samples.values()]
    judges = sorted({judge for logged in everything for judge in logged.scores}) or [""]
    for attempt in joined.attempts:
        fields = {
            split_sample_id(identifier)[0]: {
                name: value
                for name, value in logged.summary.metadata.items()
                if name.startswith(FIELD_PREFIX) or name == "item_hash"
            }
            for (identifier, _), logged in attempt.samples.items()
        }
        for identifier, epoch in attempt.planned():
            item, condition, form = split_sample_id(identifier)
            logged = attempt.samples.get((identifier, epoch))
            reply_id = digest(attempt.newest.design_key, identifier, epoch, logged and logged.reply)
            shared = {
                "item": item,
                "condition": condition,
                "form": form,
                "epoch": epoch,
                "sample_id": identifier,
            }
            shared |= {"reply_id": SHEET_PREFIX + reply_id, "log": logged.log.location if logged else None}
            shared |= {"item_hash": None} | fields.get(item, {})
            for judge in judges:
                yield _judged(logged, judge) | shared | {"judge": judge}


def _judged(logged: Logged | None, judge: str) -> dict[str, Any]:
    if logged is not None and logged.summary.error is not None:
        return {"status": Status.ERRORED.value, "label": None}
    if logged is None or judge not in logged.scores:
        return {"status": Status.NOT_RUN.value, "label": None}
    score = logged.scores[judge]
    details = score.metadata or {}
    outcomes = {name: float(value) for name, value in details.items() if isinstance(value, int | float)}
    label = str(score.value) if details["status"] == Status.ANSWERED else None
    return {"status": details["status"], "label": label} | outcomes


def _setup(newest: Log, joined: Joined, items_seen: int) -> Setup:
    samples = [logged for attempt in joined.attempts for logged in attempt.samples.values()]
    settings = dict(newest.settings)
    if any(logged.summary.metadata.get("no_temperature") for logged in samples):
        settings["temperature"] = "not sent"
    graders = {(score.metadata or {}).get("grader") for logged in samples for score in logged.scores.values()}
    return Setup(
        design=newest.manifest.design,
        dataset=newest.manifest.dataset,
        settings=settings,
        versions={"parallax": newest.manifest.parallax_version, **newest.header.eval.packages},
        graders=sorted(grader for grader in graders if grader),
        logs=[log.name for attempt in joined.attempts for log in attempt.logs],
        absent_items=newest.manifest.items - items_seen,
        missing_shards=joined.missing_shards,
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
