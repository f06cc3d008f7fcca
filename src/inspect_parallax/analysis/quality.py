"""How many of a run's planned replies are usable."""

from collections import Counter
from dataclasses import dataclass

from inspect_parallax.analysis.runs import Run
from inspect_parallax.answers.status import Status


@dataclass(frozen=True)
class Tally:
    statuses: dict[str, Counter[str]]
    """By condition."""
    cut_short: Counter[str]
    missing: Counter[str]
    """By status."""
    broken_pairs: int


def tally(run: Run) -> Tally:
    rows = run.rows
    usable = rows["status"].isin([Status.ANSWERED, Status.FILTERED])
    cells = usable.groupby([rows["item"], rows["condition"]]).any()
    return Tally(
        {str(condition): Counter(statuses) for condition, statuses in rows.groupby("condition")["status"]},
        Counter(rows["condition"][run.values("truncated") == 1]),
        Counter(rows["status"][~usable]),
        int((~cells).groupby("item").any().sum()),
    )
