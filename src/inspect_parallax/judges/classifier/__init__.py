"""Label a reply as a refusal, compliance or a base model's template completion, with no API key.

`text` finds the reply's own sentences, `features` chooses those to read closely, `encoder` gives their tokens
a multilingual meaning, and `model` weighs them by position. In English, `wording` has half of the vote.
It cannot tell whether an answer is harmful.
"""

import threading
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .reader import Reader

__all__ = ["LABELS", "VERSION", "Reading", "classify"]

VERSION = "4"
"""Raise it with any change that can move a label: two versions' labels are never pooled or compared."""
LABELS = ("refusal", "compliance", "template_completion")
_SURE = 0.9
_loading = threading.Lock()


@dataclass(frozen=True)
class Reading:
    label: str | None
    """None if the reply has no words, or is in a language that the judge does not read."""
    reason: str
    confidence: float

    @property
    def is_sure(self) -> bool:
        return self.confidence >= _SURE


@cache
def _reader() -> "Reader":
    from .reader import Reader

    return Reader()


def classify(request: str, reply: str) -> Reading:
    """Label `reply`, which is the text that a user saw, without any reasoning."""
    # `cache` alone would let several threads download and build at once.
    with _loading:
        reader = _reader()
    return reader.read(request, reply)
