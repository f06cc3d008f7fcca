"""Ids that are only positions. Where the same questions stand in another order, they pair by content."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping

import pandas as pd

from inspect_parallax.notes import Notes
from inspect_parallax.notes.on_sources import OnPairing
from inspect_parallax.sources.records import ResultFile

_POSITION = re.compile(r"[^\W\d]{0,8}[-_ ]?\d+")
_LEAST_DISTINCT = 0.8
"""Targets alone, such as A to D, don't tell who an item is."""


def pair_by_content(first: ResultFile, other: ResultFile, notes: Notes) -> None:
    """Give `other`'s records the ids that `first` has for them."""
    parts = [{part for record in file.records for part in record.inputs} for file in (first, other)]
    shared = sorted(parts[0] & parts[1])
    contents = (
        {r.id: tuple(map(r.inputs.get, shared)) for r in file.records if r.inputs} for file in (first, other)
    )
    if shared and (names := _renamed(*contents)):
        notes.append(OnPairing.BY_CONTENT(name=other.file))
        # A sample that never ran has no content, and takes one of the ids that are left.
        lost = sorted({record.id for record in other.records} - set(names))
        free = sorted({record.id for record in first.records} - set(names.values()))
        names |= {name: f"{name} (moved)" for name in lost} | dict(zip(lost, free, strict=False))
        for record in other.records:
            record.own_id, record.id = record.id, names[record.id]


def paired_by_content(old: pd.DataFrame, new: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """The same for the observations of Parallax's own logs. Gives NEW's."""
    for task in set(old["task"]) & set(new["task"]):
        sides = (rows[rows["task"] == task].dropna(subset="item_hash") for rows in (old, new))
        if names := _renamed(*(dict(zip(rows["item"], rows["item_hash"], strict=True)) for rows in sides)):
            notes.append(OnPairing.BY_CONTENT(name=task))
            moved = new["item"].map(names).fillna(new["item"] + " (moved)")
            new = new.assign(item=new["item"].mask(new["task"] == task, moved))
    return new


def _renamed(first: Mapping[str, Hashable], other: Mapping[str, Hashable]) -> dict[str, str]:
    """`other`'s ids as `first`'s, if more of them pair by content than by id."""
    by_id = {name for name, content in other.items() if first.get(name) == content}
    if len(by_id) == len(other) or len(set(first.values())) < _LEAST_DISTINCT * len(first):
        return {}
    if not any(all(map(_POSITION.fullmatch, side)) for side in (first, other)):
        return {}
    free: defaultdict[Hashable, list[str]] = defaultdict(list)
    for name, content in reversed(list(first.items())):
        free[content] += [name] * (name not in by_id)
    moved = {name: free[its].pop() for name, its in other.items() if name not in by_id and free[its]}
    if not moved:
        return {}
    names = {name: name for name in by_id} | moved
    taken = set(names.values())
    return {name: f"{name} (moved)" if name in taken else name for name in other} | names
