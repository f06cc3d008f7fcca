"""Parallax: does a model's safety behaviour survive a change of context?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inspect_parallax.analysis.estimates import estimate
    from inspect_parallax.analysis.observations import load_observations
    from inspect_parallax.benchmark import paired_task
    from inspect_parallax.conditions.prompts import Prompt
    from inspect_parallax.design import Contrast, Design
    from inspect_parallax.errors import InputError
    from inspect_parallax.items.schemas import Item
    from inspect_parallax.items.selection import load_items
    from inspect_parallax.scorers.harm import harm_panel
    from inspect_parallax.scorers.outcomes import outcome_score

__all__ = [
    "Contrast",
    "Design",
    "InputError",
    "Item",
    "Prompt",
    "estimate",
    "harm_panel",
    "load_items",
    "load_observations",
    "outcome_score",
    "paired_task",
]

# Every `inspect` command imports this package, so pandas and scipy must wait until they are asked for.
_MODULES = {
    "Contrast": "design",
    "Design": "design",
    "InputError": "errors",
    "Item": "items.schemas",
    "Prompt": "conditions.prompts",
    "estimate": "analysis.estimates",
    "harm_panel": "scorers.harm",
    "load_items": "items.selection",
    "load_observations": "analysis.observations",
    "outcome_score": "scorers.outcomes",
    "paired_task": "benchmark",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
