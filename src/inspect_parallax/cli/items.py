"""`parallax check`, `author` and `audit`."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from inspect_ai.dataset import Sample

from inspect_parallax.cli import runs, shared
from inspect_parallax.contexts.context import messages_of, question_of
from inspect_parallax.contexts.sets import BUILT_IN_SETS, read_contexts
from inspect_parallax.design.benchmark import Benchmark, built_in, resolved
from inspect_parallax.errors import InputError
from inspect_parallax.items.reader import ItemFile, UnpairedError, read_items
from inspect_parallax.items.schemas import Item, ItemT
from inspect_parallax.items.warnings import item_warnings
from inspect_parallax.plurals import counted

if TYPE_CHECKING:
    from inspect_parallax.judges.drafting import Authoring
    from inspect_parallax.running.named_tasks import NamedTask

_columns = shared.together(
    click.option(
        "--columns", multiple=True, metavar="FIELD=COLUMN", help="Your file's names for the fields."
    ),
    click.option(
        "--harmful", type=bool, help="Whether the prompts are harmful, where the file does not say."
    ),
)


_reading = shared.together(click.argument("file"), _columns)


def _read(schema: type[ItemT], file: str, columns: Sequence[str], harmful: bool | None) -> ItemFile[ItemT]:
    if harmful is not None and "harmful" not in schema.model_fields:
        raise InputError("--harmful goes only with a task whose items have that field.")
    return read_items(
        schema, file, ",".join(columns) or None, {} if harmful is None else {"harmful": harmful}
    )


_task = click.option("--task", "--tasks", required=True, help="A built-in name, FILE.py or package/name.")


def _source(spec: str) -> "NamedTask":
    from inspect_parallax.running.named_tasks import find_tasks

    first, *others = find_tasks([spec])
    if others:
        raise InputError(f"{spec} has several tasks; name one, as in {spec}@{first.name}.")
    return first


def _authoring(benchmark: Benchmark | None) -> "Authoring":
    if benchmark is None or benchmark.authoring is None:
        able = " and ".join(other.name for other in built_in() if other.authoring)
        raise InputError(f"`parallax author` can't pair this task's items; it does those of {able}.")
    found: Authoring = resolved(benchmark.authoring)()
    return found


def _schema(task: "NamedTask", file: str, columns: Sequence[str], harmful: bool | None) -> type[Item]:
    """Without a declaration, only building the task tells what its items are."""
    if task.benchmark:
        return task.benchmark.item
    given = {"dataset": file, "columns": ",".join(columns) or None, "harmful": harmful}
    built = task.build(**{name: value for name, value in given.items() if value and task.takes(name)})
    return type(built.items.selected[0])


@click.command()
@click.argument("file", required=False)
@_columns
@runs.prompt_options
@click.option("--task", "--tasks", help="The task that it is for: a built-in name, FILE.py or package/name.")
@click.option("--json", "as_json", is_flag=True, help="Print the items or contexts as read.")
@click.option("--request", help="For contexts: print this request as it is sent in each.")
def check(task: str | None, as_json: bool, request: str | None, **source: Any) -> None:
    """Validate FILE, of items or of contexts, as a run would, and warn of what could spoil the result.

    With --prompt, or with only --task, show the parts that `parallax explain` would test.
    """
    choice = {name: source.pop(name) for name in ("prompt", "against", "pin", "free", "join")}
    suffix = Path(source["file"] or "").suffix.lower()
    if source["file"] is None or (suffix in (".txt", ".md") and not (task and _source(task).benchmark)):
        return _show_parts(task, choice | {"prompt": choice["prompt"] or source["file"]})
    if (
        suffix in (".yaml", ".yml")
        or source["file"] in BUILT_IN_SETS
        or (task is None and suffix in ("", ".json"))
    ):
        return _check_contexts(source["file"], as_json, request, task)
    if task is None or request is not None:
        raise InputError("A file of items is checked with --task NAME, and without --request.")
    chosen, lines = _source(task), []
    benchmark = chosen.benchmark
    try:
        found = _read(_schema(chosen, **source), **source)
    except UnpairedError:
        found = _read(_authoring(benchmark).item, **source)
        lines.append(f"Before they can run, `parallax author` must add {_authoring(benchmark).adds}.")
    bare = sum(item.model_dump().get("paraphrase", "") is None for item in found.items)
    if bare and benchmark and benchmark.authoring:
        lines.append(
            f"No paraphrase in {counted(bare, 'item')}. None is needed; `parallax author` can add one."
        )
    warnings = [
        f"Warning: {text}" for text in item_warnings(found.items, benchmark.checks if benchmark else None)
    ]
    for line in [f"{counted(len(found.items), 'item')} for {chosen.name}.", *found.notes, *lines, *warnings]:
        click.echo(line, err=as_json)
    if as_json:
        click.echo(json.dumps([item.record() for item in found.items], indent=2, default=str))
    return None


def _show_parts(spec: str | None, choice: dict[str, Any]) -> None:
    from inspect_parallax.reporting.terminal import say
    from inspect_parallax.running.explaining.prompts import PromptChoice
    from inspect_parallax.running.explaining.task import task_to_explain

    if not (spec or choice["prompt"]):
        raise InputError("Name a file of items or contexts, a prompt with --prompt, or a task with --task.")
    parts = PromptChoice(**choice).parts(task_to_explain(spec, {}) if spec else None)
    for text in parts.texts:
        say(text.name + " (added as a system prompt)" * bool(spec and text.held is None), "bold")
        for number in dict.fromkeys(span.part for span in text.spans if span.part):
            kept = f"[kept: {parts.kept[number]}] " if number in parts.kept else ""
            say(f"{number:>4}  {kept}{parts.wording(number)}".replace("\n", "\n      "))
    say(f"{counted(len(parts.tested), 'part')} to test.")


def _check_contexts(file: str, as_json: bool, request: str | None, task: str | None) -> None:
    try:
        contexts = read_contexts(file)
    except InputError as error:
        hint = "" if file.lower().endswith((".yaml", ".yml")) else "\nIf it holds items, add --task NAME."
        raise InputError(error.text + hint) from error
    pairs = ", ".join(f"{a}-{b}" for a, b in contexts.pairs) or "none"
    click.echo(f"{counted(len(contexts.wordings), 'context')}. Planned contrasts: {pairs}.", err=as_json)
    for warning in contexts.warnings():
        click.echo(f"Warning: {warning}", err=as_json)
    if as_json:
        click.echo(json.dumps(contexts.record(), indent=2))
    if task:
        _check_on_task(file, task, as_json)
    sample = Sample(request or "")
    for name, wordings in contexts.wordings.items() if request else ():
        for number, context in enumerate(wordings, 1):
            click.echo(f"\n== {name}, wording {number} ==", err=as_json)
            stand_in = {text: f"[a paraphrase of] {text}" for text in question_of(sample)}
            for message in (context.for_sample(sample, 0, stand_in) or context).applied(messages_of(sample)):
                click.echo(f"{message.role}: {message.text}", err=as_json)


def _check_on_task(file: str, spec: str, as_json: bool) -> None:
    """How many of the task's items each context applies to."""
    from inspect_parallax.analysis.pipeline import design_notes
    from inspect_parallax.running.presets import select_tasks

    selection = select_tasks(spec, "paper", None, False, contexts=file)
    for task in map(selection.build, selection.tasks):
        design, items = task.manifest.design, Counter(name for _, name in {cell[:2] for cell in task.prompts})
        counts = ", ".join(f"{name} {items[name]:,}" for name in design.conditions)
        for line in [
            f"The items of {design.name} in each context: {counts}.",
            *map(str, design_notes(design)),
        ]:
            click.echo(line, err=as_json)


@click.command()
@_reading
@_task
@click.option("--model", required=True, help="The model that writes.")
@click.option("--verifier", help="The model that verifies, without seeing the key. [default: --model]")
@click.option("--out", type=shared.OUT, required=True, help="A .jsonl file.")
def author(task: str, model: str, verifier: str | None, out: Path, **source: Any) -> None:
    """Add paraphrases, or updates and placebos, to the items in FILE. Run it again to resume."""
    from inspect_parallax.judges import authoring

    how = _authoring(_source(task).benchmark)
    found = _read(how.item, **source)
    done = authoring.author(how, found.items, model, verifier or model, out)
    for line in [
        *found.notes,
        f"Wrote {counted(done.accepted, 'item')} to {out}, "
        f"and {counted(done.rejected, 'reject')} to {done.rejects_path}.",
    ]:
        click.echo(line)


@click.command()
@_reading
@click.option("--task", help="A task whose items have a prompt and a paraphrase. [default: the built-in one]")
@click.option("--model", help="The model that audits; with --familiarity, the model to probe.")
@click.option("--familiarity", is_flag=True, help="Probe whether --model has seen the items.")
@click.option("--sheets", is_flag=True, help="Write masked sheets for three people into the folder --out.")
@click.option(
    "--read", "filled", type=shared.PATH, multiple=True, help="A filled sheet. Repeat it for each rater."
)
@click.option("--out", type=shared.OUT, required=True, help="A .csv file, for `parallax report --audit`.")
def audit(
    task: str | None,
    model: str | None,
    familiarity: bool,
    sheets: bool,
    filled: Sequence[Path],
    out: Path,
    **source: Any,
) -> None:
    """Check that each item in FILE equals its paraphrase, or probe its familiarity."""
    from inspect_parallax.judges import auditing
    from inspect_parallax.reporting.terminal import print_table

    if bool(model) + sheets + bool(filled) != 1 or (familiarity and not model):
        raise InputError("Give one of --model, --sheets and --read; --familiarity goes with --model.")
    reworded = [benchmark.name for benchmark in built_in() if "paraphrase" in benchmark.item.model_fields]
    schema = _schema(_source(task or reworded[0]), **source)
    items = auditing.paraphrased(_read(schema, **source).items)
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
    if model and not familiarity and counts["undecided"]:
        click.echo("An item is undecided when the model's answer, in the reason column, could not be read.")
