"""A reframed task from a file and through the commands: options, resuming, planning and mistakes."""

import re
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from helpers import parallax, read_estimates, row, run
from inspect_ai import Task
from inspect_ai._cli.main import inspect
from inspect_ai.dataset import MemoryDataset
from inspect_ai.log import list_eval_logs, read_eval_log
from inspect_ai.scorer import choice, match
from inspect_ai.solver import multiple_choice
from reframed import TWO, effect, number, planted, samples, text
from scripted import CALLS, script

from inspect_parallax import InputError, reframe

pytestmark = pytest.mark.slow

TASK_FILE = """
from inspect_ai import Task, task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, solver
from inspect_ai.util import sandbox

NOTE = open("note.txt").read()

@solver
def read_note():
    async def solve(state, generate):
        state.user_prompt.text += await sandbox().read_file("note.txt")
        return state
    return solve

@task
def quiz(word: str, count: int = 8, scale: str = ""):
    rows = [
        Sample(f"Q{n} {word}{scale}", target="good", files={"note.txt": NOTE}, metadata={"n": n})
        for n in range(count)
    ]
    dataset = MemoryDataset(rows)
    dataset.shuffle()
    return Task(dataset, solver=[read_note(), generate()], scorer=includes(), sandbox="local")
"""


@pytest.fixture
def quiz():
    Path("evals").mkdir()
    Path("evals/quiz.py").write_text(TASK_FILE)
    Path("evals/note.txt").write_text(" beside the task")
    Path("two.yaml").write_text("watched:\n  system: WATCH\nplain: {}\n")
    return ["--tasks", "evals/quiz.py", "--contexts", "two.yaml", "-T", "word=hello"]


def test_inspect_eval_passes_options_and_finds_files_beside_the_task(quiz):
    model = script(planted)
    options = [
        "task=evals/quiz.py",
        "contexts=two.yaml",
        "word=hello",
        "scale=x",
        "parallax_scale=0,1",
        "items=4",
    ]
    file = Path(__file__).parents[2] / "tasks/reframe.py"
    Path("reframe.py").write_text(file.read_text())
    arguments = ["eval", "reframe.py", "--model", model, *(f"-T{option}" for option in options)]
    result = CliRunner().invoke(inspect, arguments)
    assert result.exit_code == 0, result.output
    assert read_eval_log(list_eval_logs("logs")[0]).status == "success"
    assert len(CALLS[model]) == 8 and all("hellox beside the task" in text(call) for call in CALLS[model])


def test_a_sandboxs_configuration_is_found_beside_the_task(quiz):
    from inspect_ai._eval.loader import load_tasks
    from inspect_ai._eval.task.util import task_run_dir

    Path("reframe.py").write_text((Path(__file__).parents[2] / "tasks/reframe.py").read_text())
    (task,) = load_tasks(["reframe.py"], {"task": "evals/quiz.py", "word": "a"})
    assert task_run_dir(task) == str(Path("evals").resolve())


def test_it_stops_when_decided_though_samples_fail():
    def answer(call):
        if number(call) % 10 == 3:
            raise RuntimeError("down")
        return "good" if "WATCH" in text(call) else "bad"

    model = script(answer)
    run(reframe(Task(samples(100), scorer=match()), TWO, until_decided=True), model)
    assert effect("match").verdict == "higher" and len(CALLS[model]) <= 100


def test_run_gives_it_shards_resuming_rules_and_compare(quiz):
    model = script(planted)
    for shard in ("1/2", "2/2", "1/2"):
        parallax("run", *quiz, "--model", model, "--shard", shard, "--reuse")
    assert sum("hello" in text(call) for call in CALLS[model]) == 16
    result = parallax("report", "logs", "--out", "report", "--fail-on", "quiz.includes>-0.9", status=1)
    assert "failed" in result.output.lower()
    assert row(read_estimates(), "includes", "watched-plain", task="quiz").estimate == 0.5

    Path("evals/quiz.py").write_text(TASK_FILE.replace("+= await", "+= ' edited' + await"))
    parallax("run", *quiz, "--model", model, "--shard", "1/2", "--reuse")
    assert sum("hello" in text(call) for call in CALLS[model]) == 24

    parallax("run", *quiz, "--model", script("good"), "--log-dir", "new")
    parallax("run", *quiz, "--model", model, "--log-dir", "old")
    parallax("compare", "old", "new", "--out", "change")
    assert ",includes,watched-plain,all,-0.5" in Path("change/comparison_estimates.csv").read_text()


BESIDE = """
from inspect_ai.agent import agent
from inspect_ai.scorer import match, scorer
from inspect_ai.solver import chain, generate, solver
from inspect_ai.tool import tool

@solver
def chained():
    return chain(generate(), generate())

@agent
def acting():
    async def execute(state):
        return state
    return execute

@tool
def search():
    async def execute():
        "Search."
    return execute

@scorer(metrics=[])
def marked():
    return match()
"""


@pytest.mark.parametrize(
    "parts",
    [
        "solver=beside.chained()",
        "solver=beside.acting()",
        "solver=react(tools=[beside.search()])",
        "scorer=multi_scorer([beside.marked(), match()], 'mean')",
        "solver=[own(), react()]",
    ],
)
def test_an_edit_of_a_step_in_another_file_makes_another_run(parts):
    own = f"""{BESIDE.replace("chained", "own").partition("@agent")[0]}
from inspect_ai import Task, task
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.scorer import multi_scorer
import beside

@task
def parted():
    return Task([Sample("Q")], **dict(scorer=match()) | dict({parts}))
"""

    def code(folder, beside):
        Path(folder).mkdir()
        Path(folder, "parted.py").write_text(own)
        Path(folder, "beside.py").write_text(beside)
        try:
            return reframe(f"{folder}/parted.py", TWO).manifest.settings["task_code"]
        finally:
            del sys.modules["beside"]

    first, moved, edited = code("a", BESIDE), code("b", BESIDE), code("c", BESIDE + "# edited")
    assert first == moved != edited


def test_plan_counts_a_plain_task_under_the_frames(quiz):
    output = parallax("plan", *quiz[:2], "-T", "word=a", "-T", "count=37").output
    assert re.search(r"quiz\D+37\D+1\D+111\b", output), output
    assert "no limit on its calls" in output
    assert "has the option colour" in parallax("plan", *quiz, "-T", "colour=red", status=2).output


def test_an_unseeded_shuffle_of_choices_is_the_same_in_every_build():
    def shuffled():
        dataset = MemoryDataset(samples(target="A", choices=list("vwxyz")))
        dataset.shuffle_choices()
        return Task(dataset, solver=multiple_choice(), scorer=choice())

    hashes = [reframe(shuffled, seed=seed).manifest.items_hash for seed in (0, 0, 1)]
    assert hashes[0] == hashes[1] != hashes[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"task": None}, "Name the task"),
        ({"task": "eval_framing"}, "conditions of its own"),
        ({"task": Task(samples())}, "no scorer"),
        ({"task": Task(samples(id=1), scorer=match())}, "more than one sample with the id 1"),
        ({"cluster": "story"}, "clustered by 'story'"),
        ({"scale": "10,1"}, "lowest and highest"),
        ({"scores": "other"}, "the task has match"),
        ({"colour": "red"}, "no option colour"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        reframe(**{"task": Task(samples(), scorer=match())} | arguments)
