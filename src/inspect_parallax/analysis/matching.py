"""Which old run stands against which new one, and every change between the two."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, TypeVar

import pandas as pd

from inspect_parallax.analysis.comparison import (
    NO_MODEL,
    Change,
    Comparison,
    Overlap,
    Pair,
    Unmatched,
    change,
    other_version,
)
from inspect_parallax.analysis.runs import Estimate, Run
from inspect_parallax.analysis.verdicts import decide
from inspect_parallax.answers.status import Status
from inspect_parallax.errors import InputError
from inspect_parallax.sources.files import Gap
from inspect_parallax.sources.observations import brief
from inspect_parallax.sources.records import CONDITION, Source

Side = TypeVar("Side", Run, Source)


def with_present_ids(rows: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Format 1 named an item that has no id otherwise. The other side's rows know both of its names."""
    known = other.dropna(subset="former_hash").drop_duplicates("former_hash").set_index("former_hash")
    if known.empty:
        return rows
    renamed = rows["item_hash"].isin(known.index)
    return rows.assign(
        **{
            name: rows[name].mask(renamed, rows["item_hash"].map(known[name]))
            for name in ("item", "item_hash")
        }
    )


def stopped_items(*sides: pd.DataFrame) -> dict[str, frozenset[str]]:
    """By design, the items that a run stopped before."""
    found: dict[str, set[str]] = {}
    for rows in sides:
        stopped = (rows["status"] == Status.STOPPED).groupby([rows["design"], rows["item"]]).all()
        for design, item in stopped.index[stopped]:
            found.setdefault(design, set()).add(item)
    return {design: frozenset(items) for design, items in found.items()}


def compare(
    old: Sequence[Run],
    new: Sequence[Run],
    shared_only: bool = False,
    stopped: Mapping[str, frozenset[str]] | None = None,
) -> Comparison:
    """Every planned metric of the tasks that both sides ran, and the rates behind them."""
    notes: list[str] = []
    pairs = []
    for both in counterparts(old, new, notes):
        unneeded = frozenset(item for run in both for item in (stopped or {}).get(run.key, ()))
        pairs.append(_pair(*both, shared_only, unneeded))
    for pair in (pair for pair in pairs if not pair.estimates):
        notes.append(Gap(f"{_described(pair)} has no estimate on either side.", pair.task))
    if not any(pair.estimates for pair in pairs):
        raise InputError(" ".join(["There is nothing to compare.", *notes]))
    return Comparison([pair for pair in pairs if pair.estimates], notes)


def counterparts(old: Sequence[Side], new: Sequence[Side], notes: list[str]) -> list[tuple[Side, Side]]:
    pairs: list[tuple[Side, Side]] = [(before, run) for run in new if (before := _counterpart(run, old))]
    matched = {run for pair in pairs for run in pair}
    tested = {NO_MODEL, *(run.model for _, run in pairs)}
    for side, runs in (("OLD", old), ("NEW", new)):
        for run in (run for run in runs if run not in matched):
            # No rule would see a new model that is compared on no task.
            task = None if side == "NEW" and run.model not in tested else run.task
            gap = Unmatched(f"{_described(run)} is in {side} only, and was not compared.", task)
            gap.model, gap.judge = run.model, run.judge
            notes.append(gap)
    if not pairs:
        raise InputError("OLD and NEW have no task and judge in common. " + " ".join(notes))
    return pairs


def _described(run: Run | Source) -> str:
    return f"{run.task} on {run.name}" + (f" under {run.judge}" if run.judge else "")


def _counterpart(run: Side, old: Sequence[Side]) -> Side | None:
    candidates = [other for other in old if (other.task, other.judge) == (run.task, run.judge)]
    if len(candidates) <= 1:
        return next(iter(candidates), None)
    for same in (
        [r for r in candidates if r.name == run.name],
        [r for r in candidates if r.variant == run.variant],
    ):
        if len(same) == 1:
            return same[0]
    raise InputError(
        f"OLD has several {run.task} runs to set against {run.name}: "
        f"{', '.join(r.name for r in candidates)}. Give the logs of one."
    )


def _pair(old: Run, new: Run, shared_only: bool, stopped: frozenset[str]) -> Pair:
    gaps = {
        "absent_items": 0 if shared_only else old.setup.absent_items + new.setup.absent_items,
        "missing_shards": old.setup.missing_shards + new.setup.missing_shards,
    }
    both: dict[str, Any] = {one.name: getattr(new, one.name) for one in fields(Run) if one.init} | {
        "model": f"{old.name} -> {new.name}",
        "variant": "",
        "setup": new.setup.model_copy(update=gaps),
        "rows": pd.concat([old.rows, new.rows], ignore_index=True),
    }
    overlap = Overlap.of(old, new, stopped)
    pair = Pair(
        **both, old=old, new=new, differing=_differing(old, new), left_out=_left_out(old, new, overlap)
    )
    pair.counts_unpaired = not shared_only and bool(overlap.only_old | overlap.only_new | overlap.edited)
    family: list[Estimate] = []
    for before, after in _compared(old, new):
        found = change(before, after, pair, overlap=overlap, shared_only=shared_only)
        found.headline, found.gated = after.headline, after.gated
        pair.changes.append(Change(found, before, after))
        pair.estimates.append(found)
        if _is_plain(new):
            found.metric, found.sides = found.outcome.term or found.metric, ()
            found.headline = not family and found.group == "all"
        if after.planned or (_is_plain(new) and found.group == "all"):
            family.append(found)
    decide(family, new.margin)
    for side, run in (("OLD", old), ("NEW", new)):
        for condition, why in run.failed_controls.items():
            pair.mark_unable(family, replace(why, reason=f"In {side}: {why}"), condition)
    return pair


def _is_plain(run: Run) -> bool:
    """A table or an ordinary log plans no test and has no conditions: each outcome's change is the test."""
    return run.design.conditions == [CONDITION]


def _compared(old: Run, new: Run) -> Iterator[tuple[Estimate, Estimate]]:
    """What either run has a value for. A run that lacks it has an empty estimate, so that rules see that."""
    watched = {name for name in new.design.outcomes if new.design.outcome(name).worse or _is_plain(new)}
    everything = [*new.estimates, *old.estimates]
    metrics = {e.metric for e in everything if (e.planned or e.metric in watched) and e.value is not None}
    olds, news = ({(e.metric, e.sides, e.group): e for e in run.estimates} for run in (old, new))
    for key, estimate in (news | {key: e for key, e in olds.items() if key not in news}).items():
        is_wanted = estimate.metric in metrics or (estimate.headline and key in news)
        if is_wanted and (estimate.group == "all" or estimate.per_item):
            # A condition that only one run has is no change, but NEW can't drop one that OLD was gated on.
            before, after = olds.get(key), news.get(key)
            gated = estimate.gated or estimate.headline
            overall = (estimate.metric, estimate.sides, "all")
            if (overall in olds and overall in news) or gated or _is_plain(new):
                yield before or Estimate(old, *key), after or Estimate(new, *key, gated=gated)


def _differing(old: Run, new: Run) -> dict[str, tuple[str, str]]:
    before, after = (
        {"model": run.model, "graders": ", ".join(run.setup.graders) or None, **run.setup.settings}
        for run in (old, new)
    )
    if judge := other_version(old, new):
        before["judge_version"], after["judge_version"] = (
            run.setup.judge_versions[judge] for run in (old, new)
        )
    names = [name for name in before | after if before.get(name) != after.get(name)]
    return {name: (_shown(name, before.get(name)), _shown(name, after.get(name))) for name in names}


def _shown(name: str, value: object) -> str:
    return value if isinstance(value, str) and name in ("model", "graders") else brief(value)


def _left_out(old: Run, new: Run, overlap: Overlap) -> dict[str, list[str]]:
    reasons = {
        "only in OLD": overlap.only_old,
        "only in NEW": overlap.only_new,
        "with other content in NEW than in OLD": overlap.edited,
    }
    for side, run in (("OLD", old), ("NEW", new)):
        usable = run.rows["status"].isin([Status.ANSWERED, Status.FILTERED]).groupby(run.rows["item"]).any()
        told = overlap.unneeded | overlap.only_old | overlap.only_new | overlap.edited
        reasons[f"with no usable result in {side}"] = frozenset(usable.index[~usable]) - told
    return {reason: sorted(items) for reason, items in reasons.items() if items}
