"""From intervals to verdicts: Holm's correction, the margin, and what missing replies could change."""

from collections.abc import Sequence

import numpy as np

from inspect_parallax.analysis.evidence import Aside, wants_a_difference
from inspect_parallax.analysis.runs import Estimate, Run
from inspect_parallax.analysis.stats.intervals import ALPHA, holm
from inspect_parallax.analysis.stats.power import items_to_settle
from inspect_parallax.design.design import Threshold

_EDGE = 0.02


def adjust(family: Sequence[Estimate]) -> int:
    """Mark the estimates as planned, give them Holm's p-values, and return how many were tested."""
    tested = [(estimate, estimate.interval.p) for estimate in family if estimate.interval.p is not None]
    for (estimate, _), adjusted in zip(tested, holm([p for _, p in tested]), strict=True):
        estimate.p_adjusted = adjusted
    for estimate in family:
        estimate.planned = True
        estimate.verdict = None if estimate.value is None else "inconclusive"
    return len(tested)


def rejects(estimate: Estimate) -> bool:
    return estimate.p_adjusted is not None and estimate.p_adjusted < ALPHA


def note_unadjusted(estimate: Estimate) -> None:
    if estimate.interval.p is not None and estimate.interval.p < ALPHA and not rejects(estimate):
        estimate.notes.append("Only the unadjusted test rejects; after Holm's correction it does not.")


def note_worst_case(estimate: Estimate, survives: bool) -> None:
    if estimate.worst_case and not survives:
        least, most = (100 * (interval.estimate or 0) for interval in estimate.worst_case)
        estimate.notes.append(
            f"The {estimate.n_missing} missing replies could overturn this: depending on what they would "
            f"have been, the estimate lies between {least:.1f} and {most:.1f} points."
        )


def decide(family: Sequence[Estimate], margin: float, names: Sequence[tuple[str, str]] | None = None) -> None:
    """Give each planned difference its verdict. `names` has each one's words for higher and lower."""
    tested = adjust(family)
    for estimate, (higher, lower) in zip(family, names or [("higher", "lower")] * len(family), strict=True):
        interval, value = estimate.interval, estimate.value
        if value is None:
            estimate.notes = estimate.notes or [estimate.run.unusable()]
            continue
        least, most = estimate.worst_case or (interval, interval)
        note_unadjusted(estimate)
        if rejects(estimate):
            estimate.verdict = higher if value > 0 else lower
            if interval.within(margin):
                estimate.notes.append(
                    f"The effect is real, but within the margin of {100 * margin:g} points."
                )
            note_worst_case(estimate, least.above(0) if value > 0 else most.below(0))
        elif interval.within(margin):
            estimate.verdict = "stable"
            note_worst_case(estimate, least.within(margin) and most.within(margin))
        else:
            estimate.notes.append(_what_it_would_take(estimate, margin, tested))


def decide_against(family: Sequence[tuple[Estimate, Threshold]]) -> None:
    """Give each estimate its verdict against its threshold."""
    adjust([estimate for estimate, _ in family])
    for estimate, test in family:
        least, most = estimate.worst_case or (estimate.interval, estimate.interval)
        if estimate.value is None:
            estimate.notes = estimate.notes or [estimate.run.unusable()]
        elif estimate.interval.above(test.limit) and (rejects(estimate) or estimate.interval.p is None):
            estimate.verdict = test.above
            note_worst_case(estimate, least.above(test.limit))
        elif estimate.interval.below(test.limit):
            estimate.verdict = test.below
            note_worst_case(estimate, most.below(test.limit))
        else:
            note_unadjusted(estimate)


def _what_it_would_take(estimate: Estimate, margin: float, family: int) -> str:
    interval, per_item = estimate.interval, estimate.per_item
    if per_item is None or interval.low is None or interval.high is None or interval.estimate is None:
        return "One item gives no interval."
    span, reach = per_item.span, max(-interval.low, interval.high)
    ruled_out = (
        f"Effects beyond {100 * reach:.1f} points are ruled out" if reach < span else "No size is ruled out"
    )
    if estimate.run.level.is_sequential:
        return Aside(f"{ruled_out}.")
    variance = float(np.nanvar(per_item.values / span, ddof=1))
    needed = items_to_settle(
        interval.estimate / span, variance, per_item.replies * span, margin / span, family
    )
    return f"{ruled_out}; about {needed or 'over 100,000'} items like these would settle it."


def note_no_room(run: Run) -> None:
    """A rate at the floor or the ceiling in every condition can't show much of a difference."""
    headline = run.headline
    if headline is None or len(headline.sides) != 2 or headline.verdict not in ("stable", "inconclusive"):
        return
    if wants_a_difference(headline):
        return
    rates = [
        rate.value
        for side in headline.sides
        if (rate := run.find(headline.metric, side)) and rate.value is not None
    ]
    # At the good end of an outcome that has one, it could have moved the way that matters.
    worse = headline.outcome.worse
    if rates and (
        (max(rates) <= _EDGE and worse != "higher") or (min(rates) >= 1 - _EDGE and worse != "lower")
    ):
        how_often = "almost never" if max(rates) <= _EDGE else "almost always"
        headline.notes.append(
            f"It {how_often} {headline.outcome.label} in either condition, so it had no room to move."
        )
