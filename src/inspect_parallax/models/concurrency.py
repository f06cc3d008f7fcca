"""Many model calls outside an eval, with a progress bar."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

import anyio
from anyio.from_thread import start_blocking_portal
from rich.console import Console
from rich.progress import Progress

T = TypeVar("T")
R = TypeVar("R")

_AT_ONCE = 32


def wait_for(work: Callable[[], Awaitable[R]]) -> R:
    """Run `work` to its end. It gets a thread of its own, since a notebook's already has an event loop."""
    with start_blocking_portal() as portal:
        return portal.call(work)


async def each(title: str, things: Sequence[T], work: Callable[[T], Awaitable[R]]) -> list[R | Exception]:
    """One result for each thing, in order. One failure loses none of the others."""
    results: dict[int, R | Exception] = {}
    queue = iter(enumerate(things))
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task(title, total=len(things))

        async def worker() -> None:
            for index, thing in queue:
                try:
                    results[index] = await work(thing)
                except Exception as error:
                    results[index] = error
                progress.advance(bar)

        async with anyio.create_task_group() as group:
            for _ in range(_AT_ONCE):
                group.start_soon(worker)
    return [results[index] for index in range(len(things))]
