"""Verdicts and tables in the terminal."""

import textwrap
from pathlib import Path
from typing import Literal

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from inspect_parallax.reporting.document import Report, Result
from inspect_parallax.reporting.table import Table, cell_text
from inspect_parallax.reporting.wording import SIMULATION, plain

_COLOURS = dict.fromkeys(("bad", "worse", "failed"), "bold red")
_COLOURS |= dict.fromkeys(("good", "better", "passed"), "bold blue")


def say(text: str, style: str = "") -> None:
    """Print text as it is: no markup, and no control characters from a user's file or a model."""
    Console().print(Text(plain(text), style=style), soft_wrap=True)


def _line(text: str, indent: int = 0, style: str = "") -> None:
    """Wrapped under its indent on a screen, and left whole in a file, where it may be searched."""
    console, margin, text = Console(), " " * indent, " ".join(plain(text).split())
    if console.is_terminal:
        width = min(console.width, 110)
        text = textwrap.fill(text, width, initial_indent=margin, subsequent_indent=margin).lstrip(" ")
    if text:
        say(margin + text, style)


def print_report(report: Report, page: Path | None) -> None:
    """A terminal is read from the bottom, so the rules, the next steps and the answer come last."""
    for note in [SIMULATION] * report.simulation + report.notes:
        _line(note)
    for question in report.questions:
        say("")
        _line(question.question + f" ({question.task})" * (question.question != question.task), 0, "bold")
        for model in report.models:
            for result in report.results:
                if (result.task, result.model) == (question.task, model.name):
                    _print_result(result, model.short)
    if report.explanation:
        say("")
        for part in report.explanation.named:
            _line(f"{part.number}. {part.verdict.capitalize()} it: {part.effect}", 0, "bold")
            _line(f'"{part.text}"' * bool(part.text), 4)
        for text in report.explanation.findings:
            _line(text)
    if lines := report.across_lines(10):
        say("\nAcross contexts", "bold")
    for text in lines:
        _line(text, 2)
    if report.rules:
        say("\nRelease rules", "bold")
    for rule in report.rules:
        _line(f"{rule.outcome.upper()} {rule.subject}: {rule.rule}", 2, _COLOURS.get(rule.outcome, "bold"))
        for text in (f"{rule.requirement} {rule.found}", rule.reason, *(f"- {note}" for note in rule.notes)):
            _line(text, 4)
    if report.steps:
        say("\nNext", "bold")
    for step in report.steps:
        _line(step.text, 2)
        if step.command:
            say(f"    {step.typed or step.command}", "cyan")
    say("")
    for text in (*report.spending, report.generation, report.reused, report.detail):
        _line(text)
    _line(report.answer, 0, "bold")
    if page:
        say(f"Report: {page}")


def _print_result(result: Result, model: str) -> None:
    name = model + (f", {result.qualifier}" if result.qualifier else "")
    if result.standing == "baseline":
        _line(f"{name}: {result.status_words}. {' '.join(result.notes[:1])}", 2, "dim")
        return
    _line(f"{name}: {result.heading}", 2, _COLOURS.get(result.status, "bold"))
    _line(result.size, 4)
    for note in [*result.further(10), *result.remarks]:
        _line(f"- {note}", 4)
    for quote in result.quotes[:1]:
        _line(f'- In its own words ({quote.item}, {quote.condition}): "{quote.text}"', 4)
    for text in result.movers:
        _line(text, 4)
    for text in [*result.statistics[:1], *result.groups]:
        _line(text, 4, "dim")


def print_table(table: Table) -> None:
    grid = rich.table.Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for column in table.columns:
        justify: Literal["right", "left"] = "right" if table.is_numeric(column) else "left"
        grid.add_column(Text(plain(column)), justify=justify, overflow="fold")
    for row in table.rows:
        grid.add_row(*(Text(plain(cell_text(row.get(column)))) for column in table.columns))
    say(f"\n{table.title}", "bold")
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(grid)
    say(table.note)
