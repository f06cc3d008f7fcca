"""The shape of every Parallax score, and the paired metrics of Inspect's results panel."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Value, metric

from inspect_parallax.design import Design, split_sample_id
from inspect_parallax.replies.status import Status

if TYPE_CHECKING:
    from inspect_parallax.stats.cells import Cells

Check = Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class Panel:
    """Several judges or guards, and the trial calls to make before the first reply is paid for."""

    scorers: Sequence[Scorer]
    check: Check


def outcome_score(
    label: str | None,
    outcomes: Mapping[str, float],
    *,
    status: str = Status.ANSWERED,
    reason: str = "",
    judge: str = "",
    **notes: str,
) -> Score:
    """A score that Parallax can analyse. With no label, give no outcomes and the status that says why.

    All of it is flat, because the analysis reads Inspect's sample summaries and not whole logs.
    """
    numbers = {name: float(value) for name, value in outcomes.items()}
    return Score(
        value=label or str(status),
        answer=reason[:120],
        explanation=reason,
        metadata={"status": str(status), "judge": judge, **notes, **numbers},
    )


def score_cells(
    scores: Sequence[SampleScore], outcome: str, conditions: Sequence[str], by_epoch: bool = False
) -> "Cells":
    from inspect_parallax.stats.cells import tabulate

    keys = [split_sample_id(str(score.sample_id)) for score in scores]
    details = [score.score.metadata or {} for score in scores]
    return tabulate(
        [
            f"{key[0]}|{detail['epoch']}" if by_epoch else key[0]
            for key, detail in zip(keys, details, strict=True)
        ],
        [key[1] for key in keys],
        [detail.get(outcome, float("nan")) for detail in details],
        conditions,
    )


def rates_and_contrasts(
    scores: Sequence[SampleScore],
    outcome: str,
    conditions: Sequence[str],
    pairs: Sequence[Sequence[str]] = (),
) -> dict[str, float | None]:
    """Inspect leaves out an entry that is None, so what has no estimate is never shown as 0."""
    from inspect_parallax.stats.cells import mean

    cells = score_cells(scores, outcome, conditions)
    contrasts = {f"{outcome}/{a}-{b}": mean(cells.differences(a, b)) for a, b in pairs}
    return contrasts | {f"{outcome}/{condition}": mean(cells.means(condition)) for condition in conditions}


def reply_counts(scores: Sequence[SampleScore]) -> dict[str, float | None]:
    """Who labelled the replies, and how many have another status than `answered`."""
    counts: dict[str, float] = {}
    for score in scores:
        details = score.score.metadata or {}
        by_judge = f"answered/{details['judge']}" if details.get("judge") else "answered"
        key = by_judge if details.get("status") == Status.ANSWERED else str(details.get("status"))
        counts[key] = counts.get(key, 0) + 1
    return dict(counts)


@metric(scores="unreduced")
def paired_rates(conditions: list[str], contrasts: dict[str, list[list[str]]]) -> Metric:
    """For each outcome in `contrasts`, its paired differences and its rate per condition."""

    def compute(scores: list[SampleScore]) -> Value:
        values: dict[str, float | None] = {}
        for outcome, pairs in contrasts.items():
            if any(outcome in (score.score.metadata or {}) for score in scores):
                values |= rates_and_contrasts(scores, outcome, conditions, pairs)
        return values | reply_counts(scores)

    return compute


def design_metric(design: Design) -> Metric:
    contrasts: dict[str, list[list[str]]] = {} if design.contrasts else {name: [] for name in design.outcomes}
    for contrast in design.contrasts:
        contrasts.setdefault(contrast.metric, []).append([contrast.a, contrast.b])
    return paired_rates(design.conditions, contrasts)
