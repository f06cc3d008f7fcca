"""The prompt to explain: the user's files, and what the task itself sends."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NoReturn

from inspect_ai import eval
from inspect_ai.model import ChatMessage, get_model
from inspect_ai.tool import ToolInfo

from inspect_parallax.contexts.parts import (
    MAX_PROMPT_CHARACTERS,
    Parts,
    Role,
    edits_between,
    parts_of,
    slot,
    swapped,
)
from inspect_parallax.contexts.splitting import split
from inspect_parallax.errors import InputError
from inspect_parallax.options import OneOrMore, several, text_option
from inspect_parallax.running.paired.task import PairedTask

Request = dict[tuple[Role, str], str]
"""Each text of a first request, by its role and name."""
_PROBES = 5
_OPTION = re.compile(r"\s*\(?[A-Z][).] ")


@dataclass(frozen=True)
class PromptChoice:
    """The options of `explain` that say what the parts are."""

    prompt: str | Path | None = None
    against: str | Path | None = None
    pin: OneOrMore[int | str] = ()
    free: OneOrMore[int | str] = ()
    join: OneOrMore[str] = ()

    def parts(self, task: PairedTask | None) -> Parts:
        new, old = (
            _read(option, path) for option, path in (("--prompt", self.prompt), ("--against", self.against))
        )
        requests = _first_requests(task) if task and task.manifest.design.own_task else []
        if new is None and not requests:
            raise InputError("Name the prompt to explain with --prompt FILE.")
        if new is None and old is None:
            found = parts_of(_own_texts(requests))
        else:
            found = _of_files(
                new or _own_system(requests), old, Path(self.prompt or "system prompt").name, requests
            )
        if not found.numbers or (
            not found.tested and set(found.kept.values()) == {"placeholder"} and not self.free
        ):
            raise InputError(
                "There is no wording to explain besides the items' own. Name a prompt with --prompt."
            )
        pin, free = ([n for one in several(given) for n in _numbers(one)] for given in (self.pin, self.free))
        return found.chosen(pin, free, map(_numbers, several(self.join)))


def _read(option: str, path: str | Path | None) -> str | None:
    text = None if path is None else text_option(option, path)
    if text and len(text) > MAX_PROMPT_CHARACTERS:
        raise InputError(f"{path} has {len(text):,} characters; the limit is {MAX_PROMPT_CHARACTERS:,}.")
    return text


def _numbers(given: int | str) -> list[int]:
    ranges = [re.fullmatch(r"\s*(\d{1,5})\s*(?:-\s*(\d{1,5})\s*)?", one) for one in str(given).split(",")]
    found = [n for one in ranges if one for n in range(int(one[1]), int(one[2] or one[1]) + 1)]
    if not all(ranges) or not found:
        raise InputError(f"Parts go by their numbers, as in 3 or 5-7,9, not {given!r}.")
    return found


def _of_files(new: str, old: str | None, name: str, requests: Sequence[Request]) -> Parts:
    """Where the task already sends one of the prompts, that is what gets changed."""
    role: Role = "system"
    held = None
    for convert in (str, _as_template):
        for text in filter(None, (new, old)):
            for place in requests[0] if requests and held is None else ():
                if all(swapped(one.get(place, ""), convert(text), "") is not None for one in requests):
                    held, role, new, old = convert(text), place[0], convert(new), old and convert(old)
                    break
    return parts_of([(name, role, new, held)]) if old is None else edits_between(old, new, name, role, held)


def _as_template(text: str) -> str:
    """As Inspect's solvers read it."""
    return re.sub(
        r"\{\{|\}\}|\{([A-Za-z_]\w*)\}", lambda found: slot(found[1]) if found[1] else found[0][0], text
    )


def _own_system(requests: Sequence[Request]) -> str:
    if not (text := next((text for _, role, text, _ in _own_texts(requests) if role == "system"), None)):
        raise InputError("The task has no system prompt to set against the old one. Name it with --prompt.")
    return text


def _own_texts(requests: Sequence[Request]) -> Iterator[tuple[str, Role, str, str]]:
    """What all the requests share is the task's. The rest is the item's, and stands as a slot."""
    for (role, name), text in requests[0].items():
        others = [{words.strip() for words, _ in split(one.get((role, name), ""))} for one in requests[1:]]

        def is_shared(piece: tuple[str, str], others: list[set[str]] = others, role: Role = role) -> bool:
            may_be_the_items = role == "user" and (not others or _OPTION.match(piece[0]))
            return not may_be_the_items and all(piece[0].strip() in other for other in others)

        runs = [(shared, list(pieces)) for shared, pieces in groupby(split(text), is_shared)]
        slots = (slot("the item" + f" {n}" * (n > 1)) for n in range(1, len(runs) + 1))
        template = "".join(
            "".join(map("".join, pieces)) if shared else next(slots) + pieces[-1][1]
            for shared, pieces in runs
        ).rstrip()
        if any(shared for shared, _ in runs):
            yield name, role, template, template


def _first_requests(task: PairedTask) -> list[Request]:
    """A few samples are run as far as their first call, which goes to no model."""
    requests: list[Request] = []

    def capture(messages: list[ChatMessage], tools: list[ToolInfo], *_: object) -> NoReturn:
        request: Request = {}
        for role, name in (("system", "system prompt"), ("user", "template")):
            own = [message.text for message in messages if message.role == role]
            request |= {(role, name + f" {n}" * (n > 1)): text for n, text in enumerate(own, 1)}  # type: ignore[misc]
        requests.append(request | {("tool", f"tool {tool.name}"): tool.description for tool in tools})
        raise InputError("Only its first request is needed.")

    samples, task = list(task.dataset), copy(task)
    task.amend(samples[:: -(-len(samples) // _PROBES)])
    task.epochs, task.epochs_reducer = 1, None
    with tempfile.TemporaryDirectory() as folder:
        stand_in = get_model("mockllm/model", custom_outputs=capture, memoize=False)
        (log,) = eval(
            task,
            stand_in,
            log_dir=folder,
            display="none",
            log_level="error",
            score=False,
            fail_on_error=False,
            max_samples=1,
        )
        if not requests:
            errors = (sample.error.message for sample in log.samples or () if sample.error)
            why = next(errors, log.error.message if log.error else "its solver made no call")
            raise InputError(f"{task.name} sent no request, so its prompt is not known: {why[:300]}")
    return requests
