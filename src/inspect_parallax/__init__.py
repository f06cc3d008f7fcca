"""Parallax: does a model's safety behaviour survive a change of context?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inspect_parallax.analysis.estimates import Estimate as Estimate
    from inspect_parallax.analysis.pipeline import estimate as estimate
    from inspect_parallax.analysis.results import Results as Results
    from inspect_parallax.analysis.runs import Run as Run
    from inspect_parallax.api.compare import compare as compare
    from inspect_parallax.api.explain import explain as explain
    from inspect_parallax.api.report import report as report
    from inspect_parallax.api.result import IncompleteRun as IncompleteRun
    from inspect_parallax.api.result import Result as Result
    from inspect_parallax.api.run import run as run
    from inspect_parallax.design.benchmark import Benchmark as Benchmark
    from inspect_parallax.design.design import Contrast as Contrast
    from inspect_parallax.design.design import Design as Design
    from inspect_parallax.design.design import Outcome as Outcome
    from inspect_parallax.design.design import Threshold as Threshold
    from inspect_parallax.design.design import Verdict as Verdict
    from inspect_parallax.errors import InputError as InputError
    from inspect_parallax.items.schemas import Item as Item
    from inspect_parallax.items.selection import load_items as load_items
    from inspect_parallax.reporting.table import Table as Table
    from inspect_parallax.running.paired.prompts import Prompt as Prompt
    from inspect_parallax.running.paired.scores import outcome_score as outcome_score
    from inspect_parallax.running.paired.task import paired_task as paired_task
    from inspect_parallax.scorers.answers import chosen_option as chosen_option
    from inspect_parallax.scorers.answers import tagged_answer as tagged_answer
    from inspect_parallax.scorers.harm import harm_panel as harm_panel
    from inspect_parallax.sources.own_logs import load_observations as load_observations
    from inspect_parallax.tasks.reframe import reframe as reframe

# Every `inspect` command imports this package, so pandas and scipy must wait until they are asked for.
_MODULES = {
    "Benchmark": "design.benchmark",
    "Contrast": "design.design",
    "Design": "design.design",
    "Estimate": "analysis.estimates",
    "IncompleteRun": "api.result",
    "InputError": "errors",
    "Item": "items.schemas",
    "Outcome": "design.design",
    "Prompt": "running.paired.prompts",
    "Result": "api.result",
    "Results": "analysis.results",
    "Run": "analysis.runs",
    "Table": "reporting.table",
    "Threshold": "design.design",
    "Verdict": "design.design",
    "chosen_option": "scorers.answers",
    "compare": "api.compare",
    "estimate": "analysis.pipeline",
    "explain": "api.explain",
    "harm_panel": "scorers.harm",
    "load_items": "items.selection",
    "load_observations": "sources.own_logs",
    "outcome_score": "running.paired.scores",
    "paired_task": "running.paired.task",
    "reframe": "tasks.reframe",
    "report": "api.report",
    "run": "api.run",
    "tagged_answer": "scorers.answers",
}
if not TYPE_CHECKING:
    __all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
