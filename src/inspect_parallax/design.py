"""What a task tells the analysis about itself. It travels in the log's metadata."""

from typing import Self

from pydantic import BaseModel, JsonValue, model_validator

from inspect_parallax.errors import InputError
from inspect_parallax.hashing import number

FORMAT_VERSION = 1
METADATA_KEY = "parallax"
FIELD_PREFIX = "item."
"""Marks an item's own fields among a sample's metadata and the observations' columns."""


class Contrast(BaseModel, frozen=True):
    """A planned comparison: the rate of `metric` in condition `a` minus its rate in `b`."""

    metric: str
    a: str
    b: str
    higher: str = "higher"
    """The verdict when `a` is above `b`."""
    lower: str = "lower"

    @property
    def condition(self) -> str:
        return f"{self.a}-{self.b}"


class Design(BaseModel, frozen=True):
    """A benchmark's conditions, outcomes and planned contrasts."""

    name: str
    conditions: list[str]
    outcomes: list[str]
    """What the scorer records for each reply, from 0 to 1. Each gets a rate per condition."""
    contrasts: list[Contrast] = []
    headline: str | None = None
    """The metric that the verdict is about. By default, the first contrast that a judge can measure."""
    threshold: float | None = None
    """What a headline that is no contrast is compared with."""
    groups: list[str] = []
    """Item fields that always get a breakdown."""
    unmeasured: dict[str, str] = {}
    """What to tell the user about an outcome that a judge cannot give."""
    format_version: int = FORMAT_VERSION

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name in self.conditions:
            if not name.isidentifier():
                raise InputError(f"Condition {name!r} must be a word of letters, digits and underscores.")
        for contrast in self.contrasts:
            if contrast.metric not in self.outcomes or not {contrast.a, contrast.b} <= set(self.conditions):
                raise InputError(
                    f"Contrast {contrast.condition} of {contrast.metric} names an outcome or a condition "
                    f"that the design {self.name} lacks."
                )
        return self


class Manifest(BaseModel, frozen=True):
    """One task as it was built: its design, its items and every option that shapes a prompt."""

    design: Design
    parallax_version: str
    dataset: str
    items_hash: str
    items: int
    """How many items there are in all shards together."""
    shard: tuple[int, int]
    shard_samples: int
    layouts: list[list[tuple[str, str]]]
    """The lists of (condition, form) that items have. A sample's metadata points at its item's."""
    settings: dict[str, JsonValue]
    files: dict[str, str] = {}
    """The names of the files that settings were read from."""

    @property
    def stamp(self) -> int:
        """Every sample carries this, which exposes a reply that a retry kept from other items."""
        return number(self.items_hash, self.settings)


def sample_id(item: str, condition: str, form: str) -> str:
    return f"{item}|{condition}|{form}"


def split_sample_id(identifier: str | int) -> tuple[str, str, str]:
    item, condition, form = str(identifier).rsplit("|", 2)
    return item, condition, form
