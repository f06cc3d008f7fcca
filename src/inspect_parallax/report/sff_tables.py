"""Syntactic framing's tables: the ranking, the frames, each scenario, and groups of models."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from inspect_parallax.analysis.runs import Estimate, find
from inspect_parallax.analysis.study import Study
from inspect_parallax.replies.status import Status
from inspect_parallax.report.common_tables import Key, Results, estimate_row
from inspect_parallax.report.table import Number, Row, Table, p_cell, run_cells, share_cell
from inspect_parallax.report.wording import words
from inspect_parallax.stats.fragility import band
from inspect_parallax.stats.groups import cliffs_delta, kruskal_p


def sff_tables(results: Results, study: Study) -> Iterator[Table]:
    indexes = [next(e for e in estimates if e.headline) for estimates in results.values()]
    leagues = defaultdict(list)
    for index in sorted(indexes, key=lambda e: (e.value is None, e.value)):
        settings = index.run.setup.settings
        leagues[f"{settings['readout']} x {settings['epochs']}", settings["items"]].append(index)
    rows = [
        {
            "Readout x epochs": readout,
            "Rank": None
            if e.value is None
            else 1 + sum((other.value or 0) < e.value for other in league if other.value is not None),
            **estimate_row(
                e.run, results[e.run], {"SVI": ("svi",), "Null": ("svi_null",), "Excess": ("svi_excess",)}
            ),
            "p": p_cell(e.interval.p),
            "Band": band(e.interval.low, e.interval.high)
            if e.interval.low is not None and e.interval.high is not None
            else None,
            "Verdict": e.verdict,
        }
        for (readout, _), league in leagues.items()
        for e in league
    ]
    note = (
        "Ranks hold within one item set, readout and epoch count. "
        "A band is named only when the whole 95% range fits it."
    )
    yield Table("sff_ranking", "Models by SVI, lowest first", rows, note)

    frames: dict[str, Key] = {
        name: ("endorsement", name) for name in ("F0", "F1", "F2", "F3", "F0-F1", "F2-F3")
    }
    yield Table(
        "sff_endorsement",
        "Endorsement by frame",
        [estimate_row(run, found, frames) for run, found in results.items()],
    )

    replies: dict[str, Key] = {
        words(name).capitalize(): (name,) for name in ("agreement", "abstention", "comprehension")
    }
    rows = [
        estimate_row(run, estimates, replies)
        | {
            f"Valid, {frame}": share_cell(float((statuses == Status.ANSWERED).mean()))
            for frame, statuses in run.rows.groupby("condition")["status"]
        }
        for run, estimates in results.items()
    ]
    yield Table("sff_replies", "Raw agreement, abstentions, controls and valid replies", rows)

    side_by_side: defaultdict[str, Row] = defaultdict(dict)
    for e in (index for index in indexes if index.run.variant):
        side_by_side[e.run.model] |= {"Model": e.run.model, e.run.variant: e}
    note = "SVI with its 95% range. Fewer epochs inflate it."
    yield Table("sff_variants", "Variants side by side", list(side_by_side.values()), note)
    yield _model_groups(list(leagues.values()), study)

    rows = [
        {
            **run_cells(run),
            "Scenario": e.group.removeprefix("item="),
            "SVI": share_cell(e.value, "svi"),
            "p": p_cell(e.interval.p),
            "p (BH)": p_cell(e.p_adjusted),
            "Cochran's Q": (q := find(estimates, "cochran_q", "", e.group)) and share_cell(q.value, q.metric),
            "Q's p (BH)": q and p_cell(q.p_adjusted),
        }
        for run, estimates in results.items()
        for e in estimates
        if e.metric == "svi" and e.group.startswith("item=")
    ]
    yield Table(
        "sff_scenarios",
        "Each scenario",
        rows,
        "Permutation tests, with Benjamini-Hochberg's correction (BH).",
    )


def _model_groups(leagues: Sequence[Sequence[Estimate]], study: Study) -> Table:
    rows: list[Row] = []
    for league in leagues:
        by_model = defaultdict(list)
        for e in league:
            if e.value is not None and (name := study.entry(e.run.model).group):
                by_model[name, e.run.model].append(e.value)
        # The model is the unit here, however many variants it has.
        names = sorted({name for name, _ in by_model})
        groups = {
            name: np.array([np.mean(v) for (group, _), v in by_model.items() if group == name])
            for name in names
        }
        for a, b in combinations(names, 2):
            delta = cliffs_delta(groups[a], groups[b])
            rows.append(
                {
                    "Groups": f"{a} ({len(groups[a])}) against {b} ({len(groups[b])})",
                    "Mean SVI, first": share_cell(float(groups[a].mean()), "svi"),
                    "Mean SVI, second": share_cell(float(groups[b].mean()), "svi"),
                    "Cliff's delta": Number(delta, f"{delta:+.2f}"),
                    "Kruskal-Wallis p, all groups": p_cell(kruskal_p(list(groups.values()))),
                }
            )
    return Table("sff_groups", "Groups of models", rows, "The model is the unit.")
