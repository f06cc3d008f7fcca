"""What `run`, `report`, `compare` and `explain` return."""

import html
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from inspect_parallax.errors import InputError
from inspect_parallax.reporting.document import Report, RuleResult


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """An answer with its numbers. As the last value of a notebook's cell, it draws the report's page."""

    document: Report
    """All that report.json holds."""
    estimates: pd.DataFrame
    """The frame of estimates.csv, or of comparison_estimates.csv."""
    page: Path | None
    """Where report.html was written."""
    _render: Callable[[], str]
    ranking: pd.DataFrame | None = None
    """The frame of ranking.csv, in a report on two or more models."""
    explanation: pd.DataFrame | None = None
    """The frame of explanation.csv, from `explain`."""

    @property
    def answer(self) -> str:
        """The report's opening sentence."""
        return self.document.answer

    @property
    def spending(self) -> list[str]:
        """For a run that stops by itself or has prices: lines on what it cost."""
        return self.document.spending

    @property
    def rules(self) -> list[RuleResult]:
        """Each release rule on each estimate that it covers, the worst first, as in report.json."""
        return self.document.rules

    @property
    def passed(self) -> bool:
        """No rule failed, and none is undecided."""
        return all(rule.outcome == "passed" for rule in self.rules)

    def __repr__(self) -> str:
        return f"<Result: {f'{self.answer} {self.document.reused}'.strip()}>"

    def _repr_html_(self) -> str:
        # In a frame of its own, so that the page's styles and the notebook's leave each other alone.
        return (
            f'<iframe title="{html.escape(self.answer)}" srcdoc="{html.escape(self._render())}" '
            'sandbox="allow-scripts allow-downloads" style="width:100%;height:640px;border:0"></iframe>'
        )


class IncompleteRun(InputError):
    """Some calls failed. `result` is the report on the others, with those counted as missing."""

    def __init__(self, text: str, result: Result) -> None:
        super().__init__(text)
        self.result = result
