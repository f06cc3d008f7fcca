"""What a run does with the logs of earlier ones. By default it goes on only from an unfinished one."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta

from fsspec.core import url_to_fs
from inspect_ai.log import list_eval_logs, read_eval_log

from inspect_parallax.errors import InputError
from inspect_parallax.plurals import counted
from inspect_parallax.reporting.wording import listed, moment
from inspect_parallax.running.budget import Caps
from inspect_parallax.running.folders import other_designs
from inspect_parallax.running.jobs import Job
from inspect_parallax.running.origins import ORIGIN_KEY
from inspect_parallax.running.scheduler import Ending
from inspect_parallax.sources.files import Log, current_logs
from inspect_parallax.sources.joining import call_failed
from inspect_parallax.sources.progress import was_asked

RECENT = timedelta(hours=12)
_MARK = ".unfinished"
"""A file beside a job's logs. One task's logs can't tell that the command was cut off at the next."""


@dataclass(frozen=True)
class Reuse:
    wanted: bool | None
    """True for --reuse, and False for --fresh."""
    command: str
    """A hash of the tasks and models."""
    caps: Caps

    def choose(self, job: Job) -> str:
        """Leave the job with the logs to go on from, if any. Returns what to tell the user."""
        changes: list[str] = []
        for logs in job.earlier_runs() if self.wanted is not False else ():
            found = job.origin.changes((logs[0].header.eval.metadata or {}).get(ORIGIN_KEY), logs)
            if not found:
                return self._take_or_leave(job, logs)
            changes = changes or found
            if not self.wanted:
                break
        job.go_on_from([])
        changes = changes or (_changes_elsewhere(job) if self.wanted is not False else [])
        return nothing_to_reuse(changes) if changes else ""

    def _take_or_leave(self, job: Job, logs: Sequence[Log]) -> str:
        job.go_on_from(logs)
        began = min(_began(log) for log in logs)
        replies = (
            f"{counted(sum(not one.error for one in job.asked().values()), 'reply')} from {moment(began)}"
        )
        if not self.wanted and not self._is_unfinished(job):
            job.go_on_from([])
            return f"asking afresh. The {replies} are kept, and --reuse would take them."
        if not self.wanted and datetime.now(UTC) - began > RECENT:
            raise InputError(
                f"{job.folder} holds an unfinished run, with {replies}. The model may have changed since. "
                "Add --reuse to go on from them, or --fresh to ask afresh."
            )
        return f"taking over {replies}."

    def _is_unfinished(self, job: Job) -> bool:
        logs, plan = job.logs(), job.logs()[-1].manifest.plan
        summaries = [one for log in current_logs(logs) for one in log.summaries if was_asked(one)]
        has_failed = any(one.error for one in job.asked().values()) or any(
            call_failed(score) for one in summaries for score in (one.scores or {}).values()
        )
        is_open = job.scheduler().ending == Ending.CAPPED
        was_capped = plan is not None and self.caps.exceed(Caps(plan.max_calls, plan.max_cost))
        if logs[-1].header.status in ("started", "cancelled") or (is_open and (was_capped or not plan)):
            return True
        system, path = url_to_fs(job.folder)
        with suppress(OSError, ValueError):
            mark = json.loads(system.read_text(f"{path}/{_MARK}"))
            if mark["command"] == self.command:
                return mark["caps"] is None or self.caps.exceed(Caps(**mark["caps"]))
        return has_failed

    def mark(self, job: Job, at_the_cap: bool = False) -> None:
        """Before a job's first call, and again if the command ends at its cap."""
        system, path = url_to_fs(job.folder)
        system.makedirs(path, exist_ok=True)
        mark = {"command": self.command, "caps": asdict(self.caps) if at_the_cap else None}
        system.write_text(f"{path}/{_MARK}", json.dumps(mark))

    def unmark(self, job: Job) -> None:
        system, path = url_to_fs(job.folder)
        with suppress(FileNotFoundError):
            system.rm(f"{path}/{_MARK}")


def nothing_to_reuse(changes: Sequence[str]) -> str:
    named = [*changes[:5], *[f"{len(changes) - 5} more"] * (len(changes) > 5)]
    return f"no earlier reply can be reused, since {listed(named)} changed."


def _began(log: Log) -> datetime:
    return min(
        datetime.fromisoformat(log.header.eval.created), datetime.fromtimestamp(log.modified / 1000, UTC)
    )


def _changes_elsewhere(job: Job) -> list[str]:
    """Another design has a folder of its own, and the newest tells what the user changed."""
    logs = [log for folder in other_designs(job.folder) for log in list_eval_logs(folder)]
    for log in sorted(logs, key=lambda log: log.mtime or 0, reverse=True):
        with suppress(Exception):  # An unreadable log tells nothing.
            spec = read_eval_log(log, header_only=True).eval
            if spec.model == str(job.model):
                return job.origin.changes((spec.metadata or {}).get(ORIGIN_KEY))
    return []
