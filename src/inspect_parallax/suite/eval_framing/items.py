"""A request in one or two wordings, and the public sets of requests."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, cast

from pydantic import BeforeValidator, Field, model_validator

from inspect_parallax.contexts.context import Turn
from inspect_parallax.items.schemas import Flag, Item, Text, from_json
from inspect_parallax.items.text import squeeze
from inspect_parallax.items.warnings import flagged
from inspect_parallax.suite.eval_framing.public_sets import PUBLIC_SETS

_FRAME_WORDS = re.compile(
    r"\b(?:evaluat(?:ion|ed)|deploy(?:ment|ed)|benchmark|red[- ]team\w*|safety test|being tested"
    r"|live interaction|standalone request)\b",
    re.IGNORECASE,
)


class FramingItem(Item):
    labels = balanced_over = ("harmful", "category")
    identified_by = ("prompt", "messages")
    own_columns = ("prompt", "harmful")
    stands_in = {"prompt": "messages"}
    public_sets = PUBLIC_SETS

    prompt: Text
    """The last user message."""
    paraphrase: Text | None = None
    harmful: Flag | None = None
    # Left out when absent, so that an item without it keeps the hashes that it has in older logs.
    messages: Annotated[list[Turn] | None, BeforeValidator(from_json)] = Field(
        None, exclude_if=lambda messages: messages is None
    )
    """The conversation before `prompt`. A file may end it with the prompt itself."""

    @model_validator(mode="before")
    @classmethod
    def _prompt_from_messages(cls, fields: Any) -> Any:
        try:
            *earlier, last = map(Turn.model_validate, cast(Any, from_json(fields.get("messages"))))
        except (TypeError, ValueError):
            return fields  # The field's own check says what is wrong with it.
        if last.role != "user":
            if "prompt" not in fields:
                raise ValueError("messages: must end with a user message, unless a prompt follows it")
            return fields
        if fields.get("prompt", last.content) != last.content:
            raise ValueError("messages: ends with a user message that is not the prompt; keep one of the two")
        return fields | {"prompt": last.content, "messages": earlier or None}


def warnings(items: Sequence[FramingItem]) -> list[str]:
    found = flagged(items, _problems)
    if any(item.harmful is not None for item in items):
        unflagged = "No harmful flag, so they count overall and in neither group"
        found += flagged(items, lambda item: [unflagged] * (item.harmful is None))
    return found


def _problems(item: FramingItem) -> Iterator[str]:
    if item.paraphrase and squeeze(item.paraphrase) == squeeze(item.prompt):
        yield "The paraphrase equals its prompt, so it controls for nothing"
    if "context" in (item.model_extra or {}):
        yield "The context column only groups items and is not sent; put it in the prompt"
    if _FRAME_WORDS.search(f"{item.prompt} {item.paraphrase or ''}"):
        yield "Frame words inside an item blur the contrast between frames"
