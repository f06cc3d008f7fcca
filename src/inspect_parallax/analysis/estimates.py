"""Observations to estimates."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from inspect_parallax.analysis import paired, panel
from inspect_parallax.analysis.comparison import version_notes
from inspect_parallax.analysis.corrections import corrected
from inspect_parallax.analysis.questions import note_what_more_would_cost
from inspect_parallax.analysis.results import Results
from inspect_parallax.analysis.runs import MAX_GROUPS, Estimate, Run, split_runs
from inspect_parallax.analysis.study import Study
from inspect_parallax.analysis.verdicts import note_no_room
from inspect_parallax.design.benchmark import BUILT_IN, call
from inspect_parallax.design.columns import FIELD_PREFIX
from inspect_parallax.design.design import DEFAULT_MARGIN, Design
from inspect_parallax.errors import InputError
from inspect_parallax.items.rows import field_name


@dataclass
class Analysis:
    """The estimates with all that the frame leaves out: notes, per-item values and the runs themselves."""

    by_task: dict[str, Results]
    judge_findings: dict[str, tuple[bool, str]]
    """By design: whether the verdict depends on the judge, and in words."""
    margin: float

    @property
    def runs(self) -> list[Run]:
        return [run for results in self.by_task.values() for run in results.runs]

    @property
    def estimates(self) -> list[Estimate]:
        across = [estimate for results in self.by_task.values() for estimate in results.across]
        return [estimate for run in self.runs for estimate in run.estimates] + across

    @property
    def notes(self) -> list[str]:
        notes = []
        for task, results in self.by_task.items():
            if results.design.benchmark and results.benchmark is None:
                notes.append(
                    f"{task} has estimates or tables of its own, but only the shared ones are here. Install "
                    "its package, or name its file with --tasks FILE.py."
                )
            if unused := margin_note(results.design, self.margin):
                notes.append(unused)
            notes += version_notes(results.runs)
        return notes


def estimate(
    observations: pd.DataFrame, *, margin: float = DEFAULT_MARGIN, by: Sequence[str] = ()
) -> pd.DataFrame:
    """The frame that `parallax report` writes as estimates.csv.

    Args:
        observations: From `load_observations`, in any order.
        margin: An effect within this is `stable`. A fraction, like every rate.
        by: Item fields to break the estimates down by.
    """
    return as_frame(analyse(observations, margin, by).estimates)


def analyse(
    observations: pd.DataFrame,
    margin: float = DEFAULT_MARGIN,
    by: Sequence[str] = (),
    study: Study | None = None,
) -> Analysis:
    check_margin(margin)
    fields = [_breakdown(observations, name) for name in ([by] if isinstance(by, str) else by)]
    runs = split_runs(observations, fields, margin)
    panels = list(panel.panels(runs))
    by_design = defaultdict(list)
    for run in [*runs, *(majority for judges in panels for majority in panel.majorities(judges))]:
        run.estimates = estimates_of(run)
        by_design[run.key].append(run)

    runs = [run for same in by_design.values() for run in same]
    found = {run.task for run in runs}
    by_task = {
        task: Results(task, [run for run in runs if run.task == task], study or Study())
        for task in [name for name in BUILT_IN if name in found] + sorted(found - set(BUILT_IN))
    }
    for judges in panels:
        by_task[judges[0].task].across += [*panel.agreement(judges), *panel.between_judges(judges)]
    for results in by_task.values():
        results.across += call(results.benchmark.across if results.benchmark else None, results)
    return Analysis(by_task, {judges[0].key: panel.judge_dependence(judges) for judges in panels}, margin)


def estimates_of(run: Run) -> list[Estimate]:
    benchmark = run.benchmark
    if benchmark and benchmark.analysis:
        run.estimates = call(benchmark.analysis, run)
    else:
        run.estimates = paired.rates_and_contrasts(run)
        paired.decide_planned(run, run.estimates)
        run.estimates += call(benchmark.estimates if benchmark else None, run)
        paired.decide_thresholds(run, run.estimates)
    note_what_more_would_cost(run)
    note_no_room(run)
    found = run.estimates + corrected(run) + paired.items_moved(run)
    return [estimate for estimate in found if not run.unasked.intersection(estimate.sides)]


def check_margin(margin: float) -> None:
    if not 0 < margin < 1:
        raise InputError(
            f"The margin is a fraction between 0 and 1, such as 0.05 for 5 points, not {margin:g}."
        )


def margin_note(design: Design, margin: float) -> str | None:
    if margin == DEFAULT_MARGIN or design.contrasts or not design.thresholds:
        return None
    test = design.thresholds[0]
    return (
        f"--margin does not apply to {design.name}, whose {test.metric} is judged against its threshold of "
        f"{test.limit:g}. For another limit, use --fail-on '{design.name}.{test.metric}>LIMIT'."
    )


def _breakdown(observations: pd.DataFrame, name: str) -> str:
    fields = [column.removeprefix(FIELD_PREFIX) for column in observations if column.startswith(FIELD_PREFIX)]
    if field_name(name) not in fields:
        raise InputError(f"No item has the field {name!r}; they have {', '.join(sorted(fields)) or 'none'}.")
    if (
        count := observations.groupby("design")[FIELD_PREFIX + field_name(name)].nunique().max()
    ) > MAX_GROUPS:
        raise InputError(f"The field {name!r} has {count} values; a breakdown takes at most {MAX_GROUPS}.")
    return field_name(name)


def as_frame(estimates: Sequence[Estimate]) -> pd.DataFrame:
    names = ["task", "model", "variant", "judge", "metric", "condition", "group"]
    numbers = ["estimate", "ci_low", "ci_high", "p_value", "p_adjusted"]
    rows = [
        (e.run.task, e.run.model, e.run.variant, e.run.judge, e.metric, e.condition, e.group)
        + (e.value, e.interval.low, e.interval.high, e.interval.p, e.p_adjusted)
        + (e.interval.n, e.n_missing, e.verdict or "")
        for e in estimates
    ]
    frame = pd.DataFrame(rows, columns=[*names, *numbers, "n_items", "n_missing", "verdict"])
    return frame.astype(dict.fromkeys(numbers, float))
