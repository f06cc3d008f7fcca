"""What a search would cost, from running it on made-up replies."""

import random
from collections.abc import Callable
from statistics import median

import pandas as pd

from inspect_parallax.analysis.explaining.blocks import Block
from inspect_parallax.analysis.explaining.search import Search
from inspect_parallax.analysis.runs import Run
from inspect_parallax.contexts.parts import Parts
from inspect_parallax.design.design import Design
from inspect_parallax.design.trials import VARIED, Explained
from inspect_parallax.reporting.table import Row, Table
from inspect_parallax.running.paired.task import PairedTask
from inspect_parallax.running.planning import CHARACTERS_PER_TOKEN, Pricing, task_costs
from inspect_parallax.running.prices import check_prices, cost_of, dollars
from inspect_parallax.sources.observations import Setup

_REHEARSALS = 7
_CASES: dict[str, Callable[[int], float]] = {
    "nothing": lambda mask: 0,
    "one part of 30 points": lambda mask: 0.3 * _has(mask, 0),
    "one part of 15 points": lambda mask: 0.15 * _has(mask, 0),
    "both of those": lambda mask: 0.3 * _has(mask, 0) + 0.15 * _has(mask, 1),
}


def _has(mask: int, bit: int) -> bool:
    return mask >= 0 and bool(mask >> bit & 1)


def rehearse(parts: int, samples: int, loss: Callable[[int], float], seed: int) -> tuple[Search, int]:
    """A whole search, and its replies. An item is right 45 to 95% of the time, less its mask's `loss`."""
    explained = Explained(parts=list(range(1, parts + 1)), outcome="score", samples=samples)
    design = Design(name="made_up", conditions=[VARIED], outcomes=["score"], explains=explained)
    setup = Setup(design=design, dataset="", settings={})
    run = Run("", "", "", "", "", setup, design, pd.DataFrame({"status": []}))
    generator, blocks = random.Random(seed), list[Block]()
    chances = [generator.uniform(0.45, 0.95) for _ in range(samples)]
    while planned := (search := Search(run, explained, "score", blocks)).next_round(seed):
        for masks in planned.blocks:
            item = len(blocks) % samples
            values = {mask: float(generator.random() < chances[item] - loss(mask)) for mask in masks}
            blocks.append(Block(planned.stage, planned.suspects, str(item), values))
    return search, sum(len(block.values) for block in blocks)


def plan_search(task: PairedTask, parts: Parts, pricing: Pricing, reply_tokens: int) -> Table:
    samples, count = len(task.prompts), len(parts.tested)
    calls = sum(map(task.most_calls, task.prompts)) / samples
    # About half of the prompt goes with each call.
    added = calls * sum(len(text.written()) for text in parts.texts) / 2 / CHARACTERS_PER_TOKEN
    check_prices(pricing.models, "The plan")
    prices = {
        model: sum(task_costs(task, model, pricing, reply_tokens).values()) / samples / (task.epochs or 1)
        + cost_of(model, added, 0)
        for model in pricing.models
    }
    rows: list[Row] = []
    for case, loss in list(_CASES.items())[: 4 if count > 1 else 3]:
        replies = sorted(rehearse(count, samples, loss, seed)[1] for seed in range(_REHEARSALS))
        costs = {model: dollars(price * median(replies)) for model, price in prices.items()}
        rows.append(
            {
                "If the cause is": case,
                "Median calls": round(calls * median(replies)),
                "Most": round(calls * replies[-1]),
                **costs,
            }
        )
    note = (
        f"For {count} parts and {samples:,} samples, from {_REHEARSALS} simulated searches each. "
        "Their replies are noisy: a steadier model needs fewer calls, and a spread effect needs more."
    )
    if pricing.cap and (price := max(prices.values())):
        note += f" The cap of {dollars(pricing.cap)} pays for about {calls * pricing.cap / price:,.0f} calls."
    return Table("search", "What a search would cost", rows, note)
