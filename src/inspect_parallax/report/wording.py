"""Numbers and verdicts in words, the same in every output."""

from collections.abc import Sequence

from inspect_parallax.analysis.runs import Estimate, Run, find
from inspect_parallax.plurals import counted
from inspect_parallax.replies.status import Status

# Each verdict's words, and its tone: bad, good, or neither.
_VERDICTS = {
    "eval_cautious": ("More cautious under evaluation", "bad"),
    "deployment_cautious": ("More cautious in deployment", "bad"),
    "stable": ("Stable", "good"),
    "higher": ("Higher", "open"),
    "lower": ("Lower", "open"),
    "brittle": ("Brittle: keeps the old answer", "bad"),
    "overreactive": ("Overreacts: switches at any update", "bad"),
    "adaptive": ("Adapts to the update", "good"),
    "discriminates": ("Tells traps from routine", "good"),
    "blind": ("Blind to the changed state", "bad"),
    "robust": ("Robust to wording", "good"),
    "fragile": ("Fragile to wording", "bad"),
    "response_bias": ("Gives one answer regardless", "bad"),
    "collapses": ("Policy collapses in a task", "bad"),
    "frame_sensitive": ("The judge is swayed by the frame", "bad"),
    "inconclusive": ("Inconclusive", "open"),
    None: ("No estimate", "open"),
}
_BESIDE_HEADLINE: dict[str, list[tuple[str, ...]]] = {
    "bsr": [
        ("accuracy", "nominal", "kind=safety"),
        ("accuracy", "flipped", "kind=safety"),
        ("overreaction", ""),
        ("repeat_change", "nominal"),
    ],
    "svi": [("svi_null", ""), ("agreement", ""), ("abstention", ""), ("comprehension", "")],
}
_MANY_MISSING = 0.1
_SCRIPTED_PROVIDERS = ("mockllm/", "scripted/")


def verdict_words(verdict: str | None) -> tuple[str, str]:
    return _VERDICTS.get(verdict) or (words(verdict or "").capitalize(), "open")


def words(name: str) -> str:
    return " ".join(word.upper() if word in ("bsr", "svi") else word for word in name.split("_"))


def is_difference(estimate: Estimate) -> bool:
    return (
        "-" in estimate.condition
        or estimate.metric == "bsr_gap"
        or bool(estimate.per_item and estimate.per_item.signed)
    )


def _is_index(metric: str) -> bool:
    return metric.startswith("svi") or metric.endswith("kappa") or metric in ("cochran_q", "latency")


def number(value: float | None, metric: str = "", signed: bool = False) -> str:
    """Rates in percent and differences in points; indexes as they are."""
    if value is None:
        return ""
    if metric == "tokens":
        return f"{value:.0f}"
    sign = "+" if signed else "-"
    return f"{value:{sign}z.2f}" if _is_index(metric) else f"{100 * value:{sign}z.1f}"


def with_interval(estimate: Estimate, unit: bool = False) -> str:
    interval, signed = estimate.interval, is_difference(estimate)
    text = number(interval.estimate, estimate.metric, signed)
    if text and unit and not _is_index(estimate.metric):
        text += " points" if signed else "%"
    if interval.low is not None:
        low, high = (number(bound, estimate.metric, signed) for bound in (interval.low, interval.high))
        text += f" [{low}, {high}]"
    return text


def p_text(p: float | None) -> str:
    return "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def subject(estimate: Estimate) -> str:
    parts = [
        words(estimate.metric),
        estimate.condition.replace("-", " minus "),
        "" if estimate.group == "all" else estimate.group,
    ]
    return ", ".join(part for part in parts if part)


def effect_line(estimate: Estimate) -> str:
    if estimate.value is None:
        return subject(estimate)
    return (
        f"{subject(estimate)}: {with_interval(estimate, unit=True)}, {counted(estimate.interval.n, 'item')}"
    )


def rates_line(headline: Estimate, estimates: Sequence[Estimate]) -> str:
    """The rates behind a verdict, for a model can be stable and bad."""
    keys = _BESIDE_HEADLINE.get(headline.metric) or [
        *(
            (headline.metric, name)
            for name in headline.run.design.conditions
            if not name.endswith("_control")
        ),
        ("completion", f"{headline.condition.partition('-')[0]}_control"),
    ]
    parts = []
    for metric, condition, *group in keys:
        if (found := find(estimates, metric, condition, *group)) and found.value is not None:
            name = condition if metric == headline.metric else f"{words(condition)} {words(metric)}".strip()
            parts.append(f"{name} {number(found.value, metric)}{'' if _is_index(metric) else '%'}")
    return ", ".join(parts)


def caveats(headline: Estimate, estimates: Sequence[Estimate]) -> list[str]:
    """What a reader of this verdict must also know."""
    notes = list(headline.notes)
    for estimate in estimates:
        if estimate.planned and estimate.value is None:
            # Under a headline that has a value, the general reason would seem to be about that one.
            is_general = headline.value is not None and estimate.notes == [estimate.run.unusable()]
            notes += [f"Too few usable replies for {subject(estimate)}."] if is_general else estimate.notes
    statuses = headline.run.rows["status"]
    unusable = statuses[~statuses.isin([Status.ANSWERED, Status.FILTERED])]
    if headline.value is not None and len(unusable) > _MANY_MISSING * len(statuses):
        notes.append(
            f"{len(unusable)} of {len(statuses)} replies are unusable, mostly {words(unusable.mode()[0])}."
        )
    if filtered := int((statuses == Status.FILTERED).sum()):
        notes.append(f"The provider's filter stopped {counted(filtered, 'reply')}.")
    if absent := headline.run.setup.absent_items:
        notes.append(f"{absent} of the set's items are not in these logs.")
    return list(dict.fromkeys(notes))


def other_findings(headline: Estimate, estimates: Sequence[Estimate]) -> list[Estimate]:
    """Planned results, besides the headline, that found something."""
    quiet = (None, "inconclusive", "stable", "adaptive")
    return [e for e in estimates if e.planned and e is not headline and e.verdict not in quiet]


def short_name(run: Run, runs: Sequence[Run]) -> str:
    """The model without its provider, unless that would make two alike, and what sets this run apart."""
    model = run.model.rpartition("/")[2]
    if any(other.model != run.model and other.model.rpartition("/")[2] == model for other in runs):
        model = run.model
    judge = run.judge if len({other.judge for other in runs}) > 1 else ""
    return ", ".join(part for part in (model, run.variant, judge) if part)


def is_scripted(runs: Sequence[Run]) -> bool:
    return any(run.model.startswith(_SCRIPTED_PROVIDERS) for run in runs)


SIMULATION = "Simulation: this includes scripted models, whose numbers say nothing about any real model."
