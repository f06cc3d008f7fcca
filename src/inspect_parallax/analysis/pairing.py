"""Which old run stands against which new one, and how their items line up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import pandas as pd

from inspect_parallax.analysis.runs import NO_MODEL, Run, other_judge_version
from inspect_parallax.answers.status import Status
from inspect_parallax.design.columns import SYSTEM_HASH
from inspect_parallax.errors import InputError
from inspect_parallax.hashing import digest
from inspect_parallax.notes import Gap, Notes
from inspect_parallax.notes.on_sources import OnPairing
from inspect_parallax.sources.observations import brief
from inspect_parallax.sources.records import ResultFile

Side = TypeVar("Side", Run, ResultFile)


@dataclass(frozen=True)
class Overlap:
    """How the items of two runs line up."""

    only_old: frozenset[str]
    only_new: frozenset[str]
    edited: frozenset[str]
    unneeded: frozenset[str]
    """One of the runs stopped before it came to these."""

    @classmethod
    def of(cls, old: Run, new: Run, stopped: frozenset[str] = frozenset()) -> "Overlap":
        """Without `stopped`, an early stop explains an absent item only if both runs had the same set."""
        before, after = (run.item_field("item_hash").astype(float) for run in (old, new))
        # An item that both runs hold was stopped in neither, whatever another run of the design did.
        unneeded = stopped - frozenset(before.index.intersection(after.index))
        if old.setting("items") == new.setting("items"):
            for run, own, other in ((old, before, after), (new, after, before)):
                unneeded |= frozenset(other.index.difference(own.index) if run.setup.progress else ())
        # An item that never ran has no hash, and stays in as missing.
        gaps = (before - after).dropna()
        edited = frozenset(gaps.index[gaps != 0]) - unneeded
        olds, news = frozenset(before.index) - unneeded, frozenset(after.index) - unneeded
        return cls(olds - news, news - olds, edited, unneeded)


@dataclass(frozen=True)
class Pairing:
    """An old run, the new one that it stands against, and how their items line up."""

    old: Run
    new: Run
    overlap: Overlap
    left_out: dict[str, list[str]]
    """The ids of what was not compared, by the reason, which follows a count: "only in OLD"."""
    differing: dict[str, tuple[str, str]]
    """The settings that differ, each as it was and as it is, fit to be shown."""
    shared_only: bool
    has_unpaired: bool
    """Some items do not pair, and count as missing."""


def stopped_items(*sides: pd.DataFrame) -> dict[str, frozenset[str]]:
    """By design, the items that a run stopped before."""
    found: dict[str, set[str]] = {}
    for rows in sides:
        stopped = (rows["status"] == Status.STOPPED).groupby([rows["design"], rows["item"]]).all()
        for design, item in stopped.index[stopped]:
            found.setdefault(design, set()).add(item)
    return {design: frozenset(items) for design, items in found.items()}


def pair_runs(
    old: Sequence[Run],
    new: Sequence[Run],
    notes: Notes,
    shared_only: bool = False,
    stopped: Mapping[str, frozenset[str]] | None = None,
) -> list[Pairing]:
    pairings = []
    for both in counterparts(old, new, notes):
        unneeded = frozenset(item for run in both for item in (stopped or {}).get(run.key, ()))
        overlap = Overlap.of(*both, unneeded)
        unpaired = not shared_only and bool(overlap.only_old | overlap.only_new | overlap.edited)
        pairings.append(
            Pairing(*both, overlap, _left_out(*both, overlap), _differing(*both), shared_only, unpaired)
        )
    return pairings


def counterparts(old: Sequence[Side], new: Sequence[Side], notes: Notes) -> list[tuple[Side, Side]]:
    pairs: list[tuple[Side, Side]] = [(before, run) for run in new if (before := _counterpart(run, old))]
    matched = {run for pair in pairs for run in pair}
    tested = {NO_MODEL, *(run.model for _, run in pairs)}
    for side, runs in (("OLD", old), ("NEW", new)):
        for run in (run for run in runs if run not in matched):
            # No rule would see a new model that is compared on no task.
            task = None if side == "NEW" and run.model not in tested else run.task
            note = OnPairing.ONE_SIDE_ONLY(run=described(run), side=side)
            notes.append(Gap(note, task, run.model, run.judge))
    if not pairs:
        raise InputError("OLD and NEW have no task and judge in common. " + " ".join(map(str, notes)))
    return pairs


def described(run: Run | ResultFile) -> str:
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


def _differing(old: Run, new: Run) -> dict[str, tuple[str, str]]:
    before, after = (
        {"model": run.model, "graders": ", ".join(run.setup.graders) or None, **run.setup.settings}
        for run in (old, new)
    )
    if judge := other_judge_version(old, new):
        before["judge_version"], after["judge_version"] = (
            run.setup.judge_versions[judge] for run in (old, new)
        )
    if old.has(SYSTEM_HASH) and new.has(SYSTEM_HASH) and old.setting("contexts"):
        # Only over the items that both have, since a template can vary it by item.
        for side, run, other in ((before, old, new), (after, new, old)):
            hashes = set(run.rows[SYSTEM_HASH][run.rows["item"].isin(other.rows["item"])].dropna()) - {0}
            side["system_prompt"] = f"#{digest(sorted(hashes))}" if hashes else None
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
