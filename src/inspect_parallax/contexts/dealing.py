"""Which contexts each item is asked in, and what each makes of it."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from inspect_ai.dataset import Sample

from inspect_parallax.contexts.context import Context, messages_of
from inspect_parallax.contexts.sets import BUILT_IN_SETS, ContextSet
from inspect_parallax.errors import InputError
from inspect_parallax.hashing import number
from inspect_parallax.options import whole_number

Forms = Mapping[str, Sample]
"""An item's wordings, or a cluster's samples."""
Paraphrases = Mapping[str, Mapping[str, str | None]]
"""By the model that wrote them, and then by the text. None for one that was rejected."""
_NEEDS = {
    "choices": "options that can be put in another order, and that its input does not list",
    "noise": "plain words that it may change",
    "reword": "a paraphrase that passed the check",
}


class Asked(NamedTuple):
    condition: str
    form: str
    sample: Sample
    context: Context


@dataclass(frozen=True)
class Deal:
    contexts: ContextSet
    """Without those that apply to no item."""
    by_item: Mapping[str, Sequence[Asked]]


def deal(
    contexts: ContextSet,
    items: Mapping[str, Forms],
    seed: int,
    per_item: int | None = None,
    paraphrases: Paraphrases | None = None,
    task_texts: Callable[[], Sequence[str]] = list,
) -> Deal:
    """`items` come in the order in which a run asks them, so that it has the contexts evenly at every look.

    `task_texts` gives all that the task may put in any request.
    """
    names, wordings, fixed = list(contexts.wordings), contexts.spread(items, seed), cache(task_texts)
    if per_item is not None and whole_number("per_item", per_item, 1) and len(names) < 2:
        raise InputError("per_item needs a baseline and at least one other context.")
    _check_replacements(contexts, items, fixed)

    @cache
    def is_the_tasks(old: str) -> bool:
        return any(old in text for text in fixed())

    def asked(item: str, name: str) -> Iterator[Asked]:
        context = wordings[item][name]
        for form, sample in items[item].items():
            if context.replace and not any(
                is_the_tasks(old) or old in _text_of(sample) for old in context.replace
            ):
                continue
            bound = context.for_sample(sample, seed, (paraphrases or {}).get(context.reword, {}))
            if bound and (rewritten := context.rewritten(sample, seed)):
                yield Asked(name, form, rewritten, bound)

    used, by_item = Counter[str](), {}
    for item in items:
        # The least used come first, and chance breaks their ties.
        others = sorted(
            random.Random(number(seed, item)).sample(names[:-1], len(names) - 1), key=used.__getitem__
        )
        found = {names[-1]: list(asked(item, names[-1]))}
        for name in others:
            if len(found) <= (per_item or len(others)) and (its := list(asked(item, name))):
                found[name] = its
        used.update(name for name, its in found.items() if its)
        ordered = [one for name in names for one in found.get(name, ())]
        by_item[item] = sorted(ordered, key=lambda one, forms=list(items[item]): forms.index(one.form))  # type: ignore[misc]
    unused = [name for name in names if not used[name]]
    idle = [name for name in unused if not any(next(asked(item, name), None) for item in items)]
    if idle and contexts.name not in BUILT_IN_SETS:
        keys = [key for key in _NEEDS if any(getattr(one, key) for one in contexts.wordings[idle[0]])]
        raise InputError(f"{contexts.name}, {idle[0]}.{keys[0]}: no item has {_NEEDS[keys[0]]}.")
    if len(idle) < len(unused):
        raise InputError(f"With per_item={per_item}, {len(items)} items don't reach every context; raise it.")
    kept = {name: its for name, its in contexts.wordings.items() if name not in idle}
    return Deal(replace(contexts, wordings=kept, per_item=per_item, left_out=idle), by_item)


def _text_of(sample: Sample) -> str:
    messages = (message.text for message in messages_of(sample) if message.role in ("system", "user"))
    given = (value for value in (sample.metadata or {}).values() if isinstance(value, str))
    return "\n".join([*messages, *(sample.choices or ()), *given])


def _check_replacements(
    contexts: ContextSet, items: Mapping[str, Forms], fixed: Callable[[], Sequence[str]]
) -> None:
    samples = [sample for forms in items.values() for sample in forms.values()]
    for name, wordings in contexts.wordings.items():
        for old in (old for context in wordings for old in context.replace):
            if not any(old in text for text in fixed()) and not any(old in _text_of(one) for one in samples):
                raise InputError(
                    f"{contexts.name}, {name}.replace: {old[:80]!r} is in none of the task's prompts, "
                    "templates, inputs and tool descriptions. It must match exactly, within one of them."
                )
