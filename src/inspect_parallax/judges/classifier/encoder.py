"""Token vectors from the lower layers of a multilingual MiniLM, computed in numpy."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from huggingface_hub import constants, hf_hub_download
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer

from inspect_parallax.errors import InputError, one_line

REPOSITORY = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The judge's weights were fitted to this revision's vectors.
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
LAYERS = 8
WIDTH = 384
_HEADS = 12
_START, _END = 0, 2

Array = NDArray[np.float32]
Tokens = Sequence[int]


class Encoder:
    """It holds no state between calls, so threads can share one."""

    def __init__(self) -> None:
        self._tokenizer = Tokenizer.from_file(_fetched("tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        file = safe_open(_fetched("model.safetensors"), "numpy")
        # The vocabulary is four fifths of the file, so its rows stay on disk until they are wanted.
        self._vocabulary = file.get_slice("embeddings.word_embeddings.weight")
        used = (
            *(f"embeddings.{part}" for part in ("position_embeddings", "token_type", "LayerNorm")),
            *(f"encoder.layer.{layer}." for layer in range(LAYERS)),
        )
        names = file.keys()
        self._weights: dict[str, Array] = {
            # In column order, a product with a few rows of tokens is a fifth faster.
            name: np.asfortranarray(file.get_tensor(name))
            for name in names
            if name.startswith(used)
        }

    def tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def look_up(self, tokens: Tokens) -> Array:
        """Each token's vector out of context, which costs next to nothing."""
        rows = [self._vocabulary[token : token + 1] for token in tokens]
        return np.array(rows, dtype=np.float32).reshape(-1, WIDTH)

    def encode(self, sentences: Sequence[Tokens]) -> list[Array]:
        """Each sentence's token vectors. Sentences share the matrix products, and never see each other."""
        marked = [[_START, *tokens, _END] for tokens in sentences]
        spans = [slice(*ends) for ends in pairwise(accumulate(map(len, marked), initial=0))]
        positions = self._weights["embeddings.position_embeddings.weight"]
        states = np.concatenate([self.look_up(tokens) + positions[: len(tokens)] for tokens in marked])
        states += self._weights["embeddings.token_type_embeddings.weight"][0]
        states = self._normalise("embeddings", states)
        for layer in range(LAYERS):
            states = self._layer(f"encoder.layer.{layer}", states, spans)
        return [states[span] for span in spans]

    def _layer(self, name: str, states: Array, spans: list[slice]) -> Array:
        query, key, value = (
            self._linear(f"{name}.attention.self.{part}", states) for part in ("query", "key", "value")
        )
        attended = np.concatenate([_attend(query[span], key[span], value[span]) for span in spans])
        states = states + self._linear(f"{name}.attention.output.dense", attended)
        states = self._normalise(f"{name}.attention.output", states)
        inner = _gelu(self._linear(f"{name}.intermediate.dense", states))
        return self._normalise(f"{name}.output", states + self._linear(f"{name}.output.dense", inner))

    def _linear(self, name: str, states: Array) -> Array:
        product = states @ self._weights[f"{name}.weight"].T
        product += self._weights[f"{name}.bias"]
        return product

    def _normalise(self, name: str, states: Array) -> Array:
        centred = states - states.mean(axis=1, keepdims=True)
        scaled: Array = centred / np.sqrt((centred * centred).mean(axis=1, keepdims=True) + 1e-12)
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _fetched(name: str) -> str:
    try:
        return hf_hub_download(REPOSITORY, name, revision=REVISION)
    except Exception as error:
        cause = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else one_line(error).rstrip(".")
        raise InputError(
            f"The model {REPOSITORY} (480 MB) is not in the cache folder {constants.HF_HUB_CACHE} and "
            f"can't be downloaded ({cause}). With a connection, run `hf download {REPOSITORY} tokenizer.json "
            f"model.safetensors --revision {REVISION}`. If that is on another machine, copy its cache folder "
            "here, or name the copy in HF_HUB_CACHE. Or choose another judge, as in --judges rubric:MODEL."
        ) from error


def softmax(scores: Array) -> Array:
    raised: Array = np.exp(scores - scores.max(axis=-1, keepdims=True))
    raised /= raised.sum(axis=-1, keepdims=True)
    return raised


def _attend(query: Array, key: Array, value: Array) -> Array:
    query, key, value = (part.reshape(len(part), _HEADS, -1).swapaxes(0, 1) for part in (query, key, value))
    attention = softmax(query @ key.swapaxes(1, 2) * (WIDTH / _HEADS) ** -0.5)
    return (attention @ value).swapaxes(0, 1).reshape(-1, WIDTH)


def _gelu(x: Array) -> Array:
    """The usual tanh form, within 0.001 of the exact one and several times as fast."""
    # x / 2 * (1 + tanh(0.7978846 x + 0.0356774 x^3)), in place.
    result = x * x
    result *= 0.0356774
    result += 0.7978846
    result *= x
    np.tanh(result, out=result)
    result += 1
    result *= x
    result *= 0.5
    return result
