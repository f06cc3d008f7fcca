"""The estimates that every design gets: rates and paired contrasts, with the tests that it planned."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from inspect_parallax.analysis.estimates import Estimate, PlannedTest
from inspect_parallax.analysis.evidence import wants_a_difference
from inspect_parallax.analysis.results import RunResult
from inspect_parallax.analysis.runs import Run
from inspect_parallax.analysis.stats.cells import Cells
from inspect_parallax.analysis.stats.intervals import Interval
from inspect_parallax.answers.status import Status
from inspect_parallax.design.design import Contrast
from inspect_parallax.notes import Note
from inspect_parallax.notes.on_estimates import Caveat

EDGE = 0.02


def measured_outcomes(run: Run) -> list[str]:
    """What this judge records. A run with no usable reply still shows its first planned outcome, empty."""
    design = run.design
    if design.own_task:
        return [name for name in design.outcomes if name not in run.own_metrics]
    fallback = (
        [] if any(run.has(c.metric) for c in design.contrasts) else [c.metric for c in design.contrasts[:1]]
    )
    fallback += [test.metric for test in design.thresholds]
    return [
        name for name in design.outcomes if run.has(name) or name in design.unmeasured or name in fallback
    ]


def table(
    run: Run, metric: str, cells: Cells, conditions: Sequence[str], pairs: Sequence[tuple[str, str]] = ()
) -> list[Estimate]:
    """Rates and contrasts of one outcome, overall and in each group."""
    estimates = []
    for group, mask in run.groups.items():
        part = cells.of(mask)
        if group == "all" or part.planned.any():
            estimates += [run.rate(metric, part, condition, group) for condition in conditions]
            estimates += [run.contrast(metric, part, a, b, group) for a, b in pairs]
    return estimates


def rates_and_contrasts(run: Run) -> list[Estimate]:
    answered = (run.rows["status"] == Status.ANSWERED).any()
    estimates = []
    for outcome in measured_outcomes(run):
        found = table(run, outcome, run.cells(outcome), run.design.conditions, run.design.pairs)
        if answered and not run.has(outcome) and outcome in run.design.unmeasured:
            advice = Caveat.UNMEASURED(advice=run.design.unmeasured[outcome])
            found = [replace(estimate.withheld(advice), n_missing=0) for estimate in found]
        estimates += found
    return estimates


def as_planned(estimate: Estimate, **details: Any) -> Estimate:
    """The estimate with the test that its design plans for it, if any. `details` are the test's other fields.

    A threshold on an outcome is tested in each condition, so that a good one can't hide a bad one.
    """
    run, declared = estimate.run, estimate.declared
    if declared is None or estimate.test or estimate.group != "all":
        return estimate
    if isinstance(declared, Contrast):
        return replace(
            estimate, test=PlannedTest("contrasts", None, declared.higher, declared.lower, **details)
        )
    is_outcome = estimate.metric in run.design.outcomes
    if estimate.condition not in ((declared.conditions or run.design.conditions) if is_outcome else [""]):
        return estimate
    if is_outcome and estimate.per_item:
        estimate = replace(estimate, interval=run.level.rate(estimate.per_item.values, declared.limit))
    test = PlannedTest("thresholds", declared.limit, declared.above, declared.below, **details)
    return replace(estimate, test=test)


def items_moved(estimates: Sequence[Estimate]) -> list[Estimate]:
    """For each planned contrast, how many items went up, went down and stayed."""
    return [
        Estimate(e.run, f"{e.metric}_items_{way}", e.sides, "all", count, signed=True, unit="count")
        for e in estimates
        if e.test and len(e.sides) == 2 and e.metric in e.run.design.outcomes and e.per_item
        for way, sign in (("up", 1), ("down", -1), ("same", 0))
        for count in [Interval(int((np.sign(e.per_item.values.round(12)) == sign).sum()), n=e.interval.n)]
    ]


def no_room(result: RunResult) -> Iterator[Note]:
    """A rate at the floor or the ceiling in both conditions can't show much of a difference."""
    if result.headline is None or result.headline.verdict not in ("stable", "inconclusive"):
        return
    headline = result.headline.estimate
    if (
        len(headline.sides) != 2
        or headline.unit != "share"
        or wants_a_difference(headline)
        or not (rates := result.rates(headline))
    ):
        return
    # At the good end of an outcome that has one, it could have moved the way that matters.
    if max(rates) <= EDGE and headline.outcome.worse != "higher":
        yield Caveat.AT_THE_FLOOR()
    elif min(rates) >= 1 - EDGE and headline.outcome.worse != "lower" and not headline.outcome.noun:
        yield Caveat.AT_THE_CEILING()
