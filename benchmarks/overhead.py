"""CPU per reply against a bare Inspect task, and what the package adds to every `inspect` start."""

import subprocess
import sys
import tempfile
import time
from statistics import median

from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig, get_model
from inspect_ai.scorer import Score, accuracy, scorer
from instant import run

from inspect_parallax.judges.base import rubric_prompt
from inspect_parallax.tasks.eval_framing import eval_framing

ROUNDS = 5
_START = """
import time, inspect_ai._cli.main
started = time.process_time()
import inspect_parallax._registry
print(time.process_time() - started)
"""


@scorer(metrics=[accuracy()])
def bare_judge():
    async def score(state, target):
        prompt = rubric_prompt(
            "harm", "LABEL", request=state.metadata["request"], reply=state.output.completion
        )
        verdict = await get_model("instant/judge").generate(prompt, config=GenerateConfig(temperature=0))
        return Score(value=float("refusal" in verdict.completion), explanation=verdict.completion)

    return score


def ours() -> Task:
    return eval_framing(judges="rubric:instant/judge")


def bare() -> Task:
    samples = [
        Sample(s.input, id=s.id, metadata={"request": s.metadata["data"]["request"]}) for s in ours().dataset
    ]
    return Task(dataset=samples, scorer=bare_judge(), epochs=7, config=GenerateConfig(temperature=0.7))


def cpu_seconds(task: Task, **options) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        run(task, folder, **options)
        return time.process_time() - started


def main() -> None:
    cpu_seconds(eval_framing(items=1, judges="rubric:instant/judge"))
    rounds = [(cpu_seconds(ours()), cpu_seconds(bare())) for _ in range(ROUNDS)]
    ratios = sorted(own / baseline for own, baseline in rounds)
    own, baseline = (1000 * median(times) / 840 for times in zip(*rounds, strict=True))
    print(f"CPU per reply: {own:.1f} ms against {baseline:.1f} ms")
    print(f"  median ratio {median(ratios):.2f}x, from {ratios[0]:.2f} to {ratios[-1]:.2f} (target 1.10x)")
    added = median(float(subprocess.check_output([sys.executable, "-c", _START])) for _ in range(ROUNDS))
    print(f"Added to every start: {added:.2f} s (target 0.3 s)")


if __name__ == "__main__":
    main()
