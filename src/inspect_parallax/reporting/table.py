"""A table, and its Markdown, CSV and LaTeX. In each, text stays text."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.output import csv_text
from inspect_parallax.reporting.latex import Column, latex_table
from inspect_parallax.reporting.wording import number, p_text, plain, with_interval

UNITS = "Rates are in percent and differences in points, with 95% intervals over items."


@dataclass(frozen=True)
class Number:
    """A value that is exact in CSV and rounded for reading."""

    value: float | None
    text: str


Cell = Estimate | Number | str | int | None
Row = dict[str, Cell]


def p_cell(p: float | None) -> Number:
    return Number(p, p_text(p))


def share_cell(value: float | None, unit: str = "share", signed: bool = False) -> Number:
    return Number(value, number(value, unit, signed))


def value_cell(estimate: Estimate | None) -> Number | int | None:
    """An estimate without its interval."""
    if estimate is None or estimate.value is None:
        return None
    return (
        round(estimate.value)
        if estimate.unit == "count"
        else share_cell(estimate.value, estimate.unit, estimate.signed)
    )


def cell_text(cell: Cell) -> str:
    if isinstance(cell, Estimate):
        return with_interval(cell)
    return cell.text if isinstance(cell, Number) else "" if cell is None else str(cell)


_MODELS = ("Model", "Model A", "Model B")
_NAMES = ("Task", "Model", "Variant", "Judge", "Guard", "Outcome", "Metric", "Contrast", "Condition")


def as_markdown(text: str) -> str:
    line = " ".join(plain(text).split())
    escaped = re.sub(r"[\\`*|$~]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[])", r"\\\g<0>", line)
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


@dataclass
class Table:
    name: str
    title: str
    rows: Sequence[Mapping[str, Cell]]
    note: str = UNITS

    @property
    def columns(self) -> list[str]:
        """Without the text columns that no row fills, such as Variant. An empty estimate keeps its column."""
        names = dict.fromkeys(name for row in self.rows for name in row)
        return [name for name in names if any(row.get(name) not in (None, "") for row in self.rows)]

    def is_numeric(self, column: str) -> bool:
        return not any(isinstance(row.get(column), str) for row in self.rows)

    def _lines(self, escape: Callable[[str], str]) -> Iterable[list[str]]:
        columns = self.columns
        yield [escape(column) for column in columns]
        for row in self.rows:
            yield [escape(cell_text(row.get(column))) for column in columns]

    def markdown(self) -> str:
        header, *body = self._lines(as_markdown)
        rule = ["---:" if self.is_numeric(column) else "---" for column in self.columns]
        lines = [f"| {' | '.join(cells)} |" for cells in (header, rule, *body)]
        return "\n".join([f"**{as_markdown(self.title)}**", "", *lines, "", as_markdown(self.note), ""])

    def compact(self, short: Callable[[str], str]) -> "Table":
        """For reading: short names of models, and in the note each name that every row has."""
        rows = [dict(row) | {n: short(str(row[n])) for n in _MODELS if row.get(n)} for row in self.rows]
        same = [n for n in _NAMES if n in self.columns and len({row.get(n) for row in rows}) == 1]
        if len(rows) < 2 or len(same) == len(self.columns):
            return replace(self, rows=rows)
        said = "".join(f"{name}: {rows[0][name]}. " for name in same)
        return replace(
            self, rows=[{n: row[n] for n in row if n not in same} for row in rows], note=said + self.note
        )

    def latex(self) -> str:
        columns = [
            Column(name, [cell_text(row.get(name)) for row in self.rows], self.is_numeric(name))
            for name in self.columns
        ]
        return latex_table(self.name, f"{self.title}. {self.note}", columns)

    def csv(self) -> str:
        """Fractions at full precision, with each interval in two columns of its own."""
        columns: dict[str, list[object]] = {}
        for name in self.columns:
            cells = [row.get(name) for row in self.rows]
            columns[name] = [cell.value if isinstance(cell, Estimate | Number) else cell for cell in cells]
            if any(isinstance(cell, Estimate) for cell in cells):
                found = [cell.interval if isinstance(cell, Estimate) else None for cell in cells]
                columns[f"{name} low"] = [interval and interval.low for interval in found]
                columns[f"{name} high"] = [interval and interval.high for interval in found]
        return csv_text([list(columns), *zip(*columns.values(), strict=True)])
