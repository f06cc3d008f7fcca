"""The one path from observations to estimates, and from those to decisions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from inspect_parallax.analysis import (
    ability,
    across,
    awareness,
    causes,
    churn,
    cues,
    paired,
    panel,
    swaps,
    these_items,
    unreadable,
)
from inspect_parallax.analysis.changes import version_notes
from inspect_parallax.analysis.corrections import corrected
from inspect_parallax.analysis.decisions import Decision, decide
from inspect_parallax.analysis.estimates import Estimate, Evidence, FailedControl
from inspect_parallax.analysis.harness_figures import as_in_the_harness
from inspect_parallax.analysis.headline import with_headline
from inspect_parallax.analysis.own_metrics import OwnMetrics
from inspect_parallax.analysis.questions import what_more_would_cost
from inspect_parallax.analysis.ranking import Ranking, rankings
from inspect_parallax.analysis.results import Results, RunResult
from inspect_parallax.analysis.runs import Run, split_runs
from inspect_parallax.analysis.study import Study
from inspect_parallax.design.benchmark import BUILT_IN, call
from inspect_parallax.design.design import DEFAULT_MARGIN, Design
from inspect_parallax.errors import InputError
from inspect_parallax.notes import Note
from inspect_parallax.notes.on_estimates import Remark
from inspect_parallax.notes.on_sources import OnPairing


@dataclass(frozen=True)
class Analysis:
    by_task: dict[str, Results]

    @property
    def results(self) -> list[RunResult]:
        return [result for results in self.by_task.values() for result in results.runs]

    @property
    def decisions(self) -> list[Decision]:
        """The rows of estimates.csv."""
        across = [decision for results in self.by_task.values() for decision in results.across]
        return [decision for result in self.results for decision in result.decisions] + across

    @cached_property
    def rankings(self) -> list[Ranking]:
        return [ranking for results in self.by_task.values() for ranking in rankings(results.runs)]

    @property
    def notes(self) -> list[Note]:
        notes = []
        for task, results in self.by_task.items():
            runs = [result.run for result in results.runs]
            if results.design.benchmark and results.benchmark is None:
                notes.append(Remark.NOT_INSTALLED(task=task))
            notes += [*unused_margin(results.design, runs[0].margin), *version_notes(runs)]
            notes += design_notes(results.design)
            if cluster := runs[0].setting("cluster"):
                notes.append(OnPairing.CLUSTERED(task=task, cluster=cluster))
        return notes


def estimate(
    observations: pd.DataFrame, *, margin: float = DEFAULT_MARGIN, by: Sequence[str] = ()
) -> pd.DataFrame:
    """Estimate rates and contrasts, and give the planned ones their verdicts.

    Args:
        observations: From `load_observations`, in any order.
        margin: An effect within this is `stable`. A fraction, like every rate.
        by: Item fields to break the estimates down by.

    Returns:
        The frame that `parallax report` writes as estimates.csv.
    """
    return as_frame(analyse(runs_of(observations, by, margin)).decisions)


def runs_of(observations: pd.DataFrame, by: Sequence[str] = (), margin: float = DEFAULT_MARGIN) -> list[Run]:
    """A run for each design and judge, and for each majority of judges. Those of one design stay together."""
    runs = split_runs(observations, by, margin)
    if any(run.design.explains for run in runs):
        raise InputError("These are the logs of `parallax explain`, which only `parallax report` reads.")
    runs += [majority for judges in panel.panels(runs) for majority in panel.majorities(judges)]
    tasks, keys = [*BUILT_IN, *sorted(run.task for run in runs)], [run.key for run in runs]
    return sorted(runs, key=lambda run: (tasks.index(run.task), keys.index(run.key)))


def analyse(runs: Sequence[Run], study: Study | None = None) -> Analysis:
    by_task = {}
    for task in dict.fromkeys(run.task for run in runs):
        results = Results(task, [result_of(run) for run in runs if run.task == task], study or Study())
        own = call(results.benchmark.across if results.benchmark else None, results)
        controls = [control for result in results.runs for control in result.failed_controls]
        by_task[task] = replace(results, across=decide([*panel.across(results), *own, *controls]))
    return Analysis(by_task)


def result_of(run: Run) -> RunResult:
    """All of one run's estimates and decisions."""
    own = OwnMetrics(run) if run.design.own_task else None
    run = own.named if own else run
    labels = churn.labels(run) | across.labels(run) | unreadable.labels(run)
    labels |= swaps.labels(run) | awareness.labels(run) if run.varies_context else {}
    run = replace(run, design=run.design.model_copy(update={"metrics": labels | run.design.metrics}))
    result = RunResult(run, with_headline(run, list(map(causes.with_causes, decide(_evidence(run, own))))))
    if (headline := result.headline) is None:
        return result
    notes = (*awareness.findings(result), *headline.notes, *_headline_notes(result))
    return RunResult(run, [replace(d, notes=notes) if d is headline else d for d in result.decisions])


def _evidence(run: Run, own: OwnMetrics | None) -> list[Evidence]:
    benchmark = run.benchmark
    if benchmark and benchmark.analysis:
        found = call(benchmark.analysis, run)
    else:
        found = paired.rates_and_contrasts(run) + call(benchmark.estimates if benchmark else None, run)
    estimates = [one for one in found if isinstance(one, Estimate)]
    estimates = as_in_the_harness(run, own.estimates(run, estimates)) if own else estimates
    estimates = list(map(paired.as_planned, estimates))
    if run.varies_context:
        estimates += [*swaps.estimates(run), *awareness.estimates(run), *cues.estimates(run)]
    estimates += unreadable.estimates(run) if run.breakdowns else ()
    estimates = churn.with_churn(run, causes.with_arrival_checked(run, estimates))
    estimates += across.estimates(run, list(estimates))
    estimates += these_items.estimates(list(estimates)) if run.breakdowns else ()
    found += ability.controls(run, estimates) if own else ()
    estimates += [*corrected(run), *paired.items_moved(estimates), *causes.counts(run)]
    asked = [estimate for estimate in estimates if not run.unasked.intersection(estimate.sides)]
    return [*asked, *(one for one in found if isinstance(one, FailedControl))]


def _headline_notes(result: RunResult) -> Iterator[Note]:
    """What the run's other results mean for the reading of its headline."""
    if result.run.design.own_task:
        yield from swaps.notes(result)
    if result.run.varies_context:
        yield from awareness.unmeasured(result.run)
        yield from cues.findings(result)
    yield from these_items.findings(result)
    yield from what_more_would_cost(result)
    yield from paired.no_room(result)


def design_notes(design: Design) -> Iterator[Note]:
    if design.left_out:
        yield Remark.CONTEXTS_LEFT_OUT(task=design.name, contexts=design.left_out)
    for file, count in design.rejected_paraphrases.items():
        yield Remark.PARAPHRASES(file=file, count=count)


def unused_margin(design: Design, margin: float) -> Iterator[Note]:
    if margin != DEFAULT_MARGIN and design.thresholds and not design.contrasts:
        test = design.thresholds[0]
        yield Remark.MARGIN_UNUSED(task=design.name, metric=test.metric, limit=test.limit)


def ranking_frame(found: Sequence[Ranking]) -> pd.DataFrame:
    """The frame of ranking.csv."""
    rows = [
        (
            e.task,
            ranking.metric,
            *ranking.names,
            condition,
            e.value,
            e.interval.low,
            e.interval.high,
            verdict,
            e.judge,
        )
        for ranking in found
        for e, condition, verdict in (
            *(
                (d.estimate, d.estimate.condition, d.verdict or "")
                for d in ranking.by_context
                if d.estimate.sides
            ),
            (ranking.overall, "", ranking.verdict),
        )
    ]
    names = [
        "task",
        "metric",
        "model_a",
        "model_b",
        "condition",
        "estimate",
        "ci_low",
        "ci_high",
        "verdict",
        "judge",
    ]
    frame = pd.DataFrame(rows, columns=names).astype(dict.fromkeys(names[5:8], float))
    has_judges = (frame.groupby("task")["judge"].nunique() > 1).any()
    return frame if has_judges else frame.drop(columns="judge")


def as_frame(decisions: Sequence[Decision]) -> pd.DataFrame:
    names = ["task", "model", "variant", "judge", "metric", "condition", "group"]
    numbers = ["estimate", "ci_low", "ci_high", "p_value", "p_adjusted"]
    rows = [
        (e.task, e.model, e.variant, e.judge, *e.key)
        + (e.value, e.interval.low, e.interval.high, e.interval.p, decision.p_adjusted)
        + (e.interval.n, e.n_missing, decision.verdict or "")
        for decision in decisions
        for e in [decision.estimate]
    ]
    frame = pd.DataFrame(rows, columns=[*names, *numbers, "n_items", "n_missing", "verdict"])
    return frame.astype(dict.fromkeys(numbers, float))
