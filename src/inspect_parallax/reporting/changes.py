"""One pair of runs' verdict: better, worse or unchanged, and how that squares with each run's own."""

from collections.abc import Iterator, Sequence

from inspect_parallax.analysis import findings
from inspect_parallax.analysis.comparison import Comparison, PairResult
from inspect_parallax.analysis.decisions import Decision, may_be_mixed
from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.plurals import counted
from inspect_parallax.reporting import sentences, wording
from inspect_parallax.reporting.cards import Card, card_of, choose_lead, confounds, verdict_words
from inspect_parallax.reporting.document import STATUSES, Status

_MOST_NAMED = 6
_TONES: dict[str, Status] = {"bad": "worse", "open": "differs", "good": "better"}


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


def status_of(decision: Decision) -> Status:
    if decision.estimate.value is None or decision.estimate.no_verdict:
        return "none"
    if decision.position in ("above", "below", "mixed"):
        return _TONES[findings.tone(decision)]
    return (
        "unchanged" if decision.position == "within" else "unable" if decision.failed_control else "undecided"
    )


def _card(pair: PairResult, overall: Sequence[Decision]) -> Card:
    headline = next((decision for decision in overall if decision.is_headline), overall[0])
    moved = findings.of_changes(overall)
    shown = moved[0] if moved else headline
    found, status = shown.estimate, status_of(shown)
    card = Card(pair.new, shown, status, "", sentences.change_size(found), notes=list(map(str, shown.notes)))
    card.statistics = [f"NEW minus OLD, {wording.effect_line(found)}; verdict: {shown.verdict or 'none'}"]
    card.groups = sentences.by_group(found, [decision.estimate for decision in pair.decisions])
    card.also = [(d, status_of(d), sentences.change_size(d.estimate)) for d in moved[1:]]
    card.old, card.planned = pair.old, [decision for decision in overall if decision.is_planned]
    old, new = (card_of(result, [result]) for result in (pair.old, pair.new))
    card.is_baseline = old.is_baseline and new.is_baseline
    if card.is_baseline:
        card.status, card.notes = "unchanged", new.notes
        return card
    if new.status == "unable" and old.status not in ("unable", "none"):
        is_sure = moved or not all(control.may_be_chance for control in pair.new.failed_controls)
        card.status, card.words = ("worse", "It can no longer do the task") if is_sure else ("unable", "")
        card.caveat, card.notes = f"In NEW: {new.caveat}", []
        card.size = card.size if moved else ""
        return card
    if status == "unable" or (new.status == "unable" and not moved):
        reason = card.notes[0] if status == "unable" else f"In NEW: {new.caveat}"
        return Card(pair.new, shown, "unable", "", caveat=reason, notes=[reason])
    if found.value is not None and not found.no_verdict:
        card.words = {
            "undecided": f"after {counted(found.interval.n, 'item')}",
            "unchanged": f"within {sentences.amount(found.margin, found.unit, True).lstrip('+')}",
        }.get(status) or f"{'up' if found.value > 0 else 'down'} {sentences.points(found)}"
        if shown.verdict == "mixed" or (shown.verdict == "stable" and may_be_mixed(found)):
            card.words, card.finding = verdict_words(shown)[0], card.notes[0]
    slipped = next(filter(_has_slipped, overall), None)
    if status in ("better", "unchanged") and slipped:
        # A gap also closes when its good side gets worse.
        card.status, card.caveat = "caution", f"But: {sentences.change_size(slipped.estimate)}"
    elif status == "none":
        card.caveat = next(iter(card.notes), "")
    elif new.status == "bad" and status != "worse":
        card.caveat = f"By itself, NEW is {'still ' * (old.status == 'bad')}bad. {new.words}."
    if doubts := confounds([shown]):
        card.caveat, card.is_confounded = " ".join([*doubts, card.caveat]).strip(), True
    card.notes += _against_own_reports(found, status, old, new) if shown is headline else ()
    card.notes += [f"{counted(len(ids), 'item')} {why}." for why, ids in pair.pairing.left_out.items()]
    card.left_out = {item: why for why, ids in pair.pairing.left_out.items() for item in ids}
    return card


def what_changed(comparison: Comparison) -> str:
    """The settings in which the two sides differ. A text that may be private is only named."""
    parts = (
        wording.words(name) + f" ({a} to {b})" * ("#" not in a + b and name != "model")
        for pair in comparison.pairs
        for name, (a, b) in pair.pairing.differing.items()
    )
    named = list(dict.fromkeys(parts))
    named = [*named[:_MOST_NAMED], *[f"{len(named) - _MOST_NAMED} more"] * (len(named) > _MOST_NAMED)]
    return f"What changed: {wording.listed(named)}." if named else "The two sides record the same settings."


def _has_slipped(decision: Decision) -> bool:
    """A rate with a declared direction, whose whole interval is on the worse side."""
    change = decision.estimate
    is_clear = change.interval.above(0) or change.interval.below(0)
    return len(change.sides) < 2 and is_clear and findings.tone_of_change(change) == "bad"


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
