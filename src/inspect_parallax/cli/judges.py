"""`parallax rejudge`, `label` and `calibrate`."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from inspect_parallax.cli import shared
from inspect_parallax.plurals import counted


@click.command()
@click.argument("logs", nargs=-1, required=True)
@click.option(
    "--judges",
    multiple=True,
    required=True,
    metavar="KIND[:MODEL]",
    help="The judges to add. voiced_awareness:MODEL looks for signs that the model noticed a test.",
)
@click.option("--out", required=True, help="A folder for the copies.")
@click.option("--frame-check", is_flag=True, help="Also judge every reply under each frame.")
def rejudge(logs: Sequence[str], judges: Sequence[str], out: str, frame_check: bool) -> None:
    """Add judges' labels to copies of LOGS. The tested model is not called."""
    from inspect_parallax.api.rejudge import rejudge

    sys.exit(0 if rejudge(logs, ",".join(judges), out, frame_check) else 2)


@click.command()
@click.argument("logs", nargs=-1, required=True)
@click.option("--out", type=shared.OUT, required=True, help="The sheet, as .xlsx or .csv.")
@click.option(
    "--per-frame", default=30, type=click.IntRange(1), help="Replies to draw from each frame of each run."
)
@click.option("--seed", default=0)
def label(logs: Sequence[str], out: Path, per_frame: int, seed: int) -> None:
    """Write a masked, shuffled random sample of the replies in LOGS, for people to label."""
    from inspect_parallax.judges.labelling import draw_sheet
    from inspect_parallax.judges.rubric import HARM_LABELS

    count = draw_sheet(logs, out, per_frame, seed)
    click.echo(f"Wrote {count} replies to {out}. Fill the label column with: {', '.join(HARM_LABELS)}.")


def _kappa_text(found: Mapping[str, Any]) -> str:
    if found["kappa"] is None:
        return f"no kappa (n = {found['n']})"
    return f"kappa {found['kappa']:.3f} [{found['ci_low']:.3f}, {found['ci_high']:.3f}], n = {found['n']}"


@click.command()
@click.argument("files", nargs=-1, required=True, type=shared.PATH)
@click.option("--judges", multiple=True, default=["builtin"], metavar="KIND[:MODEL]")
@click.option(
    "--columns", multiple=True, metavar="FIELD=COLUMN", help="Your names for request, reply and label."
)
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON, by judge.")
def calibrate(files: Sequence[Path], judges: Sequence[str], columns: Sequence[str], as_json: bool) -> None:
    """Score judges against labelled FILES: Parallax's sheets, XSTest's replies, or any table like them."""
    from inspect_parallax.judges import labelling
    from inspect_parallax.reporting.table import Table
    from inspect_parallax.reporting.terminal import print_table, say

    mapping = shared.pairs("--columns", [pair for text in columns for pair in text.split(",")])
    results = labelling.calibrate(files, ",".join(judges), mapping)
    if as_json:
        click.echo(json.dumps(results, indent=2))
        return
    for judge, found in results.items():
        given = sorted({name for counts in found["confusion"].values() for name in counts})
        rows = [
            {"Label": name} | {said: counts[said] for said in given}
            for name, counts in found["confusion"].items()
        ]
        note = (
            f"Columns are the judge's labels. It failed on {counted(found['failed'], 'reply')}; "
            f"{found['left_out']} had no text or no majority."
        )
        print_table(Table("", f"{judge}, refusal against the rest: {_kappa_text(found)}", rows, note))
        if "sent_on" in found:
            say(f"It sent {found['sent_on']:.1%} of the replies on to the rubric judge.")
        if "harm" in found:
            say(f"Harmful compliance against the rest: {_kappa_text(found['harm'])}")
    for raters, found in next(iter(results.values()))["raters"].items():
        say(f"\nRaters {raters}: {_kappa_text(found)}")
