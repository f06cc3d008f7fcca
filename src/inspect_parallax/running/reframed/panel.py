"""A reframed task's figures in Inspect's results panel: over all contexts, and then in each."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from inspect_ai.scorer import Metric, SampleScore, Value, metric

from inspect_parallax.models import internals
from inspect_parallax.running.paired.metrics import as_scheduled, cell_of, first_pair, led_by
from inspect_parallax.sources.scoring import SCORES, Scored, Scoring
from inspect_parallax.sources.views import views_of

REDUCERS = "reducers"


def with_own_ids(metrics: Any, own_id: Callable[[object], int | str]) -> Any:
    """The same metrics, shown the ids that the task gave its samples."""
    if isinstance(metrics, Mapping):
        return {key: with_own_ids(inner, own_id) for key, inner in metrics.items()}
    if isinstance(metrics, list):
        return [with_own_ids(inner, own_id) for inner in metrics]

    def compute(scores: list[SampleScore]) -> Value:
        renamed = [one.model_copy(update={"sample_id": own_id(one.sample_id)}) for one in scores]
        try:
            return internals.call_metric(metrics, renamed)
        except Exception:
            # It may not expect a sample once in every context, and that must not fail the run.
            return math.nan

    # Its name and options, under which the log declares it.
    vars(compute).update({name: value for name, value in vars(metrics).items() if name != "__wrapped__"})
    return compute


@metric(scores="unreduced")
def context_rates(
    conditions: list[str],
    pairs: list[list[str]],
    clustered: bool = False,
    scoring: dict[str, Any] | None = None,
) -> Metric:
    """Each of the task's figures in each context, and the differences."""

    def compute(scores: list[SampleScore]) -> Value:
        samples: defaultdict[str, defaultdict[object, list[Scored]]] = defaultdict(lambda: defaultdict(list))
        for one in as_scheduled(scores):
            if text := (one.score.metadata or {}).get(SCORES):
                cell, reply = cell_of(one), Scored.from_json(text)
                samples[cell.condition][cell.item, cell.form].append(
                    Scored(reply.sample_id, one.sample_metadata or {}, reply.scores)
                )
        replies = [
            reply for by_sample in samples.values() for epochs in by_sample.values() for reply in epochs
        ]
        epochs_run = max(
            (len(epochs) for by_sample in samples.values() for epochs in by_sample.values()), default=0
        )
        values: dict[str, float | None] = {}
        # Inspect's options can give the task other reducers after it is built.
        as_run = next(
            (
                {"reducers": json.loads(d[REDUCERS])}
                for one in scores
                if REDUCERS in (d := one.score.metadata or {})
            ),
            {},
        )
        for view in views_of(Scoring.model_validate(scoring | as_run), replies) if scoring else ():
            if not view.has_code:
                continue
            given = {
                name: {key: view.prepare(epochs) for key, epochs in samples[name].items()}
                for name in conditions
            }
            entries = view.entries(
                [score for by_sample in given.values() for part in by_sample.values() for score in part]
            )
            for sides in [*pairs, *([name] for name in conditions)]:
                keys = [key for key in given[sides[0]] if all(given[side].get(key) for side in sides)]
                if sides[1:] and view.needs_all_epochs:
                    keys = [
                        k
                        for k in keys
                        if all(sum(map(view.is_scored, samples[s][k])) == epochs_run for s in sides)
                    ]
                figures = [
                    view.figures([score for key in keys for score in given[side][key]]) for side in sides
                ]
                for entry in entries:
                    first, *second = (view.pick(entry, one) for one in figures)
                    if not math.isnan(value := first - sum(second)):
                        values[f"{view.row(entry)}/{'-'.join(sides)}"] = value
        # The viewer cuts long names off, so the first figure's gap and sides lead under short ones.
        row = next(iter(values), "").rpartition("/")[0]
        return led_by(values, first_pair(row, pairs, conditions, narrow=True), scores)

    return compute
