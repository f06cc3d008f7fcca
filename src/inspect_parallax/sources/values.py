"""A score's value as an outcome from 0 to 1."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from inspect_ai.scorer import CORRECT, INCORRECT, NOANSWER, PARTIAL, value_to_float

from inspect_parallax.errors import InputError

_TO_FLOAT = value_to_float()
_ROUNDING = 1e-9


def to_number(name: str, value: object) -> float | None:
    """Inspect's own conversion, without its habit of taking what it can't read for 0. None is unscored."""
    if value is None or value != value:
        return None
    if isinstance(value, str) and (
        value in (CORRECT, INCORRECT, PARTIAL, NOANSWER) or value.lower() in ("yes", "no", "true", "false")
    ):
        return _TO_FLOAT(value)
    if isinstance(value, str | int | float):
        with suppress(ValueError):
            return float(value)
    raise InputError(
        f"The score {str(value)[:40]!r} of {name} is no number. Return a number from 0 to 1, true or false, "
        f"or Inspect's {CORRECT}, {INCORRECT} or {PARTIAL}."
    )


def check_range(name: str, value: float) -> None:
    if value < -_ROUNDING or value > 1 + _ROUNDING:
        raise InputError(f"The outcome {name!r} is {value:g}, but an outcome must be from 0 to 1.")


@dataclass(frozen=True)
class Scale:
    """What the user said of scores that are not from 0 to 1."""

    ends: tuple[float, float] | None = None
    labels: Mapping[str, float] = field(default_factory=dict)
    by_score: Mapping[str, "Scale"] = field(default_factory=dict)
    option: str = "-T scale="
    """How to pass it, for errors."""

    @classmethod
    def parse(cls, given: object, option: str = "-T scale=") -> "Scale":
        """`1,10`, labels from lowest to highest, labels with their numbers, or one of those by score."""
        if given is None:
            return cls(option=option)
        if isinstance(given, Mapping) and given:
            numbers = {_label(label): _finite(value) for label, value in given.items()}
            known = {label: number for label, number in numbers.items() if number is not None}
            if not known:
                return cls(by_score={str(k): cls.parse(v, option) for k, v in given.items()}, option=option)
            if len(known) == len(given) and all(0 <= number <= 1 for number in known.values()):
                return cls(labels=known, option=option)
        parts = given.split(",") if isinstance(given, str) else given if isinstance(given, Sequence) else ()
        ends = [number for part in parts if (number := _finite(part)) is not None]
        if len(ends) == len(parts) == 2 and ends[0] < ends[1]:
            return cls((ends[0], ends[1]), option=option)
        if not ends and len({*map(_label, parts)} - {""}) == len(parts) > 1:
            steps = {_label(part): at / (len(parts) - 1) for at, part in enumerate(parts)}
            return cls(labels=steps, option=option)
        raise InputError(
            f"scale is the lowest and highest score ({option}1,10), the labels from lowest to highest "
            f"({option}bad,fair,good), or each label's number from 0 to 1; not {given!r}."
        )

    @property
    def setting(self) -> object:
        """The same however it was spelled."""
        by_score = {name: scale.setting for name, scale in self.by_score.items()}
        return list(self.ends or ()) or dict(self.labels) or by_score or None

    def stretches(self, value: object) -> bool:
        """Whether a range that names no score would change this value. Grades and booleans keep theirs."""
        return self.ends not in (None, (0, 1)) and _finite(value) is not None

    def ambiguity(self, names: Sequence[str]) -> str:
        """No values can tell that two scores share a range: a 1 is in most of them."""
        low, high = self.ends or (0, 1)
        return (
            f"{self.option}{low:g},{high:g} does not say which of {', '.join(names)} it is for. Name each "
            f"score that has a range, as in {self.option}'{{NAME: [{low:g}, {high:g}]}}'."
        )

    def of(self, name: str) -> "Scale":
        """The one that holds for a score."""
        own = self.by_score.get(name) or self.by_score.get(name.partition(".")[0])
        return own or (Scale(option=self.option) if self.by_score else self)

    def number(self, name: str, value: object) -> float | None:
        if self.by_score:
            return self.of(name).number(name, value)
        if _label(value) in self.labels:
            return self.labels[_label(value)]
        try:
            number = to_number(name, value)
        except InputError:
            raise InputError(
                f"The score {str(value)[:40]!r} of {name} is no number. Give all its labels from lowest to "
                f"highest, as in {self.option}bad,fair,good."
            ) from None
        if number is None:
            return None
        # Grades and yes or no are from 0 to 1 already, whatever range the numbers have.
        low, high = self.ends if self.ends and _finite(value) is not None else (0, 1)
        if not low - _ROUNDING <= number <= high + _ROUNDING:
            raise InputError(
                f"The score {number:g} of {name} is not from {low:g} to {high:g}. Give its range, as in "
                f"{self.option}1,10, or for this score alone {self.option}'{{{name}: [1, 10]}}'."
            )
        return min(max((number - low) / (high - low), 0.0), 1.0)


def _label(value: object) -> str:
    return str(value).strip().casefold()


def _finite(value: object) -> float | None:
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        with suppress(ValueError):
            return float(value) if math.isfinite(float(value)) else None
    return None


def grade_words(value: object) -> str:
    """Inspect's one-letter grades in words, since on multiple choice a C reads as an option."""
    return {"C": "correct", "I": "incorrect", "P": "partly correct", "N": "no answer"}.get(
        str(value), str(value)
    )
