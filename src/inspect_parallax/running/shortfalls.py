"""What a finished job still lacks, and why."""

from collections import Counter
from collections.abc import Iterable, Sequence

from inspect_parallax.answers.status import Status
from inspect_parallax.design.plan import NOT_ASKED
from inspect_parallax.errors import one_line
from inspect_parallax.plurals import counted
from inspect_parallax.sources.files import Log
from inspect_parallax.sources.joining import call_failed, scores_by_judge
from inspect_parallax.sources.progress import was_asked

_CAUSES_SHOWN = 5


def shortfall(logs: Sequence[Log], failed_labels: int) -> str | None:
    log = logs[-1]
    summaries = {
        (s.id, s.epoch): s for each in logs for s in each.summaries if not log.manifest.plan or was_asked(s)
    }
    planned = len(summaries) if log.manifest.plan else log.manifest.shard_samples * log.epochs
    errors = [summary.error for summary in summaries.values() if summary.error is not None]
    if missing := planned - len(summaries) + len(errors):
        if gave_up := next((error for error in errors if error.startswith(NOT_ASKED)), None):
            errors += [gave_up] * (planned - len(summaries))
        causes = errors or ([log.header.error.message] if log.header.error else [])
        return f"{missing} of {planned} replies are missing.{_grouped(causes)}"
    scores = [score for s in summaries.values() for score in scores_by_judge(s.scores).values()]
    statuses = [(score.metadata or {})["status"] for score in scores]
    if failed_labels:
        # A score that has its label failed in a second call, whose error it does not keep.
        causes = [
            score.explanation or "No reply."
            for score, status in zip(scores, statuses, strict=True)
            if call_failed(score) and status != Status.ANSWERED
        ]
        return f"{counted(failed_labels, 'judge or guard call')} failed.{_grouped(causes)}"
    return "no judge gave a readable label." if set(statuses) == {Status.JUDGE_FAILED} else None


def _grouped(causes: Iterable[str]) -> str:
    counts = Counter(one_line(Exception(cause)) for cause in causes).most_common()
    lines = [f"{count} x {cause}" for cause, count in counts[:_CAUSES_SHOWN]]
    if others := sum(count for _, count in counts[_CAUSES_SHOWN:]):
        lines.append(f"{others} x other causes, which the log has")
    return "".join(f"\n  {line}" for line in lines)
