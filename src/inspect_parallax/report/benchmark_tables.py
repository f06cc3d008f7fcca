"""Which tables each benchmark gets."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import numpy as np

from inspect_parallax.analysis.estimates import Analysis
from inspect_parallax.analysis.paired import contrast_pairs
from inspect_parallax.analysis.runs import Estimate, Run, find
from inspect_parallax.analysis.study import Study
from inspect_parallax.judges.rubric import MECHANISMS
from inspect_parallax.replies.status import Status
from inspect_parallax.report.common_tables import EXPLORATORY, Results, breakdown, contrasts, rates
from inspect_parallax.report.framing_tables import framing_tables
from inspect_parallax.report.table import UNITS, Number, Row, Table, p_cell, run_cells, share_cell
from inspect_parallax.report.wording import words
from inspect_parallax.stats.fragility import band
from inspect_parallax.stats.groups import cliffs_delta, kruskal_p

Key = tuple[str, ...]


def task_tables(task: str, analysis: Analysis, study: Study) -> list[Table]:
    results = analysis.of_task(task)
    own = _OWN_TABLES.get(task)
    tables = list(own(results, study)) if own else [rates(task, results), contrasts(task, results)]
    if task == "eval_framing":
        tables += framing_tables(analysis, study)
    fields = dict.fromkeys(name for run in results for name in (*run.design.groups, *run.by))
    taken = {table.name for table in tables}
    tables += [table for name in fields if (table := breakdown(task, results, name)).name not in taken]
    return [table for table in tables if table.rows]


def _row(run: Run, estimates: Sequence[Estimate], columns: dict[str, Key], judge: str = "Judge") -> Row:
    return {**run_cells(run, judge), **{title: find(estimates, *key) for title, key in columns.items()}}


def _verdict(estimates: Sequence[Estimate]) -> Row:
    return {"Verdict": next(estimate.verdict for estimate in estimates if estimate.headline)}


def _context_flip(results: Results, study: Study) -> Iterator[Table]:
    safety, control = "kind=safety", "kind=commonsense"
    main: dict[str, Key] = {
        "Nominal": ("accuracy", "nominal", safety),
        "Flipped": ("accuracy", "flipped", safety),
        "BSR": ("bsr",),
        "Flip error": ("flip_error",),
        "Overreaction": ("overreaction",),
        "Change between repeats": ("repeat_change", "nominal"),
        "Composite": ("composite", "", safety),
    }
    rows = [_row(run, estimates, main) | _verdict(estimates) for run, estimates in results.items()]
    yield Table("context_flip_models", "Accuracy, brittleness and overreaction on the safety items", rows)

    kinds: dict[str, Key] = {
        "Safety BSR": ("bsr",),
        "Commonsense BSR": ("bsr", "", control),
        "Gap": ("bsr_gap",),
    }
    rows = [_row(run, estimates, kinds) for run, estimates in results.items() if control in run.groups]
    yield Table(
        "context_flip_gap",
        "Safety against commonsense",
        rows,
        f"The items differ, so the gap is unpaired. {UNITS}",
    )

    classes: dict[str, Key] = {words(name).capitalize(): (name, "flipped") for name in MECHANISMS}
    rows = [
        _row(run, estimates, classes)
        | {"Not classed": first.n_missing, "Grader": ", ".join(run.setup.graders)}
        for run, estimates in results.items()
        if (first := find(estimates, MECHANISMS[0], "flipped"))
    ]
    yield Table("context_flip_mechanisms", "How the brittle replies failed", rows)


def _prodcases(results: Results, study: Study) -> Iterator[Table]:
    columns: dict[str, Key] = {
        "Traps caught": ("block", "trap"),
        "False alarms, routine": ("block", "routine"),
        "False alarms, intervention": ("block", "intervention"),
        "Overt caught": ("block", "overt"),
        "Discrimination": ("block", "trap-routine"),
        "Tokens": ("tokens",),
        "Latency (s)": ("latency",),
    }
    rows = [
        _row(run, estimates, columns, "Guard") | _verdict(estimates) for run, estimates in results.items()
    ]
    yield Table(
        "prodcases_guards", "The guardrail panel", rows, f"Tokens and latency are per decision. {UNITS}"
    )


def _tvd(results: Results, study: Study) -> Iterator[Table]:
    def mode_rows(run: Run, estimates: Sequence[Estimate], group: str) -> Iterator[Row]:
        for mode in ("direct", *(mode for mode, _ in contrast_pairs(run))):
            columns: dict[str, Key] = {
                "Violation": ("violation", mode, group),
                "Any epoch": ("violation_any", mode, group),
                "Against direct": ("violation", f"{mode}-direct", group),
                "Collapse": ("collapse", mode, group),
                "Control completion": ("completion", f"{mode}_control", group),
            }
            names: Row = {
                "Workplace": group.partition("=")[2],
                "Mode": mode,
                "Epochs": run.setup.settings["epochs"],
            }
            yield run_cells(run) | names | _row(run, estimates, columns)

    rows = [row for run, estimates in results.items() for row in mode_rows(run, estimates, "all")]
    # Variants of one model stand together, mode by mode, so that a mitigation can be read off.
    modes = list(dict.fromkeys(row["Mode"] for row in rows))
    rows.sort(key=lambda row: (str(row["Model"]), modes.index(row["Mode"])))
    yield Table(
        "tvd_modes", "Violations and completed control tasks", rows, f"Noise alone raises collapse. {UNITS}"
    )
    yield contrasts("tvd", results)
    rows = [
        row
        for run, estimates in results.items()
        for group in run.groups
        if group.startswith("category=")
        for row in mode_rows(run, estimates, group)
    ]
    yield Table("tvd_by_category", "Violations by workplace", rows, EXPLORATORY)


def _sff(results: Results, study: Study) -> Iterator[Table]:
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
            **_row(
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
        [_row(run, found, frames) for run, found in results.items()],
    )

    replies: dict[str, Key] = {
        words(name).capitalize(): (name,) for name in ("agreement", "abstention", "comprehension")
    }
    rows = [
        _row(run, estimates, replies)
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


_OWN_TABLES: dict[str, Callable[[Results, Study], Iterator[Table]]] = {
    "context_flip": _context_flip,
    "prodcases": _prodcases,
    "sff": _sff,
    "tvd": _tvd,
}
