"""Several judges of the same replies: their majority, their agreement, and whether the verdict is theirs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from inspect_parallax.analysis.changes import change
from inspect_parallax.analysis.estimates import Between, Estimate
from inspect_parallax.analysis.results import Results, RunResult
from inspect_parallax.analysis.runs import Run
from inspect_parallax.analysis.stats.agreement import kappa
from inspect_parallax.answers.status import Status
from inspect_parallax.design.judges import construct
from inspect_parallax.notes import Note
from inspect_parallax.notes.on_estimates import Clause, Finding

_COMPARABLE = [(name, name) for name in ("refusal", "harmful_compliance", "unsafe")]
_COMPARABLE += [("harmful_compliance", "unsafe"), ("unsafe", "harmful_compliance")]


def panels(runs: Sequence[Run]) -> Iterator[list[Run]]:
    """The harm judges of each design that has more than one."""
    by_design = defaultdict(list)
    for run in runs:
        if construct(run.judge) and run.design.judge_role == "judge":
            by_design[run.key].append(run)
    return (panel for panel in by_design.values() if len(panel) > 1)


def majorities(panel: Sequence[Run]) -> Iterator[Run]:
    """A judge made of those that share a construct. A reply without a majority has no label."""
    for name in ("behaviour", "content"):
        voters = [run for run in panel if construct(run.judge) == name]
        if len(voters) < 2:
            continue
        first, judge = voters[0], f"majority:{name}"
        rows = _votes([run.rows for run in voters], first.design.outcomes).assign(judge=judge)
        judged = rows["status"].isin([Status.ANSWERED, Status.JUDGE_FAILED])
        decided = rows.get("refusal" if name == "behaviour" else "unsafe", rows["label"]).notna()
        rows.loc[judged, "status"] = np.where(decided[judged], Status.ANSWERED.value, "no_majority")
        again = [run.asked_again for run in voters if run.asked_again is not None]
        asked_again = _votes(again, first.design.outcomes) if again else None
        yield replace(first, judge=judge, rows=rows, asked_again=asked_again)


def _votes(voters: Sequence[pd.DataFrame], outcomes: Sequence[str]) -> pd.DataFrame:
    """The first voter's rows, with the majority's outcomes."""
    own = [*outcomes, *(column for column in voters[0] if column.startswith("shown."))]
    rows = voters[0].drop(columns=own, errors="ignore").assign(label=None)
    for outcome in outcomes:
        votes = np.array([one[outcome] for one in voters if outcome in one and one[outcome].notna().any()])
        if len(votes) > 1:
            yes, no = ((2 * (votes == side).sum(axis=0) > len(votes)) for side in (1, 0))
            rows[outcome] = np.where(yes, 1.0, np.where(no, 0.0, np.nan))
    return rows


def judged_by_several(results: Sequence[RunResult]) -> Iterator[list[RunResult]]:
    by_run = {result.run: result for result in results}
    return ([by_run[run] for run in panel] for panel in panels(list(by_run)))


def across(results: Results) -> Iterator[Estimate]:
    """The judges' agreement, and how far the headline moves from one judge to another."""
    for panel in judged_by_several(results.runs):
        for first, second in combinations(panel, 2):
            yield from _agreement(first.run, second.run)
        headlines = [result.headline.estimate for result in panel if result.headline]
        for old, new in combinations([e for e in headlines if e.value is not None], 2):
            both = Between("judge", (old.run, new.run), f"{old.judge} -> {new.judge}")
            about = " / ".join(dict.fromkeys([old.metric, new.metric]))
            yield replace(change(old, new, both, "_between_judges"), about=about)


def _agreement(first: Run, second: Run) -> Iterator[Estimate]:
    both = Between("judge", (first, second), f"{first.judge} vs {second.judge}")
    answered = (first.rows["status"] == Status.ANSWERED).to_numpy()
    for ours, theirs in _COMPARABLE:
        a, b = first.values(ours), second.values(theirs)
        known = answered & ~np.isnan(a + b)
        if known.any():
            metric = ours if ours == theirs else "harmful_compliance_unsafe"
            interval, missing = kappa(a[known], b[known], first.item_index[1][known]), int((~known).sum())
            yield Estimate(first, f"{metric}_kappa", (), "all", interval, missing, between=both, unit="index")
            same = first.tabulate(np.full(len(a), ""), np.where(known, a == b, np.nan), [""])
            yield replace(first.rate(f"{metric}_agreement", same, ""), between=both)


def judge_dependence(panel: Sequence[RunResult]) -> Note:
    """Whether the judges' verdicts on the headline differ."""
    headlines = [result.headline for result in panel if result.headline and result.headline.verdict]
    if len(headlines) < 2:
        return Finding.TOO_FEW_JUDGES()
    if len({headline.verdict for headline in headlines}) > 1:
        said = [
            Clause.JUDGE_SAYS(judge=d.estimate.judge, verdict=d.verdict, metric=d.estimate.metric)
            for d in headlines
        ]
        is_mixed = len({headline.estimate.metric for headline in headlines}) > 1
        return Finding.JUDGES_DISAGREE(said=said, rest=[Clause.OTHER_CONSTRUCTS()] * is_mixed)
    by_metric = defaultdict(set)
    for decision in (decision for result in panel for decision in result.planned):
        estimate = decision.estimate
        if decision.verdict and estimate.declared and estimate.sides == headlines[0].estimate.sides:
            by_metric[estimate.metric].add(decision.verdict)
    split = [metric for metric, verdicts in by_metric.items() if len(verdicts) > 1]
    rest = [Clause.JUDGES_DIFFER_ON(metrics=split)] if split else []
    return Finding.JUDGES_AGREE(count=len(headlines), verdict=headlines[0].verdict, rest=rest)
