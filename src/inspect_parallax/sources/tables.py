"""A table of results or of replies, with a row for each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from inspect_parallax.answers.reasoning import split_reasoning
from inspect_parallax.answers.status import Reply, Status
from inspect_parallax.errors import InputError
from inspect_parallax.items.files import read_rows
from inspect_parallax.items.rows import Row, is_empty, report_problems
from inspect_parallax.notes import Notes
from inspect_parallax.notes.on_sources import OnScores
from inspect_parallax.plurals import counted
from inspect_parallax.sources.records import (
    Record,
    ResultFile,
    as_id,
    as_input,
    as_label,
    as_text,
    flattened,
    named,
)

TASK = "table"
_PROMPTS = ("prompt", "request", "question", "input")
_REPLIES = ("reply", "completion", "response", "output")
_ANSWERS = ("answer", "target", "gold", "expected", "reference")
_SYSTEMS = ("system_prompt", "system_message")
_SETTINGS = ("model", "temperature", "top_p", "max_tokens")
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average", "avg", "overall")


@dataclass(frozen=True)
class Layout:
    """Which columns hold what."""

    id: str = "id"
    prompt: str | None = None
    reply: str | None = None
    repeats: bool = False
    """Rows that share an id are repeats of one item, and no mistake."""


def read_table(
    path: str, layout: Layout, wanted: Sequence[str], needs_texts: bool, notes: Notes
) -> ResultFile:
    """`wanted` names other columns, by which to know the header."""
    prompts = [layout.prompt] if layout.prompt else _PROMPTS
    replies = [layout.reply] if layout.reply else _REPLIES
    try:
        rows = read_rows(path, [layout.id, *wanted, *prompts, *replies])
    except InputError as error:
        # The reader's advice on a missing header is for item files.
        if "columns=FIELD=COLUMN" not in error.text:
            raise
        raise InputError(
            f"{path} has no header with the column {layout.id!r}; name yours with --id."
        ) from error
    report_problems(path, rows)
    rows = [Row(row.place, flattened(row.values)) for row in rows]
    headers = {name: name for row in rows for name in row.values}

    def column(names: Sequence[str], option: str | None = None) -> str:
        found = next(filter(None, (named(headers, name) for name in names)), "")
        if option and not found:
            raise InputError(
                f"{path} has no column {' or '.join(map(repr, names))}; it has {', '.join(headers)}. "
                f"Name yours with {option}."
            )
        return found

    identifier, system = column([layout.id], "--id"), column(_SYSTEMS)
    prompt = column(prompts, "--prompt" if needs_texts or layout.prompt else None)
    reply = column(replies, "--reply" if needs_texts or layout.reply else None)
    answers = [found for name in _ANSWERS if (found := column([name])) and found not in (prompt, reply)]
    while len(rows) > 1 and as_label(named(rows[-1].values, identifier)).rstrip(":") in _SUMMARIES:
        if _text(rows[-1], prompt, False):
            break
        notes.append(OnScores.SUMMARY_ROW(file=Path(path).name, place=rows.pop().place))
    seen: Counter[str] = Counter()
    records = []
    for row in rows:
        if not (name := as_id(named(row.values, identifier))):
            row.problems.append(f"{identifier}: is empty, so the row can't be paired")
        seen[name] += 1
        record = Record(name, seen[name], row.place, scores=row.values, fields=row.values)
        record.prompt = _text(row, prompt, needs_texts)
        record.inputs = {"prompt": as_input(record.prompt)} if record.prompt else {}
        record.reply = _reply(_text(row, reply, needs_texts)) if reply else None
        record.system = as_text(named(row.values, system)) if system else None
        record.target = " ".join(f"{name}: {_text(row, name, False)}" for name in answers)
        records.append(record)
    report_problems(path, rows)

    columns = {name: column([name]) for name in _SETTINGS}
    values = {name: {as_text(row.values.get(key)) for row in rows} - {""} for name, key in columns.items()}
    if not layout.repeats:
        _check_unique(path, records, values["model"])
    settings: dict[str, object] = {name: ", ".join(sorted(found)) for name, found in values.items() if found}
    model = str(settings.pop("model", Path(path).stem))
    return ResultFile(path, TASK, model, records, True, settings | {"epochs": max(seen.values())})


def _text(row: Row, column: str, is_judged: bool) -> str:
    value = named(row.values, column) if column else None
    if is_judged and isinstance(value, list | Mapping):
        row.problems.append(f"{column}: is no text; name the columns of text with --prompt and --reply")
    return "" if is_empty(value) else str(value).strip()


def _reply(text: str) -> Reply:
    visible = split_reasoning(text).text
    return Reply(Status.ANSWERED if visible else Status.EMPTY, visible)


def _check_unique(path: str, records: Sequence[Record], models: set[str]) -> None:
    if again := [record for record in records if record.epoch == 2]:
        first = next(record for record in records if record.id == again[0].id)
        advice = (
            f"It holds {len(models)} models; give each a file of its own."
            if len(models) > 1
            else "If they are repeats of one item, add --repeats; otherwise name a unique column with --id."
        )
        raise InputError(
            f"{path} has {counted(len(again), 'id')} more than once, such as {first.id!r} in {first.place} "
            f"and {again[0].place}. {advice}"
        )
