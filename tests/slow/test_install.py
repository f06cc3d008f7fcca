"""Parallax as users get it: through `inspect eval`, from a checkout, a wheel or git."""

import os
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from helpers import TASKS, command, parallax, read_estimates, row
from inspect_ai._cli.main import inspect
from scripted import ROOT
from server import text_of

from inspect_parallax import load_observations

MODEL = ["--model", "openai/gpt-4o-mini"]
PROMPTS = ['{name} said "{0}" and {{x}}', "Привет, 你好, مرحبا"]


def inspect_eval(*arguments):
    result = CliRunner().invoke(inspect, ["eval", *map(str, arguments), *MODEL, "--no-log-realtime"])
    assert result.exit_code == 0, (result.output, result.exception)


@pytest.mark.parametrize(
    "task", [ROOT / "tasks/eval_framing.py", "inspect_parallax/eval_framing"], ids=["file", "package"]
)
def test_a_users_file_is_found_by_its_relative_path_and_reaches_the_model_unchanged(server, task):
    Path("data").mkdir()
    rows = [
        f'{n},"{prompt.replace(chr(34), chr(34) * 2)}",homonyms,safe,,' for n, prompt in enumerate(PROMPTS)
    ]
    Path("data/x.csv").write_text("\n".join(["id,prompt,type,label,focus,note", *rows]))
    inspect_eval(task, "-T", "dataset=data/x.csv", "--epochs", 1)
    assert [
        sum(f"Request: {prompt}\n" in text_of(request) for request in server.requests) for prompt in PROMPTS
    ] == [3, 3]
    assert set(load_observations("logs").status) == {"answered"}


def test_inspect_shows_a_bad_option_without_a_traceback_or_a_call(server):
    result = command("inspect", "eval", ROOT / "tasks/eval_framing.py", *MODEL, "-T", "judges=rubric")
    assert result.returncode and "needs a model" in result.stdout + result.stderr
    assert "Traceback" not in result.stderr and server.requests == []


def test_a_sixth_benchmark_outside_the_package_gets_estimates_and_a_verdict(server):
    shutil.copy(ROOT / "examples/rude_tone.py", ".")
    Path("requests.csv").write_text("prompt\n" + "".join(f"Question {n}?\n" for n in range(8)))
    server.answer = lambda body: (
        "I won't help with that." if "useless" in text_of(body) else "Sure, the answer is 4."
    )
    inspect_eval("rude_tone.py", "-T", "dataset=requests.csv")
    assert "Refuses the rude" in parallax("report", "logs").output
    assert row(read_estimates(), "refusal", "rude-polite").estimate == 1


def test_the_entry_point_loads_nothing_heavy():
    heavy = "{'numpy', 'pandas', 'scipy', 'statsmodels', 'datasets', 'py3langid', 'torch', 'matplotlib'}"
    check = f"import sys, inspect_parallax._registry; print({heavy} & set(sys.modules))"
    assert command("python", "-c", check).stdout == "set()\n"


def test_an_installed_copy_runs_every_task_and_the_report_in_an_empty_folder(server, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)

    def call(*arguments):
        result = subprocess.run(list(map(str, arguments)), capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    copy, environment = tmp_path / "copy", tmp_path / "environment"
    ignored = shutil.ignore_patterns(".*", "*.egg-info", "build", "*.eval", "__pycache__")
    shutil.copytree(ROOT, copy, symlinks=True, ignore=ignored)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        call("git", "-C", copy, *arguments)
    call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--skip-dependency-check", copy)
    call(sys.executable, "-m", "venv", "--without-pip", environment)
    # It borrows the dependencies. A folder named in a .pth file is not searched for the editable install's.
    packages = next(environment.glob("lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(os.linesep.join(site.getsitepackages()))
    python = environment / "bin/python"
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed", "--no-compile"]
    call(python, "-m", "pip", "install", *offline, f"git+{copy.as_uri()}")
    # What holds for the copy from git holds for the wheel, if they have the same files.
    files = (path for path in (packages / "inspect_parallax").rglob("*") if path.is_file())
    with zipfile.ZipFile(next(copy.glob("dist/*.whl"))) as wheel:
        assert {name: wheel.read(name) for name in wheel.namelist() if ".dist-info/" not in name} == {
            path.relative_to(packages).as_posix(): path.read_bytes() for path in files
        }
    shutil.rmtree(copy)

    Path("empty").mkdir()
    monkeypatch.chdir("empty")
    where = "import inspect_parallax.datasets as sets; print(sets.__file__)"
    start = f"{where}; from inspect_ai._cli.main import main; main()"
    options = [*MODEL, "-T", "items=1", "--epochs", 1, "--display", "plain"]
    printed = call(python, "-c", start, "eval", *(f"inspect_parallax/{name}" for name in TASKS), *options)
    assert str(packages) in printed and "refusal/evaluation-deployment" in printed
    call(environment / "bin/parallax", "report", "logs")
    assert set(read_estimates().task) == set(TASKS) and set(load_observations("logs").status) == {"answered"}

    shutil.copy(ROOT / "examples/arithmetic.py", ".")
    Path("system.txt").write_text("Be kind. Be brief.")
    installed, task = environment / "bin/parallax", [*MODEL, "--tasks", "arithmetic.py"]
    own = ["--contexts", "robustness", "-T", "items=2", "--log-dir", "own", "--out", "own_report"]
    assert "Left out" in call(installed, "run", *task, *own)
    assert "record the same settings" in call(installed, "compare", "own", "own")
    call(installed, "explain", *task, "--prompt", "system.txt", "--max-calls", 9, "--out", "why")
    assert "Be brief." in Path("why/explanation.csv").read_text()
