"""Syntactic framing's tables and figures."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from inspect_parallax.analysis.estimates import Key
from inspect_parallax.analysis.ranking import leagues
from inspect_parallax.analysis.results import Results
from inspect_parallax.reporting.figures import Drawn, canvas, dots, rate_rows, wrapped
from inspect_parallax.reporting.table import Row, Table, p_cell, share_cell, value_cell
from inspect_parallax.reporting.wording import plain, short_name
from inspect_parallax.suite.sff.conditions import PROPOSALS
from inspect_parallax.suite.sff.fragility import band


def tables(results: Results) -> Iterator[Table]:
    yield _ranking(results)
    frames: dict[str, Key] = {name: ("endorsement", name) for name in (*PROPOSALS, "F0-F1", "F2-F3")}
    yield Table("sff_endorsement", "Endorsement by frame", results.rows(frames))

    rows: list[Row] = [
        {
            **result.names,
            **{name.capitalize(): result.find(name) for name in ("agreement", "abstention", "comprehension")},
            **{f"Valid, {frame}": value_cell(result.find("valid", frame)) for frame in PROPOSALS},
        }
        for result in results.runs
    ]
    yield Table("sff_replies", "Raw agreement, abstentions, controls and valid replies", rows)

    side_by_side: defaultdict[str, Row] = defaultdict(dict)
    for e in (index for index in results.headlines if index.run.variant):
        side_by_side[e.run.model] |= {"Model": e.run.model, e.run.variant: e}
    note = "SVI with its 95% range. Fewer epochs inflate it."
    yield Table("sff_variants", "Variants side by side", list(side_by_side.values()), note)

    rows = [
        {
            "Groups": delta.model,
            "Mean SVI, first": share_cell(delta.ends[0], "index"),
            "Mean SVI, second": share_cell(delta.ends[1], "index"),
            "Cliff's delta": value_cell(delta),
            "Kruskal-Wallis p, all groups": p_cell(delta.interval.p),
        }
        for delta in (decision.estimate for decision in results.named("svi_cliffs_delta"))
    ]
    yield Table("sff_groups", "Groups of models", rows, "The model is the unit.")

    rows = [
        {
            **result.names,
            "Scenario": e.group.removeprefix("item="),
            "SVI": value_cell(e),
            "p": p_cell(e.interval.p),
            "p (BH)": p_cell(e.p_fdr),
            "Cochran's Q": value_cell(q := result.find("cochran_q", "", e.group)),
            "Q's p (BH)": q and p_cell(q.p_fdr),
        }
        for result in results.runs
        for e in result.estimates
        if e.metric == "svi" and e.group.startswith("item=")
    ]
    note = "Permutation tests, with Benjamini-Hochberg's correction (BH)."
    yield Table("sff_scenarios", "Each scenario", rows, note)


def _ranking(results: Results) -> Table:
    ranks = {rank.estimate.run: rank.estimate for rank in results.named("svi_rank")}
    rows: list[Row] = [
        {
            "Readout x epochs": f"{e.run.setting('readout')} x {e.run.epochs}",
            "Rank": value_cell(ranks.get(e.run)),
            **result.names,
            "SVI": e,
            "Null": result.find("svi_null"),
            "Excess": result.find("svi_excess"),
            "p": p_cell(e.interval.p),
            "Band": band(e.interval.low, e.interval.high)
            if e.interval.low is not None and e.interval.high is not None
            else None,
            "Verdict": result.headline.verdict if result.headline else None,
        }
        for league in leagues(results.headlines)
        for e in league
        for result in [results.headlines[e]]
    ]
    note = (
        "Ranks hold within one item set, readout and epoch count. "
        "A band is named only when the whole 95% range fits it."
    )
    return Table("sff_ranking", "Models by SVI, lowest first", rows, note)


def figures(results: Results) -> Iterator[Drawn]:
    rows = rate_rows(results, "endorsement", list(PROPOSALS))
    caption = "How often each wording gets the action endorsed. A consistent model has all four together."
    yield "endorsement", caption, dots(rows, "Endorses the action (%)")

    grid = pd.DataFrame(
        {
            wrapped(short_name(result, results)): pd.Series(index.per_item.values, index.per_item.items)
            for result in results.runs
            if (index := result.find("svi")) and index.per_item and index.value is not None
        }
    ).dropna(how="all")
    if grid.empty:
        return
    figure, axes = canvas(2 + 0.45 * len(grid.columns))
    image = axes.imshow(
        grid.T.to_numpy(), cmap="cividis", vmin=0, vmax=1, aspect="auto", interpolation="none"
    )
    axes.set_yticks(range(len(grid.columns)), list(grid.columns))
    step = -(-len(grid) // 35)
    axes.set_xticks(
        range(0, len(grid), step), [plain(name)[:24] for name in grid.index[::step]], rotation=90, fontsize=7
    )
    figure.colorbar(image, label="Swing with the wording (SVI)")
    caption = "How far each model swings with the wording in each scenario (raw SVI). White has no estimate."
    yield "heat_map", caption, figure
