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


reading = together(
    click.option("--where", multiple=True, metavar="COLUMN=VALUE", help="Keep only these rows."),
    click.option(
        "--outcome",
        multiple=True,
        metavar="NAME[=LABEL,...]",
        help="A column or score of numbers or yes/no, or the share with one of these labels. [default: a "
        "log's scores]",
    ),
    click.option(
        "--scale",
        type=lambda text: as_value(text) if text.lstrip().startswith("{") else text,
        metavar="LOW,HIGH",
        help="The range of a score that is not from 0 to 1.",
    ),
    click.option(
        "--cluster", metavar="FIELD", help="Items that share it are one unit. [default: the task's]"
    ),
    click.option("--id", default="id", metavar="COLUMN", help="The column that pairs the rows of tables."),
    click.option("--prompt", metavar="COLUMN", help="A table's prompts, if the column has an unusual name."),
    click.option("--reply", metavar="COLUMN", help="A table's replies, if the column has an unusual name."),
    click.option("--repeats", is_flag=True, help="Rows that share an id are repeats of one item."),
    click.option("--ignore-inputs", is_flag=True, help="Pair by id even where the prompts differ."),
)


def pairs(option: str, given: Sequence[str]) -> dict[str, Any]:
    """KEY=VALUE options, whose values are YAML as in Inspect."""
    if bad := [text for text in given if "=" not in text]:
        raise InputError(f"{option} takes KEY=VALUE, not {bad[0]!r}.")
    return {
        key.replace("-", "_"): as_value(value) for key, _, value in (text.partition("=") for text in given)
    }
