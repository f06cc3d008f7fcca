"""A user's own task's results: its scores after its reducers, and its metrics in each condition."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from inspect_ai.scorer import CORRECT, INCORRECT, SampleScore, Score

from inspect_parallax.analysis.estimates import Estimate, item_of, sample_name
from inspect_parallax.analysis.resampling import Side, Statistic, resampled
from inspect_parallax.analysis.runs import Run, by_item
from inspect_parallax.analysis.stats.cells import Floats
from inspect_parallax.analysis.stats.intervals import Interval
from inspect_parallax.answers.status import Status
from inspect_parallax.design.design import Contrast, Outcome
from inspect_parallax.notes.on_estimates import Caveat
from inspect_parallax.sources.scoring import SCORES, Scored, Scoring, values_by_score
from inspect_parallax.sources.views import View, views_of

_MOST_PROBES = 8


@dataclass
class OwnMetrics:
    """Made from a run as its source gave it. `named` is the same run with the task's rows as its outcomes."""

    run: Run

    @cached_property
    def scoring(self) -> Scoring | None:
        """None for a table, and for a judge's labels."""
        return self.run.setup.scoring if not self.run.judge else None

    @cached_property
    def named(self) -> Run:
        run, design = self.run, self.run.design
        # The keys of a dictionary score are known only from the replies.
        outcomes = []
        for name in design.outcomes:
            keys = sorted(column for column in run.rows if column.startswith(f"{name}.") and run.has(column))
            outcomes += [name] * (run.has(name) or not keys) + keys
        columns = {design.outcome(name).term or name: name for name in outcomes}
        rows, reduced, labels, own = {}, dict[str, Floats](), {}, {}
        for name, (view, entry) in self._rows.items():
            column = columns.get(name, name)
            is_sound = self._is_verified(view)
            if view.is_mean:
                rows[column] = run.values(columns.get(view.stem, view.stem))
                reduced |= {column: self._by_sample(view, "")} if view.needs_all_epochs and is_sound else {}
            else:
                rows[column], own[column] = self._by_sample(view, entry), view.stem
            labels[column] = self._label(name, view, entry)
        covered = {columns.get(stem, stem) for stem in self._stems}
        names = [*rows, *(name for name in outcomes if name not in covered)] or outcomes
        contrasts = [Contrast(metric=metric, a=a, b=b) for metric in names for a, b in design.pairs]
        labels = {name: Outcome.score(name) for name in names} | design.metrics | labels
        with_mean = {view.stem for view, _ in self._rows.values() if view.is_mean and view.is_declared}
        declared = {view.stem for view, _ in self._rows.values() if view.is_declared}
        return replace(
            run,
            design=design.model_copy(update={"outcomes": names, "contrasts": contrasts, "metrics": labels}),
            rows=run.rows.assign(**rows),
            reduced=reduced,
            own_metrics=own,
            lacks_a_mean=declared - with_mean,
        )

    def estimates(self, run: Run, means: Sequence[Estimate]) -> list[Estimate]:
        """The rows of the task's own metrics, among those of the means, in the order of the outcomes."""
        found = [*means]
        for name in run.own_metrics:
            found += self._estimates(run, name, *self._rows[name])
        unsound = {name for name, (view, _) in self._rows.items() if not self._is_verified(view)}
        found = [self._as_logged(e) if (e.outcome.term or e.metric) in unsound else e for e in found]
        return sorted(found, key=lambda estimate: run.design.outcomes.index(estimate.metric))

    @cached_property
    def _replies(self) -> list[Scored | None]:
        return _replies(self.run)

    @cached_property
    def _pool(self) -> list[list[Scored]]:
        """Each sample's epochs in every condition, in the runs that this one is compared with too."""
        pool = []
        for run in (self.run, *self.run.peers):
            replies, usable = self._replies if run is self.run else _replies(run), _usable(run)
            for places in _samples(run).values():
                pool.append([reply for at in places if usable[at] and (reply := replies[at])])
        return pool

    @cached_property
    def _views(self) -> list[View]:
        return (
            views_of(self.scoring, [reply for epochs in self._pool for reply in epochs])
            if self.scoring
            else []
        )

    @cached_property
    def _stems(self) -> set[str]:
        """The scores that the views speak for, even if only to say that one is no number from 0 to 1."""
        given = (
            values_by_score(self.scoring, [r for epochs in self._pool for r in epochs])
            if self.scoring
            else {}
        )
        stems = self.scoring.stems if self.scoring else {}
        names = {stems[scorer] + f".{key}" * (key is not None) for scorer, key in given}
        return {
            name
            for name in names | {stems[scorer] for scorer, _ in given}
            if self.scoring and self.scoring.wants(name)
        }

    def _is_verified(self, view: View) -> bool:
        assert self.scoring
        if view.is_mean and not view.needs_all_epochs:
            return view.id not in self.scoring.unverified
        return (
            view.has_code
            and view.id not in self.scoring.unverified
            and bool(self.run.rows[SCORES].notna().any())
        )

    @cached_property
    def _rows(self) -> dict[str, tuple[View, str]]:
        """Each row's view and entry, with the task's headline first."""
        rows: dict[str, tuple[View, str]] = {}
        for view in self._views:
            for entry in self._entries(view):
                name = view.row(entry)
                rows[f"{view.id}/{entry}" if name in rows and entry else name] = view, entry
        return dict(sorted(rows.items(), key=lambda row: not self._is_headline(*row[1])))

    def _entries(self, view: View) -> list[str]:
        assert self.scoring
        if view.is_mean:
            return [""]
        if self._is_verified(view):
            pooled = self._pooled(view)
            parts = [pooled, *(side.of(side.scores) for side in self._sides(view).values())]
            has_figures = any(map(view.figures, parts))
            entries = view.entries(next(filter(view.figures, parts), pooled))
            return entries if has_figures else [""]
        others = {
            other.row(entry)
            for other in self._views
            if self._is_verified(other)
            for entry in self._entries(other)
        }
        names = (
            name.removesuffix(view.suffix)
            for name in self.scoring.logged
            if name not in others and name.endswith(view.suffix)
        )
        entries = [name.removeprefix(f"{view.stem}/") for name in names if name.startswith(f"{view.stem}/")]
        singles = {other.name for other in self._views} | set(self.scoring.reducers)
        return (
            [""]
            if view.name in entries
            else [e for e in entries if e.rpartition("/")[2] not in singles] or [""]
        )

    def _is_headline(self, view: View, entry: str) -> bool:
        declared = self.scoring and self.scoring.headline
        return (
            all(
                wanted is None or wanted.rpartition("/")[2] in given
                for wanted, given in (
                    (declared.scorer, [view.scorer]),
                    (declared.score, [view.key or view.scorer]),
                    (declared.metric, [entry or view.name, f"{view.name}_{entry}"]),
                    (declared.reducer, [view.reducer_name]),
                )
            )
            if declared
            else False
        )

    def _label(self, name: str, view: View, entry: str) -> Outcome:
        reducer = f" ({view.reducer_name} over epochs)" if view.needs_all_epochs and not view.suffix else ""
        words = Outcome(f"gets {entry} from {view.stem}") if view.is_shares else Outcome.score(name, reducer)
        # pass@k is the same figure from any number of epochs, and a maximum is not.
        fixed = ("reducer",) if str(view.reducer_name).startswith("pass_") else ("reducer", "epochs")
        return replace(
            words,
            term=name if self.run.has_only_scores else "",
            depends_on=fixed if view.needs_all_epochs else (),
        )

    def _pooled(self, view: View) -> list[SampleScore]:
        return [score for epochs in self._pool for score in view.prepare(epochs)]

    @cached_property
    def _known_sides(self) -> dict[View, dict[str, Side]]:
        return {}

    def _sides(self, view: View) -> dict[str, Side]:
        if view not in self._known_sides:
            scores: defaultdict[str, dict[str, list[SampleScore]]] = defaultdict(dict)
            gaps: defaultdict[str, dict[str, Scored | None]] = defaultdict(dict)
            # A run that stopped before its last epoch has nothing yet for such a reducer.
            is_early = view.needs_all_epochs and self.run.epochs < self.run.setup.settings["epochs"]
            usable = _usable(self.run) & (not is_early)
            for (condition, name), places in _samples(self.run).items():
                epochs = [reply for at in places if usable[at] and (reply := self._replies[at])]
                scores[condition][name] = view.prepare(epochs)
                if sum(map(view.is_scored, epochs)) < len(places) or not scores[condition][name]:
                    gaps[condition][name] = next(filter(None, (self._replies[at] for at in places)), None)
            probes = [] if view.is_mean else _probes(view, self._pooled(view))
            self._known_sides[view] = {
                condition: Side(view, scores[condition], gaps[condition], probes)
                for condition in self.run.design.conditions
            }
        return self._known_sides[view]

    def _by_sample(self, view: View, entry: str) -> Floats:
        """For each row that has a score, the figure of its sample alone."""
        values, usable = np.full(len(self.run.rows), np.nan), _usable(self.run)
        for (condition, name), places in _samples(self.run).items() if self._is_verified(view) else ():
            scored = [
                at for at in places if usable[at] and (reply := self._replies[at]) and view.is_scored(reply)
            ]
            values[scored] = self._sides(view)[condition].alone(entry, name)
        return values

    def _estimates(self, run: Run, name: str, view: View, entry: str) -> Iterator[Estimate]:
        design, cells = run.design, run.cells(name)
        everything = [(condition,) for condition in design.conditions] + design.pairs
        if not self._is_verified(view):
            yield from (Estimate(run, name, sides, signed=len(sides) > 1) for sides in everything)
            return
        sides_of, unit = self._sides(view), "share"
        for group, mask in run.groups.items():
            items, found = set(cells.items[mask]), []
            for sides in everything:
                chosen = [sides_of[condition] for condition in sides]
                in_all = set(chosen[0].scores).intersection(*(side.scores for side in chosen[1:]))
                planned = frozenset(name for name in in_all if item_of(name) in items)
                missing = sum(n in planned for side in chosen for n in side.gaps)
                statistic = Statistic(entry, list(zip((1, -1), chosen, strict=False)), planned)
                empty = Estimate(run, name, sides, group, per_item=by_item(cells.of(mask), *sides), unit=unit)
                found.append(resampled(empty, statistic, missing))
            # One side's figures may happen to be below 1, but a metric has one unit.
            if unit == "share" and any(estimate.unit != unit for estimate in found):
                unit = "index"
                found = [
                    resampled(replace(e, unit=unit), e.statistic, e.n_missing) for e in found if e.statistic
                ]
            yield from found

    def _as_logged(self, estimate: Estimate) -> Estimate:
        """Inspect's own figure, with no interval."""
        assert self.scoring
        name = estimate.outcome.term or estimate.metric
        logged = self.scoring.logged.get(name, {}) if estimate.group == "all" else {}
        figures = [logged[side] for side in estimate.sides if side in logged]
        value = figures[0] - sum(figures[1:]) if len(figures) == len(estimate.sides) else None
        why = Caveat.NOT_REPRODUCED if self._rows[name][0].has_code else Caveat.NO_METRIC_CODE
        unit = "share" if all(0 <= figure <= 1 for figure in logged.values()) else "index"
        empty = estimate.withheld(why(metric=name))
        return replace(
            empty, interval=Interval(value), no_verdict=empty.notes[0], unit=unit, extent=(-np.inf, np.inf)
        )


def _replies(run: Run) -> list[Scored | None]:
    return [Scored.from_json(text) if isinstance(text, str) else None for text in run.rows[SCORES]]


def _usable(run: Run) -> Any:
    return (run.rows["status"] == Status.ANSWERED).to_numpy()


def _samples(run: Run) -> dict[tuple[str, str], list[int]]:
    """The rows of each sample in each condition, by epoch."""
    found = defaultdict(list)
    for at, (condition, item, form) in enumerate(
        zip(*(run.rows[n].to_numpy() for n in ("condition", "item", "form")), strict=True)
    ):
        found[condition, sample_name(item, form)].append(at)
    return found


def _probes(view: View, seen: Sequence[SampleScore]) -> list[Score]:
    """The scores that a sample could have had: the lowest and highest seen, and those of their kind."""
    if not seen:
        return []
    first, values = seen[0].score, list({repr(one.score.value): one.score.value for one in seen}.values())
    numbers = [value for value in values if isinstance(value, int | float)]
    if len(numbers) == len(values):
        values = [min(0, *numbers), max(1, *numbers)]
    elif isinstance(first.value, Mapping):
        ends = [
            {k: end if isinstance(v, int | float) else v for k, v in first.value.items()}
            for end in (0.0, 1.0)
        ]
        values = [ends[0], *values[:_MOST_PROBES], ends[1]]
    else:
        values = [INCORRECT, *(values if view.is_shares else values[:_MOST_PROBES]), CORRECT]
    probes = [first.model_copy(update={"value": value}) for value in values]
    # A metric may read a score's metadata, and not its value.
    alone = sorted(seen[:: len(seen) // 200 + 1], key=lambda one: sum(view.figures([one]).values()))
    return [probes[0], alone[0].score, *probes[1:-1], alone[-1].score, probes[-1]]
