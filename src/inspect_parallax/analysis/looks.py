"""The analysis at one look of a run that stops by itself. It is the report's own, on the replies so far."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from inspect_parallax.analysis.pipeline import result_of
from inspect_parallax.analysis.questions import Question, open_questions
from inspect_parallax.analysis.rules import Rule
from inspect_parallax.analysis.runs import split_runs


def questions(observations: pd.DataFrame, rules: Sequence[Rule], margin: float) -> list[Question]:
    """The rules on one task and model, or without any, each judge's headline."""
    breakdowns = any("group" in rule.selectors for rule in rules)
    runs = [replace(run, breakdowns=breakdowns) for run in split_runs(observations, margin=margin)]
    return open_questions([decision for run in runs for decision in result_of(run).decisions], rules)
