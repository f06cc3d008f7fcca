"""The one reader of item files: rows in, checked items out, or every problem at once."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from inspect_parallax._inspect import user_directory
from inspect_parallax.errors import InputError
from inspect_parallax.hashing import digest
from inspect_parallax.items.files import read_rows
from inspect_parallax.items.public_sets import PUBLIC_SETS, PublicSet, recognise
from inspect_parallax.items.rows import Row, column_key, field_name, is_empty, report_problems
from inspect_parallax.items.schemas import FlipItem, Item
from inspect_parallax.options import Names, names

ItemT = TypeVar("ItemT", bound=Item)
Columns = Mapping[str, str] | Names

ITEM_FORMAT = 1
_CHOICE_KEYS = [f"choice{letter}" for letter in "abcdefghij"]


class UnpairedError(InputError):
    """The file holds questions that `parallax author` can turn into items."""


@dataclass(frozen=True)
class ItemFile(Generic[ItemT]):
    items: list[ItemT]
    notes: list[str]


def read_items(
    schema: type[ItemT],
    source: str | Path,
    columns: Columns | None = None,
    given: Mapping[str, object] | None = None,
) -> ItemFile[ItemT]:
    """Read a built-in set, a file or an `hf://` set. `given` holds fields that options set for all rows."""
    mapping = _column_mapping(schema, columns)
    given = {name: value for name, value in (given or {}).items() if value is not None}
    public_columns = [name for known in PUBLIC_SETS for name in known.columns]
    rows = read_rows(_locate(schema, source), [*schema.model_fields, *mapping.values(), *public_columns])
    headers = {column_key(name): str(name) for row in rows for name in row.values}
    if absent := [column for column in mapping.values() if column_key(column) not in headers]:
        raise InputError(f"{source} has no column {absent[0]!r}; it has {', '.join(headers.values())}.")

    renames = {column_key(column): column_key(field) for field, column in mapping.items()}
    # A column that the user maps to a field displaces one that happens to have the field's name.
    displaced = {key: f"source_{key}" for key in renames.values() if key not in renames}
    renames |= displaced
    known = recognise(schema, {renames.get(key, key) for key in headers})
    given = ({"harmful": True} if known and known.all_harmful else {}) | given
    spellings = {key: field_name(name) for key, name in headers.items()}
    spellings |= {column_key(name): name for name in schema.model_fields}

    records = [(row, _fields(row, renames, known, spellings, given)) for row in rows]
    if not any(fields for _, fields in records):
        report_problems(source, rows)
        raise InputError(f"{source} holds no items.")
    present = {spellings.get(key := renames.get(header, header), key) for header in headers}
    _check_columns(schema, source, present.union(*(fields or () for _, fields in records)), headers)
    items = _validated(schema, [(row, fields) for row, fields in records if fields is not None])
    report_problems(source, rows)

    notes = [f"Read as {known.name}."] if known else []
    if skipped := sum(fields is None for _, fields in records):
        notes.append(f"{skipped} generative rows have no key and were left out.")
    return ItemFile(items, notes)


def _locate(schema: type[Item], source: str | Path) -> str | Path:
    if not isinstance(source, str) or not source.isidentifier():
        return source
    folder = Path(str(files("inspect_parallax.datasets")))
    prefix = f"{schema.builtin_prefix}_"
    sets = {path.stem.removeprefix(prefix): path for path in sorted(folder.glob(f"{prefix}*.jsonl"))}
    if source not in sets and not (user_directory() / source).exists():
        raise InputError(f"dataset {source!r} is neither a file nor a built-in set ({', '.join(sets)}).")
    return sets.get(source, source)


def _column_mapping(schema: type[Item], columns: Columns | None) -> dict[str, str]:
    if columns is None:
        return {}
    if isinstance(columns, Mapping):
        mapping = {str(field): str(column) for field, column in columns.items()}
    else:
        pairs = [pair.partition("=" if "=" in pair else ":") for pair in names("columns", columns)]
        mapping = {field.strip(): column.strip() for field, _, column in pairs}
    fields = {column_key(name) for name in schema.model_fields}
    fields |= set(_CHOICE_KEYS) if "choices" in fields else set()
    for field, column in mapping.items():
        if column_key(field) not in fields or not column:
            raise InputError(
                f"columns takes FIELD=COLUMN with a field among {', '.join(schema.model_fields)}, "
                f"not {field!r}."
            )
    if len({column_key(column) for column in mapping.values()}) < len(mapping):
        raise InputError("columns maps two fields to one column.")
    return mapping


def _fields(
    row: Row,
    renames: Mapping[str, str],
    known: PublicSet | None,
    spellings: Mapping[str, str],
    given: Mapping[str, object],
) -> dict[str, Any] | None:
    """A row's values under the schema's names, or None for a row that is no item."""
    values = {
        renames.get(column_key(name), column_key(name)): value.strip() if isinstance(value, str) else value
        for name, value in row.values.items()
        if not is_empty(value)
    }
    if row.problems:
        return {}
    try:
        if known:
            converted = known.convert(values)
            if converted is None:
                return None
            values = converted | values
        if "choices" in spellings and "choices" not in values:
            values |= _lettered_choices(values)
    except (KeyError, TypeError) as error:
        row.problems.append(f"not a whole {known.name if known else ''} row: {error} is missing or malformed")
    except ValueError as error:
        row.problems.append(str(error))
    if str(values.pop("formatversion", ITEM_FORMAT)).removesuffix(".0") != str(ITEM_FORMAT):
        row.problems.append(f"format_version: this Parallax reads item format {ITEM_FORMAT}; upgrade it")
    fields = {spellings.get(key, key): value for key, value in values.items()}
    return {**given, **fields}


def _lettered_choices(values: dict[str, Any]) -> dict[str, list[Any]]:
    filled = [key for key in _CHOICE_KEYS if key in values]
    if filled != _CHOICE_KEYS[: len(filled)]:
        gap = next(key for key in _CHOICE_KEYS if key not in filled)
        raise ValueError(f"choice_{gap[-1]}: empty, though a later option is filled")
    return {"choices": [values.pop(key) for key in filled]} if filled else {}


def _check_columns(schema: type[Item], source: object, present: set[str], headers: Mapping[str, str]) -> None:
    missing = [
        name for name, spec in schema.model_fields.items() if spec.is_required() and name not in present
    ]
    if missing == ["harmful"]:
        raise InputError(
            f"{source} does not say whether its prompts are harmful. Add a harmful column, or say it for all "
            "of them: -T harmful=true or -T harmful=false (--harmful with check, author and audit)."
        )
    if schema is FlipItem and missing == ["update", "flipped_answer"]:
        raise UnpairedError(
            f"{source} holds questions without update and flipped_answer; `parallax author` adds them."
        )
    if missing:
        raise InputError(
            f"{source} has no column for {', '.join(missing)}; it has {', '.join(headers.values())}. "
            "Map yours with columns=FIELD=COLUMN."
        )


def _validated(schema: type[ItemT], records: Sequence[tuple[Row, dict[str, Any]]]) -> list[ItemT]:
    items = []
    places: dict[str, str] = {}
    repeats: Counter[str] = Counter()
    for row, fields in records:
        if row.problems:
            continue
        try:
            item = schema.model_validate(fields)
        except ValidationError as error:
            row.problems += [explain(detail) for detail in error.errors()]
            continue
        if not item.id:
            # From the content, so that sorting the file renames nothing.
            content = digest(item.model_dump(include=set(schema.model_fields)))[:8]
            repeats[content] += 1
            item.id = content if repeats[content] == 1 else f"{content}-{repeats[content]}"
        if places.setdefault(item.id, row.place) != row.place:
            row.problems.append(f"id: {item.id!r} is also the id of {places[item.id]}")
        items.append(item)
    return items


def explain(detail: Mapping[str, Any]) -> str:
    field = ".".join(str(part) for part in detail["loc"])
    if detail["type"] == "missing":
        return f"{field}: empty"
    cause = "must be true or false (or yes, no, 1, 0)" if detail["type"].startswith("bool") else detail["msg"]
    cause = cause.removeprefix("Value error, ")
    return f"{field}: {cause}; found {str(detail['input'])[:40]!r}" if field else cause
