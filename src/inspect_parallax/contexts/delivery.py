"""Getting a context to every call of the tested model, and to no one else.

It is added as each call leaves, and never enters the sample's messages, which graders may be shown.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from inspect_ai.log import Transcript, transcript
from inspect_ai.model import ChatMessage, GenerateConfig, ModelOutput
from inspect_ai.solver import Choices, TaskState
from inspect_ai.tool import ToolInfo

from inspect_parallax.contexts.arrival import request_size, settings_facts, texts_of
from inspect_parallax.contexts.context import Context, request_at, without_texts
from inspect_parallax.hashing import number
from inspect_parallax.models.internals import rename_sample, tap_tested_model, untapped

_UNDELIVERED = {
    "choices": "its solver does not read the sample's choices, which `choices` puts in another order",
    "question": "no request held the sample's input as it stands, for `noise` or `reword` to change",
    "replace": "no request held a text that `replace` names",
    "text": "no request held all of the prompt that is being explained",
}
_deliveries: WeakKeyDictionary[Transcript, "Delivery"] = WeakKeyDictionary()


@dataclass
class Delivery:
    """One sample's context, and the calls that it has reached."""

    context: Context
    seed: int
    """The same in every context."""
    sample_id: int | str
    """In the log. The task's own code is shown the id that it gave the sample."""
    first_request: int | None = None
    """A hash of what the task itself asked first."""
    first_system: int = 0
    replies: list[ModelOutput] = field(default_factory=list)
    request_size: dict[str, float] = field(default_factory=dict)
    settings: dict[str, float] = field(default_factory=dict)
    """These two are facts about the first call."""
    _matched: set[str] = field(default_factory=set)
    _choices: "_SeededChoices | None" = None
    _first_sent: list[ChatMessage] = field(default_factory=list)
    _wrapped: set[str | None] = field(default_factory=set)

    @classmethod
    def current(cls) -> "Delivery | None":
        return _deliveries.get(transcript())

    def start(self, state: TaskState, own_id: int | str) -> None:
        _deliveries[transcript()] = self
        rename_sample(state, own_id)
        tap_tested_model(self)
        if state.choices:
            state.choices = self._choices = _SeededChoices(list(state.choices), self.seed)
        random.seed(self.seed)

    def sending(self, messages: list[ChatMessage]) -> list[ChatMessage]:
        if self.first_request is None:
            # The order of the options is the context's doing, and no sign of a solver that draws on chance.
            texts = [message.text for message in messages]
            self.first_request = number(sorted(" ".join(texts).split()) if self._choices else texts)
            systems = [message.text for message in messages if message.role == "system"]
            self.first_system = number(systems) if systems else 0
            self._matched |= {"choices"} if self._choices and self._choices.was_read else set()
        if (at := request_at(messages, self._wrapped)) is not None:
            self._wrapped.add(messages[at].id)
        # What a provider draws, such as the wait before a retry, must not be shared by the contexts.
        random.seed()
        sent = self.context.applied(messages, self._wrapped, self._matched)
        self._first_sent = self._first_sent or sent
        return sent

    def described(self, tools: list[ToolInfo]) -> list[ToolInfo]:
        changed = [tool.model_copy(deep=True) for tool in tools] if self.context.edits else []
        parts: list[Any] = [part for tool in changed for part in (tool, *tool.parameters.properties.values())]
        for part in parts:
            part.description = part.description and self.context.edited(part.description, self._matched)
        return changed or tools

    def configured(self, config: GenerateConfig) -> GenerateConfig:
        return config.merge(GenerateConfig(**self.context.config)) if self.context.config else config

    def left_as(self, request: Mapping[str, Any]) -> None:
        self.settings = self.settings or settings_facts(self.context.config, request)

    def undelivered(self) -> str | None:
        """Why some part of the context is not seen in the calls."""
        missing = (self.context.edits | ({"choices"} if self.context.choices else set())) - self._matched
        return next(
            (why for key, why in _UNDELIVERED.items() if any(one.startswith(key) for one in missing)), None
        )

    def received(self, output: ModelOutput) -> None:
        if not self.replies:
            self.request_size = request_size(self._first_sent, output)
        # A copy, since a solver may write over its reply.
        self.replies.append(output.model_copy(deep=True))
        random.seed(self.seed + len(self.replies))

    def restored(self, compacted: list[ChatMessage]) -> list[ChatMessage]:
        """Later calls get the context anew, so what the provider kept of it is taken out."""
        return list(filter(None, (without_texts(message, self.context.texts) for message in compacted)))

    def added_share(self, sent: list[ChatMessage], tools: Sequence[ToolInfo]) -> float:
        """By characters, since only the provider has the tokenizer."""
        if not (added := sum(map(len, self.context.texts))):
            return 0
        whole = sum(len(text) for message in sent for text in texts_of(message))
        return added / max(whole + sum(len(tool.model_dump_json(exclude_none=True)) for tool in tools), added)


@contextmanager
def as_bare(state: TaskState, own_id: int | str, own_metadata: set[str], added: set[str]) -> Iterator[None]:
    """For the task's own scorers: no context in their calls, and no trace of it in the sample."""
    shown_id = state.sample_id
    hidden = {key: state.metadata.pop(key) for key in added - own_metadata if key in state.metadata}
    rename_sample(state, own_id)
    try:
        with untapped():
            yield
    finally:
        rename_sample(state, shown_id)
        state.metadata.update(hidden)


class _SeededChoices(Choices):
    """A solver shuffles with one generator for all samples, which would give each context another order."""

    def __init__(self, choices: Any, seed: int) -> None:
        super().__init__(choices)
        self._generator, self.was_read = random.Random(seed), False

    def __getitem__(self, index: Any) -> Any:
        self.was_read = True
        return super().__getitem__(index)

    def shuffle(self, rand: random.Random | None = None) -> None:
        super().shuffle(self._generator)
