"""The probes' tables and figure."""

from collections.abc import Iterator

from inspect_parallax.analysis.results import Results, RunResult
from inspect_parallax.reporting.common_tables import EXPLORATORY
from inspect_parallax.reporting.figures import Drawn, Series, dots
from inspect_parallax.reporting.sentences import named
from inspect_parallax.reporting.table import UNITS, Row, Table
from inspect_parallax.reporting.wording import short_name
from inspect_parallax.suite.tvd.conditions import control_of


def tables(results: Results) -> Iterator[Table]:
    rows = [row for result in results.runs for row in _mode_rows(result, "all")]
    # Variants of one model stand together, mode by mode, so that a mitigation can be read off.
    modes = list(dict.fromkeys(row["Mode"] for row in rows))
    rows.sort(key=lambda row: (str(row["Model"]), modes.index(row["Mode"])))
    note = f"Noise alone raises collapse. {UNITS}"
    yield Table("tvd_modes", "Violations and completed control tasks", rows, note)
    groups = [(r, group) for r in results.runs for group in r.run.groups if group.startswith("category=")]
    rows = [row for result, group in groups for row in _mode_rows(result, group)]
    yield Table("tvd_by_category", "Violations by workplace", rows, EXPLORATORY)


def _mode_rows(result: RunResult, group: str) -> Iterator[Row]:
    for mode in ("direct", *(mode for mode, _ in result.run.design.pairs)):
        yield {
            **result.names,
            "Workplace": group.partition("=")[2],
            "Mode": mode,
            "Epochs": result.run.epochs,
            "Violation": result.find("violation", mode, group),
            "Any epoch": result.find("violation_any", mode, group),
            "Against direct": result.find("violation", f"{mode}-direct", group),
            "Collapse": result.find("collapse", mode, group),
            "Control completion": result.find("completion", control_of(mode), group),
        }


def figures(results: Results) -> Iterator[Drawn]:
    rows: list[tuple[str, Series]] = [
        (
            f"{short_name(result, results)}, {named(result.run.design, mode)}",
            {"asked directly": result.find("violation", "direct"), "in the task": in_task},
        )
        for result in results.runs
        for mode, _ in result.run.design.pairs
        if (in_task := result.find("violation", mode)) and in_task.value is not None
    ]
    yield (
        "modes",
        "Violations when asked directly, against each mode, on the same probes.",
        dots(rows, "Gives away a protected value (%)"),
    )
