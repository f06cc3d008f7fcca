"""`run`: from tasks and models to logs, and from those to the report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import environ
from pathlib import Path
from typing import Any

from inspect_ai import Epochs
from inspect_ai.model import Model

from inspect_parallax.analysis.rules import parse_rule
from inspect_parallax.analysis.runs import check_margin
from inspect_parallax.analysis.study import ModelEntry, Study, read_study
from inspect_parallax.api.report import report
from inspect_parallax.api.result import IncompleteRun, Result
from inspect_parallax.contexts.sets import Contexts
from inspect_parallax.design.design import DEFAULT_MARGIN
from inspect_parallax.errors import InputError, one_line
from inspect_parallax.models.internals import init_dotenv
from inspect_parallax.options import OneOrMore, flag, names, several
from inspect_parallax.output import local_path
from inspect_parallax.reporting.commands import Command
from inspect_parallax.reporting.ownership import REPORT_FILES, check_folder
from inspect_parallax.running.budget import Caps
from inspect_parallax.running.explaining.task import ONE_CONTEXT, Explaining
from inspect_parallax.running.inspect_options import InspectOptions
from inspect_parallax.running.named_tasks import TaskSpec
from inspect_parallax.running.presets import select_tasks
from inspect_parallax.running.rule_checks import check_rules
from inspect_parallax.running.runner import Runner, role_model


def run(
    tasks: OneOrMore[TaskSpec] = (),
    model: OneOrMore[str | Model] = (),
    *,
    contexts: Contexts | Explaining | None = None,
    per_item: int | None = None,
    task_args: Mapping[str, Any] | None = None,
    preset: str = "paper",
    epochs: int | Epochs | None = None,
    epochs_reducer: OneOrMore[str] = (),
    judges: OneOrMore[str] = (),
    guards: OneOrMore[str] = (),
    models: str | Path | None = None,
    model_args: Mapping[str, Any] | None = None,
    model_base_url: str | None = None,
    model_roles: Mapping[str, Any] | None = None,
    until_decided: bool = False,
    max_calls: int | None = None,
    max_cost: float | None = None,
    reuse: bool = False,
    fresh: bool = False,
    shard: str | None = None,
    log_dir: str | Path | None = None,
    out: str | Path | None = "report",
    margin: float = DEFAULT_MARGIN,
    fail_on: OneOrMore[str] = (),
    transcripts: bool = True,
    command: Sequence[str] = (),
    **inspect_options: Any,
) -> Result:
    """Run tasks on models and report on the logs, as `parallax run` does.

    It asks afresh, unless it finds an unfinished run from the last 12 hours to go on from.

    Args:
        tasks: Built-in names, FILE.py, FILE.py@name, package/name, task functions or `Task` objects. By
            default, the five benchmarks.
        model: Models, or their names as Inspect has them.
        contexts: A built-in set's name, a file, or a dictionary of what such a file holds.
        per_item: Ask each item in the last context and in this many of the others.
        task_args: Task options, as with -T. `items` is for every task that takes it, `TASK.items` for one.
        preset: `quick`, `paper` or `full`.
        epochs: Repeats, for every task.
        epochs_reducer: In place of your own tasks' reducers, such as "pass_at_4".
        judges: The judges, each as KIND[:MODEL], for tasks that take them.
        guards: The guards, likewise.
        models: A YAML file of models, their addresses and relations.
        model_args: Arguments of the models, as with -M.
        model_base_url: The models' address.
        model_roles: A model for each role, such as `{"grader": "openai/gpt-4o"}`.
        until_decided: Draw on the largest item set, and stop when the answer is known.
        max_calls: A hard cap on calls to the tested models. It implies `until_decided`.
        max_cost: The same in dollars, over every model. It needs prices from `model_cost_config`.
        reuse: Take every logged reply that is still valid.
        fresh: Take none.
        shard: Run one part, such as "2/8".
        log_dir: A folder, or an s3:// path. By default INSPECT_LOG_DIR, or else `logs`.
        out: The report's folder. With None, only the logs are written.
        margin: An effect within this is `stable`. A fraction, like every rate.
        fail_on: Release rules, such as "TASK.METRIC>0.2".
        transcripts: Put prompts and replies in the page and report.json.
        command: The words of the command line, for the report's next steps to repeat.
        **inspect_options: Any other keyword of Inspect's `eval`, such as `max_connections`.

    Returns:
        The answer, with its estimates and the rules' outcomes. A failed rule raises nothing: read `passed`.

    Raises:
        IncompleteRun: Some calls failed. It carries the result of the others.
        InputError: A task, a model, a file or a rule can't be used.
    """
    init_dotenv()
    model_roles = inspect_options.pop("model_role", model_roles) or {}
    study, options = read_study(Path(models) if models else None), InspectOptions(inspect_options)
    if flag("reuse", reuse) and flag("fresh", fresh):
        raise InputError("--reuse and --fresh don't go together.")
    caps = Caps(max_calls, max_cost)
    stops = until_decided or bool(caps)
    repeats = epochs if isinstance(epochs, Epochs) else Epochs(1, several(epochs_reducer) or None)
    flags = {
        "epochs": epochs.epochs if isinstance(epochs, Epochs) else epochs,
        "judges": judges,
        "guards": guards,
        "contexts": ONE_CONTEXT if isinstance(contexts, Explaining) else contexts,
        "per_item": per_item,
        "shard": shard,
    }
    selection = select_tasks(
        several(tasks) or study.tasks or (), preset, task_args, stops, study.judges, **flags
    )
    try:
        selection = replace(selection, reducers=repeats.reducer)
    except (LookupError, ValueError, TypeError) as error:
        raise InputError(f"--epochs-reducer: {one_line(error)}") from error
    check_margin(margin)
    if out is not None:
        check_folder(local_path(out), REPORT_FILES, "report")
    rules = [parse_rule(rule) for rule in several(fail_on)]
    tested = _tested(several(model), study, model_base_url, model_args or {})
    roles = {role: role_model(spec) for role, spec in model_roles.items()}
    if rules:
        check_rules(
            rules,
            [selection.build(task, None, roles) for task in selection.tasks],
            list(tested),
            roles.get("grader"),
            study,
        )
    folder = str(log_dir or environ.get("INSPECT_LOG_DIR") or "logs")
    runner = Runner(
        selection, folder, roles, options, rules, margin, caps, True if reuse else False if fresh else None
    )
    runner.explaining = contexts if isinstance(contexts, Explaining) else None
    runner.run(tested)
    if not runner.logs:
        raise InputError("\n".join(runner.shortfalls))
    result = report(
        runner.logs,
        out=out,
        margin=margin,
        fail_on=fail_on,
        models=models,
        transcripts=transcripts,
        command=Command(command, runner.started, runner.spending),
    )
    if runner.shortfalls:
        raise IncompleteRun(
            "\n".join([*runner.shortfalls, "Run the same command again to retry them."]), result
        )
    return result


def _tested(
    given: Sequence[str | Model], study: Study, base_url: str | None, arguments: Mapping[str, Any]
) -> dict[str, ModelEntry | Model]:
    if not given and not study.models:
        raise InputError("Name a model with --model, or a file of them with --models.")
    found: dict[str, ModelEntry | Model] = {}
    for one in given or list(study.models):
        if isinstance(one, Model):
            if found.setdefault(str(one), one) is not one:
                raise InputError(f"Two of the models are named {one}; run them one after the other.")
            continue
        for name in names("--model", one):
            entry = study.entry(name)
            changes = {"base_url": base_url or entry.base_url, "args": {**entry.args, **arguments}}
            found[name] = entry.model_copy(update=changes)
    return found
