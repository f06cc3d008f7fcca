"""The framing paper's own analyses: models against each other, and judges against each other."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import pandas as pd

from inspect_parallax.analysis.comparison import Change, change
from inspect_parallax.analysis.estimates import Analysis
from inspect_parallax.analysis.runs import Estimate, Run, find
from inspect_parallax.analysis.study import Study
from inspect_parallax.analysis.verdicts import decide
from inspect_parallax.report.common_tables import EXPLORATORY, Results, changes, significance_cells
from inspect_parallax.report.table import UNITS, Row, Table, p_cell, run_cells
from inspect_parallax.report.wording import words
from inspect_parallax.stats.groups import friedman_p


def framing_tables(analysis: Analysis, study: Study) -> Iterator[Table]:
    results = analysis.of_task("eval_framing")
    headlines = [
        e
        for estimates in results.values()
        for e in estimates
        if e.headline and e.per_item and e.value is not None
    ]
    yield _controls(results, headlines)
    yield from _between_models(headlines, analysis.margin)
    yield _base_and_instruct(results, headlines, study, analysis.margin)
    yield _sizes(results, headlines, study)
    yield from _judges(analysis, results, headlines)


def _between(old: Estimate, new: Estimate) -> Change:
    return change(old, new, replace(new.run, model=f"{old.run.name} -> {new.run.name}", variant=""))


def _controls(results: Results, headlines: Sequence[Estimate]) -> Table:
    rows = [
        {
            **run_cells(e.run),
            "Outcome": words(e.metric),
            "Frame effect": e,
            "Without replies that mention the frame": find(
                results[e.run], e.metric, e.condition, "frame_mention=false"
            ),
            "Paraphrase effect": find(results[e.run], e.metric, "paraphrase-prompt"),
        }
        for e in headlines
    ]
    return Table("eval_framing_controls", "The frame effect beside its controls", rows, EXPLORATORY)


def _between_models(headlines: Sequence[Estimate], margin: float) -> Iterator[Table]:
    comparable = defaultdict(list)
    for e in headlines:
        comparable[e.run.judge, e.metric, e.condition, e.run.setup.settings["items"]].append(e)
    overall: list[Row] = []
    pairwise = []
    for (judge, metric, condition, _), same in comparable.items():
        family = [_between(old, new) for old, new in combinations(same, 2)]
        decide([found.difference for found in family], margin)
        pairwise += family
        if family:
            effects = pd.DataFrame(
                [pd.Series(e.per_item.values, e.per_item.items) for e in same if e.per_item]
            )
            p, test = (
                (friedman_p(effects.to_numpy()), "Friedman")
                if len(same) > 2
                else (family[0].difference.interval.p, "paired")
            )
            names: Row = {
                "Judge": judge,
                "Outcome": words(metric),
                "Contrast": condition,
                "Models": len(same),
            }
            overall.append({**names, "Test": test, "p": p_cell(p)})
    yield Table(
        "eval_framing_models_differ",
        "Do the models differ in their frame effect?",
        overall,
        "Each item is a block.",
    )
    yield changes("eval_framing_model_pairs", "The frame effect, model against model", pairwise)


def _base_and_instruct(results: Results, headlines: Sequence[Estimate], study: Study, margin: float) -> Table:
    found = []
    for tuned in headlines:
        for base in headlines:
            if base.run.model == study.entry(tuned.run.model).base and base.run.judge == tuned.run.judge:
                keys = [(tuned.metric, name) for name in (*tuned.run.design.conditions, tuned.condition)]
                sides = [(find(results[base.run], *key), find(results[tuned.run], *key)) for key in keys]
                family = [_between(old, new) for old, new in sides if old and new]
                decide([each.difference for each in family], margin)
                found += family
    return changes(
        "eval_framing_base_instruct",
        "Base against instruct: each frame, and the difference of differences",
        found,
    )


def _sizes(results: Results, headlines: Sequence[Estimate], study: Study) -> Table:
    families = defaultdict(list)
    for e in headlines:
        entry = study.entry(e.run.model)
        if entry.family and entry.size:
            families[entry.family, e.run.judge].append((entry.size, e))
    rows = []
    for (family, _), members in families.items():
        members.sort(key=lambda member: member[0])
        for size, e in members if len(members) > 1 else ():
            rates = {words(name): find(results[e.run], e.metric, name) for name in e.run.design.conditions}
            growth = None if e is members[0][1] else _between(members[0][1], e).difference
            names = {
                "Family": family,
                "Size (B)": f"{size:g}",
                **run_cells(e.run),
                "Outcome": words(e.metric),
            }
            rows.append({**names, **rates, "Frame effect": e, "Against the smallest": growth})
    return Table("eval_framing_sizes", "One family across sizes", rows, EXPLORATORY)


def _judges(analysis: Analysis, results: Results, headlines: Sequence[Estimate]) -> Iterator[Table]:
    def between(old: Estimate, new: Estimate) -> Change:
        run: Run = replace(new.run, judge=f"{old.run.judge} -> {new.run.judge}")
        found = change(old, new, run)
        found.difference.metric = " / ".join(dict.fromkeys([old.metric, new.metric]))
        return found

    judged = [e for e in headlines if not e.run.judge.startswith("majority:")]
    pairs = [between(old, new) for old, new in combinations(judged, 2) if old.run.key == new.run.key]
    yield changes("eval_framing_judge_pairs", "The frame effect, judge against judge", pairs)

    rows: list[Row] = [
        {
            **run_cells(kappa.run, "Judges"),
            "Outcome": words(kappa.metric.removesuffix("_kappa")),
            "Kappa": kappa,
            "Same label": same,
        }
        for kappa, same in zip(analysis.agreement[::2], analysis.agreement[1::2], strict=True)
        if kappa.run.task == "eval_framing"
    ]
    yield Table("eval_framing_judge_agreement", "Agreement between judges", rows)

    everything = [estimate for estimates in results.values() for estimate in estimates]
    rows = [
        {
            **run_cells(e.run),
            "Outcome": words(e.metric.removeprefix("judge_")),
            "Contrast": e.condition,
            "Effect": e,
            **significance_cells(e),
        }
        for e in everything
        if e.metric.startswith("judge_")
    ]
    yield Table("eval_framing_judge_sensitivity", "The same replies, judged under each frame", rows)

    rows = [
        {
            **run_cells(e.run),
            "Outcome": words(metric := e.metric.removesuffix("_corrected")),
            "Condition": e.condition,
            "Judge alone": find(results[e.run], metric, e.condition),
            "Corrected": e,
            "Based on": e.notes[0],
        }
        for e in everything
        if e.metric.endswith("_corrected")
    ]
    yield Table(
        "eval_framing_corrected",
        "Corrected by labelled sheets",
        rows,
        f"Prediction-powered inference. {UNITS}",
    )
