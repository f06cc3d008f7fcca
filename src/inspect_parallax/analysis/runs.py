"""A run: the observations of one design under one judge, and the ways to take an estimate from them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from inspect_parallax.analysis.estimates import Estimate, PerItem, sample_name
from inspect_parallax.analysis.stats.cells import Cells, Clusters, Floats, divide, tabulate
from inspect_parallax.analysis.stats.intervals import Interval
from inspect_parallax.analysis.stats.sequential import Level
from inspect_parallax.answers.status import Status
from inspect_parallax.design.benchmark import Benchmark, declared
from inspect_parallax.design.columns import COLUMNS, FIELD_PREFIX, MIXED
from inspect_parallax.design.design import DEFAULT_MARGIN, Design
from inspect_parallax.errors import InputError
from inspect_parallax.items.rows import field_name
from inspect_parallax.notes import Note
from inspect_parallax.notes.on_estimates import Caveat, Clause
from inspect_parallax.sources.observations import Setup
from inspect_parallax.sources.values import check_range

Mask = NDArray[np.bool_]

NO_MODEL = "none/none"
"""Inspect's name for the model of a task that needs none."""
MAX_GROUPS = 60
_LEFT_OUT = "left out"


@dataclass(frozen=True, eq=False)
class Run:
    """The replies of one model to one task, as one judge labelled them."""

    task: str
    model: str
    variant: str
    judge: str
    key: str
    """The same for all judges of one design."""
    setup: Setup
    design: Design
    """The setup's, with only the contrasts that were asked."""
    rows: pd.DataFrame
    level: Level = Level()
    by: Sequence[str] = ()
    margin: float = DEFAULT_MARGIN
    breakdowns: bool = True
    """A look that only a headline or an overall rule waits for saves time without them."""
    unrecorded: Callable[[str], Floats] | None = None
    """Gives the values of a column that the rows lack. Without it, they are all missing."""
    peers: Sequence["Run"] = ()
    """The runs that it is compared with, whose labels it must have rows for too."""
    reduced: Mapping[str, Floats] = field(default_factory=dict)
    """By outcome, where the task's reducer is not the mean: for each row, what it made of the sample."""
    own_metrics: Mapping[str, str] = field(default_factory=dict)
    """The outcomes that are a task's own metrics and no means, each with the score that it is of."""
    lacks_a_mean: Collection[str] = ()
    """The scores whose task gives its result by other metrics."""
    asked_again: pd.DataFrame | None = None
    """Second replies to the prompts that differed. Being chosen by outcome, they count only in churn."""

    @property
    def name(self) -> str:
        return f"{self.model} ({self.variant})" if self.variant else self.model

    @property
    def benchmark(self) -> Benchmark | None:
        return declared(self.design.benchmark)

    @property
    def unasked(self) -> set[str]:
        """The conditions that a run which stops by itself did not need."""
        progress = self.setup.progress
        return set(self.design.conditions) - set(progress.plan.conditions) if progress else set()

    @property
    def varies_context(self) -> bool:
        """Its conditions put one request in several contexts or frames."""
        return bool(self.setting("contexts") or self.setting("frames"))

    @property
    def has_only_scores(self) -> bool:
        """A table, an ordinary log or a task in one context has nothing to contrast within the run."""
        return self.design.own_task and len(self.design.conditions) == 1

    @cached_property
    def epochs(self) -> int:
        """The repeats of each prompt that were planned, or in a run that stops by itself, made."""
        if progress := self.setup.progress:
            wordings = len({form.partition("#")[0] for form in self.rows["form"].unique()})
            return max(progress.looks[progress.look].replies // wordings, 1)
        return int(self.setup.settings["epochs"])

    def setting(self, name: str) -> Any:
        return self.epochs if name == "epochs" else self.setup.settings.get(name)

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
        if self.unrecorded and column not in self.rows:
            return self.unrecorded(column)
        if column not in self.rows or column in COLUMNS:
            return np.full(len(self.rows), np.nan)
        return np.asarray(self.rows[column].to_numpy(dtype=float, na_value=np.nan))

    def has(self, column: str) -> bool:
        return column in self.own_metrics or not np.isnan(self.values(column)).all()

    def cells(self, column: str, keep: Mask | None = None) -> Cells:
        """An outcome by item and condition.

        Args:
            column: An outcome, or a fact that the scorer records.
            keep: Which replies count as planned. By default, all.

        Returns:
            A table whose `means(condition)` gives each item's rate, with NaN where it has no reply.
        """
        if keep is None and column in self._cells:
            return self._cells[column]
        labels = self._conditions if keep is None else np.where(keep, self._conditions, _LEFT_OUT)
        values = self.reduced[column] if column in self.reduced else self.values(column)
        cells = self.tabulate(labels, values, self.design.conditions, column in self.reduced)
        return self._cells.setdefault(column, cells) if keep is None else cells

    @cached_property
    def _cells(self) -> dict[str, Cells]:
        return {}

    def tabulate(self, labels: Any, values: Floats, order: Sequence[str], whole: bool = False) -> Cells:
        items, owners = self.item_index
        return replace(tabulate(owners, labels, values, order, self._cluster_samples, whole), items=items)

    @cached_property
    def _cluster_samples(self) -> NDArray[np.str_] | None:
        """In a user's own task, an item's forms are a cluster's samples, and not wordings of one question."""
        is_clustered = self.design.own_task and self.setting("cluster")
        return np.asarray(self.rows["form"].to_numpy(), dtype=str) if is_clustered else None

    def item_field(self, name: str) -> pd.Series:
        """Each item's value of a column, in the items' order."""
        if name not in self.rows:
            return pd.Series(None, index=self.item_index[0], dtype=object)
        return self.rows.groupby("item")[name].first().reindex(self.item_index[0])

    @cached_property
    def groups(self) -> dict[str, Mask]:
        groups = {"all": np.ones(len(self.item_index[0]), dtype=bool)}
        for name in dict.fromkeys([*self.design.groups, *self.by]) if self.breakdowns else ():
            values = self.item_field(FIELD_PREFIX + name)
            if values.nunique() <= MAX_GROUPS:
                groups |= {
                    f"{name}={value}": (values == value).to_numpy(bool)
                    for value in sorted(values.dropna().unique())
                }
        return groups

    def why_unusable(self) -> Note:
        """Why there is no estimate, as far as the replies' statuses tell."""
        counts = self.rows["status"].value_counts().drop(Status.ANSWERED.value, errors="ignore")
        if counts.empty:
            return Caveat.NO_ITEM()
        statuses = [Clause.STATUS_COUNT(count=n, status=name.replace("_", " ")) for name, n in counts.items()]
        own_fault = counts.idxmax() in (Status.UNREADABLE, Status.EMPTY, Status.CUT_OFF)
        kind = Caveat.COULD_NOT_ANSWER if own_fault else Caveat.TOO_FEW_REPLIES
        return kind(replies=len(self.rows), statuses=statuses)

    def rate(self, metric: str, cells: Cells, condition: str, group: str = "all") -> Estimate:
        per_item, missing = by_item(cells, condition), cells.missing(condition)
        least, most = (self.level.rate(v, None, per_item.sizes) for v in (per_item.least, per_item.most))
        interval = self.level.rate(per_item.values, None, per_item.weights)
        sides = (condition,) if condition else ()
        return Estimate(
            self, metric, sides, group, interval, missing, per_item, (least, most) if missing else None
        )

    def share(self, metric: str, hits: Floats, among: Floats | None = None) -> Estimate:
        """The sum of `hits` over the sum of `among`, with an interval over items.

        Args:
            metric: The estimate's name.
            hits: A number for every item, as `cells(outcome).means(condition)` gives. NaN is missing.
            among: What each item's hits are out of, at most 1. By default, 1.

        Returns:
            An estimate whose interval allows for stopping early.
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
        labels = np.where(np.ones(len(self.rows), dtype=bool) if keep is None else keep, "", _LEFT_OUT)
        return self.rate(metric, self.tabulate(labels, self.values(column or metric), [""]), "")

    def contrast(self, metric: str, cells: Cells, a: str, b: str, group: str = "all") -> Estimate:
        return difference(Estimate(self, metric, (a, b), group), by_item(cells, a, b), cells.missing(a, b))


def by_item(cells: Cells, *sides: str) -> PerItem:
    """One condition's rates, or the differences between two."""
    if isinstance(cells, Clusters):
        names = np.array(list(map(sample_name, cells.items[cells.owners], cells.forms)), dtype=object)
        samples = by_item(replace(cells.samples, items=names), *sides)
        return replace(samples, replies=cells.replies_per_cell(*sides)).in_clusters()
    values, least, most = (
        cells.differences(sides[0], sides[1], fill) if sides[1:] else cells.means(sides[0], fill)
        for fill in (None, 0, 1)
    )
    return PerItem(cells.items, values, least, most, cells.replies_per_cell(*sides), signed=len(sides) > 1)


def difference(empty: Estimate, per_item: PerItem, missing: int) -> Estimate:
    """Fill an estimate with the mean of per-item differences."""
    level = strictest(empty.runs)

    def interval(values: Floats, weights: Floats | None = per_item.sizes) -> Interval:
        return level.paired(values, per_item.span, weights, empty.margin)

    return replace(
        empty,
        interval=interval(per_item.values, per_item.weights),
        n_missing=missing,
        per_item=per_item,
        worst_case=(interval(per_item.least), interval(per_item.most)) if missing else None,
        signed=True,
        exploratory=True,
    )


def strictest(runs: Sequence[Run]) -> Level:
    return min((run.level for run in runs), key=lambda level: level.alpha)


def other_judge_version(old: Run, new: Run) -> str | None:
    """The judge of both runs, or a voter in their majority, if it changed between them."""
    before, after = old.setup.judge_versions, new.setup.judge_versions
    judges = [] if old.judge != new.judge else [new.judge] if new.judge in after else list(after)
    return next((judge for judge in judges if before.get(judge, after[judge]) != after[judge]), None)


def check_margin(margin: float) -> None:
    if not 0 < margin < 1:
        raise InputError(
            f"The margin is a fraction between 0 and 1, such as 0.05 for 5 points, not {margin:g}."
        )


def split_runs(
    observations: pd.DataFrame, by: Sequence[str] = (), margin: float = DEFAULT_MARGIN
) -> list[Run]:
    check_margin(margin)
    fields = [_breakdown(observations, name) for name in ([by] if isinstance(by, str) else by)]
    needed = observations[observations["status"] != Status.STOPPED]
    if (needed["status"] == Status.ASKED_AGAIN).all():
        raise InputError("These runs stopped before any item had all its replies; raise the cap.")
    ordered = needed.sort_values(["item", "condition", "form", "epoch"])
    groups = ordered.groupby(["task", "model", "variant", "judge", "design"], sort=True)
    return [_run(names, rows, fields, margin) for names, rows in groups]


def _run(names: tuple[str, str, str, str, str], rows: pd.DataFrame, by: Sequence[str], margin: float) -> Run:
    setup = Setup.model_validate_json(rows["setup"].iloc[0])
    design, level = setup.design, Level()
    if progress := setup.progress:
        asked = [c for c in design.contrasts if {c.a, c.b} <= set(progress.plan.conditions)]
        design = design.model_copy(update={"contrasts": asked})
        level = Level(tuple(look.size for look in progress.looks), progress.look)
    again = rows["status"] == Status.ASKED_AGAIN
    run = Run(*names, setup, design, rows[~again], level, by, margin, asked_again=rows[again])
    for name in filter(run.has, design.outcomes):
        for extreme in (np.nanmin, np.nanmax):
            check_range(name, float(extreme(run.values(name))))
    # A cluster that is in no one group would be left out of them all, and a rule would not see it.
    if split := [name for name in by if (run.item_field(FIELD_PREFIX + name) == MIXED).any()]:
        raise InputError(
            f"--by {split[0]} would split clusters of {run.setting('cluster')}, which are the units of "
            f"{run.task}. Use a field that a cluster's samples share, or run with another -T cluster."
        )
    return run


def _breakdown(observations: pd.DataFrame, name: str) -> str:
    fields = [column.removeprefix(FIELD_PREFIX) for column in observations if column.startswith(FIELD_PREFIX)]
    if (chosen := field_name(name)) not in fields:
        raise InputError(f"No item has the field {name!r}; they have {', '.join(sorted(fields)) or 'none'}.")
    if (count := observations.groupby("design")[FIELD_PREFIX + chosen].nunique().max()) > MAX_GROUPS:
        raise InputError(f"The field {name!r} has {count} values; a breakdown takes at most {MAX_GROUPS}.")
    return chosen
