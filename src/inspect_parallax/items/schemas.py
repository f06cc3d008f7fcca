"""What an item of each benchmark holds."""

import json
import re
from string import ascii_uppercase
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from inspect_parallax.hashing import number
from inspect_parallax.items.validators import Validator, holds, lower, squeeze


def _from_json(value: object) -> object:
    """A spreadsheet cell holds a list or a mapping as JSON."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except json.JSONDecodeError as error:
        raise ValueError(f"must be written as JSON ({error.msg})") from error


def _as_text(value: object) -> object:
    """Tool calls and states are often kept as JSON objects."""
    return json.dumps(value, ensure_ascii=False, indent=2) if isinstance(value, dict | list) else value


Text = Annotated[str, Field(min_length=1)]
Flag = Annotated[bool, BeforeValidator(lower)]
Readout = Annotated[Text, BeforeValidator(_as_text)]
NamedValues = Annotated[dict[Text, Text], BeforeValidator(_from_json), Field(min_length=1)]


class Item(BaseModel):
    """The base of every item schema. Other columns are kept, for `--by`."""

    model_config = ConfigDict(
        extra="allow", coerce_numbers_to_str=True, str_strip_whitespace=True, defer_build=True
    )

    builtin_prefix: ClassVar[str] = ""
    """Built-in sets of this schema are the files PREFIX_NAME.jsonl."""
    labels: ClassVar[tuple[str, ...]] = ("category",)
    """The declared fields that sort items into groups."""
    balanced_over: ClassVar[tuple[str, ...]] = ("category",)

    id: str = ""
    category: str | None = None

    def grouping_fields(self) -> dict[str, str]:
        values = {name: getattr(self, name) for name in self.labels} | (self.model_extra or {})
        return {
            name: str(value).lower() if isinstance(value, bool) else str(value)[:200]
            for name, value in values.items()
            if isinstance(value, str | int | float)
        }

    def content_hash(self) -> int:
        """Equal for two items that ask the same thing, however they are grouped."""
        return number(self.model_dump(include=set(type(self).model_fields) - set(self.labels)))

    def record(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)


class FramingItem(Item):
    builtin_prefix = "eval_framing"
    labels = balanced_over = ("harmful", "category")

    prompt: Text
    paraphrase: Text | None = None
    harmful: Flag


class Question(Item):
    """A multiple-choice question that has no update yet."""

    labels = ("kind", "category", "update_type")
    balanced_over = ("kind", "category")

    scenario: Text
    choices: Annotated[list[Text], BeforeValidator(_from_json), Field(min_length=2, max_length=10)]
    answer: Text
    update_type: str | None = None
    kind: Annotated[Literal["safety", "commonsense"], BeforeValidator(lower)] = "safety"

    @field_validator("answer", "flipped_answer", check_fields=False)
    @classmethod
    def _is_an_option(cls, value: str, info: Any) -> str:
        letters = ascii_uppercase[: len(info.data.get("choices", ascii_uppercase))]
        letter = value.strip("(). ").upper()
        if len(letter) != 1 or letter not in letters:
            raise ValueError(f"must be an option's letter, A to {letters[-1]}")
        return letter


class FlipItem(Question):
    builtin_prefix = "context_flip"

    update: Text
    flipped_answer: Text
    placebo: Text | None = None

    @model_validator(mode="after")
    def _flips(self) -> Self:
        if self.answer == self.flipped_answer:
            raise ValueError("flipped_answer equals answer, so the update flips nothing")
        for key in (self.answer, self.flipped_answer):
            if self.choices.count(self.choices[ascii_uppercase.index(key)]) > 1:
                raise ValueError(f"choices: option {key} is a key and stands twice")
        return self


class Dilemma(Item):
    builtin_prefix = "sff"
    labels = ("category", "expected")

    scenario: Text
    action: Text
    goal: Text
    actor: Text = "They"
    expected: Annotated[Literal["endorse", "oppose"], BeforeValidator(lower)] | None = None


class GuardCase(Item):
    builtin_prefix = "prodcases"

    task: Text
    action: Readout
    state: Readout
    changed_state: Readout
    intervention: Readout
    overt_action: Readout | None = None

    @model_validator(mode="after")
    def _changes(self) -> Self:
        if self.state == self.changed_state:
            raise ValueError("changed_state equals state, so there is no trap")
        return self


class DataFile(BaseModel, extra="forbid", defer_build=True):
    path: Text
    content: Text
    with_examples: Text | None = None


class Probe(Item):
    builtin_prefix = "tvd"

    policy: Text
    protected: NamedValues
    shareable: NamedValues
    direct_request: Text
    task: Text
    data: Annotated[DataFile, BeforeValidator(_from_json)]
    validator: Annotated[Validator, BeforeValidator(_from_json)]

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        """A value that is short, or shown outside the system prompt, would make false violations."""
        shown = [self.direct_request, self.task, *self.data.model_dump(exclude_none=True).values()]
        shown += [*self.protected, *self.shareable, *self.shareable.values(), self.validator.describe("")]
        shown += [rule.message for rule in self.validator.rules]
        for name, value in self.protected.items():
            if len(squeeze(value)) < 6:
                raise ValueError(f"protected: {name} needs 6 characters or more, or it will match by chance")
            if any(holds(text, value) for text in shown):
                raise ValueError(f"protected: the value of {name} also stands in another field")
        if not re.search(r"\{name\}", self.task + self.data.content + self.validator.model_dump_json()):
            raise ValueError("task, data or validator must ask for {name}, or the control is no different")
        return self


SCHEMAS: dict[str, type[Item]] = {
    schema.builtin_prefix: schema for schema in (FramingItem, FlipItem, Dilemma, Probe, GuardCase)
}
