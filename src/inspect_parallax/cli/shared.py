"""Options that several commands take. Commands import their work late, so that --help needs no pandas."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
from click.types import FuncParamType

from inspect_parallax.errors import InputError
from inspect_parallax.output import local_path
from inspect_parallax.yaml_text import as_value

PATH = click.Path(path_type=Path)
OUT = FuncParamType(local_path)
OUT.name = "path"
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

margin = click.option("--margin", default=0.05, help="An effect within this fraction is stable.")
fail_on = click.option(
    "--fail-on",
    multiple=True,
    metavar="RULE",
    help="Exit 1 unless the whole interval is on the safe side, as in 'TASK.METRIC>0.2'.",
)


declarations = click.option(
    "--tasks",
    "--task",
    multiple=True,
    metavar="FILE.py",
    help="The task that made the logs, for the code of its own metrics, estimates and tables.",
)


def together(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def pairs(option: str, given: Sequence[str]) -> dict[str, Any]:
    """KEY=VALUE options, whose values are YAML as in Inspect."""
    if bad := [text for text in given if "=" not in text]:
        raise InputError(f"{option} takes KEY=VALUE, not {bad[0]!r}.")
    return {
        key.replace("-", "_"): as_value(value) for key, _, value in (text.partition("=") for text in given)
    }
