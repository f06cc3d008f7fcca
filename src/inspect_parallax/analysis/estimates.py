"""An estimate: frozen numbers, the per-item values behind them, and the test that is planned for it."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from inspect_parallax.analysis.stats.cells import Floats, divide
from inspect_parallax.analysis.stats.intervals import Interval
from inspect_parallax.design.design import Contrast, Outcome, Threshold
from inspect_parallax.notes import Note

if TYPE_CHECKING:
    from inspect_parallax.analysis.resampling import Statistic
    from inspect_parallax.analysis.runs import Run

Key = tuple[str, ...]
"""An estimate's metric, and then its condition and group where it has them."""
Position = Literal["above", "below", "within", "mixed", "open"]
"""Where a test puts an estimate: clearly above or below its limit, within the margin of 0, with no direction
because its items move both ways, or nowhere yet."""


@dataclass(frozen=True)
class PerItem:
    """An estimate item by item, which lets two runs be paired."""

    items: NDArray[Any]
    values: Floats
    least: Floats
    most: Floats
    """`least` and `most` set every missing reply to the extreme."""
    replies: float
    signed: bool = False
    span: float = 1
    """Signed values lie within this, either way: 2 for a difference of differences."""
    samples: "PerItem | None" = None
    """Where the items are clusters: the same for their samples, which are what pairs."""
    weights: Floats | None = None
    sizes: Floats | None = None
    """Where the items are clusters: how many of their samples have a value, and how many there are."""

    def in_clusters(self) -> "PerItem":
        """Of samples, each named by `sample_name`. Every sample counts once, as it does in Inspect."""
        items, owners = np.unique([item_of(name) for name in self.items], return_inverse=True)
        weights, sizes, values, least, most = (
            np.bincount(owners, np.nan_to_num(numbers), len(items)).astype(np.float64)
            for numbers in (~np.isnan(self.values), ~np.isnan(self.least), self.values, self.least, self.most)
        )
        means = divide(values, weights), divide(least, sizes), divide(most, sizes)
        return PerItem(
            items.astype(object), *means, self.replies, self.signed, self.span, self, weights, sizes
        )


def sample_name(item: str, form: str) -> str:
    return f"{item}\x1f{form}"


def item_of(name: str) -> str:
    return name.partition("\x1f")[0]


@dataclass(frozen=True)
class PlannedTest:
    """How an estimate is tested, and what the verdict is called at each position."""

    family: Hashable
    """The tests of one family are corrected together, by Holm's method."""
    limit: float | None = None
    """Without one, the estimate is a difference, and is tested against 0 and the margin."""
    above: str = "higher"
    below: str = "lower"
    within: str = "stable"
    joint: bool = False
    """It is `below` only if its whole family is. The first of the family also fails when another does."""
    explained_by: str | None = None
    """A verdict that accounts for the estimate, wherever its interval lies."""
    notes: Mapping[Position, Note] = field(default_factory=dict)
    churn: "Estimate | None" = None
    """For a difference: how far its items move, whichever way, net of noise."""
    beyond_chance: Interval | None = None
    """What is left of the estimate without chance's part. It is `above` only if this is too."""


@dataclass(frozen=True, eq=False)
class Between:
    """The runs that an estimate sets against each other, and the axis along which they differ."""

    axis: Literal["version", "model", "judge"]
    runs: Sequence["Run"]
    label: str
    """What estimates.csv shows in place of the model or the judge."""
    shared_only: bool = False
    """Only the items that all the runs have are in question."""
    has_unpaired: bool = False
    """Some items do not pair, and count as missing."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """The numbers in one row of estimates.csv."""

    run: "Run"
    """The run that it is about. Of two that it compares, the second."""
    metric: str
    sides: tuple[str, ...] = ()
    """Its condition, or the two of a contrast, or none."""
    group: str = "all"
    interval: Interval = Interval()
    n_missing: int = 0
    per_item: PerItem | None = None
    worst_case: tuple[Interval, Interval] | None = None
    """The interval with the missing replies at their lowest, and at their highest."""
    notes: tuple[Note, ...] = ()
    test: PlannedTest | None = None
    exploratory: bool = False
    """Without a planned test, its p-value is still shown as a test's."""
    p_fdr: float | None = None
    """For one of many exploratory tests: its p-value after Benjamini and Hochberg's correction."""
    gated: bool = False
    """A release rule that names no condition covers it, as it does the headline."""
    signed: bool = False
    """It is a difference."""
    between: Between | None = None
    parts: tuple["Estimate", ...] = ()
    """For a change: the estimates before and after, each over all the items of its own run."""
    ends: tuple[float | None, float | None] = (None, None)
    """For a change: the values before and after, over the items that both have."""
    about: str = ""
    """For an estimate made from others: their metric."""
    unit: str = ""
    by_construction: bool = False
    """It could not have come out otherwise, which makes its run a baseline."""
    statistic: "Statistic | None" = None
    """For a task's own metric, which is no mean: how to compute it. `per_item` then only illustrates it."""
    span: float = 1
    """The range of such a metric in its own units, of which the margin is a fraction."""
    no_verdict: Note | None = None
    """Why nothing may be concluded from it, however many items there are."""
    extent: tuple[float, float] | None = None
    """The values that it can take, where its unit does not tell."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "unit", self.unit or self.outcome.unit)

    @property
    def value(self) -> float | None:
        return self.interval.estimate

    @property
    def margin(self) -> float:
        return self.run.margin * self.span

    @property
    def condition(self) -> str:
        return "-".join(self.sides)

    @property
    def key(self) -> Key:
        return self.metric, self.condition, self.group

    @property
    def by_item(self) -> dict[str, float]:
        found = self.per_item
        return dict(zip(found.items, map(float, found.values), strict=True)) if found else {}

    @property
    def outcome(self) -> Outcome:
        return self.run.design.outcome(self.about or self.metric)

    @property
    def runs(self) -> Sequence["Run"]:
        return self.between.runs if self.between else [self.run]

    @property
    def axis(self) -> str | None:
        return self.between.axis if self.between else None

    @property
    def task(self) -> str:
        return self.run.task

    @property
    def model(self) -> str:
        return self.between.label if self.between and self.axis != "judge" else self.run.model

    @property
    def variant(self) -> str:
        return self.run.variant if self.axis in (None, "judge") else ""

    @property
    def judge(self) -> str:
        return self.between.label if self.between and self.axis == "judge" else self.run.judge

    @property
    def declared(self) -> Contrast | Threshold | None:
        """The design's test of this metric, which also gives the words for its groups and its changes."""
        design, metric = self.run.design, self.metric
        if len(self.sides) == 2:
            return next((c for c in design.contrasts if (c.metric, c.a, c.b) == (metric, *self.sides)), None)
        return next((test for test in design.thresholds if test.metric == metric), None)

    def noted(self, *notes: Note) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def withheld(self, why: Note) -> Self:
        """The same row, with no numbers."""
        return replace(
            self, interval=Interval(), per_item=None, worst_case=None, statistic=None, notes=(why,)
        )


@dataclass(frozen=True, eq=False)
class FailedControl:
    """The model or guard failed its benchmark's control, so nothing is claimed about it."""

    run: "Run"
    note: Note
    may_be_chance: bool = False
    """More items could still show that it can do the task."""
    condition: str | None = None
    """The one condition that it leaves without meaning. None stands for all."""
    rows: Collection[tuple[str, str]] | None = None
    """The metrics that it leaves without meaning, each with its condition. None stands for all."""

    def voids(self, estimate: Estimate) -> bool:
        is_named = self.rows is None or (estimate.metric, estimate.condition) in self.rows
        return is_named and self.run in estimate.runs and self.condition in (None, *estimate.sides)


Evidence = Estimate | FailedControl
"""What a benchmark's analysis gives."""


def find(
    estimates: Sequence[Estimate], metric: str, condition: str = "", group: str = "all"
) -> Estimate | None:
    return next((estimate for estimate in estimates if estimate.key == (metric, condition, group)), None)
