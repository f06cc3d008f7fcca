"""The replies of `explain` in blocks, and the estimates that are made from them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from inspect_parallax.analysis.estimates import Estimate, PerItem
from inspect_parallax.analysis.runs import Run, difference
from inspect_parallax.analysis.stats.cells import Floats, divide
from inspect_parallax.design.trials import TRIAL, Trial

Signs = Mapping[int, int]
"""A contrast: the masks whose replies are added, and those that are taken away."""


@dataclass
class Block:
    """One item's replies under several masks."""

    stage: str
    suspects: int
    item: str
    values: dict[int, float] = field(default_factory=dict)
    rows: dict[int, int] = field(default_factory=dict)
    """Both by mask. A reply with no score is NaN."""

    def contrast(self, signs: Signs) -> float:
        return sum(sign * self.values.get(mask, np.nan) for mask, sign in signs.items())


def blocks_of(run: Run, outcome: str) -> list[Block]:
    found: dict[tuple[object, ...], Block] = {}
    for row, (text, item, value) in enumerate(
        zip(run.rows[TRIAL], run.rows["item"], run.values(outcome), strict=True)
    ):
        trial = Trial.parse(text)
        block = found.setdefault((*trial[:4], item), Block(trial.stage, trial.suspects, item))
        block.values[trial.mask], block.rows[trial.mask] = value, row
    # A block that was cut off halfway sets nothing against anything.
    return [found[key] for key in sorted(found) if len(found[key].values) > 1]


def effect(
    empty: Estimate, blocks: Sequence[Block], signs: Callable[[Block], Signs], span: float = 1
) -> Estimate:
    """Fill an estimate with a contrast's mean. The item is the unit, however many blocks it has."""
    if not blocks:
        return empty
    values = np.array([block.contrast(signs(block)) for block in blocks])
    return difference(empty, _by_item(blocks, values, -span, span), int(np.isnan(values).sum()))


def score(empty: Estimate, blocks: Sequence[Block], mask: int) -> Estimate:
    values = np.array([block.values.get(mask, np.nan) for block in blocks])
    found = _by_item(blocks, values, 0, 1)
    interval = empty.run.level.rate(found.values, None, found.weights)
    return Estimate(empty.run, empty.metric, empty.sides, "all", interval, int(np.isnan(values).sum()), found)


def _by_item(blocks: Sequence[Block], values: Floats, lowest: float, highest: float) -> PerItem:
    items, owners = np.unique([block.item for block in blocks], return_inverse=True)
    lost = np.isnan(values)
    weights, sizes, known, least, most = (
        np.bincount(owners, numbers, len(items)).astype(np.float64)
        for numbers in (
            ~lost,
            np.ones(len(lost)),
            *(np.where(lost, fill, values) for fill in (0, lowest, highest)),
        )
    )
    means = divide(known, weights), divide(least, sizes), divide(most, sizes)
    return PerItem(items, *means, 1, lowest < 0, highest, weights=weights, sizes=sizes)
