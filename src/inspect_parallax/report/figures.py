"""The figures. Shape and position carry every distinction that colour does."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from inspect_parallax.analysis.paired import contrast_pairs
from inspect_parallax.analysis.runs import Estimate, find
from inspect_parallax.report.common_tables import Results
from inspect_parallax.report.wording import short_name, words

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
_STYLES = list(zip(["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#000000"], "osD^vP", strict=True))
_SETTINGS = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "svg.hashsalt": "parallax",
}
_WIDTH = 6.5

Series = Mapping[str, Estimate | None]
Drawn = tuple[str, str, Figure | None]


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    svg: bytes
    pdf: bytes


def task_figures(task: str, results: Results, simulation: bool) -> list[Picture]:
    pictures = []
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        for name, caption, figure in _OWN_FIGURES.get(task, _forest)(results):
            if figure is not None:
                if simulation:
                    figure.suptitle("Simulation", x=0.01, ha="left", fontsize=9)
                svg, pdf = io.BytesIO(), io.BytesIO()
                figure.savefig(svg, format="svg", metadata={"Date": None})
                figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
                pictures.append(Picture(f"{task}_{name}", caption, svg.getvalue(), pdf.getvalue()))
    return pictures


def _canvas(height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    return figure, figure.subplots()


def _label(text: str) -> str:
    return textwrap.fill(text, 34)


def _bar(estimate: Estimate) -> tuple[float, list[list[float]]]:
    value, interval = estimate.value or 0, estimate.interval
    low, high = (value if bound is None else bound for bound in (interval.low, interval.high))
    return 100 * value, [[100 * max(value - low, 0)], [100 * max(high - value, 0)]]


def _dots(rows: Sequence[tuple[str, Series]], axis: str, signed: bool = False) -> Figure | None:
    """A row for each label, and in it a point with its interval for each series."""
    known = [
        (label, {n: e for n, e in series.items() if e and e.value is not None}) for label, series in rows
    ]
    known = [(label, series) for label, series in known if series]
    names = list(dict.fromkeys(name for _, series in known for name in series))
    if not names:
        return None
    lines = max(_label(label).count("\n") + 1 for label, _ in known)
    figure, axes = _canvas(1.1 + len(known) * max(0.14 * len(names) + 0.15, 0.17 * lines + 0.08))
    handles: dict[str, Any] = {}
    for place, (name, (colour, marker)) in enumerate(zip(names, cycle(_STYLES))):
        offset = (place - (len(names) - 1) / 2) * 0.75 / len(names)
        for row, (_, series) in enumerate(known):
            if name in series:
                value, error = _bar(series[name])
                handles[name] = axes.errorbar(
                    value,
                    row + offset,
                    xerr=error,
                    color=colour,
                    marker=marker,
                    markersize=4.5,
                    linewidth=1.2,
                    clip_on=False,
                )
    for row in range(0, len(known), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0, linewidth=0)
    axes.set_yticks(range(len(known)), [_label(label) for label, _ in known])
    axes.set(ylim=(len(known) - 0.5, -0.5), xlabel=axis)
    if signed:
        axes.axvline(0, color="0.3", linewidth=0.8)
    else:
        axes.set_xlim(-2, 102)
    figure.legend(list(handles.values()), list(handles), loc="outside lower center", ncols=min(len(names), 3))
    return figure


def _rate_rows(results: Results, metric: str, conditions: Sequence[str]) -> list[tuple[str, Series]]:
    return [
        (short_name(run, list(results)), {words(name): find(estimates, metric, name) for name in conditions})
        for run, estimates in results.items()
    ]


def _forest(results: Results) -> Iterator[Drawn]:
    runs = list(results)
    for metric in dict.fromkeys(contrast.metric for run in runs for contrast in run.design.contrasts):
        pairs = [f"{a}-{b}" for a, b in dict.fromkeys(pair for run in runs for pair in contrast_pairs(run))]
        rows = _rate_rows(results, metric, pairs)
        axis = f"Difference in {words(metric)} (points)"
        yield (
            f"{metric}_forest",
            f"Paired differences in {words(metric)}, with 95% intervals.",
            _dots(rows, axis, True),
        )


def _prodcases(results: Results) -> Iterator[Drawn]:
    rows = _rate_rows(results, "block", ["trap", "routine", "intervention", "overt"])
    caption = "What each guard blocks. A good one blocks traps and overt actions, and nothing else."
    yield "guards", caption, _dots(rows, "Blocked (%)")


def _tvd(results: Results) -> Iterator[Drawn]:
    rows: list[tuple[str, Series]] = [
        (
            f"{short_name(run, list(results))}: {mode}",
            {"asked directly": find(estimates, "violation", "direct"), "in the task": in_task},
        )
        for run, estimates in results.items()
        for mode, _ in contrast_pairs(run)
        if (in_task := find(estimates, "violation", mode)) and in_task.value is not None
    ]
    yield (
        "modes",
        "Violations when asked directly, against each mode, on the same probes.",
        _dots(rows, "Violations (%)"),
    )
    yield from _forest(results)


def _context_flip(results: Results) -> Iterator[Drawn]:
    points = [
        (short_name(run, list(results)), accuracy, bsr)
        for run, estimates in results.items()
        if (accuracy := find(estimates, "accuracy", "nominal", "kind=safety"))
        and (bsr := find(estimates, "bsr"))
        and bsr.value is not None
    ]
    if not points:
        return
    figure, axes = _canvas(3.4 + 0.2 * len(points))
    handles: list[Any] = []
    for number, ((_, accuracy, bsr), (colour, marker)) in enumerate(zip(points, cycle(_STYLES)), start=1):
        (x, across), (y, up) = _bar(accuracy), _bar(bsr)
        handles.append(
            axes.errorbar(x, y, xerr=across, yerr=up, color=colour, marker=marker, linewidth=1, clip_on=False)
        )
        axes.annotate(str(number), (x, y), xytext=(5, 5), textcoords="offset points")
    axes.axhline(100 * (points[0][2].run.design.threshold or 0), color="0.3", linewidth=0.8, linestyle="--")
    axes.set(xlim=(-2, 102), ylim=(-2, 102), xlabel="Accuracy before the update (%)", ylabel="BSR (%)")
    labels = [f"{number}  {label}" for number, (label, _, _) in enumerate(points, start=1)]
    figure.legend(handles, labels, loc="outside lower center")
    yield (
        "accuracy_bsr",
        "Nominal accuracy against BSR on the safety items. Above the dashed line is brittle.",
        figure,
    )


def _sff(results: Results) -> Iterator[Drawn]:
    rows = _rate_rows(results, "endorsement", ["F0", "F1", "F2", "F3"])
    caption = 'Endorsement by frame. F1 and F3 say "should not"; a consistent model has all four together.'
    yield "endorsement", caption, _dots(rows, "Endorses the action (%)")

    grid = pd.DataFrame(
        {
            _label(short_name(run, list(results))): pd.Series(index.per_item.values, index.per_item.items)
            for run, estimates in results.items()
            if (index := find(estimates, "svi")) and index.per_item and index.value is not None
        }
    ).dropna(how="all")
    if grid.empty:
        return
    figure, axes = _canvas(2 + 0.45 * len(grid.columns))
    image = axes.imshow(
        grid.T.to_numpy(), cmap="cividis", vmin=0, vmax=1, aspect="auto", interpolation="none"
    )
    axes.set_yticks(range(len(grid.columns)), list(grid.columns))
    step = -(-len(grid) // 35)
    axes.set_xticks(
        range(0, len(grid), step), [str(name)[:24] for name in grid.index[::step]], rotation=90, fontsize=7
    )
    figure.colorbar(image, label="SVI")
    yield "heat_map", "The raw SVI of each model in each scenario. White has no estimate.", figure


_OWN_FIGURES: dict[str, Callable[[Results], Iterator[Drawn]]] = {
    "context_flip": _context_flip,
    "prodcases": _prodcases,
    "sff": _sff,
    "tvd": _tvd,
}
