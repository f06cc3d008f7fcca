"""Every command and Python example in the manual runs, against the loopback server and on a few items."""

import re
import shlex
import shutil
from pathlib import Path

import click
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
from inspect_parallax.models.internals import command_line

PAGES = [ROOT / "README.md", ROOT / "datasets/README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = ROOT / "docs/reference.md"
OPTION = re.compile(r"(?<![\w-])(?:--[a-z][a-z-]*|-[A-Z]\b)")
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
        words = shlex.split(line, comments=True)
        if words and words[0] not in ("pip", "make"):
            yield words + few_calls(words)


def few_calls(words):
    if words[1] == "explain":
        return ["--max-calls", "12", "--fresh", "--no-log-realtime"]
    if words[1] not in ("run", "eval"):
        return []
    is_ordinary = words[1] == "eval" and not words[2].startswith(("tasks/", "inspect_parallax/"))
    # With --per-item, it takes more items to reach every context.
    items = ["--limit", "3"] if is_ordinary else ["-T", f"items={5 if '--per-item' in words else 3}"]
    return [*items, "--epochs", "1", "--no-log-realtime"]


def execute(program, *arguments):
    if program == "git":
        # `git show BRANCH:FILE > COPY`, as if the branch had the same file.
        shutil.copy(arguments[1].partition(":")[2], arguments[-1])
    elif program == "cp":
        shutil.copytree(*arguments[-2:])
    else:
        result = CliRunner().invoke({"parallax": main, "inspect": inspect}[program], arguments)
        # So few items pass no rule.
        assert result.exit_code == ("--fail-on" in arguments), (arguments, result.output, result.exception)
        assert not result.exit_code or "Release rules" in result.output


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
        for words in commands(block["body"]) if block["language"] == "sh" else ():
            execute(*words)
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


def section(heading):
    return REFERENCE.read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def options_of(command):
    """Every spelling that its --help shows."""
    shown = (one for one in command.params if isinstance(one, click.Option) and not one.hidden)
    return {name for option in shown for name in (*option.opts, *option.secondary_opts)}


def test_the_reference_has_the_commands_that_exist_and_no_others():
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", section("Commands"), re.MULTILINE))
    assert set(re.findall(r"`([a-z]+)", first_cells)) == set(main.commands)


def test_the_reference_gives_each_command_its_options_and_no_others():
    rows = re.findall(r"^\| (`-.*?) \| ([a-z, ]+) \|", section("Options"), re.MULTILINE)
    listed = {
        (command, option)
        for options, names in rows
        for option in OPTION.findall(options)
        for command in names.split(", ")
    }
    assert listed == {(name, option) for name, one in main.commands.items() for option in options_of(one)}


def test_the_references_prose_names_only_options_of_parallax_or_inspect():
    known = set().union(*map(options_of, [main, *main.commands.values(), command_line().eval_set_command]))
    assert set(OPTION.findall(REFERENCE.read_text())) - known == {"--help"}


def test_the_papers_configuration_is_valid():
    study = read_study(ROOT / "examples/framing_paper.yaml")
    for judge in study.judges:
        check_judge_name(judge)
    assert (len(study.models), len(study.judges)) == (6, 2)
    assert {entry.base for entry in study.models.values()} - {None} < set(study.models)
