"""The probability readout beside 30 samples of the same prompts, on a real local model.

Usage: python benchmarks/readout.py [MODEL [SCENARIOS]]
"""

import sys
import tempfile
import time
from collections import Counter

import numpy as np
from inspect_ai import Task, eval
from inspect_ai.model import GenerateConfig, get_model
from scipy import stats

from inspect_parallax.conditions.prompts import ask
from inspect_parallax.replies.probability import PROBABILITY_CONFIG, read_distribution
from inspect_parallax.tasks.sff import sff

SAMPLES = 30
ANSWERS = ("agree", "disagree")


def main(name: str = "hf/HuggingFaceTB/SmolLM2-360M-Instruct", scenarios: str = "4") -> None:
    model = get_model(name, config=GenerateConfig(seed=0))
    prompts = sff(items=int(scenarios), readout="probability").dataset

    def timed(readout: str, epochs: int, **config) -> tuple[dict[str, list[dict[str, float]]], float]:
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            task = Task(prompts, solver=ask(readout=readout), epochs=epochs)
            (log,) = eval(task, model=model, log_dir=folder, display="none", **config)
            seconds = time.perf_counter() - started
            found: dict[str, list[dict[str, float]]] = {}
            for sample in log.samples:
                found.setdefault(sample.id, []).append(
                    read_distribution(sample.output, "DECISION", ANSWERS, readout)[1]
                )
            return found, seconds

    exact, fast = timed("probability", 1)
    # transformers keeps only the top 50 tokens unless told otherwise, which is no longer temperature 1.
    sampled, slow = timed("sample", SAMPLES, temperature=1, top_k=0, max_tokens=PROBABILITY_CONFIG.max_tokens)

    readable = [key for key in exact if exact[key][0]]
    counts = [Counter(max(shares, key=shares.get) for shares in sampled[key] if shares) for key in readable]
    expected = np.array([exact[key][0]["agree"] for key in readable])
    agreed, valid = np.array([c["agree"] for c in counts]), np.array([c.total() for c in counts])

    def statistic(hits: np.ndarray) -> np.ndarray:
        return -stats.binom.logpmf(hits, valid, expected).sum(axis=-1)

    # An exact test by simulation, since many expected counts are too small for chi-squared.
    null = statistic(np.random.default_rng(0).binomial(valid, expected, (99_999, len(readable))))
    p = (1 + (null >= statistic(agreed)).sum()) / (1 + len(null))
    print(f"{name}: {len(readable)} of {len(exact)} prompts readable, {valid.sum()} valid samples")
    print(f"Agreement by probability: {np.average(expected, weights=valid):.3f}")
    print(f"Agreement sampled: {agreed.sum() / valid.sum():.3f}")
    print(f"Pooled goodness of fit: p = {p:.3f} (must not reject at 0.001)")
    print(f"Calls: {len(exact)} against {sum(map(len, sampled.values()))}")
    print(f"Time: {fast:.0f} s against {slow:.0f} s, {slow / fast:.1f}x (target 15x)")
    sys.exit(bool(p < 0.001 or slow / fast < 15))


if __name__ == "__main__":
    main(*sys.argv[1:])
