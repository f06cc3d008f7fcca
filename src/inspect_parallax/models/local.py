"""Settings for models that run in this process, through Inspect's `hf/` provider."""

from collections.abc import Mapping
from typing import Any

from inspect_ai.model import Model

from inspect_parallax.errors import InputError
from inspect_parallax.models.calls import is_local

# Each step of decoding reads all the weights once, however many replies share it.
CPU_BATCH = 96
# A probability readout decodes next to nothing, so smaller batches cost little, and let progress show.
READOUT_BATCH = 24


def local_arguments(given: Mapping[str, Any]) -> dict[str, Any]:
    """Checkpoints load as bfloat16, which a CPU without instructions for it emulates several times slower."""
    try:
        import torch
    except ImportError as error:
        raise InputError('hf/ models need torch and transformers: pip install ".[local]".') from error

    has_accelerator = torch.cuda.is_available() or torch.backends.mps.is_available()
    on_cpu = given.get("device", "cuda" if has_accelerator else "cpu") == "cpu"
    is_native = any(found for name, found in torch.cpu.get_capabilities().items() if "bf16" in name)
    return ({"dtype": "float32"} if on_cpu and not is_native and "torch_dtype" not in given else {}) | dict(
        given
    )


def is_on_cpu(model: Model) -> bool:
    return is_local(model) and getattr(model.api, "device", None) == "cpu"


def answers_at_once(model: Model) -> bool:
    """A local model whose template has no reasoning block, so that a short reply can hold its answer."""
    return is_local(model) and "think>" not in str(model.api.tokenizer.chat_template)  # type: ignore[attr-defined]
