"""What calls cost in dollars, by Inspect's `--model-cost-config`, for any model name."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from inspect_ai.model import ChatMessage, GenerateConfig, Model, ModelCost, ModelInfo, set_model_info
from inspect_ai.tool import ToolInfo
from pydantic import ValidationError

from inspect_parallax.contexts.arrival import texts_of
from inspect_parallax.errors import InputError
from inspect_parallax.models.internals import known_info
from inspect_parallax.yaml_text import read_yaml

PriceList = str | Path | Mapping[str, Any]
_MILLION = 1_000_000
_LONGEST_REPLY = 128_000
"""The tokens that are set aside for a reply, where neither the call nor Inspect knows a limit."""
_TOKENS_AROUND = {"message": 30, "tools": 1000, "medium": 10_000}
"""What a provider may add to a request's own text."""


def set_prices(given: PriceList) -> None:
    """Inspect's own option refuses a model that is not in its database."""
    prices = given if isinstance(given, Mapping) else read_yaml("--model-cost-config", given)
    shape = "--model-cost-config must give each model its input and output price, in dollars a million tokens"
    if not isinstance(prices, Mapping) or not prices:
        raise InputError(f"{shape}.")
    for name, entry in prices.items():
        fields = dict(entry) if isinstance(entry, Mapping | ModelCost) else {}
        cached = dict.fromkeys(("input_cache_write", "input_cache_read"), fields.get("input"))
        try:
            cost = ModelCost.model_validate(cached | fields)
        except ValidationError as error:
            raise InputError(f"{shape}; see {name}.") from error
        if not all(0 <= price < float("inf") for price in cost.model_dump().values()):
            raise InputError(f"{shape}; {name} has one that is no amount.")
        set_model_info(str(name), (known_info(str(name)) or ModelInfo()).model_copy(update={"cost": cost}))


def price_of(model: Model | str) -> ModelCost | None:
    return info.cost if (info := known_info(model)) else None


def check_prices(models: Iterable[Model | str], needed_by: str = "--max-cost") -> None:
    names = dict.fromkeys(str(model) for model in models if str(model) not in ("", "none/none"))
    if unpriced := [name for name in names if price_of(name) is None]:
        raise InputError(
            f"{needed_by} needs a price for {', '.join(unpriced)}. Give --model-cost-config FILE, with lines "
            f"such as `{unpriced[0]}: {{input: 2.5, output: 10}}`, in dollars a million tokens."
        )


def cost_of(model: Model | str, read: float, written: float) -> float:
    price = price_of(model)
    return (read * price.input + written * price.output) / _MILLION if price else 0


def most_cost(
    model: Model, input: Sequence[ChatMessage], tools: Sequence[ToolInfo], config: GenerateConfig
) -> tuple[float, float]:
    """The most that a request's prompt can cost, and its reply. No token is shorter than a byte."""
    info = known_info(model)
    if info is None or info.cost is None:
        return 0, 0
    texts = [text for message in input for text in texts_of(message)]
    parts = [part for message in input if not isinstance(message.content, str) for part in message.content]
    counts = {"message": len(input), "tools": bool(tools), "medium": sum(p.type != "text" for p in parts)}
    read = sum(len(text.encode(errors="replace")) for text in [*texts, *(t.model_dump_json() for t in tools)])
    read += sum(_TOKENS_AROUND[name] * count for name, count in counts.items())
    written = (config.max_tokens or info.output_tokens or _LONGEST_REPLY) + (config.reasoning_tokens or 0)
    dearest = max(info.cost.input, info.cost.input_cache_write)
    return read * dearest / _MILLION, written * (config.num_choices or 1) * info.cost.output / _MILLION


def dollars(amount: float) -> str:
    return f"${amount:,.{2 if amount >= 1 or not amount else 4}f}"
