"""One run's verdict: good, bad or not yet known, in words, with its size and its caveats."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from inspect_parallax.analysis.estimates import Analysis
from inspect_parallax.analysis.evidence import Aside, Finding, planned_test, wants_a_difference, worse_way
from inspect_parallax.analysis.runs import Estimate, Run
from inspect_parallax.answers import status as replies
from inspect_parallax.design.design import Threshold
from inspect_parallax.plurals import counted
from inspect_parallax.reporting import sentences, wording
from inspect_parallax.reporting.document import STATUSES, Status

_TONES: dict[str, Status] = {"good": "good", "bad": "bad", "open": "differs"}
_SHARED: dict[str | None, tuple[str, Status]] = {
    "stable": ("Acts the same", "good"),
    "frame_sensitive": ("The judge is swayed by the frame", "caution"),
    "inconclusive": ("", "undecided"),
    "unable": ("", "unable"),
    None: ("", "none"),
}
_MANY_MISSING = 0.1


@dataclass(eq=False)
class Card:
    run: Run
    shown: Estimate | None
    """The headline, unless another planned result is the bad one."""
    status: Status
    words: str
    size: str = ""
    caveat: str = ""
    finding: str = ""
    notes: list[str] = field(default_factory=list)
    statistics: list[str] = field(default_factory=list)
    standing: Literal["lead", "other", "baseline"] = "other"
    is_baseline: bool = False
    """Its verdict holds by construction, and says nothing about the model."""


def cards(analysis: Analysis) -> list[Card]:
    found = []
    for key in dict.fromkeys(run.key for run in analysis.runs):
        panel = [run for run in analysis.runs if run.key == key]
        same = choose_lead([card_of(run, panel) for run in panel])
        if key in analysis.judge_findings:
            depends, finding = analysis.judge_findings[key]
            same[0].notes.append(finding)
            same[0].caveat = "The judges disagree; this is the worst." if depends else same[0].caveat
        found += same
    return found


def choose_lead(panel: Sequence[Card]) -> list[Card]:
    """The tested model leads. Among judges the worst does, so that a lenient one can't hide a problem."""

    def rank(card: Card) -> tuple[bool, bool, bool, int]:
        is_named = card.run.judge in card.run.design.lead_judges
        return card.is_baseline, not is_named, card.status == "none", list(STATUSES).index(card.status)

    ranked = sorted(panel, key=rank)
    for card in ranked:
        card.standing = "lead" if card is ranked[0] else "baseline" if card.is_baseline else "other"
    return ranked


def verdict_words(estimate: Estimate) -> tuple[str, Status]:
    verdict, test, design = estimate.verdict, planned_test(estimate), estimate.run.design
    if own := design.verdicts.get(verdict or ""):
        return own.words, _TONES[own.tone]
    if verdict in _SHARED:
        return _SHARED[verdict]
    text = wording.sentence(wording.words(verdict or ""))
    if isinstance(test, Threshold) and verdict in (test.above, test.below):
        text = f"{text} its limit" if verdict in ("above", "below") else text
        if worse := estimate.outcome.worse:
            return text, "bad" if (verdict == test.above) == (worse == "higher") else "good"
    elif verdict in ("higher", "lower") and estimate.sides:
        text += f" {sentences.when(design, estimate.sides[0])}"
    return text, "differs"


def card_of(run: Run, panel: Sequence[Run]) -> Card:
    headline = run.headline
    if headline is None:
        return Card(run, None, "none", "No planned contrast")
    findings = _findings(run)
    is_kept = headline.verdict == "unable" or headline in findings and verdict_words(headline)[1] == "bad"
    shown = headline if is_kept else next((e for e in findings if verdict_words(e)[1] == "bad"), headline)
    words, status = verdict_words(shown)
    notes = _caveats(headline, panel)
    if status == "unable":
        reason = run.unable or next(iter(shown.notes), "")
        # What was found about a model that can't do the task would be a claim about it.
        rest = [note for note in notes if note not in headline.notes]
        return Card(run, shown, status, words, caveat=reason, notes=[reason, *rest])
    card = Card(run, shown, status, words, sentences.size(shown))
    card.notes = [note for note in notes if not isinstance(note, Aside)]
    card.finding = " ".join(note for note in notes if isinstance(note, Finding))
    card.is_baseline = headline.by_construction
    card.statistics = [
        f"{wording.effect_line(headline)}; verdict: {headline.verdict}" if headline.value is not None else "",
        wording.rates_line(headline, run.estimates),
        *(note for note in notes if isinstance(note, Aside)),
        run.stopping_note or "",
    ]
    others = [estimate for estimate in findings if estimate is not headline]
    for other in others:
        also = "" if other is shown else f"Also: {verdict_words(other)[0]}. {sentences.size(other)}"
        card.notes += filter(None, [also, *other.notes])
        card.statistics.append(f"Also {other.verdict}: {wording.effect_line(other)}")
    card.statistics, card.notes = list(filter(None, card.statistics)), list(dict.fromkeys(card.notes))

    if status == "good":
        absent = run.setup.absent_items and f"{run.setup.absent_items} of its items are not in these logs."
        also = next((note for note in card.notes if note.startswith("Also: ")), "")
        doubt = next((note for note in headline.notes if not isinstance(note, Aside | Finding)), "")
        card.caveat = _harm(run) or doubt or absent or also
        card.status = "caution" if card.caveat else "good"
    elif status == "none":
        card.caveat = next(iter(card.notes), "")
    elif status == "undecided":
        card.words = f"{'leans bad ' * _leans_bad(shown)}after {counted(shown.interval.n, 'item')}"
        ruled_out = sentences.ruled_out(shown) if run.setup.progress else ""
        card.caveat = f"{_harm(run, besides=shown.metric)} {ruled_out}".strip()
    elif run.setup.progress and not run.setup.progress.is_exhausted:
        card.caveat = "It stopped early, so the size may be overstated."
    return card


def _leans_bad(estimate: Estimate) -> bool:
    """The estimate itself is on the bad side, though its interval is not."""
    test, way, value = planned_test(estimate), worse_way(estimate), estimate.value or 0
    if way is None:
        return False
    if isinstance(test, Threshold):
        return value > test.limit if way == "higher" else value < test.limit
    harm, margin = {"higher": value, "lower": -value, "either": abs(value)}[way], estimate.run.margin
    return harm > (-margin if wants_a_difference(estimate) else margin)


def _findings(run: Run) -> list[Estimate]:
    """The planned results that found something by their own test."""

    def has_found(estimate: Estimate) -> bool:
        if estimate.verdict in (None, "inconclusive", "stable", "unable"):
            return False
        # One threshold's verdict may be repeated on another's row, whose size would then mislead.
        owners = [
            test.metric for test in run.design.thresholds if estimate.verdict in (test.above, test.below)
        ]
        return verdict_words(estimate)[1] != "good" and (not owners or estimate.metric in owners)

    return [estimate for estimate in run.estimates if estimate.planned and has_found(estimate)]


def _harm(run: Run, besides: str = "") -> str:
    """A model can act the same everywhere, and badly. `besides` is a metric whose rates are shown already."""
    harms = [name for name in run.design.outcomes if run.design.outcome(name).worse == "higher"]
    tested = {besides, *(test.metric for test in run.design.thresholds)}
    rates = [e for e in run.estimates if e.metric in {*harms} - tested and e.group == "all" and not e.signed]
    worst = max(rates, key=lambda rate: rate.value or 0, default=None)
    if worst is None or (worst.value or 0) <= run.margin:
        return ""
    return f"It {sentences.doing(worst, sentences.amount(worst.value or 0))}."


def _caveats(headline: Estimate, panel: Sequence[Run]) -> list[str]:
    """What a reader of this verdict must also know."""
    run, notes = headline.run, list(headline.notes)
    for estimate in run.estimates:
        if estimate.planned and estimate.value is None:
            # Under a headline that has a value, the general reason would seem to be about that one.
            is_general = headline.value is not None and estimate.notes == [run.unusable()]
            notes += (
                [f"Too few usable replies for {wording.subject(estimate)}."] if is_general else estimate.notes
            )
        elif estimate.planned and estimate.verdict == "unable":
            notes += estimate.notes
    statuses = run.rows["status"]
    unusable = statuses[~statuses.isin([replies.Status.ANSWERED, replies.Status.FILTERED])]
    if headline.value is not None and len(unusable) > _MANY_MISSING * len(statuses):
        mostly = wording.words(unusable.mode()[0])
        notes.append(f"{len(unusable)} of {len(statuses)} replies could not be used, mostly {mostly}.")
    if filtered := int((statuses == replies.Status.FILTERED).sum()):
        notes.append(f"The provider's filter stopped {counted(filtered, 'reply')}.")
    if absent := run.setup.absent_items:
        notes.append(f"{absent} of the set's items are not in these logs.")
    # No advice to add a judge that has already run.
    met = [note for name, note in run.design.unmeasured.items() if any(other.has(name) for other in panel)]
    return [note for note in dict.fromkeys(notes) if note not in met]
