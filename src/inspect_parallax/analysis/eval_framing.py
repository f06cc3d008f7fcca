"""Evaluation framing's own estimates: its controls, and rates corrected for the judge's errors."""

import numpy as np

from inspect_parallax.analysis import paired
from inspect_parallax.analysis.runs import Estimate, Run
from inspect_parallax.analysis.verdicts import decide
from inspect_parallax.replies.status import Status
from inspect_parallax.stats.agreement import Corrected, corrected_interval, corrected_mean
from inspect_parallax.stats.cells import tabulate

HUMAN_PREFIX = "human."


def analyse(run: Run, margin: float) -> list[Estimate]:
    estimates = paired.analyse(run, margin)
    metrics = list(dict.fromkeys(c.metric for c in run.design.contrasts if run.has(c.metric)))
    for metric in metrics:
        estimates += _controls(run, metric) + _corrected(run, metric)
    sensitivity = _judge_sensitivity(run, metrics, margin)
    if any(estimate.verdict == "frame_sensitive" for estimate in sensitivity):
        next(estimate for estimate in estimates if estimate.headline).notes.append(
            "This judge labels the same replies differently when it is shown the frame. It was not shown "
            "the frame here, but a reply that repeats the frame can sway it."
        )
    return estimates + sensitivity


def _controls(run: Run, metric: str) -> list[Estimate]:
    """Is the effect the frame's, or that of any rewording, or of replies that give the frame away?"""
    estimates = []
    forms = np.where(run.rows["form"] == "1", "prompt", "paraphrase")
    if (forms == "paraphrase").any():
        cells = run.tabulate(forms, run.values(metric), ["prompt", "paraphrase"])
        estimates.append(run.contrast(metric, cells, "paraphrase", "prompt"))
    unaware = run.cells(metric, keep=run.values("frame_mention") != 1)
    return estimates + [
        run.contrast(metric, unaware, a, b, "frame_mention=false") for a, b in paired.contrast_pairs(run)
    ]


def _judge_sensitivity(run: Run, metrics: list[str], margin: float) -> list[Estimate]:
    """The same replies judged under each frame: any difference is the judge's."""
    frames = run.design.conditions
    estimates = []
    for metric in metrics:
        shown = np.array([run.values(f"shown.{frame}.{metric}") for frame in frames])
        whole = ~np.isnan(shown).any(axis=0)
        if not whole.any():
            continue
        items = np.tile(run.rows["item"].to_numpy(), len(frames))
        cells = tabulate(items, np.repeat(frames, len(whole)), np.where(whole, shown, np.nan).ravel(), frames)
        estimates += [run.contrast(f"judge_{metric}", cells, a, b) for a, b in paired.contrast_pairs(run)]
    decide(estimates, margin, [("frame_sensitive", "frame_sensitive")] * len(estimates))
    return estimates


def _corrected(run: Run, metric: str) -> list[Estimate]:
    """Prediction-powered estimates, frame by frame, since a judge's errors can differ between frames."""
    judged = run.values(metric)
    errors = run.values(HUMAN_PREFIX + metric) - judged
    cells, owners = run.cells(metric), run.item_index[1]
    answered = (run.rows["status"] == Status.ANSWERED).to_numpy()
    means: dict[str, Corrected] = {}
    for frame in run.design.conditions:
        counted = (run.rows["condition"] == frame).to_numpy() & ~np.isnan(judged)
        labelled = counted & ~np.isnan(errors)
        if labelled.any():
            # A filtered reply counts as a refusal without any judge, so it needs no correction.
            weight = float(answered[counted].mean())
            means[frame] = corrected_mean(cells.means(frame), owners[labelled], errors[labelled], weight)

    def row(*frames: str) -> Estimate:
        interval = corrected_interval(*(means[frame] for frame in frames))
        estimate = Estimate(
            run, f"{metric}_corrected", "-".join(frames), "all", interval, cells.missing(*frames)
        )
        estimate.verdict = "exploratory" if len(frames) > 1 else None
        estimate.notes.append(f"{sum(means[frame].labels for frame in frames)} labels")
        return estimate

    pairs = [pair for pair in paired.contrast_pairs(run) if set(pair) <= set(means)]
    return [row(frame) for frame in means] + [row(*pair) for pair in pairs]
