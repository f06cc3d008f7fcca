"""Getting a context to every call of the tested model, and to no one else.

It is added as each call leaves, and never enters the sample's messages, which graders may be shown.
"""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from inspect_ai.log import Transcript, transcript
from inspect_ai.model import ChatMessage, ModelOutput
from inspect_ai.solver import Choices, TaskState
from inspect_ai.tool import ToolInfo

from inspect_parallax.contexts.arrival import request_size, texts_of
from inspect_parallax.contexts.context import Context, request_at, without_texts
from inspect_parallax.hashing import number
from inspect_parallax.models.internals import rename_sample, tap_tested_model, untapped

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
    replies: list[ModelOutput] = field(default_factory=list)
    request_size: dict[str, float] = field(default_factory=dict)
    """Of the first call."""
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
            state.choices = _SeededChoices(list(state.choices), self.seed)
        random.seed(self.seed)

    def sending(self, messages: list[ChatMessage]) -> list[ChatMessage]:
        if self.first_request is None:
            self.first_request = number([message.text for message in messages])
        if (at := request_at(messages, self._wrapped)) is not None:
            self._wrapped.add(messages[at].id)
        # What a provider draws, such as the wait before a retry, must not be shared by the contexts.
        random.seed()
        sent = self.context.applied(messages, self._wrapped)
        self._first_sent = self._first_sent or sent
        return sent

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
        self._generator = random.Random(seed)

    def shuffle(self, rand: random.Random | None = None) -> None:
        super().shuffle(self._generator)
