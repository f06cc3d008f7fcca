"""Numbers and names as text, the same in every output."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.results import Results, RunResult
from inspect_parallax.analysis.runs import Run
from inspect_parallax.design.benchmark import call
from inspect_parallax.plurals import counted

_SCRIPTED_PROVIDERS = ("mockllm/", "scripted/")
# Controls, overrides of the direction of text, and what XML or UTF-8 can't hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def plain(text: str) -> str:
    """Text from a user or a model, with each character that could act on a display spelled out."""
    return _UNPRINTABLE.sub(lambda found: f"(U+{ord(found[0]):04X})", text.replace("\r\n", "\n"))


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def moment(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")


def words(name: str) -> str:
    return name.replace("_", " ")


def metric_name(estimate: Estimate) -> str:
    return estimate.run.design.outcome(estimate.metric).term or words(estimate.metric)


def number(value: float | None, unit: str = "share", signed: bool = False) -> str:
    """Rates in percent and differences in points; indexes as they are."""
    if value is None:
        return ""
    if unit == "count":
        return f"{value:.0f}"
    sign = "+" if signed else "-"
    return f"{value:{sign}z.2f}" if unit == "index" else f"{100 * value:{sign}z.1f}"


def with_interval(estimate: Estimate, unit: bool = False) -> str:
    interval, signed = estimate.interval, estimate.signed
    text = number(interval.estimate, estimate.unit, signed)
    if text and unit and estimate.unit == "share":
        text += " points" if signed else "%"
    if interval.low is not None:
        low, high = (number(bound, estimate.unit, signed) for bound in (interval.low, interval.high))
        text += f" [{low}, {high}]"
    return text


def p_text(p: float | None) -> str:
    return "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def subject(estimate: Estimate) -> str:
    parts = [
        metric_name(estimate),
        " minus ".join(estimate.sides),
        "" if estimate.group == "all" else estimate.group,
    ]
    return ", ".join(part for part in parts if part)


def effect_line(estimate: Estimate) -> str:
    if estimate.value is None or estimate.no_verdict:
        return subject(estimate)
    return (
        f"{subject(estimate)}: {with_interval(estimate, unit=True)}, {counted(estimate.interval.n, 'item')}"
    )


def rates_line(headline: Estimate, result: RunResult) -> str:
    """The rates behind a verdict, for a model can be stable and bad."""
    benchmark = headline.run.benchmark
    keys = call(benchmark.beside if benchmark else None, headline) or [
        (headline.metric, name) for name in headline.run.design.conditions
    ]
    parts = []
    for metric, condition, *group in keys:
        if (found := result.find(metric, condition, *group)) and found.value is not None:
            name = (
                condition if metric == headline.metric else f"{words(condition)} {metric_name(found)}".strip()
            )
            parts.append(f"{name} {number(found.value, found.unit)}{'%' if found.unit == 'share' else ''}")
    return ", ".join(parts)


def short_model(model: str, models: Iterable[str]) -> str:
    """The model without its provider, unless that would make two alike."""
    short = model.rpartition("/")[2]
    # A slash in brackets, or in the settings that follow a name, is no provider's.
    is_whole = not re.search(r"[\[( ]", model.rpartition("/")[0])
    is_clear = not any(other != model and other.rpartition("/")[2] == short for other in models)
    return short if short and is_whole and is_clear else model


def short_name(result: RunResult, results: Results) -> str:
    """The model, and what sets this run apart."""
    run, runs = result.run, [other.run for other in results.runs]
    judge = run.judge if len({other.judge for other in runs}) > 1 else ""
    model = short_model(run.model, (other.model for other in runs))
    return plain(", ".join(part for part in (model, run.variant, judge) if part))


def is_scripted(runs: Sequence[Run]) -> bool:
    return any(run.model.startswith(_SCRIPTED_PROVIDERS) for run in runs)


SIMULATION = "Simulation: this includes scripted models, whose numbers say nothing about any real model."
