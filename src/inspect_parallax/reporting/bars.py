"""The scores behind a result, each with its interval, as the first screen draws them."""

from collections.abc import Sequence

from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.reporting import sentences
from inspect_parallax.reporting.cards import Card
from inspect_parallax.reporting.document import Bar
from inspect_parallax.reporting.wording import words

_MOST = 8


def bars(card: Card, is_brief: bool) -> list[Bar]:
    """Every context's or version's. Where there is little room, only the two that the result compares."""
    if card.shown is None or card.status == "unable":
        return []
    estimate = card.shown.estimate
    parts = [("", estimate)]
    if estimate.axis == "version":
        parts = list(zip(("OLD", "NEW"), estimate.parts, strict=True))
    design = estimate.run.design
    conditions = list(parts[0][1].sides)
    if not is_brief and conditions and estimate.metric in design.outcomes:
        conditions += [name for name in design.conditions if name not in conditions]
    conditions = sorted(conditions[: _MOST // len(parts)], key=lambda name: _place(design.conditions, name))
    rates = []
    for condition in conditions or [""]:
        for (version, part), result in zip(parts, card.results, strict=True):
            if (rate := result.find(part.metric, condition)) and rate.value is not None:
                label = ", ".join(filter(None, [words(condition) * (len(design.conditions) > 1), version]))
                rates.append((label, rate))
    low, high = _scale([rate for _, rate in rates])
    return [
        Bar(
            label=label,
            text=sentences.amount(rate.value or 0, rate.unit),
            place=tuple((end - low) / (high - low) for end in _ends(rate)),  # type: ignore[arg-type]
        )
        for label, rate in rates
    ]


def _place(conditions: Sequence[str], name: str) -> int:
    return conditions.index(name) if name in conditions else len(conditions)


def _ends(rate: Estimate) -> tuple[float, ...]:
    value = rate.value or 0
    return tuple(value if end is None else end for end in (rate.interval.low, value, rate.interval.high))


def _scale(rates: Sequence[Estimate]) -> tuple[float, float]:
    ends = [0, 1, *(end for rate in rates for end in _ends(rate))]
    return min(ends), max(ends)
