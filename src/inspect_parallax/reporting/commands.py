"""The command behind a report, and what of it may be shown to others."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path

HIDDEN = "AS_BEFORE"
_FLAG = re.compile(r"--[a-z][a-z-]*|-[TM]")
_SECRET = re.compile(
    r"(key|token|secret|password|credentials?|authorization|headers?)\W?\s*[=:]|://.*[@?]", re.I
)
_NUMBER = re.compile(r"[-+\d.,/]+|true|false", re.IGNORECASE)
_NAME = re.compile(r"[\w./:@+,=~-]+")
_NAMING_FLAGS = {
    *("--model", "--models", "--model-role", "--tasks", "--judges", "--guards", "--contexts", "--preset"),
    *("--log-dir", "--out", "--model-cost-config", "--epochs-reducer", "--reasoning-effort", "--display"),
    *("--prompt", "--against", "--outcome", "--worse"),
}
_NAMING_OPTIONS = {
    *("awareness", "cluster", "contexts", "dataset", "epochs", "frame_check", "guards", "items", "judges"),
    *("max_turns", "modes", "per_item", "readout", "scale", "scores", "seed", "shard", "until_decided"),
}


@dataclass(frozen=True)
class Command:
    """The `parallax run` that a report ends, as far as it is known."""

    words: Sequence[str] = ()
    started: datetime | None = None
    spending: Sequence[str] = ()


UNKNOWN_COMMAND = Command()


def without_keys(words: Sequence[str]) -> list[str]:
    """For the user's own terminal."""
    return [HIDDEN if _SECRET.search(word) else word for word in words]


def shareable(words: Sequence[str]) -> list[str]:
    """For a file that is passed on. Any value may be private text, so only those known not to be are kept."""
    return list(_shareable(without_keys(words)))


def _shareable(words: Sequence[str]) -> Iterator[str]:
    for place, (before, word) in enumerate(pairwise(["", *words])):
        name, is_pair, value = word.partition("=")
        if place < 2 or _FLAG.fullmatch(word) or before == "--fail-on":
            yield word
        elif before in ("-T", "-M") and is_pair:
            is_known = before == "-T" and name.rpartition(".")[2].removeprefix("parallax_") in _NAMING_OPTIONS
            is_safe = _NAME.fullmatch(value) and (
                is_known or value.lower() in ("true", "false") or _is_file(value)
            )
            yield word if is_safe else f"{name}={HIDDEN}"
        elif is_pair and _FLAG.fullmatch(name):
            yield word if _is_safe(name, value) else f"{name}={HIDDEN}"
        else:
            yield word if _is_safe(before, word) else HIDDEN


def _is_safe(flag: str, value: str) -> bool:
    if flag in _NAMING_FLAGS:
        return bool(_NAME.fullmatch(value)) or _is_file(value)
    return flag != "--system-message" and bool(_NUMBER.fullmatch(value))


def _is_file(value: str) -> bool:
    return len(value) < 200 and "\0" not in value and Path(value).exists()
