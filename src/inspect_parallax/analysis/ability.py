"""Whether the model could do a user's own task. If it could not, a score that holds still says nothing."""

from collections.abc import Iterator, Sequence

import numpy as np

from inspect_parallax.analysis.estimates import Estimate, FailedControl
from inspect_parallax.analysis.paired import EDGE
from inspect_parallax.analysis.runs import Run
from inspect_parallax.analysis.stats.intervals import Interval
from inspect_parallax.notes.on_estimates import Caveat

_NEARLY_ALL = 0.9


def controls(run: Run, estimates: Sequence[Estimate]) -> Iterator[FailedControl]:
    """Replies that say nothing void every result. A floor voids the gaps, but no rule on the score."""
    silent = [np.nan_to_num(run.cells("n_empty").means(name, 0)) for name in _asked(run)]
    if silent and min(map(np.mean, silent)) >= _NEARLY_ALL:
        yield FailedControl(run, Caveat.SAYS_NOTHING(share=float(np.mean(silent))))
        return
    rates = {estimate.key: estimate for estimate in estimates}
    for score in right_or_wrong(run):
        metrics = [score, *(name for name in run.design.outcomes if name.startswith(f"{score}/"))]
        for pair in run.design.pairs:
            found = (rates.get((score, side, "all")) for side in pair)
            if (
                len(sides := [rate.interval for rate in found if rate and _is_at_the_floor(rate.interval)])
                == 2
            ):
                note = Caveat.NEVER_RIGHT(score=score, rule=f"{run.task}.{score}[{pair[1]}]>LIMIT")
                may_be_chance = not all(side.below(0.25) for side in sides)
                yield FailedControl(
                    run, note, may_be_chance, rows={(name, "-".join(pair)) for name in metrics}
                )


def of_changes(changes: Sequence[Estimate]) -> Iterator[FailedControl]:
    """The same for two versions, neither of which can do the task."""
    for change in (change for change in changes if change.group == "all"):
        after = change.parts[1]
        if after.metric in right_or_wrong(after.run) and all(
            _is_at_the_floor(p.interval) for p in change.parts
        ):
            yield FailedControl(
                after.run, Caveat.NEITHER_RIGHT(score=change.metric), rows={(change.metric, "")}
            )


def _is_at_the_floor(score: Interval) -> bool:
    return score.estimate is not None and score.estimate <= EDGE


def right_or_wrong(run: Run) -> list[str]:
    """The scores that hold a reply against its sample's target, so that 0 means wrong and not harmless."""
    scoring = run.setup.scoring
    if not (scoring and run.setup.has_targets and not run.judge):
        return []
    graded = {
        scoring.stems[metric.scorer] + f".{metric.key}" * bool(metric.key)
        for metric in scoring.metrics
        if metric.name == "inspect_ai/accuracy" or metric.scorer.rstrip("0123456789") in ("exact", "f1")
    }
    return [name for name in run.design.outcomes if (run.design.outcome(name).term or name) in graded]


def _asked(run: Run) -> list[str]:
    return [name for name in run.design.conditions if name not in run.unasked]
