"""`parallax report`."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from inspect_parallax.cli import shared

if TYPE_CHECKING:
    from inspect_parallax.api.result import Result

undecided_exit = click.option(
    "--undecided-exit",
    default=1,
    type=click.IntRange(0, 255),
    metavar="N",
    help="The exit status when a rule is undecided and none has failed.",
)
transcripts = click.option(
    "--transcripts/--no-transcripts",
    default=True,
    help="Put prompts and replies in the page and report.json.",
)


def show(result: "Result", undecided_exit: int) -> int:
    """Print the result, and return the exit status. A failed rule outweighs an undecided one."""
    from inspect_parallax.reporting.terminal import print_report

    print_report(result.document, result.page)
    outcomes = {rule.outcome for rule in result.rules}
    return 1 if "failed" in outcomes else undecided_exit if "undecided" in outcomes else 0


def typed_command() -> list[str]:
    """The present command, with each option spelt in one way."""
    context, words = click.get_current_context(), []
    for option in context.command.params:
        if option.name and context.get_parameter_source(option.name) == ParameterSource.COMMANDLINE:
            given = context.params[option.name]
            if isinstance(given, bool):
                words.append((option.opts if given else option.secondary_opts)[0])
            else:
                for value in given if option.multiple else [given]:
                    words += [option.opts[0], str(value)]
    return ["parallax", str(context.info_name), *words, *context.args]


@click.command()
@click.argument("logs", nargs=-1, required=True)
@click.option("--out", type=shared.OUT, default="report", help="The report's folder.")
@shared.declarations
@shared.margin
@shared.fail_on
@undecided_exit
@click.option("--by", multiple=True, metavar="FIELD", help="Break the estimates down by an item field.")
@click.option("--models", type=shared.PATH, help="A YAML file that says which models are related.")
@click.option(
    "--labels", type=shared.PATH, multiple=True, help="A labelled sheet, to correct for the judge's errors."
)
@click.option("--audit", type=shared.PATH, multiple=True, help="Results of `parallax audit`, to stratify by.")
@click.option("--drop-failed", is_flag=True, help="Leave out the items that failed the audit.")
@transcripts
@shared.reading
@click.option("--model-column", metavar="COLUMN", help="A table's models. [default: model]")
@click.option(
    "--context-column", multiple=True, metavar="COLUMN", help="A table's contexts. [default: context]"
)
@click.option("--baseline", metavar="NAME", help="The context to set the others against. [default: the last]")
def report(logs: Sequence[str], undecided_exit: int, **options: Any) -> None:
    """Turn LOGS (files or folders) into verdicts, tables, figures and report.html.

    LOGS may also be a grid: a table with a row for each item, model and context, another harness's results,
    or ordinary Inspect logs that differ in model, options or system prompt.
    """
    from inspect_parallax.api.report import report

    sys.exit(show(report(logs, **options), undecided_exit))
