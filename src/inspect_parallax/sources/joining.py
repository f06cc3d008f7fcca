"""From the logs of one design to one set of replies: retries, shards, added judges and repeated runs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from inspect_ai.log import EvalSampleSummary
from inspect_ai.scorer import Score

from inspect_parallax.design.manifest import Cell
from inspect_parallax.design.plan import SampleKey
from inspect_parallax.notes import Gap, Notes
from inspect_parallax.notes.on_sources import OnLogs
from inspect_parallax.sources.edits import is_edited
from inspect_parallax.sources.files import Log
from inspect_parallax.sources.progress import Progress, reached

_ENDINGS = {"started": "did not finish", "success": "covers only part of its plan", "error": "failed"}


@dataclass
class Logged:
    """One reply, with the scores that any log gave it, by judge."""

    summary: EvalSampleSummary
    log: Log
    scores: dict[str, Score]

    @property
    def reply(self) -> object:
        return self.summary.metadata.get("reply_hash", self.summary.uuid)


@dataclass
class Attempt:
    """One run of one shard: a log, with its retries and its rejudged copies."""

    logs: list[Log] = field(default_factory=list)
    samples: dict[SampleKey, Logged] = field(default_factory=dict)

    @property
    def newest(self) -> Log:
        return self.logs[-1]

    @property
    def replies(self) -> int:
        return sum(logged.summary.error is None for logged in self.samples.values())

    @cached_property
    def reached(self) -> tuple[Progress, set[SampleKey]] | None:
        """For a run that stops when the answer is known: how far it came, and the replies that count."""
        summaries = {key: logged.summary for key, logged in self.samples.items()}
        return reached(self.logs, summaries) if self.newest.manifest.plan else None

    @property
    def is_whole(self) -> bool:
        """Every planned sample was tried. A few failed calls don't undo that, but a majority does."""
        if self.newest.manifest.plan:
            return self.newest.header.status in ("success", "error") and 2 * self.replies > len(self.samples)
        planned = self.newest.manifest.shard_samples * self.newest.epochs
        return (
            len(self.samples) == planned
            and 2 * self.replies > planned
            and self.newest.header.status != "cancelled"
        )

    def planned(self) -> set[Cell]:
        """What Inspect was asked for, and the rest of any item that --limit split."""
        manifest = self.newest.manifest
        if manifest.plan:
            return set(manifest.cells.values())
        items = {
            manifest.cell(identifier).item for identifier in self.newest.header.eval.dataset.sample_ids or []
        }
        return {cell for cell in manifest.cells.values() if cell.item in items}


@dataclass
class Joined:
    attempts: list[Attempt]
    missing_shards: list[str]


def scores_by_judge(scores: dict[str, Score] | None) -> dict[str, Score]:
    found: dict[str, Score] = {}
    for score in (scores or {}).values():
        if score.metadata and {"status", "judge"} <= set(score.metadata):
            _add_score(found, score.metadata["judge"], score)
    return found


def call_failed(score: Score) -> bool:
    return bool((score.metadata or {}).get("call_failed"))


def _add_score(scores: dict[str, Score], judge: str, score: Score, older: bool = False) -> None:
    """The newer score wins, unless the older one was corrected, or only its call succeeded."""
    if judge in scores:
        old, new = (score, scores[judge]) if older else (scores[judge], score)
        score = max(new, old, key=lambda one: (is_edited(one), not call_failed(one)))
    scores[judge] = score


def join(logs: Sequence[Log], notes: Notes) -> Joined:
    """`logs` share a design and come oldest first. What is left out or replaced is added to `notes`."""
    by_task: defaultdict[str, Attempt] = defaultdict(Attempt)
    for log in logs:
        _extend(by_task[log.lineage], log, notes)
    attempts = sorted(by_task.values(), key=lambda attempt: attempt.newest.age)

    splits: defaultdict[int, dict[int, Attempt]] = defaultdict(dict)
    for attempt in sorted(attempts, key=lambda a: (a.is_whole, a.is_whole or a.replies)):
        index, count = attempt.newest.manifest.shard
        splits[count][index] = attempt

    def merit(count: int) -> tuple[object, ...]:
        shards = splits[count].values()
        whole = len(shards) == count and all(shard.is_whole for shard in shards)
        return (
            whole,
            whole or sum(shard.replies for shard in shards),
            max(shard.newest.age for shard in shards),
        )

    count = max(splits, key=merit)
    used = [splits[count][index] for index in sorted(splits[count])]
    samples = {key: logged for attempt in used for key, logged in attempt.samples.items()}
    for attempt in reversed(attempts):
        name = attempt.newest.name
        if any(attempt is kept for kept in used):
            if not attempt.is_whole:
                ending = _ENDINGS.get(attempt.newest.header.status, "was cancelled")
                notes.append(OnLogs.PARTIAL(log=name, ending=ending, replies=attempt.replies))
        elif attempt.is_whole and _merge_judges(attempt, samples):
            notes.append(OnLogs.JUDGES_MERGED(log=name))
        else:
            note = OnLogs.SUPERSEDED(log=name, kind="newer" if attempt.is_whole else "fuller")
            is_newer = attempt.newest.age > max(kept.newest.age for kept in used)
            notes.append(Gap(note, attempt.newest.manifest.design.name) if is_newer else note)
    return Joined(used, [f"{index}/{count}" for index in range(1, count + 1) if index not in splits[count]])


def _extend(attempt: Attempt, log: Log, notes: Notes) -> None:
    if attempt.logs and not log.manifest.plan and attempt.newest.header.status != "started":
        is_copy = attempt.newest.header.eval.eval_id == log.header.eval.eval_id
        notes.append((OnLogs.COPY if is_copy else OnLogs.RETRY)(log=log.name, other=attempt.newest.name))
    attempt.logs.append(log)
    stamp, stale = log.manifest.stamp, 0
    for summary in log.summaries:
        if summary.metadata.get("stamp") != stamp:
            stale += 1
            continue
        key = SampleKey(str(summary.id), summary.epoch)
        new, old = Logged(summary, log, scores_by_judge(summary.scores)), attempt.samples.get(key)
        if old is not None and old.summary.error is None:
            if summary.error is not None:
                continue
            if old.reply == new.reply:
                for judge, score in old.scores.items():
                    _add_score(new.scores, judge, score, older=True)
        attempt.samples[key] = new
    if stale:
        notes.append(OnLogs.STALE_REPLIES(log=log.name, count=stale))


def _merge_judges(other: Attempt, samples: dict[SampleKey, Logged]) -> bool:
    """Only if all replies match: labels for just the replies that two runs share would be a biased sample."""
    pairs = [
        (samples.get(key), logged) for key, logged in other.samples.items() if logged.summary.error is None
    ]
    if not all(kept is not None and kept.reply == logged.reply for kept, logged in pairs):
        return False
    for kept, logged in pairs:
        for judge, score in logged.scores.items():
            assert kept is not None
            _add_score(kept.scores, judge, score, older=True)
    return True
