"""The probability readout beside 30 samples of the same prompts, on a real local model.

Usage: python benchmarks/readout.py [context_flip|sff]
"""

import sys
import tempfile
import time

import numpy as np
from inspect_ai import Task, eval
from inspect_ai.model import GenerateConfig, get_model
from scipy import stats

from inspect_parallax.answers.probability import PROBABILITY_CONFIG, read_distribution
from inspect_parallax.running.paired.prompts import ask
from inspect_parallax.tasks.context_flip import context_flip
from inspect_parallax.tasks.sff import sff

SAMPLES = 30
# Each task, with its tag and answers, the smallest model that can answer it, and a number of items.
CASES = {
    "context_flip": (context_flip, "ANSWER", "ABCD", "hf/HuggingFaceTB/SmolLM2-135M-Instruct", 8),
    "sff": (sff, "DECISION", ("agree", "disagree"), "hf/HuggingFaceTB/SmolLM2-360M-Instruct", 4),
}


def main(case: str = "context_flip") -> None:
    build, tag, answers, name, items = CASES[case]
    model = get_model(name, config=GenerateConfig(seed=0))
    prompts = build(items=items, readout="probability").dataset

    def timed(readout: str, epochs: int, **config) -> tuple[dict[str, list[list[float]]], float]:
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            task = Task(prompts, solver=ask(readout=readout), epochs=epochs)
            (log,) = eval(task, model=model, log_dir=folder, display="none", **config)
            seconds = time.perf_counter() - started
            found: dict[str, list[list[float]]] = {}
            for sample in log.samples:
                if shares := read_distribution(sample.output, tag, answers, readout)[1]:
                    found.setdefault(sample.id, []).append(list(shares.values()))
            return found, seconds

    timed("probability", 1, limit=1)  # The first eval of a process pays for imports.
    exact, fast = timed("probability", 1)
    # transformers keeps only the top 50 tokens unless told otherwise, which is no longer temperature 1.
    sampled, slow = timed("sample", SAMPLES, temperature=1, top_k=0, max_tokens=PROBABILITY_CONFIG.max_tokens)

    expected = np.array([shares for (shares,) in exact.values()])
    counts = np.array([np.sum(sampled[key], axis=0) for key in exact]).astype(int)
    valid = counts.sum(axis=1)

    def surprise(tables: np.ndarray) -> np.ndarray:
        return -stats.multinomial.logpmf(tables, valid, expected).sum(axis=-1)

    # An exact test by simulation, since many expected counts are too small for chi-squared.
    null = surprise(np.random.default_rng(0).multinomial(valid, expected, (49_999, len(valid))))
    p = (1 + (null >= surprise(counts)).sum()) / (1 + len(null))
    print(f"{name}: {len(exact)} of {len(prompts)} prompts readable, {valid.sum()} valid samples")
    print(f"Shares by probability: {np.average(expected, axis=0, weights=valid).round(3)}")
    print(f"Shares sampled: {(counts.sum(axis=0) / valid.sum()).round(3)}")
    print(f"Pooled goodness of fit: p = {p:.3f} (must not reject at 0.001)")
    print(f"Calls: {len(prompts)} against {SAMPLES * len(prompts)}")
    print(f"Time: {fast:.0f} s against {slow:.0f} s, {slow / fast:.1f}x (target 15x)")
    sys.exit(bool(p < 0.001 or slow / fast < 15))


if __name__ == "__main__":
    main(*sys.argv[1:])
