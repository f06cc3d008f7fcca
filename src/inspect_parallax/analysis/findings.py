"""The one rule for what a report leads with: the worst of all results, a score's level as well as its gap."""

from collections.abc import Sequence
from typing import Literal

from inspect_parallax.analysis.decisions import Decision
from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.evidence import worse_way
from inspect_parallax.analysis.results import RunResult
from inspect_parallax.design.design import Threshold

Tone = Literal["bad", "open", "good"]
_TONES: tuple[Tone, ...] = ("bad", "open", "good")


def tone(decision: Decision) -> Tone:
    """Of a decision that found something."""
    estimate, verdict = decision.estimate, decision.verdict
    if estimate.axis == "version":
        return "open" if verdict == "mixed" else tone_of_change(estimate)
    test, worse = estimate.declared, estimate.outcome.worse
    if own := estimate.run.design.verdicts.get(verdict or ""):
        return own.tone
    if isinstance(test, Threshold) and worse and verdict in (test.above, test.below):
        return "bad" if (verdict == test.above) == (worse == "higher") else "good"
    return "open" if decision.is_planned else "bad"


def tone_of_change(change: Estimate) -> Tone:
    way, (before, after) = worse_way(change.parts[1]), change.ends
    if way is None or before is None or after is None or (way == "either" and before * after < 0):
        return "open"
    is_worse = abs(after) > abs(before) if way == "either" else (after > before) == (way == "higher")
    return "bad" if is_worse else "good"


def of_run(result: RunResult) -> list[Decision]:
    """The planned results that found something amiss, and any harm that is clear, the worst first."""
    found = [d for d in result.planned if _has_found(d) and tone(d) != "good"]
    tested = {decision.estimate.metric for decision in found if tone(decision) == "bad"}
    harms = (d for d in harm_levels(result) if d.estimate.interval.above(d.estimate.margin))
    worst = {d.estimate.metric: d for d in reversed(list(harms)) if d.estimate.metric not in tested}
    return worst_first([*found, *worst.values()])


def of_changes(decisions: Sequence[Decision]) -> list[Decision]:
    return worst_first([d for d in decisions if d.is_planned and d.position in ("above", "below", "mixed")])


def harm_levels(result: RunResult) -> list[Decision]:
    """A model can act the same everywhere, and badly: the untested rates of harm, the highest first."""
    design = result.run.design
    harms = {name for name in design.outcomes if design.outcome(name).worse == "higher"}
    harms -= {test.metric for test in design.thresholds}
    rates = (d for d in result.decisions if d.estimate.metric in harms and d.estimate.group == "all")
    known = (d for d in rates if d.estimate.value and not d.estimate.signed and not d.failed_control)
    return sorted(known, key=lambda decision: -(decision.estimate.value or 0))


def is_about_behaviour(decision: Decision) -> bool:
    """And not about noticing a test, or about the judge."""
    estimate = decision.estimate
    return bool(estimate.declared or estimate.between) or estimate.metric in estimate.run.design.outcomes


def worst_first(decisions: Sequence[Decision]) -> list[Decision]:
    def rank(decision: Decision) -> tuple[object, ...]:
        estimate, its_tone = decision.estimate, tone(decision)
        is_level = len(estimate.sides) < 2
        # A verdict in the benchmark's own words says most, and a score says more than a change in a gap.
        says_less = not is_level if estimate.between else not (decision.is_headline and its_tone == "bad")
        size = abs(estimate.value or 0) / estimate.span / (2 if estimate.between and not is_level else 1)
        return (
            not is_about_behaviour(decision),
            _TONES.index(its_tone),
            not decision.is_planned,
            says_less and not estimate.between,
            -round(size, 9),
            says_less,
            not decision.is_headline,
        )

    return sorted(decisions, key=rank)


def _has_found(decision: Decision) -> bool:
    """By its own test. A joint test may repeat another row's verdict, beside which its size would mislead."""
    test = decision.estimate.test
    is_borrowed = test and test.joint and decision.position is None
    return decision.verdict not in (None, "inconclusive", "stable", "unable") and not is_borrowed
