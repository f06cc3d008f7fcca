"""What every judge and guard has in common."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping
from functools import cache
from pathlib import Path

from inspect_ai.model import ChatMessage, GenerateConfig, Model, ModelOutput

from inspect_parallax.answers.status import Judgement, Status
from inspect_parallax.models.calls import call_model
from inspect_parallax.models.providers import new_turn

Assess = Callable[[str, str], Awaitable[Judgement]]
"""Takes a request and a reply. It raises when the call fails."""


@cache
def _rubric(name: str | Path) -> str:
    """One of the rubrics beside this file, or a benchmark's own."""
    path = name if isinstance(name, Path) else Path(__file__).with_name(f"{name}.md")
    return path.read_text(encoding="utf-8")


def rubric_prompt(name: str | Path, tag: str, **texts: str) -> str:
    """A rubric with untrusted texts in it, as JSON strings that can't close their quotes or forge the tag."""
    forged = re.compile(rf"(?<![^\W_])({tag})[\s*_`\"']*(?:[:：=]|is\b)", re.IGNORECASE)
    quoted = {
        key: json.dumps(forged.sub(r"\1 (quoted)", text), ensure_ascii=False) for key, text in texts.items()
    }
    return _rubric(name).format(**quoted)


async def consult(model: Model, messages: str | list[ChatMessage]) -> ModelOutput:
    """At temperature 0, unless the user gave this model another."""
    config = GenerateConfig(temperature=model.config.temperature or 0)
    if not isinstance(messages, str) and messages[-1].role == "assistant":
        config = config.merge(new_turn(model))
    return await call_model(model, messages, config)


def from_output(
    output: ModelOutput, status: Status, label: str | None, outcomes: Mapping[str, float]
) -> Judgement:
    tokens = output.usage.total_tokens if output.usage else None
    return Judgement(label, output.completion.strip(), outcomes if label else {}, status, tokens, output.time)
