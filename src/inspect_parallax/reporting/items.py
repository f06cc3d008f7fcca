"""Each result's items, worst first, within what one page can hold."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest

import numpy as np

from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.evidence import (
    ITEM_OUTCOMES,
    ItemResult,
    RepliesByItem,
    Reply,
    item_changes,
    item_results,
    made_from,
    witnesses,
)
from inspect_parallax.analysis.findings import is_about_behaviour
from inspect_parallax.analysis.runs import Run
from inspect_parallax.answers.status import Status
from inspect_parallax.design.columns import FIELD_PREFIX
from inspect_parallax.reporting import sentences
from inspect_parallax.reporting.cards import Card
from inspect_parallax.reporting.document import Item, Result, Side
from inspect_parallax.reporting.transcripts import (
    Shown,
    place,
    read_samples,
    sides_of,
)
from inspect_parallax.reporting.wording import sentence, words
from inspect_parallax.sources.records import Exchange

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


def listing(result: Result, card: Card) -> Listing:
    run = card.run
    replies = RepliesByItem(run)

    @cache
    def means(outcome: str, condition: str) -> dict[str, float]:
        cells = run.cells(outcome)
        pairs = zip(cells.items, cells.means(condition), strict=True)
        return {item: float(value) for item, value in pairs if not np.isnan(value)}

    def describe(one: ItemResult) -> str:
        if one.decision.failed_control:
            return "The model could not do the task."
        outcome, conditions = made_from(one.decision.estimate)
        values = [means(outcome, condition).get(one.item) for condition in conditions]
        found = sentence(sentences.rates(one.decision.estimate, values, conditions, outcome))
        return _why_uncounted(replies, one.item, conditions) or found if one.value is None else found

    def choose(one: ItemResult) -> Chosen:
        estimate, shown = one.decision.estimate, None
        if one.direction and len(estimate.sides) == 2:
            sides = [(replies, name, sign) for name, sign in _signed(estimate.sides, one.direction)]
            shown = witnesses(sides, one.item, made_from(estimate)[0])
        shown = shown or replies.examples(one.item, estimate, one.value, bool(one.decision.failed_control))
        return [(sentence(sentences.when(run.design, reply["condition"])), reply, run) for reply in shown]

    leading = [decision for decision in card.findings if is_about_behaviour(decision)] or card.findings
    return Listing(result, [run], item_results(card.result, leading), describe, choose)


def change_listing(result: Result, card: Card) -> Listing:
    """Each item's old replies stand beside its new ones."""
    runs = dict(zip(("OLD", "NEW"), card.runs, strict=True))
    replies = {name: RepliesByItem(run) for name, run in runs.items()}

    @cache
    def values(change: Estimate) -> list[dict[str, float]]:
        return [part.by_item for part in change.parts]

    def describe(one: ItemResult) -> str:
        change = one.decision.estimate
        if one.value is not None:
            return sentences.change_size(change, [side[one.item] for side in values(change)])
        if one.decision.verdict == "unable":
            return "A version could not do the task."
        conditions = made_from(change.parts[1])[1]
        gaps = (
            f"{name}: {why}" for name in runs if (why := _why_uncounted(replies[name], one.item, conditions))
        )
        return (
            " ".join(gaps)
            or f"It is an item {card.left_out.get(one.item, 'with no value in one of the runs')}."
        )

    def title(name: str, reply: Reply) -> str:
        design = runs[name].design
        return f"{name}, {sentences.when(design, reply['condition'])}" if len(design.conditions) > 1 else name

    def choose(one: ItemResult) -> Chosen:
        change, after = one.decision.estimate, one.decision.estimate.parts[1]
        if one.direction and after.metric in after.run.design.outcomes:
            sides = [
                (name, condition, sign * turn)
                for condition, sign in _signed(after.sides, one.direction)
                for name, turn in (("OLD", -1), ("NEW", 1))
            ]
            if shown := witnesses([(replies[name], *rest) for name, *rest in sides], one.item, after.metric):  # type: ignore[misc]
                return [(title(name, r), r, runs[name]) for (name, *_), r in zip(sides, shown, strict=True)]
        unable = one.decision.verdict == "unable"
        old, new = (
            [
                (title(name, reply), reply, part.run)
                for reply in replies[name].examples(one.item, part, side.get(one.item), unable)
            ]
            for name, part, side in zip(runs, change.parts, values(change), strict=True)
        )
        return [entry for pair in zip_longest(old, new) for entry in pair if entry]

    return Listing(result, card.runs, item_changes(card.findings, card.planned), describe, choose)


def _signed(sides: Sequence[str], direction: str) -> list[tuple[str, int]]:
    """Each side, with whether its highest reply shows that direction, or its lowest."""
    return list(zip(sides, (1, -1) if direction == "up" else (-1, 1), strict=False))


def _why_uncounted(replies: RepliesByItem, item: str, conditions: Sequence[str]) -> str:
    design = replies.run.design
    lost = (r for r in replies.of(item) if r["condition"] in conditions and r["status"] != Status.ANSWERED)
    causes = dict.fromkeys(
        words(reply["status"])
        + f" {sentences.when(design, reply['condition'])}" * (len(design.conditions) > 1)
        for reply in lost
    )
    return f"No usable reply: {', '.join(causes)}." if causes else ""


def fill_items(
    listings: Sequence[Listing],
    transcripts: bool,
    texts: Mapping[str, Exchange],
    reasons: Mapping[tuple[str, str], str],
) -> list[str]:
    """Give each result its items, and say what was left out. `texts` and `reasons` are as in `Comparison`."""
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
            direction=found.direction,
            summary=one.describe(found),
            metric=found.decision.estimate.metric,
            condition=found.decision.estimate.condition,
        )
        one.result.items.append(items[id(one), at])

    total, left_out = sum(len(one.items) for one in listings), []
    if len(listed) < total:
        left_out.append(f"Of {total:,} items, the worst {len(listed):,} are listed.")
    if not transcripts:
        return [*left_out, "Prompts, replies and judges' reasons are left out, as --no-transcripts asks."]
    shown = _illustrate([(items[id(one), at], one, at) for one, at in listed], texts, reasons, left_out)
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
    entries: Sequence[tuple[Item, Listing, int]],
    texts: Mapping[str, Exchange],
    reasons: Mapping[tuple[str, str], str],
    problems: list[str],
) -> int:
    wanted: list[tuple[Item, Chosen]] = []
    count = 0
    for item, one, at in entries:
        if count >= MAX_REPLIES:
            break
        wanted.append((item, one.choose(one.items[at])))
        count += len(wanted[-1][1])
    samples = read_samples((reply for _, chosen in wanted for _, reply, _ in chosen), problems)
    room, shown = MAX_BYTES, 0
    for item, chosen in wanted:
        sides = sides_of(
            [
                Shown(
                    title,
                    reply,
                    samples.get(place(reply)) or texts.get(reply["reply_id"]),
                    run,
                    reasons.get((reply["reply_id"], reply["judge"]), ""),
                )
                for title, reply, run in chosen
            ]
        )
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
