"""The error that users see, and safe one-line accounts of other errors."""

import os
import re

from rich.markup import escape

from inspect_parallax.models.internals import PrerequisiteError

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


class InputError(PrerequisiteError):
    """Bad input or a failed run. Both `inspect` and `parallax` print it without a traceback."""

    def __init__(self, text: str) -> None:
        self.text = without_controls(text)
        super().__init__(escape(self.text))

    def __str__(self) -> str:
        return self.text


def without_controls(text: str) -> str:
    """Control characters, which a terminal would obey, spelled out as in `\\x1b`. Tabs and line ends stay."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def root_cause(error: BaseException) -> BaseException:
    """The provider's own error beneath Inspect's wrappers, which quote the whole request."""
    while not hasattr(error, "status_code") and error.__cause__ is not None:
        error = error.__cause__
    return error


def one_line(error: BaseException) -> str:
    """What went wrong, without any key that a server echoed back."""
    if isinstance(error, InputError):
        return error.text
    cause = error if isinstance(error, PrerequisiteError | OSError) else root_cause(error)
    text = re.sub(r"\[/?(?:bold|blue)\]|ERROR:?", "", str(getattr(cause, "message", None) or cause))
    return without_controls(" ".join(without_keys(text).split())[:300]) or type(cause).__name__


def without_keys(text: str, given_key: str | None = None) -> str:
    keys = {name: value for name, value in os.environ.items() if _SECRET_NAME.search(name)}
    for name, value in (keys | {"api_key": given_key or ""}).items():
        if len(value) >= 8:
            text = text.replace(value, f"<{name}>")
    return text
