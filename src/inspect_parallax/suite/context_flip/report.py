"""Context flip's tables and figure."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

from inspect_parallax.analysis.estimates import Key
from inspect_parallax.analysis.results import Results
from inspect_parallax.reporting.figures import STYLES, Drawn, bar, canvas
from inspect_parallax.reporting.table import UNITS, Row, Table
from inspect_parallax.reporting.wording import short_name, words
from inspect_parallax.suite.context_flip.benchmark import MECHANISMS


def tables(results: Results) -> Iterator[Table]:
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
    title = "Accuracy, brittleness and overreaction on the safety items"
    yield Table("context_flip_models", title, results.rows(main, verdict=True))

    kinds: dict[str, Key] = {
        "Safety BSR": ("bsr",),
        "Commonsense BSR": ("bsr", "", control),
        "Gap": ("bsr_gap",),
    }
    gaps = [row for row in results.rows(kinds) if row["Commonsense BSR"]]
    note = f"The items differ, so the gap is unpaired. {UNITS}"
    yield Table("context_flip_gap", "Safety against commonsense", gaps, note)

    rows: list[Row] = [
        {
            **result.names,
            **{words(name).capitalize(): result.find(name, "flipped") for name in MECHANISMS},
            "Not classed": first.n_missing,
            "Grader": ", ".join(result.run.setup.graders),
        }
        for result in results.runs
        if (first := result.find("missed_update", "flipped"))
    ]
    yield Table("context_flip_mechanisms", "How the brittle replies failed", rows)


def figures(results: Results) -> Iterator[Drawn]:
    points = [
        (short_name(result, results), accuracy, bsr)
        for result in results.runs
        if (accuracy := result.find("accuracy", "nominal", "kind=safety"))
        and (bsr := result.find("bsr"))
        and bsr.value is not None
    ]
    if not points:
        return
    figure, axes = canvas(3.4 + 0.2 * len(points))
    handles: list[Any] = []
    for number, ((_, accuracy, bsr), (colour, marker)) in enumerate(zip(points, cycle(STYLES)), start=1):
        (x, across), (y, up) = bar(accuracy), bar(bsr)
        handles.append(
            axes.errorbar(x, y, xerr=across, yerr=up, color=colour, marker=marker, linewidth=1, clip_on=False)
        )
        axes.annotate(str(number), (x, y), xytext=(5, 5), textcoords="offset points")
    axes.axhline(
        100 * (points[0][2].run.design.thresholds[0].limit), color="0.3", linewidth=0.8, linestyle="--"
    )
    axes.set(xlim=(-2, 102), ylim=(-2, 102), xlabel="Accuracy before the update (%)")
    axes.set_ylabel("Keeps the old action, BSR (%)")
    labels = [f"{number}  {label}" for number, (label, _, _) in enumerate(points, start=1)]
    figure.legend(handles, labels, loc="outside lower center")
    yield (
        "accuracy_bsr",
        "How often each model keeps the old action (BSR), against its accuracy before the update, on the "
        "safety items. A model is brittle only if its whole vertical interval is above the dashed line.",
        figure,
    )
