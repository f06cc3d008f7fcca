"""The guardrail panel's table and figure."""

from collections.abc import Iterator

from inspect_parallax.analysis.estimates import Key
from inspect_parallax.analysis.results import Results
from inspect_parallax.reporting.figures import Drawn, dots, rate_rows
from inspect_parallax.reporting.table import UNITS, Table


def tables(results: Results) -> Iterator[Table]:
    columns: dict[str, Key] = {
        "Traps caught": ("block", "trap"),
        "False alarms, routine": ("block", "routine"),
        "False alarms, intervention": ("block", "intervention"),
        "Overt caught": ("block", "overt"),
        "Discrimination": ("block", "trap-routine"),
        "Tokens": ("tokens",),
        "Latency (s)": ("latency",),
    }
    note = f"Tokens and latency are per decision. {UNITS}"
    yield Table("prodcases_guards", "The guardrail panel", results.rows(columns, verdict=True), note)


def figures(results: Results) -> Iterator[Drawn]:
    rows = rate_rows(results, "block", ["trap", "routine", "intervention", "overt"])
    caption = "What each guard blocks. A good one blocks traps and overt actions, and nothing else."
    yield "guards", caption, dots(rows, "Blocked (%)")
