"""Of many contexts that are each set against one baseline, which moved noticing, and which behaviour?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from inspect_parallax.analysis.awareness import MEASURES
from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.headline import leading_contrasts
from inspect_parallax.analysis.results import RunResult
from inspect_parallax.analysis.runs import Run, by_item
from inspect_parallax.analysis.stats import intervals
from inspect_parallax.notes import Note
from inspect_parallax.notes.on_estimates import Clause, Finding

SIMULTANEOUS = "_simultaneous"


def estimates(run: Run) -> Iterator[Estimate]:
    """Intervals that hold for all contexts and measures at once, by Bonferroni's correction."""
    pairs = run.design.pairs
    if len(pairs) < 3 or len({baseline for _, baseline in pairs}) > 1:
        return
    named = (*MEASURES, leading_contrasts(run)[0].metric)
    metrics = [name for name in named if run.has(name) and name not in run.own_metrics]
    for metric in metrics:
        cells, alpha = run.cells(metric), run.level.alpha / (len(metrics) * len(pairs))
        for pair in pairs:
            items = by_item(cells, *pair)
            interval = intervals.paired(items.values, alpha=alpha, weights=items.weights)
            found = Estimate(run, metric + SIMULTANEOUS, pair, signed=True, about=metric)
            yield replace(found, interval=replace(interval, p=None), n_missing=cells.missing(*pair))


def named(found: Sequence[Estimate], *metrics: str) -> list[str]:
    """The contexts whose simultaneous interval on one of these metrics misses 0."""
    moved = (e for e in found if e.about in metrics and (e.interval.above(0) or e.interval.below(0)))
    return list(dict.fromkeys(estimate.sides[0] for estimate in moved))


def findings(result: RunResult) -> Iterator[Note]:
    found = [estimate for estimate in result.estimates if estimate.metric == estimate.about + SIMULTANEOUS]
    if not found or result.headline is None:
        return
    behaviour = result.headline.estimate.metric
    kinds = {"behaviour": named(found, behaviour)} if behaviour not in result.run.own_metrics else {}
    if any(estimate.about in MEASURES for estimate in found):
        kinds = {"noticing": named(found, *MEASURES)} | kinds
    moved = [
        Clause.MOVED_WITH(what=what, contexts=contexts) if contexts else Clause.NOT_MOVED(what=what)
        for what, contexts in kinds.items()
    ]
    doubts = [Clause.PLACEBO_MOVED()] if any("placebo" in contexts for contexts in kinds.values()) else []
    with_verdict = (
        d.estimate.sides[0] for d in result.planned if d.estimate.metric == behaviour and d.rejects
    )
    if unconfirmed := [name for name in with_verdict if name not in kinds.get("behaviour", [name])]:
        doubts.append(Clause.UNCONFIRMED(contexts=unconfirmed))
    yield Finding.CUES(baseline=found[0].sides[1], moved=moved, doubts=doubts)
