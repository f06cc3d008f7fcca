"""Churn: the mean square of the items' true differences. For a deterministic model, the share that flip.

The product of two independent differences has that mean, whatever the noise. See docs/methods.md.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from inspect_parallax.analysis.estimates import Estimate, PerItem
from inspect_parallax.analysis.evidence import wants_a_difference
from inspect_parallax.analysis.runs import Run, strictest
from inspect_parallax.analysis.stats.cells import Floats, divide
from inspect_parallax.design.design import Outcome
from inspect_parallax.design.manifest import Cell
from inspect_parallax.notes.on_estimates import Caveat

CHURN = "_churn"
_SAME = 1e-9


def labels(run: Run) -> dict[str, Outcome]:
    contrasted = dict.fromkeys(_score(run, contrast.metric) for contrast in run.design.contrasts)
    return {name + CHURN: Outcome(f"flips on {name}") for name in contrasted}


def with_churn(run: Run, estimates: Sequence[Estimate]) -> list[Estimate]:
    """Each planned contrast with its churn in its test, and then a row for each churn."""
    tables: dict[str, Replies] = {}
    rows: dict[tuple[str, ...], Estimate] = {}

    def tested(estimate: Estimate) -> Estimate:
        score = _score(run, estimate.metric)
        if not (estimate.test and estimate.declared and len(estimate.sides) == 2 and estimate.per_item):
            return estimate
        if wants_a_difference(estimate) or not run.has(score):
            return estimate
        if (key := (score, *estimate.sides)) not in rows:
            tables[score] = replies = tables.get(score) or Replies(run, score)
            gaps, again = replies.differences(*estimate.sides)
            asked = np.isin(replies.items, estimate.per_item.items[~np.isnan(estimate.per_item.least)])
            empty = Estimate(run, score + CHURN, estimate.sides)
            rows[key] = churn(empty, gaps[asked], again[asked], replies.items[asked])
        return replace(estimate, test=replace(estimate.test, churn=rows[key]))

    return [*list(map(tested, estimates)), *rows.values()]


def of_change(change: Estimate) -> Estimate | None:
    """Between two versions, over the items that pair."""
    (old, new), per_item = change.parts, change.per_item
    if per_item is None or new.metric in new.run.own_metrics:
        return None
    before, after = (Replies(part.run, part.metric).of(part.sides[0]) for part in (old, new))
    gaps = after - before
    items = gaps.index.get_level_values("item")
    paired = items.isin(per_item.items[~np.isnan(per_item.values)])
    empty = Estimate(change.run, change.metric + CHURN, between=change.between)
    return churn(empty, gaps.to_numpy()[paired], np.full(paired.sum(), np.nan), items.to_numpy()[paired])


def churn(empty: Estimate, gaps: Floats, again: Floats, items: NDArray[Any]) -> Estimate:
    """Fill an estimate from the differences, as prompts x repeats.

    `again` has a second difference for those prompts that were asked again, and `items` each prompt's item.
    """
    names, owners = np.unique(items, return_inverse=True)
    counts, first = (~np.isnan(gaps)).sum(axis=1), np.nansum(gaps, axis=1)
    products = divide(first**2 - np.nansum(gaps**2, axis=1), counts * (counts - 1.0))
    single = (counts == 1) & (np.bincount(owners, counts > 1, len(names)) == 0)[owners]
    differed = single & (np.abs(first) > _SAME)
    known = differed & ~np.isnan(again)
    # A first difference of 0 adds 0 whatever the second, so those that were asked again stand for the rest.
    stands_for = differed.sum() / max(known.sum(), 1)
    seen = np.where(known, first * again * stands_for, 0.0) if stands_for <= 2 * known.any() else np.nan
    reach = np.where(known, first * again, first**2), np.where(known, first * again, -(first**2))

    def by_item(values: Floats | float) -> tuple[Floats, Floats]:
        every = np.where(single, values, products)
        sums, sizes = (np.bincount(owners, n, len(names)) for n in (np.nan_to_num(every), ~np.isnan(every)))
        return divide(sums.astype(np.float64), sizes.astype(np.float64)), sizes.astype(np.float64)

    found = [by_item(values) for values in (seen, *reversed(reach))]
    is_clustered = empty.run.design.own_task
    level = strictest(empty.runs)
    interval, least, most = (
        replace(level.paired(values, weights=sizes if is_clustered else None), p=None)
        for values, sizes in found
    )
    unsure = int((differed & ~known).sum())
    return replace(
        empty,
        interval=interval,
        n_missing=(unsure + int((counts == 0).sum())) * (interval.estimate is not None),
        per_item=PerItem(names, found[0][0], found[1][0], found[2][0], 1)
        if interval.estimate is not None
        else None,
        worst_case=(least, most) if unsure and (interval.estimate is None or counts.all()) else None,
        notes=(Caveat.NEEDS_REPEATS(),) * (interval.estimate is None),
    )


def to_ask_again(contrast: Estimate) -> Iterator[Cell]:
    """Both sides of each prompt that differed, and has no repeat."""
    replies = Replies(contrast.run, _score(contrast.run, contrast.metric.removesuffix(CHURN)))
    gaps, _ = replies.differences(*contrast.sides)
    counts = (~np.isnan(gaps)).sum(axis=1)
    is_single = (counts == 1) & ~np.isin(replies.items, replies.items[counts > 1])
    for item, form in replies.table.index[is_single & (np.abs(np.nansum(gaps, axis=1)) > _SAME)]:
        yield from (Cell(item, side, form) for side in contrast.sides)


class Replies:
    """One outcome of a run, with a row for each prompt and a column for each condition and repeat."""

    def __init__(self, run: Run, outcome: str) -> None:
        self.table = _by_prompt(run.rows.assign(value=run.values(outcome)))
        self.items = self.table.index.get_level_values("item").to_numpy()
        again = run.asked_again
        has_any = again is not None and len(again) and outcome in again
        self._again = (
            _by_prompt(again.assign(value=again[outcome])) if has_any and again is not None else None
        )

    def of(self, condition: str) -> pd.DataFrame:
        return _side(self.table, condition)

    def differences(self, a: str, b: str) -> tuple[Floats, Floats]:
        gaps = (self.of(a) - self.of(b)).to_numpy()
        if self._again is None:
            return gaps, np.full(len(gaps), np.nan)
        again = _side(self._again, a)[0] - _side(self._again, b)[0]
        return gaps, again.reindex(self.table.index).to_numpy()


def _by_prompt(rows: pd.DataFrame) -> pd.DataFrame:
    # A run that stops by itself may lay repeats out as forms, such as 1#2.
    rows = rows[["item", "condition", "value"]].assign(form=rows["form"].str.replace("#.*", "", regex=True))
    rows = rows.assign(repeat=rows.groupby(["item", "form", "condition"]).cumcount())
    return rows.pivot(index=["item", "form"], columns=["condition", "repeat"], values="value")


def _side(table: pd.DataFrame, condition: str) -> pd.DataFrame:
    side: pd.DataFrame = table[condition] if condition in table else pd.DataFrame({0: np.nan}, table.index)
    return side


def _score(run: Run, metric: str) -> str:
    """A task's own metric goes by the score that it is made from."""
    return run.own_metrics.get(metric, metric)
