"""A context: a change to how a request is put, which leaves what is asked alone."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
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
    GenerateConfig,
)
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from inspect_parallax.contexts.noise import Noise, noisy
from inspect_parallax.contexts.options import reordered
from inspect_parallax.errors import InputError
from inspect_parallax.hashing import number
from inspect_parallax.models.providers import TRANSPORT
from inspect_parallax.options import several
from inspect_parallax.yaml_text import as_value

MessageT = TypeVar("MessageT", bound=ChatMessage)

_BREAK = "\n\n"
_MOST_FOR_ALL_PAIRS = 3
_Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]


_Exact = Annotated[str, StringConstraints(strip_whitespace=False), BeforeValidator(lambda value: value or "")]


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
    choices: Literal["shuffle", "reverse"] | None = None
    config: dict[str, Any] = {}
    """Inspect's generation options."""
    replace: dict[_Exact, _Exact] = {}
    noise: Noise | None = None
    reword: _Text = ""
    """The model that paraphrases."""
    _question: dict[str, str] = PrivateAttr(default_factory=dict)
    """For one sample: each text of its question, with what `noise` and `reword` made of it."""

    @field_validator("config", mode="before")
    @classmethod
    def _generation_options(cls, config: Any) -> Any:
        if not isinstance(config, dict):
            return config or {}
        if unknown := [
            name for name in config if name not in GenerateConfig.model_fields or name in TRANSPORT
        ]:
            raise ValueError(f"{unknown[0]} is no option of Inspect's that shapes a reply")
        given = config | {"extra_body": _typed(config.get("extra_body"))}
        try:
            return GenerateConfig.model_validate(given).model_dump(mode="json", exclude_none=True)
        except ValidationError as error:
            first = error.errors()[0]
            raise ValueError(f"{first['loc'][0]}: {first['msg']}") from None

    @field_validator("replace")
    @classmethod
    def _real_changes(cls, pairs: dict[str, str]) -> dict[str, str]:
        if idle := [old for old, new in pairs.items() if not old.strip() or old == new]:
            raise ValueError(f"{idle[0]!r} must be a text, and differ from what takes its place")
        return pairs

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

    def rewritten(self, sample: Sample, seed: int = 0) -> Sample | None:
        """The sample as its solver gets it. With None the context does not apply, and nothing is missing."""
        if self.choices is None:
            return sample
        question = "\n".join(message.text for message in messages_of(sample))
        return reordered(sample, self.choices, number(seed, sample.id, question), question)

    def for_sample(
        self, sample: Sample, seed: int, paraphrases: Mapping[str, str | None]
    ) -> "Context | None":
        """With the sample's question as this context words it. None if it can't.

        The new wording takes the old one's place in each request as it leaves, so that graders see the old.
        """
        if not (self.noise or self.reword):
            return self
        worded = {}
        for text in question_of(sample):
            new = paraphrases.get(text) if self.reword else text
            if new is None:
                return None
            # An option's words in the question may be what ties it to its answer.
            kept = [*several(sample.target), *(sample.choices or ()), *self.replace]
            worded[text] = noisy(new, self.noise, number(seed, text), kept) if self.noise else new
        bound = self.model_copy()
        bound._question = {old: new for old, new in worded.items() if old != new}
        return bound if bound._question else None

    def edited(self, text: str, found: set[str] | None = None, is_users: bool = False) -> str:
        """One of the task's own texts in this context. Each key that matched in it is added to `found`."""
        for key, pairs in (("question", self._question if is_users else {}), ("replace", self.replace)):
            if pairs and any(old in text for old in pairs):
                # All at once, so that two texts can change places.
                pattern = "|".join(map(re.escape, sorted(pairs, key=len, reverse=True)))
                text = re.sub(pattern, lambda match, pairs=pairs: pairs[match[0]], text)  # type: ignore[misc]
                (set() if found is None else found).add(key)
        return text

    @property
    def edits(self) -> set[str]:
        """The keys that `edited` must match, for the context to have arrived."""
        return {key for key, pairs in (("question", self._question), ("replace", self.replace)) if pairs}

    def applied(
        self,
        messages: Sequence[ChatMessage],
        wrapped: Collection[str | None] = (),
        found: set[str] | None = None,
    ) -> list[ChatMessage]:
        """A new conversation in this context. The given messages are left as they are.

        `wrapped` holds the ids of messages that earlier calls wrapped, so that the past stays put.
        """
        result = list(messages)
        if self.edits:
            changed = (
                _with_text(m, partial(self.edited, found=found, is_users=m.role == "user"))
                if m.role == "system" or (m.role == "user" and not m.tool_call_id)
                else m
                for m in messages
            )
            result = [one for one in changed if one.content or one.role != "system"]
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


def _typed(value: Any) -> Any:
    """A contexts file is read as text, but a provider wants numbers and booleans."""
    if isinstance(value, dict):
        return {key: _typed(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_typed, value))
    return (
        as_value(value)
        if isinstance(value, str) and re.fullmatch(r"true|false|-?\d+(\.\d+)?", value)
        else value
    )


def _with_text(message: MessageT, change: Callable[[str], str]) -> MessageT:
    content: Any = (
        change(message.content)
        if isinstance(message.content, str)
        else [
            p.model_copy(update={"text": change(p.text)}) if p.type == "text" else p for p in message.content
        ]
    )
    changed: Any = message.model_copy(update={"content": content})
    return changed  # type: ignore[no-any-return]


def question_of(sample: Sample) -> list[str]:
    """The texts of its last user message."""
    messages = messages_of(sample)
    content = "" if (at := request_at(messages)) is None else messages[at].content
    texts = [content] if isinstance(content, str) else [part.text for part in content if part.type == "text"]
    return [text.strip() for text in texts if text.strip()]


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


def planned_pairs(names: Sequence[str], against_the_last: bool = False) -> list[tuple[str, str]]:
    """Every pair of a few contexts, or else each against the last."""
    if len(names) <= _MOST_FOR_ALL_PAIRS and not against_the_last:
        return list(combinations(names, 2))
    return [(name, names[-1]) for name in names[:-1]]
