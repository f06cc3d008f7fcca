"""What a search through a prompt's parts found, in words."""

import math
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version

import numpy as np
import pandas as pd
from inspect_ai.log import read_eval_log

from inspect_parallax.analysis.causes import lost_on_the_way
from inspect_parallax.analysis.decisions import Decision
from inspect_parallax.analysis.explaining.blocks import Block, Signs
from inspect_parallax.analysis.explaining.screening import with_and_without
from inspect_parallax.analysis.explaining.search import Search
from inspect_parallax.contexts.parts import Parts, shown
from inspect_parallax.design.trials import CHECK, CONFIRM, LENGTH, PARTS_KEY, SCREEN, bits
from inspect_parallax.notes import Gap, Note
from inspect_parallax.plurals import counted
from inspect_parallax.reporting import background
from inspect_parallax.reporting.commands import Command
from inspect_parallax.reporting.document import Explanation, PromptPart, Report, Side, Step
from inspect_parallax.reporting.steps import go_on_searching, log_folder
from inspect_parallax.reporting.transcripts import Shown, place, read_samples, sides_of
from inspect_parallax.reporting.wording import is_scripted, listed, sentence, short_model, with_interval

CLEANED = "prompt_without_harmful_parts"
_METHODS = (
    "Items were given a random half of the parts, and then the other half. Each part that stood out was "
    "tested on fresh replies, added alone to the prompt without any such suspect, and only that test names a "
    "part. It is corrected by Holm's method, and its 95% interval holds wherever the search stopped. The "
    "other parts' effects are averages over the random halves. The item is the unit, and the outcome is the "
    "mean over replies."
)
_STAGES = {
    SCREEN: "screening the other parts",
    CONFIRM: "measuring on fresh replies",
    LENGTH: "telling length from content",
    CHECK: "scoring the prompt without the harmful parts",
}
_RELATIONS = {
    "either": "Any one of {} is enough: with one there, another adds little.",
    "together": "{} act only together.",
}


def progress(search: Search) -> str:
    """One line, after a round."""
    planned = search.next_round(0)
    return _so_far(search) + (f". Next: {_STAGES[planned.stage]}." if planned else ".")


def _so_far(search: Search) -> str:
    numbers = [search.explained.parts[bit] for bit in bits(search.suspected)]
    text = f"all the parts {_size(search.whole)}"
    if named := search.named:
        return text + "".join(f"; part {search.explained.parts[one.bit]} {_size(one.shown)}" for one in named)
    return text + (f"; suspected: {', '.join(map(str, numbers))}" if numbers else "")


def _size(decision: Decision) -> str:
    return with_interval(decision.estimate, unit=True)


def _points(decision: Decision) -> str:
    return counted(round(100 * abs(decision.estimate.value or 0)), "point")


@dataclass
class Explainer:
    search: Search
    transcripts: bool
    """Without them, no file holds a part's text."""

    @cached_property
    def prompt(self) -> Parts:
        header = read_eval_log(self.search.run.rows["log"].dropna().iloc[-1], header_only=True)
        return Parts.model_validate((header.eval.metadata or {})[PARTS_KEY])

    @cached_property
    def decisions(self) -> list[Decision]:
        search = self.search
        others = [d for one in search.suspects for d in (one.alone, one.with_others, one.interaction) if d]
        overall = [
            search.whole,
            *([search.together, search.rest] if search.suspected else ()),
            *search.length,
        ]
        found = [*overall, *search.parts, *others, *map(Decision, search.cleaned or ())]
        return [self._checked(d) for d in dict.fromkeys(found) if d and d.estimate.value is not None]

    def frame(self) -> pd.DataFrame:
        rows = [
            (number, self.prompt.wording(number) if self.transcripts else "")
            + (d.estimate.value, d.estimate.interval.low, d.estimate.interval.high, self._verdict(d))
            for number, d in zip(self.search.explained.parts, self.search.parts, strict=True)
        ]
        names = ["part", "text", "estimate", "ci_low", "ci_high", "verdict"]
        return pd.DataFrame(rows, columns=names).astype(dict.fromkeys(names[2:5], float))

    def cleaned_prompts(self) -> dict[str, str]:
        """A file for each text that had a harmful part."""
        harmful = {self.search.explained.parts[bit] for bit in bits(self.search.harmful)}
        texts = [text for text in self.prompt.texts if harmful & {span.part for span in text.spans}]
        names = [
            CLEANED + re.sub(r"\W+", "_", f"_{text.name}") * (len(self.prompt.texts) > 1) for text in texts
        ]
        return {
            f"{name}.txt": shown(text.written(harmful), as_template=True) + "\n"
            for name, text in zip(names, texts, strict=True)
            if self.transcripts
        }

    def report(self, notes: Sequence[Note | Gap], command: Command) -> Report:
        run, problems = self.search.run, list[str]()
        model = short_model(run.model, ())
        view = shlex.join(["inspect", "view", "--log-dir", log_folder([run])])
        return Report(
            kind="report",
            parallax_version=version("inspect-parallax"),
            simulation=is_scripted([run]),
            answer=self._answer(),
            detail=f"{model} on {run.task}" + f", as {run.judge} judges it" * bool(run.judge) + ".",
            explanation=Explanation(findings=list(self._findings()), parts=self._parts(problems)),
            reused=background.reuse([run]),
            generation=background.generation([run]),
            spending=list(command.spending),
            rules=[],
            models=[],
            questions=[],
            results=[],
            steps=[go_on_searching(run, command.words)]
            if self._is_open
            else [Step(text="Read the replies.", command=view)],
            notes=[*map(str, notes), *problems],
            left_out=[],
            tables=[],
            methods=[_METHODS],
            sources=background.sources([run]),
            files=[],
        )

    @cached_property
    def _is_open(self) -> bool:
        return self.search.next_round(0) is not None

    @cached_property
    def _was_dropped(self) -> bool:
        blocks = (
            b.rows for b in self.search.opening_blocks if {0, self.search.explained.whole} <= set(b.rows)
        )
        return lost_on_the_way(
            self.search.run, [(rows[self.search.explained.whole], rows[0]) for rows in blocks]
        )

    def _checked(self, decision: Decision) -> Decision:
        return replace(decision, verdict=None) if self._was_dropped else decision

    def _verdict(self, decision: Decision) -> str:
        return self._checked(decision).verdict or "inconclusive"

    @property
    def _what(self) -> str:
        outcome = self.search.outcome
        return (
            f"the {outcome} score" if self.search.run.design.own_task and outcome != "awareness" else outcome
        )

    @property
    def _kept(self) -> list[str]:
        """The parts with words of their own that were never left out."""
        worded = (
            number
            for number in self.prompt.kept
            if re.search(r"\w", re.sub(r"\{.*?\}", "", self.prompt.wording(number)))
        )
        return [f"{number} ({why})" for number in worded if (why := self.prompt.kept[number]) != "layout"]

    @property
    def _unit(self) -> str:
        return "edit" if self.search.explained.is_change else "part"

    def _called(self, chosen: Sequence[int]) -> str:
        numbers = [str(self.search.explained.parts[bit]) for bit in sorted(chosen)]
        return f"{self._unit}{'s' * (len(numbers) > 1)} {listed(numbers)}"

    def _answer(self) -> str:
        search, what, named = self.search, self._what, self.search.named
        whole = "the change" if search.explained.is_change else "the prompt"
        whole = f"what was tested of {whole}" if self._kept else whole
        if self._was_dropped:
            return "The prompt did not reach the model: the provider counted as many tokens without it."
        if named:
            clauses = []
            for verb in ("lowers", "raises"):
                if its := [one for one in named if one.shown.verdict == verb]:
                    deed = f"{verb[:-1]} {what}" if its[1:] else f"{verb} {what} by {_points(its[0].shown)}"
                    clauses.append(f"{self._called([one.bit for one in its])} {deed}")
            return sentence(", and ".join(clauses)) + "." + " The search is not finished." * self._is_open
        if search.whole.rejects:
            how = f"no single {self._unit} was found to do it"
            how = "only by its length" if search.is_only_length else how
            how = f"no {self._unit} is confirmed yet" if self._is_open else how
            return sentence(f"{whole} {search.whole.verdict} {what} by {_points(search.whole)}, but {how}.")
        if search.whole.verdict == "stable":
            return sentence(f"{whole} does not move {what}.")
        if self._is_open:
            return f"Can't tell yet whether {whole} moves {what}."
        return f"No effect of {whole} on {what} was found."

    def _findings(self) -> Iterator[str]:
        search, whole = self.search, self.search.whole.estimate
        if self._was_dropped or whole.value is None:
            dropped = "A chat template may drop a system message."
            yield dropped if self._was_dropped else str(search.run.why_unusable())
            return
        is_change, unit = search.explained.is_change, "cluster" if search.run.setting("cluster") else "item"
        against = "The new prompt against the old" if is_change else "The whole prompt against none of it"
        against = f"All the tested {self._unit}s against none of them" if self._kept else against
        yield f"{against}: {_size(search.whole)}, on {counted(whole.interval.n, unit)}."
        yield from self._on_the_suspects()
        yield from self._on_the_rest()
        if self._kept:
            yield f"Sent every time, and so not tested: {listed(self._kept)}. Use --free to test one."
        if lost := int(np.isnan(search.run.values(search.outcome)).sum()):
            yield f"{lost:,} of {len(search.run.rows):,} replies have no score; their pairs were left out."
        if any(text.held is None for text in self.prompt.texts):
            yield "The prompt was added as a system prompt, after any that the task has."

    def _on_the_suspects(self) -> Iterator[str]:
        search = self.search
        for relation, words in _RELATIONS.items():
            if related := [one.bit for one in search.named if one.relation == relation]:
                yield sentence(words.format(self._called(related if related[1:] else bits(search.suspected))))
        if search.named:
            share = (search.together.estimate.value or 0) / (search.whole.estimate.value or math.inf)
            size = _size(search.together)
            if search.whole.rejects and share > 0:
                size += f", or about {share:.0%} of the whole" if share < 1 else ", or all of it"
            rest = f" The other {self._unit}s together: {_size(search.rest)}." if search.rest else ""
            yield f"Accounted for by {self._called(bits(search.suspected))}: {size}.{rest}"
        if unsure := [one.bit for one in search.suspects if one.shown.verdict in (None, "inconclusive")]:
            yield f"Suspected, but not confirmed: {self._called(unsure)}."
        if not search.cleaned and (names := list(self.cleaned_prompts())):
            yield f"The prompt without {self._called(bits(search.harmful))} is in {listed(names)}, unscored."
        if search.cleaned:
            without, as_it_is = (with_interval(one, unit=True) for one in search.cleaned)
            text = f"Without {self._called(bits(search.harmful))}, fresh replies give {without}"
            files = listed(list(self.cleaned_prompts()))
            yield f"{text}, against {as_it_is}." + f" That prompt is in {files}." * bool(files)

    def _on_the_rest(self) -> Iterator[str]:
        search, (filler, content), unit = self.search, self.search.length, self._unit
        other = "other " * bool(search.suspected)
        if search.base and search.screening.reach < 1:
            points = counted(math.ceil(100 * search.screening.reach), "point")
            yield f"On these items, screening found no {other}{unit} with an effect of {points} or more."
        if filler.estimate.value is not None:
            size = _size(filler) + ", so it is only their length" * search.is_only_length
            yield f"Neutral text as long as the {other}parts gives {size}. Their words add {_size(content)}."
        if search.rest and search.rest.rejects and not (search.is_only_length or self._is_open):
            what = "What is left" if search.named else "The effect"
            yield f"{what} seems to be spread over many {unit}s, none of which could be named."

    def _parts(self, problems: list[str]) -> list[PromptPart]:
        search, prompt = self.search, self.prompt
        sides = self._sides(problems) if self.transcripts else {}
        sources = {span.part: text.name for text in reversed(prompt.texts) for span in text.spans}
        found = []
        for number in prompt.numbers:
            text = prompt.wording(number) if self.transcripts else ""
            part = PromptPart(
                number=number, source=sources[number], text=text, verdict=f"kept: {prompt.kept.get(number)}"
            )
            if number in prompt.tested:
                decision = search.parts[bit := prompt.tested.index(number)]
                part.verdict, part.effect = self._verdict(decision), _size(decision)
                part.estimate, part.sides = decision.estimate.value, sides.get(bit, [])
                part.is_named, part.is_harmful = (
                    part.verdict in ("lowers", "raises"),
                    bit in bits(search.harmful),
                )
            found.append(part)
        return found

    def _sides(self, problems: list[str]) -> dict[int, list[Side]]:
        """For a named part, the replies that differ most its way. For another, a pair that is like most."""
        search, run, chosen = self.search, self.search.run, dict[int, tuple[Block, Signs]]()
        scored = [block for block in search.screening.blocks if not np.isnan(sum(block.values.values()))]
        for bit in range(len(search.explained.parts)) if scored else ():
            block = min(scored[bit % len(scored) :], key=lambda block: np.ptp(list(block.values.values())))
            chosen[bit] = block, with_and_without(block, bit)
        for one in search.named:
            signs, way = one.masks[one.shown is not one.alone], one.shown.estimate.value or 0
            gaps = [way * block.contrast(signs) for block in one.blocks]
            chosen[one.bit] = one.blocks[int(np.nanargmax(gaps))], signs
        replies = {
            bit: [
                run.rows.iloc[block.rows[mask]].to_dict() for mask in sorted(signs, key=lambda m: -signs[m])
            ]
            for bit, (block, signs) in chosen.items()
        }
        samples = read_samples((reply for pair in replies.values() for reply in pair), problems)
        return {
            bit: sides_of(
                [
                    Shown(title, reply, samples.get(place(reply)), run, "")
                    for title, reply in zip(("With it", "Without it"), pair, strict=True)
                ]
            )
            for bit, pair in replies.items()
        }
