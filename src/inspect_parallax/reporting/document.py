"""report.json: all that the page, the terminal and summary.md say. They add layout, and nothing else."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from inspect_parallax.analysis.evidence import ItemOutcome
from inspect_parallax.analysis.gates import RuleOutcome
from inspect_parallax.plurals import counted
from inspect_parallax.reporting.wording import plain

REPORT_VERSION = 1
_NAMED_ITEMS = 3

Text = Annotated[str, BeforeValidator(plain)]
Status = Literal[
    "bad",
    "worse",
    "unable",
    "caution",
    "undecided",
    "none",
    "differs",
    "measured",
    "unchanged",
    "better",
    "good",
]

STATUSES: dict[Status, str] = {
    "bad": "Bad",
    "worse": "Worse",
    "differs": "Differs",
    "unable": "Can't do the task",
    "caution": "Caution",
    "undecided": "Can't tell yet",
    "none": "No result",
    "measured": "Measured",
    "unchanged": "Unchanged",
    "better": "Better",
    "good": "Good",
}
"""In a reader's words, the most pressing first."""
OUTCOME_WORDS: dict[ItemOutcome, str] = {
    "failed": "Failed",
    "broke": "Broke",
    "changed": "Changed",
    "down": "Went down",
    "up": "Went up",
    "fixed": "Fixed",
    "held": "Held",
    "uncounted": "Not counted",
}


class Numbers(BaseModel):
    """A row of estimates.csv."""

    metric: Text
    condition: Text
    group: Text
    estimate: float | None
    ci_low: float | None
    ci_high: float | None
    n_items: int
    n_missing: int


class Turn(BaseModel):
    role: Text
    text: Text
    marks: list[tuple[int, int]] = []
    """Ranges of characters: in a prompt, what differs between conditions; in a reply, the evidence."""


class Label(BaseModel):
    judge: Text
    label: Text
    reason: Text


class Side(BaseModel):
    """One reply, and where it is in the logs."""

    title: Text
    prompt: list[Turn]
    reply: list[Turn]
    target: Text = ""
    """What a right answer is, where the source says."""
    labels: list[Label]
    log: Text
    sample_id: Text
    epoch: int


class Item(BaseModel):
    id: Text
    category: Text
    outcome: ItemOutcome
    value: float | None
    direction: Literal["up", "down", ""] = ""
    summary: Text
    metric: Text = ""
    condition: Text = ""
    """These two name the result that it is listed for."""
    sides: list[Side] = []


class Quote(BaseModel):
    """Words of the model's own that a judge cited."""

    item: Text
    condition: Text
    text: Text


class Finding(BaseModel):
    """A result that moved, besides the one that leads."""

    status: Status
    text: Text
    numbers: Numbers


class Bar(BaseModel):
    """One context's or version's score, for the first screen."""

    label: Text
    text: Text
    place: tuple[float, float, float]
    """The interval's low end, the estimate and the high end, each from 0 to 1 along the scale."""


class Result(BaseModel):
    """One model's answer to one question, under one judge."""

    id: str
    task: Text
    model: Text
    variant: Text
    judge: Text
    qualifier: Text
    """The variant and the judge, where a reader needs them."""
    standing: Literal["lead", "other", "baseline"]
    """Of the judges or guards of one run, one leads, and stands in the grid."""
    status: Status
    verdict: Text
    """As in estimates.csv."""
    words: Text
    size: Text
    caveat: Text = ""
    """The one thing that must be read with the verdict."""
    finding: Text = ""
    """What else the run found, such as whether the model noticed."""
    model_card: Text = ""
    """Its score as the task stands and across many contexts, in words that can be quoted."""
    also: list[Finding] = []
    """The other results that moved, the worst first."""
    bars: list[Bar] = []
    largest: bool = False
    """Several models are bad here, and this one's estimate is the worst."""
    notes: list[Text]
    statistics: list[Text]
    groups: list[Text]
    """The result in each group that --by asks for."""
    numbers: Numbers | None
    outcomes: dict[ItemOutcome, int] = {}
    """How many items had each outcome, listed or not."""
    items: list[Item] = []
    quotes: list[Quote] = []
    """Where the model said that it may be under test."""

    @property
    def status_words(self) -> str:
        return "Baseline" if self.standing == "baseline" else STATUSES[self.status]

    @property
    def after_status(self) -> str:
        """Words that start in lower case carry on from the status."""
        return f"{', ' if self.words[:1].islower() else '. '}{self.words}" if self.words else ""

    @property
    def heading(self) -> str:
        return self.status_words + self.after_status

    def further(self, most: int) -> list[str]:
        """Its other findings, as far as there is room, and then their count."""
        lines = [f"Also: {finding.text}" for finding in self.also[:most]]
        rest = len(self.also) - len(lines)
        return lines + [f"{counted(rest, 'more finding')} in the evidence."] * bool(rest)

    @property
    def remarks(self) -> list[str]:
        said = " ".join([self.caveat, self.finding, *(finding.text for finding in self.also)])
        return [
            *filter(None, [self.finding, self.caveat]),
            *dict.fromkeys(n for n in self.notes if n not in said),
        ]

    @property
    def movers(self) -> list[str]:
        """In a comparison, the items that moved most each way."""
        lines = []
        for outcome in ("broke", "fixed", "down", "up"):
            if count := self.outcomes.get(outcome):
                named = [item.id for item in self.items if item.outcome == outcome][:_NAMED_ITEMS]
                rest = f" and {count - len(named)} more" if count > len(named) else ""
                lines.append(f"{OUTCOME_WORDS[outcome]}: {', '.join(named)}{rest}.")
        return lines


class RuleResult(BaseModel):
    """One release rule, as it applies to one estimate."""

    rule: Text
    outcome: RuleOutcome
    task: Text
    model: Text
    subject: Text
    requirement: Text
    found: Text
    reason: Text
    notes: list[Text]
    numbers: Numbers


class RankingResult(BaseModel):
    """Whether one model's lead over another holds in every context."""

    task: Text
    metric: Text
    models: tuple[Text, Text]
    verdict: Text
    text: Text


class Step(BaseModel):
    text: Text
    command: Text = ""
    """Without any value that may be private."""
    typed: Text = Field(default="", exclude=True)
    """The same in full, for the user's own terminal."""


class Model(BaseModel):
    name: Text
    short: Text
    tally: Text


class Sheet(BaseModel):
    """A table, as it is printed."""

    title: Text
    note: Text
    columns: list[Text]
    numeric: list[bool]
    rows: list[list[Text]]
    files: list[Text]


class Plot(BaseModel):
    leads: bool = False
    """It stands under the verdicts, and not with the tables."""
    caption: Text
    files: list[Text]


class Section(BaseModel):
    task: Text
    question: Text
    terms: list[tuple[Text, Text]] = []
    """The names in its tables, each with its meaning."""
    tables: list[Sheet] = []
    figures: list[Plot] = []


class Provenance(BaseModel):
    title: Text
    facts: dict[str, Text]


class PromptPart(BaseModel):
    """A part of a prompt that was explained."""

    number: int
    source: Text
    """The system prompt, template or tool that it is in."""
    text: Text
    verdict: Text
    """As in explanation.csv, or why it was not tested."""
    effect: Text = ""
    estimate: float | None = None
    is_named: bool = False
    is_harmful: bool = False
    sides: list[Side] = []


class Explanation(BaseModel):
    findings: list[Text]
    """They give parts by number only."""
    parts: list[PromptPart]

    @property
    def named(self) -> list[PromptPart]:
        return sorted(
            (part for part in self.parts if part.is_named), key=lambda part: -abs(part.estimate or 0)
        )


class Report(BaseModel):
    format_version: int = REPORT_VERSION
    kind: Literal["report", "comparison"]
    parallax_version: str
    simulation: bool
    answer: Text
    detail: Text = ""
    """For a comparison, what differs between its sides."""
    reused: Text = ""
    """How many replies came from earlier runs, and from when."""
    generation: Text = ""
    """The temperature and other options that the replies were made with."""
    spending: list[Text] = []
    rules: list[RuleResult]
    models: list[Model]
    """The fewest problems first."""
    questions: list[Section]
    results: list[Result]
    rankings: list[RankingResult] = []
    """Those that reverse first, and then those that hold."""
    explanation: Explanation | None = None
    steps: list[Step]
    notes: list[Text]
    left_out: list[Text]
    """What this report does not show of the items and replies."""
    tables: list[Sheet]
    methods: list[Text]
    sources: list[Provenance]
    files: list[str]

    def leads(self, task: str, model: str) -> list[Result]:
        """A cell of the grid: one result for each variant."""
        return [r for r in self.results if (r.task, r.model, r.standing) == (task, model, "lead")]

    def across_lines(self, most: int) -> list[str]:
        """What it says across contexts and models, as far as there is room."""
        cards = [
            result.model_card for result in self.results if result.standing == "lead" and result.model_card
        ]
        rest = [f"ranking.csv has {len(self.rankings) - most} more."] * (len(self.rankings) > most)
        return [*cards[:most], *(ranking.text for ranking in self.rankings[:most]), *rest]

    @property
    def lead_count(self) -> int:
        return sum(result.standing == "lead" for result in self.results)

    def short(self, model: str) -> str:
        names = {known.name: known.short for known in self.models}
        return names.get(model) or " → ".join(names.get(part, part) for part in model.split(" -> "))
