"""`parallax compare`."""

import sys
from typing import Any

import click

from inspect_parallax.cli import reports, shared
from inspect_parallax.yaml_text import as_value


@click.command()
@click.argument("old")
@click.argument("new")
@click.option("--out", type=shared.OUT, help="A folder for the page, the tables and the estimates.")
@click.option(
    "--outcome",
    multiple=True,
    metavar="NAME[=LABEL,...]",
    help="A column or score of numbers or yes/no, or the share with one of these labels. [default: a log's "
    "scores]",
)
@click.option("--judges", multiple=True, metavar="KIND[:MODEL]", help="Label the replies, as with builtin.")
@click.option("--scale", metavar="LOW,HIGH", help="The range of a score that is not from 0 to 1.")
@click.option("--by", multiple=True, metavar="FIELD", help="Break the changes down by a column or field.")
@click.option("--cluster", metavar="FIELD", help="Items that share it are one unit. [default: the task's]")
@click.option("--id", default="id", metavar="COLUMN", help="The column that pairs the rows of tables.")
@click.option("--prompt", metavar="COLUMN", help="A table's prompts, if the column has an unusual name.")
@click.option("--reply", metavar="COLUMN", help="A table's replies, if the column has an unusual name.")
@click.option("--repeats", is_flag=True, help="Rows that share an id are repeats of one item.")
@click.option("--ignore-inputs", is_flag=True, help="Pair by id even where the prompts differ.")
@click.option("--shared-items", is_flag=True, help="Let rules pass on the items that both sides have.")
@shared.declarations
@shared.margin
@shared.fail_on
@reports.undecided_exit
@reports.transcripts
def compare(old: str, new: str, undecided_exit: int, **options: Any) -> None:
    """Compare two runs item by item. Rules apply to the change, NEW minus OLD.

    OLD and NEW are Inspect logs of any task, folders of them, or tables of results or replies.
    """
    from inspect_parallax.api.compare import compare

    if (options["scale"] or "").lstrip().startswith("{"):
        options["scale"] = as_value(options["scale"])
    options["transcripts"] &= options["out"] is not None
    sys.exit(reports.show(compare(old, new, **options), undecided_exit))
