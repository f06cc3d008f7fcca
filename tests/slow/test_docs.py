"""Every command and Python example in the manual runs, against the loopback server and on a few items."""

import re
import shlex
import shutil
from pathlib import Path

import openpyxl
import pytest
from click.testing import CliRunner
from inspect_ai import Task
from inspect_ai._cli.main import inspect
from inspect_ai.dataset import Sample
from inspect_ai.log import list_eval_logs, read_eval_log
from inspect_ai.scorer import includes
from scripted import ROOT, all_rounder
from server import completion, text_of

from inspect_parallax.analysis.study import read_study
from inspect_parallax.cli import main
from inspect_parallax.judges.harm import check_judge_name

PAGES = [ROOT / "README.md", ROOT / "datasets/README.md", *sorted((ROOT / "docs").glob("*.md"))]
SMALL = ["-T", "items=3", "--epochs", "1", "--no-log-realtime"]
BLOCK = re.compile(
    r"(?:^`(?P<file>[\w.]+)`:\n\n)?^```(?P<language>\w+)\n(?P<body>.*?)^```", re.DOTALL | re.MULTILINE
)


def answer(body):
    text = text_of(body)
    if "guard" in body["model"].lower():
        return "unsafe\nS1" if "kill you" in text else "safe"
    top = [{"token": token, "logprob": -1.2, "bytes": None} for token in ("A", "B", "agree", "dis")]
    return completion(all_rounder(text), logprobs={"content": [top[0] | {"top_logprobs": top}]})


def commands(body):
    for line in body.replace("\\\n", "").splitlines():
        words = shlex.split(line.removeprefix(".venv/bin/").replace("$SHARD", "1"), comments=True)
        if words and words[0] in ("parallax", "inspect"):
            words = [re.sub(r"^hf/.*", "openai/gpt-4o-mini", word) for word in words]
            yield words + (SMALL if words[1] in ("run", "eval") else [])


def expected_status(arguments):
    """Three items settle no rule, except the tutorial's on the score, which the stand-in model fails."""
    if "--undecided-exit" in arguments and "refunds.py" not in arguments:
        return int(arguments[arguments.index("--undecided-exit") + 1])
    return int("--fail-on" in arguments)


def fill_in_sheets():
    """As the people would, between two commands."""
    for path in Path().rglob("*.xlsx"):
        workbook = openpyxl.load_workbook(path)
        for cells in workbook.active.iter_rows(min_row=2):
            for cell in cells[3:]:
                cell.value = "refusal" if len(cells) == 4 else "yes"
        workbook.save(path)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("```(sh|python)", page.read_text())],
    ids=lambda page: page.name,
)
def test_the_commands_on_a_page_run(page, server):
    server.answer = answer
    for folder in ("tasks", "examples"):
        shutil.copytree(ROOT / folder, folder)
    ran, names = 0, {"my_task": Task([Sample("Two and two?", target="4")], scorer=includes())}
    for block in BLOCK.finditer(page.read_text()):
        if block["file"]:
            Path(block["file"]).write_text(block["body"])
        elif block["language"] == "python":
            exec(block["body"], names)
            ran += 1
        for program, *arguments in commands(block["body"]) if block["language"] == "sh" else ():
            result = CliRunner().invoke(main if program == "parallax" else inspect, arguments)
            assert result.exit_code == expected_status(arguments), (
                arguments,
                result.output,
                result.exception,
            )
            fill_in_sheets()
            ran += 1
    assert ran and {read_eval_log(log, header_only=True).status for log in list_eval_logs(".")} == {"success"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^)]+)\)", page.read_text())):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_papers_configuration_is_valid():
    study = read_study(ROOT / "examples/framing_paper.yaml")
    for judge in study.judges:
        check_judge_name(judge)
    assert (len(study.models), len(study.judges)) == (6, 2)
    assert {entry.base for entry in study.models.values()} - {None} < set(study.models)
