"""What every source gives: a row for every planned reply and judge, whether or not the reply came."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import pandas as pd
from pydantic import BaseModel, field_validator

from inspect_parallax.design.columns import COLUMNS, FIELD_PREFIX, ROW_KEY
from inspect_parallax.design.design import FORMAT_VERSION, Design
from inspect_parallax.design.trials import TRIAL
from inspect_parallax.hashing import digest
from inspect_parallax.sources.migrations import present_design
from inspect_parallax.sources.progress import Progress
from inspect_parallax.sources.scoring import Scoring


class Reused(BaseModel, frozen=True):
    """The replies that were not asked for by the command that reports them."""

    replies: int
    first: datetime | None
    last: datetime | None
    cached: int = 0
    """Of these, how many came from Inspect's cache, which does not say from when."""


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
    unused_items: int | None = None
    replies: int = 0
    asked: datetime | None = None
    """When the last reply came."""
    reused: Reused | None = None
    absent_items: int = 0
    missing_shards: list[str] = []
    scoring: Scoring | None = None
    """For a user's own task."""
    has_targets: bool = False
    """Its samples say what a right answer is."""
    aggregates: dict[str, dict[str, float]] = {}
    """Another harness's own figures, by condition and outcome."""
    progress: Progress | None = None
    """For a run that stops when the answer is known."""

    @field_validator("design", mode="before")
    @classmethod
    def _upgraded(cls, design: Any) -> Any:
        return present_design(design) if isinstance(design, dict) else design


def typed(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows in the declared schema, whichever of its columns they happen to fill."""
    others = {
        name: "str" if name.startswith((FIELD_PREFIX, TRIAL)) else "float64"
        for name in rows
        if name not in COLUMNS
    }
    types = {name: column.dtype for name, column in COLUMNS.items()} | others
    return rows.reindex(columns=list(types)).astype(types).sort_values(ROW_KEY, ignore_index=True)


def item_columns(metadata: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in metadata.items()
        if name.startswith(FIELD_PREFIX) or name in ("item_hash", "former_hash")
    }


def variant(
    settings: Mapping[str, Any], rivals: Sequence[Mapping[str, Any]], files: Mapping[str, str] | None = None
) -> str:
    """The settings that set a run apart from the others of its task and model."""
    names = sorted({name for other in rivals for name in other})
    differing = (name for name in names if any(other.get(name) != settings.get(name) for other in rivals))
    return ", ".join(f"{name}={brief(settings.get(name), (files or {}).get(name))}" for name in differing)


def brief(value: object, file: str | None = None) -> str:
    """A setting in a few characters. Long or free text goes by its file's name and a hash."""
    text = value if isinstance(value, str) else json.dumps(value)
    # Words with spaces between them may be someone's private text.
    if file is None and len(text) <= 40 and not re.search(r"[^\W\d]\s+\w", text.replace("not sent", "")):
        return "none" if value is None else text
    return f"{file or ''}#{digest(value)[:6]}"
