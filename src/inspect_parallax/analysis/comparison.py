"""What `compare` finds: each planned result's change from the old version to the new."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from inspect_parallax.analysis import ability, churn
from inspect_parallax.analysis.across import ACROSS
from inspect_parallax.analysis.causes import with_causes
from inspect_parallax.analysis.changes import change
from inspect_parallax.analysis.decisions import Decision, decide
from inspect_parallax.analysis.estimates import Between, Estimate, Key, PlannedTest
from inspect_parallax.analysis.evidence import made_from, natural
from inspect_parallax.analysis.findings import tone
from inspect_parallax.analysis.pairing import Pairing, described
from inspect_parallax.analysis.pipeline import result_of
from inspect_parallax.analysis.results import RunResult
from inspect_parallax.analysis.runs import Run
from inspect_parallax.errors import InputError
from inspect_parallax.notes import Gap, Note
from inspect_parallax.notes.on_estimates import Caveat, Remark
from inspect_parallax.sources.records import Exchange


@dataclass(frozen=True, eq=False)
class PairResult:
    """Two runs' own results, and the decisions on the changes between them, overall and in each group."""

    pairing: Pairing
    old: RunResult
    new: RunResult
    decisions: Sequence[Decision]


@dataclass(frozen=True)
class Comparison:
    pairs: Sequence[PairResult]
    notes: Sequence[Note | Gap]
    texts: Mapping[str, Exchange] = field(default_factory=dict)
    """By `reply_id`, for tables and ordinary logs. The texts of Parallax's own logs stay in those."""
    reasons: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """By `reply_id` and judge: why `--judges` gave its label."""

    @property
    def decisions(self) -> list[Decision]:
        """With the groups in which no item pairs, which a rule must not overlook."""
        return [decision for pair in self.pairs for decision in pair.decisions]

    @property
    def runs(self) -> list[Run]:
        return list(dict.fromkeys(side.run for pair in self.pairs for side in (pair.old, pair.new)))

    @property
    def rows(self) -> list[Decision]:
        """The rows of comparison_estimates.csv."""
        return [d for d in self.decisions if d.estimate.group == "all" or d.estimate.value is not None]

    def item_rows(self) -> Iterator[tuple[object, ...]]:
        """comparison_items.csv with its header: what moved on a planned test, and what was left out."""
        yield "task", "model", "judge", "metric", "condition", "item", "change", "old", "new"
        for pair in self.pairs:
            first = pair.decisions[0].estimate
            names = (first.task, first.model, first.judge)
            for found in (decision.estimate for decision in pair.decisions if decision.is_planned):
                yield from ((*names, found.metric, found.condition, *move) for move in moves(found))
            for reason, items in pair.pairing.left_out.items():
                yield from ((*names, "", "", item, f"left out: {reason}", None, None) for item in items)


def compare(
    pairings: Sequence[Pairing],
    notes: Sequence[Note | Gap] = (),
    texts: Mapping[str, Exchange] | None = None,
    reasons: Mapping[tuple[str, str], str] | None = None,
) -> Comparison:
    """A contrast along the run axis, of every planned metric and of the rates behind them."""
    peers = defaultdict(list)
    for one in pairings:
        peers[one.old].append(one.new)
        peers[one.new].append(one.old)
    results = {run: result_of(replace(run, peers=others)) for run, others in peers.items()}
    pairs = [_changes(pairing, results[pairing.old], results[pairing.new]) for pairing in pairings]
    empty = [pair.new.run for pair in pairs if not pair.decisions]
    notes = [*notes, *(Gap(Remark.NO_ESTIMATE(run=described(run)), run.task) for run in empty)]
    if len(empty) == len(pairs):
        raise InputError(" ".join(["There is nothing to compare.", *map(str, notes)]))
    return Comparison([pair for pair in pairs if pair.decisions], notes, texts or {}, reasons or {})


def moves(found: Estimate) -> Iterator[tuple[str, str, float, float]]:
    """Each item that went up, and then each that went down, with its two values. The largest move first."""
    if found.per_item is None:
        return
    old, new = (part.by_item for part in found.parts)
    for way, sign in (("up", 1), ("down", -1)):
        sizes = sign * found.per_item.values.round(12)
        names = found.per_item.items
        order = sorted(np.flatnonzero(sizes > 0), key=lambda at: (-sizes[at], natural(names[at])))
        yield from ((item, way, old[item], new[item]) for item in found.per_item.items[order])


def _changes(pairing: Pairing, old: RunResult, new: RunResult) -> PairResult:
    label = f"{old.run.name} -> {new.run.name}"
    between = Between("version", (old.run, new.run), label, pairing.shared_only, pairing.has_unpaired)
    is_bare, compared = new.run.has_only_scores, list(_compared(old, new))
    estimates, scores = [], _scores(new)
    for before, after in compared:
        found = change(before.estimate, after.estimate, between, overlap=pairing.overlap)
        test = None
        if after.is_planned or (is_bare and found.group == "all"):
            test = PlannedTest("changes")
        elif found.key in scores:
            # A gap holds still when both its sides move.
            test = PlannedTest("scores")
        if is_bare:
            found = replace(found, metric=found.outcome.term or found.metric, sides=())
            test = test and replace(test, churn=churn.of_change(found))
        estimates.append(replace(found, test=test))
    controls = [
        replace(control, note=Caveat.IN_ONE_VERSION(version=version, note=control.note))
        for version, result in (("NEW", new), ("OLD", old))
        for control in result.failed_controls
    ]
    controls += ability.of_changes(estimates) if is_bare else ()
    decided = decide(estimates + controls)
    if new.failed_controls and not old.failed_controls:
        decided = list(map(_with_the_collapse, decided, decide(estimates)))
    decisions = [
        replace(decision, is_headline=place == 0 if is_bare else after.is_headline, is_gated=after.is_gated)
        for place, (decision, (_, after)) in enumerate(zip(map(with_causes, decided), compared, strict=True))
    ]
    churns = (found.test.churn for found in estimates if found.test and found.test.churn)
    repeated = [found for found in churns if min(run.epochs for run in found.runs) > 1]
    return PairResult(pairing, old, new, [*decisions, *decide(repeated)])


def _scores(result: RunResult) -> set[Key]:
    """The rates behind its planned tests."""
    behind = (made_from(d.estimate) for d in result.planned if d.estimate.declared)
    return {(outcome, name, "all") for outcome, conditions in behind for name in conditions}


def _with_the_collapse(voided: Decision, by_itself: Decision) -> Decision:
    """NEW fails a control that OLD passed. That voids every pass, but the scores that fell have fallen."""
    has_fallen = by_itself.position in ("above", "below") and tone(by_itself) != "good"
    is_score = by_itself.estimate.parts[1].metric in by_itself.estimate.run.design.outcomes
    if has_fallen and is_score and len(by_itself.estimate.sides) < 2:
        return replace(by_itself, failed_control=voided.failed_control)
    return voided


def _compared(old: RunResult, new: RunResult) -> Iterator[tuple[Decision, Decision]]:
    """What either run has a value for. A run that lacks it has an empty estimate, so that rules see that."""
    design, is_bare = new.run.design, new.run.has_only_scores
    watched = {name for name in design.outcomes if design.outcome(name).worse or is_bare}
    watched |= {name + ACROSS for name in design.outcomes if new.run.design.worst_leads}
    measured = [
        d for d in (*new.decisions, *old.decisions) if d.estimate.value is not None or d.estimate.no_verdict
    ]
    metrics = {d.estimate.metric for d in measured if d.is_planned or d.estimate.metric in watched}
    olds, news = ({d.estimate.key: d for d in result.decisions} for result in (old, new))
    for key, decision in (news | {key: d for key, d in olds.items() if key not in news}).items():
        estimate = decision.estimate
        is_wanted = estimate.metric in metrics or (decision.is_headline and key in news)
        if is_wanted and (estimate.group == "all" or estimate.per_item):
            # A condition that only one run has is no change, but NEW can't drop one that OLD was gated on.
            overall = (estimate.metric, estimate.condition, "all")
            if (overall in olds and overall in news) or decision.is_gated or is_bare:
                before, after = (
                    Decision(Estimate(run, estimate.metric, estimate.sides, estimate.group))
                    for run in (old.run, new.run)
                )
                yield olds.get(key, before), news.get(key, replace(after, is_gated=decision.is_gated))
