"""One task on one model, and what its log folder says is left to do."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from inspect_ai.log import (
    EvalLogInfo,
    EvalSampleSummary,
    RecoveryNotAvailable,
    list_eval_logs,
    recover_eval_log,
)
from inspect_ai.model import Model
from inspect_ai.scorer import Score, Scorer

from inspect_parallax.design.plan import NOT_ASKED, SampleKey
from inspect_parallax.errors import InputError
from inspect_parallax.running.budget import CallCount
from inspect_parallax.running.explaining.schedule import SearchScheduler
from inspect_parallax.running.origins import Origin
from inspect_parallax.running.paired.preflight import LABEL_ORIGIN
from inspect_parallax.running.paired.task import PairedTask
from inspect_parallax.running.scheduler import Ending, Scheduler, Scores
from inspect_parallax.sources.edits import is_edited
from inspect_parallax.sources.files import Log, current_logs, read_logs
from inspect_parallax.sources.joining import call_failed, scores_by_judge
from inspect_parallax.sources.own_scores import logged_scores
from inspect_parallax.sources.progress import was_asked


@dataclass(eq=False)
class Job:
    task: PairedTask
    model: Model
    folder: str
    grader: Model | None
    origin: Origin
    ending: Ending | None = None
    failed: set[SampleKey] = field(default_factory=set)
    """The calls that have failed during this command, and are not made again in it."""
    retried: set[SampleKey] = field(default_factory=set)
    """Those that have had a second try while the service was up. If one fails again, it is missing."""
    hit_the_cap: bool = False
    """One of its calls was refused."""
    _set_aside: set[str] = field(default_factory=set)
    """The logs of the runs that this one does not go on from."""
    _read: tuple[object, list[Log]] = (None, [])

    @property
    def name(self) -> str:
        return self.task.manifest.design.name

    @cached_property
    def count(self) -> CallCount:
        return CallCount(self.folder, self.logs())

    @property
    def judges(self) -> dict[str, Scorer]:
        """The task's scorers, by the judge's name that they will record."""
        names = self.task.panel.names(self.grader)
        # A reframed task's own scorers come first.
        return dict(zip(names, list(self.task.scorer or [])[-len(names) :], strict=True))

    def logs(self) -> list[Log]:
        """This run's, and those that it goes on from. Oldest first."""
        listed = [
            (name, info.size, info.mtime) for name, info in self._listed() if name not in self._set_aside
        ]
        if listed != self._read[0]:
            self._read = listed, _readable([name for name, *_ in listed])
        return self._read[1]

    def earlier_runs(self) -> Iterator[list[Log]]:
        """The logs of each run in the folder, the newest run first."""
        runs = defaultdict(list)
        for name, info in self._listed():
            runs[info.task_id.removesuffix("-recovered")].append((name, info.mtime))
        for logs in sorted(
            runs.values(), key=lambda logs: max(mtime or 0 for _, mtime in logs), reverse=True
        ):
            yield from filter(None, [_readable([name for name, _ in logs])])

    def go_on_from(self, logs: Sequence[Log]) -> None:
        """With none, the job starts afresh. No log is removed."""
        self._set_aside = {name for name, _ in self._listed()} - {log.location for log in logs}
        vars(self).pop("count", None)
        self.recover()

    def _listed(self) -> list[tuple[str, EvalLogInfo]]:
        return [(info.name.removeprefix("file://"), info) for info in list_eval_logs(self.folder)]

    def recover(self) -> None:
        """A killed run's last replies are only in Inspect's buffer. This puts them in a copy of its log."""
        for log in self.logs()[-1:]:
            if log.header.status == "started":
                with suppress(RecoveryNotAvailable, FileExistsError, ValueError):
                    recover_eval_log(log.location, status="cancelled", untrusted_metrics="warn")

    def asked(self) -> dict[SampleKey, EvalSampleSummary]:
        summaries = (summary for log in current_logs(self.logs()) for summary in log.summaries)
        return {
            SampleKey(str(summary.id), summary.epoch): summary for summary in summaries if was_asked(summary)
        }

    def own_scores(self) -> dict[SampleKey, str]:
        """What the looks need of a reframed task's earlier replies."""
        if not (self.task.manifest.plan and self.task.scoring) or self.task.parts:
            return {}
        texts = (
            logged_scores(log, self.task.scoring_as_run or self.task.scoring)
            for log in current_logs(self.logs())
        )
        return {key: text for by_key in texts for key, text in by_key.items()}

    def scheduler(self, calls_left: Callable[[], float] = lambda: 0, attempts: int = 1) -> Scheduler:
        """Where the job stands, by its logs. Calls that failed in an earlier command are due again."""
        asked, replies = self.asked(), dict[SampleKey, Scores].fromkeys(self.failed)
        replies |= {key: summary.scores for key, summary in asked.items() if summary.error is None}
        kind = SearchScheduler if self.task.parts else Scheduler
        scheduler = kind(self.task, str(self.model), replies, 0, calls_left, attempts)
        scheduler.own_scores, scheduler.retried = self.own_scores(), self.retried
        scheduler.resume({key: summary.metadata for key, summary in asked.items()})
        scheduler.advance()
        return scheduler

    def is_due(self, score: Score | None) -> bool:
        """A label is missing, its call failed, or this run asks more of it than the last did."""
        if score is None or call_failed(score):
            return True
        details, origins = score.metadata or {}, self.task.preflight.label_origins
        is_outdated = origins.get(details["judge"]) not in (None, details.get(LABEL_ORIGIN))
        return not is_edited(score) and (is_outdated or self.task.panel.is_due(score, self.grader))

    def unlabelled(self) -> list[tuple[Log, int]]:
        """Each log that has replies whose label is due, with their number."""
        counts = []
        for log in current_logs(self.logs()):
            replied = (scores_by_judge(summary.scores) for summary in log.summaries if summary.error is None)
            due = sum(any(self.is_due(one.get(judge)) for judge in self._recorded(one)) for one in replied)
            counts += [(log, due)] if due else []
        return counts

    def _recorded(self, scores: dict[str, Score]) -> list[str]:
        """A lone scorer may record any name for itself."""
        return list(scores if scores and list(self.judges) == [""] else self.judges)

    def resume(self) -> None:
        """Tell the task how its calls went so far, for its rule on when to give up."""
        errors = {key: summary.error for key, summary in self.asked().items()}
        failed = (key for key, error in errors.items() if error and not error.startswith(NOT_ASKED))
        self.task.preflight.health.resume(sum(error is None for error in errors.values()), failed)


def _readable(locations: Sequence[str]) -> list[Log]:
    try:
        return read_logs(locations)[0] if locations else []
    except InputError:
        return []
