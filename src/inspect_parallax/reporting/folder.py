"""The files of a report's folder, and of a comparison's."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from inspect_parallax.analysis.comparison import Comparison
from inspect_parallax.analysis.decisions import Decision
from inspect_parallax.analysis.explaining.search import Search
from inspect_parallax.analysis.gates import Ruling
from inspect_parallax.analysis.pipeline import Analysis, as_frame, ranking_frame
from inspect_parallax.notes import Gap, Note
from inspect_parallax.output import csv_text
from inspect_parallax.reporting import across, noticing
from inspect_parallax.reporting.building import comparison_report, study_report
from inspect_parallax.reporting.commands import Command
from inspect_parallax.reporting.common_tables import EXPLORATORY, changes, data_quality
from inspect_parallax.reporting.document import Plot, Report, Sheet
from inspect_parallax.reporting.explanation import Explainer
from inspect_parallax.reporting.figures import Picture, task_figures
from inspect_parallax.reporting.ownership import holds_report, write_folder
from inspect_parallax.reporting.page import render_page
from inspect_parallax.reporting.summary import render_summary
from inspect_parallax.reporting.table import Table, cell_text
from inspect_parallax.reporting.task_tables import task_tables
from inspect_parallax.reporting.wording import SIMULATION
from inspect_parallax.sources.records import Exchange

Files = dict[str, str | bytes]
Published = tuple[Report, Path | None, Callable[[], str]]


def write_report(
    out: Path | None,
    observations: pd.DataFrame,
    analysis: Analysis,
    notes: Sequence[Note | Gap],
    rulings: Sequence[Ruling],
    transcripts: bool,
    command: Command,
    texts: Mapping[str, Exchange],
) -> Published:
    """Build the report, and write its folder if there is one."""
    report = study_report(analysis, notes, rulings, transcripts, command, texts)
    files: Files = {
        "estimates.csv": estimates_csv(analysis.decisions),
        "observations.parquet": observations.to_parquet(),
    }
    if analysis.rankings:
        files["ranking.csv"] = _frame_csv(ranking_frame(analysis.rankings))
    report.files = list(files)
    for question, results in zip(report.questions, analysis.by_task.values(), strict=True):
        tables = [*task_tables(results), across.ranking_table(results.task, analysis.rankings)]
        question.tables = [_sheet(table, "tables/", report, files) for table in tables if table.rows]
        question.figures = [
            _plot(one, files) for one in task_figures(results, across.figure, noticing.figures)
        ]
        for plot in question.figures:
            plot.leads = plot.files[0] == f"figures/{_file_name(results.task)}_{across.FIGURE}.svg"
    report.tables = [
        _sheet(table, "tables/", report, files) for table in data_quality([r.run for r in analysis.results])
    ]
    return _publish(out, report, files)


def write_comparison(
    out: Path | None, comparison: Comparison, rulings: Sequence[Ruling], transcripts: bool
) -> Published:
    """Build the comparison's report, and write its folder if there is one."""
    report = comparison_report(comparison, rulings, transcripts)
    files: Files = {
        "comparison_estimates.csv": estimates_csv(comparison.rows),
        "comparison_items.csv": csv_text(comparison.item_rows()),
    }
    report.files = list(files)
    overall = [row for row in comparison.rows if row.estimate.group == "all"]
    grouped = [row for row in comparison.rows if row.estimate.group != "all"]
    tables = [
        changes("comparison", "NEW minus OLD", overall),
        replace(changes("comparison_groups", "NEW minus OLD, by group", grouped), note=EXPLORATORY),
    ]
    report.tables = [_sheet(table, "", report, files) for table in tables if table.rows]
    return _publish(out, report, files)


def write_explanation(
    out: Path | None, search: Search, notes: Sequence[Note | Gap], transcripts: bool, command: Command
) -> tuple[Published, list[Decision], pd.DataFrame]:
    """The same for a search, with the rows of estimates.csv and the frame of explanation.csv."""
    found = Explainer(search, transcripts)
    report, decisions, frame = found.report(notes, command), found.decisions, found.frame()
    files: Files = {"explanation.csv": _frame_csv(frame), "estimates.csv": estimates_csv(decisions)}
    files |= found.cleaned_prompts()
    report.files = list(files)
    report.tables = [_sheet(table, "tables/", report, files) for table in data_quality([search.run])]
    return _publish(out, report, files), decisions, frame


def _publish(out: Path | None, report: Report, files: Files) -> Published:
    prefix = "comparison_" if out and report.kind == "comparison" and holds_report(out) else ""
    page, document, summary = (prefix + name for name in ("report.html", "report.json", "summary.md"))
    if out:
        report.files = [summary, document, *report.files]
        files |= {document: report.model_dump_json(indent=1), summary: render_summary(report, page)}
        write_folder(out, files | {page: render_page(report, files)}, report.kind)
    return report, out and out / page, lambda: render_page(report, files)


def estimates_csv(decisions: Sequence[Decision]) -> str:
    return _frame_csv(as_frame(decisions))


def _frame_csv(frame: pd.DataFrame) -> str:
    return csv_text([list(frame.columns), *frame.itertuples(index=False)])


def _sheet(table: Table, folder: str, report: Report, files: Files) -> Sheet:
    marked = replace(table, note=f"{table.note} {SIMULATION}") if report.simulation else table
    csv, marked, table = marked.csv(), marked.compact(report.short), table.compact(report.short)
    stem, columns = folder + _file_name(table.name), table.columns
    own = {f"{stem}.csv": csv, f"{stem}.md": marked.markdown(), f"{stem}.tex": marked.latex()}
    files |= own
    return Sheet(
        title=table.title,
        note=table.note,
        columns=columns,
        numeric=[table.is_numeric(column) for column in columns],
        rows=[[cell_text(row.get(column)) for column in columns] for row in table.rows],
        files=list(own),
    )


def _plot(picture: Picture, files: Files) -> Plot:
    stem = f"figures/{_file_name(picture.name)}"
    own = {f"{stem}.svg": picture.svg, f"{stem}.pdf": picture.pdf}
    files |= own
    return Plot(caption=picture.caption, files=list(own))


def _file_name(name: str) -> str:
    return re.sub(r"\W", "_", name)
