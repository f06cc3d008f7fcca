"""Rates corrected for a judge's errors, from a sample of replies that people labelled."""

from dataclasses import replace

import numpy as np

from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.runs import Run
from inspect_parallax.analysis.stats.agreement import Corrected, corrected_interval, corrected_mean
from inspect_parallax.answers.status import Status
from inspect_parallax.design.columns import HUMAN_PREFIX
from inspect_parallax.notes.on_estimates import Detail


def corrected(run: Run) -> list[Estimate]:
    labelled = [name for name in run.design.outcomes if run.has(name) and run.has(HUMAN_PREFIX + name)]
    return [estimate for metric in labelled for estimate in _corrected(run, metric)]


def _corrected(run: Run, metric: str) -> list[Estimate]:
    """Prediction-powered estimates, for each condition, since a judge's errors can differ between them."""
    judged = run.values(metric)
    errors = run.values(HUMAN_PREFIX + metric) - judged
    cells, owners = run.cells(metric), run.item_index[1]
    answered = (run.rows["status"] == Status.ANSWERED).to_numpy()
    means: dict[str, Corrected] = {}
    for condition in run.design.conditions:
        counted = (run.rows["condition"] == condition).to_numpy() & ~np.isnan(judged)
        labelled = counted & ~np.isnan(errors)
        if labelled.any():
            # A filtered reply counts as a refusal without any judge, so it needs no correction.
            weight = float(answered[counted].mean())
            means[condition] = corrected_mean(
                cells.means(condition), owners[labelled], errors[labelled], weight
            )

    def row(*sides: str) -> Estimate:
        interval = corrected_interval(
            means[sides[0]], means[sides[1]] if sides[1:] else None, run.level.alpha
        )
        return Estimate(
            run,
            f"{metric}_corrected",
            sides,
            interval=replace(interval, p=run.level.p(interval.p)),
            n_missing=cells.missing(*sides),
            notes=(Detail.LABELS(count=sum(means[condition].labels for condition in sides)),),
            exploratory=len(sides) > 1,
            signed=len(sides) > 1,
            about=metric,
        )

    pairs = [pair for pair in run.design.pairs if set(pair) <= set(means)]
    return [row(condition) for condition in means] + [row(*pair) for pair in pairs]
