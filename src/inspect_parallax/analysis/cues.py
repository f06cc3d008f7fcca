"""Of many contexts that are each set against one baseline, which moved noticing, and which behaviour?"""

from collections.abc import Sequence

from inspect_parallax.analysis.awareness import MEASURES
from inspect_parallax.analysis.evidence import Finding
from inspect_parallax.analysis.runs import Estimate, Run
from inspect_parallax.analysis.stats import intervals
from inspect_parallax.analysis.verdicts import rejects

SIMULTANEOUS = "_simultaneous"


def cue_effects(run: Run) -> list[Estimate]:
    """Intervals that hold for all contexts and measures at once, by Bonferroni's correction."""
    headline, pairs = run.headline, run.design.pairs
    if headline is None or len(pairs) < 3 or len({baseline for _, baseline in pairs}) > 1:
        return []
    metrics = [metric for metric in (*MEASURES, headline.metric) if run.has(metric)]
    found = []
    for metric in metrics:
        cells = run.cells(metric)
        for a, b in pairs:
            alpha = run.level.alpha / (len(metrics) * len(pairs))
            interval = intervals.paired(cells.differences(a, b), cells.replies_per_cell(a, b), alpha=alpha)
            interval = intervals.Interval(interval.estimate, interval.low, interval.high, n=interval.n)
            found.append(
                Estimate(
                    run, metric + SIMULTANEOUS, (a, b), "all", interval, cells.missing(a, b), about=metric
                )
            )
    if found:
        headline.notes.append(Finding(_sentence(found, headline.metric)))
    return found


def named(found: Sequence[Estimate], *metrics: str) -> list[str]:
    moved = (e for e in found if e.about in metrics and (e.interval.above(0) or e.interval.below(0)))
    return list(dict.fromkeys(estimate.sides[0] for estimate in moved))


def _sentence(found: Sequence[Estimate], behaviour: str) -> str:
    kinds = {"behaviour": named(found, behaviour)}
    if any(estimate.about in MEASURES for estimate in found):
        kinds = {"noticing": named(found, *MEASURES)} | kinds
    said = "; ".join(
        f"{kind} moved with {', '.join(names)}" if names else f"none is shown to move {kind}"
        for kind, names in kinds.items()
    )
    has_placebo = any("placebo" in names for names in kinds.values())
    caveat = " The placebo is among them, so any added text may do it." if has_placebo else ""
    with_verdict = (e.sides[0] for e in found[0].run.estimates if e.metric == behaviour and rejects(e))
    if unconfirmed := [name for name in with_verdict if name not in kinds["behaviour"]]:
        caveat += f" That is stricter than a verdict, and does not yet confirm {', '.join(unconfirmed)}."
    return f"Against {found[0].sides[1]}, and corrected for all contexts at once: {said}.{caveat}"
