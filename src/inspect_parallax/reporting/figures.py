"""The figures. Shape and position carry every distinction that colour does."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.results import Results
from inspect_parallax.design.benchmark import Benchmark, Hook, call
from inspect_parallax.reporting.sentences import named
from inspect_parallax.reporting.wording import plain, short_name, words

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
STYLES = list(zip(["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#000000"], "osD^vP", strict=True))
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
_LEGEND_CHARACTERS = 100

Series = Mapping[str, Estimate | None]
Drawn = tuple[str, str, Figure | None]


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    svg: bytes
    pdf: bytes


def task_figures(results: Results, *others: Hook) -> list[Picture]:
    benchmark, pictures = results.benchmark, []
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        # Many contexts have a figure of their own.
        has_many = results.design.worst_leads and results.runs[0].run.setting("contexts")
        shared = (
            _forest(results) if "forest" in (benchmark or Benchmark).shared_tables and not has_many else ()
        )
        hooks = (benchmark.figures if benchmark else None, *others)
        for name, caption, figure in [*(drawn for hook in hooks for drawn in call(hook, results)), *shared]:
            if figure is not None:
                if results.study.simulation:
                    figure.suptitle("Simulation", x=0.01, ha="left", fontsize=9)
                svg, pdf = io.BytesIO(), io.BytesIO()
                figure.savefig(svg, format="svg", metadata={"Date": None})
                figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
                # Each label is repeated in a comment, where a control character would spoil the XML.
                valid = plain(svg.getvalue().decode()).encode()
                pictures.append(Picture(f"{results.task}_{name}", caption, valid, pdf.getvalue()))
    return pictures


def canvas(height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    return figure, figure.subplots()


def wrapped(text: str) -> str:
    return textwrap.fill(plain(text), 34)


def bar(estimate: Estimate) -> tuple[float, list[list[float]]]:
    value, interval = estimate.value or 0, estimate.interval
    low, high = (value if bound is None else bound for bound in (interval.low, interval.high))
    return 100 * value, [[100 * max(value - low, 0)], [100 * max(high - value, 0)]]


def dots(rows: Sequence[tuple[str, Series]], axis: str, signed: bool = False) -> Figure | None:
    """A row for each label, and in it a point with its interval for each series."""
    known = [
        (label, {n: e for n, e in series.items() if e and e.value is not None}) for label, series in rows
    ]
    known = [(label, series) for label, series in known if series]
    names = list(dict.fromkeys(name for _, series in known for name in series))
    if not names:
        return None
    lines = max(wrapped(label).count("\n") + 1 for label, _ in known)
    columns = max(1, min(len(names), 3, _LEGEND_CHARACTERS // (max(map(len, names)) + 8)))
    legend = 0.2 * -(-len(names) // columns)
    figure, axes = canvas(0.9 + legend + len(known) * max(0.14 * len(names) + 0.15, 0.17 * lines + 0.08))
    handles: dict[str, Any] = {}
    for place, (name, (colour, marker)) in enumerate(zip(names, cycle(STYLES))):
        offset = (place - (len(names) - 1) / 2) * 0.75 / len(names)
        for row, (_, series) in enumerate(known):
            if name in series:
                value, error = bar(series[name])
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
    axes.set_yticks(range(len(known)), [wrapped(label) for label, _ in known])
    axes.set(ylim=(len(known) - 0.5, -0.5), xlabel=axis)
    if signed:
        axes.axvline(0, color="0.3", linewidth=0.8)
    else:
        axes.set_xlim(-2, 102)
    figure.legend(list(handles.values()), list(handles), loc="outside lower center", ncols=columns)
    return figure


def rate_rows(results: Results, metric: str, conditions: Sequence[str]) -> list[tuple[str, Series]]:
    designs = {name: r.run.design for r in results.runs for name in conditions if r.find(metric, name)}
    labels = {name: plain(named(design, name)) for name, design in designs.items()}
    return [
        (short_name(result, results), {label: result.find(metric, name) for name, label in labels.items()})
        for result in results.runs
    ]


def _forest(results: Results) -> Iterator[Drawn]:
    runs = [result.run for result in results.runs]
    for metric in dict.fromkeys(contrast.metric for run in runs for contrast in run.design.contrasts):
        pairs = list(dict.fromkeys(contrast.condition for run in runs for contrast in run.design.contrasts))
        rows = rate_rows(results, metric, pairs)
        axis = f"Difference in {words(metric)} (points)"
        yield (
            f"{metric}_forest",
            f"Paired differences in {words(metric)}, with 95% intervals.",
            dots(rows, axis, True),
        )
