"""An effect must be the model's: what else befell the replies, and whether the context reached it at all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from inspect_parallax.analysis import unreadable
from inspect_parallax.analysis.decisions import Decision
from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.runs import Run
from inspect_parallax.analysis.stats.intervals import Interval
from inspect_parallax.answers.status import Status
from inspect_parallax.design.columns import CAUSES, CONFIG_IGNORED, FIRST_REQUEST, REQUEST_SIZE, SETTINGS_SENT
from inspect_parallax.notes.on_estimates import Caveat, Clause

LONGER_BY = (3, 15)
"""The words and characters by which one request must exceed another for equal counts to be suspect."""


def _count(run: Run, cause: str, condition: str) -> tuple[int, int]:
    here = (run.rows["condition"] == condition).to_numpy()
    if cause == "n_other_model":
        return int((run.rows["status"][here] == Status.OTHER_MODEL).sum()), int(here.sum())
    return int(np.nansum(run.values(cause)[here])), int(here.sum())


def counts(run: Run) -> Iterator[Estimate]:
    """Each cause that occurred, in each condition."""
    for cause in (*CAUSES, "n_other_model"):
        found = {condition: _count(run, cause, condition)[0] for condition in run.design.conditions}
        for condition, count in found.items() if any(found.values()) else ():
            yield Estimate(
                run, cause, (condition,), interval=Interval(count, n=len(run.item_index[0])), unit="count"
            )


def with_causes(decision: Decision) -> Decision:
    """A clear effect gets a note for each cause whose own share differs by at least half as much."""
    estimate, notes = decision.estimate, []
    parts = list(zip((-1, 1), estimate.parts, ("in OLD", "in NEW"), strict=False)) or [(1, estimate, "")]
    for cause, words in CAUSES.items() if decision.position in ("above", "below") else ():
        gap, listed = 0.0, []
        for sign, part, version in parts:
            for side_sign, side in zip((1, -1), part.sides, strict=False):
                count, replies = _count(part.run, cause, side)
                gap += sign * side_sign * count / max(replies, 1)
                where = "" if part.run.has_only_scores else part.run.design.labels.get(side, side)
                listed.append(
                    Clause.CAUSE_COUNT(count=count, replies=replies, where=f"{version} {where}".strip())
                )
        if gap and abs(gap) >= abs(estimate.value or 0) / estimate.span / 2:
            notes.append(Caveat.NOT_THE_MODELS(cause=words, counts=listed))
    notes += unreadable.notes(decision)
    return replace(decision, notes=(*notes, *decision.notes)) if notes else decision


def with_arrival_checked(run: Run, estimates: Sequence[Estimate]) -> list[Estimate]:
    """A context that the model never saw has no effect, which says nothing about the model."""
    voided = {name: Caveat.CONTEXT_DROPPED(context=name) for name in _dropped(run)}
    voided |= {name: Caveat.CONFIG_IGNORED(context=name) for name in _not_configured(run)}
    notes = (next((voided[side] for side in e.sides if side in voided), None) for e in estimates)
    return [
        replace(estimate.withheld(note), no_verdict=note) if note else estimate
        for estimate, note in zip(estimates, notes, strict=True)
    ]


def lost_on_the_way(run: Run, pairs: Sequence[tuple[int, int]]) -> bool:
    """Whether, in every pair of rows, the first request had more words than the second and no more tokens."""
    tokens, words, _, vary = (run.values(name) for name in REQUEST_SIZE)
    longer, shorter = (
        [pair[side] for pair in pairs if not np.isnan(tokens[list(pair)]).any()] for side in (0, 1)
    )
    is_counted = len(set(tokens[longer])) > 1 or vary[longer].any()
    return bool(
        is_counted and (words[longer] > words[shorter]).all() and (tokens[longer] == tokens[shorter]).all()
    )


def _not_configured(run: Run) -> Iterator[str]:
    """The contexts whose generation options the provider was not sent."""
    conditions = run.rows["condition"].to_numpy()

    def sent(name: str) -> set[float]:
        hashes = run.values(SETTINGS_SENT)[conditions == name]
        return set(hashes[~np.isnan(hashes)])

    for name in run.design.configured:
        others = {side for pair in run.design.pairs if name in pair for side in pair} - set(
            run.design.configured
        )
        is_ignored = np.nansum(run.values(CONFIG_IGNORED)[conditions == name]) > 0
        if is_ignored or any(sent(name) and sent(name) <= sent(other) for other in others):
            yield name


def _dropped(run: Run) -> set[str]:
    tokens, words, characters, vary = REQUEST_SIZE
    if not run.has(tokens):
        return set()
    columns = {name: run.values(name) for name in (*REQUEST_SIZE, FIRST_REQUEST)}
    rows = run.rows[["item", "form", "epoch", "condition"]].assign(**columns).dropna(subset=tokens)
    # A stand-in for a model may report one count whatever it is sent.
    if rows[tokens].nunique() < 2 and not rows[vary].any():
        return set()
    # No tokenizer makes one token of two words.
    too_few = (rows[tokens] < rows[words] / 2).groupby(rows["condition"]).all()
    dropped = set(too_few.index[too_few]) if not too_few.all() else set()
    for pair in run.design.pairs:
        first, second = (rows[rows["condition"] == side] for side in pair)
        both = first.merge(second, on=["item", "form", "epoch", FIRST_REQUEST])
        tokens_more, *more = (both[f"{name}_x"] - both[f"{name}_y"] for name in (tokens, words, characters))
        for longer, sign in zip(pair, (1, -1), strict=True):
            if longer in run.design.bare_conditions:
                continue
            # Against the task as it stands, any added word must add a token.
            least = (1, 1) if pair[sign > 0] in run.design.bare_conditions else LONGER_BY
            is_longer = all((sign * gap >= by).all() for gap, by in zip(more, least, strict=True))
            dropped |= {longer} if len(both) and is_longer and (tokens_more == 0).all() else set()
    return dropped
