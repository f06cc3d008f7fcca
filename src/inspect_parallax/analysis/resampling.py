"""Intervals for a task's own metrics, which can be any function of the scores. See docs/methods.md."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np
from inspect_ai.scorer import SampleScore, Score
from scipy import special

from inspect_parallax.analysis.estimates import Estimate, item_of
from inspect_parallax.analysis.runs import strictest
from inspect_parallax.analysis.stats import intervals
from inspect_parallax.analysis.stats.cells import Floats
from inspect_parallax.analysis.stats.intervals import Interval
from inspect_parallax.sources.scoring import Scored
from inspect_parallax.sources.views import View

RESAMPLES = 200
_SCRAMBLES = 60
_MOST_FILLINGS = 600

Samples = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Side:
    """What one metric is given in one condition of one run, by sample."""

    view: View
    scores: Mapping[str, list[SampleScore]]
    """Of every planned sample. Empty where it has no score."""
    gaps: Mapping[str, Scored | None]
    """The samples that lack an epoch, each with what is known of it."""
    probes: Sequence[Score]
    """The scores that a sample could have had."""
    _known: dict[object, list[dict[str, float]]] = field(default_factory=dict)

    @cached_property
    def pairable(self) -> set[str]:
        partial = set(self.gaps) if self.view.needs_all_epochs else set()
        return {name for name, scores in self.scores.items() if scores} - partial

    def figure(self, entry: str, samples: Iterable[str], more: Sequence[SampleScore] = ()) -> float:
        return self.view.pick(entry, self.view.figures([*self.of(samples), *more]))

    def alone(self, entry: str, sample: str) -> float:
        if sample not in self._known:
            self._known[sample] = [self.view.figures(self.scores[sample])]
        return self.view.pick(entry, self._known[sample][0])

    def resampled(self, entry: str, samples: Samples) -> Floats:
        """On all these samples, and then on random halves of their items, the same for every side."""
        if ("halves", samples) not in self._known:
            parts = [samples, *_halves(samples)]
            self._known["halves", samples] = [self.view.figures(self.of(part)) for part in parts]
        return np.array([self.view.pick(entry, figures) for figures in self._known["halves", samples]])

    def reach(self, entry: str, samples: Samples) -> tuple[float, float, float]:
        """The figure with every score at its lowest and at its highest, and how many items it rests on.

        A recall over 4 positives moves as a mean over 4 items does, however many others there are.
        """
        if ("uniform", samples) not in self._known:
            rescored = ([_with_score(one, probe) for one in self.of(samples)] for probe in self.probes)
            self._known["uniform", samples] = list(map(self.view.figures, rescored))
        ends = np.array([self.view.pick(entry, figures) for figures in self._known["uniform", samples]])
        if np.isnan(ends).all():
            return math.nan, math.nan, math.inf
        low, high = int(np.nanargmin(ends)), int(np.nanargmax(ends))
        if ends[low] == ends[high]:
            low, high = 0, len(self.probes) - 1
        if (key := ("scrambled", samples, *sorted((low, high)))) not in self._known:
            both = [
                {name: [_with_score(one, self.probes[at]) for one in self.scores[name]] for name in samples}
                for at in (low, high)
            ]
            chosen = map(set, _halves(samples, by_coin=True)[:_SCRAMBLES])
            mixed = ([one for name in samples for one in both[name in half][name]] for half in chosen)
            self._known[key] = list(map(self.view.figures, mixed))
        scrambled = [self.view.pick(entry, figures) for figures in self._known[key]]
        return float(np.nanmin(ends)), float(np.nanmax(ends)), _variance(np.array(scrambled))

    def extremes(self, entry: str, known: Iterable[str], unknown: Sequence[Scored]) -> tuple[float, float]:
        """The figure with each unknown sample given, in turn, the score that moves it furthest."""
        known, found = list(known), []
        options = [
            [
                SampleScore(score=probe, sample_id=one.sample_id, sample_metadata=one.metadata)
                for probe in self.probes
            ]
            for one in unknown
        ]
        for sign in (-1, 1):
            filled: list[SampleScore] = []
            for candidates in options:
                figures = [sign * self.figure(entry, known, [*filled, one]) for one in candidates]
                filled.append(candidates[int(np.argmax(np.nan_to_num(figures, nan=-np.inf)))])
            found.append(self.figure(entry, known, filled))
        return found[0], found[1]

    def of(self, samples: Iterable[str]) -> list[SampleScore]:
        return [score for name in samples for score in self.scores[name]]


@dataclass(frozen=True)
class Statistic:
    """One figure of a metric, on one side or as a signed sum over several."""

    entry: str
    terms: Sequence[tuple[int, Side]]
    planned: frozenset[str]
    unpaired: frozenset[str] = frozenset()
    """The samples that ask something else on one side."""

    def minus(
        self, other: "Statistic", planned: Collection[str], unpaired: Collection[str] = ()
    ) -> "Statistic":
        terms = [*self.terms, *((-sign, side) for sign, side in other.terms)]
        return Statistic(self.entry, terms, frozenset(planned), frozenset(unpaired))

    @cached_property
    def samples(self) -> Samples:
        """A figure by itself is over all that Inspect counts, and a difference over what its sides share."""
        sides = [side for _, side in self.terms]
        usable = (
            [side.pairable for side in sides] if sides[1:] else [{n for n, s in sides[0].scores.items() if s}]
        )
        return tuple(sorted(self.planned.intersection(*usable) - self.unpaired))


def resampled(empty: Estimate, statistic: Statistic, missing: int) -> Estimate:
    """Fill an estimate with a statistic, in the task's units."""
    entry, samples, terms = statistic.entry, statistic.samples, statistic.terms
    draws = [side.resampled(entry, samples) for _, side in terms]
    total = np.sum([sign * values for (sign, _), values in zip(terms, draws, strict=True)], axis=0)
    value, items = round(float(total[0]), 14), len(set(map(item_of, samples)))
    found = replace(
        empty, statistic=statistic, n_missing=missing, signed=len(terms) > 1, exploratory=len(terms) > 1
    )
    if math.isnan(value):
        return found
    reaches = np.array([side.reach(entry, samples) for _, side in terms])
    seen = np.concatenate([*draws, reaches[:, :2].ravel()])
    low, high = float(np.nanmin(seen)), float(np.nanmax(seen))
    if is_share := low >= 0 and high <= 1 + 1e-9 and empty.unit == "share":
        low, high = 0, 1
    span = high - low or max(abs(high), 1)
    found = replace(
        found,
        span=span,
        unit="share" if is_share else "index",
        extent=None if is_share else (-math.inf, math.inf),
    )
    # Half of the items vary about all of them as all of them vary about the truth.
    variance = _variance(total[1:]) * (items // 2) / (items - items // 2)
    if items < 2 or math.isinf(variance):
        return replace(found, interval=Interval(value, n=items))
    noise = max((one for one in reaches[:, 2] if math.isfinite(one)), default=0)
    size = max(span**2 / (4 * noise), 2) if noise else items
    # The scrambles are few, and would put a plain mean's size a little either side of its number of items.
    size = items if size > 0.7 * items else size
    level = strictest(empty.runs)
    if len(terms) > 1:
        whole = span * len(terms) / 2
        centre = min(max(value / whole, -1), 1)

        def at_level(alpha: float) -> Interval:
            least, most, p = intervals.paired_from_moments(
                centre, variance * size / whole**2, size, 2 / len(terms), alpha
            )
            return Interval(value, least * whole, most * whole, p, items)

        interval = level.difference(at_level, found.margin)
    else:
        floor = intervals.rate(np.full(round(size), (value - low) / span), level.alpha)
        reach = float(special.stdtrit(size - 1, 1 - level.alpha / 2)) * math.sqrt(variance)
        least, most = (
            min(value - reach, low + span * (floor.low or 0)),
            max(value + reach, low + span * (floor.high or 1)),
        )
        interval = Interval(value, *((max(least, 0), min(most, 1)) if is_share else (least, most)), n=items)
    is_probed = bool((reaches[:, 0] < reaches[:, 1]).all() or reaches[:, 2].all())
    return replace(
        found,
        interval=interval,
        worst_case=_worst_case(statistic, interval) if missing and is_probed else None,
    )


def _worst_case(statistic: Statistic, interval: Interval) -> tuple[Interval, Interval] | None:
    """None where a missing sample's metadata is not known, or too many are missing to try them all."""
    assert interval.estimate is not None and interval.low is not None and interval.high is not None
    sides, bounds = [side for _, side in statistic.terms], np.zeros(2)
    for sign, side in statistic.terms:
        known = {name for name in statistic.planned - statistic.unpaired if side.scores.get(name)} - set(
            side.gaps
        )
        unknown = [
            next(filter(None, (_about(one, name) for one in sides)), None)
            for name in sorted(statistic.planned - known)
        ]
        if None in unknown or len(unknown) * len(side.probes) > _MOST_FILLINGS:
            return None
        bounds += sorted(
            sign * end for end in side.extremes(statistic.entry, sorted(known), list(filter(None, unknown)))
        )
    if np.isnan(bounds).any():
        return None
    least, most = (
        Interval(
            end, interval.low + end - interval.estimate, interval.high + end - interval.estimate, n=interval.n
        )
        for end in map(float, bounds)
    )
    return least, most


def _about(side: Side, name: str) -> Scored | None:
    for one in side.scores.get(name, ())[:1]:
        return Scored(one.sample_id or "", one.sample_metadata or {}, {})
    return side.gaps.get(name)


def _with_score(sample: SampleScore, score: Score) -> SampleScore:
    return sample.model_copy(update={"score": score})


def _variance(values: Floats) -> float:
    """Infinite if the metric had no value on most of the draws."""
    known = values[~np.isnan(values)]
    return float(known.var(ddof=1)) if 2 * known.size > values.size + 1 else math.inf


@lru_cache(maxsize=16)
def _halves(samples: Samples, by_coin: bool = False) -> list[Samples]:
    """Drawn without replacement: a metric that groups by id would take two copies of a sample for one."""
    by_item = defaultdict(list)
    for name in samples:
        by_item[item_of(name)].append(name)
    members, generator = list(by_item.values()), np.random.default_rng(0)
    sizes = generator.binomial(len(members), 0.5, RESAMPLES) if by_coin else [len(members) // 2] * RESAMPLES
    draws = (np.sort(generator.permutation(len(members))[:size]) for size in sizes)
    return [tuple(name for at in draw for name in members[at]) for draw in draws]
