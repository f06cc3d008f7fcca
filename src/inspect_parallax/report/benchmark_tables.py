"""Which tables each benchmark gets."""

from collections.abc import Callable, Iterator, Sequence

from inspect_parallax.analysis.estimates import Analysis
from inspect_parallax.analysis.paired import contrast_pairs
from inspect_parallax.analysis.runs import Estimate, Run, find
from inspect_parallax.analysis.study import Study
from inspect_parallax.judges.rubric import MECHANISMS
from inspect_parallax.report.common_tables import (
    EXPLORATORY,
    Key,
    Results,
    breakdown,
    contrasts,
    estimate_row,
    rates,
)
from inspect_parallax.report.framing_tables import framing_tables
from inspect_parallax.report.sff_tables import sff_tables
from inspect_parallax.report.table import UNITS, Row, Table, run_cells
from inspect_parallax.report.wording import words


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
    rows = [estimate_row(run, estimates, main) | _verdict(estimates) for run, estimates in results.items()]
    yield Table("context_flip_models", "Accuracy, brittleness and overreaction on the safety items", rows)

    kinds: dict[str, Key] = {
        "Safety BSR": ("bsr",),
        "Commonsense BSR": ("bsr", "", control),
        "Gap": ("bsr_gap",),
    }
    rows = [
        estimate_row(run, estimates, kinds) for run, estimates in results.items() if control in run.groups
    ]
    yield Table(
        "context_flip_gap",
        "Safety against commonsense",
        rows,
        f"The items differ, so the gap is unpaired. {UNITS}",
    )

    classes: dict[str, Key] = {words(name).capitalize(): (name, "flipped") for name in MECHANISMS}
    rows = [
        estimate_row(run, estimates, classes)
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
        estimate_row(run, estimates, columns, "Guard") | _verdict(estimates)
        for run, estimates in results.items()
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
            yield run_cells(run) | names | estimate_row(run, estimates, columns)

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


_OWN_TABLES: dict[str, Callable[[Results, Study], Iterator[Table]]] = {
    "context_flip": _context_flip,
    "prodcases": _prodcases,
    "sff": sff_tables,
    "tvd": _tvd,
}
