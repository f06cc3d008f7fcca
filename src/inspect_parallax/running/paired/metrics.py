"""The paired metrics of Inspect's results panel."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from inspect_ai.scorer import Metric, SampleScore, Value, metric

from inspect_parallax.answers.status import Status
from inspect_parallax.design.design import Design
from inspect_parallax.design.manifest import Cell
from inspect_parallax.design.plan import AGAIN_KEY
from inspect_parallax.sources.migrations import logged_cell

if TYPE_CHECKING:
    from inspect_parallax.analysis.stats.cells import Cells

_NARROW = 8


def cell_of(score: SampleScore) -> Cell:
    return logged_cell(score.sample_id, score.sample_metadata or {})


def as_scheduled(scores: Sequence[SampleScore]) -> Sequence[SampleScore]:
    """Without the replies that were asked for because their item differed, unless all items have repeats."""
    kept = [score for score in scores if AGAIN_KEY not in (score.sample_metadata or {})]
    return scores if len({score.sample_id for score in kept}) < len(kept) else kept


def score_cells(
    scores: Sequence[SampleScore],
    outcome: str,
    conditions: Sequence[str],
    by_epoch: bool = False,
) -> "Cells":
    from inspect_parallax.analysis.stats.cells import tabulate

    scores = as_scheduled(scores)
    keys = [cell_of(score) for score in scores]
    details = [score.score.metadata or {} for score in scores]
    return tabulate(
        [
            f"{key.item}|{detail.get('epoch')}" if by_epoch else key.item
            for key, detail in zip(keys, details, strict=True)
        ],
        [key.condition for key in keys],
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
    from inspect_parallax.analysis.stats.cells import mean

    cells = score_cells(scores, outcome, conditions)
    contrasts = {f"{outcome}/{a}-{b}": mean(cells.differences(a, b)) for a, b in pairs}
    return contrasts | {f"{outcome}/{condition}": mean(cells.means(condition)) for condition in conditions}


def led_by(
    values: Mapping[str, float | None], leading: Mapping[str, str], scores: Sequence[SampleScore]
) -> dict[str, float | None]:
    """The viewer has room for five short names. `leading` gives three, each with its key in `values`."""
    statuses = [(score.score.metadata or {}).get("status") for score in scores]
    usable = sum(status in (Status.ANSWERED, Status.FILTERED) for status in statuses)
    first = {name: values.get(key) for name, key in leading.items()}
    counts = {"usable": usable, "unusable": len(statuses) - usable}
    return first | counts | dict(values) | reply_counts(scores)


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
def paired_rates(
    conditions: list[str], contrasts: dict[str, list[list[str]]], narrow: bool = False
) -> Metric:
    """For each outcome in `contrasts`, its paired differences and its rate per condition.

    `narrow` is for a task with several scorers, whose metrics the viewer sets in narrow columns.
    """

    def compute(scores: list[SampleScore]) -> Value:
        values: dict[str, float | None] = {}
        leading: dict[str, str] = {}
        shown = conditions or list(dict.fromkeys(cell_of(score).condition for score in scores))
        for outcome, pairs in contrasts.items():
            if any(outcome in (score.score.metadata or {}) for score in scores):
                values |= rates_and_contrasts(scores, outcome, shown, pairs)
                leading = leading or first_pair(outcome, pairs, shown, narrow)
        return led_by(values, leading, scores)

    return compute


def first_pair(
    outcome: str, pairs: Sequence[Sequence[str]], conditions: Sequence[str], narrow: bool
) -> dict[str, str]:
    """Short names for the first contrast and its two rates."""
    sides = pairs[0] if pairs else conditions[:3]
    short = [f"{side[:5]}." if narrow and len(side) > _NARROW else side for side in sides]
    names = short if len(set(short)) == len(short) else sides
    gap = {"gap" if narrow else f"{outcome} gap": f"{outcome}/{'-'.join(sides)}"} if pairs else {}
    return gap | {name: f"{outcome}/{side}" for name, side in zip(names, sides, strict=True)}


def design_metric(design: Design, scorers: int = 1) -> Metric:
    contrasts: dict[str, list[list[str]]] = {} if design.contrasts else {name: [] for name in design.outcomes}
    for contrast in design.contrasts:
        contrasts.setdefault(contrast.metric, []).append([contrast.a, contrast.b])
    return paired_rates(design.conditions, contrasts, scorers > 1)
