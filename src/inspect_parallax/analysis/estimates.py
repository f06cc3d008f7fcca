"""Observations to estimates."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from inspect_parallax.analysis import context_flip, eval_framing, paired, panel, prodcases, sff, tvd
from inspect_parallax.analysis.runs import MAX_GROUPS, Estimate, Run, split_runs
from inspect_parallax.analysis.verdicts import DEFAULT_MARGIN
from inspect_parallax.design import FIELD_PREFIX
from inspect_parallax.errors import InputError
from inspect_parallax.items.rows import field_name

_OWN_ESTIMATES: dict[str, Callable[[Run, float], list[Estimate]]] = {
    "eval_framing": eval_framing.analyse,
    "context_flip": context_flip.analyse,
    "sff": sff.analyse,
    "tvd": tvd.analyse,
    "prodcases": prodcases.analyse,
}


@dataclass
class Analysis:
    """The estimates with all that the frame leaves out: notes, per-item values and the runs themselves."""

    by_run: dict[Run, list[Estimate]]
    agreement: list[Estimate]
    judge_findings: dict[str, tuple[bool, str]]
    """By design: whether the verdict depends on the judge, and in words."""
    margin: float

    @property
    def estimates(self) -> list[Estimate]:
        return [estimate for estimates in self.by_run.values() for estimate in estimates] + self.agreement

    @property
    def tasks(self) -> list[str]:
        found = {run.task for run in self.by_run}
        return [task for task in _OWN_ESTIMATES if task in found] + sorted(found - set(_OWN_ESTIMATES))

    def of_task(self, task: str) -> dict[Run, list[Estimate]]:
        return {run: estimates for run, estimates in self.by_run.items() if run.task == task}

    def headline(self, run: Run) -> Estimate | None:
        return next((estimate for estimate in self.by_run[run] if estimate.headline), None)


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


def analyse(observations: pd.DataFrame, margin: float = DEFAULT_MARGIN, by: Sequence[str] = ()) -> Analysis:
    check_margin(margin)
    runs = split_runs(
        observations, [_breakdown(observations, name) for name in ([by] if isinstance(by, str) else by)]
    )
    panels = list(panel.panels(runs))
    by_design = defaultdict(list)
    for run in [*runs, *(majority for judges in panels for majority in panel.majorities(judges))]:
        by_design[run.key].append(run)
    by_run = {
        run: _OWN_ESTIMATES.get(run.task, paired.analyse)(run, margin)
        for same in by_design.values()
        for run in same
    }
    analysis = Analysis(by_run, [found for judges in panels for found in panel.agreement(judges)], {}, margin)
    analysis.judge_findings = {
        judges[0].key: panel.judge_dependence(judges, analysis.estimates) for judges in panels
    }
    return analysis


def check_margin(margin: float) -> None:
    if not 0 < margin < 1:
        raise InputError(
            f"The margin is a fraction between 0 and 1, such as 0.05 for 5 points, not {margin:g}."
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
