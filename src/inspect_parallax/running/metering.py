"""Counting the calls to the tested models, across runs, and holding them to the cap."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from inspect_parallax.design.plan import CALLS_KEY, OUT_OF_CALLS
from inspect_parallax.errors import InputError
from inspect_parallax.models.adapting import before_request
from inspect_parallax.running.jobs import Job
from inspect_parallax.sources.progress import calls_made


@dataclass
class Meter:
    """Counts the calls of one model's tasks where they leave for the provider, and lets none past the cap."""

    cap: float = float("inf")
    calls: int = 0
    tested: Collection[str] = ()
    """The models whose calls count. It goes by name, since a judge has its own instance of a model."""
    refused: int = 0

    @contextmanager
    def counting(self, on_call: Callable[[], None] = lambda: None) -> Iterator[None]:
        def admit(model: str) -> None:
            if model not in self.tested:
                return
            if self.calls >= self.cap:
                self.refused += 1
                raise InputError(OUT_OF_CALLS)
            self.calls += 1
            on_call()

        outer = before_request.set(admit)
        try:
            yield
        finally:
            before_request.reset(outer)


class Account:
    """One job's calls. A file beside its logs has the count too, for a killed run has not logged all."""

    def __init__(self, job: Job) -> None:
        system, path = url_to_fs(job.folder)
        # An object store would take a request of its own for every call.
        self._file = Path(path, ".calls") if isinstance(system, LocalFileSystem) else None
        self.calls, self.trials = calls_made(job.logs()), logged_trials(job)
        if self._file and job.logs():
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


def logged_trials(job: Job) -> int:
    # A rejudged copy has the same id.
    specs = {log.header.eval.eval_id: log.header.eval for log in job.logs()}
    return sum((spec.metadata or {}).get(CALLS_KEY, 0) for spec in specs.values())
