"""Rows that share an id: repeats of one item, or different things that must not be averaged."""

from collections.abc import Sequence

from inspect_parallax.errors import InputError
from inspect_parallax.items.rows import column_key
from inspect_parallax.notes import Notes
from inspect_parallax.notes.on_sources import OnScores
from inspect_parallax.plurals import counted
from inspect_parallax.sources.records import Record, as_text

_COUNTERS = ("epoch", "repeat", "repetition", "trial")
_AXES = ("model", "context", "filter")
_MOST_LISTED = 6


def check_repeats(
    path: str,
    cells: Sequence[Sequence[Record]],
    columns: Sequence[str],
    outcomes: Sequence[str],
    is_grid: bool,
    notes: Notes,
) -> None:
    """Refuse an id that stands twice in a cell, unless a column counts the repeats."""
    if not (again := [(record, cell) for cell in cells for record in cell if record.epoch == 2]):
        return
    skipped = set(map(column_key, outcomes))
    telling = _telling_apart(cells, [name for name in columns if column_key(name) not in skipped])
    if telling and all(column_key(name) in _COUNTERS for name in telling):
        notes.append(OnScores.REPEATS(file=path.rpartition("/")[2], column=next(iter(telling))))
        return
    second, cell = again[0]
    first = next(record for record in cell if record.id == second.id)
    advice = "If they are repeats of one item, add --repeats; otherwise name a unique column with --id."
    if telling := {name: values for name, values in telling.items() if column_key(name) not in _COUNTERS}:
        listed = " and ".join(f"{name} ({', '.join(v[:_MOST_LISTED])})" for name, v in telling.items())
        kept = " ".join(f"--where '{name}={values[0]}'" for name, values in telling.items())
        other = f"name it with --context-column {next(iter(telling))}" if is_grid else "use `parallax report`"
        advice = f"They differ in {listed}. Keep one with {kept}, or to set them against each other, {other}."
    raise InputError(
        f"{path} has {counted(len(again), 'id')} more than once, such as {first.id!r} in {first.place} "
        f"and {second.place}. {advice}"
    )


def _telling_apart(cells: Sequence[Sequence[Record]], columns: Sequence[str]) -> dict[str, list[str]]:
    """The fewest columns that sort such rows into kinds, each with its values."""
    records = [record for cell in cells for record in cell]
    owners = [(at, record.id) for at, cell in enumerate(cells) for record in cell]
    most = max(record.epoch for record in records)
    values = {name: [as_text(record.fields.get(name))[:60] for record in records] for name in columns}
    # A time or a row's number differs too, but has a value for each row, and not for each kind.
    few = min(2 * most, len(records) - 1)
    kinds = {
        name: its
        for name, its in values.items()
        if 1 < len(set(its)) <= (len(its) if column_key(name) in _AXES else few)
    }

    def distinct(names: Sequence[str]) -> int:
        return len(set(zip(owners, *(kinds[name] for name in names), strict=True)))

    chosen = sorted(kinds, key=lambda name: -distinct([name]))
    # Another score tells some rows apart by chance, but not most.
    if (reached := distinct(chosen)) < len(records):
        chosen = [
            name for name in chosen if distinct([name]) >= 0.9 * len(set(owners)) * len(set(kinds[name]))
        ]
        reached = distinct(chosen)
    for name in reversed(chosen[:]):
        if distinct(rest := [other for other in chosen if other != name]) == reached:
            chosen = rest
    return {name: list(dict.fromkeys(kinds[name])) for name in chosen}
