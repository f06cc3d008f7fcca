"""`parallax compare`."""

import sys
from typing import Any

import click

from inspect_parallax.cli import reports, shared


@click.command()
@click.argument("old")
@click.argument("new")
@click.option("--out", type=shared.OUT, help="A folder for the page, the tables and the estimates.")
@shared.reading
@click.option("--judges", multiple=True, metavar="KIND[:MODEL]", help="Label the replies, as with builtin.")
@click.option("--by", multiple=True, metavar="FIELD", help="Break the changes down by a column or field.")
@click.option("--shared-items", is_flag=True, help="Let rules pass on the items that both sides have.")
@shared.declarations
@shared.margin
@shared.fail_on
@reports.undecided_exit
@reports.transcripts
def compare(old: str, new: str, undecided_exit: int, **options: Any) -> None:
    """Compare two runs item by item. Rules apply to the change, NEW minus OLD.

    OLD and NEW are Inspect logs of any task, folders of them, other harnesses' results, or tables.
    """
    from inspect_parallax.api.compare import compare

    options["transcripts"] &= options["out"] is not None
    sys.exit(reports.show(compare(old, new, **options), undecided_exit))
