"""The estimates that every design gets: rates, paired contrasts, and verdicts on those it planned."""

from collections.abc import Sequence

import numpy as np

from inspect_parallax.analysis.runs import Estimate, Run, find
from inspect_parallax.analysis.stats.cells import Cells
from inspect_parallax.analysis.stats.intervals import Interval
from inspect_parallax.analysis.verdicts import decide, decide_against
from inspect_parallax.answers.status import Status
from inspect_parallax.design.design import Threshold


def measured_outcomes(run: Run) -> list[str]:
    """What this judge records. A run with no usable reply still shows its first planned outcome, empty."""
    design = run.design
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


def rates_and_contrasts(run: Run, outcomes: Sequence[str] | None = None) -> list[Estimate]:
    answered = (run.rows["status"] == Status.ANSWERED).any()
    estimates = []
    for outcome in outcomes or measured_outcomes(run):
        found = table(run, outcome, run.cells(outcome), run.design.conditions, run.design.pairs)
        if answered and not run.has(outcome) and outcome in run.design.unmeasured:
            for estimate in found:
                estimate.clear(run.design.unmeasured[outcome])
                estimate.n_missing = 0
        estimates += found
    return estimates


def decide_planned(run: Run, estimates: Sequence[Estimate]) -> list[Estimate]:
    """Give the planned contrasts their verdicts, mark the headline, and return them."""
    rows = [(find(estimates, c.metric, c.condition), (c.higher, c.lower)) for c in run.design.contrasts]
    planned = [estimate for estimate, _ in rows if estimate]
    decide(planned, run.margin, [names for estimate, names in rows if estimate])
    mark_headline(run, planned)
    return planned


def mark_headline(run: Run, planned: Sequence[Estimate]) -> None:
    for estimate in planned:
        estimate.headline = False
    if measured := [estimate for estimate in planned if run.has(estimate.metric)] or planned:
        named = [estimate for estimate in measured if estimate.metric == run.design.headline] or measured
        rivals = [estimate for estimate in named if estimate.metric == named[0].metric]
        if not run.design.worst_leads:
            named[0].headline = True
            return
        min(rivals, key=_worst_first).headline = True
        # The data chose this headline, so a rule on it alone could miss a loss behind a larger gain.
        for estimate in rivals:
            estimate.gated = True


def _worst_first(estimate: Estimate) -> tuple[int, float]:
    value, worse = estimate.value or 0, estimate.outcome.worse
    harm = abs(value) if worse is None else value if worse == "higher" else -value
    quiet = {"inconclusive": 1, "unable": 2, "stable": 3, None: 5}
    return quiet.get(estimate.verdict, 0 if harm > 0 else 4), -harm


def decide_thresholds(run: Run, estimates: Sequence[Estimate]) -> None:
    """An outcome is tested in each condition, so that a good one can't hide a bad one; the worst leads."""
    family = []
    for test in run.design.thresholds:
        is_outcome = test.metric in run.design.outcomes
        for condition in (test.conditions or run.design.conditions) if is_outcome else [""]:
            if estimate := find(estimates, test.metric, condition):
                if is_outcome and estimate.per_item:
                    estimate.interval = run.level.rate(estimate.per_item.values, against=test.limit)
                estimate.gated = True
                family.append((estimate, test))
    decide_against(family)
    leading = [pair for pair in family if pair[1].metric == (run.design.headline or family[0][1].metric)]
    current = run.headline
    if not leading or (current and run.design.headline in (None, current.metric)):
        return
    sign = -1 if run.design.outcome(leading[0][1].metric).worse == "lower" else 1

    def badness(estimate: Estimate, test: Threshold) -> tuple[int, float]:
        return sign * {test.above: 1, test.below: -1}.get(estimate.verdict or "", 0), sign * (
            estimate.value or 0
        )

    if current:
        current.headline, current.gated = False, True
    max(leading, key=lambda pair: badness(*pair))[0].headline = True


def items_moved(run: Run) -> list[Estimate]:
    """For each planned contrast, how many items went up, went down and stayed."""
    return [
        Estimate(run, f"{e.metric}_items_{way}", e.sides, "all", count, unit="count")
        for e in run.estimates
        if e.planned and len(e.sides) == 2 and e.metric in run.design.outcomes and e.per_item
        for way, sign in (("up", 1), ("down", -1), ("same", 0))
        for count in [Interval(int((np.sign(e.per_item.values.round(12)) == sign).sum()), n=e.interval.n)]
    ]
