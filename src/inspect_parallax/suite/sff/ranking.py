"""Models against each other by SVI: their ranks, and groups of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from inspect_parallax.analysis.estimates import Between, Estimate
from inspect_parallax.analysis.ranking import leagues, rank
from inspect_parallax.analysis.results import Results
from inspect_parallax.analysis.stats.groups import cliffs_delta, kruskal_p
from inspect_parallax.analysis.stats.intervals import Interval
from inspect_parallax.analysis.study import Study


def across(results: Results) -> Iterator[Estimate]:
    for league in leagues(results.headlines):
        known = [index for index in league if index.value is not None]
        for index in known:
            yield Estimate(index.run, "svi_rank", interval=Interval(rank(index, known), n=index.interval.n))
        yield from _model_groups(known, results.study)


def _model_groups(league: Sequence[Estimate], study: Study) -> Iterator[Estimate]:
    """The model is the unit here, however many variants it has."""
    by_model = defaultdict(list)
    for index in league:
        if name := study.entry(index.run.model).group:
            by_model[name, index.run.model].append(index.value or 0)
    groups = {
        name: np.array([np.mean(values) for (group, _), values in by_model.items() if group == name])
        for name in sorted({name for name, _ in by_model})
    }
    labels = {name: f"{name} ({len(values)})" for name, values in groups.items()}
    means = {name: float(values.mean()) for name, values in groups.items()}

    def of_groups(metric: str, interval: Interval, *names: str) -> Estimate:
        runs = [index.run for index in league if study.entry(index.run.model).group in names]
        between = Between("model", runs, " against ".join(labels[name] for name in names))
        return Estimate(league[0].run, metric, interval=interval, between=between)

    for name, values in groups.items():
        yield of_groups("svi_group_mean", Interval(means[name], n=len(values)), name)
    for a, b in combinations(groups, 2):
        p, n = kruskal_p(list(groups.values())), len(groups[a]) + len(groups[b])
        delta = of_groups("svi_cliffs_delta", Interval(cliffs_delta(groups[a], groups[b]), p=p, n=n), a, b)
        yield replace(delta, signed=True, ends=(means[a], means[b]))
