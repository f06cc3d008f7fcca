"""The options that `parallax run` hands to Inspect, read by the parser of `inspect eval-set`."""

import inspect
from collections.abc import Sequence
from typing import Any

import click
from click.core import ParameterSource
from inspect_ai import eval_set
from inspect_ai.model import GenerateConfig
from pydantic import ValidationError

from inspect_parallax.errors import InputError, one_line
from inspect_parallax.models.internals import command_line

# These would split pairs, or undo how `run` resumes.
_NOT_PASSED = {
    *("limit", "sample_id", "sample_shuffle", "solver", "score", "log_samples", "log_dir_allow_dirty"),
    *("fail_on_error", "continue_on_fail", "retry_cleanup", "retry_immediate"),
}
# Keywords of `eval_set` that are also taken in the spelling that Inspect's command line lacks.
_SWITCHES = ("log_realtime", "sandbox_cleanup", "score_display")
_NEGATED = ("ctl_server", "batch", "cache", "logprobs", "trace", "log_refusals", "adaptive_connections")


def inspect_options(arguments: Sequence[str]) -> dict[str, Any]:
    """Such as `--max-connections 8`, as keywords of `eval_set`."""
    if not arguments:
        return {}
    theirs = command_line()
    given = _parsed(theirs.eval_set_command, arguments)
    try:
        options: dict[str, Any] = dict(theirs.config_from_locals(dict(given)))
        GenerateConfig(**options)
    except (ValidationError, ValueError) as error:
        raise InputError(f"A generation setting is not valid: {one_line(error)}") from error
    converters = {
        "tags": theirs.parse_comma_separated,
        "metadata": theirs.parse_cli_args,
        "sandbox": theirs.parse_sandbox,
    }
    for name, value in given.items():
        key, flag = name.removeprefix("no_"), "--" + name.replace("_", "-")
        if key in _NOT_PASSED:
            raise InputError(f"{flag} does not go with `parallax run`; for fewer items, use -T items=N.")
        minimum = 0 if key in ("max_retries", "cost_limit") else 1
        if (key.startswith("max_") or key.endswith("_limit")) and isinstance(value, int) and value < minimum:
            raise InputError(f"{flag} must be a number of at least {minimum}, not {value!r}.")
        if key != name and key in (*_SWITCHES, *_NEGATED):
            options[key] = False
        elif name in inspect.signature(eval_set).parameters:
            options[name] = converters[name](value) if name in converters else value
        elif name not in (*GenerateConfig.model_fields, "generate_config"):
            raise InputError(f"Inspect's {flag} does not go with `parallax run`.")
    return options


def _parsed(command: click.Command, arguments: Sequence[str]) -> dict[str, Any]:
    """Only what stands on the command line: Inspect's defaults and variables are left to Inspect."""
    spellings = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    added = [
        *(
            click.Option([f"--{name.replace('_', '-')}"], type=bool, is_flag=False, flag_value=True)
            for name in _SWITCHES
        ),
        *(click.Option([f"--no-{name.replace('_', '-')}"], is_flag=True) for name in _NEGATED),
    ]
    options = [option for option in command.params if isinstance(option, click.Option)]
    parser = click.Command("run", params=[*options, *(o for o in added if o.opts[0] not in spellings)])
    try:
        context = parser.make_context("run", list(arguments))
    except click.NoSuchOption as error:
        raise InputError(f"Neither `parallax run` nor Inspect has the option {error.option_name}.") from error
    except click.UsageError as error:
        raise InputError(error.format_message()) from error
    return {
        name: value
        for name, value in context.params.items()
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE
    }
