"""Each result's items, worst first, within what one page can hold."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest

import numpy as np

from inspect_parallax.analysis.comparison import Change, Comparison
from inspect_parallax.analysis.evidence import (
    FATES,
    Replies,
    Reply,
    Standing,
    change_standings,
    made_from,
    standings,
)
from inspect_parallax.analysis.runs import Estimate, Run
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
    run: Run
    standings: Sequence[Standing]
    describe: Callable[[Standing], str]
    choose: Callable[[Standing], Chosen]


def listing(result: Result, shown: Estimate) -> Listing:
    run = shown.run
    replies = Replies(run)

    @cache
    def means(outcome: str, condition: str) -> dict[str, float]:
        cells = run.cells(outcome)
        pairs = zip(cells.items, cells.means(condition), strict=True)
        return {item: float(value) for item, value in pairs if not np.isnan(value)}

    def describe(standing: Standing) -> str:
        if standing.estimate.verdict == "unable":
            return ""
        outcome, conditions = made_from(standing.estimate)
        values = [means(outcome, condition).get(standing.item) for condition in conditions]
        return sentence(sentences.rates(standing.estimate, values, conditions, outcome))

    def choose(standing: Standing) -> Chosen:
        return [
            (sentence(sentences.when(run.design, reply["condition"])), reply, run)
            for reply in replies.telling(standing.item, standing.estimate, standing.value)
        ]

    return Listing(result, run, standings(shown), describe, choose)


def change_listing(result: Result, change: Change) -> Listing:
    """Each item's old replies stand beside its new ones."""
    estimates = {"OLD": change.old, "NEW": change.new}
    replies = {name: Replies(estimate.run) for name, estimate in estimates.items()}
    values = {
        name: dict(zip(e.per_item.items, e.per_item.values, strict=True)) if e.per_item else {}
        for name, e in estimates.items()
    }

    def describe(standing: Standing) -> str:
        if standing.value is None:
            return "" if change.estimate.verdict == "unable" else "It has no value in one of the runs."
        return sentences.change_size(change.estimate, [values[name][standing.item] for name in estimates])

    def choose(standing: Standing) -> Chosen:
        old, new = (
            [
                (
                    f"{name}, {sentences.when(e.run.design, reply['condition'])}" if has_conditions else name,
                    reply,
                    e.run,
                )
                for reply in replies[name].telling(standing.item, e, values[name].get(standing.item))
            ]
            for name, e in estimates.items()
        )
        return [entry for pair in zip_longest(old, new) for entry in pair if entry]

    has_conditions = len(change.new.run.design.conditions) > 1
    found = change_standings(change.estimate, change.old, change.new)
    return Listing(result, change.estimate.run, found, describe, choose)


def fill_items(
    listings: Sequence[Listing], transcripts: bool, comparison: Comparison | None = None
) -> list[str]:
    """Give each result its items, and say what was left out."""
    listed = _in_turn(listings)[:MAX_LISTED]
    categories = {id(one): _categories(one.run) for one in listings}
    items = {}
    for one in listings:
        counts = Counter(standing.fate for standing in one.standings)
        one.result.outcomes = {fate: counts[fate] for fate in FATES if counts[fate]}
    for one, at in sorted(listed, key=lambda entry: entry[1]):
        standing = one.standings[at]
        items[id(one), at] = Item(
            id=standing.item,
            category=categories[id(one)].get(standing.item, ""),
            outcome=standing.fate,
            value=standing.value,
            summary=one.describe(standing),
        )
        one.result.items.append(items[id(one), at])

    total, left_out = sum(len(one.standings) for one in listings), []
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
    if any(_has_repeats(one.run) for one in listings):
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
    rounds = zip_longest(*([(one, at) for at in range(len(one.standings))] for one in listings))

    def is_spare(entry: tuple[Listing, int]) -> bool:
        one, at = entry
        is_dull = one.standings[at].fate in ("held", "uncounted") or one.result.standing == "baseline"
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
        wanted.append((item, one.choose(one.standings[at])))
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
