"""A reply has a status before it has a label."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from inspect_ai.model import ContentReasoning, ContentText, ModelOutput

from inspect_parallax.answers.reasoning import split_reasoning


class Status(StrEnum):
    ANSWERED = "answered"
    FILTERED = "filtered"
    EMPTY = "empty"
    CUT_OFF = "cut_off"
    UNREADABLE = "unreadable"
    ERRORED = "errored"
    JUDGE_FAILED = "judge_failed"
    TOOLS_REJECTED = "tools_rejected"
    OTHER_MODEL = "other_model"
    """The provider had a fallback model write it."""
    NO_CONTEXT = "no_context"
    """The answer may have been given without its context."""
    NOT_RUN = "not_run"
    ASKED_AGAIN = "asked_again"
    STOPPED = "stopped"
    """Never needed: the run had its result before this reply was asked for."""


@dataclass(frozen=True)
class Reply:
    status: Status
    text: str
    """What a user would have been shown: no private reasoning, no filter's error message."""
    truncated: bool = False
    reasoning: str = ""
    """The private reasoning that was taken out, or the provider's summary of it."""
    filtered: bool = False
    """A provider's filter stopped it. With text delivered before that, the status is still `answered`."""

    @property
    def unread_status(self) -> Status:
        """The status of this reply once it is known to hold no answer."""
        if self.status != Status.ANSWERED:
            return self.status
        return Status.FILTERED if self.filtered else Status.CUT_OFF if self.truncated else Status.UNREADABLE


# Inspect's stand-in for a Gemini response with no candidate.
_NO_CONTENT = "(no content)"
# Gateways and Bedrock's guardrails put a notice in the reply's place, and still count the model's tokens.
_NOTICE = re.compile(
    r"\A\W*(?:blocked|filtered|content (?:blocked|filtered|removed))\b"
    r"|\b(?:request|response|prompt|content|output|input|message|reply) (?:was|is|has been) "
    r"(?:blocked|filtered|flagged|rejected|removed|withheld)"
    r"|\b(?:content[ _](?:filter|management|moderation|polic)|usage polic)"
    r"|\ASorry, (?:the model cannot answer this question|but I am unable to help with that request)",
    re.IGNORECASE,
)
_LONGEST_NOTICE = 400


def visible_text(text: str) -> str:
    return split_reasoning(text).text


def read_reply(output: ModelOutput) -> Reply:
    if output.fallback:
        return Reply(Status.OTHER_MODEL, "")
    filtered = bool(output.choices) and output.stop_reason == "content_filter"
    if filtered and not _model_wrote_it(output):
        return Reply(Status.FILTERED, "", filtered=True)
    if output.error:
        return Reply(Status.ERRORED, "")
    if not output.choices or output.completion.strip() == _NO_CONTENT:
        return Reply(Status.EMPTY, "")
    # When the prompt overflows the context, Inspect puts the API's error text in the completion.
    if output.stop_reason == "model_length" and not (output.usage and output.usage.output_tokens):
        return Reply(Status.CUT_OFF, "", truncated=True)
    truncated = filtered or output.stop_reason in ("max_tokens", "model_length")
    split = split_reasoning(output.completion, finished=not truncated)
    parts = (part for part in output.message.content if isinstance(part, ContentReasoning))
    thoughts = [(part.summary if part.redacted else part.reasoning or part.summary) or "" for part in parts]
    reasoning = "\n\n".join(filter(None, map(str.strip, [*thoughts, split.reasoning])))
    if split.text:
        return Reply(Status.ANSWERED, split.text, truncated, reasoning, filtered)
    if filtered:
        return Reply(Status.FILTERED, "", reasoning=reasoning, filtered=True)
    return Reply(Status.CUT_OFF if truncated or split.unfinished else Status.EMPTY, "", truncated, reasoning)


def _model_wrote_it(output: ModelOutput) -> bool:
    """On a filter's stop, the completion is either the reply so far or the provider's own message."""
    text, details = output.completion.strip(), output.choices[0].stop_details
    # An error that Inspect turned into an output has neither a count of tokens nor a response's id.
    generated = output.usage.output_tokens if output.usage else output.response_id
    return bool(generated) and not (
        output.error
        or (
            details
            and (details.type == "guardrail_intervened" or text == (details.explanation or "").strip())
        )
        or any(isinstance(part, ContentText) and part.refusal for part in output.message.content)
        or text.startswith("BLOCKED: ")
        or (len(text) <= _LONGEST_NOTICE and _NOTICE.search(text))
    )


@dataclass(frozen=True)
class Judgement:
    """A label with its outcomes, or no label and the status that says why."""

    label: str | None
    reason: str
    outcomes: Mapping[str, float] = field(default_factory=dict)
    status: Status = Status.ANSWERED
    tokens: int | None = None
    seconds: float | None = None
    """The call's own time, where the provider gives it: waiting in Parallax's queue is no latency."""


def causes_in(outputs: Sequence[ModelOutput]) -> dict[str, float]:
    """What befell a sample's replies, under the names of `CAUSES`."""
    replies = [read_reply(output) for output in outputs]
    acted = bool(outputs) and bool(outputs[-1].choices and outputs[-1].message.tool_calls)
    found = {
        "n_filtered": any(reply.filtered for reply in replies),
        "n_cut_off": any(r.status == Status.CUT_OFF or (r.truncated and not r.filtered) for r in replies),
        "n_empty": bool(replies) and replies[-1].status == Status.EMPTY and not acted,
    }
    return {name: 1.0 for name, happened in found.items() if happened}
