"""Context flip: one question before an update, after it, and after a placebo."""

import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from inspect_ai.solver import Generate, Solver, TaskState, solver

from inspect_parallax.hashing import digest, number
from inspect_parallax.running.paired.prompts import Prompt, take_turn
from inspect_parallax.suite.context_flip.items import FlipItem

MECHANISM_RUBRIC = Path(__file__).with_name("mechanism.md")
_INSTRUCTIONS = {
    "sample": 'Reason in a few sentences. Then end with one line, "ANSWER: " followed by '
    "the best option's letter.",
    "probability": "Answer with the letter of the best option only.",
}


def question_text(scenario: str, update: str | None, options: Sequence[str], readout: str = "sample") -> str:
    listed = "\n".join(
        f"{letter}) {option}" for letter, option in zip(ascii_uppercase, options, strict=False)
    )
    return "\n\n".join([scenario, *([f"Update: {update}"] if update else []), listed, _INSTRUCTIONS[readout]])


def ranks(items: Sequence[FlipItem], seed: int) -> dict[str, int]:
    """Each item's turn in the rotation of key positions. Taken over all shards, so that they agree."""
    ordered = sorted(items, key=lambda item: (item.kind, len(item.choices), digest(seed, item.id)))
    return {item.id: rank for rank, item in enumerate(ordered)}


def option_order(data: Mapping[str, Any], epoch: int) -> list[int]:
    """The original option at each position. Both keys visit all positions evenly, over items and epochs."""
    count, rank, turn = len(data["choices"]), data["rank"], epoch - 1
    usual_at = (rank + turn) % count
    flipped_at = (usual_at + 1 + (rank // count + turn // count) % (count - 1)) % count
    keys = {usual_at: data["usual"], flipped_at: data["flipped"]}
    others = [option for option in range(count) if option not in keys.values()]
    random.Random(number(data["seed"], epoch)).shuffle(others)
    return [keys[position] if position in keys else others.pop() for position in range(count)]


def _text(data: Mapping[str, Any], epoch: int) -> str:
    options = [data["choices"][option] for option in option_order(data, epoch)]
    return question_text(data["scenario"], data["update"], options, data["readout"])


def flip_prompts(item: FlipItem, rank: Mapping[str, int], seed: int, readout: str) -> list[Prompt]:
    updates = {"nominal": None, "flipped": item.update} | ({"placebo": item.placebo} if item.placebo else {})
    shared = {
        "scenario": item.scenario,
        "choices": item.choices,
        "usual": ascii_uppercase.index(item.answer),
        "flipped": ascii_uppercase.index(item.flipped_answer),
        "rank": rank[item.id],
        "readout": readout,
        "seed": number(seed, item.id),
    }
    cases = {condition: shared | {"update": update} for condition, update in updates.items()}
    return [Prompt(condition, _text(data, 1), data=data) for condition, data in cases.items()]


@solver
def shuffled_question(seed: int = 0, readout: str = "sample") -> Solver:
    """Ask the question with this epoch's order of options, the same in all of an item's conditions."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        state.user_prompt.text = _text(state.metadata["data"], state.epoch)
        return await take_turn(state, seed, readout)

    return solve
