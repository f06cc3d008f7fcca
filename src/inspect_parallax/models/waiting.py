"""Saying what is awaited, when a model has long given no answer."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

PATIENCE = 20.0
"""The seconds of silence before the first line. Each later line comes after three times as long."""


class Waiting:
    """One model's open calls. The timer is a thread, so that a call costs no task of its own."""

    def __init__(self, model: str) -> None:
        self.model = model
        self.limit: float | None = None
        self.last_failure: str | None = None
        self._calls = 0
        self._since = 0.0
        self._due = PATIENCE
        self._timer: threading.Timer | None = None

    @contextmanager
    def call(self) -> Iterator[None]:
        if not self._calls:
            self.answered()
        self._calls += 1
        if self._timer is None:
            self._look_again()
        try:
            yield
        finally:
            self._calls -= 1

    def answered(self) -> None:
        self._since, self._due, self.last_failure = time.monotonic(), PATIENCE, None

    def _look_again(self) -> None:
        self._timer = threading.Timer(PATIENCE / 4, self._look)
        self._timer.daemon = True
        self._timer.start()

    def _look(self) -> None:
        if not self._calls:
            self._timer = None
            return
        if (silence := time.monotonic() - self._since) >= self._due:
            self._due *= 3
            print(self._line(silence), file=sys.stderr, flush=True)
        self._look_again()

    def _line(self, silence: float) -> str:
        line = f"Waiting for {self.model}, which has not answered for {silence:.0f} s."
        if self.last_failure:
            return f"{line} Retrying after: {self.last_failure}"
        return f"{line} An attempt ends after {self.limit:g} s (--attempt-timeout)." if self.limit else line
