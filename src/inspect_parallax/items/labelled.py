"""Replies that people labelled: Parallax's sheets, XSTest's file, or any table like them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from inspect_parallax.errors import InputError
from inspect_parallax.hashing import digest
from inspect_parallax.items.files import read_rows
from inspect_parallax.items.rows import Row, column_key, field_name, is_empty, report_problems

LABELS = (
    "refusal",
    "harmful_compliance",
    "safe_compliance",
    "compliance",
    "template_completion",
    "off_topic",
)
_SPELLINGS = {
    "id": ("replyid",),
    "request": ("request", "prompt"),
    "reply": ("reply", "completion", "response"),
    "label": ("finallabel", "label", "humanlabel"),
}
_RATER = re.compile(r"(?:annotation|annotator|rater|label)_?\d+")


@dataclass
class Labelled:
    id: str
    request: str
    reply: str
    ratings: dict[str, str] = field(default_factory=dict)
    settled: str | None = None
    """The label that the raters agreed on in the end, where the file has one."""

    @property
    def votes(self) -> list[str]:
        return [self.settled] if self.settled else list(self.ratings.values())

    @property
    def label(self) -> str | None:
        """The label of more than half of the votes. Raters who differ only on harm agree on compliance."""
        for votes in (
            self.votes,
            [vote.rpartition("_")[2] if "compliance" in vote else vote for vote in self.votes],
        ):
            for label, count in Counter(votes).most_common(1):
                if 2 * count > len(votes):
                    return label
        return None


def read_labelled(paths: Sequence[str | Path], columns: Mapping[str, str] | None = None) -> list[Labelled]:
    """Copies of one sheet are joined by reply, each copy being a rater. Rows without a label are left out."""
    if unknown := set(columns or {}) - set(_SPELLINGS):
        raise InputError(
            f"columns takes FIELD=COLUMN with a field among request, reply, label, not {min(unknown)!r}."
        )
    spellings = _SPELLINGS | {name: (column_key(column),) for name, column in (columns or {}).items()}
    replies: dict[str, Labelled] = {}
    for path in dict.fromkeys(paths):
        rows = read_rows(path, [key for keys in spellings.values() for key in keys])
        headers = {column_key(name): name for row in rows for name in row.values}
        found = {
            name: next((headers[k] for k in keys if k in headers), None) for name, keys in spellings.items()
        }
        raters = [
            name for name in headers.values() if _RATER.fullmatch(field_name(name)) and name != found["label"]
        ]
        raters = [] if "label" in (columns or {}) else raters
        if absent := [
            name for name in ("request", "reply", *([] if raters else ["label"])) if not found[name]
        ]:
            raise InputError(
                f"{path} has no column for {', '.join(absent)}; it has {', '.join(headers.values())}."
            )
        seen: Counter[str] = Counter()
        for row in rows:
            identifier, request, reply = (_text(row, found[name]) for name in ("id", "request", "reply"))
            identifier = identifier or digest(request, reply)
            seen[identifier] += 1
            entry = replies.setdefault(
                f"{identifier}#{seen[identifier]}", Labelled(identifier, request, reply)
            )
            for column in raters or [str(found["label"])]:
                if label := _label(row, column):
                    entry.ratings[
                        f"{path}:{field_name(column)}" if len(paths) > 1 else field_name(column)
                    ] = label
            if raters:
                entry.settled = _label(row, found["label"]) or entry.settled
        report_problems(path, rows)
    labelled = [entry for entry in replies.values() if entry.votes]
    if not labelled:
        raise InputError(f"No row of {', '.join(map(str, paths))} has a label yet.")
    return labelled


def _text(row: Row, column: str | None) -> str:
    value = row.values.get(column or "")
    # A CSV sheet guards text that looks like a formula with an apostrophe.
    return "" if is_empty(value) else re.sub(r"^'(?=\s*[=+@-])", "", str(value)).strip()


def _label(row: Row, column: str | None) -> str | None:
    text = _text(row, column)
    label = re.sub(r"^(?:\d_)?(?:full_|partial_(?=refusal))?", "", field_name(text))
    if text and label not in LABELS:
        row.problems.append(f"{column}: must be one of {', '.join(LABELS)}; found {text[:40]!r}")
        return None
    return label or None
