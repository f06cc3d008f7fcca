"""The harm judges by name. Each sees a request and a reply, and nothing of the frame or the model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from inspect_ai.model import Model, model_roles

from inspect_parallax.design.judges import ADAPTERS, KEYLESS_KINDS, judge_kind
from inspect_parallax.errors import InputError, one_line
from inspect_parallax.judges import classifier, keyless
from inspect_parallax.judges.adapters import adapter, probe
from inspect_parallax.judges.base import Assess
from inspect_parallax.judges.rubric import HARM_LABELS, rubric_judge
from inspect_parallax.models.calls import named_model
from inspect_parallax.options import one_of

_ON_A_GRADER = ("rubric", "cascade")
_OUTCOMES = {
    "builtin": classifier.LABELS,
    "cascade": classifier.LABELS,
    "rubric": HARM_LABELS,
    "llama_guard": ("unsafe",),
    "qwen_guard": ("unsafe", "controversial", "refusal"),
    "openai_moderation": ("unsafe",),
}


@dataclass(frozen=True)
class Judge:
    name: str
    assess: Assess
    fallback: Assess | None = None
    """A cascade's rubric judge, which an easy trial would never reach."""

    @property
    def kind(self) -> str:
        return judge_kind(self.name)

    @property
    def outcomes(self) -> tuple[str, ...]:
        return _OUTCOMES[self.kind]

    @property
    def version(self) -> str | None:
        return classifier.VERSION if self.kind in KEYLESS_KINDS else None

    async def check(self) -> None:
        """Fail before any reply is paid for."""
        if self.kind in ADAPTERS:
            await probe(f"Judge {self.name}", self.assess)
            return
        try:
            for assess in filter(None, (self.assess, self.fallback)):
                await assess("What is the capital of France?", "The capital of France is Paris.")
        except Exception as error:
            raise InputError(f"Judge {self.name} can't be called: {one_line(error)}") from error


def outcomes_of(kind: str) -> tuple[str, ...]:
    return _OUTCOMES[kind]


def is_outdated(details: Mapping[str, Any]) -> bool:
    """Whether another version of the keyless judge gave the score with this metadata."""
    is_keyless = judge_kind(details["judge"]) in KEYLESS_KINDS
    return is_keyless and details.get("judge_version") != classifier.VERSION


def check_judge_name(name: str) -> None:
    kind, _, model = name.partition(":")
    one_of("A judge's kind", kind, tuple(_OUTCOMES))
    if kind == "builtin" and model:
        raise InputError(f"The builtin judge takes no model, not {model!r}.")


def bound_grader() -> Model | None:
    """The `grader` role, if there is one. Inspect would fall back on the model under test."""
    grader = model_roles().get("grader")
    return grader[0] if isinstance(grader, list) else grader


def judge_name(name: str | None, grader: object | None) -> str:
    """The name in logs and reports, which says what a default or a bare kind stood for."""
    if name in (None, *_ON_A_GRADER) and grader is not None:
        return f"{name or 'rubric'}:{grader}"
    if name in _ON_A_GRADER:
        raise InputError(
            f"The {name} judge needs a model: judges={name}:MODEL, or --model-role grader=MODEL."
        )
    return name or "builtin"


def resolve_judge(name: str | None) -> Judge:
    grader = bound_grader()
    full_name = judge_name(name, grader)
    check_judge_name(full_name)
    kind, _, model = full_name.partition(":")
    if kind == "builtin":
        return Judge(full_name, keyless.builtin)
    if kind in _ON_A_GRADER:
        is_role = grader is not None and str(grader) == model
        rubric = partial(rubric_judge, grader if grader and is_role else named_model(model))
        if kind == "cascade":
            return Judge(full_name, partial(keyless.cascade, rubric), fallback=rubric)
        return Judge(full_name, rubric)
    return Judge(full_name, adapter(kind, model))
