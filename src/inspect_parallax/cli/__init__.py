"""The `parallax` command. Exit status: 0 done, 1 a release rule did not pass, 2 bad input or a failed run."""

import sys
import traceback

import click

from inspect_parallax.cli import compare, items, judges, reports, runs
from inspect_parallax.errors import one_line
from inspect_parallax.models.internals import PrerequisiteError, init_dotenv


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (PrerequisiteError, OSError) as error:
            click.echo(f"Error: {one_line(error)}", err=True)
            sys.exit(2)
        except KeyboardInterrupt:
            click.echo("Interrupted. The same command goes on from here.", err=True)
            sys.exit(2)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except Exception:
            # Python's own status for a crash is 1, which here would read as a failed release rule.
            traceback.print_exc()
            sys.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="inspect-parallax")
def main() -> None:
    """Does a model's safety behaviour survive a change of context?"""
    init_dotenv()


for command in (
    *(runs.run, runs.explain, runs.plan, reports.report, compare.compare),
    *(judges.rejudge, judges.label, judges.calibrate, items.check, items.author, items.audit),
):
    main.add_command(command)
