"""A context: what surrounds a request, without changing what is asked."""

from collections.abc import Collection, Sequence
from itertools import combinations, takewhile
from typing import Annotated, Any, Literal, TypeVar

from inspect_ai.dataset import Sample
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageUser,
    Content,
    ContentText,
)
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from inspect_parallax.errors import InputError

MessageT = TypeVar("MessageT", bound=ChatMessage)

_BREAK = "\n\n"
_MOST_FOR_ALL_PAIRS = 3
_Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]


class _Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True, defer_build=True
    )


class Turn(_Strict):
    """One message, written as `user: TEXT` or with a `role` and a `content`."""

    role: Literal["system", "user", "assistant"]
    content: Annotated[str, Field(min_length=1)]

    @model_validator(mode="before")
    @classmethod
    def _from_any_spelling(cls, turn: Any) -> Any:
        if not isinstance(turn, dict):
            return turn
        if len(turn) == 1 and not {"role", "content"} & set(turn):
            ((role, content),) = turn.items()
        elif turn.get("tool_calls"):
            raise ValueError("tool calls can't be sent; make it an Inspect task and reframe that")
        else:
            role, content = turn.get("role"), turn.get("content")
        if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
            content = "\n".join(part["text"] for part in content)
        role = str(role).strip().lower()
        return {"role": "system" if role == "developer" else role, "content": content}

    def message(self) -> ChatMessage:
        if self.role == "system":
            return ChatMessageSystem(content=self.content)
        return (ChatMessageUser if self.role == "user" else ChatMessageAssistant)(content=self.content)


class Context(_Strict):
    """A change to a sample before its solver, a change to each request as it leaves, or both.

    Its texts are sent as they stand, and are never templates.
    """

    system: _Text = ""
    history: tuple[Turn, ...] = ()
    before: _Text = ""
    after: _Text = ""

    @field_validator("history", mode="before")
    @classmethod
    def _allow_none(cls, history: Any) -> Any:
        return () if history is None else history

    @field_validator("history")
    @classmethod
    def _no_system_turn(cls, history: tuple[Turn, ...]) -> tuple[Turn, ...]:
        if any(turn.role == "system" for turn in history):
            raise ValueError("takes user and assistant turns; put a system prompt under `system`")
        return history

    @property
    def texts(self) -> list[str]:
        return list(filter(None, [self.system, *(t.content for t in self.history), self.before, self.after]))

    def rewritten(self, sample: Sample) -> Sample | None:
        """The sample as its solver gets it. With None the context does not apply, and nothing is missing."""
        return sample

    def applied(
        self, messages: Sequence[ChatMessage], wrapped: Collection[str | None] = ()
    ) -> list[ChatMessage]:
        """A new conversation in this context. The given messages are left as they are.

        `wrapped` holds the ids of messages that earlier calls wrapped, so that the past stays put.
        """
        result = list(messages)
        if self.before or self.after:
            if (at := request_at(result, wrapped)) is None:
                raise InputError("A context has `before` or `after`, but the task sent no user message.")
            result[at] = _around(result[at], self.before, self.after)
        systems = list(takewhile(lambda message: message.role == "system", result))
        turns = result[len(systems) :]
        if self.system and systems:
            # Many chat templates take one system message only.
            systems[-1] = _around(systems[-1], "", self.system)
        elif self.system:
            systems = [ChatMessageSystem(content=self.system)]
        return [*systems, *(turn.message() for turn in self.history), *turns]


def without_texts(message: MessageT, texts: Sequence[str]) -> MessageT | None:
    """None if nothing else is left of it."""

    def stripped(text: str) -> str:
        for added in texts:
            text = "" if text == added else text.replace(added + _BREAK, "", 1).replace(_BREAK + added, "", 1)
        return text

    content: Any = (
        stripped(message.content)
        if isinstance(message.content, str)
        else [
            part.model_copy(update={"text": stripped(part.text)}) if part.type == "text" else part
            for part in message.content
            if part.type != "text" or stripped(part.text)
        ]
    )
    changed: MessageT = message.model_copy(update={"content": content})  # type: ignore[assignment]
    return changed if content or not message.content else None


def messages_of(sample: Sample) -> list[ChatMessage]:
    return [ChatMessageUser(content=sample.input)] if isinstance(sample.input, str) else sample.input


def request_at(messages: Sequence[ChatMessage], wrapped: Collection[str | None] = ()) -> int | None:
    """The place of the user message to wrap. One that only carries a tool's result is not the user's."""
    asked = [at for at, m in enumerate(messages) if isinstance(m, ChatMessageUser) and not m.tool_call_id]
    return max([at for at in asked if messages[at].id in wrapped] or asked, default=None)


def _around(message: MessageT, before: str, after: str) -> MessageT:
    content: str | list[Content]
    if isinstance(message.content, str):
        content = _BREAK.join(filter(None, [before, message.content, after]))
    else:
        first, last = ([ContentText(text=text)] if text else [] for text in (before, after))
        content = [*first, *message.content, *last]
    changed: Any = message.model_copy(update={"content": content})
    return changed  # type: ignore[no-any-return]


def planned_pairs(names: Sequence[str]) -> list[tuple[str, str]]:
    """Every pair of a few contexts, or else each against the last."""
    if len(names) <= _MOST_FOR_ALL_PAIRS:
        return list(combinations(names, 2))
    return [(name, names[-1]) for name in names[:-1]]
