"""A table of results or of replies, with a row for each."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from inspect_parallax.answers.reasoning import split_reasoning
from inspect_parallax.answers.status import Reply, Status
from inspect_parallax.errors import InputError
from inspect_parallax.hashing import text_hash
from inspect_parallax.items.files import read_rows
from inspect_parallax.items.rows import Row, column_key, is_empty, report_problems
from inspect_parallax.notes import Notes
from inspect_parallax.notes.on_sources import OnPairing, OnScores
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
from inspect_parallax.sources.repeats import check_repeats
from inspect_parallax.sources.selecting import Where

TASK = "table"
_PROMPTS = ("prompt", "request", "question", "input")
_REPLIES = ("reply", "completion", "response", "output")
_TARGETS = ("target", "gold", "expected", "reference")
_SYSTEMS = ("system_prompt", "system_message")
_SETTINGS = ("temperature", "top_p", "max_tokens")
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average", "avg", "overall")


@dataclass(frozen=True)
class Layout:
    """Which columns hold what."""

    id: str = "id"
    prompt: str | None = None
    reply: str | None = None
    repeats: bool = False
    """Rows that share an id are repeats of one item, and no mistake."""
    model: str | None = None
    context: Sequence[str] = ()
    """These two are for a grid."""


@dataclass(frozen=True)
class _Header:
    path: str
    names: Mapping[str, str]

    def column(self, names: Sequence[str], option: str | None = None) -> str:
        """The first of `names` that it has. With `option`, it must have one."""
        found = next(filter(None, (named(self.names, name) for name in names)), "")
        if option and not found:
            raise InputError(
                f"{self.path} has no column {' or '.join(map(repr, names))}; it has {', '.join(self.names)}. "
                f"Name yours with {option}."
            )
        return found

    def nested(self, names: Collection[str]) -> list[str]:
        return [name for name in self.names if "." in name and column_key(name.rpartition(".")[2]) in names]


def read_table(
    path: str,
    layout: Layout,
    wanted: Sequence[str],
    needs_texts: bool,
    where: Where,
    is_grid: bool,
    notes: Notes,
) -> list[ResultFile]:
    """A grid gives one for each model and context. `wanted` names other columns that are read."""
    prompts = [layout.prompt] if layout.prompt else _PROMPTS
    replies = [layout.reply] if layout.reply else _REPLIES
    rows = _rows(path, layout.id, [*wanted, *where.wanted, *prompts, *replies])
    header = _Header(path, {name: name for row in rows for name in row.values})
    identifier, system = header.column([layout.id], "--id"), header.column(_SYSTEMS)
    prompt = header.column(prompts, "--prompt" if needs_texts or layout.prompt else None)
    reply = header.column(replies, "--reply" if needs_texts or layout.reply else None)
    while len(rows) > 1 and as_label(named(rows[-1].values, identifier)).rstrip(":") in _SUMMARIES:
        if _text(rows[-1], prompt, False):
            break
        notes.append(OnScores.SUMMARY_ROW(file=Path(path).name, place=rows.pop().place))
    if where.wanted:
        rows = list(compress(rows, where.kept(path, [row.values for row in rows])))

    questions = [name for name in header.nested(_PROMPTS) if isinstance(rows[0].values.get(name), str)]
    # A bare `answer` may be the model's, but one that is nested beside a question is its key.
    keys = [key for name in questions if (key := header.column([f"{name.rpartition('.')[0]}.answer"]))]
    targets = [*filter(None, (header.column([name]) for name in _TARGETS)), *header.nested(_TARGETS), *keys]
    answers = [name for name in (header.column(["answer"]), *targets) if name not in ("", prompt, reply)]
    parts = {column_key(name): name for name in (*questions, *targets) if name not in (reply, *wanted)}
    parts |= {"prompt": prompt} if prompt else {}
    model = header.column([layout.model or "model"], layout.model and "--model-column")
    contexts = [header.column([name], "--context-column") for name in layout.context]
    axes = [model, *(contexts or [header.column(["context"])])] if is_grid else []

    cells: defaultdict[tuple[str, ...], list[Record]] = defaultdict(list)
    seen: Counter[tuple[str, ...]] = Counter()
    for row in rows:
        name, cell = as_id(named(row.values, identifier)), tuple(as_text(row.values.get(a)) for a in axes)
        row.problems += [
            f"{column}: is empty, so the row can't be paired"
            for column, value in zip((identifier, *axes), (name, *cell), strict=True)
            if column and not value
        ]
        seen[name, *cell] += 1
        record = Record(name, seen[name, *cell], row.place, scores=row.values, fields=row.values)
        record.prompt = _text(row, prompt, needs_texts) or "".join(
            _text(row, q, False) for q in questions[:1]
        )
        texts = ((part, as_input(row.values.get(column))) for part, column in parts.items())
        record.inputs = {part: text_hash(text) for part, text in texts if text}
        record.reply = _reply(_text(row, reply, needs_texts), needs_texts) if reply else None
        record.system = (
            text_hash(text) if (text := as_text(row.values.get(system))) else "" if system else None
        )
        record.target = " ".join(f"{column}: {_text(row, column, False)}" for column in answers)
        cells[cell].append(record)
    report_problems(path, rows)
    _join_spellings(cells, notes)
    if not layout.repeats:
        others = [name for name in header.names if name not in (identifier, prompt, reply, *axes)]
        check_repeats(path, list(cells.values()), others, wanted, is_grid, notes)

    def file(cell: tuple[str, ...], records: list[Record]) -> ResultFile:
        def held(column: str) -> str:
            return ", ".join(sorted({as_text(one.fields.get(column)) for one in records if column} - {""}))

        settings = {name: value for name in _SETTINGS if (value := held(header.column([name])))}
        epochs = {"epochs": max(record.epoch for record in records)}
        name, context = (cell[0] if cell else held(model)) or Path(path).stem, " ".join(cell[1:])
        return ResultFile(path, TASK, name, records, True, {**settings, **epochs}, context=context)

    return [file(cell, records) for cell, records in cells.items()]


def _join_spellings(cells: dict[tuple[str, ...], list[Record]], notes: Notes) -> None:
    """`Terse` is a slip for `terse`, unless both have some item: then case may be the very thing tested."""
    usual: dict[tuple[str, ...], tuple[str, ...]] = {}
    for cell in sorted(cells, key=lambda cell: -len(cells[cell])):
        first = usual.setdefault(tuple(map(as_label, cell)), cell)
        if first != cell and {one.id for one in cells[first]}.isdisjoint(one.id for one in cells[cell]):
            cells[first] += cells.pop(cell)
            notes.append(
                OnPairing.RESPELT(field="name", given=" ".join(cell).strip(), usual=" ".join(first).strip())
            )


def _rows(path: str, identifier: str, expected: Sequence[str]) -> list[Row]:
    try:
        rows = read_rows(path, [identifier, *expected])
    except InputError as error:
        # The reader's advice on a missing header is for item files.
        if "columns=FIELD=COLUMN" not in error.text:
            raise
        raise InputError(
            f"{path} has no header with the column {identifier!r}; name yours with --id."
        ) from error
    report_problems(path, rows)
    for row in rows:
        row.values = flattened(row.values)
    return rows


def _text(row: Row, column: str, is_judged: bool) -> str:
    value = named(row.values, column) if column else None
    if is_judged and isinstance(value, list | Mapping):
        row.problems.append(f"{column}: is no text; name the columns of text with --prompt and --reply")
    return "" if is_empty(value) else str(value).strip()


def _reply(text: str, is_judged: bool) -> Reply:
    """Splitting off the reasoning takes time, and only a judge must not see it."""
    visible = split_reasoning(text).text if is_judged else text
    return Reply(Status.ANSWERED if visible else Status.EMPTY, visible)
