"""Sentence embeddings from MiniLM, through ONNX on one thread."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
# The weights were fitted to this revision's embeddings.
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
MAX_TOKENS = 48


def _fetch(filename: str) -> str:
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download(REPOSITORY, filename, revision=REVISION))


class Encoder:
    """Embeds text. It holds no state between calls, so threads can share one."""

    def __init__(self) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(_fetch("tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # Not the quantised file, whose output differs between processors.
        self._session = onnxruntime.InferenceSession(
            _fetch("onnx/model.onnx"), options, providers=["CPUExecutionProvider"]
        )

    def embed(self, text: str) -> NDArray[np.float64]:
        """Return the mean of the token vectors of the opening of `text`, at unit length."""
        import numpy as np

        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self._session.run(None, inputs)[0][0].mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean), dtype=np.float64)
