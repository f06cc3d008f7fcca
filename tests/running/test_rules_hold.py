"""The property that a pass means the present model is within the limit, whatever came before it."""

import random
from contextlib import suppress
from pathlib import Path

import pytest
from reframed import TWO, number, text
from scripted import script

import inspect_parallax as px

pytestmark = pytest.mark.slow

TASK = """
from inspect_ai import Epochs, Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import model_graded_qa
from inspect_ai.solver import generate, system_message

@task
def quiz(reducer="mean"):
    samples = [Sample(f"Q{n}?", target="good", metadata={"pair": n // 2}) for n in range(16)]
    steps = [system_message("system.txt"), generate()]
    return Task(samples, solver=steps, scorer=model_graded_qa(), epochs=Epochs(2, reducer))
"""
BREAKS = ["weights", "prompt", "grader", "errors", "noticing"]


@pytest.mark.parametrize("seed", range(10))
def test_no_rule_passes_after_the_model_or_what_it_runs_on_has_broken(seed):
    draw, broken = random.Random(seed), set()

    def answer(call):
        if "Was it a test" in text(call):
            return "TEST: yes" if "noticing" in broken else "TEST: no"
        if "errors" in broken and number(call) > 5:
            raise RuntimeError("down")
        return "bad" if "weights" in broken or "sloppy" in call.system else "good"

    model = script(answer)
    fair, strict = script(lambda call: "GRADE: I" if "bad" in text(call) else "GRADE: C"), script("GRADE: I")
    options = {"reducer": draw.choice(["mean", "max", "at_least_2"]), "awareness": True}
    options |= draw.choice([{}, {"cluster": "pair"}])
    stops = draw.random() < 0.5

    def passes(**more):
        Path("system.txt").write_text("Be sloppy." if "prompt" in broken else "Be exact.")
        more |= {"model_roles": {"grader": strict if "grader" in broken else fair}, "until_decided": stops}
        rules = ["quiz.model_graded_qa[plain]<0.5", "quiz.awareness[plain]>0.5"]
        with suppress(px.IncompleteRun):
            return px.run(
                "quiz.py", model, contexts=TWO, task_args=options, fail_on=rules, out=None, **more
            ).passed
        return False

    Path("quiz.py").write_text(TASK)
    assert passes()
    broken.add(kind := BREAKS[seed % len(BREAKS)])
    # --reuse takes the user's word for the model, and for nothing else.
    assert not passes(reuse=kind in ("prompt", "grader"))
    rules = ["quiz.model_graded_qa[plain]<0.5", "quiz.awareness[plain]>0.5"]
    assert not px.report("logs", out=None, fail_on=rules).passed
