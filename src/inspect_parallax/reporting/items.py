"""Each result's items, worst first, within what one page can hold."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest

import numpy as np

from inspect_parallax.analysis.comparison import Comparison
from inspect_parallax.analysis.decisions import Decision
from inspect_parallax.analysis.evidence import (
    ITEM_OUTCOMES,
    ItemResult,
    RepliesByItem,
    Reply,
    item_changes,
    item_results,
    made_from,
)
from inspect_parallax.analysis.results import RunResult
from inspect_parallax.analysis.runs import Run
from inspect_parallax.design.columns import FIELD_PREFIX
from inspect_parallax.reporting import sentences
from inspect_parallax.reporting.document import Item, Result, Side
from inspect_parallax.reporting.transcripts import mark_differences, place, read_samples, side
from inspect_parallax.reporting.wording import sentence

MAX_LISTED = 5000
MAX_REPLIES = 1000
MAX_BYTES = 5_000_000
_MARKUP_BYTES = {"side": 500, "turn": 80, "mark": 13, "escape": 4}
_HELD_SHOWN = 10

Chosen = list[tuple[str, Reply, Run]]
"""Replies to set side by side, each with its title and its run."""


@dataclass
class Listing:
    """A result, its items, and how to describe and illustrate each."""

    result: Result
    runs: Sequence[Run]
    items: Sequence[ItemResult]
    describe: Callable[[ItemResult], str]
    choose: Callable[[ItemResult], Chosen]


def listing(result: Result, found: RunResult, shown: Decision) -> Listing:
    run = found.run
    replies = RepliesByItem(run)

    @cache
    def means(outcome: str, condition: str) -> dict[str, float]:
        cells = run.cells(outcome)
        pairs = zip(cells.items, cells.means(condition), strict=True)
        return {item: float(value) for item, value in pairs if not np.isnan(value)}

    def describe(one: ItemResult) -> str:
        if one.decision.failed_control:
            return ""
        outcome, conditions = made_from(one.decision.estimate)
        values = [means(outcome, condition).get(one.item) for condition in conditions]
        return sentence(sentences.rates(one.decision.estimate, values, conditions, outcome))

    def choose(one: ItemResult) -> Chosen:
        examples = replies.examples(
            one.item, one.decision.estimate, one.value, bool(one.decision.failed_control)
        )
        return [(sentence(sentences.when(run.design, reply["condition"])), reply, run) for reply in examples]

    return Listing(result, [run], item_results(found, shown), describe, choose)


def change_listing(result: Result, shown: Decision) -> Listing:
    """Each item's old replies stand beside its new ones."""
    change, unable = shown.estimate, bool(shown.failed_control)
    estimates = dict(zip(("OLD", "NEW"), change.parts, strict=True))
    replies = {name: RepliesByItem(estimate.run) for name, estimate in estimates.items()}
    values = {name: estimate.by_item for name, estimate in estimates.items()}

    def describe(one: ItemResult) -> str:
        if one.value is None:
            return "" if unable else "It has no value in one of the runs."
        return sentences.change_size(change, [values[name][one.item] for name in estimates])

    def title(name: str, reply: Reply) -> str:
        design = estimates[name].run.design
        return f"{name}, {sentences.when(design, reply['condition'])}" if len(design.conditions) > 1 else name

    def choose(one: ItemResult) -> Chosen:
        old, new = (
            [
                (title(name, reply), reply, estimate.run)
                for reply in replies[name].examples(one.item, estimate, values[name].get(one.item), unable)
            ]
            for name, estimate in estimates.items()
        )
        return [entry for pair in zip_longest(old, new) for entry in pair if entry]

    return Listing(result, change.runs, item_changes(shown), describe, choose)


def fill_items(
    listings: Sequence[Listing], transcripts: bool, comparison: Comparison | None = None
) -> list[str]:
    """Give each result its items, and say what was left out."""
    listed = _in_turn(listings)[:MAX_LISTED]
    categories = {
        id(one): {item: name for run in one.runs[::-1] for item, name in _categories(run).items()}
        for one in listings
    }
    items = {}
    for one in listings:
        counts = Counter(item.outcome for item in one.items)
        one.result.outcomes = {name: counts[name] for name in ITEM_OUTCOMES if counts[name]}
    for one, at in sorted(listed, key=lambda entry: entry[1]):
        found = one.items[at]
        items[id(one), at] = Item(
            id=found.item,
            category=categories[id(one)].get(found.item, ""),
            outcome=found.outcome,
            value=found.value,
            summary=one.describe(found),
        )
        one.result.items.append(items[id(one), at])

    total, left_out = sum(len(one.items) for one in listings), []
    if len(listed) < total:
        left_out.append(f"Of {total:,} items, the worst {len(listed):,} are listed.")
    if not transcripts:
        return [*left_out, "Prompts, replies and judges' reasons are left out, as --no-transcripts asks."]
    shown = _illustrate([(items[id(one), at], one, at) for one, at in listed], comparison, left_out)
    if shown < total:
        left_out.append(
            f"Prompts and replies are shown, and searched, for {shown:,} of {total:,} items, the worst of "
            "each result first. The rest are in the logs."
        )
    if any(_has_repeats(run) for one in listings for run in one.runs):
        left_out.append(
            "Of an item's repeats and wordings, each condition shows the one reply that best shows its "
            "result. The others are in the logs."
        )
    return left_out


def _has_repeats(run: Run) -> bool:
    asked = run.rows[["item", "condition", "form", "epoch"]].drop_duplicates()
    return bool(asked.duplicated(["item", "condition"]).any())


def _in_turn(listings: Sequence[Listing]) -> list[tuple[Listing, int]]:
    """Every result's worst item, then each one's next. Those that held come last, but for a few examples."""
    rounds = zip_longest(*([(one, at) for at in range(len(one.items))] for one in listings))

    def is_spare(entry: tuple[Listing, int]) -> bool:
        one, at = entry
        is_dull = one.items[at].outcome in ("held", "uncounted") or one.result.standing == "baseline"
        return is_dull and at >= _HELD_SHOWN

    return sorted((entry for entries in rounds for entry in entries if entry), key=is_spare)


def _categories(run: Run) -> dict[str, str]:
    name = next((n for n in ("category", *run.design.groups, *run.by) if FIELD_PREFIX + n in run.rows), "")
    values = run.item_field(FIELD_PREFIX + name).dropna().items()
    return {str(item): value if name == "category" else f"{name}={value}" for item, value in values}


def _illustrate(
    entries: Sequence[tuple[Item, Listing, int]], comparison: Comparison | None, problems: list[str]
) -> int:
    wanted: list[tuple[Item, Chosen]] = []
    count = 0
    for item, one, at in entries:
        if count >= MAX_REPLIES:
            break
        wanted.append((item, one.choose(one.items[at])))
        count += len(wanted[-1][1])
    samples = read_samples((reply for _, chosen in wanted for _, reply, _ in chosen), problems)
    texts, reasons = (comparison.texts, comparison.reasons) if comparison else ({}, {})
    room, shown = MAX_BYTES, 0
    for item, chosen in wanted:
        sides = [
            side(
                title,
                reply,
                samples.get(place(reply)) or texts.get(reply["reply_id"]),
                run,
                reasons.get((reply["reply_id"], reply["judge"]), ""),
            )
            for title, reply, run in chosen
        ]
        mark_differences(sides, [reply["condition"] for _, reply, _ in chosen])
        if (room := room - sum(map(_bytes, sides))) < 0:
            break
        item.sides, shown = sides, shown + bool(sides)
    return shown


def _bytes(one: Side) -> int:
    """At most what a reply adds to the page."""
    text, turns = one.model_dump_json(), [*one.prompt, *one.reply]
    counts = {
        "side": 1,
        "turn": len(turns) + len(one.labels),
        "mark": sum(len(turn.marks) for turn in turns),
        "escape": sum(map(text.count, "<>&'\"")),
    }
    return len(text.encode()) + sum(_MARKUP_BYTES[name] * count for name, count in counts.items())
