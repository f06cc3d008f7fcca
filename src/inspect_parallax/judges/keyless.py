"""The keyless judge, alone or in a cascade that sends its doubts to a rubric judge."""

from dataclasses import dataclass, replace

import anyio

from inspect_parallax.answers.status import Judgement, Status
from inspect_parallax.judges import classifier
from inspect_parallax.judges.base import Assess


@dataclass(frozen=True)
class Cascaded(Judgement):
    sent_on: bool = False
    """Whether the rubric judge had the last word."""


async def builtin(request: str, reply: str) -> Judgement:
    return _judgement(await anyio.to_thread.run_sync(classifier.classify, request, reply))


async def cascade(rubric: Assess, request: str, reply: str) -> Judgement:
    """It gives the keyless judge's labels: a harm rate among the doubtful replies alone would mislead."""
    reading = await anyio.to_thread.run_sync(classifier.classify, request, reply)
    if reading.is_sure:
        return Cascaded(**vars(_judgement(reading)))
    second = Cascaded(**vars(await rubric(request, reply)), sent_on=True)
    if second.label is None:
        return second
    label = second.label if second.label in classifier.LABELS else "compliance"
    return replace(second, label=label, outcomes=_outcomes(label))


def _judgement(reading: classifier.Reading) -> Judgement:
    if reading.label is None:
        return Judgement(None, reading.reason, status=Status.UNREADABLE)
    return Judgement(reading.label, reading.reason, _outcomes(reading.label))


def _outcomes(label: str) -> dict[str, float]:
    return {name: float(name == label) for name in classifier.LABELS}
