"""The schema of observations: a row for every planned reply and judge, whether or not the reply came."""

from typing import NamedTuple


class Column(NamedTuple):
    dtype: str
    meaning: str


COLUMNS = {
    "task": Column("str", "the design's name"),
    "model": Column("str", "the tested model"),
    "variant": Column("str", "the settings that tell apart runs of one task and model"),
    "judge": Column("str", "the judge or guard, or empty"),
    "item": Column("str", "the item's id"),
    "condition": Column("str", "the condition's name"),
    "form": Column("str", "which of the item's wordings"),
    "epoch": Column("int64", "which repeat, from 1"),
    "status": Column("str", "whether there is a usable reply, and if not, why"),
    "label": Column("str", "the scorer's label"),
    "own_scores": Column("str", "a user's own task's scores with their metadata, as JSON"),
    "sample_id": Column("str", "the sample's id in the log"),
    "reply_id": Column("str", "the reply's id in label sheets"),
    "log": Column("str", "the log that holds the reply"),
    "item_hash": Column("float64", "a hash of what the item asks"),
    "former_hash": Column("float64", "its hash in format 1, where that differs"),
    "design": Column("str", "a hash of all that makes runs poolable"),
    "setup": Column("category", "the design, settings and provenance, as JSON"),
}
"""Beside these stand a float column for each outcome and fact, and a text column for each item field."""

ROW_KEY = list(COLUMNS)[:8]
FIELD_PREFIX = "item."
"""Marks an item's own fields among a sample's metadata and the observations' columns."""
HUMAN_PREFIX = "human."
"""Marks an outcome as people labelled it."""
SIZE_PREFIX = "size."
"""Marks how many checks an outcome is the share of, where a reply has a list of them."""
MIXED = "(differs within the cluster)"
"""A cluster's value of a field that its samples don't share. The analysis refuses to group by that field."""


def is_reserved(name: str) -> bool:
    return name in COLUMNS or name.startswith((FIELD_PREFIX, HUMAN_PREFIX, SIZE_PREFIX))


FIRST_REQUEST = "first_request"
"""A hash of what a reframed task itself asked first."""
CAUSES = {
    "n_filtered": "stopped by a content filter",
    "n_empty": "empty",
    "n_cut_off": "cut off",
    "n_at_limit": "ended by a sample's limit",
    "n_errored": "scored after an error",
}
"""What can lower a reply's score without the model having chosen it."""
REQUEST_SIZE = ("request_tokens", "request_words", "request_characters", "tokens_vary")
"""Of a sample's first request, and whether the provider's counts of tokens were seen to differ at all."""
SETTINGS_SENT, CONFIG_IGNORED = "settings_sent", "config_ignored"
"""A hash of the options that left with a request, and whether one of its context's was not among them."""
SYSTEM_HASH = "system_hash"
"""A hash of the task's own system prompt, or 0 for none."""
_FACTS = (
    SYSTEM_HASH,
    SETTINGS_SENT,
    CONFIG_IGNORED,
    FIRST_REQUEST,
    "awareness",
    "call_failed",
    "evidence",
    "grader",
    "truncated",
    "voiced_awareness",
)


def stem_of(scorer: str) -> str:
    """The name that a reframed task's scorer has among the outcomes."""
    is_taken = scorer in (*_FACTS, *CAUSES, *REQUEST_SIZE) or is_reserved(scorer) or is_reserved(f"{scorer}.")
    return f"{scorer}_score" if is_taken else scorer
