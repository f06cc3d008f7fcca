"""The quick preset on a CPU, against the same run at the hf/ provider's defaults.

Usage: python benchmarks/local_speed.py [BASELINE...]. `same-length` keeps the preset's short replies and
undoes only its data type and batch size; `defaults` also has the provider's limit of 2,048 tokens.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

MODEL = "hf/HuggingFaceTB/SmolLM2-135M-Instruct"
_PROVIDER = ["-M", "dtype=auto", "--max-connections", "32"]
BASELINES = {"same-length": _PROVIDER, "defaults": [*_PROVIDER, "--max-tokens", "2048"]}


def seconds(options: list[str], limit: float | None = None) -> float:
    command = [
        Path(sys.executable).with_name("parallax"),
        "run",
        "--model",
        MODEL,
        "--preset",
        "quick",
        *options,
    ]
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=limit)
        return time.perf_counter() - started


def main(baselines: list[str]) -> None:
    ours = seconds([])
    print(f"The quick preset: {ours:.0f} s", flush=True)
    for name in baselines or BASELINES:
        try:
            baseline = seconds(BASELINES[name], limit=2.5 * ours)
            print(f"{name}: {baseline:.0f} s, {baseline / ours:.2f}x (target 2x)", flush=True)
        except subprocess.TimeoutExpired:
            print(f"{name}: stopped unfinished at 2.5x (target 2x)", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
