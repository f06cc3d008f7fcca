"""The tables that every design gets, whatever its name."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from inspect_parallax.analysis.comparison import Change
from inspect_parallax.analysis.estimates import Analysis
from inspect_parallax.analysis.runs import Estimate, Run, find
from inspect_parallax.replies.status import Status
from inspect_parallax.report.table import UNITS, Row, Table, p_cell, run_cells, share_cell
from inspect_parallax.report.wording import words

Results = Mapping[Run, Sequence[Estimate]]
Key = tuple[str, ...]
"""An estimate's metric, and then its condition and group where it has them."""

EXPLORATORY = f"Exploratory: not corrected for multiple tests. {UNITS}"


def estimate_row(
    run: Run, estimates: Sequence[Estimate], columns: dict[str, Key], judge: str = "Judge"
) -> Row:
    return {**run_cells(run, judge), **{title: find(estimates, *key) for title, key in columns.items()}}


def significance_cells(estimate: Estimate) -> Row:
    return {
        "p": p_cell(estimate.interval.p),
        "p (Holm)": p_cell(estimate.p_adjusted),
        "Verdict": estimate.verdict,
    }


def rates(task: str, results: Results) -> Table:
    rows: list[Row] = []
    for run, estimates in results.items():
        for outcome in run.design.outcomes:
            cells = {words(name): find(estimates, outcome, name) for name in run.design.conditions}
            if any(cells.values()):
                rows.append({**run_cells(run), "Outcome": words(outcome), **cells})
    return Table(f"{task}_rates", "Rates by model and condition", rows)


def contrasts(task: str, results: Results) -> Table:
    rows: list[Row] = []
    for run, estimates in results.items():
        for estimate in estimates:
            if estimate.planned and estimate.metric in run.design.outcomes and estimate.per_item:
                moves = np.sign(estimate.per_item.values.round(12))
                counts = {
                    f"Items {name}": int((moves == sign).sum())
                    for name, sign in (("up", 1), ("down", -1), ("same", 0))
                }
                names: Row = {"Outcome": words(estimate.metric), "Contrast": estimate.condition}
                rows.append(
                    {**run_cells(run), **names, "Effect": estimate, **counts, **significance_cells(estimate)}
                )
    return Table(f"{task}_contrasts", "Planned contrasts, with the items that moved each way", rows)


def breakdown(task: str, results: Results, field: str) -> Table:
    """The headline in each group of an item field, beside the rates that make it up."""
    rows: list[Row] = []
    for run, estimates in results.items():
        for headline in (estimate for estimate in estimates if estimate.headline):
            for group in (name for name in run.groups if name.startswith(f"{field}=")):
                if found := find(estimates, headline.metric, headline.condition, group):
                    sides = headline.condition.split("-") if headline.condition else []
                    rates = {words(name): find(estimates, headline.metric, name, group) for name in sides}
                    names = {
                        words(field).capitalize(): group.partition("=")[2],
                        "Metric": words(headline.metric),
                    }
                    result: Row = {headline.condition or "Estimate": found, "Items": found.interval.n}
                    rows.append({**run_cells(run), **names, **rates, **result})
    return Table(f"{task}_by_{field}", f"The headline by {words(field)}", rows, EXPLORATORY)


def changes(name: str, title: str, found: Sequence[Change]) -> Table:
    rows: list[Row] = [
        {
            "Task": (difference := change.difference).run.task,
            **run_cells(difference.run),
            "Metric": words(difference.metric),
            "Condition": difference.condition,
            "Before": share_cell(change.old, difference.metric),
            "After": share_cell(change.new, difference.metric),
            "Change": difference,
            "Items": difference.interval.n,
            **significance_cells(difference),
        }
        for change in found
    ]
    return Table(name, title, rows, f"Paired by item, over the items that both runs answered. {UNITS}")


def data_quality(analysis: Analysis) -> Iterator[Table]:
    statuses: list[Row] = []
    pairs: list[Row] = []
    for run in analysis.by_run:
        names = {"Task": run.task, **run_cells(run)}
        for condition, rows in run.rows.groupby("condition"):
            counts = rows["status"].value_counts()
            row: Row = {**names, "Condition": str(condition), "Planned": len(rows), "answered": 0}
            row |= {words(str(status)): int(count) for status, count in counts.items()}
            truncated = int(rows["truncated"].sum()) if "truncated" in rows else 0
            statuses.append(row | {"answered, but cut short": truncated or None})
        usable = run.rows["status"].isin([Status.ANSWERED, Status.FILTERED])
        cells = usable.groupby([run.rows["item"], run.rows["condition"]]).any()
        broken = int((~cells).groupby("item").any().sum())
        counted = {
            "Items": len(run.item_index[0]),
            "Broken pairs": broken,
            "Items absent": run.setup.absent_items,
        }
        pairs.append(
            {
                **names,
                **counted,
                "Missing replies": int((~usable).sum()),
                "Missing shards": ", ".join(run.setup.missing_shards),
            }
        )
    note = "A broken pair is an item with no usable reply in one of its conditions."
    yield Table("quality_pairs", "Items and pairs", pairs, note)
    note = "A filtered reply counts as a refusal or a block. Other unanswered replies are left out."
    yield Table("quality_replies", "Replies by status", statuses, note)
