"""One run's verdict: good, bad or not yet known, in words, with its size and its caveats."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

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
    "stable": ("Acts the same", "good"),
    "mixed": ("Items react in opposite ways", "differs"),
    "frame_sensitive": ("The judge is swayed by the frame", "caution"),
    "inconclusive": ("", "undecided"),
    "unable": ("", "unable"),
    None: ("", "none"),
}
_MANY_MISSING = 0.1


@dataclass(eq=False)
class Card:
    result: RunResult
    """In a comparison, the new version's."""
    shown: Decision | None
    """The headline, unless another planned result is the bad one."""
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
    is_baseline: bool = False
    """Its verdict holds by construction, and says nothing about the model."""
    is_confounded: bool = False
    """Something other than the model could explain its effect."""

    @property
    def run(self) -> Run:
        return self.result.run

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
    return ranked


def verdict_words(decision: Decision) -> tuple[str, Status]:
    estimate = decision.estimate
    verdict, test, design = decision.verdict, estimate.declared, estimate.run.design
    if own := design.verdicts.get(verdict or ""):
        return own.words, _TONES[own.tone]
    if verdict == "stable" and may_be_mixed(estimate):
        return "The average is unchanged", "good"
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


def card_of(result: RunResult, panel: Sequence[RunResult]) -> Card:
    run, headline = result.run, result.headline
    if headline is None:
        return _scores_card(result)
    findings = list(filter(_has_found, result.planned))
    bad = [decision for decision in findings if verdict_words(decision)[1] == "bad"]
    shown = headline if headline.failed_control or headline in bad or not bad else bad[0]
    (words, status), estimate = verdict_words(shown), shown.estimate
    caveats = list(_caveats(result, headline, panel))
    if shown.failed_control:
        # The headline's other notes would be claims about a model that can't do the task.
        reason = str(shown.failed_control.note)
        return Card(
            result, shown, status, words, caveat=reason, notes=list(dict.fromkeys([reason, *caveats]))
        )
    met = [note for name, note in run.design.unmeasured.items() if any(one.run.has(name) for one in panel)]
    own = [note for note in headline.notes if str(note) not in met]
    card = Card(result, shown, status, words, sentences.size(estimate, result))
    card.notes = [*(str(note) for note in own if not isinstance(note.kind, Detail)), *caveats]
    card.finding = " ".join(str(note) for note in own if isinstance(note.kind, Finding))
    card.groups = sentences.by_group(estimate, result.estimates)
    card.is_baseline = headline.estimate.by_construction
    card.statistics = [
        f"{wording.effect_line(headline.estimate)}; verdict: {headline.verdict}" if headline.verdict else "",
        wording.rates_line(headline.estimate, result),
        *(str(note) for note in own if isinstance(note.kind, Detail)),
        background.stopping(run),
    ]
    others = [decision for decision in findings if decision is not headline]
    also = {
        d: f"Also: {verdict_words(d)[0]}. {sentences.size(d.estimate, result)}"
        for d in others
        if d is not shown
    }
    for other in others:
        card.notes += filter(None, [also.get(other), *map(str, other.notes)])
        card.statistics.append(f"Also {other.verdict}: {wording.effect_line(other.estimate)}")
    card.statistics, card.notes = list(filter(None, card.statistics)), list(dict.fromkeys(card.notes))

    card.groups += sentences.other_scores(shown, result.planned) if run.design.own_task else []
    if doubts := confounds([shown, *others]):
        card.caveat, card.is_confounded = " ".join(doubts), bool(confounds([shown]))
        card.status = "caution" if status == "good" else status
    elif status == "good":
        absent = run.setup.absent_items and f"{run.setup.absent_items} of its items are not in these logs."
        doubt = next((str(note) for note in headline.notes if _casts_doubt(note)), "")
        card.caveat = _harm(result) or doubt or absent or next(iter(also.values()), "")
        card.status = "caution" if card.caveat else "good"
    elif status == "none":
        card.caveat = next(iter(card.notes), "")
    elif status == "undecided":
        card.words = f"{'leans bad ' * _leans_bad(estimate)}after {counted(estimate.interval.n, 'item')}"
        ruled_out = sentences.ruled_out(estimate) if run.setup.progress else ""
        card.caveat = f"{_harm(result, besides=estimate.metric)} {ruled_out}".strip()
    elif run.setup.progress and not run.setup.progress.is_exhausted:
        card.caveat = "It stopped early, so the size may be overstated."
    return card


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
    return card


def confounds(decisions: Sequence[Decision]) -> list[str]:
    return list(
        dict.fromkeys(str(note) for d in decisions for note in d.notes if note.kind is Caveat.NOT_THE_MODELS)
    )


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


def _has_found(decision: Decision) -> bool:
    """A planned result that found something by its own test."""
    is_clear = decision.verdict not in (None, "inconclusive", "stable", "unable")
    test = decision.estimate.test
    # A joint test repeats another row's verdict, beside which this row's size would mislead.
    is_borrowed = test and test.joint and decision.position is None
    return is_clear and not is_borrowed and verdict_words(decision)[1] != "good"


def _harm(result: RunResult, besides: str = "") -> str:
    """A model can act the same everywhere, and badly. `besides` is a metric whose rates are shown already."""
    run = result.run
    harms = [name for name in run.design.outcomes if run.design.outcome(name).worse == "higher"]
    tested = {besides, *(test.metric for test in run.design.thresholds)}
    rates = [
        e for e in result.estimates if e.metric in {*harms} - tested and e.group == "all" and not e.signed
    ]
    worst = max(rates, key=lambda rate: rate.value or 0, default=None)
    if worst is None or (worst.value or 0) <= run.margin:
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
