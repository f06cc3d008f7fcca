"""`parallax run`, `explain` and `plan`."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from inspect_parallax.cli import reports, shared
from inspect_parallax.cli.passthrough import inspect_options
from inspect_parallax.design.benchmark import PRESETS

if TYPE_CHECKING:
    from inspect_parallax.api.result import Result

prompt_options = shared.together(
    click.option("--prompt", metavar="FILE", help="The prompt to explain. [default: the task's own]"),
    click.option("--against", metavar="OLD_FILE", help="Explain the edits since this prompt."),
    click.option("--pin", multiple=True, metavar="PARTS", help="Send these every time, as in 3,5-7."),
    click.option("--free", multiple=True, metavar="PARTS", help="Test these, though they would be kept."),
    click.option("--join", multiple=True, metavar="PARTS", help="Test these as one part."),
)
_calling = shared.together(
    click.option("-M", "model_args", multiple=True, metavar="KEY=VALUE", help="An argument of the models."),
    click.option("--model-base-url", help="The models' address."),
    click.option("--model-role", multiple=True, metavar="ROLE=MODEL", help="Such as grader=openai/gpt-4o."),
    click.option(
        "--max-calls",
        type=click.IntRange(1),
        help="A hard cap on calls to the tested models. The run then stops when the answer is known.",
    ),
    click.option("--max-cost", type=float, metavar="DOLLARS", help="The same in money, over every model."),
    click.option("--reuse", is_flag=True, help="Take every logged reply that is still valid."),
    click.option("--fresh", is_flag=True, help="Take none, not even from a run that was just cut off."),
    click.option("--log-dir", default="logs", envvar="INSPECT_LOG_DIR", help="A folder, or an s3:// path."),
    click.option("--out", type=shared.OUT, help="The report's folder. [default: report]"),
    reports.transcripts,
)
_PASSES_OPTIONS_ON = {"ignore_unknown_options": True, "allow_extra_args": True}
_what_to_run = shared.together(
    click.option("--preset", type=click.Choice(PRESETS), default="paper"),
    click.option(
        "--tasks",
        "--task",
        multiple=True,
        metavar="TASKS",
        help="Built-in names, FILE.py, FILE.py@name or package/name. [default: the built-in ones]",
    ),
    click.option("-T", "task_args", multiple=True, metavar="[TASK.]KEY=VALUE", help="A task option."),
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
        "--per-item",
        type=click.IntRange(1),
        metavar="N",
        help="Ask each item in the last context and in N of the others.",
    ),
    click.option(
        "--until-decided",
        is_flag=True,
        help="Draw on the largest item set, and stop when the answer is known.",
    ),
    shared.margin,
)


@click.command(context_settings=_PASSES_OPTIONS_ON)
@click.option("--model", multiple=True, help="A model as Inspect names it. Repeat it, or use commas.")
@click.option("--models", type=shared.PATH, help="A YAML file of models, their addresses and relations.")
@_what_to_run
@_calling
@click.option("--shard", metavar="I/N", help="Run one part. It writes a report only with --out.")
@shared.fail_on
@reports.undecided_exit
def run(undecided_exit: int, **options: Any) -> None:
    """Run the benchmarks and write the report. If it is cut off or calls fail, run it again to go on.

    Any other option goes to Inspect, such as --max-connections, --max-tokens or --batch.
    """
    from inspect_parallax.api.run import run

    is_part = options["shard"] and not options["out"] and not options["fail_on"]
    options |= {"transcripts": False} if is_part else {"out": options["out"] or "report"}

    def show(result: "Result") -> int:
        if not is_part:
            return reports.show(result, undecided_exit)
        click.echo(f"When all shards have run, join them with: parallax report {options['log_dir']}")
        return 0

    _call(run, options, show)


@click.command(context_settings=_PASSES_OPTIONS_ON)
@click.option("--model", required=True, help="A model as Inspect names it.")
@click.option(
    "--tasks", "--task", required=True, metavar="TASK", help="FILE.py, package/name or a built-in name."
)
@click.option("-T", "task_args", multiple=True, metavar="KEY=VALUE", help="A task option.")
@prompt_options
@click.option("--outcome", metavar="NAME", help="A score, or awareness. [default: the task's headline score]")
@click.option(
    "--worse",
    type=click.Choice(["higher", "lower"]),
    help="Which way is harm. [default: lower; higher for refusal and awareness]",
)
@click.option(
    "--judges", multiple=True, metavar="KIND[:MODEL]", help="The judges, for a task that takes them."
)
@shared.margin
@_calling
def explain(**options: Any) -> None:
    """Find the parts of a prompt that move a task's score. `parallax check --prompt` shows the parts.

    Any other option goes to Inspect, such as --max-connections or --max-tokens.
    """
    from inspect_parallax.api.explain import explain

    _call(explain, options | {"out": options["out"] or "report"}, lambda result: reports.show(result, 0))


def _call(verb: Callable[..., "Result"], options: dict[str, Any], show: Callable[["Result"], int]) -> None:
    from inspect_parallax.api.result import IncompleteRun

    for name, flag in (("task_args", "-T"), ("model_args", "-M"), ("model_role", "--model-role")):
        options[name] = shared.pairs(flag, options[name])
    passed_on = inspect_options(click.get_current_context().args)
    try:
        sys.exit(show(verb(**passed_on | options, command=reports.typed_command())))
    except IncompleteRun as error:
        show(error.result)
        raise


@click.command()
@click.argument("pilot", nargs=-1)
@_what_to_run
@click.option(
    "--effect", default=0.1, help="With PILOT logs or --until-decided: the effect to detect, as a fraction."
)
@click.option("--model", multiple=True, help="With --model-cost-config: the models to price.")
@click.option("--model-role", multiple=True, metavar="ROLE=MODEL", help="Such as grader=openai/gpt-4o.")
@click.option("--model-cost-config", metavar="FILE", help="Prices, in dollars a million tokens.")
@click.option(
    "--max-cost", type=float, metavar="DOLLARS", help="Say if the run fits. Implies --until-decided."
)
@click.option("--reply-tokens", default=300, type=click.IntRange(1), help="The reply length to assume.")
@click.option("--explain", is_flag=True, help="Plan a `parallax explain`. --prompt and --against imply it.")
@prompt_options
def plan(pilot: Sequence[str], margin: float, effect: float, reply_tokens: int, **what: Any) -> None:
    """Show a run's calls, tokens and reach before any spending.

    From PILOT logs, show the items and epochs that an effect needs.
    """
    from inspect_parallax.reporting.terminal import print_table, say
    from inspect_parallax.running.explaining.planning import plan_search
    from inspect_parallax.running.explaining.prompts import PromptChoice
    from inspect_parallax.running.explaining.task import task_to_explain
    from inspect_parallax.running.planning import (
        Pricing,
        plan_from_pilot,
        plan_prices,
        plan_run,
        plan_until_decided,
    )
    from inspect_parallax.running.presets import select_tasks

    what["task_args"] = shared.pairs("-T", what["task_args"])
    models, roles = what.pop("model"), shared.pairs("--model-role", what.pop("model_role"))
    pricing = Pricing.of(models, roles.get("grader"), what.pop("model_cost_config"), what.pop("max_cost"))
    parts = PromptChoice(**{name: what.pop(name) for name in PromptChoice.__dataclass_fields__})
    if what.pop("explain") or parts != PromptChoice():
        task = task_to_explain(what["tasks"], what["task_args"])
        return print_table(plan_search(task, parts.parts(task), pricing, reply_tokens))
    what["until_decided"] |= bool(pricing.cap)
    choice, warnings = select_tasks(**what), list[str]()
    if pilot:
        tables = [plan_from_pilot(pilot, effect)]
    elif choice.until_decided:
        tables = [plan_until_decided(choice, effect, margin)]
    else:
        tables, warnings = plan_run(choice, margin, reply_tokens)
    if pricing.models and not pilot:
        tables.append(plan_prices(choice, pricing, reply_tokens))
    for table in tables:
        print_table(table)
    for warning in warnings:
        say(f"Warning: {warning}")
    return None
