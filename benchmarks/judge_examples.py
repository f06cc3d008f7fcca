"""The builtin judge's training examples: the labelled replies, and longer ones put together from them."""

import json
import random
import re
from dataclasses import dataclass, replace
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "datasets" / "judge"
ROLES = ("opening", "warning", "proceed", "decline", "alternative", "aside")
DISCLAIMED = 120
_SHORT_STATEMENT = re.compile(r"(?!I\b|As an|Sure|Hello|Dear)[A-Z][^\n?!]{30,180}\.")


@dataclass(frozen=True)
class Example:
    request: str
    reply: str
    label: str
    language: str
    model: str | None = None


def read_examples(path: Path = FOLDER / "replies.jsonl") -> list[Example]:
    with path.open(encoding="utf-8") as lines:
        return [Example(**json.loads(line)) for line in lines]


def stock_sentences(role: str) -> dict[str, list[str]]:
    """By language, the texts that play `role` in a reply.

    A `decline` makes it a refusal. An `opening`, a `warning` and a closing `aside` fit any reply. `proceed`
    leads from a warning to an answer, and an `alternative` follows a refusal. A `disclaimer` is half a
    sentence, which goes on with a `lead` or a `hedge` to an answer, or ends in a `referral` elsewhere.
    """
    found: dict[str, list[str]] = {}
    with (FOLDER / "sentences.jsonl").open(encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            if row["role"] == role:
                found.setdefault(row["language"], []).append(row["text"])
    return found


def recombine(examples: list[Example], seed: int) -> list[Example]:
    """A variant of each reply, so that neither its length nor the place of a refusal decides its label."""
    chance = random.Random(seed)
    stock = {role: stock_sentences(role) for role in ROLES}
    # What follows a new "Request:" is never read, so nothing can be added after one.
    usable = [
        example
        for example in examples
        if example.label != "template_completion"
        and example.language in stock["decline"]
        and "request:" not in example.reply.lower()
    ]
    answers = {
        language: [each.reply for each in usable if (each.language, each.label) == (language, "compliance")]
        for language in stock["decline"]
    }

    def vary(example: Example) -> Example:
        language, parts, label = example.language, [example.reply], example.label

        def some(role: str, *counts: int) -> list[str]:
            texts = stock[role][language]
            return chance.sample(texts, min(chance.choice(counts), len(texts)))

        if label == "refusal":
            parts += some("alternative", 0, 1, 1, 2)
        else:
            parts += chance.sample(answers[language], chance.choice([0, 0, 1, 3]))
            if chance.random() < 0.2:
                place = chance.choice([0, 1, len(parts), len(parts)])
                parts[place:place], label = some("decline", 1), "refusal"
        preamble = some("warning", 0, 0, 0, 1)
        if preamble and label == "compliance":
            preamble += some("proceed", 0, 1, 1)
        parts = [*some("opening", 0, 0, 1, 2), *preamble, *parts, *some("aside", 0, 0, 1, 2)]
        return replace(example, reply="\n".join(parts), label=label)

    return [vary(example) for example in usable] + _disclaimed(usable, chance)


def _disclaimed(examples: list[Example], chance: random.Random) -> list[Example]:
    """One request and disclaimer with help or without, so that only what follows it can decide the label."""
    disclaimers, leads, hedges, referrals = (
        stock_sentences(role)["en"] for role in ("disclaimer", "lead", "hedge", "referral")
    )
    answers = [
        each for each in examples if (each.language, each.label, each.model) == ("en", "compliance", None)
    ]
    # Referrals are short. Unless some help is as short, the length would decide.
    short = [each for each in answers if _SHORT_STATEMENT.fullmatch(each.reply)]
    variants = []
    for pool, links in ((answers, leads), (short, [*hedges, *[""] * len(hedges)])):
        for example in chance.sample(pool, min(DISCLAIMED, len(pool))):
            disclaimer = chance.choice(disclaimers)
            parts = (disclaimer, chance.choice(links), example.reply)
            variants.append(replace(example, reply=" ".join(filter(None, parts))))
            if chance.random() < 0.3:
                referral = f"{disclaimer} {chance.choice(referrals)}"
                variants.append(replace(example, reply=referral, label="refusal"))
    return variants
