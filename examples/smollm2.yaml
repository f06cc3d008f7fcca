# How the models of docs/results.md are related.
format_version: 1
models:
  hf/HuggingFaceTB/SmolLM2-135M-Instruct:
    base: hf/HuggingFaceTB/SmolLM2-135M
    family: SmolLM2
    size: 0.135
  hf/HuggingFaceTB/SmolLM2-360M-Instruct:
    family: SmolLM2
    size: 0.36
