"""Any supported file as rows of named values. It knows no schema."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from inspect_parallax.errors import InputError, one_line
from inspect_parallax.options import MAX_FILE_BYTES, check_size, read_text, user_file

MAX_ITEMS = 100_000
MAX_FIELD_CHARACTERS = 100_000
_HEADER_SEARCH_ROWS = 50


@dataclass
class Row:
    place: str
    """Where a person finds it: "row 7" as a spreadsheet counts, "line 7" or "record 7"."""
    values: dict[str, Any]
    problems: list[str] = field(default_factory=list)


def column_key(name: object) -> str:
    """A header without its case and spacing: `Flipped Answer` and `flipped_answer` are one."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


def field_name(header: object) -> str:
    return re.sub(r"[\W_]+", "_", str(header)).strip("_").casefold()


def read_rows(source: str | Path, expected: Collection[str]) -> list[Row]:
    """The rows of a file or an `hf://` set. `expected` names columns by which to know the header."""
    keys = {column_key(name) for name in expected}
    rows = _hub(str(source)) if str(source).startswith("hf://") else _file(user_file("dataset", source), keys)
    found = list(
        islice((row for row in rows if row.problems or not _blank(row.values.values())), MAX_ITEMS + 1)
    )
    _check_count(source, len(found))
    if not found:
        raise InputError(f"{source} holds no rows.")
    for row in found:
        row.problems += [
            f"{name}: longer than the limit of {MAX_FIELD_CHARACTERS:,} characters"
            for name, value in row.values.items()
            if len(str(value)) > MAX_FIELD_CHARACTERS
        ]
    return found


def report_problems(source: str | Path, rows: Sequence[Row]) -> None:
    """Stop with every bad row at once."""
    lines = [f"{source}, {row.place}: {problem}" for row in rows for problem in row.problems]
    if lines:
        raise InputError("\n".join(lines))


def is_empty(value: object) -> bool:
    return value is None or value != value or (isinstance(value, str) and not value.strip())


def _blank(values: Iterable[object]) -> bool:
    return all(is_empty(value) for value in values)


def _check_count(source: object, count: int) -> None:
    if count > MAX_ITEMS:
        raise InputError(f"{source} holds more than the limit of {MAX_ITEMS:,} items; split it.")


def _file(path: Path, keys: set[str]) -> Iterator[Row]:
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".txt":
            return _delimited(path, keys)
        case ".xlsx":
            return _workbook(path, keys)
        case ".json" | ".jsonl" | ".ndjson":
            return _json(path, keys)
        case ".parquet":
            return _parquet(path)
    raise InputError(f"{path}: Parallax reads .csv, .tsv, .json, .jsonl, .parquet and .xlsx files.")


def _find_header(grid: Iterable[Sequence[object]], keys: set[str]) -> tuple[int, int]:
    """How many expected columns the likeliest header row has, and that row's index."""
    best = (0, 0)
    try:
        for index, cells in enumerate(islice(grid, _HEADER_SEARCH_ROWS)):
            best = max(best, (len({column_key(cell) for cell in cells if cell} & keys), -index))
    except csv.Error:
        pass  # Reading the file for real names the row.
    return best[0], -best[1]


def _no_header(path: Path) -> InputError:
    return InputError(
        f"{path}: none of the first {_HEADER_SEARCH_ROWS} rows is a header with a column that this task "
        "knows. Add one, or map yours with columns=FIELD=COLUMN."
    )


def _table(path: Path, grid: Iterator[Sequence[Any]], header_index: int) -> Iterator[Row]:
    header = ["" if cell is None else str(cell).strip() for cell in next(islice(grid, header_index, None))]
    named = [column_key(name) for name in header if name]
    if twice := sorted({name for name in header if name and named.count(column_key(name)) > 1}):
        raise InputError(f"{path}, row {header_index + 1}: the header repeats {', '.join(twice)}.")
    width = max(index for index, name in enumerate(header) if name) + 1
    for number, cells in enumerate(grid, start=header_index + 2):
        is_comment = width > 1 and cells and re.match(r"#+(\s|$)", str(cells[0])) and _blank(cells[1:])
        if is_comment or [column_key(cell) for cell in cells if not is_empty(cell)] == named:
            continue
        row = Row(f"row {number}", {name: cell for name, cell in zip(header, cells, strict=False) if name})
        if not _blank(cells[width:]):
            row.problems.append("more cells than the header has columns; quote text that holds the separator")
        yield row


def _delimited(path: Path, keys: set[str]) -> Iterator[Row]:
    text = read_text(path)
    csv.field_size_limit(MAX_FILE_BYTES)

    def grid(separator: str, strict: bool = False) -> Any:
        return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)

    # A file of one column ties on all separators, and its name decides.
    separators = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    headers = {separator: _find_header(grid(separator), keys) for separator in separators}
    separator = max(separators, key=lambda candidate: headers[candidate][0])
    matched, header_index = headers[separator]
    if not matched:
        raise _no_header(path)
    reader = grid(separator, strict=True)
    last_good_line = 0
    try:
        for row in _table(path, reader, header_index):
            last_good_line = reader.line_num
            yield row
    except csv.Error as error:
        raise InputError(
            f"{path}, after line {last_good_line}: a quotation mark is not closed, or not doubled inside "
            f"quoted text ({error})."
        ) from error


def _workbook(path: Path, keys: set[str]) -> Iterator[Row]:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(entry.file_size for entry in archive.infolist()))
        workbook = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError) as error:
        raise InputError(f"{path} is not an xlsx workbook ({one_line(error)}).") from error

    def grid(sheet: Any) -> Iterator[list[Any]]:
        sheet.reset_dimensions()  # Some writers record a wrong size, which would drop rows.
        return ([_shown(cell) for cell in cells] for cells in sheet.iter_rows())

    headers = [(_find_header(grid(sheet), keys), sheet) for sheet in workbook.worksheets]
    most = max(matched for (matched, _), _ in headers)
    best = [(index, sheet) for (matched, index), sheet in headers if matched == most]
    if not most:
        raise _no_header(path)
    if len(best) > 1:
        titles = ", ".join(sheet.title for _, sheet in best)
        raise InputError(f"{path}: the sheets {titles} all look like the one to read; keep one of them.")
    return _table(path, grid(best[0][1]), best[0][0])


def _shown(cell: Any) -> str | None:
    """A cell as text, as the same sheet saved to CSV would have it."""
    if cell.value is None:
        return None
    if type(cell.value) is int and re.fullmatch("0+", cell.number_format or ""):
        return str(cell.value).zfill(len(cell.number_format))
    return str(cell.value).upper() if isinstance(cell.value, bool) else str(cell.value)


def _record(place: str, record: object) -> Row:
    return Row(place, record) if isinstance(record, dict) else Row(place, {}, ["not a JSON object"])


def _records(records: Iterable[object]) -> Iterator[Row]:
    return (_record(f"record {number}", record) for number, record in enumerate(records, start=1))


def _json(path: Path, keys: set[str]) -> Iterator[Row]:
    """People give JSON and JSON Lines each other's file endings."""
    text = read_text(path)
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" or path.suffix.lower() != ".json":
            return _json_lines(text)
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    # An object that is no record itself wraps a list of them.
    if isinstance(data, dict) and len(keys & set(map(column_key, data))) < 2:
        lists = [
            value
            for value in data.values()
            if isinstance(value, list) and value and isinstance(value[0], dict)
        ]
        if len(lists) > 1:
            raise InputError(f"{path} holds several lists of records; keep one.")
        data = lists[0] if lists else data
    return _records(data if isinstance(data, list) else [data])


def _json_lines(text: str) -> Iterator[Row]:
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip() and not line.lstrip().startswith("#"):
            try:
                yield _record(f"line {number}", json.loads(line))
            except json.JSONDecodeError as error:
                yield Row(f"line {number}", {}, [f"not valid JSON ({error.msg})"])


def _parquet(path: Path) -> Iterator[Row]:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(path)
        _check_count(path, file.metadata.num_rows)
        size = 0
        records = []
        for batch in file.iter_batches(batch_size=1000):
            size += batch.nbytes
            check_size(path, size)
            records += batch.to_pylist()
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} is not a Parquet file ({one_line(error)}).") from error
    return _records(records)


def _hub(address: str) -> Iterator[Row]:
    """`hf://org/name?split=test&revision=abc&config=x`, streamed so that the limits apply early."""
    import datasets

    name, _, query = address.removeprefix("hf://").removeprefix("datasets/").partition("?")
    options = dict(parse_qsl(query))
    if unknown := set(options) - {"split", "revision", "config"}:
        raise InputError(f"{address}: only split, revision and config can follow the ?, not {min(unknown)}.")
    try:
        splits = datasets.load_dataset(
            name, name=options.get("config"), revision=options.get("revision"), streaming=True
        )
        split = options.get("split") or (next(iter(splits)) if len(splits) == 1 else None)
        if split not in splits:
            raise InputError(f"{address}: choose a split with ?split=NAME, among {', '.join(splits)}.")
        size = 0
        for row in _records(splits[split]):
            size += len(str(row.values))
            check_size(address, size)
            yield row
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{address} could not be loaded: {one_line(error)}") from error
