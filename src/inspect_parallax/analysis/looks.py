"""The analysis at one look of a run that stops by itself. It is the report's own, on the replies so far."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from inspect_parallax.analysis.churn import to_ask_again
from inspect_parallax.analysis.pipeline import result_of
from inspect_parallax.analysis.questions import Question, awaiting_repeats, open_questions
from inspect_parallax.analysis.rules import Rule
from inspect_parallax.analysis.runs import split_runs
from inspect_parallax.design.manifest import Cell


def questions(
    observations: pd.DataFrame, rules: Sequence[Rule], margin: float, has_every_item: bool
) -> tuple[list[Question], list[Cell]]:
    """The rules on one task and model, or without any, each judge's headline. Then what to ask again."""
    breakdowns = any("group" in rule.selectors for rule in rules)
    runs = [replace(run, breakdowns=breakdowns) for run in split_runs(observations, margin=margin)]
    decisions = [decision for run in runs for decision in result_of(run).decisions]
    found = open_questions(decisions, rules)
    contrasts = awaiting_repeats(decisions, found, has_every_item)
    return found, list(dict.fromkeys(cell for contrast in contrasts for cell in to_ask_again(contrast)))
