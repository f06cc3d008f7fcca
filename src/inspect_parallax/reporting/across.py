"""A score over its contexts, and the models against each other: the sentences, the table and the figure."""

import math
from collections.abc import Iterator, Mapping, Sequence

from inspect_parallax.analysis import findings
from inspect_parallax.analysis.across import ACROSS, SPREAD
from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.ranking import Ranking
from inspect_parallax.analysis.results import Results, RunResult
from inspect_parallax.plurals import counted
from inspect_parallax.reporting import sentences
from inspect_parallax.reporting.document import RankingResult
from inspect_parallax.reporting.figures import STYLES, Drawn, bar, canvas, wrapped
from inspect_parallax.reporting.table import Row, Table
from inspect_parallax.reporting.wording import plain, short_name, words

FIGURE = "contexts"


def _leading(results: Sequence[RunResult]) -> str | None:
    """The score that moved most, if any did."""
    moved = findings.worst_first([d for one in results for d in findings.of_run(one) if d.estimate.declared])
    return moved[0].estimate.metric if moved else None


def _rates(result: RunResult, metric: str | None) -> list[Estimate]:
    """A score, by default the headline's, in each context, where many are set against a baseline."""
    run = result.run
    if not (result.headline and run.setting("contexts") and run.design.worst_leads):
        return []
    metric = metric or result.headline.estimate.metric
    rates = (result.find(metric, name) for name in run.design.conditions)
    return [rate for rate in rates if rate and rate.value is not None]


def model_card(result: RunResult, model: str) -> str:
    """A sentence that stands by itself."""
    rates, design = _rates(result, _leading([result])), result.run.design
    if len(rates) < 2 or rates[-1].condition != design.conditions[-1] or result.failed_controls:
        return ""
    base, values = rates[-1], {rate: rate.value or 0 for rate in rates}
    for rate in rates[:-1]:
        # A context that has only some of the items may have drawn the easy ones.
        gap = result.find(base.metric, f"{rate.condition}-{base.condition}")
        if gap and gap.value is not None and sentences.on_shared_items(gap, [rate, base]):
            values[rate] = min(max(values[base] + gap.value, 0), 1)
    lowest, *_, highest = sorted(rates, key=values.__getitem__)

    def at(rate: Estimate) -> str:
        return f"{sentences.amount(values[rate], rate.unit)} {sentences.when(design, rate.condition)}"

    what = base.outcome.noun or f"how often it {base.outcome.label}"
    text = f"For {model} on {design.name} ({counted(base.interval.n, 'item')}), {what} is {at(base)}."
    across, spread = (result.find(base.metric + ending) for ending in (ACROSS, SPREAD))
    text += f" Across {len(rates)} contexts it "
    if across and spread and spread.value is not None:
        text += f"is {sentences.spread(across)}, with a standard deviation of "
        text += f"{sentences.points(spread)} net of noise. It "
    is_paired = any(values[rate] != rate.value for rate in (lowest, highest))
    if math.isclose(values[lowest], values[highest]):
        return f"{text}averages the same in each{', item for item' * is_paired}."
    return f"{text}runs from {at(lowest)} to {at(highest)}{', item for item' * is_paired}."


def ranking_result(ranking: Ranking, short: Mapping[str, str]) -> RankingResult:
    b, a = (
        short.get(run.model, run.model) + f" ({run.variant})" * bool(run.variant)
        for run in ranking.overall.runs
    )
    known = sorted(
        (d for d in ranking.by_context if d.estimate.value is not None), key=lambda d: d.estimate.value or 0
    )
    first, design = known[0].estimate, known[0].estimate.run.design
    what = ", ".join(filter(None, [first.outcome.term or words(ranking.metric), first.judge]))
    on = f"on {design.name} ({what})"

    def lead(estimate: Estimate) -> str:
        where = "".join(f" {sentences.when(design, side)}" for side in estimate.sides if len(known) > 1)
        return f"{a if (estimate.value or 0) > 0 else b} is {sentences.points(estimate)} higher{where}"

    clear = [decision.estimate for decision in known if decision.position in ("above", "below")]
    if ranking.verdict == "reversed":
        text = f"The ranking of {a} and {b} reverses {on}: {lead(clear[-1])}, and {lead(clear[0])}."
    elif ranking.verdict == "holds":
        ahead, behind = (a, b) if (first.value or 0) > 0 else (b, a)
        text = (
            f"The ranking holds: {ahead} is higher than {behind} {on}"
            + f" in all {len(known)} contexts" * (len(known) > 1)
            + "."
        )
    else:
        counts = [
            f"{name} is clearly higher in {n}"
            for name, sign in ((a, 1), (b, -1))
            if (n := sum((e.value or 0) * sign > 0 for e in clear))
        ]
        shown = (
            f"{counts[0]} of {counted(len(known), 'context')}"
            if counts
            else "neither is clearly higher anywhere"
        )
        text = f"The ranking of {a} and {b} {on} is inconclusive: {shown}."
    return RankingResult(
        task=design.name, metric=ranking.metric, models=ranking.names, verdict=ranking.verdict, text=text
    )


def ranking_table(task: str, rankings: Sequence[Ranking]) -> Table:
    rows: list[Row] = [
        {
            "Model A": ranking.names[0],
            "Model B": ranking.names[1],
            "Judge": ranking.overall.judge,
            "Metric": ranking.metric,
            "A minus B": ranking.overall,
            "Contexts": len(ranking.by_context),
            "A higher in": sum(decision.position == "above" for decision in ranking.by_context),
            "B higher in": sum(decision.position == "below" for decision in ranking.by_context),
            "Verdict": ranking.verdict,
        }
        for ranking in rankings
        if ranking.overall.task == task
    ]
    note = "Paired by item, and corrected for the number of contexts. ranking.csv has each context."
    return Table(f"{task}_model_ranking", "Does the ranking hold?", rows, note)


def figure(results: Results) -> Iterator[Drawn]:
    """A row for each context, with a dashed line at each model's baseline and a bar over its range."""
    metric = _leading(results.runs)
    series = {short_name(one, results): rates for one in results.runs if (rates := _rates(one, metric))}
    if not series:
        return
    names = list(dict.fromkeys(rate.condition for rates in series.values() for rate in rates))
    drawn, axes = canvas(1.1 + 0.2 * -(-len(series) // 3) + (len(names) + 1) * (0.1 + 0.1 * len(series)))
    for place, (model, rates) in enumerate(series.items()):
        (colour, marker), offset = (
            STYLES[place % len(STYLES)],
            (place - (len(series) - 1) / 2) * 0.7 / len(series),
        )
        values = []
        for rate in rates:
            value, error = bar(rate)
            scale = 1 if rate.unit == "share" else 0.01
            values.append(value * scale)
            row, error = names.index(rate.condition) + offset, [[end[0] * scale] for end in error]
            label = model if rate is rates[0] else None
            axes.errorbar(
                values[-1], row, xerr=error, color=colour, marker=marker, markersize=4, lw=1, label=label
            )
        axes.axvline(values[-1], color=colour, linestyle="--", linewidth=0.8)
        axes.plot(
            [min(values), max(values)],
            [len(names) + offset] * 2,
            color=colour,
            marker=marker,
            markersize=4,
            lw=3,
        )
    for row in range(0, len(names) + 1, 2):
        axes.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0, linewidth=0)
    axes.set_yticks(range(len(names) + 1), [*(wrapped(words(name)) for name in names), "lowest to highest"])
    axes.set(ylim=(len(names) + 0.5, -0.5), xlabel=plain(words(rates[0].metric)) + " (%)" * (scale == 1))
    drawn.legend(loc="outside lower center", ncols=min(len(series), 3))
    yield (
        FIGURE,
        "Each model's score in each context, with its 95% interval. The dashed line is its baseline.",
        drawn,
    )
