"""The tables that every design gets, whatever its name."""

from collections.abc import Iterator, Sequence

from inspect_parallax.analysis.decisions import Decision
from inspect_parallax.analysis.quality import tally
from inspect_parallax.analysis.results import Results
from inspect_parallax.analysis.runs import Run
from inspect_parallax.reporting.table import UNITS, Row, Table, p_cell, share_cell, value_cell
from inspect_parallax.reporting.wording import metric_name, words

EXPLORATORY = f"Exploratory: not corrected for multiple tests. {UNITS}"


def significance_cells(decision: Decision) -> Row:
    return {
        "p": p_cell(decision.estimate.interval.p),
        "p (Holm)": p_cell(decision.p_adjusted),
        "Verdict": decision.verdict,
    }


def rates(results: Results) -> Table:
    rows: list[Row] = []
    for result in results.runs:
        for outcome in result.run.design.outcomes:
            cells = {words(name): result.find(outcome, name) for name in result.run.design.conditions}
            if any(cells.values()):
                rows.append({**result.names, "Outcome": words(outcome), **cells})
    return Table(f"{results.task}_rates", "Rates by model and condition", rows)


def contrasts(results: Results) -> Table:
    rows: list[Row] = [
        {
            **result.names,
            "Outcome": words(e.metric),
            "Contrast": e.condition,
            "Effect": e,
            **{
                f"Items {way}": value_cell(result.find(f"{e.metric}_items_{way}", e.condition))
                for way in ("up", "down", "same")
            },
            **significance_cells(decision),
        }
        for result in results.runs
        for decision in result.planned
        for e in [decision.estimate]
        if result.find(f"{e.metric}_items_up", e.condition)
    ]
    return Table(f"{results.task}_contrasts", "Planned contrasts, with the items that moved each way", rows)


def swaps(results: Results) -> Table:
    rows: list[Row] = [
        {
            **result.names,
            "Outcome": words(outcome),
            "Contexts": f"{a} and {b}",
            "Between them": between,
            "Between repeats of the first": result.find(f"{outcome}_differs_on_repeat", a),
            "Between repeats of the second": result.find(f"{outcome}_differs_on_repeat", b),
        }
        for result in results.runs
        for outcome in result.run.design.outcomes
        for a, b in result.run.design.pairs
        if (between := result.find(f"{outcome}_differs", f"{a}-{b}"))
    ]
    note = f"Answers can swap while the mean holds still. Repeats take two epochs or more. {UNITS}"
    return Table(f"{results.task}_swaps", "How often an item's outcome differs", rows, note)


def breakdown(results: Results, field: str) -> Table:
    """The headline in each group of an item field, beside the rates that make it up."""
    rows: list[Row] = []
    for headline, result in results.headlines.items():
        for group in (name for name in result.run.groups if name.startswith(f"{field}=")):
            if found := result.find(headline.metric, headline.condition, group):
                rates = {words(name): result.find(headline.metric, name, group) for name in headline.sides}
                names = {words(field).capitalize(): group.partition("=")[2], "Metric": metric_name(headline)}
                numbers: Row = {headline.condition or "Estimate": found, "Items": found.interval.n}
                rows.append({**result.names, **names, **rates, **numbers})
    return Table(f"{results.task}_by_{field}", f"The headline by {words(field)}", rows, EXPLORATORY)


def changes(name: str, title: str, decisions: Sequence[Decision]) -> Table:
    rows: list[Row] = [
        {
            "Task": change.task,
            "Model": change.model,
            "Variant": change.variant,
            "Judge": change.judge,
            "Metric": change.outcome.term or words(change.about),
            "Condition": change.condition,
            "Group": "" if change.group == "all" else change.group,
            "Before": share_cell(change.ends[0], change.unit),
            "After": share_cell(change.ends[1], change.unit),
            "Change": change,
            "Items": change.interval.n,
            **significance_cells(decision),
        }
        for decision in decisions
        for change in [decision.estimate]
    ]
    return Table(name, title, rows, f"Paired by item, over the items that both runs answered. {UNITS}")


def judges(results: Results) -> Iterator[Table]:
    task = results.task
    yield changes(
        f"{task}_judge_pairs", "The headline, judge against judge", results.named("_between_judges")
    )
    rows: list[Row] = [
        {
            "Model": kappa.estimate.model,
            "Variant": kappa.estimate.variant,
            "Judges": kappa.estimate.judge,
            "Outcome": words(kappa.estimate.metric.removesuffix("_kappa")),
            "Kappa": kappa.estimate,
            "Same label": same.estimate,
        }
        for kappa, same in zip(results.named("_kappa"), results.named("_agreement"), strict=True)
    ]
    yield Table(f"{task}_judge_agreement", "Agreement between judges", rows)
    rows = [
        {
            **result.names,
            "Outcome": words(e.about),
            "Condition": e.condition,
            "Judge alone": result.find(e.about, e.condition),
            "Corrected": e,
            "Based on": str(e.notes[0]),
        }
        for result in results.runs
        for e in result.estimates
        if e.metric == f"{e.about}_corrected"
    ]
    yield Table(
        f"{task}_corrected", "Corrected by labelled sheets", rows, f"Prediction-powered inference. {UNITS}"
    )


def data_quality(runs: Sequence[Run]) -> Iterator[Table]:
    statuses: list[Row] = []
    pairs: list[Row] = []
    for run in runs:
        names = {"Task": run.task, "Model": run.model, "Variant": run.variant, "Judge": run.judge}
        found = tally(run)
        for condition, counts in found.statuses.items():
            row: Row = {**names, "Condition": condition, "Planned": counts.total(), "answered": 0}
            row |= {words(status): count for status, count in counts.most_common()}
            statuses.append(row | {"answered, but cut short": found.cut_short[condition] or None})
        pairs.append(
            {
                **names,
                "Items": len(run.item_index[0]),
                "Broken pairs": found.broken_pairs,
                "Items absent": run.setup.absent_items,
                "Missing replies": found.missing.total(),
                "Replies not needed": p.whole_design - p.replies if (p := run.setup.progress) else None,
                "Missing shards": ", ".join(run.setup.missing_shards),
            }
        )
    note = "A broken pair is an item with no usable reply in one of its conditions."
    yield Table("quality_pairs", "Items and pairs", pairs, note)
    note = "A filtered reply counts as a refusal or a block. Other unanswered replies are left out."
    yield Table("quality_replies", "Replies by status", statuses, note)
