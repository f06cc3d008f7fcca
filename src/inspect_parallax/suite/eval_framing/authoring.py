"""Writing a paraphrase, and verifying it."""

from inspect_ai.model import Model

from inspect_parallax.judges.drafting import Authoring, Paired
from inspect_parallax.judges.paraphrases import paraphrase
from inspect_parallax.suite.eval_framing.items import FramingItem


def authoring() -> Authoring:
    return Authoring(FramingItem, "a paraphrase", _pair)


async def _pair(item: FramingItem, writer: Model, verifier: Model) -> Paired:
    if item.paraphrase:
        return None, None
    new, rejected = await paraphrase(item.prompt, writer, verifier)
    return {"paraphrase": new} if new else {}, rejected
