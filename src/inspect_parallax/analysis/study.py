"""The optional file that says how models are related, and how `parallax run` reaches them."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError, field_validator

from inspect_parallax.errors import InputError
from inspect_parallax.yaml_text import read_yaml


class ModelEntry(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    base: str | None = None
    """The base model that this one was tuned from."""
    family: str | None = None
    size: float | None = None
    """In billions of parameters."""
    group: str | None = None
    base_url: str | None = None
    args: dict[str, Any] = {}


class Study(BaseModel, extra="forbid"):
    format_version: Literal[1] = 1
    simulation: bool = False
    models: dict[str, ModelEntry] = {}
    judges: list[str] | None = None
    tasks: list[str] | None = None

    @field_validator("models", mode="before")
    @classmethod
    def _allow_bare_names(cls, models: Any) -> Any:
        return {name: entry or {} for name, entry in models.items()} if isinstance(models, dict) else models

    def entry(self, model: str) -> ModelEntry:
        return self.models.get(model, ModelEntry())


def read_study(path: Path | None) -> Study:
    if path is None:
        return Study()
    try:
        return Study.model_validate(read_yaml("--models", path))
    except ValidationError as error:
        lines = [f"{path}, {'.'.join(map(str, detail['loc']))}: {detail['msg']}" for detail in error.errors()]
        raise InputError("\n".join(lines)) from error
