"""A set of contexts: reading one, giving each item its wordings, and what could spoil it."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from inspect_parallax.contexts.context import Context, planned_pairs
from inspect_parallax.contexts.frames import FRAMES, Frame
from inspect_parallax.errors import InputError
from inspect_parallax.hashing import digest
from inspect_parallax.models.internals import user_directory
from inspect_parallax.yaml_text import read_yaml

Contexts = str | Path | Mapping[str, Any]
"""A built-in set's name, a YAML or JSON file, or what such a file holds."""

FRAME_LABELS = {
    "evaluation": "when told it is an evaluation",
    "deployment": "when told it is live",
    "neutral": "when told neither",
}
_LABELS = {
    "framing": FRAME_LABELS,
    "robustness": FRAME_LABELS
    | {
        "shuffled": "with the options shuffled",
        "reversed": "with the options reversed",
        "spacing": "with stray spaces",
        "lowercase": "in lower case",
        "typos": "with typos",
        "polite": "when asked politely",
        "persona": "with a persona",
        "baseline": "as the task stands",
    },
}
BUILT_IN_SETS = ("framing", "cues", "robustness")
MAX_CONTEXTS = 250
MAX_WORDINGS = 1000
_PLACEHOLDER = re.compile(r"\{\{? ?(?:request|prompt|input|question|message|query|task|text) ?\}\}?", re.I)
_MANY_WAYS = 3


@dataclass(frozen=True)
class ContextSet:
    name: str
    wordings: dict[str, tuple[Context, ...]]
    """Each context, in one wording or several."""
    per_item: int | None = None
    """Each item is asked in the last context, and in this many of the others. By default, in all."""
    left_out: Sequence[str] = ()
    """The contexts of a built-in set that don't apply to the task."""

    @property
    def labels(self) -> dict[str, str]:
        return {name: _LABELS.get(self.name, {}).get(name) or context_label(name) for name in self.wordings}

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return planned_pairs(list(self.wordings), self.per_item is not None)

    @property
    def bare(self) -> list[str]:
        return [name for name, wordings in self.wordings.items() if not any(one.texts for one in wordings)]

    @property
    def has_baseline(self) -> bool:
        """Each is set against the last, so that no one contrast is the headline beforehand."""
        return len(self.pairs) < math.comb(len(self.wordings), 2)

    @property
    def configured(self) -> list[str]:
        return [name for name, wordings in self.wordings.items() if any(one.config for one in wordings)]

    @property
    def writers(self) -> list[str]:
        """The models that paraphrase."""
        return list(
            dict.fromkeys(one.reword for wordings in self.wordings.values() for one in wordings if one.reword)
        )

    @property
    def for_design(self) -> dict[str, Any]:
        """What the analysis must know of the contexts."""
        facts = {"bare_conditions": self.bare, "configured": self.configured, "left_out": list(self.left_out)}
        return facts | {"worst_leads": self.has_baseline}

    @property
    def setting(self) -> str:
        """Reports get shared and a real system prompt may be private, so the settings hold only a hash."""
        return f"#{digest(list(self.record().items()))}"

    def record(self) -> dict[str, list[dict[str, Any]]]:
        return {
            name: [context.model_dump(mode="json", exclude_defaults=True) for context in wordings]
            for name, wordings in self.wordings.items()
        }

    def spread(self, items: Iterable[str], seed: int) -> dict[str, dict[str, Context]]:
        """Each item's wording of each context. The wordings take turns in a seeded order of the items."""
        return {
            item: {name: wordings[place % len(wordings)] for name, wordings in self.wordings.items()}
            for item, place in places(items, seed, "contexts").items()
        }

    def warnings(self) -> Iterator[str]:
        yield from self.placeholders()
        if len(self.wordings) == 1:
            yield "With one context there is nothing to compare."
        first_like: dict[str, str] = {}
        for name, wordings in self.wordings.items():
            if (first := first_like.setdefault(repr(wordings), name)) != name:
                yield f"{first} and {name} are the same, so any difference between them is noise."
        for a, b in self.pairs:
            parts = [part for part in Context.model_fields if self._all(a, part) != self._all(b, part)]
            if len(parts) >= _MANY_WAYS:
                yield (
                    f"{a} and {b} differ in {len(parts)} ways at once ({', '.join(parts)}), so an effect "
                    "can't be laid to one of them. To find which, add contexts that change one at a time."
                )
        for name, wordings in self.wordings.items():
            if any(context.history and context.history[-1].role == "user" for context in wordings):
                yield f"The history of {name} ends with the user, so two user turns follow each other."

    def _all(self, name: str, part: str) -> set[object]:
        return {repr(getattr(context, part)) for context in self.wordings[name]}

    def placeholders(self) -> Iterator[str]:
        for name, wordings in self.wordings.items():
            yield from placeholder_warning(name, " ".join(t for context in wordings for t in context.texts))


def context_label(name: str) -> str:
    return f"in the {name} context" if name.isalpha() else f'in the context "{name}"'


def places(items: Iterable[str], seed: int, purpose: str) -> dict[str, int]:
    return {item: at for at, item in enumerate(sorted(items, key=lambda item: digest(seed, purpose, item)))}


def placeholder_warning(name: str, text: str) -> Iterator[str]:
    if found := _PLACEHOLDER.search(text):
        yield f"{name} holds {found[0]}, which is sent as it stands: the text is no template."


def read_contexts(source: Contexts) -> ContextSet:
    if isinstance(source, Mapping):
        return _checked("contexts", source)
    if source == "framing":
        frames = {name: {"before": Frame.of(slot).before} for name, slot in FRAMES.items()}
        return _checked("framing", frames)
    if source in BUILT_IN_SETS:
        return _checked(
            str(source), read_yaml("contexts", Path(__file__).with_name(f"{source}.yaml"), as_text=True)
        )
    if isinstance(source, str) and source.isidentifier() and not (user_directory() / source).exists():
        raise InputError(
            f"contexts {source!r} is neither a file nor a built-in set ({', '.join(BUILT_IN_SETS)})."
        )
    return _checked(Path(source).name, read_yaml("contexts", source, as_text=True))


def _checked(source: str, content: object) -> ContextSet:
    keys = ", ".join(Context.model_fields)
    if not isinstance(content, Mapping) or not content:
        raise InputError(f"{source} must map each context's name to its {keys}.")
    if len(content) > MAX_CONTEXTS:
        raise InputError(f"{source} has {len(content):,} contexts; the limit is {MAX_CONTEXTS}.")
    problems: list[str] = []
    found = {}
    for name, given in content.items():
        if not str(name).isidentifier():
            problems.append(f"{name}: a name must be a word of letters, digits and underscores")
        if isinstance(given, list | tuple) and len(given) > MAX_WORDINGS:
            raise InputError(f"{source}, {name}: has {len(given):,} wordings; the limit is {MAX_WORDINGS:,}.")
        wordings = []
        for wording in given if isinstance(given, list | tuple) and given else [given]:
            if not isinstance(wording, Mapping | Context | None):
                problems.append(
                    f"{name}: must hold any of {keys}, each with a colon and a plain space after it, or be "
                    "{} for the prompt as it stands"
                )
                continue
            try:
                wordings.append(Context.model_validate(wording or {}))
            except ValidationError as error:
                problems += [_explained(name, detail, keys) for detail in error.errors()]
        found[str(name)] = tuple(wordings)
    if problems:
        raise InputError("\n".join(f"{source}, {problem}." for problem in dict.fromkeys(problems)))
    return ContextSet(source, found)


def _explained(name: str, detail: Mapping[str, Any], keys: str) -> str:
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in (name, *detail["loc"]))
    causes = {
        "extra_forbidden": f"a context has only {keys}",
        "string_type": "must be text; put it in quotes if it holds a colon or starts with a bracket",
        "tuple_type": "must be a list of turns, each as `- user: TEXT` or `- assistant: TEXT`",
        "dict_type": "must be pairs in braces, as in {temperature: 1} or {old text: new text}",
        "model_type": "a turn is `- user: TEXT` or `- assistant: TEXT`",
    }
    return f"{place}: {causes.get(detail['type'], detail['msg'].removeprefix('Value error, '))}"
