"""Samples that come in another order in each process, as from a set, keep the order of their first run."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from fsspec.core import url_to_fs

from inspect_parallax.hashing import digest

_log_dir: ContextVar[str | None] = ContextVar("log_dir", default=None)


@contextmanager
def orders_kept_in(log_dir: str) -> Iterator[None]:
    token = _log_dir.set(log_dir)
    try:
        yield
    finally:
        _log_dir.reset(token)


def first_order(contents: Sequence[str]) -> list[int]:
    """The places of these samples, in the order in which the log folder first met the same ones."""
    if (log_dir := _log_dir.get()) is None:
        return list(range(len(contents)))
    system, path = url_to_fs(f"{log_dir}/.orders/{digest(sorted(contents))}")
    places = defaultdict(list)
    for place, content in reversed(list(enumerate(contents))):
        places[content].append(place)
    with suppress(FileNotFoundError, ValueError):
        return [places[content].pop() for content in json.loads(system.cat_file(path))]
    system.makedirs(path.rpartition("/")[0], exist_ok=True)
    system.pipe_file(path, json.dumps(contents).encode())
    return list(range(len(contents)))
