"""What each harness's reader gives, in words that all of them share."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inspect_parallax.answers.reasoning import split_reasoning
from inspect_parallax.answers.status import Reply, Status
from inspect_parallax.hashing import digest
from inspect_parallax.models.providers import public_address
from inspect_parallax.notes import Gap, Notes
from inspect_parallax.notes.on_harnesses import OnHarnesses
from inspect_parallax.sources.harnesses.files import time_in
from inspect_parallax.sources.observations import brief, variant
from inspect_parallax.sources.plain import PRIVATE_NAME
from inspect_parallax.sources.records import ResultFile, flattened

_URL = re.compile(r"\w+://\S+")


@dataclass
class Run:
    file: ResultFile
    time: str = ""
    """Sorts one harness's runs from oldest to newest."""
    higher_is_better: Mapping[str, bool | None] = field(default_factory=dict)
    """By score, as far as the harness says."""

    def __post_init__(self) -> None:
        self.file.settings["epochs"] = max(record.epoch for record in self.file.records)


def newest(runs: Sequence[Run], notes: Notes) -> list[Run]:
    """One for each task, model, prompt and settings."""
    rivals: defaultdict[tuple[str, ...], dict[str, Run]] = defaultdict(dict)
    for run in sorted(runs, key=lambda run: run.time):
        file = run.file
        same = rivals[file.task, file.model, file.context]
        if older := same.get(digest(file.settings)):
            notes.append(OnHarnesses.SUPERSEDED(file="/".join(Path(older.file.location).parts[-2:])))
        same[digest(file.settings)] = run
    for same in rivals.values():
        for run in same.values():
            run.file.variant = variant(run.file.settings, [other.file.settings for other in same.values()])
    return [run for same in rivals.values() for run in same.values()]


def note_bare_results(results: Sequence[Path], items: Sequence[Path], option: str, notes: Notes) -> None:
    """Where the newest run saved no items, a rule must not pass on an older one."""
    times = set(map(time_in, items))
    for path in (path for path in results if time_in(path) not in times):
        note = OnHarnesses.NO_ITEMS(file=path.name, option=option)
        notes.append(Gap(note) if time_in(path) > max(times, default="") else note)


def task_name(*parts: object) -> str:
    """Spelt so that a rule can name it."""
    return re.sub(r"[^\w-]+", "_", "_".join(map(str, parts))).strip("_")


def shareable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Reports get shared, so free text that may be private goes by its hash."""
    return {name: _shared(name, value) for name, value in settings.items() if value not in (None, "", [], {})}


def _shared(name: str, value: object) -> object:
    if not isinstance(value, str | list | dict):
        return value
    if PRIVATE_NAME.search(name) or isinstance(value, dict):
        return f"#{digest(value)}"
    return without_credentials(value) if isinstance(value, str) and _URL.fullmatch(value) else brief(value)


def without_credentials(name: str) -> str:
    """A name that is an address can hold a key in its user or query."""
    return _URL.sub(lambda found: public_address(found[0]) or "", name)


def prefixed(prefix: str, values: Mapping[str, Any] | None) -> dict[str, Any]:
    return {f"{prefix}.{name}": value for name, value in (values or {}).items()}


def fields_of(values: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name: v for name, v in flattened(values or {}).items() if isinstance(v, str | int | float)}


def reply_of(text: str) -> Reply:
    visible = split_reasoning(text).text
    return Reply(Status.ANSWERED if visible else Status.EMPTY, visible)


def target_of(*answers: object) -> str:
    text = " or ".join(filter(None, (str(answer).strip() for answer in answers)))
    return f"target: {text}" if text else ""
