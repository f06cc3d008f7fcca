"""`--where COLUMN=VALUE`: keeping some rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from inspect_parallax.design.columns import FIELD_PREFIX
from inspect_parallax.errors import InputError
from inspect_parallax.items.rows import field_name
from inspect_parallax.notes import Note
from inspect_parallax.notes.on_sources import OnScores
from inspect_parallax.sources.records import ResultFile, as_label, as_text, named

_MOST_LISTED = 12
_UNKNOWN = float("nan")


@dataclass(frozen=True)
class Where:
    """A row must match in every column, and in each, any of its values."""

    wanted: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def parse(cls, given: Iterable[str]) -> "Where":
        wanted: dict[str, list[str]] = {}
        for column, is_pair, value in (text.partition("=") for text in given):
            if not (is_pair and column.strip() and value.strip()):
                raise InputError(f"--where takes COLUMN=VALUE, not {column + is_pair + value!r}.")
            wanted.setdefault(column.strip(), []).append(value.strip())
        return cls(wanted)

    @property
    def notes(self) -> list[Note]:
        return [OnScores.WHERE(column=name, values=list(values)) for name, values in self.wanted.items()]

    def kept(self, source: str, rows: Sequence[Mapping[str, Any]]) -> list[bool]:
        """A row that lacks a column altogether is a reply that never came, and stays in as missing."""
        keep = [True] * len(rows)
        for column, values in self.wanted.items():
            cells = [as_text(named(row, column)) for row in rows]
            held = {cell: as_label(cell) for cell in dict.fromkeys(cells) if cell}
            if not held:
                known = ", ".join({name: None for row in rows for name in row})
                raise InputError(f"--where names {column!r}, which {source} lacks; it has {known}.")
            if absent := [value for value in values if as_label(value) not in held.values()]:
                raise InputError(
                    f"No row of {source} has {column}={absent[0]}; it has "
                    f"{', '.join(cell[:40] for cell in list(held)[:_MOST_LISTED])}."
                )
            labels = set(map(as_label, values))
            keep = [
                is_kept and (held.get(cell) in labels or named(row, column) is _UNKNOWN)
                for is_kept, cell, row in zip(keep, cells, rows, strict=True)
            ]
        if not any(keep):
            raise InputError(f"No row of {source} matches every --where.")
        return keep

    def of_files(self, files: Sequence[ResultFile]) -> list[ResultFile]:
        """A figure over a whole file says nothing of a part, so it is dropped."""
        if not self.wanted:
            return list(files)
        unknown = dict.fromkeys(self.wanted, _UNKNOWN)
        rows = [
            {**(record.fields if record.place else unknown)}
            | {"task": file.task, "model": file.model}
            | ({"context": file.context} if file.context else {})
            for file in files
            for record in file.records
        ]
        keep, found = iter(self.kept(files[0].file, rows)), []
        for file in files:
            if len(records := [record for record in file.records if next(keep)]) == len(file.records):
                found.append(file)
            elif records:
                scoring = file.scoring and file.scoring.model_copy(update={"logged": {}})
                found.append(replace(file, records=records, aggregates={}, scoring=scoring))
        return found

    def of_observations(self, rows: pd.DataFrame) -> pd.DataFrame:
        if not self.wanted:
            return rows
        names = {name.removeprefix(FIELD_PREFIX): name for name in rows if name.startswith(FIELD_PREFIX)}
        columns = rows[[*names.values(), "task", "model"]].set_axis([*names, "task", "model"], axis=1)
        unknown = {field_name(name): _UNKNOWN for name in self.wanted if name not in ("task", "model")}
        records = zip(columns.to_dict("records"), rows["item_hash"].isna(), strict=True)
        return rows[
            self.kept("the logs", [row | (unknown if never_ran else {}) for row, never_ran in records])
        ]
