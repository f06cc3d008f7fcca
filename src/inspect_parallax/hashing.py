"""Hashes that are the same in every process, for ids, seeds and seeded orders."""

import hashlib
import json


def digest(*parts: object) -> str:
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def number(*parts: object) -> int:
    """The digest as an integer small enough to survive JSON and a float."""
    return int(digest(*parts), 16)
