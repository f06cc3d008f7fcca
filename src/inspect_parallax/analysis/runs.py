"""One design under one judge, and the estimates that can be taken from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from inspect_parallax.analysis.stats.cells import Cells, Floats, divide, tabulate
from inspect_parallax.analysis.stats.intervals import Interval
from inspect_parallax.analysis.stats.sequential import Level
from inspect_parallax.answers.status import Status
from inspect_parallax.design.benchmark import Benchmark, benchmark_of, upgraded
from inspect_parallax.design.columns import COLUMNS, FIELD_PREFIX
from inspect_parallax.design.design import DEFAULT_MARGIN as DEFAULT_MARGIN
from inspect_parallax.design.design import Design, Outcome
from inspect_parallax.errors import InputError
from inspect_parallax.sources.observations import Setup
from inspect_parallax.sources.records import CONDITION
from inspect_parallax.sources.values import check_range

Mask = NDArray[np.bool_]

Key = tuple[str, ...]
"""An estimate's metric, and then its condition and group where it has them."""

MAX_GROUPS = 60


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


@dataclass(frozen=True)
class Unable:
    """The model or guard failed its benchmark's control, so nothing is claimed about it."""

    reason: str
    may_be_chance: bool = False
    """More items could still show that it can do the task."""

    def __str__(self) -> str:
        return self.reason


@dataclass(eq=False)
class Estimate:
    """One row of estimates.csv."""

    run: "Run"
    metric: str
    sides: tuple[str, ...] = ()
    """Its condition, or the two of a contrast, or none."""
    group: str = "all"
    interval: Interval = Interval()
    n_missing: int = 0
    per_item: PerItem | None = None
    worst_case: tuple[Interval, Interval] | None = None
    """The interval with the missing replies at their lowest, and at their highest."""
    p_adjusted: float | None = None
    verdict: str | None = None
    planned: bool = False
    headline: bool = False
    gated: bool = False
    """A release rule that names no condition applies to this row, as it does to the headline."""
    notes: list[str] = field(default_factory=list)
    signed: bool = False
    """It is a difference, though it is no contrast of two conditions."""
    ends: tuple[float | None, float | None] = (None, None)
    """For a change: the values before and after, over the items that both have."""
    about: str = ""
    """For an estimate made from others: their metric."""
    unit: str = ""
    by_construction: bool = False
    """It could not have come out otherwise, which makes its run a baseline."""
    extent: tuple[float, float] | None = None
    """The values that it can take, where its unit does not tell."""

    def __post_init__(self) -> None:
        self.signed |= len(self.sides) == 2 or bool(self.per_item and self.per_item.signed)
        self.unit = self.unit or self.outcome.unit

    @property
    def condition(self) -> str:
        return "-".join(self.sides)

    @property
    def unable(self) -> Unable | None:
        return next(filter(None, map(self.run.failed_controls.get, ("", *self.sides))), None)

    @property
    def outcome(self) -> Outcome:
        return self.run.design.outcome(self.about or self.metric)

    @property
    def value(self) -> float | None:
        return self.interval.estimate

    def clear(self, reason: str) -> None:
        self.interval, self.per_item, self.worst_case, self.notes = Interval(), None, None, [reason]


@dataclass(eq=False)
class Run:
    """The replies of one model to one task, as one judge labelled them."""

    task: str
    model: str
    variant: str
    judge: str
    key: str
    setup: Setup
    rows: pd.DataFrame
    by: Sequence[str] = ()
    margin: float = DEFAULT_MARGIN
    estimates: list[Estimate] = field(default_factory=list, init=False)
    wants_groups: bool = field(default=True, init=False)
    """A look that only a headline or an overall rule waits for can do without breakdowns."""
    failed_controls: dict[str, Unable] = field(default_factory=dict, init=False)
    """By the condition that each one empties of meaning, or under "" for all."""

    @cached_property
    def design(self) -> Design:
        design = upgraded(self.setup.design)
        if not self.unasked:
            return design
        return design.model_copy(
            update={"contrasts": [c for c in design.contrasts if not {c.a, c.b} & self.unasked]}
        )

    @property
    def unasked(self) -> set[str]:
        """The conditions that a run which stops by itself did not need."""
        progress = self.setup.progress
        return set(self.setup.design.conditions) - set(progress.plan.conditions) if progress else set()

    @cached_property
    def level(self) -> Level:
        progress = self.setup.progress
        return Level(tuple(look.size for look in progress.looks), progress.look) if progress else Level()

    @property
    def stopping_note(self) -> str | None:
        if not (progress := self.setup.progress):
            return None
        return (
            f"This run could stop at any of {len(progress.looks)} planned sizes, and used "
            f"{progress.replies:,} of the design's {progress.whole_design:,} replies. Its intervals and "
            "p-values are widened to hold wherever it stopped. An estimate at an early stop leans away from "
            "no effect, so read its interval."
        )

    @property
    def unable(self) -> str | None:
        """What failed, if the headline's verdict is `unable`."""
        found = self.headline.unable if self.headline else None
        return found.reason if found else None

    def mark_unable(self, estimates: Sequence[Estimate], why: Unable, *conditions: str) -> None:
        """Replace the verdicts that the failed control empties, and their notes."""
        self.failed_controls |= dict.fromkeys(conditions or [""], why)
        for estimate in estimates:
            if estimate.planned and estimate.unable is why:
                estimate.verdict, estimate.notes = "unable", [why.reason]

    @property
    def benchmark(self) -> Benchmark | None:
        return benchmark_of(self.design)

    @cached_property
    def epochs(self) -> int:
        """The repeats of each prompt that were planned, or in a run that stops by itself, made."""
        if progress := self.setup.progress:
            wordings = len({form.partition("#")[0] for form in self.rows["form"].unique()})
            return max(progress.looks[progress.look].replies // wordings, 1)
        return int(self.setup.settings["epochs"])

    def setting(self, name: str) -> Any:
        return self.epochs if name == "epochs" else self.setup.settings.get(name)

    @property
    def headline(self) -> Estimate | None:
        return next((estimate for estimate in self.estimates if estimate.headline), None)

    def find(self, metric: str, condition: str = "", group: str = "all") -> Estimate | None:
        return find(self.estimates, metric, condition, group)

    @property
    def names(self) -> dict[str, str]:
        """What tells this run from others, as a table's first columns."""
        return {"Model": self.model, "Variant": self.variant, self.design.judge_role.capitalize(): self.judge}

    @property
    def name(self) -> str:
        return f"{self.model} ({self.variant})" if self.variant else self.model

    @cached_property
    def item_index(self) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """The items in order, and each row's place among them."""
        owners, items = pd.factorize(self.rows["item"], sort=True)
        return items.to_numpy(), owners

    @cached_property
    def _conditions(self) -> NDArray[np.str_]:
        return np.asarray(self.rows["condition"].to_numpy(), dtype=str)

    @cached_property
    def _lacks_a_reply(self) -> Mask:
        items, owners = self.item_index
        unscored = np.isnan([self.values(outcome) for outcome in self.design.outcomes]).all(axis=0)
        return np.bincount(owners, unscored, len(items)) > 0

    def values(self, column: str) -> Floats:
        if column not in self.rows or column in COLUMNS:
            return np.full(len(self.rows), np.nan)
        return np.asarray(self.rows[column].to_numpy(dtype=float, na_value=np.nan))

    def has(self, column: str) -> bool:
        return not np.isnan(self.values(column)).all()

    def cells(self, column: str, keep: Mask | None = None) -> Cells:
        """An outcome by item and condition. `keep` chooses the replies that count as planned."""
        labels = self._conditions if keep is None else np.where(keep, self._conditions, "")
        return self.tabulate(labels, self.values(column), self.design.conditions)

    def tabulate(self, labels: Any, values: Floats, order: Sequence[str]) -> Cells:
        items, owners = self.item_index
        return replace(tabulate(owners, labels, values, order, self._cluster_samples), items=items)

    @cached_property
    def _cluster_samples(self) -> NDArray[np.intp] | None:
        """In a user's own task, an item's forms are a cluster's samples, and not wordings of one question."""
        is_users = self.design.benchmark == "reframe" or self.design.conditions == [CONDITION]
        return pd.factorize(self.rows["form"])[0] if is_users and self.setting("cluster") else None

    def item_field(self, name: str) -> pd.Series:
        """Each item's value of a column, in the items' order."""
        if name not in self.rows:
            return pd.Series(None, index=self.item_index[0], dtype=object)
        return self.rows.groupby("item")[name].first().reindex(self.item_index[0])

    @cached_property
    def groups(self) -> dict[str, Mask]:
        groups = {"all": np.ones(len(self.item_index[0]), dtype=bool)}
        for name in dict.fromkeys([*self.design.groups, *self.by]) if self.wants_groups else ():
            values = self.item_field(FIELD_PREFIX + name)
            if values.nunique() <= MAX_GROUPS:
                groups |= {
                    f"{name}={value}": (values == value).to_numpy(bool)
                    for value in sorted(values.dropna().unique())
                }
        return groups

    def unusable(self) -> str:
        """Why there is no estimate, as far as the replies' statuses tell."""
        counts = self.rows["status"].value_counts().drop(Status.ANSWERED.value, errors="ignore")
        if counts.empty:
            return "No item has the replies that this estimate needs."
        listed = ", ".join(f"{count} {str(status).replace('_', ' ')}" for status, count in counts.items())
        own_fault = counts.idxmax() in (Status.UNREADABLE, Status.EMPTY, Status.CUT_OFF)
        cause = "The model could not answer" if own_fault else "There are too few usable replies"
        return f"{cause}: of {len(self.rows)} replies, {listed}."

    def rate(self, metric: str, cells: Cells, condition: str, group: str = "all") -> Estimate:
        values, least, most = (cells.means(condition, fill) for fill in (None, 0, 1))
        per_item = PerItem(cells.items, values, least, most, cells.replies_per_cell(condition))
        missing = cells.missing(condition)
        worst = (self.level.rate(least), self.level.rate(most)) if missing else None
        sides = (condition,) if condition else ()
        return Estimate(self, metric, sides, group, self.level.rate(values), missing, per_item, worst)

    def share(self, metric: str, hits: Floats, among: Floats | None = None) -> Estimate:
        """The sum of `hits` over the sum of `among` (by default, the items), with an interval over items.

        Each has a number for every item, as `cells(outcome).means(condition)` has, and NaN for a missing one.
        """
        among = np.ones(len(hits)) if among is None else among
        if ((hits < 0) | (hits > among + 1e-9) | (among > 1 + 1e-9)).any():
            raise InputError(
                f"{metric} is no share: an item's hits must be from 0 to its `among`, at most 1."
            )
        lost = np.isnan(hits + among)
        # How an item's number comes from its replies is not known here, so any gap could make it anything.
        unsure = lost | self._lacks_a_reply
        seen, least, most = (
            (np.where(unknown, fill, hits), np.where(unknown, weight, among))
            for unknown, fill, weight in ((lost, 0.0, 0.0), (unsure, 0.0, 1.0), (unsure, 1.0, 1.0))
        )
        limit = next((test.limit for test in self.design.thresholds if test.metric == metric), None)
        per_item = PerItem(self.item_index[0], divide(*seen), divide(*least), divide(*most), self.epochs)
        worst = (self.level.proportion(*least), self.level.proportion(*most)) if unsure.any() else None
        interval = self.level.proportion(*seen, limit)
        return Estimate(self, metric, (), "all", interval, int(unsure.sum()), per_item, worst)

    def overall(self, metric: str, column: str | None = None, keep: Mask | None = None) -> Estimate:
        """A rate over all conditions together."""
        labels = np.where(np.ones(len(self.rows), dtype=bool) if keep is None else keep, "", "left out")
        return self.rate(metric, self.tabulate(labels, self.values(column or metric), [""]), "")

    def contrast(self, metric: str, cells: Cells, a: str, b: str, group: str = "all") -> Estimate:
        values, least, most = (cells.differences(a, b, fill) for fill in (None, 0, 1))
        per_item = PerItem(cells.items, values, least, most, cells.replies_per_cell(a, b), signed=True)
        return self.difference(metric, (a, b), group, per_item, cells.missing(a, b))

    def difference(
        self, metric: str, sides: tuple[str, ...], group: str, per_item: PerItem, missing: int
    ) -> Estimate:
        def interval(values: Floats) -> Interval:
            return self.level.paired(values, per_item.replies, per_item.span)

        worst = (interval(per_item.least), interval(per_item.most)) if missing else None
        result = Estimate(self, metric, sides, group, interval(per_item.values), missing, per_item, worst)
        result.verdict = None if result.value is None else "exploratory"
        return result


def split_runs(
    observations: pd.DataFrame, by: Sequence[str] = (), margin: float = DEFAULT_MARGIN
) -> list[Run]:
    ordered = observations[observations["status"] != Status.STOPPED].sort_values(
        ["item", "condition", "form", "epoch"]
    )
    if ordered.empty:
        raise InputError("These runs stopped before any item had all its replies; raise --max-calls.")
    groups = ordered.groupby(["task", "model", "variant", "judge", "design"], sort=True)
    runs = [
        Run(
            task,
            model,
            variant,
            judge,
            key,
            Setup.model_validate_json(rows["setup"].iloc[0]),
            rows,
            by,
            margin,
        )
        for (task, model, variant, judge, key), rows in groups
    ]
    for run in runs:
        for name in filter(run.has, run.design.outcomes):
            for extreme in (np.nanmin, np.nanmax):
                check_range(name, float(extreme(run.values(name))))
    return runs


def find(
    estimates: Sequence[Estimate], metric: str, condition: str = "", group: str = "all"
) -> Estimate | None:
    return next(
        (e for e in estimates if (e.metric, e.condition, e.group) == (metric, condition, group)), None
    )
