"""Choosing whole items: a seeded, balanced sample, then one shard of it."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Generic

from inspect_parallax.errors import InputError
from inspect_parallax.hashing import digest
from inspect_parallax.items.reader import Columns, read_items
from inspect_parallax.items.schemas import ItemT
from inspect_parallax.options import whole_number

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ItemSet(Generic[ItemT]):
    name: str
    selected: list[ItemT]
    """The items of all shards together."""
    shard: tuple[int, int]
    seed: int
    notes: Sequence[str] = ()
    unused: int = 0
    """The items of the set that were not selected."""

    def sharded(self, shard: str | None) -> "ItemSet[ItemT]":
        index, count = parse_shard(shard)
        if count > len(self.selected):
            raise InputError(f"shard={shard} makes more shards than there are items ({len(self.selected)}).")
        return replace(self, shard=(index, count))

    @property
    def in_shard(self) -> list[ItemT]:
        index, count = self.shard
        ids = set(sorted(item.id for item in self.selected)[index - 1 :: count])
        return [item for item in self.selected if item.id in ids]

    @property
    def content_hash(self) -> str:
        return digest(sorted(digest(item.record()) for item in self.selected))


def load_items(
    schema: type[ItemT],
    dataset: str | Path,
    *,
    items: int | None = None,
    shard: str | None = None,
    seed: int = 0,
    columns: Columns | None = None,
    **given: object,
) -> ItemSet[ItemT]:
    """Read and check `dataset`, and choose `items` of it. Other keywords fill empty fields."""
    file = read_items(schema, dataset, columns, given)
    for note in file.notes:
        logger.info("%s: %s", dataset, note)
    name = str(dataset) if str(dataset).startswith("hf://") else Path(dataset).name
    return replace(choose_items(name, file.items, items, shard, seed), notes=file.notes)


def choose_items(
    name: str, selected: list[ItemT], items: int | None, shard: str | None, seed: int
) -> ItemSet[ItemT]:
    whole_number("seed", seed, 0)
    available = len(selected)
    if items is not None and whole_number("items", items, 1) < len(selected):
        chosen = {item.id for item in _interleave(selected, selected[0].balanced_over, seed)[:items]}
        selected = [item for item in selected if item.id in chosen]
    elif items is not None and items > len(selected):
        logger.warning("items=%d, but %s has only %d; all are used.", items, name, len(selected))
    return ItemSet(name, selected, (1, 1), seed, unused=available - len(selected)).sharded(shard)


def parse_shard(shard: str | None) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", "1/1" if shard is None else str(shard).strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"shard must be i/n with i from 1 to n, such as 2/8, not {shard!r}.")
    return int(match[1]), int(match[2])


def _interleave(items: Sequence[ItemT], fields: Sequence[str], seed: int) -> list[ItemT]:
    """A seeded order in which every prefix is balanced over the fields, the first one foremost."""
    if not fields:
        return sorted(items, key=lambda item: digest(seed, item.former_id))
    groups = defaultdict(list)
    for item in items:
        groups[getattr(item, fields[0])].append(item)
    ordered = [
        _interleave(groups[key], fields[1:], seed) for key in sorted(groups, key=lambda k: digest(seed, k))
    ]
    return [item for item in chain.from_iterable(zip_longest(*ordered)) if item is not None]
