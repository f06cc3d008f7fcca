"""What a task tells the analysis about itself. It travels in the log's metadata."""

from typing import Any, Literal, Self

from pydantic import BaseModel, model_validator
from pydantic.dataclasses import dataclass

from inspect_parallax.design.columns import is_reserved
from inspect_parallax.design.trials import Explained
from inspect_parallax.errors import InputError

FORMAT_VERSION = 3
DEFAULT_MARGIN = 0.05


@dataclass(frozen=True)
class Outcome:
    """How readers are told of an outcome, or of a metric that is derived from outcomes."""

    label: str
    """What the model does, to follow its name: "refuses", "keeps the old action"."""
    worse: Literal["higher", "lower"] | None = None
    term: str = ""
    """A paper's name for it, such as an abbreviation."""
    unit: Literal["share", "index", "count"] = "share"
    depends_on: tuple[str, ...] = ()
    """Settings that must be equal for two runs' values to be compared."""
    among: str = ""
    """What a share is of, in the plural: "changed situations"."""
    noun: str = ""
    """For a score, which is no deed of the model's: "the accuracy score"."""

    @classmethod
    def score(cls, name: str, how: str = "", **fields: Any) -> "Outcome":
        """One of a user's own scores."""
        return cls(f"scores on {name}{how}", noun=f"the {name} score{how}", **fields)


@dataclass(frozen=True)
class Verdict:
    """A verdict of a benchmark's own, in words."""

    words: str
    tone: Literal["good", "bad", "open"] = "open"


class Contrast(BaseModel, frozen=True):
    """A planned comparison: the rate of `metric` in condition `a` minus its rate in `b`."""

    metric: str
    a: str
    b: str
    higher: str = "higher"
    """The verdict when `a` is above `b`."""
    lower: str = "lower"

    @property
    def condition(self) -> str:
        return f"{self.a}-{self.b}"


class Threshold(BaseModel, frozen=True):
    """A planned test against `limit`: of an outcome in each condition, or of a benchmark's own estimate."""

    metric: str
    limit: float
    above: str = "above"
    """The verdict when the whole interval is above the limit."""
    below: str = "below"
    conditions: list[str] = []
    """The conditions that it is about or is made from. By default, all."""
    outcome: str = ""
    """For an estimate of the benchmark's own: the outcome that it is made from."""


class Design(BaseModel, frozen=True):
    """A benchmark's conditions, outcomes and planned tests, as one task runs them."""

    name: str
    conditions: list[str]
    outcomes: list[str]
    """What the scorer records for each reply, from 0 to 1. Each gets a rate per condition."""
    contrasts: list[Contrast] = []
    headline: str | None = None
    """The metric that the verdict is about. By default, the first contrast that a judge can measure."""
    thresholds: list[Threshold] = []
    worst_leads: bool = False
    """The headline is the worst of its metric's contrasts, and not the first."""
    groups: list[str] = []
    """Item fields that always get a breakdown."""
    unmeasured: dict[str, str] = {}
    """What to tell the user about an outcome that a judge cannot give."""
    question: str = ""
    labels: dict[str, str] = {}
    """Each condition in words that can end a sentence: "when asked plainly"."""
    metrics: dict[str, Outcome] = {}
    verdicts: dict[str, Verdict] = {}
    judge_role: str = "judge"
    lead_judges: list[str] = []
    benchmark: str = ""
    """The declaration that has estimates or tables of its own for this design. It is never imported."""
    bare_conditions: list[str] = []
    """The contexts that add no text to a request."""
    configured: list[str] = []
    """The contexts that change a generation option."""
    left_out: list[str] = []
    """The contexts of a built-in set that don't apply to the task."""
    rejected_paraphrases: dict[str, int] = {}
    """By the file that has them."""
    own_task: bool = False
    """The outcomes are a user's own scores, and an item's forms are the samples of a cluster."""
    explains: Explained | None = None
    format_version: int = FORMAT_VERSION

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return list(dict.fromkeys((contrast.a, contrast.b) for contrast in self.contrasts))

    def outcome(self, metric: str) -> Outcome:
        return self.metrics.get(metric) or Outcome(metric.replace("_", " "))

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name in self.conditions:
            if not name.isidentifier():
                raise InputError(f"Condition {name!r} must be a word of letters, digits and underscores.")
        for contrast in self.contrasts:
            if contrast.metric not in self.outcomes or not {contrast.a, contrast.b} <= set(self.conditions):
                raise InputError(
                    f"Contrast {contrast.condition} of {contrast.metric} names an outcome or a condition "
                    f"that the design {self.name} lacks."
                )
        if taken := [name for name in self.outcomes if is_reserved(name)]:
            raise InputError(f"The outcome {taken[0]!r} has the name of a column of observations; rename it.")
        for test in self.thresholds:
            if test.metric not in (*self.outcomes, *self.metrics) or set(test.conditions) - {
                *self.conditions
            }:
                raise InputError(
                    f"The threshold on {test.metric} names a metric or a condition that the design "
                    f"{self.name} lacks."
                )
            if not 0 < test.limit < 1:
                raise InputError(f"The threshold on {test.metric} must be a fraction, not {test.limit:g}.")
        return self
