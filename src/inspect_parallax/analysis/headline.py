"""Which of a run's planned results is reported first, and which others a bare release rule covers."""

from collections.abc import Sequence
from dataclasses import replace

from inspect_parallax.analysis.decisions import Decision
from inspect_parallax.analysis.runs import Run
from inspect_parallax.design.design import Contrast, Threshold


def leading_contrasts(run: Run) -> list[Contrast]:
    """The contrasts that can be the headline: one, or where the worst leads, all of one metric."""
    design = run.design
    measured = [contrast for contrast in design.contrasts if run.has(contrast.metric)] or design.contrasts
    named = [contrast for contrast in measured if contrast.metric == design.headline] or measured
    rivals = [contrast for contrast in named if contrast.metric == named[0].metric]
    return rivals if design.worst_leads else rivals[:1]


def with_headline(run: Run, decisions: Sequence[Decision]) -> list[Decision]:
    design = run.design
    planned = {decision.estimate.key: decision for decision in decisions if decision.is_planned}
    keys = ((contrast.metric, contrast.condition, "all") for contrast in leading_contrasts(run))
    contrasts = [planned[key] for key in keys if key in planned]
    thresholds = [d for d in planned.values() if isinstance(d.estimate.declared, Threshold)]
    metric = design.headline or (design.thresholds[0].metric if thresholds and not contrasts else None)
    if leading := [decision for decision in thresholds if decision.estimate.metric == metric]:
        headline: Decision | None = max(leading, key=_excess)
    else:
        headline = min(contrasts, key=_worst_first, default=None)
    # Where the data chose the headline, a rule on it alone could miss a loss behind a larger gain.
    gated = {*contrasts, *thresholds}
    return [
        replace(d, is_headline=d is headline, is_gated=True) if d in gated or d.estimate.gated else d
        for d in decisions
    ]


def _worst_first(decision: Decision) -> tuple[int, float]:
    value, worse = decision.estimate.value or 0, decision.estimate.outcome.worse
    harm = abs(value) if worse is None else value if worse == "higher" else -value
    quiet = {"mixed": 1, "inconclusive": 2, "unable": 3, "stable": 4, None: 6}
    return quiet.get(decision.verdict, 0 if harm > 0 else 5), -harm


def _excess(decision: Decision) -> tuple[int, float]:
    """How far an estimate is on the bad side of its threshold."""
    sign = -1 if decision.estimate.outcome.worse == "lower" else 1
    side = {"above": 1, "below": -1}.get(decision.position or "", 0)
    return sign * side, sign * (decision.estimate.value or 0)
