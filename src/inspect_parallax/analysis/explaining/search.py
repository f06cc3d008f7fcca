"""What the replies so far show, and what to ask next. Both depend on nothing but those replies."""

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, NamedTuple

import pandas as pd

from inspect_parallax.analysis.decisions import Decision, decide
from inspect_parallax.analysis.estimates import Estimate, PlannedTest
from inspect_parallax.analysis.explaining.blocks import Block, Signs, blocks_of, effect, score
from inspect_parallax.analysis.explaining.screening import Screening, with_and_without
from inspect_parallax.analysis.runs import Run, split_runs
from inspect_parallax.analysis.stats.sequential import Level
from inspect_parallax.design.trials import CHECK, CONFIRM, LENGTH, SCREEN, Explained, bits

LOOKS = (40, 60, 90, 130, 180, 250, 330, 420)
"""The numbers of blocks at which a stage may end."""
_MOST_PASSES = 8
_SCREENED, _CHECKED = 40, 130
SOUGHT, DISMISSED = 3, 2.5
"""In margins: the effect that screening looks for, and the one below which a suspect is let go."""


class Round(NamedTuple):
    stage: str
    suspects: int
    blocks: list[list[int]]
    """Each block's masks."""


@dataclass(frozen=True)
class Suspect:
    bit: int
    alone: Decision
    """Its effect when it is added to the prompt without any suspect."""
    with_others: Decision
    interaction: Decision | None
    blocks: Sequence[Block]
    masks: tuple[Signs, Signs]
    """The contrasts behind the first two."""

    @property
    def shown(self) -> Decision:
        return self.with_others if self.with_others.rejects and not self.alone.rejects else self.alone

    @property
    def relation(self) -> Literal["either", "together"] | None:
        if not (self.shown.rejects and self.interaction and self.interaction.rejects):
            return None
        alone, with_others = (abs(one.estimate.value or 0) for one in (self.alone, self.with_others))
        return "either" if with_others < alone / 2 else "together" if alone < with_others / 2 else None

    def is_settled(self, margin: float) -> bool:
        both = self.alone, self.with_others
        if not self.shown.rejects:
            return all(one.estimate.interval.within(DISMISSED * margin) for one in both)
        is_known = all(one.rejects for one in both) or bool(self.interaction and self.interaction.rejects)
        # Going through the same items once more would hardly narrow the interval.
        if len(self.blocks) >= 2 * self.shown.estimate.interval.n:
            return is_known
        return is_known and _reach(self.shown) <= max(
            SOUGHT * margin, 0.6 * abs(self.shown.estimate.value or 0)
        )


class Search:
    def __init__(self, run: Run, explained: Explained, outcome: str, blocks: Sequence[Block]) -> None:
        self.run, self.explained, self.outcome, self.margin = run, explained, outcome, run.margin
        self.looks = tuple(size for size in LOOKS if size <= max(_MOST_PASSES * explained.samples, LOOKS[0]))
        self._stages: defaultdict[tuple[str, int], list[Block]] = defaultdict(list)
        for block in blocks:
            self._stages[block.stage, block.suspects].append(block)
        self.screening = Screening(self._stages[SCREEN, 0], len(explained.parts))
        self.suspected = self.screening.suspects
        self.base = explained.whole & ~self.suspected

    def next_round(self, seed: int) -> Round | None:
        """None when the search has ended."""
        whole, sought = self.explained.whole, SOUGHT * self.margin
        if not self._knows_the_whole() and (found := self._more(CONFIRM, 0, [whole, 0])):
            return found
        # Parts may cancel out, so a prompt that does nothing still gets a quick screening.
        is_idle = (
            self._opening.estimate.interval.within(DISMISSED * self.margin) and not self._opening.rejects
        )
        # And of two that act together, each shows only half the effect, and one may show by luck.
        is_faint = self.screening.weakest < sought * 4 / 3
        if not self.screening.has_looked_for(
            sought * (0.8 if is_faint else 2 if is_idle and not self.suspected else 1)
        ):
            return self._screen(seed)
        masks = [whole, 0, *(mask for one in self.suspects for signs in one.masks for mask in signs)]
        is_open = not all(one.is_settled(self.margin) for one in self.suspects)
        if is_open and (found := self._more(CONFIRM, self.suspected, masks)):
            return found
        if self.rest and self.rest.rejects:
            is_open = not (self.explained.is_change or self.length[1].rejects or self.is_only_length)
            if is_open and (found := self._more(LENGTH, self.suspected, [self.base, 0, ~self.base])):
                return found
            if not self.is_only_length and not self.screening.has_looked_for(sought / 2):
                return self._screen(seed)
        if self.harmful not in (0, self.suspected):
            due = min(_CHECKED, self.looks[-1]) - len(self._stages[CHECK, self.harmful])
            return Round(CHECK, self.harmful, [[whole & ~self.harmful, whole]] * due) if due > 0 else None
        return None

    @cached_property
    def whole(self) -> Decision:
        """The whole prompt against none of it, over every block that has both."""
        blocks = [block for (stage, _), its in self._stages.items() if stage == CONFIRM for block in its]
        return decide([self._effect("whole", blocks, {self.explained.whole: 1, 0: -1})])[0]

    @cached_property
    def suspects(self) -> list[Suspect]:
        blocks, whole, base = self._stages[CONFIRM, self.suspected], self.explained.whole, self.base
        contrasts = {
            bit: ({base | 1 << bit: 1, base: -1}, {whole: 1, whole & ~(1 << bit): -1})
            for bit in bits(self.suspected)
        }
        found: list[Estimate] = []
        for bit, (alone, with_others) in contrasts.items():
            name = self._name(bit)
            found.append(self._effect(name, blocks, alone, "parts"))
            if len(contrasts) > 1:
                interaction = {**with_others, **{mask: -sign for mask, sign in alone.items()}}
                found.append(self._effect(f"{name}_with_others", blocks, with_others, "parts"))
                found.append(self._effect(f"{name}_interaction", blocks, interaction, "interactions"))
        decided = decide(found)
        if len(contrasts) == 1:
            return [
                Suspect(bit, decided[0], decided[0], None, blocks, masks) for bit, masks in contrasts.items()
            ]
        return [
            Suspect(bit, decided[3 * at], decided[3 * at + 1], decided[3 * at + 2], blocks, masks)
            for at, (bit, masks) in enumerate(contrasts.items())
        ]

    @property
    def named(self) -> list[Suspect]:
        """The strongest first."""
        found = (one for one in self.suspects if one.shown.rejects)
        return sorted(found, key=lambda one: -abs(one.shown.estimate.value or 0))

    @property
    def harmful(self) -> int:
        worse = "above" if self.explained.higher_is_worse else "below"
        return sum(1 << one.bit for one in self.named if one.shown.position == worse)

    @cached_property
    def together(self) -> Decision:
        signs = {self.explained.whole: 1, self.base: -1}
        return decide([self._effect("suspects", self._stages[CONFIRM, self.suspected], signs)])[0]

    @cached_property
    def rest(self) -> Decision | None:
        """What the parts that are no suspects do together."""
        if not self.suspected or not self.base:
            return self.whole if self.base else None
        return decide([self._effect("rest", self._stages[CONFIRM, self.suspected], {self.base: 1, 0: -1})])[0]

    @cached_property
    def length(self) -> list[Decision]:
        """Neutral text of the other parts' length against none, and those parts against that text."""
        blocks, filler = self._stages[LENGTH, self.suspected], ~self.base
        contrasts = {"length": {filler: 1, 0: -1}, "content": {self.base: 1, filler: -1}}
        return decide(self._effect(name, blocks, signs) for name, signs in contrasts.items())

    @property
    def is_only_length(self) -> bool:
        filler, content = self.length
        is_small = not content.rejects and content.estimate.interval.within(SOUGHT * self.margin)
        return bool(self.rest and self.rest.rejects and filler.position == self.rest.position and is_small)

    @cached_property
    def cleaned(self) -> tuple[Estimate, Estimate] | None:
        """The score without the harmful parts, and with them, on replies that had no say in the screening."""
        is_base = self.harmful == self.suspected
        if not self.harmful or not (blocks := self._stages[CONFIRM if is_base else CHECK, self.harmful]):
            return None
        run, whole = self._at(blocks) if is_base else self._at([]), self.explained.whole
        without, as_it_is = (
            score(Estimate(run, self.outcome, (name,)), blocks, mask)
            for name, mask in (("without_harmful_parts", whole & ~self.harmful), ("as_it_is", whole))
        )
        return without, as_it_is

    @cached_property
    def parts(self) -> list[Decision]:
        """By bit. Screening can show a part to be `stable`, but only fresh replies can name it."""
        confirmed = {one.bit: one.shown for one in self.suspects if one.blocks}
        blocks, found = self.screening.blocks, []
        for bit in range(len(self.explained.parts)):
            empty = Estimate(self._at([]), self.outcome, (self._name(bit),), test=PlannedTest(bit))
            screened = effect(empty, blocks, partial(with_and_without, bit=bit))
            found.append(replace(screened, interval=replace(screened.interval, p=None)))
        return [confirmed.get(bit, decision) for bit, decision in enumerate(decide(found))]

    @property
    def opening_blocks(self) -> list[Block]:
        """The first that are asked: the whole prompt, and none of it."""
        return self._stages[CONFIRM, 0]

    @cached_property
    def _opening(self) -> Decision:
        return decide([self._effect("whole", self.opening_blocks, {self.explained.whole: 1, 0: -1})])[0]

    def _knows_the_whole(self) -> bool:
        found, asked = self._opening, len(self.opening_blocks)
        may_be_stable = _reach(found) * math.sqrt(asked / self.looks[-1]) < self.margin
        is_small = found.estimate.interval.within(DISMISSED * self.margin)
        return found.position in ("above", "below", "within") or (is_small and not may_be_stable)

    def _more(self, stage: str, suspects: int, masks: Sequence[int]) -> Round | None:
        asked = len(self._stages[stage, suspects])
        size = next((size for size in self.looks if size > asked), None)
        return Round(stage, suspects, [list(dict.fromkeys(masks))] * (size - asked)) if size else None

    def _screen(self, seed: int) -> Round:
        asked, count = len(self.screening.blocks), len(self.explained.parts)
        generator = random.Random(f"{seed} {asked}")
        halves = [generator.getrandbits(count) for _ in range(max(_SCREENED, asked // 6))]
        return Round(SCREEN, 0, [[half, self.explained.whole & ~half] for half in halves])

    def _name(self, bit: int) -> str:
        return f"part_{self.explained.parts[bit]}"

    def _at(self, blocks: Sequence[Block]) -> Run:
        """With intervals that hold wherever a stage of these blocks stops."""
        look = max(sum(size <= len(blocks) for size in self.looks) - 1, 0)
        return replace(self.run, level=Level(self.looks, look) if blocks else Level())

    def _effect(self, name: str, blocks: Sequence[Block], signs: Signs, family: str = "") -> Estimate:
        test = PlannedTest(family or name, above="raises", below="lowers")
        empty = Estimate(self._at(blocks), self.outcome, (name,), signed=True, test=test)
        return effect(empty, blocks, lambda block: signs, len(signs) / 2)


def _reach(decision: Decision) -> float:
    interval = decision.estimate.interval
    return math.inf if interval.low is None or interval.high is None else (interval.high - interval.low) / 2


def search_of(observations: pd.DataFrame, margin: float) -> Search:
    """On the first judge that measures the outcome. A dictionary score goes by its first key."""
    runs = split_runs(observations, (), margin)
    explained = runs[0].design.explains
    assert explained
    names = [explained.outcome, *(name for name in observations if name.startswith(f"{explained.outcome}."))]
    measured = ((run, name) for name in names for run in runs if run.has(name))
    run, outcome = next(measured, (runs[0], explained.outcome))
    return Search(run, explained, outcome, blocks_of(run, outcome))
