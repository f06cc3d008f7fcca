"""Counting the calls to the tested models, across commands, and holding them to the cap."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem
from inspect_ai.event import Event, ModelEvent

from inspect_parallax.design.plan import CALLS_KEY, OUT_OF_CALLS
from inspect_parallax.errors import InputError
from inspect_parallax.models.adapting import before_request
from inspect_parallax.sources.files import Log
from inspect_parallax.sources.progress import calls_made


@dataclass
class Budget:
    """Counts the calls of one model's tasks where they leave for the provider, and lets none past the cap."""

    cap: float = float("inf")
    calls: int = 0
    tested: Collection[str] = ()
    """The models whose calls count. It goes by name, since a judge has its own instance of a model."""
    refused: int = 0

    @property
    def left(self) -> float:
        return self.cap - self.calls

    @contextmanager
    def counting(self, on_call: Callable[[], None] = lambda: None) -> Iterator[None]:
        def admit(model: str) -> None:
            if model not in self.tested:
                return
            if self.left <= 0:
                self.refused += 1
                raise InputError(OUT_OF_CALLS)
            self.calls += 1
            on_call()

        outer = before_request.set(admit)
        try:
            yield
        finally:
            before_request.reset(outer)


class CallCount:
    """One job's calls. A file beside its logs has the count too, for a killed run has not logged all."""

    def __init__(self, folder: str, logs: Sequence[Log]) -> None:
        system, path = url_to_fs(folder)
        # An object store would take a request of its own for every call.
        self._file = Path(path, ".calls") if isinstance(system, LocalFileSystem) else None
        self.calls, self.trials = calls_made(logs), logged_trials(logs)
        if self._file and logs:
            with suppress(OSError, ValueError):
                calls, trials = map(int, self._file.read_text().split())
                self.calls, self.trials = max(self.calls, calls), max(self.trials, trials)

    def add(self, calls: int = 1, trials: int = 0) -> None:
        self.calls += calls
        self.trials += trials
        if self._file and self._file.parent.is_dir():
            # One write of a fixed width over the old one, so that a kill can't leave the file empty.
            with open(os.open(self._file, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
                file.write(b"%12d %12d\n" % (self.calls, self.trials))


def logged_trials(logs: Sequence[Log]) -> int:
    # A rejudged copy has the same id.
    specs = {log.header.eval.eval_id: log.header.eval for log in logs}
    return sum((spec.metadata or {}).get(CALLS_KEY, 0) for spec in specs.values())


def calls_in(events: Iterable[Event], models: Collection[str]) -> int:
    """The requests that left for these models. Inspect also logs those that a cache or the cap held back."""
    calls = (event for event in events if isinstance(event, ModelEvent) and not was_refused(event))
    return sum(event.model in models and event.cache != "read" for event in calls)


def was_refused(event: Event) -> bool:
    return isinstance(event, ModelEvent) and OUT_OF_CALLS in (event.error or "")
