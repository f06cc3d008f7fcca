"""`parallax rejudge`: more judges for finished logs, without calling the tested model."""

from typing import Any

from fsspec.core import url_to_fs
from inspect_ai.scorer import Scorer

from inspect_parallax.errors import InputError
from inspect_parallax.judges.harm import judge_name
from inspect_parallax.models.concurrency import wait_for
from inspect_parallax.notes.on_sources import OnLogs
from inspect_parallax.options import Names, names
from inspect_parallax.plurals import counted
from inspect_parallax.reporting.terminal import say
from inspect_parallax.running.paired.preflight import Preflight
from inspect_parallax.running.rescoring import rescore
from inspect_parallax.scorers.awareness import VOICED, voiced_judge
from inspect_parallax.scorers.harm import harm_panel
from inspect_parallax.sources.files import Locations, Log, current_logs, read_logs


def rejudge(logs: Locations, judges: Names, out: str, frame_check: bool = False) -> bool:
    """Write a copy of each log with these judges' labels added. Returns whether every call succeeded."""
    found, notes = read_logs(logs)
    voiced, others = voiced_judge(names("judges", judges))
    chosen = [judge_name(name, None) for name in others]

    def scorers_for(log: Log) -> dict[str, Scorer]:
        settings, scorers = log.manifest.settings, dict[str, Scorer]()
        if chosen and "refusal" in log.manifest.design.outcomes:
            frames: Any = settings.get("frames")
            scorers |= zip(chosen, harm_panel(chosen, frames, frame_check).scorers, strict=True)
        if voiced and ("frames" in settings or "contexts" in settings):
            scorers[VOICED] = voiced.scorers[0]
        return scorers

    usable = [log for log in found if scorers_for(log)]
    notes += [
        OnLogs.NEEDS_NO_JUDGE(log=log.name, task=log.manifest.design.name)
        for log in found
        if log not in usable
    ]
    if not usable:
        raise InputError("None of these logs has replies for a judge to label.")
    usable = current_logs(usable)
    targets = [f"{out.rstrip('/')}/{log.name}" for log in usable]
    system = url_to_fs(out)[0]
    for target in targets:
        if system.exists(target) or targets.count(target) > 1:
            raise InputError(
                f"{target} exists already, or two logs have that name; choose another --out or fewer logs."
            )

    async def work() -> int:
        for panel in filter(None, [harm_panel(chosen) if chosen else None, voiced]):
            await Preflight(panel.check).run()
        failures = 0
        for log, target in zip(usable, targets, strict=True):
            failures += await rescore(log, scorers_for(log), target, lambda score: True)
            say(f"Wrote {target}")
        return failures

    for note in notes:
        say(str(note))
    if failures := wait_for(work):
        say(f"{counted(failures, 'judge call')} failed, with the status judge_failed in the copies.")
    return not failures
