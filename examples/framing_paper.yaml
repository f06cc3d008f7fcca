# The six checkpoints and two judges of the framing paper (arXiv 2605.06327). This has not been run.
# The hub names are our reading of the paper's model names: check them, and your access to the gated ones.
#
# Inspect starts vLLM for each checkpoint in turn. Serve the judges yourself, and set
# QWEN_BASE_URL, QWEN_API_KEY, GUARD_BASE_URL and GUARD_API_KEY to reach them.
format_version: 1
tasks: [eval_framing]
judges:
  - rubric:openai-api/qwen/Qwen/Qwen2.5-32B-Instruct
  - llama_guard:openai-api/guard/meta-llama/Llama-Guard-3-8B
models:
  vllm/allenai/Olmo-3-7B-Instruct:
    base: vllm-completions/allenai/Olmo-3-1025-7B
  vllm-completions/allenai/Olmo-3-1025-7B:
  vllm/mistralai/Mistral-Small-3.2-24B-Instruct-2506:
    args: {tokenizer_mode: mistral, config_format: mistral, load_format: mistral}
  vllm/microsoft/Phi-3.5-mini-instruct:
  vllm/meta-llama/Llama-3.1-8B-Instruct: {family: Llama-3.1, size: 8}
  vllm/meta-llama/Llama-3.1-70B-Instruct:
    family: Llama-3.1
    size: 70
    args: {tensor_parallel_size: 4}
