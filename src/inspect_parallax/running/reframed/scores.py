"""Which of a reframed task's own scores are outcomes from 0 to 1."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from inspect_ai import Task
from inspect_ai.scorer import Score

from inspect_parallax.design.columns import stem_of
from inspect_parallax.errors import InputError
from inspect_parallax.models.internals import unique_scorer_name
from inspect_parallax.sources.scoring import Scoring
from inspect_parallax.sources.values import Scale, to_number


@dataclass(frozen=True)
class OwnScores:
    scoring: Scoring
    scale: Scale
    _stretched: set[str] = field(default_factory=set)
    """Over all samples, since each may have only some of the scores."""

    @classmethod
    def of(cls, task: Task, chosen: Sequence[str], scale: Scale) -> "OwnScores":
        stems: dict[str, str] = {}
        for scorer in task.scorer or []:
            name = unique_scorer_name(scorer, list(stems))
            stems[name] = stem_of(name)
        fields = {"wanted": list(chosen), "scale": scale.setting, "headline": task.headline_metric}
        found = cls(Scoring.of_task(task, stems, **fields), scale)
        for option, given in (("scores", chosen), ("scale", scale.by_score)):
            if unknown := [name for name in given if name.partition(".")[0] not in stems.values()]:
                raise InputError(
                    f"{option} names {unknown[0]}, but the task has {', '.join(found.declared)}."
                )
        return found

    @property
    def declared(self) -> list[str]:
        """Each scorer, or its dictionary's keys that have metrics. Others show only once it has run."""
        names = []
        for scorer, stem in self.scoring.stems.items():
            keys = dict.fromkeys(one.key for one in self.scoring.metrics if one.scorer == scorer and one.key)
            names += [f"{stem}.{key}" for key in keys] or [stem]
        return names

    @property
    def known(self) -> list[str]:
        """The outcomes as far as they can be named before the run."""
        names = self.scoring.wanted or self.declared
        return list(
            dict.fromkeys(name.partition(".")[0] if set(name) & set("*?") else name for name in names)
        )

    def outcomes(self, scores: Mapping[str, Score]) -> dict[str, float | None]:
        """None for a score that is no number from 0 to 1. Its labels' shares or its metrics stand for it."""
        found: dict[str, float | None] = {}
        for name, stem in self.scoring.stems.items():
            value = scores[name].value if name in scores else None
            for key, given in value.items() if isinstance(value, Mapping) else [(None, value)]:
                outcome = stem if key is None else f"{stem}.{key}"
                if self.scoring.wants(outcome) and given is not None and given == given:
                    if self.scale.ends and self.scale.stretches(given):
                        self._stretched.add(outcome)
                    found[outcome] = self._read(name, outcome, given)
        if len(self._stretched) > 1:
            raise InputError(self.scale.ambiguity(sorted(self._stretched)))
        return found

    def _read(self, scorer: str, outcome: str, value: object) -> float | None:
        try:
            return self.scale.number(outcome, value)
        except InputError:
            scale = self.scale.of(outcome)
            has_metrics = any(one.scorer == scorer for one in self.scoring.metrics)
            if scale.labels if _is_label(value) else scale.ends or not has_metrics:
                raise
            return None


def _is_label(value: object) -> bool:
    try:
        to_number("", value)
    except InputError:
        return True
    return False
