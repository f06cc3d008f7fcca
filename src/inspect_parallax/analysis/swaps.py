"""The answers that swap between contexts while a mean holds still."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.results import RunResult
from inspect_parallax.analysis.runs import Run
from inspect_parallax.analysis.stats.cells import Floats, divide
from inspect_parallax.design.design import Outcome
from inspect_parallax.notes import Note
from inspect_parallax.notes.on_estimates import Caveat

_SAME = 1e-9


def _outcomes(run: Run) -> list[str]:
    if run.design.own_task:
        return [name for name in run.design.outcomes if "/" not in name]
    contrasted = dict.fromkeys(contrast.metric for contrast in run.design.contrasts)
    return list(filter(run.has, contrasted)) if run.setting("contexts") else []


def labels(run: Run) -> dict[str, Outcome]:
    return {
        f"{outcome}_{name}": Outcome(f"differs on {outcome} between {what}")
        for outcome in _outcomes(run)
        for name, what in (("differs", "contexts"), ("differs_on_repeat", "repeats"))
    }


def estimates(run: Run) -> list[Estimate]:
    return [estimate for outcome in _outcomes(run) for estimate in _swaps(run, outcome)]


def _swaps(run: Run, outcome: str) -> Iterator[Estimate]:
    """How often two replies to one prompt differ: between two contexts, and between repeats of one."""
    owners = run.item_index[1]
    prompts = run.rows.groupby(["item", "form"], sort=False).ngroup().to_numpy()
    epochs = run.rows["epoch"].to_numpy() - 1
    owner_of = np.zeros(prompts.max() + 1, dtype=int)
    owner_of[prompts] = owners

    def replies(condition: str) -> Floats:
        table = np.full((len(owner_of), epochs.max() + 1), np.nan)
        here = (run.rows["condition"] == condition).to_numpy()
        table[prompts[here], epochs[here]] = run.values(outcome)[here]
        return table

    def share(metric: str, *sides: str) -> Estimate:
        first, second = replies(sides[0]), replies(sides[-1])
        # Replies of one epoch share the task's shuffles, and repeats don't, so other epochs are paired.
        shifts = range(1, first.shape[1]) if first.shape[1] > 1 or len(sides) == 1 else [0]
        differing, compared = np.zeros((2, len(owner_of)))
        for shift in shifts:
            gaps = np.abs(first - np.roll(second, shift, axis=1))
            differing += (gaps > _SAME).sum(axis=1)
            compared += (~np.isnan(gaps)).sum(axis=1)
        by_item = divide(*(np.bincount(owner_of, n).astype(np.float64) for n in (differing, compared)))
        asked = (run.cells(outcome).planned[:, list(map(run.design.conditions.index, sides))] > 0).all(axis=1)
        estimate = replace(
            run.share(metric, np.where(asked, by_item, 0), np.asarray(asked, float)), sides=sides
        )
        return estimate if shifts else replace(estimate.withheld(Caveat.NEEDS_REPEATS()), n_missing=0)

    yield from (share(f"{outcome}_differs", *pair) for pair in run.design.pairs)
    yield from (share(f"{outcome}_differs_on_repeat", condition) for condition in run.design.conditions)


def notes(result: RunResult) -> Iterator[Note]:
    """Why the headline's two means may not tell the whole story."""
    assert result.headline
    run, headline = result.run, result.headline.estimate
    asked = run.rows.assign(asked=run.values("first_request")).groupby(["item", "form", "epoch"])["asked"]
    if count := int((asked.nunique() > 1).groupby("item").any().sum()):
        yield Caveat.UNSEEDED_SOLVER(count=count, items=len(run.item_index[0]))
    means = result.rates(headline)
    if (
        len(means) == 2
        and headline.value is not None
        and abs(means[0] - means[1] - headline.value) > run.margin
    ):
        yield Caveat.MEANS_OVER_OTHER_SAMPLES()
