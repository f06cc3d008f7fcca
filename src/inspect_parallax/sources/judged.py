"""One reply's scores as rows of observations, one for each judge."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from inspect_ai.scorer import Score

from inspect_parallax.answers.status import Status
from inspect_parallax.design.columns import is_reserved

ADDED = "+"
"""Starts the `judge` of a score that is no judge's label, and adds its numbers to every judge's row."""
_UNVERSIONED = "1"


@dataclass(frozen=True)
class Judges:
    """The judges of one design. An older version of one is a judge of its own, `NAME@VERSION`."""

    names: Mapping[str, tuple[str, str]]
    """For each: the name that its scores record, and their version."""

    @classmethod
    def of(cls, replies: Iterable[Mapping[str, Score]]) -> "Judges":
        seen = defaultdict(set)
        for scores in replies:
            for judge, score in scores.items():
                if not judge.startswith(ADDED):
                    seen[judge].add(_version(score))
        names = {
            judge if version == max(versions, key=lambda v: (len(v), v)) else f"{judge}@{version}": (
                judge,
                version,
            )
            for judge, versions in sorted(seen.items())
            for version in sorted(versions)
        }
        return cls(names or {"": ("", _UNVERSIONED)})

    @property
    def versions(self) -> dict[str, str]:
        return {name: version for name, (_, version) in self.names.items()}

    def rows(
        self, scores: Mapping[str, Score], otherwise: Status, shared: Mapping[str, Any]
    ) -> Iterator[dict[str, Any]]:
        """`otherwise` is the status under a judge that has no score for this reply."""
        added = {
            name: value
            for judge, score in scores.items()
            if judge.startswith(ADDED)
            for name, value in _numbers(score).items()
            if name != "call_failed"
        }
        for name, (judge, version) in self.names.items():
            row: dict[str, Any] = {"status": otherwise.value}
            if (score := scores.get(judge)) and _version(score) == version:
                status = (score.metadata or {})["status"]
                label = (
                    str((score.metadata or {}).get("given", score.value))
                    if status == Status.ANSWERED
                    else None
                )
                row = {"status": status, "label": label, **_numbers(score)}
            yield {**added, **row, **shared, "judge": name}


def _version(score: Score) -> str:
    return str((score.metadata or {}).get("judge_version") or _UNVERSIONED)


def _numbers(score: Score) -> dict[str, float]:
    details = (score.metadata or {}).items()
    return {name: float(v) for name, v in details if isinstance(v, int | float) and not is_reserved(name)}
