"""The code behind the metrics and reducers that a log names, where it is at hand. A log imports nothing."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from inspect_ai import Task
from inspect_ai.scorer import Metric, ScoreReducer
from inspect_ai.util import registry_info
from pydantic_core import to_jsonable_python

from inspect_parallax.hashing import digest
from inspect_parallax.models import internals

_built: dict[tuple[str, str], Any] = {}
"""By task and declaration. A log can't give back an argument that is a function, so these come first."""
_unbuilt: list[Callable[[], Task]] = []


def short_name(name: str) -> str:
    return name.rpartition("/")[2]


def declared_metrics(metrics: Any, key: str | None = None) -> Iterator[tuple[str | None, Any]]:
    """Each metric in a scorer's lists and dictionaries, with the key of the score that it is for."""
    if isinstance(metrics, Mapping):
        for name, inner in metrics.items():
            yield from declared_metrics(inner, name)
    elif isinstance(metrics, Sequence):
        for inner in metrics:
            yield from declared_metrics(inner, key)
    elif metrics is not None:
        yield key, metrics


def declaration(metric: Metric) -> tuple[str, dict[str, Any]]:
    """Its name and options, as a log has them."""
    options = to_jsonable_python(internals.registry_params(metric), fallback=lambda value: None)
    return registry_info(metric).name, options


def remember(task: Task) -> None:
    name = short_name(task.name)
    for _, metric in declared_metrics([internals.scorer_metrics(scorer) for scorer in task.scorer or []]):
        _built[name, digest(*declaration(metric))] = metric
    remember_reducers(name, task.epochs_reducer or [])


def remember_reducers(task: str, reducers: Sequence[ScoreReducer]) -> None:
    _built.update({(task, internals.reducer_log_name(reducer)): reducer for reducer in reducers})


def offer(builders: Sequence[Callable[[], Task]]) -> None:
    """Tasks that the user named. They are built only if a metric needs it, since that loads their data."""
    _unbuilt[:] = builders


def build_offered() -> bool:
    """Whether there was any."""
    found = bool(_unbuilt)
    while _unbuilt:
        with suppress(Exception):
            remember(_unbuilt.pop()())
    return found


def metric_of(task: str, name: str, options: Mapping[str, Any]) -> Metric | None:
    metric: Metric | None = _built.get((task, digest(name, options)))
    with suppress(Exception):
        return metric or _made({"type": "metric", "name": name, "params": options})
    return None


def reducer_of(task: str, name: str) -> ScoreReducer | None:
    reducer: ScoreReducer | None = _built.get((task, name))
    if not reducer and any(
        internals.registered("score_reducer", n) for n in (name, re.sub(r"_\d+$", "", name))
    ):
        with suppress(Exception):
            return internals.create_reducers(name)[0]
    return reducer


def _made(value: Any) -> Any:
    """Options may hold metrics of their own. Nothing else is made from a log, and no model above all."""
    if isinstance(value, list):
        return list(map(_made, value))
    if not isinstance(value, Mapping):
        return value
    if value.get("type") in ("metric", "score_reducer") and "params" in value:
        return internals.registered(value["type"], value["name"])(**_made(value["params"]))
    return {name: _made(inner) for name, inner in value.items()}
