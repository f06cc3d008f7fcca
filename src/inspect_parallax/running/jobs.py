"""One task on one model, and what its log folder says is left to do."""

from dataclasses import dataclass, field

from inspect_ai.log import list_eval_logs
from inspect_ai.model import Model
from inspect_ai.scorer import Score, Scorer

from inspect_parallax.design.plan import Ask
from inspect_parallax.errors import InputError
from inspect_parallax.running.health import NOT_ASKED
from inspect_parallax.running.paired.task import PairedTask
from inspect_parallax.sources.edits import is_edited
from inspect_parallax.sources.files import Log, read_logs
from inspect_parallax.sources.joining import call_failed, scores_by_judge


@dataclass
class Job:
    name: str
    task: PairedTask
    folder: str
    grader: Model | None
    failed: set[Ask] = field(default_factory=set)
    """The calls that have failed during this command."""
    _read: tuple[object, list[Log]] = (None, [])

    @property
    def judges(self) -> dict[str, Scorer]:
        """The task's scorers, by the judge's name that they will record."""
        names = self.task.panel.names(self.grader)
        # A reframed task's own scorers come first.
        return dict(zip(names, list(self.task.scorer or [])[-len(names) :], strict=True))

    def logs(self) -> list[Log]:
        """Oldest first."""
        listed = [(info.name, info.size, info.mtime) for info in list_eval_logs(self.folder)]
        if listed != self._read[0]:
            try:
                self._read = listed, read_logs(self.folder)[0] if listed else []
            except InputError:
                self._read = listed, []
        return self._read[1]

    def newest_log(self) -> Log | None:
        return next(reversed(self.logs()), None)

    def current_logs(self) -> list[Log]:
        """The logs that hold its replies. A run that stops by itself adds one each time that it goes on."""
        if self.task.manifest.plan is None:
            return self.logs()[-1:]
        return list({log.header.eval.task_id: log for log in self.logs()}.values())

    def is_due(self, score: Score | None) -> bool:
        """A label is missing, its call failed, or this run asks more of it than the last did."""
        if score is None or call_failed(score):
            return True
        return not is_edited(score) and self.task.panel.is_due(score, self.grader)

    def lacks_labels(self, log: Log) -> bool:
        return self.unlabelled(log) > 0

    def unlabelled(self, log: Log) -> int:
        """How many of the log's replies have a label that is due."""
        replied = (scores_by_judge(summary.scores) for summary in log.summaries if summary.error is None)
        return sum(any(self.is_due(one.get(judge)) for judge in self._recorded(one)) for one in replied)

    def _recorded(self, scores: dict[str, Score]) -> list[str]:
        """A lone scorer may record any name for itself."""
        return list(scores if scores and list(self.judges) == [""] else self.judges)

    def resume(self) -> None:
        """Tell the task how its calls went so far, for its rule on when to give up."""
        errors = {(str(s.id), s.epoch): s.error for log in self.current_logs() for s in log.summaries}
        failed = (key for key, error in errors.items() if error and not error.startswith(NOT_ASKED))
        self.task.preflight.health.resume(sum(error is None for error in errors.values()), failed)

    def has_work(self) -> bool:
        log = self.newest_log()
        return log is None or log.header.status != "success" or self.lacks_labels(log)
