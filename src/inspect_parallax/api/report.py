"""`report`: from logs to verdicts, release rules and the page."""

from pathlib import Path
from typing import Any

from inspect_parallax.analysis.annotations import with_audits, with_labels
from inspect_parallax.analysis.explaining.search import search_of
from inspect_parallax.analysis.gates import apply_rules, parse_rules
from inspect_parallax.analysis.pipeline import analyse, as_frame, ranking_frame, runs_of
from inspect_parallax.analysis.study import read_study
from inspect_parallax.api.result import Result
from inspect_parallax.api.result_files import Reading, observe_grid, read_files
from inspect_parallax.design.design import DEFAULT_MARGIN
from inspect_parallax.design.trials import TRIAL
from inspect_parallax.errors import InputError
from inspect_parallax.notes import Notes
from inspect_parallax.notes.on_estimates import Remark
from inspect_parallax.options import OneOrMore, several
from inspect_parallax.output import local_path
from inspect_parallax.reporting.commands import UNKNOWN_COMMAND, Command
from inspect_parallax.reporting.folder import write_explanation, write_report
from inspect_parallax.reporting.wording import is_scripted
from inspect_parallax.running.named_tasks import TaskSpec, load_code
from inspect_parallax.sources.files import Locations, paths_of
from inspect_parallax.sources.own_logs import observe
from inspect_parallax.sources.records import Exchange
from inspect_parallax.sources.scoring import SCORES
from inspect_parallax.sources.selecting import Where
from inspect_parallax.sources.tables import Layout


def report(
    logs: Locations,
    *,
    out: str | Path | None = "report",
    tasks: OneOrMore[TaskSpec] = (),
    margin: float = DEFAULT_MARGIN,
    by: OneOrMore[str] = (),
    fail_on: OneOrMore[str] = (),
    models: str | Path | None = None,
    labels: OneOrMore[str | Path] = (),
    audit: OneOrMore[str | Path] = (),
    drop_failed: bool = False,
    transcripts: bool = True,
    where: OneOrMore[str] = (),
    outcome: OneOrMore[str] = (),
    scale: Any = None,
    cluster: str | None = None,
    ignore_inputs: bool = False,
    baseline: str | None = None,
    id: str = "id",
    model_column: str | None = None,
    context_column: OneOrMore[str] = (),
    prompt: str | None = None,
    reply: str | None = None,
    repeats: bool = False,
    command: Command = UNKNOWN_COMMAND,
) -> Result:
    """Turn logs into verdicts, release rules and a page, as `parallax report` does.

    Parallax's own logs declare their ids and outcomes, and take none of the options from `outcome` on.

    Args:
        logs: Log files, folders of them, or the `EvalLog`s that Inspect's `eval` returns. Or a grid: a table
            with a row for each item, model and context, or another harness's results.
        out: The report's folder. With None, no file is written.
        tasks: The tasks that made the logs, for the code of their own metrics, estimates and tables.
        margin: An effect within this is `stable`. A fraction, like every rate.
        by: Item fields to break the estimates down by.
        fail_on: Release rules, such as "TASK.METRIC>0.2".
        models: A YAML file that says which models are related.
        labels: Labelled sheets, to correct for the judge's errors.
        audit: Results of `parallax audit`, to stratify by.
        drop_failed: Leave out the items that failed the audit.
        transcripts: Put prompts and replies in the page and report.json.
        where: Keep only some rows, each as COLUMN=VALUE.
        outcome: Scores or columns, each as NAME or NAME=LABEL,LABEL. By default, a log's scores.
        scale: The range of a score that is not from 0 to 1, such as (1, 10), or a dictionary of them.
        cluster: Items that share this field are one unit. By default, the task's own.
        ignore_inputs: Pair by id even where the prompts differ.
        baseline: The context that the others are set against. By default, the last one met.
        id: A table's column of item ids.
        model_column: Its column of models, if that is not `model`.
        context_column: Its column of contexts, if that is not `context`. Several make one context together.
        prompt: Its column of prompts, if that has an unusual name.
        reply: Its column of replies, likewise.
        repeats: Rows that share an id, a model and a context are repeats.
        command: What `run` knows of the command that made the logs.

    Returns:
        The answer, with its estimates and the rules' outcomes. A failed rule raises nothing: read `passed`.

    Raises:
        InputError: The logs, a file or a rule can't be used.
    """
    load_code(several(tasks))
    study = read_study(Path(models) if models else None)
    layout = Layout(id, prompt, reply, repeats, model_column, tuple(several(context_column)))
    reading = Reading(tuple(several(outcome)), (), scale, cluster, ignore_inputs, layout, baseline)
    paths, kept, texts = paths_of(logs), Where.parse(several(where)), dict[str, Exchange]()
    notes: Notes = [*kept.notes]
    if files := read_files(paths, reading, several(by), kept, True, notes):
        observations, texts = observe_grid(files, reading, several(by), notes)
    else:
        reading.refuse_for_own_logs()
        observations, on_logs = observe(paths, command.started)
        observations, notes = kept.of_observations(observations), notes + on_logs
    folder = None if out is None else local_path(out)
    if TRIAL in observations:
        if several(fail_on):
            raise InputError("These are the logs of `parallax explain`, which has no release rules.")
        search = search_of(observations, margin)
        published, decisions, parts = write_explanation(folder, search, notes, transcripts, command)
        return Result(published[0], as_frame(decisions), *published[1:], explanation=parts)
    if sheets := several(labels):
        observations = with_labels(observations, list(map(Path, sheets)), notes)
    observations, strata = with_audits(observations, list(map(Path, several(audit))), drop_failed, notes)
    runs = runs_of(observations, [*several(by), *strata], margin)
    study.simulation |= is_scripted(runs)
    analysis = analyse(runs, study)

    named = {*study.models, *(entry.base for entry in study.models.values() if entry.base)}
    notes += analysis.notes
    notes += [
        Remark.UNKNOWN_MODEL(file=models, model=name) for name in sorted(named - {r.model for r in runs})
    ]
    rulings = apply_rules(parse_rules(several(fail_on), analysis.decisions), analysis.decisions, notes)
    document, page, render = write_report(
        folder,
        observations if transcripts else observations.assign(**{SCORES: None}).astype({SCORES: "str"}),
        analysis,
        notes,
        rulings,
        transcripts,
        command,
        texts,
    )
    ranking = ranking_frame(analysis.rankings) if analysis.rankings else None
    return Result(document, as_frame(analysis.decisions), page, render, ranking)
