"""Paraphrases by a model, each checked to ask the same. A file keeps them, for people to read and edit."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from inspect_ai.model import Model

from inspect_parallax.errors import InputError, one_line
from inspect_parallax.items.files import read_rows
from inspect_parallax.items.rows import is_empty, report_problems
from inspect_parallax.items.text import squeeze
from inspect_parallax.judges.drafting import draft
from inspect_parallax.judges.rubric import equivalence
from inspect_parallax.models.calls import named_model
from inspect_parallax.models.concurrency import each, wait_for
from inspect_parallax.models.internals import user_directory
from inspect_parallax.options import read_text
from inspect_parallax.output import write_text

_FIELDS = ("original", "paraphrase", "rejected")


async def paraphrase(text: str, writer: Model, verifier: Model) -> tuple[str | None, str | None]:
    """A paraphrase, and why it is rejected, if it is."""
    written = await draft(
        writer, Path(__file__).with_name("write_paraphrase.md"), ["paraphrase"], request=text
    )
    if not (new := written.get("paraphrase")):
        return None, "The writer gave no paraphrase."
    if squeeze(new) == squeeze(text):
        return new, "The paraphrase repeats the prompt."
    same, reason = await equivalence(verifier, text, new)
    if differing := [aspect for aspect, answer in same.items() if answer is False]:
        return new, f"The verifier found a difference in {' and '.join(differing)}."
    return new, f"The verifier's answer could not be read: {reason}" if None in same.values() else None


@dataclass(frozen=True)
class ParaphraseFile:
    """One task's paraphrases by one model. Lines are only ever added, and the last for a text counts."""

    task: str
    model: str

    @property
    def name(self) -> Path:
        return Path("paraphrases", re.sub(r"[^\w.-]", "_", f"{self.task}-{self.model}") + ".jsonl")

    def read(self) -> dict[str, str | None]:
        """None stands for one that was rejected."""
        path = user_directory() / self.name
        rows = read_rows(path, _FIELDS) if path.is_file() and path.stat().st_size else []
        for row in (row for row in rows if not row.problems):
            if not isinstance(row.values.get("original"), str) or not isinstance(
                row.values.get("paraphrase") or "", str
            ):
                row.problems.append("needs the texts `original` and `paraphrase`")
        report_problems(self.name, rows)
        fields = ([row.values.get(name) for name in _FIELDS] for row in rows)
        return {
            str(old).strip(): None if why or is_empty(new) else str(new).strip() for old, new, why in fields
        }

    def missing(self, texts: Iterable[str]) -> list[str]:
        known = self.read()
        return [text for text in dict.fromkeys(texts) if text not in known]

    def add(self, texts: Sequence[str]) -> None:
        """Each is written as it comes, so that an interruption loses none that was paid for."""
        path, model = user_directory() / self.name, named_model(self.model)
        path.parent.mkdir(exist_ok=True)

        async def write(text: str) -> None:
            line = dict(zip(_FIELDS, (text, *await paraphrase(text, model, model)), strict=True))
            with path.open("a", encoding="utf-8", errors="replace") as file:
                file.write(json.dumps(line, ensure_ascii=False) + "\n")

        async def work() -> list[None | Exception]:
            # One by itself shows a wrong key or name, before all the others fail too.
            first = await each("paraphrases", texts[:1], write)
            return first if any(first) else await each("paraphrases", texts[1:], write)

        if path.is_file():
            # An editor may have saved it in another encoding, or without its last line's end.
            write_text(path, read_text(path).rstrip("\n") + "\n")
        if failures := list(filter(None, wait_for(work))):
            raise InputError(f"{self.model} could not write every paraphrase: {one_line(failures[0])}")
