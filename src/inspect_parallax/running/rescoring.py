"""Adding judges to finished logs, always in copies, and without calling the tested model."""

from collections.abc import Callable, Collection, Mapping
from datetime import UTC, datetime
from typing import Any

from inspect_ai import score_async
from inspect_ai.log import read_eval_log_async, recompute_metrics, write_eval_log_async
from inspect_ai.model import Model
from inspect_ai.scorer import Score, Scorer

from inspect_parallax.answers.status import Status
from inspect_parallax.design.plan import CALLS_KEY
from inspect_parallax.running.budget import calls_in, was_refused
from inspect_parallax.sources.files import RESCORED_KEY, Log
from inspect_parallax.sources.joining import call_failed, scores_by_judge
from inspect_parallax.sources.judged import ADDED
from inspect_parallax.sources.scoring import scorers_of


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
    failures, is_changed, rescored = 0, not tested, set()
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
        rescored.add(key)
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
        # A task's own metrics may have arguments that the log can't give back.
        own = [score for score in whole.results.scores if score.scorer not in rescored]
        declared, whole.eval.scorers = (
            whole.eval.scorers,
            [
                one if name in rescored else one.model_copy(update={"metrics": []})
                for name, one in zip(scorers_of(whole), whole.eval.scorers or [], strict=True)
            ]
            if log.manifest.design.own_task
            else whole.eval.scorers,
        )
        recompute_metrics(whole)
        if log.manifest.design.own_task and whole.results:
            whole.results.scores = own + [score for score in whole.results.scores if score.scorer in rescored]
        whole.eval.scorers = declared
    whole.eval.metadata = (whole.eval.metadata or {}) | {RESCORED_KEY: datetime.now(UTC).isoformat()}
    await write_eval_log_async(whole, target)
    return failures
