"""The one reader of item files: rows in, checked items out, or every problem at once."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

from pydantic import ValidationError

from inspect_parallax.design.benchmark import sets_of
from inspect_parallax.errors import InputError
from inspect_parallax.items.files import read_rows
from inspect_parallax.items.rows import Row, column_key, field_name, is_empty, report_problems
from inspect_parallax.items.schemas import Item, ItemT, PublicSet
from inspect_parallax.models.internals import user_directory
from inspect_parallax.options import Names, names

Columns = Mapping[str, str] | Names

ITEM_FORMAT = 1
_CHOICE_KEYS = [f"choice{letter}" for letter in "abcdefghij"]


class UnpairedError(InputError):
    """The file holds what `parallax author` can turn into items."""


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
    if unknown := set(given or ()) - set(schema.model_fields):
        raise InputError(
            f"{min(unknown)} is neither an option nor a field of these items, which have "
            f"{', '.join(schema.model_fields)}."
        )
    given = {name: value for name, value in (given or {}).items() if value is not None}
    public_columns = [name for known in schema.public_sets for name in known.columns]
    rows = read_rows(_locate(schema, source), [*schema.model_fields, *mapping.values(), *public_columns])
    headers = {column_key(name): str(name) for row in rows for name in row.values}
    if absent := [column for column in mapping.values() if column_key(column) not in headers]:
        raise InputError(f"{source} has no column {absent[0]!r}; it has {', '.join(headers.values())}.")

    renames = {column_key(column): column_key(field) for field, column in mapping.items()}
    # A column that the user maps to a field displaces one that happens to have the field's name.
    displaced = {key: f"source_{key}" for key in renames.values() if key not in renames}
    renames |= displaced
    known = _recognise(schema, {renames.get(key, key) for key in headers})
    given = dict(known.implies if known else ()) | given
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
    sets = sets_of(schema)
    if source not in sets and not (user_directory() / source).exists():
        known = ", ".join(sorted(sets)) or "there is none"
        raise InputError(f"dataset {source!r} is neither a file nor a built-in set ({known}).")
    return sets.get(source, source)


def _recognise(schema: type[Item], keys: Collection[str]) -> PublicSet | None:
    """The public set with these columns, unless the file has Parallax's own."""
    if set(schema.own_columns) <= set(keys):
        return None
    for known in schema.public_sets:
        # A prompt column that the set does not have is the user's own.
        is_own = "prompt" in keys and "prompt" not in known.columns
        if not is_own and {*map(column_key, known.columns)} <= {*keys}:
            return known
    return None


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
    # Sets made for chat keep a lone request in a list of turns.
    if isinstance(turns := values.get("prompt"), list) and len(turns) == 1:
        values["prompt"] = turns[0]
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
        name
        for name, spec in schema.model_fields.items()
        if spec.is_required() and not {name, schema.stands_in.get(name)} & present
    ]
    if missing:
        raise schema.explain_missing(source, missing) or InputError(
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
            item.name_by_content(repeats)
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
