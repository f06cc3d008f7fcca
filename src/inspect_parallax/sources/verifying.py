"""The one check on a task's own figures: over a whole log, ours must be the ones that Inspect wrote in it."""

import math
from collections.abc import Iterator, Sequence

from inspect_ai.log import EvalLog, EvalScore

from inspect_parallax.sources.metric_code import build_offered, short_name
from inspect_parallax.sources.scoring import STANDARD_ERROR, Scored, Scoring
from inspect_parallax.sources.views import View, views_of

Samples = Sequence[Sequence[Scored]]
"""Each sample's epochs."""


def unverified(scoring: Scoring, samples: Samples, header: EvalLog, is_as_run: bool) -> list[str]:
    """The ids of the views that fail. A log that was edited or cut short has no figures to check against."""
    logged = header.results.scores if header.results and is_as_run else []
    views = views_of(scoring, [reply for epochs in samples for reply in epochs])
    failed = [view.id for view in views if not (view.has_code and _agrees(scoring, view, samples, logged))]
    return unverified(scoring, samples, header, is_as_run) if failed and build_offered() else failed


def logged_figures(scoring: Scoring, header: EvalLog, samples: Samples) -> Iterator[tuple[str, float]]:
    """Inspect's figures, under the names of their rows."""
    for view in views_of(scoring, [reply for epochs in samples for reply in epochs]):
        for entry, value in _logged(view, header.results.scores if header.results else []).items():
            if not STANDARD_ERROR.search(entry):
                yield view.row(entry), value


def _logged(view: View, scores: Sequence[EvalScore]) -> dict[str, float]:
    found = {}
    for score in scores if view.is_declared else ():
        # Only its code says whether a metric takes the epochs unreduced.
        reducers = (view.reducer_name, None) if view.reducer_name == "mean" or not view.suffix else ()
        if (score.scorer, score.name) == (view.scorer, view.key or view.scorer) and (
            score.reducer in (view.reducer_name, *reducers)
        ):
            for key, metric in score.metrics.items():
                if metric.group in (view.name, view.name.rstrip("23456789")):
                    found[metric.name] = metric.value
                elif not metric.group and short_name(key) == view.name:
                    found[""] = metric.value
    return {
        entry: value
        for entry, value in found.items()
        if isinstance(value, int | float) and math.isfinite(value)
    }


def _agrees(scoring: Scoring, view: View, samples: Samples, logged: Sequence[EvalScore]) -> bool:
    try:
        prepared = [score for epochs in samples for score in view.prepare(epochs)]
    except Exception:
        return False
    ours, theirs = view.figures(prepared), _logged(view, logged)
    # A mean on the user's scale is a fraction of its range, which Inspect knows nothing of.
    if not theirs or not prepared or (view.is_mean and scoring.scale):
        return True
    # A standard error may be a bootstrap's, and so drawn anew each time.
    checked = [entry for entry in theirs if not STANDARD_ERROR.search(entry)]
    return all(
        math.isclose(ours.get(entry, math.nan), theirs[entry], rel_tol=1e-6, abs_tol=1e-9)
        for entry in checked
    )
