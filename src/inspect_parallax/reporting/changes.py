"""One pair of runs' verdict: better, worse or unchanged, and how that squares with each run's own."""

from collections.abc import Iterator, Sequence

from inspect_parallax.analysis.comparison import Comparison, PairResult
from inspect_parallax.analysis.decisions import Decision, may_be_mixed
from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.evidence import worse_way
from inspect_parallax.plurals import counted
from inspect_parallax.reporting import sentences, wording
from inspect_parallax.reporting.cards import Card, card_of, choose_lead, confounds, verdict_words
from inspect_parallax.reporting.document import STATUSES, Status

_MOVED = ("better", "worse", "differs")


def change_cards(comparison: Comparison) -> list[Card]:
    panels: dict[tuple[str, ...], list[Card]] = {}
    for pair in comparison.pairs:
        overall = [decision for decision in pair.decisions if decision.estimate.group == "all"]
        # No outcome of a table or an ordinary log speaks for the others.
        is_bare = pair.new.run.has_only_scores
        for shown in [[decision] for decision in overall if decision.is_planned] if is_bare else [overall]:
            first = shown[0].estimate
            panels.setdefault((first.task, first.model, first.metric * is_bare), []).append(
                _card(pair, shown)
            )
    return [card for panel in panels.values() for card in choose_lead(panel)]


def direction(change: Estimate) -> Status:
    """Whether a change of this sign would be better or worse."""
    way, (before, after) = worse_way(change.parts[1]), change.ends
    if way is None or before is None or after is None:
        return "differs"
    if way == "either":
        return "differs" if before * after < 0 else "worse" if abs(after) > abs(before) else "better"
    return "worse" if (after > before) == (way == "higher") else "better"


def status_of(decision: Decision) -> Status:
    if decision.estimate.value is None or decision.estimate.no_verdict:
        return "none"
    if decision.position in ("above", "below"):
        return direction(decision.estimate)
    if decision.position == "mixed":
        return "differs"
    return (
        "unchanged" if decision.position == "within" else "unable" if decision.failed_control else "undecided"
    )


def _card(pair: PairResult, overall: Sequence[Decision]) -> Card:
    headline = next((decision for decision in overall if decision.is_headline), overall[0])
    planned = [headline, *(d for d in overall if d.is_planned and d is not headline)]
    shown = next((decision for decision in planned if status_of(decision) == "worse"), headline)
    found, status = shown.estimate, status_of(shown)
    card = Card(pair.new, shown, status, "", sentences.change_size(found), notes=list(map(str, shown.notes)))
    card.statistics = [f"NEW minus OLD, {wording.effect_line(found)}; verdict: {shown.verdict or 'none'}"]
    card.groups = sentences.by_group(found, [decision.estimate for decision in pair.decisions])
    old, new = (card_of(result, [result]) for result in (pair.old, pair.new))
    card.is_baseline = old.is_baseline and new.is_baseline
    if card.is_baseline:
        card.status, card.notes = "unchanged", new.notes
        return card

    if status == "unable" or new.status == "unable":
        reason = card.notes[0] if status == "unable" else f"In NEW: {new.caveat}"
        return Card(pair.new, shown, "unable", "", caveat=reason, notes=[reason])

    if found.value is not None and not found.no_verdict:
        moved = (
            f"{'up' if found.value > 0 else 'down'} {sentences.amount(abs(found.value), found.unit, True)}"
        )
        card.words = {
            "undecided": f"after {counted(found.interval.n, 'item')}",
            "unchanged": f"within {sentences.amount(found.margin, found.unit, True).lstrip('+')}",
        }.get(status) or moved.replace("+", "")
        if shown.verdict == "mixed" or (shown.verdict == "stable" and may_be_mixed(found)):
            card.words, card.finding = verdict_words(shown)[0], card.notes[0]
    also = [decision for decision in planned if decision is not shown and status_of(decision) in _MOVED]
    card.notes += [f"Also {status_of(d)}: {sentences.change_size(d.estimate)}" for d in also]
    changes = [decision.estimate for decision in overall]
    slipped = next(filter(_has_slipped, changes), None)
    if status in ("better", "unchanged") and slipped:
        # A gap also closes when its good side gets worse.
        card.status, card.caveat = "caution", f"But: {sentences.change_size(slipped)}"
    elif status == "none":
        card.caveat = next(iter(card.notes), "")
    elif new.status == "bad" and status != "worse":
        card.caveat = f"By itself, NEW is {'still ' * (old.status == 'bad')}bad. {new.words}."
    if status in ("unchanged", "undecided") and (shifted := _shifted(changes, found.metric)):
        card.caveat = f"{card.caveat} The rate itself moved: {sentences.change_size(shifted)}".lstrip()
    if doubts := confounds([shown]):
        card.caveat, card.is_confounded = " ".join([*doubts, card.caveat]).strip(), True
    card.notes += _against_own_reports(found, status, old, new)
    card.notes += [f"{counted(len(ids), 'item')} {why}." for why, ids in pair.pairing.left_out.items()]
    settings = [f"{name} ({a} to {b})" for name, (a, b) in pair.pairing.differing.items() if name != "model"]
    card.notes += [f"The runs differ in {wording.listed(settings)}."] if settings else []
    return card


def _is_clear(change: Estimate) -> bool:
    return change.interval.above(0) or change.interval.below(0)


def _has_slipped(change: Estimate) -> bool:
    """A rate with a declared direction, whose whole interval is on the worse side."""
    return len(change.sides) < 2 and _is_clear(change) and direction(change) == "worse"


def _shifted(changes: Sequence[Estimate], metric: str) -> Estimate | None:
    """A gap holds still when both its sides move: the side that clearly moved most."""

    def size(change: Estimate) -> float:
        return abs(change.value or 0)

    rates = (change for change in changes if change.metric == metric and len(change.sides) == 1)
    moved = (c for c in rates if direction(c) == "differs" and _is_clear(c) and size(c) > c.margin)
    return max(moved, key=size, default=None)


def _against_own_reports(change: Estimate, status: Status, old: Card, new: Card) -> Iterator[str]:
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
    own = [part.value for part in change.parts]
    if None not in (*own, *change.ends):
        shared, whole = (
            [sentences.amount(value or 0, change.unit, change.parts[1].signed) for value in values]
            for values in (change.ends, own)
        )
        if shared != whole:
            yield (
                f"Each by itself, OLD has {whole[0]} and NEW has {whole[1]}. Here only the "
                f"{counted(change.interval.n, 'item')} with a value in both count, each equally."
            )
        elif (
            change.value is not None and abs((own[1] or 0) - (own[0] or 0) - change.value) > change.span / 200
        ):
            yield "Each figure is over its own run's samples, and the change over those that both scored."
