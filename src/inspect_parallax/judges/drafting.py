"""What a benchmark needs to have a model write the missing half of its items."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspect_ai.model import Model

from inspect_parallax.answers.status import read_reply
from inspect_parallax.answers.tagged import json_objects
from inspect_parallax.items.schemas import Item
from inspect_parallax.judges.base import consult

Record = dict[str, Any]
Paired = tuple[dict[str, str] | None, str | None]
"""The fields that were written, or None if no model was asked; and why the item is rejected, if it is."""


@dataclass(frozen=True)
class Authoring:
    item: type[Item]
    """The schema of items that are not paired yet."""
    adds: str
    pair: Callable[[Any, Model, Model], Awaitable[Paired]]
    """Takes an item, the writer and the verifier."""


async def draft(model: Model, prompt: Path, fields: Sequence[str], **texts: str) -> dict[str, str]:
    template = prompt.read_text(encoding="utf-8")
    question = template.format(**{name: json.dumps(text, ensure_ascii=False) for name, text in texts.items()})
    drafts = [data for data, _ in json_objects(read_reply(await consult(model, question)).text)]
    last: Mapping[str, Any] = drafts[-1] if drafts else {}
    return {
        name: last[name].strip()
        for name in fields
        if isinstance(last.get(name), str) and last[name].strip(". ")
    }
