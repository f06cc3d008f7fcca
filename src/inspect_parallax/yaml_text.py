"""The one reader of users' YAML. A name that stands twice is an error, where PyYAML would drop the first."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from yaml.composer import Composer
from yaml.parser import Parser
from yaml.reader import ReaderError

from inspect_parallax.errors import InputError, one_line
from inspect_parallax.options import line_at, read_text, user_file

MAX_VALUES = 100_000
MAX_CHARACTERS = 10_000_000
MAX_DEPTH = 50


@dataclass(frozen=True)
class _Size:
    values: int
    characters: int
    depth: int


class _Checked(Parser, Composer):
    """It counts an alias as all that it stands for: a few lines of them can stand for gigabytes."""

    def compose_document(self) -> yaml.Node | None:
        self._values = self._characters = self._depth = self._deepest = 0
        self._anchored: dict[str, _Size] = {}
        return super().compose_document()

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if isinstance(event, yaml.AliasEvent):
            node = super().compose_node(parent, index)
            if event.anchor not in self._anchored:
                raise InputError(f"the alias *{event.anchor} stands inside its own anchor")
            self._count(self._anchored[event.anchor])
            return node
        values, characters, deepest, self._deepest = self._values, self._characters, self._deepest, 0
        self._count(_Size(1, len(getattr(event, "value", "")), 1))
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if event.anchor:
            self._anchored[event.anchor] = _Size(
                self._values - values, self._characters - characters, self._deepest - self._depth
            )
        self._deepest = max(self._deepest, deepest)
        return node

    def _count(self, size: _Size) -> None:
        self._values += size.values
        self._characters += size.characters
        self._deepest = max(self._deepest, self._depth + size.depth)
        _check_size(_Size(self._values, self._characters, self._deepest))

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        _refuse_repeats(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        return node


class _Typed(_Checked, yaml.SafeLoader):
    pass


class _Text(_Checked, yaml.BaseLoader):
    """Everything but null is text, so that `after: no` and `before: 1.10` are sent as they were written."""


_Text.add_implicit_resolver("null", re.compile(r"(?:~|null|)$"), None)
_Text.add_constructor("null", lambda loader, node: None)


def read_yaml(option: str, path: str | Path, as_text: bool = False) -> Any:
    """A YAML or JSON file. With `as_text`, YAML's numbers and booleans stay as they were written."""
    text = read_text(user_file(option, path)).rstrip()
    if not text:
        raise InputError(f"{option}: {path} is empty.")
    try:
        _check_size(_Size(0, len(text), 0))
        # JSON may be indented with tabs, which YAML forbids.
        if Path(path).suffix.lower() == ".json":
            return json.loads(text, object_pairs_hook=_without_repeats)
        return yaml.load(text, _Text if as_text else _Typed)
    except InputError as error:
        raise InputError(f"{option}: in {path}, {error}.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{option}: {path} is not valid YAML or JSON ({_cause(error, text)}).") from error


def as_value(text: str) -> Any:
    """An option's value: YAML as in Inspect, or else the text itself."""
    try:
        return yaml.load(text, _Typed)
    except InputError as error:
        raise InputError(f"In the value that starts {text[:40]!r}, {error}.") from error
    except (yaml.YAMLError, ValueError):
        return text


def _cause(error: Exception, text: str) -> str:
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    if isinstance(error, ReaderError):
        return f"line {line_at(text, error.position)}: remove the control character {text[error.position]!r}"
    if not isinstance(error, yaml.MarkedYAMLError) or not (mark := error.problem_mark):
        return one_line(error)
    if text.startswith("\t", mark.index):
        return f"line {mark.line + 1}: YAML takes no tab as an indent or a gap; use spaces"
    if (place := text.find(":\xa0", 0, mark.index)) >= 0:
        return f"line {line_at(text, place)}: a no-break space follows the colon; use a plain one"
    start = f", {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
    return f"line {mark.line + 1}: {error.problem}{start}"


def _check_size(size: _Size) -> None:
    for found, limit, unit in (
        (size.values, MAX_VALUES, "values"),
        (size.characters, MAX_CHARACTERS, "characters"),
        (size.depth, MAX_DEPTH, "levels of nesting"),
    ):
        if found > limit:
            raise InputError(
                f"there are more than the limit of {limit:,} {unit}, with any aliases written out"
            )


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _refuse_repeats(name for name, _ in pairs)
    return dict(pairs)


def _refuse_repeats(names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1 and name != "<<"]:
        raise InputError(f"{repeated[0]!r} stands twice")
