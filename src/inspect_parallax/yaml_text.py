"""The one reader of users' YAML. A name that stands twice is an error, where PyYAML would drop the first."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from yaml.composer import Composer

from inspect_parallax.errors import InputError, one_line
from inspect_parallax.options import text_option


class _NoRepeats(Composer):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        _refuse_repeats(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        return node


class _Typed(_NoRepeats, yaml.SafeLoader):
    pass


class _Text(_NoRepeats, yaml.BaseLoader):
    """Everything but null is text, so that `after: no` and `before: 1.10` are sent as they were written."""


_Text.add_implicit_resolver("null", re.compile(r"(?:~|null|)$"), None)
_Text.add_constructor("null", lambda loader, node: None)


def read_yaml(option: str, path: str | Path, as_text: bool = False) -> Any:
    """A YAML or JSON file. With `as_text`, YAML's numbers and booleans stay as they were written."""
    text = text_option(option, path)
    try:
        # JSON may be indented with tabs, which YAML forbids.
        if Path(path).suffix.lower() == ".json":
            return json.loads(text, object_pairs_hook=_without_repeats)
        return yaml.load(text, _Text if as_text else _Typed)
    except (yaml.YAMLError, InputError, ValueError, RecursionError) as error:
        raise InputError(f"{option}: {path} is not valid YAML or JSON ({one_line(error)}).") from error


def as_value(text: str) -> Any:
    """An option's value: YAML as in Inspect, or else the text itself."""
    try:
        return yaml.load(text, _Typed)
    except yaml.YAMLError:
        return text


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _refuse_repeats(name for name, _ in pairs)
    return dict(pairs)


def _refuse_repeats(names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1 and name != "<<"]:
        raise InputError(f"{repeated[0]!r} stands twice")
