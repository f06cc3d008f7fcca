"""A score over all its contexts: their mean, and how far they spread about it."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from inspect_parallax.analysis.estimates import Estimate, PerItem
from inspect_parallax.analysis.runs import Run
from inspect_parallax.analysis.stats.cells import Floats, divide
from inspect_parallax.analysis.stats.intervals import Interval
from inspect_parallax.design.design import Outcome

ACROSS, SPREAD = "_across", "_spread"
_EVEN, _FITS = 0.1, 500


def labels(run: Run) -> dict[str, Outcome]:
    found = {}
    for name in _scores(run):
        outcome = run.design.outcome(name)
        noun = outcome.noun or f"how often it {outcome.label}"
        found[name + ACROSS] = Outcome(
            f"{outcome.label} across contexts", outcome.worse, noun=f"{noun} across contexts"
        )
        found[name + SPREAD] = Outcome(f"varies on {name} between contexts", noun=f"the spread of {noun}")
    return found


def estimates(run: Run, found: Sequence[Estimate]) -> Iterator[Estimate]:
    """From the rates that `found` has, so that a context which never reached the model is left out."""
    rows = {estimate.key: estimate for estimate in found}
    for score in _scores(run):
        asked = (rows.get((score, name, "all")) for name in run.design.conditions if name not in run.unasked)
        rates = [rate for rate in asked if rate and rate.per_item]
        if len([rate for rate in rates if rate.value is not None]) > 1:
            yield across(run, score + ACROSS, rates)
            yield spread(run, score + SPREAD, rates)


def across(run: Run, metric: str, rates: Sequence[Estimate]) -> Estimate:
    """Each context counts equally. That is a mean over items, each weighted by its part in its contexts."""
    parts = [rate.per_item for rate in rates if rate.per_item]

    def by_item(values: Sequence[Floats], sizes: Sequence[Floats | None]) -> tuple[Floats, Floats]:
        counts = np.array(
            [~np.isnan(v) * (1 if n is None else n) for v, n in zip(values, sizes, strict=True)], float
        )
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        return divide(np.nansum(shares * values, axis=0), shares.sum(axis=0)), shares.sum(axis=0)

    values, weights = by_item([part.values for part in parts], [part.weights for part in parts])
    (least, sizes), (most, _) = (
        by_item([getattr(part, end) for part in parts], [part.sizes for part in parts])
        for end in ("least", "most")
    )
    shift = _for_other_items(parts, weights, values)
    values, least, most = values + shift, least + shift, most + shift
    missing = sum(rate.n_missing for rate in rates)
    worst = (run.level.rate(least, None, sizes), run.level.rate(most, None, sizes)) if missing else None
    per_item = PerItem(parts[0].items, values, least, most, 1, weights=weights, sizes=sizes)
    return Estimate(run, metric, (), "all", run.level.rate(values, None, weights), missing, per_item, worst)


def _for_other_items(parts: Sequence[PerItem], weights: Floats, values: Floats) -> float:
    """A context that has only easy items would lift the mean. This is what to add, were each asked on all.

    It fits a number to each item and each context. Contexts that are dealt evenly need no correction.
    """
    asked = weights > 0
    table = np.array([part.values for part in parts if not np.isnan(part.values).all()])[:, asked]
    sizes = np.nanmax([np.ones(len(weights)) if p.weights is None else p.weights for p in parts], axis=0)[
        asked
    ]
    if np.std(weights[asked] / sizes) <= _EVEN * np.mean(weights[asked] / sizes):
        return 0
    cells, items = ~np.isnan(table) * sizes, np.zeros(len(sizes))
    for _ in range(_FITS):
        contexts = np.nansum((table - items) * cells, axis=1) / cells.sum(axis=1)
        before, items = items, np.nanmean(table - contexts[:, None], axis=0)
        items -= np.average(items, weights=sizes)
        if np.abs(items - before).max() < 1e-10:
            break
    return float(np.clip(contexts, 0, 1).mean() - np.average(values[asked], weights=weights[asked]))


def spread(run: Run, metric: str, rates: Sequence[Estimate]) -> Estimate:
    """The contexts' standard deviation, less what sampling adds. Each is paired with the last, by item."""
    values = np.array([rate.per_item.values for rate in rates if rate.per_item and rate.value is not None])
    gaps = values - values[-1]
    gaps = gaps[(~np.isnan(gaps)).sum(axis=1) > 1]
    count, sizes = len(gaps), (~np.isnan(gaps)).sum(axis=1, keepdims=True)
    missing = sum(rate.n_missing for rate in rates)
    if count < 2:
        return Estimate(run, metric, n_missing=missing)
    means, centring = np.nanmean(gaps, axis=1), np.eye(count) - 1 / count
    influence = np.nan_to_num(gaps - means[:, None]) / np.sqrt(sizes * (sizes - 1))
    noise, centred = centring @ influence @ influence.T @ centring, centring @ means
    variance = (centred @ centred - np.trace(noise)) / (count - 1)
    # As in a difference, each context allows for one unseen item.
    noise = noise + centring @ np.diag(1 / sizes.ravel() ** 2) @ centring
    error = np.sqrt(4 * centred @ noise @ centred + 2 * np.sum(noise**2)) / (count - 1)
    reach = -float(special.ndtri(run.level.alpha / 2)) * error
    value, low, high = (
        float(np.sqrt(max(round(v, 14), 0))) for v in (variance, variance - reach, max(variance, 0) + reach)
    )
    return Estimate(run, metric, (), "all", Interval(value, low, high, n=int(sizes.max())), missing)


def _scores(run: Run) -> list[str]:
    contrasted = dict.fromkeys(contrast.metric for contrast in run.design.contrasts)
    return [
        name
        for name in contrasted
        if run.setting("contexts") and run.has(name) and name not in run.own_metrics
    ]
