"""Options that several commands take. Commands import their work late, so that --help needs no pandas."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import yaml

from inspect_parallax.errors import InputError
from inspect_parallax.options import names

if TYPE_CHECKING:
    from inspect_parallax.running.named_tasks import Source

PATH = click.Path(path_type=Path)
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

margin = click.option("--margin", default=0.05, help="An effect within this fraction is stable.")
fail_on = click.option(
    "--fail-on",
    multiple=True,
    metavar="RULE",
    help="Exit 1 unless the whole interval is on the safe side, as in 'TASK.METRIC>0.2'.",
)


def named_tasks(given: Sequence[str]) -> list["Source"]:
    from inspect_parallax.running.named_tasks import find_tasks

    return find_tasks(names("--tasks", ",".join(given)) if given else ())


declarations = click.option(
    "--tasks",
    "--task",
    multiple=True,
    metavar="FILE.py",
    expose_value=False,
    callback=lambda context, option, given: given and named_tasks(given),
    help="The file of a benchmark that is not installed, for its own estimates and tables.",
)


def together(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def as_value(text: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError:
        return text


def pairs(option: str, given: Sequence[str]) -> dict[str, Any]:
    """KEY=VALUE options, whose values are YAML as in Inspect."""
    if bad := [text for text in given if "=" not in text]:
        raise InputError(f"{option} takes KEY=VALUE, not {bad[0]!r}.")
    return {
        key.replace("-", "_"): as_value(value) for key, _, value in (text.partition("=") for text in given)
    }
