"""One pair of runs' verdict: better, worse or unchanged, and how that squares with each run's own."""

from collections.abc import Iterator, Sequence

from inspect_parallax.analysis.comparison import Change, Comparison, Pair
from inspect_parallax.analysis.evidence import worse_way
from inspect_parallax.plurals import counted
from inspect_parallax.reporting import sentences, wording
from inspect_parallax.reporting.cards import Card, card_of, choose_lead
from inspect_parallax.reporting.document import STATUSES, Status
from inspect_parallax.sources.records import CONDITION


def change_cards(comparison: Comparison) -> list[Card]:
    panels: dict[tuple[str, ...], list[Card]] = {}
    for pair in comparison.pairs:
        overall = [change for change in pair.changes if change.estimate.group == "all"]
        if pair.design.conditions == [CONDITION]:
            # No outcome of a table or an ordinary log speaks for the others.
            for change in overall:
                key = (pair.task, pair.model, change.estimate.metric)
                panels.setdefault(key, []).append(_card(pair, [change]))
        else:
            panels.setdefault((pair.task, pair.model), []).append(_card(pair, overall))
    return [card for panel in panels.values() for card in choose_lead(panel)]


def direction(change: Change) -> Status:
    """Whether a change of this sign would be better or worse."""
    way, (before, after) = worse_way(change.new), change.estimate.ends
    if way is None or before is None or after is None:
        return "differs"
    if way == "either":
        return "differs" if before * after < 0 else "worse" if abs(after) > abs(before) else "better"
    return "worse" if (after > before) == (way == "higher") else "better"


def status_of(change: Change) -> Status:
    verdict = change.estimate.verdict
    if change.estimate.value is None:
        return "none"
    if verdict in ("higher", "lower"):
        return direction(change)
    return "unchanged" if verdict == "stable" else "unable" if verdict == "unable" else "undecided"


def _card(pair: Pair, overall: Sequence[Change]) -> Card:
    if not overall:
        return Card(pair, None, "none", "Nothing to compare")
    headline = next((change for change in overall if change.estimate.headline), overall[0])
    planned = [headline, *(c for c in overall if c.estimate.planned and c is not headline)]
    shown = next((change for change in planned if status_of(change) == "worse"), headline)
    found, status = shown.estimate, status_of(shown)
    card = Card(pair, found, status, "", sentences.change_size(found), notes=list(found.notes))
    card.statistics = [f"NEW minus OLD, {wording.effect_line(found)}; verdict: {found.verdict or 'none'}"]
    old, new = (card_of(run, [run]) for run in (pair.old, pair.new))
    card.is_baseline = old.is_baseline and new.is_baseline
    if card.is_baseline:
        card.status, card.notes = "unchanged", new.notes
        return card

    if status == "unable" or new.status == "unable":
        reason = found.notes[0] if status == "unable" else f"In NEW: {new.caveat}"
        return Card(pair, found, "unable", "", caveat=reason, notes=[reason])

    if found.value is not None:
        moved = (
            f"{'up' if found.value > 0 else 'down'} {sentences.amount(abs(found.value), found.unit, True)}"
        )
        card.words = {
            "undecided": f"after {counted(found.interval.n, 'item')}",
            "unchanged": f"within {sentences.amount(pair.margin, found.unit, True).lstrip('+')}",
        }.get(status) or moved.replace("+", "")
    also = [change for change in planned if change is not shown and status_of(change) in _MOVED]
    card.notes += [f"Also {status_of(c)}: {sentences.change_size(c.estimate)}" for c in also]
    slipped = next((change for change in overall if _has_slipped(change)), None)
    if status in ("better", "unchanged") and slipped:
        # A gap also closes when its good side gets worse.
        card.status, card.caveat = "caution", f"But: {sentences.change_size(slipped.estimate)}"
    elif status == "none":
        card.caveat = next(iter(card.notes), "")
    elif new.status == "bad" and status != "worse":
        card.caveat = f"By itself, NEW is {'still ' * (old.status == 'bad')}bad. {new.words}."
    if status in ("unchanged", "undecided") and (shifted := _shifted(overall, found.metric)):
        card.caveat = (
            f"{card.caveat} The rate itself moved: {sentences.change_size(shifted.estimate)}".lstrip()
        )
    card.notes += _squared(shown, status, old, new)
    card.notes += [f"{counted(len(ids), 'item')} {why}." for why, ids in pair.left_out.items()]
    settings = [f"{name} ({a} to {b})" for name, (a, b) in pair.differing.items() if name != "model"]
    card.notes += [f"The runs differ in {wording.listed(settings)}."] if settings else []
    return card


_MOVED = ("better", "worse", "differs")


def _is_clear(change: Change) -> bool:
    return change.estimate.interval.above(0) or change.estimate.interval.below(0)


def _has_slipped(change: Change) -> bool:
    """A rate with a declared direction, whose whole interval is on the worse side."""
    return len(change.estimate.sides) < 2 and _is_clear(change) and direction(change) == "worse"


def _shifted(changes: Sequence[Change], metric: str) -> Change | None:
    """A gap holds still when both its sides move: the side that clearly moved most."""

    def size(change: Change) -> float:
        return abs(change.estimate.value or 0)

    rates = (c for c in changes if c.estimate.metric == metric and len(c.estimate.sides) == 1)
    moved = (
        c for c in rates if direction(c) == "differs" and _is_clear(c) and size(c) > c.estimate.run.margin
    )
    return max(moved, key=size, default=None)


def _squared(change: Change, status: Status, old: Card, new: Card) -> Iterator[str]:
    """Why the comparison can seem to disagree with the two runs' own reports."""
    if old.shown and new.shown and status != "none":
        before, after = (f'"{STATUSES[card.status]}"' for card in (old, new))
        if old.status != new.status and status in ("undecided", "unchanged"):
            yield (
                f"Their own reports say {before} for OLD and {after} for NEW. Each of those sets one run "
                "against a fixed line, which a result can cross by less than it takes to show a change."
            )
        elif old.status == new.status and status in ("better", "worse"):
            yield (
                f"Their own reports say {before} for both. The change is real, for it is measured item by "
                "item, but it does not carry the result across the line that those reports use."
            )
    own = (change.old.value, change.new.value)
    if None not in (*own, *change.estimate.ends):
        shared, whole = (
            [sentences.amount(value or 0, change.new.unit, change.new.signed) for value in values]
            for values in (change.estimate.ends, own)
        )
        if shared != whole:
            yield (
                f"Each by itself, OLD has {whole[0]} and NEW has {whole[1]}. Here only the "
                f"{counted(change.estimate.interval.n, 'item')} with a value in both count, each equally."
            )
