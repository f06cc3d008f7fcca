"""Writing a report's folder."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from inspect_parallax.analysis.estimates import Analysis, as_frame
from inspect_parallax.analysis.gates import Decision
from inspect_parallax.analysis.runs import Estimate
from inspect_parallax.analysis.study import Study
from inspect_parallax.design import FORMAT_VERSION
from inspect_parallax.errors import InputError
from inspect_parallax.output import atomic, csv_text
from inspect_parallax.report.benchmark_tables import task_tables
from inspect_parallax.report.common_tables import data_quality
from inspect_parallax.report.figures import task_figures
from inspect_parallax.report.page import render_page
from inspect_parallax.report.table import Table
from inspect_parallax.report.wording import SIMULATION

_INDEX = ".parallax.json"


def write_report(
    out: Path,
    observations: pd.DataFrame,
    analysis: Analysis,
    study: Study,
    notes: Sequence[str],
    decisions: Sequence[Decision],
    transcripts: bool,
) -> None:
    tables = {task: task_tables(task, analysis, study) for task in analysis.tasks}
    figures = {task: task_figures(task, analysis.of_task(task), study.simulation) for task in analysis.tasks}
    quality = list(data_quality(analysis))
    files = {
        "estimates.csv": estimates_csv(analysis.estimates),
        "observations.parquet": observations.to_parquet(),
    }
    files["report.html"] = render_page(
        analysis, tables, figures, quality, notes, decisions, transcripts, study.simulation
    )
    for table in [*quality, *(table for some in tables.values() for table in some)]:
        files |= table_files(table, "tables/", study.simulation)
    for figure in (figure for some in figures.values() for figure in some):
        files |= {
            f"figures/{_file_name(figure.name)}.svg": figure.svg,
            f"figures/{_file_name(figure.name)}.pdf": figure.pdf,
        }
    write_folder(out, files, "report")


def estimates_csv(estimates: Sequence[Estimate]) -> str:
    frame = as_frame(estimates)
    return csv_text([list(frame.columns), *frame.itertuples(index=False)])


def table_files(table: Table, folder: str, simulation: bool) -> dict[str, str]:
    if simulation:
        table = Table(table.name, table.title, table.rows, f"{table.note} {SIMULATION}")
    stem = folder + _file_name(table.name)
    return {f"{stem}.md": table.markdown(), f"{stem}.csv": table.csv(), f"{stem}.tex": table.latex()}


def _file_name(name: str) -> str:
    return re.sub(r"\W", "_", name)


def check_folder(out: Path, names: Iterable[str], kind: str) -> tuple[dict[str, Any], set[str]]:
    """The folder's index and the files of an earlier output, unless one of `names` is someone else's."""
    if out.is_file():
        raise InputError(f"--out must be a folder, and {out} is a file.")
    index = json.loads((out / _INDEX).read_text()) if (out / _INDEX).is_file() else {}
    earlier = {name for name in index.get(kind, []) if (out / name).resolve().is_relative_to(out.resolve())}
    if foreign := [name for name in names if name not in earlier and (out / name).exists()]:
        raise InputError(
            f"{out / foreign[0]} exists and is not from an earlier {kind}; choose another --out."
        )
    return index, earlier


def write_folder(out: Path, files: Mapping[str, str | bytes], kind: str) -> None:
    """Replace all that an earlier output of this kind left here, and nothing else."""
    index, earlier = check_folder(out, files, kind)

    def write(name: str, content: str | bytes) -> None:
        with atomic(out / name) as scratch:
            scratch.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)

    write(_INDEX, json.dumps(index | {"format_version": FORMAT_VERSION, kind: sorted(earlier | set(files))}))
    for name, content in files.items():
        write(name, content)
    for name in earlier - set(files):
        (out / name).unlink(missing_ok=True)
