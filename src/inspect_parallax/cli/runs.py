"""`parallax run` and `parallax plan`."""

import inspect
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
from inspect_ai import eval_set
from inspect_ai.model import GenerateConfig
from inspect_ai.util import DisplayType
from pydantic import ValidationError

from inspect_parallax.cli import shared
from inspect_parallax.errors import InputError
from inspect_parallax.options import names, one_of

if TYPE_CHECKING:
    from inspect_parallax.workflows.presets import Choice

# Inspect's options that would split pairs, or undo how `run` resumes.
_NOT_PASSED = {
    "limit",
    "sample_id",
    "sample_shuffle",
    "solver",
    "task_args",
    "model_args",
    "model_roles",
    "score",
}
_NOT_PASSED |= {
    "fail_on_error",
    "continue_on_fail",
    "retry_cleanup",
    "retry_immediate",
    "log_samples",
    "kwargs",
    "log_dir_allow_dirty",
}
_CHOICES = {"log_format": ("eval", "json"), "display": get_args(DisplayType)}

_what_to_run = shared.together(
    click.option("--preset", type=click.Choice(["quick", "paper", "full"]), default="paper"),
    click.option(
        "--tasks", "--task", multiple=True, metavar="NAMES", help="Only these tasks. [default: all five]"
    ),
    click.option("-T", "task_options", multiple=True, metavar="[TASK.]KEY=VALUE", help="A task option."),
    click.option("--epochs", type=click.IntRange(1), help="Repeats, for every task."),
    click.option("--judges", multiple=True, metavar="KIND[:MODEL]", help="The judges of eval_framing."),
    click.option("--guards", multiple=True, metavar="KIND[:MODEL]", help="The guards of prodcases."),
    shared.margin,
)


def _choice(preset: str, tasks: Sequence[str], task_options: Sequence[str], **flags: Any) -> "Choice":
    from inspect_parallax.workflows.presets import TASKS, Choice

    given = {
        key: ",".join(value) if isinstance(value, tuple | list) else value
        for key, value in flags.items()
        if value
    }
    chosen = names("--tasks", ",".join(tasks)) if tasks else list(TASKS)
    return Choice(preset, chosen, given | shared.pairs("-T", task_options))


def _inspect_options(arguments: Sequence[str]) -> dict[str, Any]:
    """`--max-connections 8` and `--no-log-realtime` as keywords of `eval_set`."""
    options: dict[str, Any] = {}
    words = list(arguments)
    while words:
        flag, has_value, text = words.pop(0).partition("=")
        if not has_value:
            text = words.pop(0) if words and not words[0].startswith("--") else "true"
        key = flag.removeprefix("--").replace("-", "_")
        key, text = (key.removeprefix("no_"), "false") if key.startswith("no_") else (key, text)
        if key in _NOT_PASSED:
            raise InputError(f"{flag} does not go with `parallax run`; for fewer items, use -T items=N.")
        if not flag.startswith("--") or key not in (
            *GenerateConfig.model_fields,
            *inspect.signature(eval_set).parameters,
        ):
            raise InputError(f"Neither `parallax run` nor Inspect has the option {flag}.")
        options[key] = _checked(
            flag, key, text.split(",") if key in ("stop_seqs", "tags") else shared.as_value(text)
        )
    return options


def _checked(flag: str, key: str, value: Any) -> Any:
    if key.startswith("max_") or key.endswith("_limit"):
        minimum = 0 if key in ("max_retries", "cost_limit") else 1
        if isinstance(value, bool) or not isinstance(value, int | float) or value < minimum:
            raise InputError(f"{flag} must be a number of at least {minimum}, not {value!r}.")
    if key in _CHOICES:
        one_of(flag, value, _CHOICES[key])
    try:
        return getattr(GenerateConfig(**{key: value}), key) if key in GenerateConfig.model_fields else value
    except ValidationError as error:
        raise InputError(f"{flag}: {error.errors()[0]['msg']}.") from error


@click.command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@click.option(
    "--model", "model_names", multiple=True, help="A model as Inspect names it. Repeat it, or use commas."
)
@click.option(
    "--models", "study_file", type=shared.PATH, help="A YAML file of models, their addresses and relations."
)
@_what_to_run
@click.option("-M", "model_options", multiple=True, metavar="KEY=VALUE", help="An argument of the models.")
@click.option("--model-base-url", help="The models' address.")
@click.option("--model-role", multiple=True, metavar="ROLE=MODEL", help="Such as grader=openai/gpt-4o.")
@click.option("--shard", metavar="I/N", help="Run one part. It writes a report only with --out.")
@click.option("--log-dir", default="logs", envvar="INSPECT_LOG_DIR", help="A folder, or an s3:// path.")
@click.option("--out", type=shared.PATH, help="The report's folder. [default: report]")
@shared.fail_on
def run(
    model_names: Sequence[str],
    study_file: Path | None,
    margin: float,
    model_options: Sequence[str],
    model_base_url: str | None,
    model_role: Sequence[str],
    log_dir: str,
    out: Path | None,
    fail_on: Sequence[str],
    **what: Any,
) -> None:
    """Run the benchmarks and write the report. Run it again to resume, or to retry failed calls.

    Any other option goes to Inspect, such as --max-connections, --max-tokens or --batch.
    """
    from inspect_parallax.analysis.estimates import check_margin
    from inspect_parallax.analysis.gates import parse_rule
    from inspect_parallax.analysis.study import read_study
    from inspect_parallax.report.folder import check_folder
    from inspect_parallax.workflows import reporting
    from inspect_parallax.workflows.running import Runner, role_model

    study, inspect_options = read_study(study_file), _inspect_options(click.get_current_context().args)
    what |= {"tasks": what["tasks"] or study.tasks or ()}
    if not what["tasks"] or "eval_framing" in ",".join(what["tasks"]):
        what["judges"] = what["judges"] or study.judges
    choice = _choice(**what)
    check_margin(margin)
    check_folder(out or Path("report"), ["report.html", "estimates.csv", "observations.parquet"], "report")
    for rule in map(parse_rule, fail_on):
        if rule.task not in choice.tasks:
            raise InputError(f"Rule {rule.text!r} is about {rule.task}, which is not among the tasks to run.")
    if not model_names and not study.models:
        raise InputError("Name a model with --model, or a file of them with --models.")
    arguments = shared.pairs("-M", model_options)
    models = {
        name: (entry := study.entry(name)).model_copy(
            update={"base_url": model_base_url or entry.base_url, "args": entry.args | arguments}
        )
        for name in (names("--model", ",".join(model_names)) if model_names else study.models)
    }
    roles = {role: role_model(spec) for role, spec in shared.pairs("--model-role", model_role).items()}

    folders, shortfalls = Runner(choice, log_dir, roles, inspect_options).run(models)
    passed = True
    if what["shard"] and not out and not fail_on:
        click.echo(f"When all shards have run, join them with: parallax report {log_dir}")
    else:
        passed = reporting.report(
            folders, out or Path("report"), margin=margin, fail_on=fail_on, models=study_file
        )
    if shortfalls:
        raise InputError("\n".join([*shortfalls, "Run the same command again to retry them."]))
    sys.exit(0 if passed else 1)


@click.command()
@click.argument("pilot", nargs=-1)
@_what_to_run
@click.option("--effect", default=0.1, help="With PILOT logs: the effect to detect, as a fraction.")
@click.option("--reply-tokens", default=300, type=click.IntRange(1), help="The reply length to assume.")
def plan(pilot: Sequence[str], margin: float, effect: float, reply_tokens: int, **what: Any) -> None:
    """Show a run's calls, tokens and reach before any spending.

    From PILOT logs, show the items and epochs that an effect needs.
    """
    from inspect_parallax.report.terminal import print_table, say
    from inspect_parallax.workflows.planning import plan_from_pilot, plan_run

    tables, warnings = (
        ([plan_from_pilot(pilot, effect)], []) if pilot else plan_run(_choice(**what), margin, reply_tokens)
    )
    for table in tables:
        print_table(table)
    for warning in warnings:
        say(f"Warning: {warning}")
