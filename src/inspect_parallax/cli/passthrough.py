"""The options that `parallax run` hands to Inspect, read by the parser of `inspect eval-set`."""

from collections.abc import Sequence
from typing import Any

import click
from click.core import ParameterSource
from inspect_ai.model import GenerateConfig

from inspect_parallax.errors import InputError, one_line
from inspect_parallax.models.internals import command_line


def inspect_options(arguments: Sequence[str]) -> dict[str, Any]:
    """Such as `--max-connections 8`, as keywords. Inspect's defaults and variables are left to Inspect."""
    if not arguments:
        return {}
    theirs = command_line()
    options = [option for option in theirs.eval_set_command.params if isinstance(option, click.Option)]
    try:
        context = click.Command(
            "run", params=[*options, click.Option(["--no-seed"], is_flag=True)]
        ).make_context("run", list(arguments))
        typed = (
            name
            for name in context.params
            if context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        )
        given = {name: context.params[name] for name in typed}
        keywords: dict[str, Any] = dict(theirs.config_from_locals(dict(given)))
    except click.NoSuchOption as error:
        raise InputError(f"Neither `parallax run` nor Inspect has the option {error.option_name}.") from error
    except click.UsageError as error:
        raise InputError(error.format_message()) from error
    except ValueError as error:
        raise InputError(f"A generation setting is not valid: {one_line(error)}") from error
    parsers = {
        "tags": theirs.parse_comma_separated,
        "metadata": theirs.parse_cli_args,
        "sandbox": theirs.parse_sandbox,
        "epochs_reducer": theirs.parse_comma_separated,
    }
    for name, value in given.items():
        if name.startswith("no_"):
            keywords[name.removeprefix("no_")] = False
        elif name not in (*GenerateConfig.model_fields, "generate_config"):
            keywords[name] = parsers[name](value) if name in parsers else value
    return keywords
