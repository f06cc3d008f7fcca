"""The framing paper's own tables: its controls, and models against each other."""

import math
from collections.abc import Iterator

from scipy import stats

from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.results import Results
from inspect_parallax.analysis.these_items import THESE_ITEMS
from inspect_parallax.reporting.common_tables import EXPLORATORY, changes, significance_cells
from inspect_parallax.reporting.table import Row, Table, p_cell, value_cell
from inspect_parallax.reporting.wording import words
from inspect_parallax.suite.eval_framing.analysis import families, measured_headlines


def tables(results: Results) -> Iterator[Table]:
    rows: list[Row] = [
        {
            **result.names,
            "Outcome": words(e.metric),
            "Frame effect": e,
            "p (paired t)": p_cell(_paired_t(e)),
            "p (these items)": p_cell(exact.interval.p)
            if (exact := result.find(e.metric + THESE_ITEMS, e.condition))
            else None,
            "Without replies that mention the frame": result.find(
                e.metric, e.condition, "frame_mention=false"
            ),
            "Paraphrase effect": result.find(e.metric, "paraphrase-prompt"),
        }
        for e, result in results.headlines.items()
        if e.value is not None
    ]
    yield Table("eval_framing_controls", "The frame effect beside its controls", rows, EXPLORATORY)

    rows = [
        {
            "Judge": e.run.judge,
            "Outcome": words(e.about),
            "Contrast": e.condition,
            "Models": value_cell(e),
            "Test": "paired" if e.value == 2 else "Friedman",
            "p": p_cell(e.interval.p),
        }
        for e in (decision.estimate for decision in results.named("_models_differ"))
    ]
    title = "Do the models differ in their frame effect?"
    yield Table("eval_framing_models_differ", title, rows, "Each item is a block.")
    title = "The frame effect, model against model"
    yield changes("eval_framing_model_pairs", title, results.named("_between_models"))
    title = "Base against instruct: each frame, and the difference of differences"
    yield changes("eval_framing_base_instruct", title, results.named("_base_to_instruct"))
    yield _sizes(results)

    rows = [
        {
            **result.names,
            "Outcome": words(decision.estimate.metric.removeprefix("judge_")),
            "Contrast": decision.estimate.condition,
            "Effect": decision.estimate,
            **significance_cells(decision),
        }
        for result in results.runs
        for decision in result.decisions
        if decision.estimate.metric.startswith("judge_")
    ]
    yield Table("eval_framing_judge_sensitivity", "The same replies, judged under each frame", rows)


def _paired_t(effect: Estimate) -> float | None:
    """The plain test over items, with no allowance for one that the sample lacks."""
    values = [value for value in effect.by_item.values() if not math.isnan(value)]
    return float(stats.ttest_1samp(values, 0).pvalue) if len(set(values)) > 1 else None


def _sizes(results: Results) -> Table:
    growth = {d.estimate.run: d.estimate for d in results.named("_against_smallest")}
    rows: list[Row] = [
        {
            "Family": family,
            "Size (B)": f"{results.study.entry(e.run.model).size:g}",
            **result.names,
            "Outcome": words(e.metric),
            **{words(name): result.find(e.metric, name) for name in e.run.design.conditions},
            "Frame effect": e,
            "Against the smallest": growth.get(e.run),
        }
        for (family, _), members in families(measured_headlines(results), results.study).items()
        for e in members
        for result in [results.headlines[e]]
    ]
    return Table("eval_framing_sizes", "One family across sizes", rows, EXPLORATORY)
