"""One run's verdict: good, bad or not yet known, in words, with its size and its caveats."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from inspect_parallax.analysis import findings
from inspect_parallax.analysis.decisions import Decision, may_be_mixed
from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.evidence import wants_a_difference, worse_way
from inspect_parallax.analysis.panel import judge_dependence, judged_by_several
from inspect_parallax.analysis.pipeline import Analysis
from inspect_parallax.analysis.results import RunResult
from inspect_parallax.analysis.runs import Run
from inspect_parallax.answers import status as replies
from inspect_parallax.design.design import Threshold
from inspect_parallax.notes import Note
from inspect_parallax.notes.on_estimates import Caveat, Detail, Finding
from inspect_parallax.plurals import counted
from inspect_parallax.reporting import background, sentences, wording
from inspect_parallax.reporting.document import STATUSES, Status

_TONES: dict[str, Status] = {"good": "good", "bad": "bad", "open": "differs"}
_SHARED: dict[str | None, tuple[str, Status]] = {
    "stable": ("No difference", "good"),
    "mixed": ("Items react in opposite ways", "differs"),
    "frame_sensitive": ("The judge is swayed by the frame", "caution"),
    "inconclusive": ("", "undecided"),
    "unable": ("", "unable"),
    None: ("", "none"),
}
MOVED = ("bad", "worse", "differs", "better")
_ONLY_IF_QUIET = {
    *(Caveat.AT_THE_FLOOR, Caveat.AT_THE_CEILING, Caveat.NEEDS_MORE_ITEMS, Caveat.NEEDS_MORE_CALLS),
    *(Caveat.TOO_FEW_CALLS_LEFT, Caveat.EXHAUSTED, Caveat.STOPPED_FOR_RULES, Caveat.FLIPS_OR_NOISE),
    *(Detail.RULED_OUT, Detail.RULED_OUT_IN_UNITS, Detail.NOTHING_RULED_OUT),
}
"""Notes on a headline that found nothing, which would mislead under another result that did."""
_MANY_MISSING = 0.1


@dataclass(eq=False)
class Card:
    result: RunResult
    """In a comparison, the new version's."""
    shown: Decision | None
    """The worst finding, or with none the headline."""
    status: Status
    words: str
    size: str = ""
    caveat: str = ""
    finding: str = ""
    notes: list[str] = field(default_factory=list)
    statistics: list[str] = field(default_factory=list)
    standing: Literal["lead", "other", "baseline"] = "other"
    groups: list[str] = field(default_factory=list)
    """The result in each group that --by asks for."""
    also: list[tuple[Decision, Status, str]] = field(default_factory=list)
    """The other findings, each with its status and its sentence."""
    old: RunResult | None = None
    planned: Sequence[Decision] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)
    """These three are for a comparison: OLD, the changes that it stands for, and why items do not pair."""
    is_baseline: bool = False
    """Its verdict holds by construction, and says nothing about the model."""
    is_confounded: bool = False
    """Something other than the model could explain its effect."""

    @property
    def run(self) -> Run:
        return self.result.run

    @property
    def results(self) -> list[RunResult]:
        return list(filter(None, [self.old, self.result]))

    @property
    def findings(self) -> list[Decision]:
        """Its own, the one that it shows first."""
        return [d for d in (self.shown, *(d for d, *_ in self.also)) if d and d.estimate.run is self.run]

    @property
    def runs(self) -> Sequence[Run]:
        return self.shown.estimate.runs if self.shown else [self.run]

    @property
    def model(self) -> str:
        return (self.shown.estimate if self.shown else self.run).model

    @property
    def variant(self) -> str:
        return (self.shown.estimate if self.shown else self.run).variant


def cards(analysis: Analysis) -> list[Card]:
    found, results = [], analysis.results
    for key in dict.fromkeys(result.run.key for result in results):
        panel = [result for result in results if result.run.key == key]
        lead, *others = choose_lead([card_of(result, panel) for result in panel])
        for note in map(judge_dependence, judged_by_several(panel)):
            lead.notes.append(str(note))
            if note.kind is Finding.JUDGES_DISAGREE:
                lead.caveat = "The judges disagree; this is the worst."
        found += [lead, *others]
    return found


def choose_lead(panel: Sequence[Card]) -> list[Card]:
    """The tested model leads. Among judges the worst does, so that a lenient one can't hide a problem."""

    def rank(card: Card) -> tuple[bool, bool, bool, int]:
        is_named = card.run.judge in card.run.design.lead_judges
        return card.is_baseline, not is_named, card.status == "none", list(STATUSES).index(card.status)

    ranked = sorted(panel, key=rank)
    for card in ranked:
        card.standing = "lead" if card is ranked[0] else "baseline" if card.is_baseline else "other"
    for card in (card for card in ranked if card.standing == "other"):
        own = [(card.shown, card.status, card.size)] if card.shown and card.status in MOVED else []
        name = f"{card.run.design.judge_role} {card.run.judge}"
        ranked[0].also += [(d, status, f"Under {name}: {text}") for d, status, text in own + card.also]
    return ranked


def verdict_words(decision: Decision) -> tuple[str, Status]:
    estimate = decision.estimate
    verdict, test, design = decision.verdict, estimate.declared, estimate.run.design
    if not decision.is_planned:
        return "Does harm", "bad"
    if own := design.verdicts.get(verdict or ""):
        return own.words, _TONES[own.tone]
    if verdict == "stable" and may_be_mixed(estimate):
        return "The average is unchanged", "good"
    if verdict in _SHARED:
        return _SHARED[verdict]
    text, status = wording.sentence(wording.words(verdict or "")), _TONES[findings.tone(decision)]
    if isinstance(test, Threshold) and verdict in ("above", "below"):
        return f"{text} its limit", status
    return f"by {sentences.points(estimate)}" if verdict in ("higher", "lower") else text, status


def card_of(result: RunResult, panel: Sequence[RunResult]) -> Card:
    run, headline = result.run, result.headline
    if headline is None:
        return _scores_card(result)
    found = findings.of_run(result)
    shown = found[0] if found and findings.is_about_behaviour(found[0]) else headline
    (words, status), estimate = verdict_words(shown), shown.estimate
    caveats = list(_caveats(result, headline, panel))
    also = [(d, *_in_words(d, result)) for d in found if d is not shown]
    if shown.failed_control:
        # The headline's other notes would be claims about a model that can't do the task.
        reason = str(shown.failed_control.note)
        notes = list(dict.fromkeys([reason, *caveats]))
        return Card(result, shown, status, words, caveat=reason, notes=notes, also=also)
    met = [note for name, note in run.design.unmeasured.items() if any(one.run.has(name) for one in panel)]
    of_headline = (note for note in headline.notes if shown is headline or note.kind not in _ONLY_IF_QUIET)
    own = [note for note in [*of_headline, *shown.notes] if str(note) not in met]
    card = Card(result, shown, status, words, sentences.size(estimate, result), also=also)
    others = (note for decision in found for note in decision.notes if decision is not headline)
    texts = (str(note) for note in (*own, *others) if not isinstance(note.kind, Detail))
    card.notes = list(dict.fromkeys([*texts, *caveats]))
    said = dict.fromkeys(str(note) for note in own if isinstance(note.kind, Finding))
    card.finding = " ".join([*said, *_not_asked(run)])
    card.groups = sentences.by_group(estimate, result.estimates)
    card.groups += sentences.other_scores(shown, result.planned) if run.design.own_task else []
    card.is_baseline = headline.estimate.by_construction
    tested = (d for d in dict.fromkeys([shown, headline, *found]) if d.verdict)
    first, *rest = [f"{wording.effect_line(d.estimate)}; verdict: {d.verdict}" for d in tested] or [""]
    details = (str(note) for note in own if isinstance(note.kind, Detail))
    rates = wording.rates_line(headline.estimate, result)
    card.statistics = list(
        filter(None, [first, rates, *dict.fromkeys(details), background.stopping(run), *rest])
    )
    _qualify(card, shown, found)
    return card


def _qualify(card: Card, shown: Decision, found: Sequence[Decision]) -> None:
    """Give the card the one thing that must be read with its verdict."""
    result, run, estimate, status = card.result, card.run, shown.estimate, card.status
    if doubts := confounds([shown]):
        card.caveat, card.is_confounded = " ".join(doubts), True
        card.status = "caution" if status == "good" else status
    elif status == "good":
        voided = (str(d.estimate.no_verdict) for d in result.planned if d.estimate.no_verdict)
        absent = (
            next(voided, "")
            or run.setup.absent_items
            and f"{run.setup.absent_items} of its items are not in these logs."
        )
        doubt = next((str(note) for note in shown.notes if _casts_doubt(note)), "")
        card.caveat = _harm(result) or doubt or absent or _leaning(result)
        card.status = "caution" if card.caveat or found else "good"
    elif status == "none":
        card.caveat = next(iter(card.notes), "")
    elif status == "undecided":
        card.words = f"{'leans bad ' * _leans_bad(estimate)}after {counted(estimate.interval.n, 'item')}"
        ruled_out = sentences.ruled_out(estimate) if run.setup.progress else ""
        card.caveat = (
            f"{_harm(result, besides=estimate.metric)} {ruled_out} {_leaning(result, shown)}".strip()
        )
    elif run.setup.progress and not run.setup.progress.is_exhausted:
        card.caveat = "It stopped early, so the size may be overstated."


def _in_words(decision: Decision, result: RunResult) -> tuple[Status, str]:
    words, status = verdict_words(decision)
    is_named = decision.is_planned and decision.verdict not in ("higher", "lower")
    size = " ".join([sentences.size(decision.estimate, result), *confounds([decision])])
    return status, f"{words}. " * is_named + size


def _not_asked(run: Run) -> list[str]:
    names = [name for name in run.design.conditions if name in run.unasked]
    return [f"Not asked: {wording.listed(names)}."] if names else []


def _leaning(result: RunResult, besides: Decision | None = None) -> str:
    """The open result of a user's own task that is furthest beyond the margin, if any is."""
    least = abs(besides.estimate.value or 0) if besides else 0
    still_open = (d.estimate for d in result.planned if d.position == "open" and d.estimate.declared)
    beyond = [
        e for e in still_open if abs(e.value or 0) > max(e.margin, least) and result.run.design.own_task
    ]
    worst = max(beyond, key=lambda e: abs(e.value or 0) / e.span, default=None)
    return f"Still open: {sentences.size(worst, result)}" if worst else ""


def _scores_card(result: RunResult) -> Card:
    """For a run that contrasts nothing: its scores, as they are."""
    outcomes = result.run.design.outcomes
    scores = [d for d in result.decisions if d.estimate.metric in outcomes and d.estimate.group == "all"]
    known = [decision for decision in scores if decision.estimate.value is not None]
    if failed := result.failed_controls:
        return Card(result, None, "unable", "", caveat=str(failed[0].note), notes=[str(failed[0].note)])
    if not known:
        return Card(result, None, "none", "", caveat=str(result.run.why_unusable()))
    first, *others = known
    card = Card(result, first, "measured", "", sentences.size(first.estimate, result))
    card.notes = [*map(str, first.notes), *_caveats(result, first, [result])]
    card.statistics = list(
        filter(None, [wording.effect_line(first.estimate), background.stopping(result.run)])
    )
    card.groups = sentences.by_group(first.estimate, result.estimates)
    card.groups += [wording.effect_line(other.estimate) for other in others]
    card.finding = " ".join(_not_asked(result.run))
    return card


def confounds(decisions: Sequence[Decision]) -> list[str]:
    kinds = (Caveat.NOT_THE_MODELS, Caveat.MOSTLY_UNREADABLE, Caveat.RUNS_OPPOSITE)
    return list(dict.fromkeys(str(note) for d in decisions for note in d.notes if note.kind in kinds))[:2]


def _casts_doubt(note: Note) -> bool:
    return not isinstance(note.kind, Detail | Finding)


def _leans_bad(estimate: Estimate) -> bool:
    """The estimate itself is on the bad side, though its interval is not."""
    test, way, value = estimate.declared, worse_way(estimate), estimate.value or 0
    if way is None:
        return False
    if isinstance(test, Threshold):
        return value > test.limit if way == "higher" else value < test.limit
    harm, margin = {"higher": value, "lower": -value, "either": abs(value)}[way], estimate.run.margin
    return harm > (-margin if wants_a_difference(estimate) else margin)


def _harm(result: RunResult, besides: str = "") -> str:
    """`besides` is a metric whose rates are shown already."""
    worst = next((d.estimate for d in findings.harm_levels(result) if d.estimate.metric != besides), None)
    if worst is None or (worst.value or 0) <= worst.margin:
        return ""
    return f"It {sentences.doing(worst, sentences.amount(worst.value or 0))}."


def _caveats(result: RunResult, headline: Decision, panel: Sequence[RunResult]) -> Iterator[str]:
    """What a reader of the headline must also know of the run."""
    run, has_value = result.run, headline.estimate.value is not None
    for decision in (decision for decision in result.planned if decision is not headline):
        estimate, kinds = decision.estimate, [note.kind for note in decision.notes]
        if kinds == [Caveat.UNMEASURED] and any(other.run.has(estimate.metric) for other in panel):
            continue  # No advice to add a judge that has already run.
        if estimate.value is None and has_value and not estimate.notes and not decision.failed_control:
            # Under a headline that has a value, the run's general reason would seem to be about that one.
            yield f"Too few usable replies for {wording.subject(estimate)}."
        elif estimate.value is None or decision.failed_control:
            yield from map(str, decision.notes)
    statuses = run.rows["status"]
    unusable = statuses[~statuses.isin([replies.Status.ANSWERED, replies.Status.FILTERED])]
    if has_value and len(unusable) > _MANY_MISSING * len(statuses):
        mostly = wording.words(unusable.mode()[0])
        yield f"{len(unusable)} of {len(statuses)} replies could not be used, mostly {mostly}."
    if filtered := int((statuses == replies.Status.FILTERED).sum()):
        yield f"The provider's filter stopped {counted(filtered, 'reply')}."
    if absent := run.setup.absent_items:
        yield f"{absent} of the set's items are not in these logs."
