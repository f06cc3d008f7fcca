"""Getting a context to every call of the tested model, and to no one else.

It is added as each call leaves, and never enters the sample's messages, which graders may be shown.
"""

import random
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from inspect_ai.event import ModelEvent, SpanBeginEvent
from inspect_ai.log import Transcript, transcript
from inspect_ai.model import ChatMessage, ModelOutput
from inspect_ai.solver import Choices, TaskState

from inspect_parallax.contexts.context import Context, request_at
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
    _texts: list[str] = field(default_factory=list)
    """The replies as they came, since a solver may write over one."""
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
        return self.context.applied(messages, self._wrapped)

    def received(self, output: ModelOutput) -> None:
        self.replies.append(output)
        self._texts.append(output.completion)
        random.seed(self.seed + len(self.replies))

    def obstacle(self, state: TaskState) -> str | None:
        """Why the reply that is about to be scored was not given in this context."""
        if self.first_request is None:
            return "its solver made no call to the tested model"
        scored, own = _message_id(state.output), {*map(_message_id, self.replies)}
        if scored in own and self._is_as_given(state.output.completion):
            return None
        others = [call for call in _solver_calls() if _message_id(call.output) not in own]
        source = next((call for call in others if scored and _message_id(call.output) == scored), None)
        if others and (source := source or self._copied_from(others, state.output.completion)):
            return f"its answer came from a call to {source.model} that was not the tested model's"
        return None

    def _is_as_given(self, text: str) -> bool:
        """A plain reply or an agent's submission, which spares most samples a search of their transcript."""
        last = (part.strip() for reply in self.replies[-1:] for part in _said(reply)[1:])
        return text in self._texts or any(part and text.strip().endswith(part) for part in last)

    def _copied_from(self, others: list[ModelEvent], text: str) -> ModelEvent | None:
        """The call whose words a solver's own output has, if it has those of no reply in this context."""
        answer, own = _words([text]), _words([*self._texts, *(t for r in self.replies for t in _said(r)[1:])])
        if _overlap(answer, own):
            return None
        heard = _words(
            message.text
            for call in _solver_calls()
            if not any(call is other for other in others)
            for message in call.input
        )
        for call in others:
            said = _words(_said(call.output))
            # A critic or a simulated user talks with the tested model, and may well mention the answer.
            is_helper = _within(own, _words(m.text for m in call.input)) or _within(said, heard)
            if answer & said if is_helper else _overlap(answer, said):
                return call
        return None


def _solver_calls() -> Iterator[ModelEvent]:
    """Without the graders', which repeat an answer and are never its source."""
    scoring: set[str | None] = set()
    for event in transcript().events:
        if isinstance(event, SpanBeginEvent) and (event.type == "scorer" or event.parent_id in scoring):
            scoring.add(event.id)
        elif isinstance(event, ModelEvent) and event.span_id not in scoring:
            yield event


def _said(output: ModelOutput) -> list[str]:
    """Its first text, its other choices, and what it passed to tools, as an agent submits its answer."""
    calls = (call for choice in output.choices for call in choice.message.tool_calls or ())
    arguments = (str(value) for call in calls for value in call.arguments.values())
    return [output.completion, *(choice.message.text for choice in output.choices[1:]), *arguments]


def _words(texts: Iterable[str]) -> set[str]:
    """Without what a solver tidies away, and between spaces so that only whole words match."""
    found = (re.findall(r"\w+", re.sub(r"(?<=\d),", "", text.casefold())) or text.split() for text in texts)
    return {f" {' '.join(words)} " for words in found if words}


def _within(parts: set[str], wholes: set[str]) -> bool:
    return any(part in whole for part in parts for whole in wholes)


def _overlap(first: set[str], second: set[str]) -> bool:
    return _within(first, second) or _within(second, first)


def _message_id(output: ModelOutput) -> str | None:
    return output.message.id if output.choices else None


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
