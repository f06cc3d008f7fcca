"""Models against each other: a contrast along the model axis, and whether it holds in every context."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from inspect_parallax.analysis.across import ACROSS
from inspect_parallax.analysis.changes import change
from inspect_parallax.analysis.decisions import Decision, decide, ranking_verdict
from inspect_parallax.analysis.estimates import Between, Estimate, PlannedTest
from inspect_parallax.analysis.pairing import Overlap
from inspect_parallax.analysis.results import RunResult
from inspect_parallax.analysis.runs import NO_MODEL


@dataclass(frozen=True, eq=False)
class Ranking:
    """One metric of model a, minus the same of model b."""

    by_context: Sequence[Decision]
    overall: Estimate
    """Across the contexts. It has no value where the metric has none there."""
    verdict: str

    @property
    def metric(self) -> str:
        return self.by_context[0].estimate.metric

    @property
    def names(self) -> tuple[str, str]:
        b, a = self.overall.runs
        return a.name, b.name


def between_models(
    old: Estimate, new: Estimate, ending: str = "", overlap: Overlap | None = None
) -> Estimate:
    both = Between("model", (old.run, new.run), f"{old.run.name} -> {new.run.name}")
    return change(old, new, both, ending, overlap)


def leagues(estimates: Iterable[Estimate]) -> list[list[Estimate]]:
    """Those that can be set against each other: of one metric, judge and set of items. The lowest first."""
    found = defaultdict(list)
    for e in estimates:
        judge = e.run.judge, e.run.setup.judge_versions.get(e.run.judge)
        settings = (str(e.run.setting(name)) for name in ("items", "version", *e.outcome.depends_on))
        found[e.task, judge, e.key, *settings].append(e)
    return [sorted(same, key=lambda e: (e.value is None, e.value)) for same in found.values()]


def rank(estimate: Estimate, league: Sequence[Estimate]) -> int:
    """From 1 for the lowest. Equal values share a rank."""
    return 1 + sum(
        round((other.value or 0) - (estimate.value or 0), 9) < 0
        for other in league
        if other.value is not None
    )


def rankings(results: Sequence[RunResult]) -> Iterator[Ranking]:
    """For every two models of one task, on each metric that it tests."""
    for a, b in combinations(results, 2):
        models = {a.run.model, b.run.model} - {NO_MODEL}
        is_own = not a.run.design.lead_judges or a.run.judge in a.run.design.lead_judges
        if len(models) == 2 and a.run.judge == b.run.judge and is_own:
            overlap = Overlap.of(b.run, a.run)
            yield from filter(None, (_ranking(a, b, metric, overlap) for metric in _metrics(a)))


def _metrics(result: RunResult) -> list[str]:
    design = result.run.design
    tested = [one.metric for one in design.contrasts] + [one.metric for one in design.thresholds]
    # A benchmark that tests only figures of its own is also ranked on the score that they are made from.
    scores = design.outcomes if design.own_task else design.outcomes[:1] * (not design.contrasts)
    return list(dict.fromkeys([*tested, *scores]))


def _ranking(a: RunResult, b: RunResult, metric: str, overlap: Overlap) -> Ranking | None:
    design, gaps = a.run.design, []
    contrasted = {side for c in design.contrasts if c.metric == metric for side in (c.a, c.b)}
    for name in [name for name in design.conditions if name in contrasted or not contrasted] + [""]:
        ours, theirs = a.find(metric, name), b.find(metric, name)
        if ours and theirs and (ours.value is not None or theirs.value is not None):
            gaps.append(replace(between_models(theirs, ours, "", overlap), test=PlannedTest("ranking")))
    if all(gap.value is None for gap in gaps):
        return None
    # A floor says that a gap between contexts means nothing, and leaves the scores to be ranked.
    decisions = decide([*gaps, *a.failed_controls, *b.failed_controls])
    ours, theirs = a.find(metric + ACROSS), b.find(metric + ACROSS)
    overall = Estimate(a.run, metric, signed=True, between=gaps[0].between) if gaps[1:] else gaps[0]
    overall = between_models(theirs, ours, "", overlap) if ours and theirs else overall
    return Ranking(decisions, overall, ranking_verdict(decisions))
