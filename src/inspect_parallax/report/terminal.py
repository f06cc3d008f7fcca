"""Verdicts and tables in the terminal."""

import re
from collections.abc import Sequence

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from inspect_parallax.analysis.estimates import Analysis
from inspect_parallax.analysis.gates import Decision
from inspect_parallax.report.cards import cards
from inspect_parallax.report.table import Table, cell_text
from inspect_parallax.report.wording import effect_line

_COLOURS = {"bad": "bold red", "good": "bold blue", "open": "bold"}


def say(text: str, style: str = "") -> None:
    """Print text as it is: no markup, and no control characters from a user's file or a model."""
    Console().print(Text(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text), style=style), soft_wrap=True)


def print_verdicts(analysis: Analysis) -> None:
    shown = cards(analysis)
    for card, following in zip(shown, [*shown[1:], None], strict=True):
        say(
            "\n" + ", ".join(part for part in (f"{card.run.task}: {card.run.model}", card.qualifier) if part),
            "underline",
        )
        say(
            f"  {card.words}"
            + (f" ({card.verdict})" if card.verdict not in ("", card.words.lower()) else ""),
            _COLOURS[card.tone],
        )
        for line in filter(None, (card.effect, card.rates)):
            say(f"  {line}")
        for note in card.notes:
            say(f"  - {note}")
        if card.run.key in analysis.judge_findings and (
            following is None or following.run.key != card.run.key
        ):
            say(f"\n{analysis.judge_findings[card.run.key][1]}", "bold")


def print_decisions(decisions: Sequence[Decision]) -> None:
    for decision in decisions:
        run, passed = decision.estimate.run, decision.outcome == "passed"
        subject = ", ".join(part for part in (run.name, run.judge) if part)
        say(
            f"\n{'PASS' if passed else 'FAIL'} {decision.rule.text}: {subject}",
            _COLOURS["good" if passed else "bad"],
        )
        say(f"  {effect_line(decision.estimate)}\n  {decision.reason}")
        for note in decision.estimate.notes:
            say(f"  - {note}")


def print_table(table: Table) -> None:
    grid = rich.table.Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for column in table.columns:
        grid.add_column(
            Text(column), justify="right" if table.is_numeric(column) else "left", overflow="fold"
        )
    for row in table.rows:
        grid.add_row(*(Text(cell_text(row.get(column))) for column in table.columns))
    say(f"\n{table.title}", "bold")
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(grid)
    say(table.note)
