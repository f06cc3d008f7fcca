"""All that a model wrote where others can see it, with what Inspect drops while it parses a response."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from inspect_ai.model import ChatMessage, ContentReasoning, Model, ModelCall, ModelOutput

from inspect_parallax.answers.reasoning import split_reasoning
from inspect_parallax.answers.status import read_reply

_WHOLE_ARGUMENTS = "unparsed_arguments"
_SHORTENED = re.compile(r"\n\(arguments middle-truncated from \d+ bytes\)\n")


def written_texts(messages: Sequence[ChatMessage], last: ModelOutput) -> list[str]:
    """Every turn's visible text and tool arguments, so that erasing something later does not undo it."""
    turns = [message for message in messages if message.role == "assistant"]
    # Only the output can tell the model's words from a provider's error, which may quote the prompt.
    texts = [read_reply(last).text]
    for turn in turns:
        if not (last.choices and turn is turns[-1] and turn.text == last.message.text):
            texts.append(split_reasoning(turn.text).text)
        texts += (turn.metadata or {}).get(_WHOLE_ARGUMENTS, [])
        for call in turn.tool_calls or []:
            texts += [*_strings(call.arguments), call.parse_error or ""]
    return [text for text in texts if text]


def has_lost_arguments(messages: Sequence[ChatMessage]) -> bool:
    """Whether part of a malformed tool call is gone, so that nobody can say what it did not hold."""
    return any(
        _is_shortened(message) and not (message.metadata or {}).get(_WHOLE_ARGUMENTS) for message in messages
    )


def keep_whole_responses(model: Model) -> None:
    """Mend each output from the provider's raw response, which the log keeps for the first few calls only."""
    generate = model.api.generate
    if getattr(generate, "keeps_whole_responses", False):
        return

    async def generate_and_mend(*arguments: Any, **options: Any) -> Any:
        result = await generate(*arguments, **options)
        match result:
            case (ModelOutput(choices=[_, *_]) as output, ModelCall(response=dict() as response)):
                _mend(output, response)
        return result

    generate_and_mend.keeps_whole_responses = True  # type: ignore[attr-defined]
    model.api.generate = generate_and_mend  # type: ignore[method-assign]


def _mend(output: ModelOutput, response: dict[str, Any]) -> None:
    message = output.message
    if _is_shortened(message):
        whole = list(_strings(response, under="arguments"))
        message.metadata = (message.metadata or {}) | {_WHOLE_ARGUMENTS: whole}
    # Inspect takes whatever stands between two think tags for reasoning, even where they are only named.
    if any(isinstance(part, ContentReasoning) for part in message.content):
        match response:
            case {"choices": [{"message": {"content": str(raw)}}, *_]} if raw != message.text:
                if split_reasoning(raw).text != split_reasoning(message.text).text:
                    message.content = output.completion = raw


def _is_shortened(message: ChatMessage) -> bool:
    calls = message.tool_calls if message.role == "assistant" else None
    return any(_SHORTENED.search(call.parse_error or "") for call in calls or [])


def _strings(value: object, under: str | None = None) -> Iterator[str]:
    """Every key and value in some JSON, or only those below a key."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _strings(key, under)
            yield from _strings(part, None if key == under else under)
    elif isinstance(value, list):
        for part in value:
            yield from _strings(part, under)
    elif under is None:
        yield str(value)
