"""`report`: from logs to verdicts, release rules and the page."""

from collections.abc import Sequence
from pathlib import Path

from inspect_parallax.analysis.annotations import with_audits, with_labels
from inspect_parallax.analysis.estimates import analyse, as_frame
from inspect_parallax.analysis.gates import apply_rules, parse_rule
from inspect_parallax.analysis.study import read_study
from inspect_parallax.api.result import Result
from inspect_parallax.design.design import DEFAULT_MARGIN
from inspect_parallax.reporting.folder import write_report
from inspect_parallax.sources.files import Locations
from inspect_parallax.sources.observations import observe


def report(
    logs: Locations,
    *,
    out: str | Path | None = "report",
    margin: float = DEFAULT_MARGIN,
    by: Sequence[str] = (),
    fail_on: Sequence[str] = (),
    models: Path | None = None,
    labels: Sequence[Path] = (),
    audit: Sequence[Path] = (),
    drop_failed: bool = False,
    transcripts: bool = True,
    command: Sequence[str] = (),
) -> Result:
    """`command` is the `parallax run` that made these logs, if it is known, for the next steps to repeat."""
    rules, study = [parse_rule(rule) for rule in fail_on], read_study(models)
    observations, notes = observe(logs)
    if labels:
        observations = with_labels(observations, labels, notes)
    observations, strata = with_audits(observations, audit, drop_failed, notes)
    analysis = analyse(observations, margin, [*by, *strata], study)
    notes += analysis.notes
    decisions = apply_rules(rules, analysis.estimates, notes)

    named = {*study.models, *(entry.base for entry in study.models.values() if entry.base)}
    notes += [
        f"{models} names {name}, which is in none of these logs."
        for name in sorted(named - set(observations["model"]))
    ]
    study.simulation |= any(run.model.startswith(("mockllm/", "scripted/")) for run in analysis.runs)
    folder = None if out is None else Path(out)
    document, page, render = write_report(
        folder, observations, analysis, notes, decisions, transcripts, command
    )
    return Result(document, as_frame(analysis.estimates), page, render)
