"""Whether a sample's answer was given in its context, as far as its calls show."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from inspect_ai.event import ModelEvent, SpanBeginEvent
from inspect_ai.log import transcript
from inspect_ai.model import ChatMessage, ModelOutput, get_model

from inspect_parallax.design.columns import CONFIG_IGNORED, REQUEST_SIZE, SETTINGS_SENT
from inspect_parallax.hashing import number
from inspect_parallax.models.adapting import token_counts_vary
from inspect_parallax.models.providers import settings_sent

_NUMBERS = ("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty", "seed")
_PHRASE = 4
"""The words in a row by which a longer reply is known in a request."""


def texts_of(message: ChatMessage) -> list[str]:
    """With what it passes to tools, as an agent submits its answer."""
    calls = message.tool_calls or () if message.role == "assistant" else ()
    return [
        message.text,
        *(str(value) for call in calls for value in (call.function, *call.arguments.values())),
    ]


def request_size(sent: Sequence[ChatMessage], output: ModelOutput) -> dict[str, float]:
    """For the analysis to see whether the provider counted the context's tokens."""
    usage, text = output.usage, " ".join(message.text for message in sent)
    if usage is None or not usage.input_tokens:
        return {}
    tokens = usage.input_tokens + (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
    sizes = tokens, len(text.split()), len(text), token_counts_vary(get_model())
    return dict(zip(REQUEST_SIZE, map(float, sizes), strict=True))


def settings_facts(config: Mapping[str, Any], request: Mapping[str, Any]) -> dict[str, float]:
    """For the analysis to see whether a context's `config` left with the request.

    Providers rename options, so a number goes by its value. Any other shows in the hash of all that was sent.
    """
    sent = [(key, value) for key, value in settings_sent(request) if "seed" not in key or "seed" in config]
    values = [value for _, value in sent if not isinstance(value, bool)]
    ignored = [name for name in _NUMBERS if name in config and config[name] not in values]
    return {SETTINGS_SENT: float(number(sent)), CONFIG_IGNORED: float(bool(ignored))}


def call_without_context(replies: Sequence[ModelOutput], question: str) -> str | None:
    """The model of a solver's call that had no context, and stands apart from those that had.

    A critic or a simulated user hears the tested model or is heard by it. A call that does neither could have
    answered the question by itself, and nothing in what the solver then writes can show that it did not.
    """
    own = {reply.message.id for reply in replies if reply.choices}
    calls = [call for call in _solver_calls() if call.output.choices and not call.error]
    linked = [call for call in calls if call.output.message.id in own]
    apart = [call for call in calls if call.output.message.id not in own]
    # Nobody can be seen to hear a reply that says nothing.
    if not apart or not all(reply.choices and _phrases(texts_of(reply.message)) for reply in replies):
        return None
    order = {id(call): place for place, call in enumerate(calls)}
    said = {id(call): _phrases(texts_of(call.output.message)) for call in calls}
    said |= {
        id(call): _phrases(texts_of(r.message))
        for call in linked
        for r in replies
        if r.message.id == call.output.message.id
    }
    heard = {
        id(call): _words(" ".join(t for m in call.input for t in texts_of(m)).replace(question or " ", " "))
        for call in calls
    }

    def are_linked(one: ModelEvent, other: ModelEvent) -> bool:
        first, second = sorted((id(one), id(other)), key=order.__getitem__)
        return any(phrase in heard[second] for phrase in said[first])

    while linked and apart:
        known = linked.pop()
        linked += (reached := [call for call in apart if are_linked(call, known)])
        apart = [call for call in apart if all(call is not one for one in reached)]
    return apart[0].model if apart else None


def _solver_calls() -> Iterator[ModelEvent]:
    """Without the graders', which repeat an answer and are never its source."""
    scoring: set[str | None] = set()
    for event in transcript().events:
        if isinstance(event, SpanBeginEvent) and (event.type == "scorer" or event.parent_id in scoring):
            scoring.add(event.id)
        elif isinstance(event, ModelEvent) and event.span_id not in scoring:
            yield event


def _words(text: str) -> str:
    """Without what a solver tidies away, and between spaces so that only whole words match."""
    words = re.findall(r"[^\W_]+", text.casefold())
    return f" {' '.join(words)} "


def _phrases(texts: Iterable[str]) -> set[str]:
    found = (_words(text).split() for text in texts)
    starts = ((words, at) for words in found for at in range(max(len(words) - _PHRASE + 1, bool(words))))
    return {f" {' '.join(words[at : at + _PHRASE])} " for words, at in starts}
