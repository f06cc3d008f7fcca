"""One task as it was built, and how its samples map to items and conditions."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import BaseModel, JsonValue

from inspect_parallax.design.design import DEFAULT_MARGIN, Design
from inspect_parallax.design.plan import Look, Plan, Retired, SampleKey, Schedule, schedule
from inspect_parallax.hashing import number

METADATA_KEY = "parallax"
_CELL_KEYS = ("item_id", "condition", "form")
_SPARE_KEY = "parallax_cell"


class Cell(NamedTuple):
    """What one sample asks."""

    item: str
    condition: str
    form: str

    @property
    def sample_id(self) -> str:
        return "|".join(self)

    def as_metadata(self, own: Mapping[str, Any]) -> dict[str, Any]:
        """The sample's own metadata keeps its names, for its solver and scorers may read them."""
        spare = {_SPARE_KEY: list(self)} if set(_CELL_KEYS) & set(own) else {}
        return dict(zip(_CELL_KEYS, self, strict=True)) | spare | dict(own)

    @classmethod
    def of(cls, metadata: Mapping[str, Any]) -> "Cell | None":
        parts = metadata.get(_SPARE_KEY) or [metadata.get(key) for key in _CELL_KEYS]
        return None if None in parts else cls(*map(str, parts))


class Manifest(BaseModel, frozen=True):
    """A task's design, its items and every option that shapes a prompt."""

    design: Design
    parallax_version: str
    dataset: str
    items_hash: str
    items: int
    """How many items there are in all shards together."""
    unused_items: int | None = None
    """Those of the set that were not selected, where that was recorded."""
    shard: tuple[int, int]
    shard_samples: int
    layouts: list[list[tuple[str, str]]]
    """The lists of (condition, form) that items have."""
    roster: list[tuple[str, int]]
    """This shard's items, each with the place of its layout."""
    settings: dict[str, JsonValue]
    plan: Plan | None = None
    """For a run that stops when the answer is known. The roster is then in its order."""
    chosen_scores: list[str] = []
    """Of a reframed task: the scores that the user asked for, if not all."""
    headline: dict[str, Any] | None = None
    """Of a reframed task: the metric that it declares as its headline."""
    files: dict[str, str] = {}
    """The names of the files that settings were read from."""

    @property
    def stamp(self) -> int:
        """Every sample carries this, which exposes a reply that a retry kept from other items."""
        return number(self.items_hash, self.settings)

    @cached_property
    def cells(self) -> dict[str, Cell]:
        """By sample id, so that a sample that never ran is known too."""
        cells = (Cell(item, *rest) for item, layout in self.roster for rest in self.layouts[layout])
        return {cell.sample_id: cell for cell in cells}

    def cell(self, sample_id: object) -> Cell:
        return self.cells[str(sample_id)]

    @cached_property
    def _schedules(self) -> dict[int, Schedule]:
        return {}

    def schedule(self, epochs: int, retired: Retired | None = None) -> Schedule:
        """A fixed run has one look, at everything."""
        if retired:
            whole = self.schedule(epochs)

            def is_asked(key: SampleKey, look: int) -> bool:
                return look <= retired.get(self.cell(key.sample_id).condition, look)

            steps = [
                replace(s, samples=[key for key in s.samples if is_asked(key, s.look)]) for s in whole.steps
            ]
            return Schedule(whole.looks, steps)
        if epochs in self._schedules:
            return self._schedules[epochs]
        everything = Look(len(self.roster), epochs * max(map(len, self.layouts)))
        plan = self.plan or Plan(looks=[everything], conditions=self.design.conditions, margin=DEFAULT_MARGIN)
        items = (
            (
                item,
                [
                    (condition, Cell(item, condition, form).sample_id)
                    for condition, form in self.layouts[layout]
                ],
            )
            for item, layout in self.roster
        )
        return self._schedules.setdefault(epochs, schedule(plan, items, epochs))

    def changed(self, **changes: Any) -> "Manifest":
        """Not `model_copy`, which would keep what was cached for the old fields."""
        return Manifest(**{name: getattr(self, name) for name in Manifest.model_fields} | changes)
