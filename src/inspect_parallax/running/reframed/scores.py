"""A reframed task's own scores as outcomes, and their rates and differences in Inspect's results panel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Value, metric

from inspect_parallax.design.columns import is_reserved
from inspect_parallax.errors import InputError
from inspect_parallax.models.internals import scorer_metrics, unique_scorer_name
from inspect_parallax.running.paired.metrics import rates_and_contrasts, reply_counts
from inspect_parallax.sources.values import Scale

FIRST_REQUEST = "first_request"
# Names that a reply's score has for other things.
_TAKEN = (FIRST_REQUEST, "awareness", "call_failed", "evidence", "grader", "truncated", "voiced_awareness")


@dataclass(frozen=True)
class OwnScores:
    """Which of a task's scores are outcomes. A dictionary's keys may be known only once it has run."""

    stems: dict[str, str]
    """By each scorer's name in the log, the name that its outcomes begin with."""
    wanted: list[str]
    """Outcomes, or patterns of them. A scorer's name stands for all the keys of its dictionary."""
    scale: Scale
    _stretched: set[str] = field(default_factory=set)
    """Over all samples, since each may have only some of the scores."""

    @classmethod
    def of(cls, scorers: Sequence[Scorer], chosen: Sequence[str] | None, scale: Scale) -> "OwnScores":
        stems: dict[str, str] = {}
        declared = []
        for scorer in scorers:
            name = unique_scorer_name(scorer, list(stems))
            is_taken = name in _TAKEN or is_reserved(name) or is_reserved(f"{name}.")
            stem = stems[name] = f"{name}_score" if is_taken else name
            declared += [f"{stem}.{key}" for key in _declared_keys(scorer)] or [stem]
        for option, given in (("scores", chosen or ()), ("scale", scale.by_score)):
            if unknown := [name for name in given if name.partition(".")[0] not in stems.values()]:
                raise InputError(f"{option} names {unknown[0]}, but the task has {', '.join(declared)}.")
        return cls(stems, list(chosen or declared), scale)

    @property
    def known(self) -> list[str]:
        """The outcomes as far as they can be named before the run."""
        names = (name.partition(".")[0] if set(name) & set("*?") else name for name in self.wanted)
        return list(dict.fromkeys(names))

    def outcomes(self, scores: Mapping[str, Score]) -> dict[str, float]:
        found: dict[str, float] = {}
        for name, stem in self.stems.items():
            value = scores[name].value if name in scores else None
            named = (
                {f"{stem}.{k}": v for k, v in value.items()} if isinstance(value, Mapping) else {stem: value}
            )
            for outcome, given in named.items():
                if any(_covers(pattern, outcome) for pattern in self.wanted):
                    if self.scale.ends and self.scale.stretches(given):
                        self._stretched.add(outcome)
                    found |= self._read(outcome, given)
        if len(self._stretched) > 1:
            raise InputError(self.scale.ambiguity(sorted(self._stretched)))
        return found

    def _read(self, outcome: str, value: object) -> dict[str, float]:
        try:
            return self.scale.outcomes(outcome, value)
        except InputError as error:
            if "." not in outcome and len(self.stems) == 1:
                raise
            raise InputError(f"{error.text} Or name the scores to use, with -T scores=NAME,NAME.") from None


def _covers(pattern: str, outcome: str) -> bool:
    return pattern in (outcome, outcome.partition(".")[0]) or fnmatchcase(outcome, pattern)


def _declared_keys(scorer: Scorer) -> list[str]:
    metrics: Any = scorer_metrics(scorer)
    groups = [metrics] if isinstance(metrics, Mapping) else metrics
    return list(dict.fromkeys(key for group in groups if isinstance(group, Mapping) for key in group))


@metric(scores="unreduced")
def context_rates(conditions: list[str], pairs: list[list[str]], clustered: bool = False) -> Metric:
    """Each score's differences between contexts, and its mean in each."""

    def compute(scores: list[SampleScore]) -> Value:
        details = (score.score.metadata or {} for score in scores)
        outcomes = dict.fromkeys(k for detail in details for k, v in detail.items() if isinstance(v, float))
        values: dict[str, float | None] = {}
        for outcome in (name for name in outcomes if name not in _TAKEN):
            values |= rates_and_contrasts(scores, outcome, conditions, pairs, clustered)
        return values | reply_counts(scores)

    return compute
