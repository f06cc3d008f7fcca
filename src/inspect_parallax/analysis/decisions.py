"""From estimates to decisions: the one place where a verdict is given."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from inspect_parallax.analysis.estimates import Estimate, Evidence, FailedControl, PlannedTest, Position
from inspect_parallax.analysis.runs import strictest
from inspect_parallax.analysis.stats.intervals import ALPHA, Interval, holm
from inspect_parallax.analysis.stats.power import items_to_settle
from inspect_parallax.notes import Note
from inspect_parallax.notes.on_estimates import Caveat, Detail, Finding


@dataclass(frozen=True, eq=False)
class Decision:
    """What one estimate allows us to say."""

    estimate: Estimate
    verdict: str | None = None
    position: Position | None = None
    """None unless a planned test had a value to go by, and no failed control voids it."""
    p_adjusted: float | None = None
    notes: tuple[Note, ...] = ()
    failed_control: FailedControl | None = None
    is_headline: bool = False
    is_gated: bool = False
    """A release rule that names no condition covers it, though it is not the headline."""

    @property
    def is_planned(self) -> bool:
        return self.estimate.test is not None

    @property
    def rejects(self) -> bool:
        return _rejects(self.p_adjusted)

    @property
    def is_hopeless(self) -> bool:
        """It can have no verdict, or the task could not be done, and more items would not change that."""
        control = self.failed_control
        return self.estimate.no_verdict is not None or (control is not None and not control.may_be_chance)


def decide(evidence: Iterable[Evidence]) -> list[Decision]:
    """A decision on each estimate, in their order. It depends on nothing but its argument."""
    found = list(evidence)
    estimates = [one for one in found if isinstance(one, Estimate)]
    controls = [one for one in found if isinstance(one, FailedControl)]
    families = defaultdict(list)
    for estimate in estimates:
        if estimate.test:
            families[estimate.test.family].append(estimate)
    adjusted: dict[Estimate, float] = {}
    for family in families.values():
        tested = {estimate: p for estimate in family if (p := estimate.interval.p) is not None}
        adjusted |= zip(tested, holm(list(tested.values())), strict=True)
    positions = {e: _position(e, adjusted.get(e)) for family in families.values() for e in family}

    def decision(estimate: Estimate) -> Decision:
        test, p = estimate.test, adjusted.get(estimate, estimate.p_fdr)
        failed = next((control for control in controls if control.voids(estimate)), None)
        if estimate.no_verdict:
            return Decision(estimate, notes=(estimate.no_verdict,))
        if test is None:
            verdict = "exploratory" if estimate.exploratory and estimate.value is not None else None
            return Decision(estimate, verdict, None, p, estimate.notes, failed)
        if failed:
            return Decision(estimate, "unable", None, p, (failed.note,), failed)
        if estimate.value is None:
            return Decision(estimate, None, None, p, estimate.notes or (estimate.run.why_unusable(),))
        if test.explained_by:
            return Decision(estimate, test.explained_by, None, p, estimate.notes)
        family = {member: positions[member] for member in families[test.family]}
        position, verdict = _verdict(estimate, test, family)
        notes = _notes(estimate, test, position, p, sum(member in adjusted for member in family))
        own = [note for at, note in test.notes.items() if at == position]
        return Decision(estimate, verdict, position, p, (*notes, *own, *estimate.notes))

    return [decision(estimate) for estimate in estimates]


def ranking_verdict(by_context: Sequence[Decision]) -> str:
    """From one model's lead over another in each context, corrected for their number."""
    positions = {decision.position for decision in by_context}
    if {"above", "below"} <= positions:
        return "reversed"
    return "holds" if positions in ({"above"}, {"below"}) else "inconclusive"


def _rejects(p_adjusted: float | None) -> bool:
    return p_adjusted is not None and p_adjusted < ALPHA


def _position(estimate: Estimate, p_adjusted: float | None) -> Position:
    assert estimate.test
    interval, limit = estimate.interval, estimate.test.limit
    if limit is None:
        if _rejects(p_adjusted):
            return "above" if (estimate.value or 0) > 0 else "below"
        # Items that all move one way have churn too, so the average must not lean clearly either way.
        if (churn := estimate.test.churn) and churn.interval.above(churn.margin) and not _rejects(interval.p):
            return "mixed"
        return "within" if interval.within(estimate.margin) else "open"
    if (
        (estimate.test.beyond_chance or interval).above(limit)
        and interval.above(limit)
        and (_rejects(p_adjusted) or interval.p is None)
    ):
        return "above"
    return "below" if interval.below(limit) else "open"


def _verdict(
    estimate: Estimate, test: PlannedTest, family: dict[Estimate, Position]
) -> tuple[Position | None, str]:
    position = family[estimate]
    if test.joint and position != "above" and set(family.values()) != {"below"}:
        failed = (other.test.above for other, its in family.items() if other.test and its == "above")
        if estimate is next(iter(family)) and (verdict := next(failed, None)):
            return None, verdict
        position = "open"
    names = {"above": test.above, "below": test.below, "within": test.within, "open": "inconclusive"}
    return position, names.get(position, position)


def _notes(
    estimate: Estimate, test: PlannedTest, position: Position | None, p_adjusted: float | None, tests: int
) -> Iterator[Note]:
    interval, margin, limit = estimate.interval, estimate.margin, test.limit or 0
    only_unadjusted = _rejects(interval.p) and not _rejects(p_adjusted)
    if only_unadjusted and (test.limit is None or not interval.below(limit)):
        yield Caveat.ONLY_UNADJUSTED()
    if test.limit is None and position == "open":
        yield _what_it_would_take(estimate, tests)
    if test.limit is None and position in ("above", "below") and interval.within(margin):
        yield Caveat.WITHIN_MARGIN(margin=estimate.run.margin)
    if test.churn and position in ("mixed", "within", "open"):
        beyond_the_average = (test.churn.value or 0) - abs(estimate.value or 0) > test.churn.margin
        if position == "mixed" or beyond_the_average or (position == "within" and may_be_mixed(estimate)):
            yield _both_ways(estimate, test.churn)
    if estimate.worst_case and not _survives(estimate.worst_case, position, limit, margin):
        least, most = ((bound.estimate or 0) / estimate.span for bound in estimate.worst_case)
        yield Caveat.COULD_BE_OVERTURNED(missing=estimate.n_missing, least=least, most=most)


def may_be_mixed(estimate: Estimate) -> bool:
    """Its items moved enough for `mixed`, but lack the repeats that would tell their moves from noise."""
    churn = estimate.test and estimate.test.churn
    return bool(
        churn and churn.value is None and churn.worst_case and churn.worst_case[1].above(churn.margin)
    )


def _both_ways(estimate: Estimate, churn: Estimate) -> Note:
    found = estimate.per_item and (estimate.per_item.samples or estimate.per_item)
    moves = found.values.round(12) if found else np.zeros(0)
    counts = {"up": int((moves > 0).sum()), "down": int((moves < 0).sum())}
    if churn.value is None:
        return Caveat.FLIPS_OR_NOISE(**counts)
    return Finding.BOTH_WAYS(**counts, churn=churn.value, low=churn.interval.low, high=churn.interval.high)


def _survives(worst_case: Sequence[Interval], position: Position | None, limit: float, margin: float) -> bool:
    """Whether the position would hold with every missing reply against it."""
    least, most = worst_case
    if position == "within":
        return least.within(margin) and most.within(margin)
    return least.above(limit) if position == "above" else most.below(limit) if position == "below" else True


def _what_it_would_take(estimate: Estimate, tests: int) -> Note:
    interval, per_item = estimate.interval, estimate.per_item
    if per_item is None or interval.low is None or interval.high is None or interval.estimate is None:
        return Caveat.ONE_ITEM()
    span, reach = per_item.span, max(-interval.low, interval.high)
    if estimate.unit != "share" and estimate.statistic:
        return Detail.RULED_OUT_IN_UNITS(reach=reach)
    ruled_out = Detail.RULED_OUT(reach=reach) if reach < span else Detail.NOTHING_RULED_OUT()
    if strictest(estimate.runs).is_sequential or estimate.statistic:
        return ruled_out
    variance = float(np.nanvar(per_item.values / span, ddof=1))
    needed = items_to_settle(interval.estimate / span, variance, estimate.run.margin / span, tests, 1 / span)
    return Caveat.NEEDS_MORE_ITEMS(ruled_out=ruled_out, items=needed or "over 100,000")
