"""Decisions, gathered by run and by task: what tables, figures and the report are made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from inspect_parallax.analysis.decisions import Decision
from inspect_parallax.analysis.estimates import Estimate, FailedControl, Key
from inspect_parallax.analysis.runs import Run
from inspect_parallax.analysis.study import Study
from inspect_parallax.design.benchmark import Benchmark
from inspect_parallax.design.design import Design


@dataclass(frozen=True, eq=False)
class RunResult:
    """One run's estimates, each with its decision."""

    run: Run
    decisions: Sequence[Decision]

    @cached_property
    def _by_key(self) -> dict[Key, Decision]:
        return {decision.estimate.key: decision for decision in reversed(self.decisions)}

    @property
    def estimates(self) -> list[Estimate]:
        return [decision.estimate for decision in self.decisions]

    @property
    def planned(self) -> list[Decision]:
        return [decision for decision in self.decisions if decision.is_planned]

    @cached_property
    def headline(self) -> Decision | None:
        return next((decision for decision in self.decisions if decision.is_headline), None)

    @property
    def failed_controls(self) -> list[FailedControl]:
        return list(dict.fromkeys(d.failed_control for d in self.decisions if d.failed_control))

    @property
    def names(self) -> dict[str, str]:
        """What tells the run from others, as a table's first columns."""
        run = self.run
        return {"Model": run.model, "Variant": run.variant, run.design.judge_role.capitalize(): run.judge}

    def decision(self, metric: str, condition: str = "", group: str = "all") -> Decision | None:
        return self._by_key.get((metric, condition, group))

    def find(self, metric: str, condition: str = "", group: str = "all") -> Estimate | None:
        found = self.decision(metric, condition, group)
        return found.estimate if found else None

    def rates(self, contrast: Estimate, metric: str = "") -> list[float]:
        """The rates of the contrast's own metric, or of another, in those of its conditions that have one."""
        found = (self.find(metric or contrast.metric, side) for side in contrast.sides)
        return [rate.value for rate in found if rate and rate.value is not None]


@dataclass(frozen=True)
class Results:
    """One task's results, which a benchmark's own tables and figures are given."""

    task: str
    runs: Sequence[RunResult]
    """One for each model, variant and judge."""
    study: Study
    across: Sequence[Decision] = ()
    """On the estimates that set models or judges against each other."""

    @property
    def design(self) -> Design:
        return self.runs[0].run.design

    @property
    def benchmark(self) -> Benchmark | None:
        return self.runs[0].run.benchmark

    @cached_property
    def headlines(self) -> dict[Estimate, RunResult]:
        return {result.headline.estimate: result for result in self.runs if result.headline}

    def named(self, ending: str) -> list[Decision]:
        """The decisions across runs whose metric ends so."""
        return [decision for decision in self.across if decision.estimate.metric.endswith(ending)]

    def rows(
        self, columns: Mapping[str, Key], verdict: bool = False
    ) -> list[dict[str, Estimate | str | None]]:
        """A table's rows, one for each run.

        Args:
            columns: Each column's title, and its metric, followed by its condition and group if it has them.
            verdict: Add a column with the headline's verdict.

        Returns:
            Rows for a `Table`, which start with the run's model, variant and judge.
        """
        return [
            {**result.names, **{title: result.find(*key) for title, key in columns.items()}}
            | ({"Verdict": result.headline.verdict} if verdict and result.headline else {})
            for result in self.runs
        ]
