"""What tables and ordinary Inspect logs are read into, before they become observations."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

from inspect_parallax.answers.status import Reply, Status
from inspect_parallax.items.rows import column_key, is_empty
from inspect_parallax.sources.scoring import Scored, Scoring

CONDITION = "as_it_is"
"""The one condition of their design."""
_NOTHING: Mapping[str, float] = MappingProxyType({})
_QUOTES = str.maketrans("‘’“”–—", "''\"\"--")


class Exchange(NamedTuple):
    prompt: str
    reply: str
    """Either is empty where the file does not have it."""
    target: str = ""
    """A table's column of answers, after its name."""


@dataclass(slots=True)
class Record:
    """One sample in one epoch, or one row of a table."""

    id: str
    epoch: int
    place: str
    """Where a person finds it in the file."""
    status: Status = Status.ANSWERED
    scores: Mapping[str, Any] = field(default_factory=dict)
    """By scorer or column, as they were written."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    prompt: str = ""
    reply: Reply | None = None
    inputs: Mapping[str, str] = field(default_factory=dict)
    """Each part of what was asked, as far as the file has it. Sides must agree on those that both have."""
    system: str | None = None
    target: str = ""
    scored: Scored | None = None
    """For the task's own metrics."""
    causes: Mapping[str, float] = field(default_factory=lambda: _NOTHING)
    own_id: str = ""
    """Its id in the file, where it was given another so as to pair."""

    @property
    def exchange(self) -> Exchange:
        return Exchange(self.prompt, self.reply.text if self.reply else "", self.target)


@dataclass(eq=False)
class ResultFile:
    """One model's results on one task."""

    location: str
    task: str
    model: str
    records: list[Record]
    is_table: bool = False
    settings: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    cluster: str | None = None
    """The field whose values are the independent units, if samples are not."""
    scoring: Scoring | None = None
    has_targets: bool = False
    variant: str = ""
    judge: str = ""
    harness: str = ""
    """The tool that wrote it, if that is not Inspect."""
    context: str = ""
    """Which of several prompts its records were given."""
    aggregates: Mapping[str, float] = field(default_factory=dict)
    """By score: the harness's own figure over all these records, in the score's units."""

    @property
    def is_inspects(self) -> bool:
        return not (self.is_table or self.harness)

    @cached_property
    def score_names(self) -> list[str]:
        return list({name: None for record in self.records for name in record.scores})

    @property
    def file(self) -> str:
        return self.location.rpartition("/")[2]

    @property
    def name(self) -> str:
        return f"{self.model} ({self.variant})" if self.variant else self.model


def as_text(value: object) -> str:
    """The same for a value whether a log, JSON or a spreadsheet holds it: 1 and 1.0, true and TRUE."""
    if is_empty(value):
        return ""
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    text = " ".join(unicodedata.normalize("NFC", text).split())
    return text.lower() if text[:6].lower() in ("true", "false") else text


def as_id(value: object) -> str:
    """A data frame with one gap in its ids writes the others as 1.0 and 2.0."""
    return re.sub(r"^(\d+)\.0$", r"\1", as_text(value))


def as_input(value: object) -> str:
    """The same whether or not a spreadsheet has curled its quotation marks."""
    return text if (text := as_text(value)).isascii() else text.translate(_QUOTES)


def as_label(value: object) -> str:
    """The same however it was typed: Refused, `refused.` and REFUSED."""
    text = unicodedata.normalize("NFKC", as_input(value)).casefold().removesuffix(".")
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def flattened(values: Mapping[str, Any], depth: int = 3) -> dict[str, Any]:
    """With what they nest under names such as `scores.accuracy`."""
    nested = {
        f"{name}.{key}": inner
        for name, value in values.items()
        if depth and isinstance(value, dict)
        for key, inner in flattened(value, depth - 1).items()
    }
    return {**nested, **values} if nested or not isinstance(values, dict) else values


def named(values: Mapping[str, Any], name: str) -> Any:
    """The value under this name, whatever its case and spacing."""
    if name in values:
        return values[name]
    key = column_key(name)
    return next((value for other, value in values.items() if column_key(other) == key), None)
