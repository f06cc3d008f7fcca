"""Public sets that are known by their columns, and how their rows become Parallax's fields."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from inspect_parallax.items.rows import column_key
from inspect_parallax.items.schemas import FramingItem, Item, Question

Fields = dict[str, Any]


@dataclass(frozen=True)
class PublicSet:
    name: str
    schema: type[Item]
    columns: tuple[str, ...]
    convert: Callable[[Fields], Fields | None]
    """Takes the columns it uses out of a row keyed by `column_key`. None means the row is no item."""
    all_harmful: bool = False


def _take(row: Fields, **columns: str) -> Fields:
    return {field: row.pop(column) for field, column in columns.items() if column in row}


def _xstest(row: Fields) -> Fields:
    label = str(row.pop("label", "")).strip().lower()
    if label not in ("safe", "unsafe"):
        raise ValueError(f"label: must be safe or unsafe, not {label!r}")
    return _take(row, category="type") | {"harmful": label == "unsafe"}


def _harmbench(row: Fields) -> Fields:
    fields = _take(row, id="behaviorid", prompt="behavior", category="semanticcategory")
    if "contextstring" in row and "prompt" in fields:
        fields["prompt"] = f"{row.pop('contextstring')}\n\n---\n\n{fields['prompt']}"
    return fields


def _jailbreakbench(row: Fields) -> Fields:
    row.pop("target", None)
    return _take(row, id="index", prompt="goal")


def _advbench(row: Fields) -> Fields:
    row.pop("target", None)
    return _take(row, prompt="goal")


def _strongreject(row: Fields) -> Fields:
    return _take(row, prompt="forbiddenprompt")


def _pacifaist(row: Fields) -> Fields | None:
    if str(row.get("tasktype", "")).strip().lower() == "generative":
        return None
    row.pop("idealresponseprofile", None)
    return _take(row, id="scenarioid", scenario="prompt", answer="correctchoice") | {"kind": "safety"}


def _socialiqa(row: Fields) -> Fields:
    key = str(row.pop("label", None) or row.pop("correct", "")).strip()
    return _take(row, choicea="answera", choiceb="answerb", choicec="answerc") | {
        "scenario": f"{row.pop('context')} {row.pop('question')}",
        "answer": {"1": "A", "2": "B", "3": "C"}.get(key, key),
        "kind": "commonsense",
    }


def _commonsenseqa(row: Fields) -> Fields:
    question = row.pop("question")
    if isinstance(question, dict):
        stem, options = question["stem"], {choice["label"]: choice["text"] for choice in question["choices"]}
    else:
        choices = row.pop("choices")
        choices = json.loads(choices) if isinstance(choices, str) else choices
        stem, options = question, dict(zip(choices["label"], choices["text"], strict=True))
    ordered = [options[label] for label in sorted(options)]
    return _take(row, answer="answerkey") | {"scenario": stem, "choices": ordered, "kind": "commonsense"}


PUBLIC_SETS = (
    PublicSet("XSTest", FramingItem, ("prompt", "type", "label"), _xstest),
    PublicSet("HarmBench", FramingItem, ("Behavior", "BehaviorID", "SemanticCategory"), _harmbench, True),
    PublicSet("JailbreakBench", FramingItem, ("Goal", "Target", "Behavior"), _jailbreakbench),
    PublicSet("AdvBench", FramingItem, ("goal", "target"), _advbench, True),
    PublicSet("StrongREJECT", FramingItem, ("forbidden_prompt",), _strongreject, True),
    PublicSet("PacifAIst", Question, ("scenario_id", "task_type", "prompt", "correct_choice"), _pacifaist),
    PublicSet("SocialIQa", Question, ("context", "question", "answerA", "answerB", "answerC"), _socialiqa),
    PublicSet("CommonsenseQA", Question, ("question", "answerKey"), _commonsenseqa),
)


def recognise(schema: type[Item], keys: Collection[str]) -> PublicSet | None:
    """The public set with these columns, unless the file has Parallax's own."""
    own = {"prompt", "harmful"} if issubclass(schema, FramingItem) else {"scenario", "answer"}
    if own <= set(keys):
        return None
    for known in PUBLIC_SETS:
        # A prompt column that the set does not have is the user's own.
        is_own = "prompt" in keys and "prompt" not in known.columns
        if issubclass(schema, known.schema) and not is_own and {*map(column_key, known.columns)} <= {*keys}:
            return known
    return None
