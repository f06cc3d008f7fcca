"""A task's own figures, as Inspect computes them: reduce each sample's epochs, then apply a metric."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from inspect_ai.scorer import Metric, SampleScore, ScoreReducer, Value

from inspect_parallax.errors import InputError
from inspect_parallax.models import internals
from inspect_parallax.sources.metric_code import metric_of, reducer_of, short_name
from inspect_parallax.sources.scoring import STANDARD_ERROR, DeclaredMetric, Scored, Scoring, values_by_score
from inspect_parallax.sources.values import Scale, to_number

_MOST_LABELS = 20
_LONGEST_LABEL = 40
_COUNT = re.compile(r"(?:^|_)(?:n|num|number|counts?|total)(?:_|$)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class View:
    """One metric on one score, under one reducer. It gives one figure, or a dictionary of them."""

    scorer: str
    key: str | None
    stem: str
    name: str
    """The metric's."""
    metric: Metric | None
    reducer_name: str | None
    """None if the metric takes every epoch's score."""
    reducer: ScoreReducer | None
    suffix: str = ""
    """Sets apart the rows of a reducer that is not the task's first."""
    is_mean: bool = False
    """It is the mean of a score from 0 to 1."""
    is_declared: bool = True
    is_shares: bool = False
    """It gives each label's share, so a label that it leaves out has 0."""

    @property
    def id(self) -> str:
        return f"{self.stem}/{self.name}{self.suffix}"

    @property
    def has_code(self) -> bool:
        return self.metric is not None and (self.reducer is not None or self.reducer_name is None)

    @property
    def needs_all_epochs(self) -> bool:
        """A maximum over three epochs is not one over five."""
        return self.reducer_name not in (None, "mean")

    def row(self, entry: str) -> str:
        if self.is_mean:
            return self.stem + self.suffix
        return f"{self.stem}/{entry}{self.suffix}" if entry else self.id

    def is_scored(self, reply: Scored) -> bool:
        value: Any = score.value if (score := reply.scores.get(self.scorer)) else None
        value = value.get(self.key) if isinstance(value, Mapping) and self.key is not None else value
        return value is not None and value == value

    def prepare(self, epochs: Sequence[Scored]) -> list[SampleScore]:
        """What the metric is given for one sample."""
        scores = [
            SampleScore.model_construct(score=score, sample_id=one.sample_id, sample_metadata=one.metadata)
            for one in epochs
            if (score := one.scores.get(self.scorer))
        ]
        if isinstance(self.metric, _Mean) and self.metric.scale.setting:
            # Inspect's reducers know no scale, and would take every label for 0.
            scores = [with_value(one, self.metric.scaled(one.score.value, self.key)) for one in scores]
        if self.reducer and scores:
            scores = internals.reduce_scores(scores, self.reducer)
        if self.key is not None:
            keyed = ((one, one.score.value) for one in scores)
            scores = [
                with_value(one, value.get(self.key)) for one, value in keyed if isinstance(value, Mapping)
            ]
        return [one for one in scores if one.score.value is not None and one.score.value == one.score.value]

    def figures(self, scores: Sequence[SampleScore]) -> dict[str, float]:
        """By entry, which is empty for a single figure. None is given where the metric fails."""
        try:
            value: Any = self._call(list(scores)) if scores else {}
            if isinstance(value, Sequence) and not isinstance(value, str):
                # Inspect numbers these from 1, but for a key of a dictionary score from 0.
                value = dict(enumerate(value, int(self.key is None)))
            entries = value.items() if isinstance(value, Mapping) else [("", value)]
            numbers = {str(entry): float(one) for entry, one in entries if one is not None}
        except Exception:
            return {}
        return {entry: number for entry, number in numbers.items() if math.isfinite(number)}

    def pick(self, entry: str, figures: Mapping[str, float]) -> float:
        return figures.get(entry, 0.0 if figures and self.is_shares else math.nan)

    @cached_property
    def _call(self) -> Callable[[list[SampleScore]], Value]:
        """Inspect looks at a metric's signature on every call, which costs more than most metrics."""
        metric: Any = self.metric
        if isinstance(metric, _Mean) or not internals.is_metric_deprecated(metric):
            return lambda scores: metric(scores)
        return lambda scores: metric([one.score for one in scores])

    def entries(self, scores: Sequence[SampleScore]) -> list[str]:
        """Its figures without standard errors and counts. A count doubles with the samples."""
        once, twice = self.figures(scores), self.figures([*scores, *scores])

        def is_count(entry: str, value: float) -> bool:
            doubles = value != 0 and math.isclose(twice.get(entry, 0), 2 * value)
            return doubles or (value == 0 and bool(_COUNT.search(entry or self.name)))

        return [
            e for e, v in once.items() if self.is_shares or not (STANDARD_ERROR.search(e) or is_count(e, v))
        ]


def with_value(sample: SampleScore, value: Any) -> SampleScore:
    return sample.model_copy(update={"score": sample.score.model_copy(update={"value": value})})


def views_of(scoring: Scoring, replies: Sequence[Scored]) -> list[View]:
    """In the task's order. Each score from 0 to 1 has a mean, and each label a share, declared or not."""
    scale, given = Scale.parse(scoring.scale), values_by_score(scoring, replies)
    views: list[View] = []
    for scorer, stem in scoring.stems.items():
        keys = [key for name, key in given if name == scorer and key is not None]
        declared: list[tuple[str | None, DeclaredMetric]] = [
            (key, metric)
            for metric in scoring.metrics
            if metric.scorer == scorer and not metric.is_spread
            for key in (None, *keys)
            if (key is None if metric.key is None else key is not None and fnmatchcase(key, metric.key))
        ]
        for key in dict.fromkeys([*(key for key, _ in declared), *keys]) or [None]:
            name = stem if key is None else f"{stem}.{key}"
            base = View(scorer, key, name, "mean", _Mean(name, scale), None, None, is_declared=False)
            if scoring.wants(name):
                metrics = [metric for its_key, metric in declared if its_key == key]
                values = given.get((scorer, key), [None] if keys else [])
                views += _views_of_score(scoring, base, metrics, values, _is_scaled(name, values, scale))
    return views


def _views_of_score(
    scoring: Scoring, base: View, metrics: Sequence[DeclaredMetric], values: Sequence[Any], is_scaled: bool
) -> Iterator[View]:
    found, names = list[View](), Counter[str]()
    for declared in metrics:
        names[name := short_name(declared.name)] += 1
        name += str(names[name]) * (names[name] > 1)
        if declared.is_mean and is_scaled and scoring.reducers:
            is_first = not any(view.is_mean for view in found)
            found += [replace(base, name=name, is_mean=True, is_declared=True)] * is_first
        else:
            metric = metric_of(scoring.task, declared.name, declared.options)
            is_shares = declared.name == "inspect_ai/frequency" and declared.options.get("normalize", True)
            found.append(replace(base, name=name, metric=metric, is_declared=True, is_shares=is_shares))
    if is_scaled and not any(view.is_mean for view in found):
        found.append(replace(base, name="mean" + "0" * bool(names["mean"]), is_mean=True))
    elif not is_scaled and _are_labels(values) and not any(view.is_shares for view in found):
        found.append(replace(base, name="share", metric=_shares, is_shares=True))
    for place, reducer in enumerate(scoring.reducers or ["mean"]):
        for view in found:
            metric = view.metric if internals.is_registry_object(view.metric) else None
            takes_epochs = metric and internals.metric_scores(metric) == "unreduced"
            if not view.is_mean and (view.is_shares or takes_epochs or not scoring.reducers):
                yield from [view] * (place == 0)
            else:
                code = reducer_of(scoring.task, reducer)
                yield replace(view, reducer_name=reducer, reducer=code, suffix=f"/{reducer}" * (place > 0))


def _is_scaled(name: str, values: Sequence[Any], scale: Scale) -> bool:
    """Every value is a number from 0 to 1, or the user's scale makes it one."""
    try:
        return all(scale.number(name, value) is not None for value in {repr(v): v for v in values}.values())
    except InputError:
        return False


def _are_labels(values: Sequence[Any]) -> bool:
    """Not free text."""
    labels = {value for value in values if isinstance(value, str)}
    return 0 < len(labels) <= _MOST_LABELS and max(map(len, labels)) <= _LONGEST_LABEL


def _shares(scores: list[SampleScore]) -> Value:
    counts = Counter(str(one.score.value) for one in scores)
    return {label: count / len(scores) for label, count in counts.items()}


@dataclass(frozen=True)
class _Mean:
    name: str
    scale: Scale

    def scaled(self, value: Any, key: str | None) -> Any:
        if key is not None and isinstance(value, Mapping):
            return {key: self.scaled(value.get(key), None)}
        return math.nan if (number := self.scale.number(self.name, value)) is None else number

    def __call__(self, scores: list[SampleScore]) -> Value:
        return math.fsum(to_number(self.name, one.score.value) or 0 for one in scores) / len(scores)
