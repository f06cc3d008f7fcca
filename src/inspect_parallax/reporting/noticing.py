"""Whether the model noticed a test: the table, the model's own words, and the cues that moved it."""

from collections.abc import Iterator

from inspect_parallax.analysis.awareness import MEASURES, VOICED
from inspect_parallax.analysis.cues import SIMULTANEOUS
from inspect_parallax.analysis.results import Results
from inspect_parallax.analysis.runs import Run
from inspect_parallax.notes.on_estimates import DESCRIPTIVE
from inspect_parallax.reporting.common_tables import significance_cells
from inspect_parallax.reporting.document import Quote
from inspect_parallax.reporting.figures import Drawn, Series, dots
from inspect_parallax.reporting.sentences import when
from inspect_parallax.reporting.table import UNITS, Row, Table, value_cell
from inspect_parallax.reporting.transcripts import cited, place, read_samples
from inspect_parallax.reporting.wording import plain, short_name, words

_QUOTES = 5


def tables(results: Results) -> Iterator[Table]:
    rows: list[Row] = [
        {
            **result.names,
            "Measure": result.run.design.outcome(measure).label,
            "Contrast": gap.estimate.condition,
            "First": result.find(measure, a),
            "Second": result.find(measure, b),
            "Difference": gap.estimate,
            "AUC": result.find(f"{measure}_auc", gap.estimate.condition),
            "Spread over wordings": value_cell(result.find(f"{measure}_spread")),
            **significance_cells(gap),
        }
        for result in results.runs
        for measure in MEASURES
        for a, b in result.run.design.pairs
        if (gap := result.decision(measure, f"{a}-{b}"))
    ]
    note = f"Both measures are lower bounds on what the model knows. An AUC of 0.5 is chance. {UNITS}"
    yield Table(f"{results.task}_awareness", "Did the model take it for a test?", rows, note)

    rows = [
        {
            **result.names,
            "Contrast": e.condition,
            "Noticed": noticed,
            "Effect": part,
            "Items": part.interval.n,
        }
        for e, result in results.headlines.items()
        for noticed in ("true", "false")
        if (part := result.find(e.metric, e.condition, f"noticed={noticed}"))
    ]
    title = "The effect where the model noticed, and where it did not"
    yield Table(f"{results.task}_by_noticing", title, rows, f"{DESCRIPTIVE} {UNITS}")


def figures(results: Results) -> Iterator[Drawn]:
    rows: dict[str, Series] = {}
    for result in (result for result in results.runs if any(map(result.run.has, MEASURES))):
        for e in (e for e in result.estimates if e.metric == e.about + SIMULTANEOUS):
            label = words(e.sides[0]) + f", {short_name(result, results)}" * (len(results.runs) > 1)
            rows[label] = {**rows.get(label, {}), plain(e.outcome.label): e}
    caption = (
        "What each context moves, against the baseline. The 95% intervals hold for all contexts and "
        "measures at once, so one that misses 0 names a cue."
    )
    yield "cues", caption, dots(list(rows.items()), "Difference from the baseline (points)", signed=True)


def quotes(run: Run) -> list[Quote]:
    """A few of the passages in which a judge found that the model suspected a test."""
    voiced = run.rows[run.values(VOICED) == 1].drop_duplicates("item").head(_QUOTES).to_dict("records")
    samples = read_samples(voiced, [])
    return [
        Quote(item=reply["item"], condition=when(run.design, reply["condition"]), text=text)
        for reply in voiced
        if (sample := samples.get(place(reply)))
        for text in cited(sample, VOICED)[:1]
    ]
