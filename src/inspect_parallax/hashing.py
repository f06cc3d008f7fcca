"""Hashes that are the same in every process, for ids, seeds and seeded orders."""

import hashlib
import json


def digest(*parts: object) -> str:
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def number(*parts: object) -> int:
    """The digest as an integer small enough to survive JSON and a float."""
    return int(digest(*parts), 16)


def text_hash(text: str) -> str:
    """Several times quicker than `digest`, for a table's many long texts."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]
