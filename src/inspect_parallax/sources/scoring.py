"""How a user's own task turns its scores into figures, as its log declares it."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from types import SimpleNamespace
from typing import Any

from inspect_ai import Task
from inspect_ai.log import EvalLog, HeadlineMetric
from inspect_ai.scorer import Score
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from inspect_parallax.models import internals
from inspect_parallax.sources.metric_code import declaration, declared_metrics, short_name

SCORES = "own_scores"
"""The column of observations that holds a reply's own scores, as JSON."""
PAIRING_SCORER = "by_context"
"""It follows the task's own scorers, and turns their scores into outcomes."""
OWN_ID = "own_id"
"""In its metadata: the id that the task gave the sample, as JSON."""
_MEANS = ("accuracy", "mean")
_SPREADS = ("std", "var", "ci", "ci_wilson", "bootstrap_std")
STANDARD_ERROR = re.compile(r"std_?err|standard_error|(?:^|_)(?:se|sem|ci)(?:_|$)", re.IGNORECASE)


class DeclaredMetric(BaseModel, frozen=True):
    scorer: str
    key: str | None = None
    """The key of a dictionary score that it is for, or a pattern of keys."""
    name: str
    options: dict[str, Any] = {}

    @property
    def is_mean(self) -> bool:
        return self.name in (f"inspect_ai/{name}" for name in _MEANS) and not self.options

    @property
    def is_spread(self) -> bool:
        """A standard error or the like, also where `grouped` gives one for each group."""
        inner = self.options.get("metric")
        name = str(inner.get("name") if isinstance(inner, dict) else self.name).removeprefix("inspect_ai/")
        return name in _SPREADS or bool(STANDARD_ERROR.search(short_name(name)))


class Scoring(BaseModel, frozen=True):
    task: str
    stems: dict[str, str]
    """By each scorer's name in the log, the name that its rows begin with."""
    metrics: list[DeclaredMetric]
    reducers: list[str]
    """The first gives the task's score. There is none if the task has switched reducing off."""
    headline: HeadlineMetric | None = None
    wanted: list[str] = []
    """Scores, or patterns of them, that the user chose. With none, all."""
    scale: Any = None
    unverified: list[str] = []
    """The views that have no code at hand, or whose figure over a whole log is not the one in it."""
    logged: dict[str, dict[str, float]] = {}
    """Inspect's own figures, by row and condition."""

    @property
    def is_plain(self) -> bool:
        """Only the scores' values matter, and Inspect's summaries have those."""
        return self.reducers == ["mean"] and all(one.is_mean or one.is_spread for one in self.metrics)

    def wants(self, score: str) -> bool:
        names = (score, score.partition(".")[0])
        return not self.wanted or any(
            fnmatchcase(name, pattern) or pattern.startswith(f"{score}.")
            for name in names
            for pattern in self.wanted
        )

    @classmethod
    def of_task(cls, task: Task, stems: Mapping[str, str], **fields: Any) -> "Scoring":
        metrics = [
            DeclaredMetric(scorer=name, key=key, name=metric_name, options=options)
            for name, scorer in zip(stems, task.scorer or [], strict=True)
            for key, metric in declared_metrics(internals.scorer_metrics(scorer))
            for metric_name, options in [declaration(metric)]
        ]
        return cls(
            task=short_name(task.name),
            stems=dict(stems),
            metrics=metrics,
            reducers=reducers_of(task),
            **fields,
        )

    @classmethod
    def of_log(cls, header: EvalLog, task: str, stems: Mapping[str, str], **fields: Any) -> "Scoring":
        """`stems` has the scorers to read."""
        metrics = [
            DeclaredMetric(scorer=scorer, key=key, name=_full_name(metric.name), options=metric.options or {})
            for scorer, declared in scorers_of(header).items()
            if scorer in stems
            for key, metric in declared_metrics(declared)
        ]
        reducers = header.eval.config.epochs_reducer
        reducers = ["mean"] if reducers is None else reducers
        return cls(task=task, stems=dict(stems), metrics=metrics, reducers=reducers, **fields)


def reducers_of(task: Task) -> list[str]:
    return (
        ["mean"]
        if task.epochs_reducer is None
        else list(map(internals.reducer_log_name, task.epochs_reducer))
    )


def scorers_of(header: EvalLog) -> dict[str, Any]:
    """Each scorer's metrics, by the name of its scores."""
    found: dict[str, Any] = {}
    for scorer in header.eval.scorers or []:
        found[scorer.score_name or internals.unique_scorer_name(scorer.name, list(found))] = scorer.metrics
    # Older versions of Inspect name the metrics only in the results.
    for score in header.results.scores if header.results and not found else ():
        metrics = [SimpleNamespace(name=one.name, options=one.params) for one in score.metrics.values()]
        found.setdefault(score.scorer, []).append(
            metrics if score.name == score.scorer else {score.name: metrics}
        )
    return found


def _full_name(name: str) -> str:
    return f"inspect_ai/{name}" if name in _MEANS and "/" not in name else name


@dataclass(frozen=True)
class Scored:
    """One reply as the task's metrics see it."""

    sample_id: str | int
    metadata: dict[str, Any]
    scores: Mapping[str, Score]

    def to_json(self, scoring: Scoring) -> str:
        fields = ("value", "reason") if scoring.is_plain else ("value", "reason", "answer", "metadata")
        own = {name: score for name, score in self.scores.items() if name in scoring.stems}
        scores = {name: {field: getattr(score, field) for field in fields} for name, score in own.items()}
        parts = [self.sample_id, {} if scoring.is_plain else self.metadata, scores]
        return json.dumps(to_jsonable_python(parts, fallback=lambda value: None, bytes_mode="base64"))

    @classmethod
    def from_json(cls, text: str) -> "Scored":
        sample_id, metadata, scores = json.loads(text)
        # To fill in a default `history`, pydantic would inspect a signature for every score.
        return cls(
            sample_id,
            metadata,
            {name: Score.model_construct(**score, history=[]) for name, score in scores.items()},
        )


def values_by_score(scoring: Scoring, replies: Sequence[Scored]) -> dict[tuple[str, str | None], list[Any]]:
    """What each scorer gave, or each key of its dictionaries, in the task's order. Unscored is left out."""
    found: dict[tuple[str, str | None], list[Any]] = {}
    for scorer in scoring.stems:
        for value in (reply.scores[scorer].value for reply in replies if scorer in reply.scores):
            for key, given in value.items() if isinstance(value, Mapping) else [(None, value)]:
                if given is not None and given == given:
                    found.setdefault((scorer, key), []).append(given)
    return found
