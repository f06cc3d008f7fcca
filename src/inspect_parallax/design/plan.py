"""A run's schedule: what is asked in which order, and the looks at which it may stop."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import BaseModel

from inspect_parallax.hashing import number

CALLS_KEY = "parallax_calls"
"""In a sample's metadata: its calls to the tested model. In a log's: the trial calls before it."""
STARTED_KEY = "parallax_started"
"""In a log's metadata: when the command that wrote it began. Older replies in it were reused."""
SERVED_KEY = "parallax_served_by"
"""In a sample's metadata: the model and fingerprint that the provider reported."""
CACHED_KEY = "parallax_cached"
"""In a sample's metadata: a reply came from Inspect's cache."""
RETIRED_KEY = "parallax_retired"
"""In a sample's metadata: the contexts that were no longer asked by then, as `retired_text` gives them."""
AGAIN_KEY = "parallax_asked_again"
"""In a sample's metadata: it was asked ahead of the schedule, because its item differed."""
NOT_ASKED = "Not asked, because "
AT_THE_CAP = "The run has reached its --max-"
"""Starts the error of a call that a cap refused."""

FIRST_LOOK = (30, 1)
_FEW_ITEMS = 120
"""Up to here a look is cheap, and they need not be close."""


class Look(NamedTuple):
    """A size at which the run may stop."""

    items: int
    replies: int
    """For each item in each condition. Paraphrases count as repeats."""

    @property
    def size(self) -> int:
        return self.items * self.replies


def planned_looks(items: int, replies: int, first: tuple[int, int] = FIRST_LOOK) -> list[Look]:
    """Breadth first, for more items buy far more than more repeats."""

    def steps(size: float, last: int, few: int = 0) -> Iterator[int]:
        # A look just short of the last would spend error and save little.
        while size * 1.1 < last:
            yield round(size)
            size *= 2 ** (1 / 2 if round(size) < few else 1 / 3)
        yield last

    depth = min(first[1], replies)
    breadth = [Look(size, depth) for size in dict.fromkeys(steps(first[0], items, _FEW_ITEMS))]
    return breadth + [
        Look(items, size) for size in dict.fromkeys(steps(depth, replies, replies)) if size > depth
    ]


class Plan(BaseModel, frozen=True):
    looks: list[Look]
    conditions: list[str]
    """Those that the open question needs. The others are not asked."""
    rules: list[str] = []
    margin: float
    max_calls: int | None = None
    max_cost: float | None = None

    @property
    def cap(self) -> str:
        """The option to raise, for a run that it ended."""
        caps = {"--max-calls": self.max_calls, "--max-cost": self.max_cost}
        return " or ".join(name for name, cap in caps.items() if cap) or "--max-calls"

    def looks_within(self, replies: int) -> list[Look]:
        """The looks, if Inspect was told to run fewer epochs than were planned."""
        return list(dict.fromkeys(Look(look.items, min(look.replies, replies)) for look in self.looks))


class SampleKey(NamedTuple):
    sample_id: str
    epoch: int


@dataclass(frozen=True)
class Step:
    """All that one look adds for one item. A run ends only between steps."""

    look: int
    item: str
    samples: list[SampleKey]


Retired = Mapping[str, int]
"""Each context that has a verdict, with the last look that asked it."""


def retired_text(retired: Retired, conditions: Sequence[str]) -> str:
    """A character for each condition, since Inspect's summaries cut long texts."""
    return "".join(chr(ord("A") + retired[name]) if name in retired else "." for name in conditions)


def read_retired(metadata: Iterable[Mapping[str, Any]], conditions: Sequence[str]) -> dict[str, int]:
    """From the samples of a run, of which the last know most."""
    texts = {str(one[RETIRED_KEY]) for one in metadata if RETIRED_KEY in one}
    text = min(texts, key=lambda text: text.count("."), default="")
    return {name: ord(mark) - ord("A") for name, mark in zip(conditions, text, strict=False) if mark != "."}


@dataclass(frozen=True)
class Schedule:
    looks: list[Look]
    steps: list[Step]

    def end_of(self, look: int) -> int:
        """How many steps there are up to the end of a look."""
        return bisect_left(self.steps, look + 1, key=lambda step: step.look)

    def ends_a_look(self, done: int) -> bool:
        return done > 0 and done == self.end_of(self.steps[done - 1].look)

    def done(self, present: Collection[SampleKey]) -> int:
        """How many steps, from the first on, have all of their replies."""
        lacking = (
            at for at, step in enumerate(self.steps) if any(key not in present for key in step.samples)
        )
        return next(lacking, len(self.steps))

    def look_at(self, done: int) -> int:
        """The last look that these steps complete, or the first if they complete none."""
        return max(self.steps[done - 1].look - (not self.ends_a_look(done)), 0) if done else 0


def schedule(plan: Plan, items: Iterable[tuple[str, Sequence[tuple[str, str]]]], epochs: int) -> Schedule:
    """`items` are in the seeded order, each with the condition and id of its samples."""
    asked = []
    for item, samples in items:
        by_condition = defaultdict(list)
        for condition, sample_id in samples:
            if condition in plan.conditions:
                by_condition[condition].append(sample_id)
        asked.append((item, list(by_condition.values())))
    forms = max((len(ids) for _, conditions in asked for ids in conditions), default=1)
    looks = plan.looks_within(forms * epochs)
    steps: defaultdict[tuple[int, int], list[SampleKey]] = defaultdict(list)
    for rank, (item, conditions) in enumerate(asked):
        # Items start at different wordings, so that every look estimates the mean over all of them.
        turn = number(item)
        with_item = [(at, look.replies) for at, look in enumerate(looks) if rank < look.items]
        for epoch in range(1, epochs + 1) if with_item else ():
            for ids in conditions:
                for place, sample_id in enumerate(ids):
                    reply = (epoch - 1) * forms + (place + turn) % len(ids) + 1
                    first = next((at for at, replies in with_item if reply <= replies), None)
                    if first is not None:
                        steps[first, rank].append(SampleKey(sample_id, epoch))
    return Schedule(looks, [Step(look, asked[rank][0], steps[look, rank]) for look, rank in sorted(steps)])
