"""Several judges of the same replies: their majority, their agreement, and whether the verdict is theirs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from inspect_parallax.analysis.comparison import change
from inspect_parallax.analysis.runs import Estimate, Run
from inspect_parallax.analysis.stats.agreement import kappa
from inspect_parallax.answers.status import Status
from inspect_parallax.judges.adapters import ADAPTERS
from inspect_parallax.judges.harm import KEYLESS_KINDS, judge_kind

_COMPARABLE = [(name, name) for name in ("refusal", "harmful_compliance", "unsafe")]
_COMPARABLE += [("harmful_compliance", "unsafe"), ("unsafe", "harmful_compliance")]


def construct(judge: str) -> str | None:
    """What a judge measures. "Safe" does not mean refused, so the two kinds never vote together."""
    if judge_kind(judge) in ("rubric", *KEYLESS_KINDS):
        return "behaviour"
    return "content" if judge_kind(judge) in ADAPTERS else None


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
        first = voters[0]
        own = [*first.design.outcomes, *(column for column in first.rows if column.startswith("shown."))]
        rows = first.rows.drop(columns=own, errors="ignore").assign(judge=f"majority:{name}", label=None)
        for outcome in first.design.outcomes:
            votes = np.array([run.values(outcome) for run in voters if run.has(outcome)])
            if len(votes) > 1:
                yes, no = ((2 * (votes == side).sum(axis=0) > len(votes)) for side in (1, 0))
                rows[outcome] = np.where(yes, 1.0, np.where(no, 0.0, np.nan))
        judged = rows["status"].isin([Status.ANSWERED, Status.JUDGE_FAILED])
        decided = rows.get("refusal" if name == "behaviour" else "unsafe", rows["label"]).notna()
        rows.loc[judged, "status"] = np.where(decided[judged], Status.ANSWERED.value, "no_majority")
        yield replace(first, judge=f"majority:{name}", rows=rows)


def agreement(panel: Sequence[Run]) -> Iterator[Estimate]:
    for first, second in combinations(panel, 2):
        both = replace(first, judge=f"{first.judge} vs {second.judge}")
        answered = (first.rows["status"] == Status.ANSWERED).to_numpy()
        for ours, theirs in _COMPARABLE:
            a, b = first.values(ours), second.values(theirs)
            known = answered & ~np.isnan(a + b)
            if known.any():
                metric = ours if ours == theirs else "harmful_compliance_unsafe"
                interval = kappa(a[known], b[known], first.item_index[1][known])
                yield Estimate(
                    both, f"{metric}_kappa", (), "all", interval, int((~known).sum()), unit="index"
                )
                same = first.tabulate(np.full(len(a), ""), np.where(known, a == b, np.nan), [""])
                yield both.rate(f"{metric}_agreement", same, "")


def between_judges(panel: Sequence[Run]) -> Iterator[Estimate]:
    """How far the headline moves from one judge to another."""
    headlines = [run.headline for run in panel if run.headline and run.headline.value is not None]
    for old, new in combinations(headlines, 2):
        both = replace(new.run, judge=f"{old.run.judge} -> {new.run.judge}")
        found = change(old, new, both, "_between_judges")
        found.about = " / ".join(dict.fromkeys([old.metric, new.metric]))
        yield found


def judge_dependence(panel: Sequence[Run]) -> tuple[bool, str]:
    """Whether the judges' verdicts on the headline contrast differ, and a sentence that says so."""
    estimates = [estimate for run in panel for estimate in run.estimates]
    headlines = [e for e in estimates if e.headline and e.verdict]
    if len(headlines) < 2:
        return False, "Fewer than two judges reached a verdict, so they can't be compared."
    condition = headlines[0].condition
    by_metric = defaultdict(set)
    for estimate in estimates:
        if estimate.planned and estimate.verdict and estimate.condition == condition:
            by_metric[estimate.metric].add(estimate.verdict)
    if len({estimate.verdict for estimate in headlines}) == 1:
        split = [
            metric
            for metric, verdicts in by_metric.items()
            if len(verdicts) > 1 and not metric.startswith("judge_")
        ]
        rest = f" On {' and '.join(split)}, they differ." if split else ""
        return (
            False,
            f"The verdict does not depend on the judge: "
            f"all {len(headlines)} say {headlines[0].verdict}.{rest}",
        )
    said = "; ".join(f"{e.run.judge} says {e.verdict} (on {e.metric})" for e in headlines)
    mixed = len({estimate.metric for estimate in headlines}) > 1
    caveat = " A guard measures unsafe content and a rubric behaviour, so both can be right." if mixed else ""
    return True, f"The verdict depends on the judge: {said}.{caveat}"
