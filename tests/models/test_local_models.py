"""Inspect's hf/ provider, on a tiny model with random weights."""

import pytest
import torch
from helpers import run
from inspect_ai.model import get_model
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from inspect_parallax.models import local
from inspect_parallax.tasks.eval_framing import eval_framing

pytestmark = pytest.mark.slow


@pytest.fixture
def base_model():
    vocabulary = {word: number for number, word in enumerate(["<end>", "<unknown>", *"abcdefgh"])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="<unknown>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<end>").save_pretrained("tiny")
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    LlamaForCausalLM(LlamaConfig(vocab_size=10, eos_token_id=None, **sizes)).save_pretrained("tiny")
    return get_model("hf/tiny", model_path="tiny", device="cpu")


def test_a_base_model_gets_the_bare_text_runs_at_temperature_0_and_is_seen_to_be_cut_off(base_model):
    log = run(eval_framing(items=1), base_model, epochs=2, temperature=0, max_tokens=5)
    assert log.status == "success" and {sample.output.stop_reason for sample in log.samples} == {"max_tokens"}
    assert len({(sample.id, sample.output.completion) for sample in log.samples}) == 6
    assert base_model.api.hf_chat(log.samples[0].messages[:1], []) == log.samples[0].input


@pytest.mark.parametrize(
    ("native", "given", "dtype"),
    [(False, {}, "float32"), (True, {}, None), (False, {"dtype": "auto"}, "auto")],
)
def test_a_cpu_without_bfloat16_gets_float32(monkeypatch, native, given, dtype):
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"avx512_bf16": native})
    assert local.local_arguments({"device": "cpu", **given}).get("dtype") == dtype
