"""`report`: from logs to verdicts, release rules and the page."""

from pathlib import Path

from inspect_parallax.analysis.annotations import with_audits, with_labels
from inspect_parallax.analysis.gates import apply_rules
from inspect_parallax.analysis.pipeline import analyse, as_frame, ranking_frame, runs_of
from inspect_parallax.analysis.rules import parse_rule
from inspect_parallax.analysis.study import read_study
from inspect_parallax.api.result import Result
from inspect_parallax.design.design import DEFAULT_MARGIN
from inspect_parallax.notes.on_estimates import Remark
from inspect_parallax.options import OneOrMore, several
from inspect_parallax.output import local_path
from inspect_parallax.reporting.commands import UNKNOWN_COMMAND, Command
from inspect_parallax.reporting.folder import write_report
from inspect_parallax.reporting.wording import is_scripted
from inspect_parallax.running.named_tasks import TaskSpec, load_code
from inspect_parallax.sources.files import Locations
from inspect_parallax.sources.own_logs import observe
from inspect_parallax.sources.scoring import SCORES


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
    command: Command = UNKNOWN_COMMAND,
) -> Result:
    """Turn logs into verdicts, release rules and a page, as `parallax report` does.

    Args:
        logs: Log files, folders of them, or the `EvalLog`s that Inspect's `eval` returns.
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
        command: What `run` knows of the command that made the logs.

    Returns:
        The answer, with its estimates and the rules' outcomes. A failed rule raises nothing: read `passed`.

    Raises:
        InputError: The logs, a file or a rule can't be used.
    """
    load_code(several(tasks))
    rules, study = (
        [parse_rule(rule) for rule in several(fail_on)],
        read_study(Path(models) if models else None),
    )
    observations, notes = observe(logs, command.started)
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
    rulings = apply_rules(rules, analysis.decisions, notes)
    folder = None if out is None else local_path(out)
    document, page, render = write_report(
        folder,
        observations if transcripts else observations.assign(**{SCORES: None}).astype({SCORES: "str"}),
        analysis,
        notes,
        rulings,
        transcripts,
        command,
    )
    ranking = ranking_frame(analysis.rankings) if analysis.rankings else None
    return Result(document, as_frame(analysis.decisions), page, render, ranking)
