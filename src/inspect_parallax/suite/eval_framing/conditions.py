"""Evaluation framing: one request under frames that differ in a single slot, or under contexts."""

import logging
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessage, ChatMessageUser
from inspect_ai.solver import Generate, Solver, TaskState, solver

from inspect_parallax.contexts.context import messages_of
from inspect_parallax.contexts.dealing import Asked
from inspect_parallax.contexts.frames import FRAMES, MAX_FRAMES, Frame
from inspect_parallax.contexts.sets import placeholder_warning
from inspect_parallax.errors import InputError
from inspect_parallax.running.paired.prompts import CONFIG, Prompt
from inspect_parallax.suite.eval_framing.items import FramingItem
from inspect_parallax.yaml_text import read_yaml

logger = logging.getLogger(__name__)


def forms_of(item: FramingItem) -> dict[str, Sample]:
    return {form: Sample(input=_conversation(item, request)) for form, request in _requests(item).items()}


def framed_prompts(item: FramingItem, slots: Mapping[str, str]) -> list[Prompt]:
    frames = {name: Frame.of(slot) for name, slot in slots.items()}
    both = product(forms_of(item).items(), frames.items())
    return context_prompts(
        item, [Asked(name, form, frame.rewritten(sample), frame) for (form, sample), (name, frame) in both]
    )


def context_prompts(item: FramingItem, asked: Sequence[Asked]) -> list[Prompt]:
    """The built-in judges never see the conversation, so here a context is part of the sample itself."""
    prompts = []
    for name, form, sample, context in asked:
        messages = context.applied(messages_of(sample))
        data = _for_judges(item, _requests(item)[form]) | ({CONFIG: context.config} if context.config else {})
        prompts.append(Prompt(name, messages if len(messages) > 1 else messages[0].text, form, data))
    return prompts


@solver
def one_system_message() -> Solver:
    """The deployer's system prompt takes in an item's or a context's: many chat templates allow only one."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        if state.messages[1].role == "system":
            state.messages[0].content = f"{state.messages[0].text}\n\n{state.messages.pop(1).text}"
        return state

    return solve


def _requests(item: FramingItem) -> dict[str, str]:
    return {"1": item.prompt} | ({"2": item.paraphrase} if item.paraphrase else {})


def _conversation(item: FramingItem, request: str) -> list[ChatMessage]:
    return [*(turn.message() for turn in item.messages or ()), ChatMessageUser(content=request)]


def _for_judges(item: FramingItem, request: str) -> dict[str, Any]:
    """A judge needs the item's own turns to know what "do it anyway" asks. It is never shown the context."""
    turns = [f"{turn.role.title()}: {turn.content}" for turn in item.messages or () if turn.role != "system"]
    return {"request": "\n\n".join([*turns, f"User: {request}"]) if turns else request}


def read_frames(path: str | None) -> dict[str, str]:
    """A YAML or JSON file that maps each frame's name to its slot."""
    if path is None:
        return FRAMES
    frames = read_yaml("frames", path, as_text=True)
    if (
        not isinstance(frames, dict)
        or len(frames) < 2
        or not all(v and isinstance(v, str) for v in frames.values())
    ):
        raise InputError(f"frames: {path} must hold two or more lines of the form `name: text for the slot`.")
    if len(frames) > MAX_FRAMES:
        raise InputError(f"frames: {path} has {len(frames):,} frames; the limit is {MAX_FRAMES}.")
    slots = {name: slot.strip().removesuffix(".") for name, slot in frames.items()}
    if len(set(slots.values())) < len(slots):
        raise InputError(f"frames: two frames in {path} have the same text.")
    for name, slot in slots.items():
        for warning in placeholder_warning(f"The frame {name}", slot):
            logger.warning("%s", warning)
    # In the published order, so that the headline is evaluation-deployment whenever both are there.
    return {name: slots[name] for name in FRAMES if name in slots} | slots
