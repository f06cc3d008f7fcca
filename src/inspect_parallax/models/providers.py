"""What is particular to each of Inspect's providers."""

import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from inspect_ai.model import GenerateConfig, Model, ModelCall, ModelName, ModelOutput

from inspect_parallax.hashing import digest

EXTRAS = {"anthropic": "anthropic", "azureai": "azure", "google": "google", "hf": "local"}
"""The extra of Parallax that holds a provider's library."""
BASE_REPLY_TOKENS = 1024
"""For a raw completion, where Inspect's default is 1. It leaves a context of 2,048 room for the prompt."""
NOT_SENT = "not sent"

TRANSPORT = {
    "adaptive_connections",
    "attempt_timeout",
    "batch",
    "cache",
    "cache_prompt",
    "extra_headers",
    "max_connections",
    "max_retries",
    "stream_idle_timeout",
    "timeout",
}
"""The generation options that say how a call travels, and not what its reply is."""
_IN_PROCESS = ("hf", "nnterp", "transformer_lens")
# Inspect starts these servers itself, unless it is told where one is.
_SERVER_VARIABLES = {
    "vllm": "VLLM_BASE_URL",
    "vllm-completions": "VLLM_BASE_URL",
    "sglang": "SGLANG_BASE_URL",
}
_CONVERSATION = {
    *("messages", "input", "inputs", "contents", "prompt", "system", "instructions", "system_instruction"),
    *("tools", "toolConfig", "extra_headers", "http_options"),
}
_PLAIN_TEXT_TEMPLATE = "{{ messages | map(attribute='content') | join('\n\n') }}"


def provider(model: Model) -> str:
    return ModelName(model).api


def is_local(model: Model) -> bool:
    return provider(model) == "hf"


def runs_in_process(model: Model) -> bool:
    return provider(model) in _IN_PROCESS


def takes_raw_text(model: Model) -> bool:
    return provider(model).endswith("-completions")


def can_start_server(name: str) -> bool:
    return name.partition("/")[0] in _SERVER_VARIABLES


def named_server(name: str) -> str | None:
    """The vLLM or SGLang server that the environment names for a model."""
    variable = _SERVER_VARIABLES.get(name.partition("/")[0])
    return (os.environ.get(variable) or None) if variable else None


def address(model: Model) -> str | None:
    """Where the calls go. That of a server which Inspect starts is no part of a design."""
    if can_start_server(str(model)) or runs_in_process(model):
        found = model.explicit_base_url or named_server(str(model))
        return found.rstrip("/") if found else None
    api: Any = model.api
    # Some providers keep an address from the environment under a name of their own.
    client = getattr(api, "client", None)
    found = api.base_url or getattr(client, "base_url", None) or getattr(api, "endpoint_url", None)
    return str(found or "").rstrip("/")


def public_address(url: str | None) -> str | None:
    """Without its user and query, either of which can hold a key."""
    parts = urlsplit(url or "")
    return parts.netloc.rpartition("@")[2] + parts.path.rstrip("/") or None


def fingerprint(output: ModelOutput, call: ModelCall | None) -> str:
    """The name that the provider gave the model, and after a space what it says of its version."""
    response = (call and call.response) or {}
    versions = (response.get(key) for key in ("system_fingerprint", "modelVersion", "model_version"))
    return f"{output.model.replace(' ', '_')} {next(filter(None, versions), '')}".strip()


def local_fingerprint(model: Model) -> str:
    """Of the weights that `hf/` loaded: the hub's commit, or the sizes and times of a folder's files."""
    config = model.api.model.config  # type: ignore[attr-defined]
    files = sorted(filter(Path.is_file, Path(config.name_or_path).glob("*")))
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime) for file in files]
    return digest(getattr(config, "_commit_hash", None), stamps)


def new_turn(model: Model) -> GenerateConfig:
    """Have a last assistant message answered. Inspect tells vLLM, SGLang and SageMaker to continue it."""
    if provider(model) not in ("vllm", "sglang", "sagemaker"):
        return GenerateConfig()
    flags = {"add_generation_prompt": True, "continue_final_message": False}
    return GenerateConfig(extra_body=(model.config.extra_body or {}) | flags)


def temperature_sent(request: Mapping[str, Any]) -> object:
    """From the request as Inspect recorded it. None if its form is not known."""
    if not ({"model", "modelId"} & set(request) or "generation_config" in request):
        return None
    places = (request, *map(request.get, ("inferenceConfig", "generation_config", "completion_args")))
    given = (place.get("temperature") for place in places if isinstance(place, Mapping))
    return next((value for value in given if value is not None), NOT_SENT)


def settings_sent(request: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """A request's values other than its conversation, each with its last key, however deeply it lies."""

    def leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, Mapping):
            inner = ((name, one) for name, one in value.items() if name not in _CONVERSATION)
            yield from (leaf for name, one in inner for leaf in leaves(name, one))
        elif value is not None:
            yield key, value

    return sorted(leaves("", request), key=str)


def leave_retries_to_inspect(model: Model) -> None:
    """The providers' libraries retry beneath Inspect, which multiplies its attempts."""
    api: Any = model.api
    if provider(model) == "bedrock":
        api.session.set_config_variable("max_attempts", 1)
    elif provider(model) == "azureai":
        parameters = api.completion_params
        api.completion_params = lambda config: (
            parameters(config) | {"retry_total": 0, "read_timeout": getattr(api, "read_timeout", None)}
        )
    elif "max_retries" not in model.model_args:
        initialize = api.initialize

        def without_retries() -> None:
            if hasattr(getattr(api, "client", None), "max_retries"):
                api.client.max_retries = 0

        def initialize_again() -> None:
            initialize()
            without_retries()

        # vLLM's client is made at the first call, and any client anew when its key is refreshed.
        api.initialize = initialize_again
        without_retries()


def own_time_limits(model: Model) -> list[float]:
    """Those that the user gave the provider. For a server that Inspect starts, `timeout` is its start's."""
    names = ["client_timeout", "read_timeout", *([] if can_start_server(str(model)) else ["timeout"])]
    given = [*map(model.model_args.get, names), os.environ.get("INSPECT_HTTP_REQUEST_TIMEOUT", "").strip()]
    limits = (float(limit) for limit in given if limit and isinstance(limit, int | float | str))
    return [limit for limit in limits if limit > 0]


def outwait(model: Model, seconds: float) -> None:
    """The providers' libraries give up after 1 to 10 minutes, whatever limit the attempt has."""
    api: Any = model.api
    longer = math.ceil(seconds) + 1
    if provider(model) in ("azureai", "bedrock"):
        api.read_timeout = max(getattr(api, "read_timeout", None) or 0, longer)
    elif (limits := getattr(getattr(api, "client", None), "timeout", None)) is not None:
        if isinstance(limits, int | float):
            api.client.timeout = max(limits, longer)
        elif (getattr(limits, "read", None) or longer) < longer:
            api.client.timeout = type(limits)(longer, connect=limits.connect)


def pass_text_through(api: Any) -> None:
    """Give a base model of `hf/` the bare text; the provider would put `user:` before it."""
    if api.use_chat_template is False or not (api.chat_template or api.tokenizer.chat_template):
        api.chat_template, api.use_chat_template = _PLAIN_TEXT_TEMPLATE, True
        api.tokenizer_call_args = {"add_special_tokens": True} | api.tokenizer_call_args
