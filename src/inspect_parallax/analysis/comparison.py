"""One estimate against another, paired by item, and the whole of what `parallax compare` finds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from inspect_parallax.analysis.runs import Estimate, PerItem, Run
from inspect_parallax.analysis.stats.cells import Floats, mean
from inspect_parallax.analysis.stats.intervals import Interval
from inspect_parallax.plurals import counted
from inspect_parallax.sources.files import Gap
from inspect_parallax.sources.records import Exchange

NO_MODEL = "none/none"
"""Inspect's name for the model of a task that needs none."""


class Unmatched(Gap):
    """A run that only one side has. It does not hold up a rule that names another model or judge."""

    model: str
    judge: str


class Moved(NamedTuple):
    """An item whose value differs between the two runs."""

    item: str
    old: float
    new: float


@dataclass
class Change:
    estimate: Estimate
    """NEW minus OLD. Its `ends` are the two values over the items that both runs answered."""
    old: Estimate
    new: Estimate
    """Each over all the items of its own run."""

    @property
    def up(self) -> list[Moved]:
        return self._moved(1)

    @property
    def down(self) -> list[Moved]:
        return self._moved(-1)

    def _moved(self, sign: int) -> list[Moved]:
        """The largest move first."""
        both = self.estimate.per_item
        if both is None or self.old.per_item is None or self.new.per_item is None:
            return []
        sizes = sign * both.values.round(12)
        order = [index for index in np.argsort(-sizes, kind="stable") if sizes[index] > 0]
        old, new = (dict(zip(e.items, e.values, strict=True)) for e in (self.old.per_item, self.new.per_item))
        return [Moved(item, float(old[item]), float(new[item])) for item in both.items[order]]


@dataclass(eq=False, kw_only=True)
class Pair(Run):
    """An old run against a new one. It is the `run` of their changes, and has the rows of both."""

    old: Run
    new: Run
    changes: list[Change] = field(default_factory=list)
    """Overall and in each group. `estimates` holds the same differences."""
    differing: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The settings that differ, each as it was and as it is, fit to be shown."""
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """The ids of what was not compared, by the reason, which follows a count: "only in OLD"."""
    counts_unpaired: bool = False
    """Some items do not pair, and count as missing."""


@dataclass
class Comparison:
    pairs: list[Pair]
    notes: list[str]
    texts: dict[str, Exchange] = field(default_factory=dict)
    """By `reply_id`, for tables and ordinary logs. The texts of Parallax's own logs stay in those."""
    reasons: dict[tuple[str, str], str] = field(default_factory=dict)
    """By `reply_id` and judge: why `--judges` gave its label."""

    @property
    def estimates(self) -> list[Estimate]:
        """The rows of comparison_estimates.csv."""
        return [found for found in self.for_rules if found.group == "all" or found.value is not None]

    @property
    def for_rules(self) -> list[Estimate]:
        """With the groups in which no item pairs, which a rule must not overlook."""
        return [estimate for pair in self.pairs for estimate in pair.estimates]

    def item_rows(self) -> Iterator[tuple[object, ...]]:
        """comparison_items.csv with its header: what moved on a planned test, and what was left out."""
        yield "task", "model", "judge", "metric", "condition", "item", "change", "old", "new"
        for pair in self.pairs:
            names = (pair.task, pair.model, pair.judge)
            for found in (found for found in pair.changes if found.estimate.planned):
                test = (found.estimate.metric, found.estimate.condition)
                for way, moves in (("up", found.up), ("down", found.down)):
                    yield from ((*names, *test, move.item, way, move.old, move.new) for move in moves)
            for reason, items in pair.left_out.items():
                yield from ((*names, "", "", item, f"left out: {reason}", None, None) for item in items)

    @property
    def runs(self) -> list[Run]:
        return list(dict.fromkeys(run for pair in self.pairs for run in (pair.old, pair.new)))

    def exchanges(self, run: Run, item: str) -> list[Exchange]:
        """An item's prompt and replies on one side, if that is a table or an ordinary log."""
        ids = run.rows.loc[run.rows["item"] == item, "reply_id"]
        return [self.texts[reply_id] for reply_id in ids if reply_id in self.texts]


@dataclass(frozen=True)
class Overlap:
    """How the items of two runs line up."""

    only_old: frozenset[str]
    only_new: frozenset[str]
    edited: frozenset[str]
    unneeded: frozenset[str]
    """One of the runs stopped before it came to these."""

    @classmethod
    def of(cls, old: Run, new: Run, stopped: frozenset[str] = frozenset()) -> "Overlap":
        """Without `stopped`, an early stop explains an absent item only if both runs had the same set."""
        before, after = (run.item_field("item_hash").astype(float) for run in (old, new))
        # An item that both runs hold was stopped in neither, whatever another run of the design did.
        unneeded = stopped - frozenset(before.index.intersection(after.index))
        if old.setting("items") == new.setting("items"):
            for run, own, other in ((old, before, after), (new, after, before)):
                unneeded |= frozenset(other.index.difference(own.index) if run.setup.progress else ())
        # An item that never ran has no hash, and stays in as missing.
        gaps = (before - after).dropna()
        edited = frozenset(gaps.index[gaps != 0]) - unneeded
        olds, news = frozenset(before.index) - unneeded, frozenset(after.index) - unneeded
        return cls(olds - news, news - olds, edited, unneeded)


def change(
    old: Estimate,
    new: Estimate,
    run: Run,
    ending: str = "",
    *,
    overlap: Overlap | None = None,
    shared_only: bool = False,
) -> Estimate:
    """New minus old, over the items that have the same id and content in both.

    `run` stands for both runs. `ending` sets the metric apart from the estimates that it compares.
    Unless `shared_only`, the other items count as missing, and can be anything in the worst case.
    """
    metric = new.metric + ending
    run.level = old.run.level.stricter(new.run.level)
    run.failed_controls = old.run.failed_controls | new.run.failed_controls

    def none(reason: str) -> Estimate:
        ends = (old.value, new.value)
        return Estimate(
            run, metric, new.sides, new.group, notes=[reason], signed=True, ends=ends, about=new.metric
        )

    if reason := _why_not(old, new):
        return none(reason)
    a, b = old.per_item, new.per_item
    assert a is not None and b is not None
    overlap = overlap or Overlap.of(old.run, new.run)
    shared = (set(a.items) & set(b.items)) - overlap.edited - overlap.unneeded
    unpaired = (set(a.items) | set(b.items)) - shared - overlap.unneeded
    items = np.array(sorted(shared if shared_only else shared | unpaired), dtype=object)
    before, after = (_placed(side, items, overlap.edited) for side in (a, b))
    values, least, most = after[0] - before[0], after[1] - before[2], after[2] - before[1]
    known = ~np.isnan(values)
    if not known.any():
        return none("The runs share no item that both have answered.")
    span = 2 * a.span if a.signed else 1
    if new.metric not in new.run.design.outcomes:
        # A ratio may or may not count an item whose replies are missing, and the extremes cover both.
        open_ended = ~known & ~np.isnan(before).all(axis=0) & ~np.isnan(after).all(axis=0)
        least, most = np.where(open_ended, -span, least), np.where(open_ended, span, most)
    per_item = PerItem(items, values, least, most, min(a.replies, b.replies), signed=True, span=span)
    missing = old.n_missing + new.n_missing + len(items) - len(shared)
    difference = run.difference(metric, new.sides, new.group, per_item, missing)
    if old.by_construction and new.by_construction:
        exact = Interval(difference.value, difference.value, difference.value, n=difference.interval.n)
        difference.interval, difference.worst_case, difference.by_construction = exact, (exact, exact), True
    if unpaired:
        difference.notes.append(
            f"Left out {counted(len(unpaired), 'item')} that one run lacks, or has with other content."
        )
    difference.ends = (mean(before[0][known]), mean(after[0][known]))
    difference.about, difference.unit = new.metric, new.unit
    return difference


def _why_not(old: Estimate, new: Estimate) -> str | None:
    if old.value is None or new.value is None:
        return "One of the two runs has no estimate."
    if old.per_item is None or new.per_item is None:
        return "It has no value for each item, so the runs can't be paired on it."
    if old.run.setting("version") != new.run.setting("version"):
        return "The runs are of different versions of the task."
    if judge := other_version(old.run, new.run):
        return _relabel(judge)
    for name in new.outcome.depends_on:
        if old.run.setting(name) != new.run.setting(name):
            return f"{new.outcome.term or new.metric} can't be compared between runs that differ in {name}."
    return None


def other_version(old: Run, new: Run) -> str | None:
    """The judge of both runs, or a voter in their majority, if it changed between them."""
    before, after = old.setup.judge_versions, new.setup.judge_versions
    judges = [] if old.judge != new.judge else [new.judge] if new.judge in after else list(after)
    return next((judge for judge in judges if before.get(judge, after[judge]) != after[judge]), None)


def version_notes(runs: Sequence[Run]) -> list[str]:
    """For the runs of one task, which a report shows side by side."""
    judges = dict.fromkeys(other_version(first, second) for first, second in combinations(runs, 2))
    return [f"Runs of {runs[0].task} can't be compared. {_relabel(judge)}" for judge in judges if judge]


def _relabel(judge: str) -> str:
    return (
        f"The labels are from different versions of the judge {judge}. Label the runs with the present "
        f"one: parallax rejudge LOGS --judges {judge} --out DIR."
    )


def _placed(side: PerItem, items: NDArray[Any], edited: frozenset[str]) -> Floats:
    """Rows of values, least and most for these items. One that the side lacks could be anything."""
    unknown = (np.nan, -side.span, side.span) if side.signed else (np.nan, 0, 1)
    table = np.column_stack([np.stack([side.values, side.least, side.most]), unknown])
    places = {item: place for place, item in enumerate(side.items) if item not in edited}
    return table[:, [places.get(item, -1) for item in items]]


def between_runs(old: Estimate, new: Estimate, ending: str) -> Estimate:
    return change(old, new, replace(new.run, model=f"{old.run.name} -> {new.run.name}", variant=""), ending)
