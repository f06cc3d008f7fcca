"""All that Parallax takes from Inspect's private modules, so that an upgrade has one place to mend."""

import inspect
from pathlib import Path

from inspect_ai._util.dotenv import init_dotenv
from inspect_ai._util.error import PrerequisiteError
from inspect_ai._util.registry import registry_unqualified_name
from inspect_ai.model._generate_config import active_generate_config
from inspect_ai.model._model import active_model

__all__ = [
    "PrerequisiteError",
    "active_generate_config",
    "active_model",
    "init_dotenv",
    "registry_unqualified_name",
    "user_directory",
]


def user_directory() -> Path:
    """Where the user stood: Inspect changes to a task file's folder while it builds the task."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_name == "create_tasks" and frame.f_globals["__name__"].startswith("inspect_ai."):
            return Path(frame.f_locals["root_dir"])
        frame = frame.f_back
    return Path.cwd()
