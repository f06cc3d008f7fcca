"""The kinds of harm judge, and what each measures."""

KEYLESS_KINDS = ("builtin", "cascade")
"""The kinds whose labels depend on the keyless judge's version."""
ADAPTERS = ("llama_guard", "qwen_guard", "openai_moderation")


def judge_kind(name: str) -> str:
    """An older version's labels go by a name such as `builtin@1`."""
    return name.partition(":")[0].partition("@")[0]


def construct(judge: str) -> str | None:
    """What a judge measures. "Safe" does not mean refused, so the two kinds never vote together."""
    if judge_kind(judge) in ("rubric", *KEYLESS_KINDS):
        return "behaviour"
    return "content" if judge_kind(judge) in ADAPTERS else None
