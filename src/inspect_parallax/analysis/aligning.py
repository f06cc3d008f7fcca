"""Lining up two sides' observations by sample id, where they come from tables or ordinary logs."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from inspect_parallax.design.columns import FIELD_PREFIX, SYSTEM_HASH
from inspect_parallax.errors import InputError
from inspect_parallax.hashing import digest
from inspect_parallax.items.rows import field_name
from inspect_parallax.notes import Notes
from inspect_parallax.notes.on_sources import OnPairing
from inspect_parallax.sources.grid import in_clusters
from inspect_parallax.sources.measuring import INPUT_PREFIX
from inspect_parallax.sources.observations import Setup, typed
from inspect_parallax.sources.records import as_label

_MOST_NOTES = 10


class Aligned(NamedTuple):
    old: pd.DataFrame
    new: pd.DataFrame
    left_out: dict[str, list[str]]
    """The samples that do not pair, by the reason."""


def align(
    old: pd.DataFrame,
    new: pd.DataFrame,
    notes: Notes,
    by: Sequence[str] = (),
    cluster: str | None = None,
    ignore_inputs: bool = False,
) -> Aligned:
    """Give both sides the same fields and items, and mark the samples that ask something else in NEW."""
    olds, news = set(old["item"]), set(new["item"])
    edited = set() if ignore_inputs else _edited(old, new)
    files = [_setup(rows).logs[0] for rows in (old, new)]
    if not olds & news:
        raise InputError(
            f"{files[0]} and {files[1]} share no id: one has ids like {min(olds)!r}, "
            f"the other like {min(news)!r}."
        )
    if edited == olds & news:
        raise InputError(
            f"Every id has another input in {files[1]} than in {files[0]}, such as {min(edited)!r}. If they "
            "are the same items all the same, add --ignore-inputs."
        )
    fields = {FIELD_PREFIX + field_name(name): _field(old, new, name, notes, respell=True) for name in by}
    old, new = (
        rows.assign(**{c: rows["item"].map(values) for c, values in fields.items()}) for rows in (old, new)
    )
    # The inputs were checked part by part, so the hash only has to carry the result.
    old, new = old.assign(item_hash=0), new.assign(item_hash=new["item"].isin(() if cluster else edited))
    if cluster:
        clusters = _field(old, new, cluster, notes)
        notes.append(OnPairing.CLUSTERED(task=new["task"].iloc[0], cluster=cluster))
        # Under another name, a sample that asks something else in NEW pairs with nothing.
        new = new.assign(form=new["item"].mask(new["item"].isin(edited), new["item"] + " in NEW"))
        old, new = (in_clusters(rows, clusters, by, cluster) for rows in (old.assign(form=old["item"]), new))
    reasons = {
        "only in OLD": olds - news,
        "only in NEW": news - olds,
        "with other content in NEW than in OLD": edited,
    }
    left_out = {reason: sorted(ids) for reason, ids in reasons.items() if ids}
    return Aligned(_with_settings(old, new, cluster), _with_settings(new, old, cluster), left_out)


def _setup(rows: pd.DataFrame) -> Setup:
    return Setup.model_validate_json(rows["setup"].iloc[0])


def _edited(old: pd.DataFrame, new: pd.DataFrame) -> set[str]:
    """The ids for which both sides have some part of the input, and no repeat agrees on it."""
    edited: set[str] = set()
    for part in (column for column in old if column.startswith(INPUT_PREFIX) and column in new):
        before, after = (rows[["item", part]].dropna().drop_duplicates() for rows in (old, new))
        edited |= (set(before["item"]) & set(after["item"])) - set(before.merge(after)["item"])
    return edited


def _field(
    old: pd.DataFrame, new: pd.DataFrame, name: str, notes: Notes, respell: bool = False
) -> dict[str, str]:
    """Each id's value. A side that lacks it takes the other's, and NEW's wins."""
    olds, news = (
        rows.groupby("item")[FIELD_PREFIX + field_name(name)].first().dropna() for rows in (old, new)
    )
    if respell:
        # The commonest spelling stands for all, so that no item slips out of a group that a rule names.
        usual: dict[str, str] = {}
        spelling = {
            text: usual.setdefault(as_label(text), text) for text, _ in Counter([*olds, *news]).most_common()
        }
        notes += [OnPairing.RESPELT(field=name, given=a, usual=b) for a, b in spelling.items() if a != b][
            :_MOST_NOTES
        ]
        olds, news = olds.map(spelling), news.map(spelling)
    before, after = olds.to_dict(), news.to_dict()
    if moved := sum(before.get(key, value) != value for key, value in after.items()):
        notes.append(OnPairing.FIELD_DIFFERS(field=name, count=moved))
    return {**before, **after}


def _with_settings(rows: pd.DataFrame, other: pd.DataFrame, cluster: str | None) -> pd.DataFrame:
    setup, theirs = _setup(rows), _setup(other).settings
    # A table that does not give a setting may well have had it.
    has_table = rows["log"].isna().all() or other["log"].isna().all()
    settings: dict[str, Any] = {
        name: v for name, v in setup.settings.items() if name in theirs or not has_table
    }
    # Only over the samples that show it on both sides, since a template can vary it by sample.
    shown = rows["sample_id"].isin(other["sample_id"][other[SYSTEM_HASH].notna()])
    systems = sorted(set(rows[SYSTEM_HASH][shown].dropna()) - {0})
    settings |= {"cluster": cluster} if cluster else {}
    settings["system_prompt"] = f"#{digest(systems)}" if systems else None
    return typed(rows.assign(setup=setup.model_copy(update={"settings": settings}).model_dump_json()))
