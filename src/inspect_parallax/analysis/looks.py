"""The analysis at one look of a run that stops by itself. It is the report's own, on the replies so far."""

from collections.abc import Sequence

import pandas as pd

from inspect_parallax.analysis.estimates import estimates_of
from inspect_parallax.analysis.questions import Question, open_questions
from inspect_parallax.analysis.rules import Rule
from inspect_parallax.analysis.runs import split_runs


def questions(observations: pd.DataFrame, rules: Sequence[Rule], margin: float) -> list[Question]:
    """The rules on one task and model, or without any, each judge's headline."""
    runs = split_runs(observations, margin=margin)
    for run in runs:
        run.wants_groups = any("group" in rule.selectors for rule in rules)
        run.estimates = estimates_of(run)
    return open_questions(runs, rules)
