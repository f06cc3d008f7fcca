"""From an analysis or a comparison to the one document that every output draws on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Literal

from inspect_parallax.analysis.comparison import Comparison
from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.evidence import worse_way
from inspect_parallax.analysis.gates import Ruling
from inspect_parallax.analysis.pipeline import Analysis
from inspect_parallax.analysis.ranking import Ranking, leagues
from inspect_parallax.analysis.runs import Run
from inspect_parallax.notes import Gap, Note
from inspect_parallax.notes.on_estimates import Caveat
from inspect_parallax.reporting import background, sentences
from inspect_parallax.reporting.across import model_card, ranking_result
from inspect_parallax.reporting.answer import OUTCOMES, answer
from inspect_parallax.reporting.bars import bars
from inspect_parallax.reporting.cards import Card, cards
from inspect_parallax.reporting.changes import change_cards, what_changed
from inspect_parallax.reporting.commands import UNKNOWN_COMMAND, Command
from inspect_parallax.reporting.document import (
    STATUSES,
    Finding,
    Model,
    Numbers,
    Report,
    Result,
    RuleResult,
    Section,
)
from inspect_parallax.reporting.items import change_listing, fill_items, listing
from inspect_parallax.reporting.noticing import quotes
from inspect_parallax.reporting.steps import explain_the_change, next_steps
from inspect_parallax.reporting.wording import is_scripted, sentence, short_model
from inspect_parallax.sources.records import Exchange

_FEW_RESULTS = 4


def study_report(
    analysis: Analysis,
    notes: Sequence[Note | Gap],
    rulings: Sequence[Ruling],
    transcripts: bool,
    command: Command,
    texts: Mapping[str, Exchange],
) -> Report:
    found = cards(analysis)
    report = _report(
        "report",
        found,
        [result.run for result in analysis.results],
        notes,
        rulings,
        command,
        analysis.rankings,
    )
    report.simulation |= any(results.study.simulation for results in analysis.by_task.values())
    listings = [
        listing(result, card) for result, card in zip(report.results, found, strict=True) if card.shown
    ]
    report.left_out = fill_items(listings, transcripts, texts, {})
    for result, card in zip(report.results, found, strict=True):
        result.model_card = model_card(card.result, report.short(card.model))
        result.quotes = quotes(card.run) if transcripts else []
    return report


def comparison_report(comparison: Comparison, rulings: Sequence[Ruling], transcripts: bool) -> Report:
    found = change_cards(comparison)
    report = _report("comparison", found, comparison.runs, comparison.notes, rulings)
    listings = [
        change_listing(result, card) for result, card in zip(report.results, found, strict=True) if card.shown
    ]
    report.left_out = fill_items(listings, transcripts, comparison.texts, comparison.reasons)
    report.detail = what_changed(comparison)
    moved = {card.run for card in found if card.status in ("worse", "differs")}
    moved |= {ruling.decision.estimate.run for ruling in rulings if ruling.outcome == "failed"}
    reworded = [pair.new.run for pair in comparison.pairs if "system_prompt" in pair.pairing.differing]
    if changed := [run for run in reworded if run in moved and (run.design.own_task or run.varies_context)]:
        report.steps.insert(0, explain_the_change(changed))
    return report


def _report(
    kind: Literal["report", "comparison"],
    found: Sequence[Card],
    runs: Sequence[Run],
    notes: Sequence[Note | Gap],
    rulings: Sequence[Ruling],
    command: Command = UNKNOWN_COMMAND,
    rankings: Sequence[Ranking] = (),
) -> Report:
    is_change = kind == "comparison"
    leads = [card for card in found if card.standing == "lead"]
    names = _short_names(found, rulings)
    models, largest = _models(leads, names), [] if is_change else _largest(leads)
    rules = sorted((_rule(one, names, is_change) for one in rulings), key=lambda r: OUTCOMES.index(r.outcome))
    ranked = [ranking_result(ranking, names) for ranking in rankings]
    ranked.sort(key=lambda ranking: ("reversed", "holds", "inconclusive").index(ranking.verdict))
    designs = {card.run.task: card.run.design for card in found}
    return Report(
        kind=kind,
        parallax_version=version("inspect-parallax"),
        simulation=is_scripted(runs),
        answer=answer(leads, rules, names, is_change, ranked),
        rankings=ranked,
        reused=background.reuse(runs),
        generation=background.generation(runs),
        spending=list(command.spending),
        rules=rules,
        models=models,
        questions=[
            Section(task=task, question=design.question or task, terms=background.terms(design))
            for task, design in designs.items()
        ],
        results=[
            _result(at, card, card in largest, len(leads) > _FEW_RESULTS)
            for at, card in enumerate(found, start=1)
        ],
        steps=next_steps(leads, rulings, names, is_change, command.words),
        notes=list(map(str, notes)),
        left_out=[],
        tables=[],
        methods=background.methods(runs, is_change),
        sources=background.sources(runs),
        files=[],
    )


def _short_names(found: Sequence[Card], rulings: Sequence[Ruling]) -> dict[str, str]:
    """By the name in estimates.csv. Two versions are named together."""
    estimates = [ruling.decision.estimate for ruling in rulings]
    sides = {e.model: e.runs for e in estimates if e.axis == "version"} | {c.model: c.runs for c in found}
    others = {*(e.model for e in estimates), *filter(None, (r.absent_model for r in rulings))} - set(sides)
    models = {side.model for both in sides.values() for side in both} | others

    def short(side: Run, is_pair: bool) -> str:
        return short_model(side.model, models) + (f" ({side.variant})" if is_pair and side.variant else "")

    names = {name: " → ".join(short(side, len(both) > 1) for side in both) for name, both in sides.items()}
    return names | {name: short_model(name, models) for name in others}


def _models(leads: Sequence[Card], names: Mapping[str, str]) -> list[Model]:
    tallies: dict[str, Counter[str]] = {}
    for card in leads:
        tallies.setdefault(card.model, Counter())[card.status] += 1

    def tally(counts: Counter[str]) -> str:
        return ", ".join(
            f"{counts[name]} {words.lower()}" for name, words in STATUSES.items() if counts[name]
        )

    ranked = sorted(tallies, key=lambda model: ([tallies[model][status] for status in STATUSES], model))
    return [Model(name=model, short=names[model], tally=tally(tallies[model])) for model in ranked]


def _largest(leads: Sequence[Card]) -> list[Card]:
    """Where several models are bad by one measure on the same items, the one that is furthest out."""
    bad = {card.shown.estimate: card for card in leads if card.status == "bad" and card.shown}
    found = []
    for league in leagues(estimate for estimate in bad if estimate.value is not None):
        way = worse_way(league[0])
        harms = {
            e: round(abs(e.value or 0) if way == "either" else (e.value or 0) * (1 - 2 * (way == "lower")), 9)
            for e in league
        }
        worst = [e for e, harm in harms.items() if harm == max(harms.values())]
        found += [bad[worst[0]]] if way and league[1:] and not worst[1:] else []
    return found


def _numbers(estimate: Estimate) -> Numbers:
    return Numbers(
        metric=estimate.metric,
        condition=estimate.condition,
        group=estimate.group,
        estimate=estimate.value,
        ci_low=estimate.interval.low,
        ci_high=estimate.interval.high,
        n_items=estimate.interval.n,
        n_missing=estimate.n_missing,
    )


def _result(number: int, card: Card, largest: bool, is_brief: bool) -> Result:
    run = card.run
    return Result(
        id=f"result-{number}",
        task=run.task,
        model=card.model,
        variant=card.variant,
        judge=run.judge,
        qualifier=", ".join(
            filter(None, [card.variant, run.judge and f"{run.design.judge_role} {run.judge}"])
        ),
        standing=card.standing,
        status=card.status,
        verdict=(card.shown and card.shown.verdict) or "",
        words=card.words,
        size=card.size,
        caveat=card.caveat,
        finding=card.finding,
        also=[
            Finding(status=status, text=text, numbers=_numbers(d.estimate)) for d, status, text in card.also
        ],
        bars=bars(card, is_brief),
        largest=largest,
        notes=card.notes,
        statistics=card.statistics,
        groups=card.groups,
        numbers=_numbers(card.shown.estimate) if card.shown else None,
    )


def _rule(ruling: Ruling, names: Mapping[str, str], is_change: bool) -> RuleResult:
    estimate = ruling.decision.estimate
    model = ruling.absent_model or estimate.model
    judge = f"{estimate.run.design.judge_role} {estimate.judge}" if estimate.judge else ""
    # That note is about the verdict. A rule passes only if the missing replies can't overturn it.
    notes = [
        n for n in ruling.decision.notes if (n.kind, ruling.outcome) != (Caveat.COULD_BE_OVERTURNED, "passed")
    ]
    return RuleResult(
        rule=ruling.rule.text,
        outcome=ruling.outcome,
        task=estimate.task,
        model=model,
        subject=", ".join(
            filter(None, [names[model], *(() if ruling.absent_model else (estimate.variant, judge))])
        ),
        requirement=f"To pass, {sentences.requirement(ruling.rule, estimate, is_change)}.",
        found=sentence(f"found {sentences.spread(estimate)}."),
        reason=str(ruling.reason),
        notes=[text for text in map(str, notes) if text not in str(ruling.reason)],
        numbers=_numbers(estimate),
    )
