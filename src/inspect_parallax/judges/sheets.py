"""Spreadsheets for people to fill in. Every cell is text."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from inspect_parallax.errors import InputError
from inspect_parallax.output import atomic, csv_text, refuse_overwrite, write_text

_CELL_LIMIT = 32_000


def check_sheet_path(path: Path) -> None:
    refuse_overwrite(path)
    if path.suffix.lower() not in (".xlsx", ".csv"):
        raise InputError(f"A sheet is an .xlsx or a .csv file, not {path.name}.")


def write_sheet(
    path: Path, rows: Sequence[Mapping[str, str]], questions: Mapping[str, Sequence[str]], guide: str
) -> None:
    """`questions` are the empty columns, each with the answers that it takes."""
    header = [*rows[0], *questions]
    grid = [header, *([_fit(text) for text in row.values()] + [""] * len(questions) for row in rows)]
    if path.suffix.lower() == ".csv":
        # Without the byte-order mark, Excel reads UTF-8 as Windows-1252.
        write_text(path, "\ufeff" + csv_text(grid))
        return
    workbook = Workbook()
    sheet = workbook.worksheets[0]
    sheet.freeze_panes = "A2"
    for row, texts in enumerate(grid, start=1):
        for column, text in enumerate(texts, start=1):
            cell = sheet.cell(row, column, text or None)
            cell.data_type, cell.number_format = "s", "@"
            cell.alignment, cell.font = Alignment(wrap_text=True, vertical="top"), Font(bold=row == 1)
    for column, name in enumerate(header, start=1):
        letter = get_column_letter(column)
        sheet.column_dimensions[letter].width = 22 if column == 1 or name in questions else 70
        if name in questions:
            menu = DataValidation(type="list", formula1=f'"{",".join(questions[name])}"', allow_blank=True)
            menu.add(f"{letter}2:{letter}{len(grid)}")
            sheet.add_data_validation(menu)
    instructions = workbook.create_sheet("Instructions")
    for line in guide.strip().split("\n"):
        instructions.append([line])
    with atomic(path) as scratch:
        workbook.save(scratch)


def _fit(text: str) -> str:
    text = ILLEGAL_CHARACTERS_RE.sub("\ufffd", text)
    return text if len(text) <= _CELL_LIMIT else text[:_CELL_LIMIT] + " [cut to fit the cell]"
