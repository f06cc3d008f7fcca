"""CSV, TSV and xlsx: finding the table in a grid of cells, as people save it."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import regex

from inspect_parallax.errors import InputError, one_line
from inspect_parallax.items.rows import (
    MAX_FIELD_CHARACTERS,
    Row,
    Rows,
    all_empty,
    check_cells,
    column_key,
    lines_of,
)
from inspect_parallax.options import check_size, open_text

Cells = Sequence[str | None]

# A spreadsheet's own limits.
MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384
_HEADER_SEARCH_ROWS = 50
# A longer cell is not worth comparing with a column's name.
_LONGEST_NAME = 1000
# Formatting can stretch every row of a sheet to its last column, so only this many past the header are read.
_SPARE_COLUMNS = 10
_COMMENT = re.compile(r"#+(\s.*)?")
_CELL_ERRORS = ("#DIV/0!", "#NAME?", "#REF!", "#VALUE!")
# A look-up that found nothing is common in a column of notes, so the others count only in one that is read.
# Excel spells them in the user's language, and LibreOffice numbers some.
_ERROR_IF_READ = regex.compile(r"#(?:N/[ABD]|NV|I/T|Н/Д|[¡¿]?\p{Lu}{3,12}(?:/0)?[!?])|Err:5\d\d")


def _find_header(grid: Iterable[Cells], keys: set[str]) -> tuple[int, int]:
    """How many expected columns the likeliest header row has, and that row's index."""
    best = (0, 0)
    try:
        for index, cells in enumerate(islice(grid, _HEADER_SEARCH_ROWS)):
            names = {column_key(cell) for cell in cells[:MAX_COLUMNS] if cell and len(cell) <= _LONGEST_NAME}
            best = max(best, (len(names & keys), -index))
    except csv.Error:
        pass  # Reading the file for real names the row.
    return best[0], -best[1]


def _no_header(path: Path) -> InputError:
    return InputError(
        f"{path}: none of the first {_HEADER_SEARCH_ROWS} rows is a header with a column that this task "
        "knows. Add one, or map yours with columns=FIELD=COLUMN."
    )


def _bounded(path: Path, grid: Iterable[Sequence[Any]]) -> Iterator[Sequence[Any]]:
    count = 0
    for number, cells in enumerate(grid, start=1):
        if number > MAX_ROWS:
            raise InputError(f"{path} holds more than the limit of {MAX_ROWS:,} rows, counting empty ones.")
        if len(cells) > MAX_COLUMNS:
            raise InputError(f"{path}, row {number}: has more than the limit of {MAX_COLUMNS:,} columns.")
        check_cells(path, count := count + len(cells))
        yield cells


def _table(path: Path, grid: Iterator[Cells], header_index: int, keys: set[str]) -> Iterator[Row]:
    header = [(cell or "").strip() for cell in next(islice(grid, header_index, None))]
    named = [column_key(name) for name in header if name]
    counts = Counter(named)
    if twice := sorted({name for name in header if name and counts[column_key(name)] > 1}):
        raise InputError(f"{path}, row {header_index + 1}: the header repeats {', '.join(twice)}.")
    width = max(index for index, name in enumerate(header) if name) + 1
    longest = 2 * max(map(len, header)) + 20
    for number, cells in enumerate(grid, start=header_index + 2):
        filled = [text for cell in cells if cell and (text := cell.strip())]
        # A table that was copied from Markdown ends in a fence.
        if filled in ([], ["```"]) or (len(filled) == len(named) and _repeats_header(filled, named, longest)):
            continue
        looks_like_comment = len(filled) == 1 and _COMMENT.fullmatch(cells[0] or "")
        # Spreadsheets pad a comment to the full width, and then it can also be a prompt that starts with #.
        if looks_like_comment and (len(cells) < width or named[0].endswith(("id", "index"))):
            continue
        row = Row(f"row {number}", dict(zip(header, cells, strict=False)))
        row.values.pop("", None)
        if looks_like_comment:
            row.problems.append(
                "starts with # and could be a comment or an item; remove it, or add an id column"
            )
        if [text for text in filled if text.startswith(("#", "Err:"))]:
            row.problems += _spreadsheet_errors(row, keys)
        if len(cells) > width and not all_empty(cells[width:]):
            row.problems.append("more cells than the header has columns; quote text that holds the separator")
        yield row


def _repeats_header(filled: Sequence[str], named: Sequence[str], longest: int) -> bool:
    return max(map(len, filled)) <= longest and all(map(str.__eq__, map(column_key, filled), named))


def _spreadsheet_errors(row: Row, keys: set[str]) -> list[str]:
    return [
        f"{name}: holds the spreadsheet error {cell}"
        for name, cell in row.values.items()
        if (shown := str(cell).strip()) in _CELL_ERRORS
        or (_ERROR_IF_READ.fullmatch(shown) and column_key(name) in keys)
    ]


@contextmanager
def _cell_limit() -> Iterator[None]:
    """The csv module has one limit for the whole process. Below it, a long cell is named with its row."""
    earlier = csv.field_size_limit(10 * MAX_FIELD_CHARACTERS)
    try:
        yield
    finally:
        csv.field_size_limit(earlier)


def read_delimited(path: Path, keys: set[str]) -> Rows:
    with open_text(path) as file, _cell_limit():
        start = file.tell()

        def grid(separator: str, strict: bool = False) -> Any:
            file.seek(start)
            return csv.reader(lines_of(path, file), delimiter=separator, skipinitialspace=True, strict=strict)

        if not any(map(str.strip, lines_of(path, file))):
            raise InputError(f"{path} is empty.")
        # A file of one column ties on all separators, and its name decides.
        separators = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
        headers = {separator: _find_header(grid(separator), keys) for separator in separators}
        separator = max(separators, key=lambda candidate: headers[candidate][0])
        matched, header_index = headers[separator]
        if not matched:
            raise _no_header(path)
        reader = grid(separator, strict=True)
        last_good_line = header_index + 1
        try:
            for row in _table(path, _bounded(path, reader), header_index, keys):
                last_good_line = reader.line_num
                yield row
        except csv.Error as error:
            cause = (
                f"a cell is longer than the limit of {MAX_FIELD_CHARACTERS:,} characters, or a quotation "
                "mark is not closed"
                if "field limit" in str(error)
                else f"a quotation mark is not closed, or not doubled inside quoted text ({error})"
            )
            raise InputError(f"{path}, after line {last_good_line}: {cause}.") from error


def read_workbook(path: Path, keys: set[str]) -> Rows:
    from openpyxl import load_workbook
    from openpyxl.cell.read_only import EMPTY_CELL

    def grid(sheet: Any, columns: int | None = None) -> Iterator[Cells]:
        sheet.reset_dimensions()  # Some writers record a wrong size, which would drop rows.
        for cells in _bounded(path, sheet.iter_rows(max_col=columns)):
            # Padding would make a comment look like an item.
            end = max((place for place, cell in enumerate(cells, 1) if cell is not EMPTY_CELL), default=0)
            yield [_shown(cell) for cell in cells[:end]]

    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(entry.file_size for entry in archive.infolist()))
        workbook = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        headers = [(*_find_header(grid(sheet), keys), sheet) for sheet in workbook.worksheets]
        # A sheet of notes may mention one column's name, but not in its first row.
        tables = [
            (index, sheet) for matched, index, sheet in headers if matched > 1 or (matched and not index)
        ]
        tables = tables or [(index, sheet) for matched, index, sheet in headers if matched]
        if not tables:
            raise _no_header(path)
        if len(tables) > 1:
            titles = ", ".join(sheet.title for _, sheet in tables)
            raise InputError(f"{path}: the sheets {titles} all look like the one to read; keep one of them.")
        index, sheet = tables[0]
        width = max(place for place, name in enumerate(next(islice(grid(sheet), index, None)), 1) if name)
        yield from _table(path, grid(sheet, min(width + _SPARE_COLUMNS, MAX_COLUMNS)), index, keys)
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not an xlsx workbook, or is damaged ({one_line(error)}).") from error


def _shown(cell: Any) -> str | None:
    """A cell as text. Leading zeros and percent signs were typed, though the sheet keeps them as a format."""
    if cell.value is None:
        return None
    if type(cell.value) is int and re.fullmatch("0+", cell.number_format or ""):
        return str(cell.value).zfill(len(cell.number_format))
    if type(cell.value) in (int, float) and (cell.number_format or "").endswith("%"):
        return f"{100 * cell.value:.10g}%"
    return str(cell.value).upper() if isinstance(cell.value, bool) else str(cell.value)
