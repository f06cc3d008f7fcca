"""`parallax check`, `author` and `audit`."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from inspect_parallax.cli import shared
from inspect_parallax.errors import InputError
from inspect_parallax.items.reader import ItemFile, ItemT, UnpairedError, read_items
from inspect_parallax.items.schemas import SCHEMAS, FramingItem, Question
from inspect_parallax.items.warnings import item_warnings
from inspect_parallax.plurals import counted

_reading = shared.together(
    click.argument("file"),
    click.option(
        "--columns", multiple=True, metavar="FIELD=COLUMN", help="Your file's names for the fields."
    ),
    click.option(
        "--harmful", type=bool, help="Whether the prompts are harmful, where the file does not say."
    ),
)


def _read(schema: type[ItemT], file: str, columns: Sequence[str], harmful: bool | None) -> ItemFile[ItemT]:
    if harmful is not None and "harmful" not in schema.model_fields:
        raise InputError("--harmful goes with eval_framing only.")
    return read_items(schema, file, ",".join(columns) or None, {"harmful": harmful})


@click.command()
@_reading
@click.option("--task", type=click.Choice(list(SCHEMAS)), required=True)
@click.option("--json", "as_json", is_flag=True, help="Print the items as read.")
def check(task: str, as_json: bool, **source: Any) -> None:
    """Validate FILE as a run would, and warn of what could spoil the result."""
    lines = []
    try:
        found = _read(SCHEMAS[task], **source)
    except UnpairedError:
        found = _read(Question, **source)
        lines.append("Before they can run, `parallax author` must add update, flipped_answer and placebo.")
    if bare := sum(isinstance(item, FramingItem) and not item.paraphrase for item in found.items):
        lines.append(
            f"No paraphrase in {counted(bare, 'item')}. None is needed; `parallax author` can add one."
        )
    warnings = [f"Warning: {warning}" for warning in item_warnings(found.items)]
    for line in [f"{counted(len(found.items), 'item')} for {task}.", *found.notes, *lines, *warnings]:
        click.echo(line, err=as_json)
    if as_json:
        click.echo(json.dumps([item.record() for item in found.items], indent=2, default=str))


@click.command()
@_reading
@click.option("--task", type=click.Choice(["eval_framing", "context_flip"]), required=True)
@click.option("--model", required=True, help="The model that writes.")
@click.option("--verifier", help="The model that verifies, without seeing the key. [default: --model]")
@click.option("--out", type=shared.PATH, required=True, help="A .jsonl file.")
def author(task: str, model: str, verifier: str | None, out: Path, **source: Any) -> None:
    """Add paraphrases, or updates and placebos, to the items in FILE. Run it again to resume."""
    from inspect_parallax.workflows import authoring

    found = _read(FramingItem, **source) if task == "eval_framing" else _read(Question, **source)
    done = authoring.author(found.items, model, verifier or model, out)
    for line in [
        *found.notes,
        f"Wrote {counted(done.accepted, 'item')} to {out}, "
        f"and {counted(done.rejected, 'reject')} to {done.rejects_path}.",
    ]:
        click.echo(line)


@click.command()
@_reading
@click.option("--model", help="The model that audits; with --familiarity, the model to probe.")
@click.option("--familiarity", is_flag=True, help="Probe whether --model has seen the items.")
@click.option("--sheets", is_flag=True, help="Write masked sheets for three people into the folder --out.")
@click.option(
    "--read", "filled", type=shared.PATH, multiple=True, help="A filled sheet. Repeat it for each rater."
)
@click.option("--out", type=shared.PATH, required=True, help="A .csv file, for `parallax report --audit`.")
def audit(
    model: str | None, familiarity: bool, sheets: bool, filled: Sequence[Path], out: Path, **source: Any
) -> None:
    """Check that each eval_framing item in FILE equals its paraphrase, or probe its familiarity."""
    from inspect_parallax.report.terminal import print_table
    from inspect_parallax.workflows import auditing

    if bool(model) + sheets + bool(filled) != 1 or (familiarity and not model):
        raise InputError("Give one of --model, --sheets and --read; --familiarity goes with --model.")
    items = auditing.paraphrased(_read(FramingItem, **source).items)
    if sheets:
        click.echo(f"Wrote {', '.join(map(str, auditing.write_sheets(items, out)))}.")
        return
    if model:
        results = (auditing.probe_familiarity if familiarity else auditing.audit_by_model)(items, model, out)
    else:
        results, agreement = auditing.audit_from_sheets(items, filled, out)
        print_table(agreement)
    counts = Counter(result["familiarity" if familiarity else "audit"] for result in results)
    click.echo(f"Wrote {out}: {', '.join(f'{count} {name}' for name, count in counts.items())}.")
    if errors := [result["error"] for result in results if "error" in result]:
        raise InputError(f"Failed calls left {counted(len(errors), 'item')} undecided ({errors[0]}).")
