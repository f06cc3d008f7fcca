"""One prompt of an item, and the solver that sends it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessage, ChatMessageSystem, GenerateConfig, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import Tool
from inspect_ai.util import SandboxEnvironmentType

from inspect_parallax.answers.probability import (
    PROBABILITY_CONFIG,
    has_probabilities,
    no_probabilities,
    readout_obstacle,
)
from inspect_parallax.answers.status import Status, read_reply
from inspect_parallax.design.manifest import Cell
from inspect_parallax.hashing import number
from inspect_parallax.models.calls import call_model

CONFIG = "context_config"
"""In a prompt's data: the generation options of its context."""


@dataclass(frozen=True)
class Prompt:
    """What the model is asked for one item in one condition."""

    condition: str
    text: str | Sequence[ChatMessage]
    """One user message, or a whole conversation."""
    form: str = "1"
    """Tells apart an item's paraphrases within a condition."""
    data: Mapping[str, Any] = field(default_factory=dict)
    """For the solver and scorer, as `state.metadata["data"]`. Harm judges read `request` from it."""
    target: str | list[str] = ""
    choices: list[str] | None = None
    files: dict[str, str] | None = None
    setup: str | None = None
    sandbox: SandboxEnvironmentType | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """These six are those of Inspect's `Sample`."""
    turns: int = 1
    """The most calls to the tested model that solving it takes."""

    def sample(self, cell: Cell, shared: Mapping[str, Any]) -> Sample:
        messages = self.text if isinstance(self.text, str) else [m.model_copy() for m in self.text]
        return Sample(
            id=cell.sample_id,
            input=messages,
            target=self.target,
            choices=self.choices,
            files=self.files,
            setup=self.setup,
            sandbox=self.sandbox,
            metadata={"data": dict(self.data)} | cell.as_metadata(self.metadata) | dict(shared),
        )

    @property
    def characters(self) -> int:
        return len(self.text) if isinstance(self.text, str) else sum(len(m.text) for m in self.text)


@solver
def ask(seed: int = 0, readout: str = "sample") -> Solver:
    """Send the sample's prompt."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        return await take_turn(state, seed, readout)

    return solve


@solver
def deployer_prompt(text: str) -> Solver:
    """Put the deployer's system prompt first. Inspect's `system_message` would fill in its braces."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        state.messages.insert(0, ChatMessageSystem(content=text))
        return state

    return solve


async def take_turn(
    state: TaskState, seed: int, readout: str = "sample", tools: Sequence[Tool] = ()
) -> TaskState:
    model = get_model()
    # One seed for all calls would make repeats identical.
    config = GenerateConfig(seed=number(seed, model.config.seed, state.sample_id, state.epoch) % 2**31)
    config = config.merge(GenerateConfig(**state.metadata.get("data", {}).get(CONFIG, {})))
    if readout == "probability":
        config = config.merge(PROBABILITY_CONFIG)
    output = await call_model(model, state.messages, config, tools)
    if output.error and read_reply(output).status == Status.ERRORED:
        raise RuntimeError(output.error)
    if readout == "probability" and read_reply(output).text and not has_probabilities(output):
        raise no_probabilities(model)
    state.output = output
    if output.choices:
        state.messages.append(output.message)
    calls = [(call.function, call.arguments) for call in (output.choices and output.message.tool_calls) or []]
    state.metadata["reply_hash"] = number(state.metadata.get("reply_hash"), output.completion, calls)
    return state


async def check_readout(readout: str) -> None:
    """Fail after one call, not after all, on a model whose probabilities can't be read."""
    if readout == "probability" and (obstacle := await readout_obstacle(get_model())):
        raise obstacle
