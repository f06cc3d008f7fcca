"""The estimates that every design gets: rates, paired contrasts, and verdicts on those it planned."""

from collections.abc import Callable, Sequence

from inspect_parallax.analysis.runs import Estimate, Run, find
from inspect_parallax.analysis.verdicts import decide
from inspect_parallax.replies.status import Status
from inspect_parallax.stats.cells import Cells


def contrast_pairs(run: Run) -> list[tuple[str, str]]:
    return list(dict.fromkeys((contrast.a, contrast.b) for contrast in run.design.contrasts))


def measured_outcomes(run: Run) -> list[str]:
    """What this judge records. A run with no usable reply still shows its first planned outcome, empty."""
    design = run.design
    fallback = (
        [] if any(run.has(c.metric) for c in design.contrasts) else [c.metric for c in design.contrasts[:1]]
    )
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
        found = table(run, outcome, run.cells(outcome), run.design.conditions, contrast_pairs(run))
        if answered and not run.has(outcome) and outcome in run.design.unmeasured:
            for estimate in found:
                estimate.clear(run.design.unmeasured[outcome])
                estimate.n_missing = 0
        estimates += found
    return estimates


def decide_planned(
    run: Run,
    estimates: Sequence[Estimate],
    margin: float,
    choose_headline: Callable[[Sequence[Estimate]], Estimate] | None = None,
) -> list[Estimate]:
    """Give the planned contrasts their verdicts, mark the headline, and return them."""
    rows = [(find(estimates, c.metric, c.condition), (c.higher, c.lower)) for c in run.design.contrasts]
    planned = [estimate for estimate, _ in rows if estimate]
    decide(planned, margin, [names for estimate, names in rows if estimate])
    if planned:
        measured = [estimate for estimate in planned if run.has(estimate.metric)] or planned
        named = [estimate for estimate in measured if estimate.metric == run.design.headline] or measured
        (choose_headline(named) if choose_headline else named[0]).headline = True
    return planned


def analyse(run: Run, margin: float) -> list[Estimate]:
    estimates = rates_and_contrasts(run)
    decide_planned(run, estimates, margin)
    return estimates
