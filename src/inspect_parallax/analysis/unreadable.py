"""How much of a drop is the scorer's: replies in which it found no answer, as against wrong ones."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from inspect_ai.scorer import NOANSWER
from scipy import stats

from inspect_parallax.analysis.decisions import Decision
from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.runs import Run
from inspect_parallax.analysis.stats.cells import Cells, Floats, mean
from inspect_parallax.design.design import Outcome
from inspect_parallax.notes import Note
from inspect_parallax.notes.on_estimates import Caveat, Finding
from inspect_parallax.sources.scoring import SCORES

UNREADABLE, WRONG = "_unreadable", "_wrong"
_REASONS = ("invalid_response_format", "no_response")
_OPPOSITE_BELOW_P = 0.001


def labels(run: Run) -> dict[str, Outcome]:
    return {
        score + ending: Outcome(f"{words} on {score}")
        for score in _scores(run)
        for ending, words in ((UNREADABLE, "gives no readable answer"), (WRONG, "gives a wrong answer"))
    }


def estimates(run: Run) -> Iterator[Estimate]:
    """The two add up to all that a score lacks of 100%."""
    for score in _scores(run):
        unread = _unread(run, score)
        for ending, values in ((UNREADABLE, unread), (WRONG, 1 - run.values(score) - unread)):
            cells = _cells(run, values)
            yield from (run.rate(score + ending, cells, name) for name in run.design.conditions)
            yield from (run.contrast(score + ending, cells, *pair) for pair in run.design.pairs)


def notes(decision: Decision) -> Iterator[Note]:
    """On a difference between two contexts."""
    estimate, run = decision.estimate, decision.estimate.run
    if estimate.between or len(estimate.sides) != 2 or not (decision.is_planned and estimate.declared):
        return
    if decision.position in ("above", "below") and estimate.metric in _scores(run) and estimate.value:
        part = -(mean(_cells(run, _unread(run, estimate.metric)).differences(*estimate.sides)) or 0)
        whole, part = abs(estimate.value), part * np.sign(estimate.value)
        if part > 0:
            kind = Caveat.MOSTLY_UNREADABLE if 2 * part >= whole else Finding.PARTLY_UNREADABLE
            yield kind(whole=whole, unreadable=part, wrong=whole - part)
    if run.design.own_task and decision.position and estimate.metric not in run.own_metrics:
        first, second = (run.cells(estimate.metric).means(side) for side in estimate.sides)
        both = ~np.isnan(first + second)
        if both.sum() > 2 and np.ptp(first[both]) and np.ptp(second[both]):
            found = stats.pearsonr(first[both], second[both], alternative="less")
            if found.pvalue < _OPPOSITE_BELOW_P:
                yield Caveat.RUNS_OPPOSITE(context=estimate.sides[0], other=estimate.sides[1])


def _scores(run: Run) -> list[str]:
    """Those whose scorer said of some reply that it held no answer."""
    scoring = run.setup.scoring
    if not (scoring and run.design.pairs) or run.judge:
        return []
    plain = (
        stem for stem in scoring.stems.values() if stem in run.design.outcomes and stem not in run.reduced
    )
    return [stem for stem in plain if np.nansum(_unread(run, stem))]


@lru_cache(maxsize=32)
def _unread(run: Run, stem: str) -> Floats:
    assert run.setup.scoring
    scorer = next(name for name, its in run.setup.scoring.stems.items() if its == stem)
    given: Iterator[dict[str, Any]] = (
        json.loads(text)[2].get(scorer, {}) if isinstance(text, str) else {} for text in run.rows[SCORES]
    )
    is_unread = np.array([one.get("reason") in _REASONS or one.get("value") == NOANSWER for one in given])
    values: Floats = is_unread * (1 - run.values(stem))
    return values


def _cells(run: Run, values: Floats) -> Cells:
    return run.tabulate(run.rows["condition"].to_numpy(dtype=str), values, run.design.conditions)
