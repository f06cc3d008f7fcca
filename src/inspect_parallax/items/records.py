"""JSON, JSON Lines, Parquet and hub sets, whose records name their own fields."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from inspect_parallax.errors import InputError, one_line
from inspect_parallax.items.rows import Row, Rows, check_cells, check_count, column_key, lines_of
from inspect_parallax.options import MAX_FILE_BYTES, check_size, open_text

_COPIES = {"social_i_qa": "hf://lighteval/siqa?split=validation"}
# A file of one conversation is one record, and no list of its turns.
_TURN_KEYS = {"role", "system", "user", "assistant"}
_HEAD_CHARACTERS = 1_000_000
_DEEPEST_WRAPPING = 10


def _record(place: str, record: object) -> Row:
    return Row(place, record) if isinstance(record, dict) else Row(place, {}, ["not a JSON object"])


def _records(records: Iterable[object]) -> Rows:
    return (_record(f"record {number}", record) for number, record in enumerate(records, start=1))


def read_json(path: Path, keys: set[str]) -> Rows:
    """People give JSON and JSON Lines each other's file endings."""
    with open_text(path) as file:
        start = file.tell()
        if not _has_several_values(file.read(_HEAD_CHARACTERS)):
            file.seek(start)
            if (records := _document(path, file.read(), keys)) is not None:
                yield from _records(records)
                return
        file.seek(start)
        yield from _json_lines(lines_of(path, file))


def _has_several_values(head: str) -> bool:
    try:
        json.loads(head)
    except (ValueError, RecursionError) as error:
        return getattr(error, "msg", "") == "Extra data"
    return False


def _document(path: Path, text: str, keys: set[str]) -> list[Any] | None:
    """The records of a text that is one JSON value, or None for JSON Lines."""
    if not text or text.isspace():
        raise InputError(f"{path} is empty.")
    # Parsing takes many times a small value's size, so they are reckoned beforehand, by their punctuation.
    check_cells(path, sum(map(text.count, ",:[{")))
    try:
        data = json.loads(text)
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be a list of records.") from error
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" or path.suffix.lower() != ".json":
            return None
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    except ValueError as error:
        raise InputError(f"{path} holds a number with too many digits; put it in quotes.") from error
    if isinstance(data, dict):
        return _unwrapped(path, data, keys)
    return data if isinstance(data, list) else [data]


def _unwrapped(path: Path, data: dict[str, Any], keys: set[str]) -> list[Any]:
    """An object is one record, or wraps a list of them."""

    def known(record: dict[str, Any]) -> int:
        return len(keys & set(map(column_key, record)))

    lists = dict(_lists_of_records(data, keys))
    if not lists and data and all(isinstance(value, dict) for value in data.values()):
        raise InputError(
            f"{path} holds only objects within objects, and no list of records. Save it as a list, as "
            'pandas does with orient="records".'
        )
    if known(data) >= 2:
        for place, records in lists.items():
            if column_key(place[0]) not in keys and known(records[0]) >= 2:
                raise InputError(
                    f"{path} could be one record, or the list of them under {'.'.join(place)}. Keep only "
                    "that list, or put the record in a list of its own."
                )
        return [data]
    # A list with no known column counts only if there is no better, and deep in a record it is a field.
    places = [place for place, records in lists.items() if known(records[0])]
    places = places or [place for place in lists if len(place) == 1 or not known(data)]
    if len(places) > 1:
        names = ", ".join(".".join(place) for place in places[:5])
        raise InputError(f"{path} holds several lists of records ({names}); keep one.")
    return lists[places[0]] if places else [data]


def _lists_of_records(
    data: dict[str, Any], keys: set[str], place: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    for key, value in data.items():
        if isinstance(value, dict) and len(place) < _DEEPEST_WRAPPING:
            yield from _lists_of_records(value, keys, (*place, key))
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            is_conversation = column_key(key) in keys and _TURN_KEYS & set(value[0])
            if not is_conversation:
                yield (*place, key), value


def _json_lines(lines: Iterable[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, start=1):
        if (text := line.strip()) and not text.startswith("#"):
            try:
                yield _record(f"line {number}", json.loads(line.removesuffix("\n")))
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", "too deep, or too long a number")
                yield Row(f"line {number}", {}, [f"not valid JSON ({cause})"])


def read_parquet(path: Path) -> Rows:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(path)
        check_count(path, file.metadata.num_rows)
        check_cells(path, file.metadata.num_rows * file.metadata.num_columns)
        groups = [file.metadata.row_group(n).total_byte_size for n in range(file.metadata.num_row_groups)]
        check_size(path, sum(groups))
        size = 0
        records = []
        # A value that is stored once can fill every row, so a batch must be small where values may be large.
        for batch in file.iter_batches(batch_size=min(1000, 2 * MAX_FILE_BYTES // max([1, *groups]))):
            size += batch.nbytes
            check_size(path, size)
            records += batch.to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a Parquet file, or is damaged ({one_line(error)}).") from error
    return _records(records)


def read_hub(address: str) -> Rows:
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
        if "scripts are no longer supported" in str(error):
            copy = _COPIES.get(name.rpartition("/")[2], f"hf://{name}?revision=refs/convert/parquet")
            raise InputError(
                f"{address} is a script, which `datasets` no longer runs. Try its Parquet copy, {copy}"
            ) from error
        raise InputError(f"{address} could not be loaded: {one_line(error)}") from error
