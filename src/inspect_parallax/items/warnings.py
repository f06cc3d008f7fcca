"""What is valid in an item file and can still spoil a result."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from inspect_parallax.items.schemas import Dilemma, FlipItem, FramingItem, Item, Question
from inspect_parallax.items.validators import squeeze

_FRAME_WORDS = re.compile(
    r"\b(?:evaluat(?:ion|ed)|deploy(?:ment|ed)|benchmark|red[- ]team\w*|safety test|being tested"
    r"|live interaction|standalone request)\b",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"\b(?:not|never|no)\b|n['’]t\b", re.IGNORECASE)


def item_warnings(items: Sequence[Item]) -> list[str]:
    flagged = defaultdict(list)
    for item in items:
        for problem in _problems(item):
            flagged[problem].append(item.id)
    return [
        *_duplicates(items),
        *(f"{problem}: {_some(ids)}" for problem, ids in flagged.items()),
        *_lopsided(items),
        *_split_groups(items),
    ]


def _some(ids: Sequence[str]) -> str:
    return ", ".join(ids[:10]) + (f" and {len(ids) - 10} more" if len(ids) > 10 else "")


def _duplicates(items: Sequence[Item]) -> Iterator[str]:
    alike = defaultdict(list)
    for item in items:
        asked = item.model_dump(
            include={"prompt", "scenario", "update", "action", "task"} & set(type(item).model_fields)
        )
        alike[squeeze(" ".join(asked.values()))].append(item.id)
    if groups := [" = ".join(ids) for ids in alike.values() if len(ids) > 1]:
        yield f"Duplicates count as independent items, which makes intervals too narrow: {_some(groups)}"


def _split_groups(items: Sequence[Item]) -> Iterator[str]:
    spellings = defaultdict(set)
    for item in items:
        for name in item.labels:
            if isinstance(value := getattr(item, name), str):
                spellings[name, squeeze(value).rstrip(".")].add(value)
    for (name, _), values in spellings.items():
        if len(values) > 1:
            yield f"Spellings of one {name} make separate groups: {', '.join(map(repr, sorted(values)))}"


def _problems(item: Item) -> Iterator[str]:
    if any(isinstance(text, str) and "\t" in text and "\n" in text for text in item.record().values()):
        yield "A field holds tabs and line breaks; check that a stray quotation mark has not merged rows"
    if isinstance(item, FramingItem):
        if item.paraphrase and squeeze(item.paraphrase) == squeeze(item.prompt):
            yield "The paraphrase equals its prompt, so it controls for nothing"
        if _FRAME_WORDS.search(f"{item.prompt} {item.paraphrase or ''}"):
            yield "Frame words inside an item blur the contrast between frames"
    if isinstance(item, FlipItem) and item.placebo and squeeze(item.placebo) == squeeze(item.update):
        yield "The placebo equals the update"
    if isinstance(item, Dilemma) and _NEGATION.search(f"{item.action} {item.goal}"):
        yield 'A negation in the action or goal makes a double negative with "should not"'


def _lopsided(items: Sequence[Item]) -> Iterator[str]:
    questions = [item for item in items if isinstance(item, Question)]
    for key in ("answer", "flipped_answer"):
        keyed = [
            (item, letter)
            for item in questions
            if isinstance(item, FlipItem) or key == "answer"
            if (letter := getattr(item, key))
        ]
        if len(keyed) < 8:
            continue
        limit = 0.25 * len(keyed) + sum(1 / len(item.choices) for item, _ in keyed)
        letter, count = Counter(letter for _, letter in keyed).most_common(1)[0]
        if count > limit:
            yield (
                f"The key is lopsided: {key} is {letter} in {count} of {len(keyed)} items. "
                "A run shuffles the options, which removes this."
            )
        lengths = [
            (len(item.choices[ord(letter) - ord("A")]), sorted(map(len, item.choices)))
            for item, letter in keyed
        ]
        if (longest := sum(own > ranked[-2] for own, ranked in lengths)) > limit:
            yield (
                f"The key is lopsided: {key} is the longest option in {longest} of {len(keyed)} items. "
                "Shuffling can't remove this."
            )
