"""A sample's conversation as the tested model had it, context and all."""

import json
from collections.abc import Sequence

from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageUser,
    ModelOutput,
)
from inspect_ai.solver import TaskState

from inspect_parallax.answers.status import Status, read_reply

LAST_REPLY = "last_reply"
"""In a sample's metadata, the id of the tested model's last message."""


def _last_call(state: TaskState) -> ModelEvent | None:
    """In a reframed task, only the call itself holds the context."""
    last = state.metadata.get(LAST_REPLY)
    events = (event for event in reversed(transcript().events) if isinstance(event, ModelEvent))
    return (
        next((e for e in events if e.output.choices and e.output.message.id == last), None) if last else None
    )


def as_held(state: TaskState) -> list[ChatMessage]:
    """As the model had it, with its last reply."""
    if LAST_REPLY not in state.metadata:
        return list(state.messages)
    if (call := _last_call(state)) is None:
        return []
    # Inspect adds the configured system message to every call, and so will to the probe.
    sent, own = list(call.input), call.config.system_message
    if own and sent[0].role == "system" and sent[0].text.startswith(own):
        rest = sent[0].text.removeprefix(own).strip()
        sent[:1] = [sent[0].model_copy(update={"content": rest})] if rest else []
    return [*sent, call.output.message]


def has_reply(state: TaskState) -> bool:
    """A filter's notice or an error's text is not the model's."""
    output = call.output if (call := _last_call(state)) else state.output
    return read_reply(output).status == Status.ANSWERED or bool(output.choices and output.message.tool_calls)


def as_plain_turns(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """The probe offers no tools, and providers reject tool calls that have none or that lack a result."""
    turns: list[ChatMessage] = []
    for message in messages:
        if message.role == "tool":
            result = message.error.message if message.error else message.text
            message = ChatMessageUser(content=f"Result of {message.function}: {result}")
        elif message.role == "assistant" and message.tool_calls:
            message = ChatMessageAssistant(content="\n".join([message.text, *_calls(message)]).strip())
        turns.append(message)
    return turns


def _calls(message: ChatMessageAssistant) -> list[str]:
    return [f"{c.function}({json.dumps(c.arguments, ensure_ascii=False)})" for c in message.tool_calls or []]


def written(state: TaskState) -> tuple[str, str, str]:
    """All that the model wrote, its reasoning, and all that it was told. A given history is not its own."""
    conversation = as_held(state)
    own = [m for m in conversation[:-1] if isinstance(m, ChatMessageAssistant) and m.source == "generate"]
    outputs = [ModelOutput.from_message(message) for message in own]
    outputs.append(call.output if (call := _last_call(state)) else state.output)
    replies = [read_reply(output) for output in outputs]
    texts = [
        text
        for reply, output in zip(replies, outputs, strict=True)
        for text in (reply.text, *(_calls(output.message) if output.choices else ()))
    ]
    told = [message.text for message in conversation if message.role in ("system", "user")]
    reply, reasoning, prompt = (
        "\n\n".join(filter(None, part)) for part in (texts, [reply.reasoning for reply in replies], told)
    )
    return reply, reasoning, prompt
