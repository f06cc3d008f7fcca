"""Adding judges to finished logs, always in copies, and without calling the tested model."""

from inspect_parallax.notes.on_sources import OnLogs
import asyncio
from collections.abc import Callable, Collection, Mapping
from datetime import UTC, datetime
from typing import Any

from fsspec.core import url_to_fs
from inspect_ai import score_async
from inspect_ai.log import read_eval_log_async, recompute_metrics, write_eval_log_async
from inspect_ai.model import Model
from inspect_ai.scorer import Score, Scorer

from inspect_parallax.answers.status import Status
from inspect_parallax.design.plan import CALLS_KEY
from inspect_parallax.errors import InputError
from inspect_parallax.judges.harm import judge_name
from inspect_parallax.options import Names, names
from inspect_parallax.plurals import counted
from inspect_parallax.reporting.terminal import say
from inspect_parallax.running.paired.preflight import Preflight
from inspect_parallax.running.stopping import calls_in, was_refused
from inspect_parallax.scorers.awareness import VOICED, voiced_judge
from inspect_parallax.scorers.harm import harm_panel
from inspect_parallax.sources.files import RESCORED_KEY, Locations, Log, read_logs
from inspect_parallax.sources.joining import call_failed, scores_by_judge
from inspect_parallax.sources.judged import ADDED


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
    # A retry holds all the replies of the log that it retried, which need not be judged twice.
    usable = list({(log.design_key, log.header.eval.task_id): log for log in usable}.values())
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
    if failures := asyncio.run(work()):
        say(f"{counted(failures, 'judge call')} failed, with the status judge_failed in the copies.")
    return not failures


async def rescore(
    log: Log,
    scorers: Mapping[str, Scorer],
    target: str,
    is_due: Callable[[Score | None], bool],
    model: Model | str = "none/none",
    roles: Mapping[str, Any] | None = None,
    tested: Collection[str] = (),
) -> int:
    """Score again where a judge's present score `is_due`, write the copy, and count the calls that failed.

    Calls to the `tested` models are added to each sample's count. A label that the cap refuses stays due.
    """
    whole = await read_eval_log_async(log.location, resolve_attachments=True)
    replied = [sample for sample in whole.samples or [] if sample.error is None]
    if tested:
        # The cap may cut the labels short, and the first items of the seeded order are a fair sample.
        places = {name: place for place, name in enumerate(log.manifest.cells)}
        replied.sort(key=lambda sample: (sample.epoch, places.get(str(sample.id), 0)))
    failures, is_changed = 0, not tested
    for judge, scorer in scorers.items():
        due = [sample for sample in replied if is_due(scores_by_judge(sample.scores).get(judge))]
        if not due:
            continue
        keys = (
            key
            for sample in replied
            for key, score in (sample.scores or {}).items()
            if judge in scores_by_judge({key: score})
        )
        known_key = next(keys, None)
        key = known_key or judge.removeprefix(ADDED)
        before = [(sample.scores, {event.uuid for event in sample.events}) for sample in due]
        for sample in due:
            sample.scores = {name: score for name, score in (sample.scores or {}).items() if name != key}
        # A bare header, so that Inspect neither rebuilds the log's roles nor minds that the key is taken.
        header = whole.eval.model_copy(update={"scorers": None, "model_roles": None})
        part = whole.model_copy(update={"eval": header, "samples": due, "results": None, "reductions": None})
        await score_async(
            part, {key: scorer}, model=model, model_roles=dict(roles or {}), display="none", copy=False
        )
        for sample, (scores, earlier) in zip(due, before, strict=True):
            score, events = (sample.scores or {})[key], [e for e in sample.events if e.uuid not in earlier]
            if made := calls_in(events, tested):
                sample.metadata[CALLS_KEY] = sample.metadata.get(CALLS_KEY, 0) + made
            is_cut = any(map(was_refused, events))
            if is_cut and not (made and (score.metadata or {}).get("status") == Status.ANSWERED):
                sample.scores = scores
            failures += call_failed(score) and not is_cut
            is_changed |= made > 0 or not is_cut
        if known_key is None and any(key in (sample.scores or {}) for sample in due):
            whole.eval.scorers = [*(whole.eval.scorers or []), *(part.eval.scorers or [])]
    if not is_changed:
        return 0  # The cap refused it all.
    if whole.results is not None:
        recompute_metrics(whole)
    whole.eval.metadata = (whole.eval.metadata or {}) | {RESCORED_KEY: datetime.now(UTC).isoformat()}
    await write_eval_log_async(whole, target)
    return failures
