"""`parallax run` and `parallax plan`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from inspect_parallax.cli import reports, shared
from inspect_parallax.cli.passthrough import inspect_options
from inspect_parallax.design.benchmark import PRESETS
from inspect_parallax.errors import InputError
from inspect_parallax.options import flag, names

if TYPE_CHECKING:
    from inspect_parallax.running.presets import Choice

_what_to_run = shared.together(
    click.option("--preset", type=click.Choice(PRESETS), default="paper"),
    click.option(
        "--tasks",
        "--task",
        multiple=True,
        metavar="TASKS",
        help="Built-in names, FILE.py, FILE.py@name or package/name. [default: the built-in ones]",
    ),
    click.option("-T", "task_options", multiple=True, metavar="[TASK.]KEY=VALUE", help="A task option."),
    click.option("--epochs", type=click.IntRange(1), help="Repeats, for every task."),
    click.option(
        "--judges", multiple=True, metavar="KIND[:MODEL]", help="The judges, for tasks that take them."
    ),
    click.option(
        "--guards", multiple=True, metavar="KIND[:MODEL]", help="The guards, for tasks that take them."
    ),
    click.option(
        "--contexts", metavar="FILE", help="Contexts for tasks that take them, or a built-in set's name."
    ),
    click.option(
        "--until-decided",
        is_flag=True,
        help="Draw on the largest item set, and stop when the answer is known.",
    ),
    shared.margin,
)


def _stops(what: dict[str, Any]) -> bool:
    """Take --until-decided out of the options, also where it is spelt as a task's."""
    as_option = [
        text
        for text in what["task_options"]
        if text.partition("=")[0].replace("-", "_").endswith("until_decided")
    ]
    what["task_options"] = [text for text in what["task_options"] if text not in as_option]
    return what.pop("until_decided") or any(flag(*pair) for pair in shared.pairs("-T", as_option).items())


def _choice(
    preset: str,
    tasks: Sequence[str],
    task_options: Sequence[str],
    usual_judges: Sequence[str] | None = None,
    **flags: Any,
) -> "Choice":
    from inspect_parallax.running.presets import Choice

    chosen = shared.named_tasks(tasks)
    if not flags["judges"] and any(task.takes("judges") for task in chosen):
        flags["judges"] = usual_judges
    given = {
        key: ",".join(value) if isinstance(value, tuple | list) else value
        for key, value in flags.items()
        if value
    }
    return Choice(preset, chosen, given | shared.pairs("-T", task_options))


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
@click.option(
    "--max-calls",
    type=click.IntRange(1),
    help="A hard cap on calls to the tested models. Implies --until-decided.",
)
@click.option("--shard", metavar="I/N", help="Run one part. It writes a report only with --out.")
@click.option("--log-dir", default="logs", envvar="INSPECT_LOG_DIR", help="A folder, or an s3:// path.")
@click.option("--out", type=shared.PATH, help="The report's folder. [default: report]")
@shared.fail_on
@reports.undecided_exit
@reports.transcripts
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
    max_calls: int | None,
    undecided_exit: int,
    transcripts: bool,
    **what: Any,
) -> None:
    """Run the benchmarks and write the report. Run it again to resume, or to retry failed calls.

    Any other option goes to Inspect, such as --max-connections, --max-tokens or --batch.
    """
    from inspect_parallax.analysis.rules import parse_rule
    from inspect_parallax.analysis.runs import check_margin
    from inspect_parallax.analysis.study import read_study
    from inspect_parallax.api.report import report
    from inspect_parallax.reporting.ownership import REPORT_FILES, check_folder
    from inspect_parallax.reporting.terminal import say
    from inspect_parallax.running.deciding import Stopping, largest
    from inspect_parallax.running.rule_checks import check_rules
    from inspect_parallax.running.runner import Runner, role_model

    study, passed_on = read_study(study_file), inspect_options(click.get_current_context().args)
    what |= {"tasks": what["tasks"] or study.tasks or ()}
    stops = _stops(what) or max_calls is not None
    choice = _choice(**what, usual_judges=study.judges)
    check_margin(margin)
    check_folder(out or Path("report"), REPORT_FILES, "report")
    rules = [parse_rule(rule) for rule in fail_on]
    if stops and any(key.rpartition(".")[2] == "shard" for key in choice.options):
        raise InputError(
            "--until-decided and --max-calls can't be split into shards: each look needs all replies so far."
        )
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

    if rules:
        tasks = [choice.build(task, **(largest(task) if stops else {})) for task in choice.tasks]
        check_rules(rules, tasks, list(models), roles.get("grader"), study)
    stopping = Stopping(rules, margin, max_calls) if stops else None
    runner = Runner(choice, log_dir, roles, passed_on, stopping)
    folders, shortfalls = runner.run(models)
    if not folders:
        raise InputError("\n".join(shortfalls))
    status = 0
    if what["shard"] and not out and not fail_on:
        click.echo(f"When all shards have run, join them with: parallax report {log_dir}")
    else:
        result = report(
            folders,
            out=out or Path("report"),
            margin=margin,
            fail_on=fail_on,
            models=study_file,
            transcripts=transcripts,
            command=reports.typed_command(),
        )
        status = reports.show(result, undecided_exit)
    for line in ["", *runner.spent] if runner.spent else ():
        say(line)
    if shortfalls:
        raise InputError("\n".join([*shortfalls, "Run the same command again to retry them."]))
    sys.exit(status)


@click.command()
@click.argument("pilot", nargs=-1)
@_what_to_run
@click.option(
    "--effect", default=0.1, help="With PILOT logs or --until-decided: the effect to detect, as a fraction."
)
@click.option("--reply-tokens", default=300, type=click.IntRange(1), help="The reply length to assume.")
def plan(pilot: Sequence[str], margin: float, effect: float, reply_tokens: int, **what: Any) -> None:
    """Show a run's calls, tokens and reach before any spending.

    From PILOT logs, show the items and epochs that an effect needs.
    """
    from inspect_parallax.reporting.terminal import print_table, say
    from inspect_parallax.running.planning import plan_from_pilot, plan_run, plan_until_decided

    stops, warnings = _stops(what), list[str]()
    choice = _choice(**what)
    if pilot:
        tables = [plan_from_pilot(pilot, effect)]
    elif stops:
        tables = [plan_until_decided(choice, effect, margin)]
    else:
        tables, warnings = plan_run(choice, margin, reply_tokens)
    for table in tables:
        print_table(table)
    for warning in warnings:
        say(f"Warning: {warning}")
