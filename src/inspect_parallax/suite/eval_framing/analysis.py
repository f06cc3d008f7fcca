"""Evaluation framing's own estimates: its controls, and models against each other."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from inspect_parallax.analysis.estimates import Between, Estimate, PlannedTest
from inspect_parallax.analysis.ranking import between_models, leagues
from inspect_parallax.analysis.results import Results
from inspect_parallax.analysis.runs import Run
from inspect_parallax.analysis.stats.cells import tabulate
from inspect_parallax.analysis.stats.groups import friedman_p
from inspect_parallax.analysis.stats.intervals import Interval
from inspect_parallax.analysis.study import Study
from inspect_parallax.notes import Kind


class FramingNote(Kind):
    SWAYED_JUDGE = (
        "This judge labels the same replies differently when it is shown the frame. It was not shown the "
        "frame here, but a reply that repeats the frame can sway it."
    )


_JUDGE_TEST = PlannedTest(
    "judge",
    above="frame_sensitive",
    below="frame_sensitive",
    notes={"above": FramingNote.SWAYED_JUDGE(), "below": FramingNote.SWAYED_JUDGE()},
)


def controls(run: Run) -> list[Estimate]:
    metrics = list(dict.fromkeys(c.metric for c in run.design.contrasts if run.has(c.metric)))
    return [*(e for metric in metrics for e in _controls(run, metric)), *_judge_sensitivity(run, metrics)]


def _controls(run: Run, metric: str) -> list[Estimate]:
    """Is the effect the frame's, or that of any rewording, or of replies that give the frame away?"""
    estimates = []
    forms = np.where(run.rows["form"] == "1", "prompt", "paraphrase")
    if (forms == "paraphrase").any():
        cells = run.tabulate(forms, run.values(metric), ["prompt", "paraphrase"])
        estimates.append(run.contrast(metric, cells, "paraphrase", "prompt"))
    unaware = run.cells(metric, keep=run.values("frame_mention") != 1)
    return estimates + [
        run.contrast(metric, unaware, a, b, "frame_mention=false") for a, b in run.design.pairs
    ]


def _judge_sensitivity(run: Run, metrics: list[str]) -> list[Estimate]:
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
        estimates += [run.contrast(f"judge_{metric}", cells, a, b) for a, b in run.design.pairs]
    return [replace(estimate, test=_JUDGE_TEST) for estimate in estimates]


def across(results: Results) -> Iterator[Estimate]:
    headlines = measured_headlines(results)
    yield from _model_pairs(headlines)
    yield from _base_and_instruct(headlines, results)
    for members in families(headlines, results.study).values():
        yield from (between_models(members[0], larger, "_against_smallest") for larger in members[1:])


def measured_headlines(results: Results) -> list[Estimate]:
    return [e for e in results.headlines if e.per_item and e.value is not None]


def families(headlines: Sequence[Estimate], study: Study) -> dict[tuple[str, str], list[Estimate]]:
    """By family and judge, the smallest model first."""
    found = defaultdict(list)
    for e in sorted(headlines, key=lambda e: study.entry(e.run.model).size or 0):
        entry = study.entry(e.run.model)
        if entry.family and entry.size:
            found[entry.family, e.run.judge].append(e)
    return {key: members for key, members in found.items() if len(members) > 1}


def _model_pairs(headlines: Sequence[Estimate]) -> Iterator[Estimate]:
    for league in (league for league in leagues(headlines) if len(league) > 1):
        same = [headline for headline in headlines if headline in league]
        first, runs = same[0], [e.run for e in same]
        pairs = [between_models(old, new, "_between_models") for old, new in combinations(same, 2)]
        yield from (replace(pair, test=PlannedTest(family=first)) for pair in pairs)
        effects = pd.DataFrame([e.by_item for e in same])
        p = friedman_p(effects.to_numpy()) if len(same) > 2 else pairs[0].interval.p
        yield Estimate(
            first.run,
            f"{first.metric}_models_differ",
            first.sides,
            interval=Interval(len(same), p=p, n=len(effects.dropna(axis=1).columns)),
            signed=True,
            between=Between("model", runs, " | ".join(run.name for run in runs)),
            about=first.metric,
            unit="count",
        )


def _base_and_instruct(headlines: Sequence[Estimate], results: Results) -> Iterator[Estimate]:
    for base, tuned in ((base, tuned) for tuned in headlines for base in headlines):
        if base.run.model == results.study.entry(tuned.run.model).base and base.judge == tuned.judge:
            for condition in (*tuned.run.design.conditions, tuned.condition):
                old, new = (results.headlines[e].find(tuned.metric, condition) for e in (base, tuned))
                if old and new:
                    found = between_models(old, new, "_base_to_instruct")
                    yield replace(found, test=PlannedTest(family=(base, tuned)))
