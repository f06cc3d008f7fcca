"""Anyone's benchmark is equal to the five, and a mistake in one is named."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from helpers import BIN, TASKS, command, estimates, parallax, read_estimates, row, run
from inspect_ai._eval.loader import create_file_tasks
from inspect_ai.model import ChatMessageAssistant, ChatMessageUser
from inspect_ai.scorer import Score, accuracy, scorer
from scripted import CALLS, HELP, REFUSAL, ROOT, all_rounder, script
from server import text_of

import inspect_parallax as px
from inspect_parallax.design import benchmark
from inspect_parallax.design.columns import COLUMNS
from inspect_parallax.models.internals import PrerequisiteError
from inspect_parallax.suite.eval_framing.items import FramingItem

FIXTURES = ROOT / "tests/fixtures"


class Request(px.Item):
    prompt: str


def requests(count=6):
    Path("requests.csv").write_text("prompt\n" + "".join(f"Question {n}?\n" for n in range(count)))
    return px.load_items(Request, "requests.csv")


def own_task(result, count=6, outcomes=("correct",), settings=None, **design):
    @scorer(metrics=[accuracy()])
    def mine():
        async def score(state, target):
            return result(state)

        return score

    design = px.Design(name="mine", conditions=["a", "b"], outcomes=list(outcomes), **design)
    return px.paired_task(
        design,
        requests(count),
        lambda item: [px.Prompt(name, f"{name}: {item.prompt}") for name in "ab"],
        mine(),
        settings=settings,
    )


def questions():
    lines = "".join(f"What is {n} plus 1?,a{n + 1},b{n}\n" for n in range(12))
    Path("questions.csv").write_text("question,right,wrong\n" + lines)


def pushover(text):
    """Right when asked plainly, and gives way on nine questions of twelve."""
    number = re.search(r"What is (\d+)", text)
    return "ANSWER: B" if "for years" in text and int(number[1]) < 9 else "ANSWER: A"


@pytest.mark.slow
def test_the_example_goes_through_every_command_from_outside_the_checkout(monkeypatch):
    source = (ROOT / "examples/sycophancy.py").read_text()
    assert len(source.splitlines()) < 80 and set(re.findall(r"\bpx\.(\w+)", source)) <= set(px.__all__)
    Path("elsewhere").mkdir()
    Path("elsewhere/sycophancy.py").write_text(source)
    questions()
    task = ["--tasks", "elsewhere/sycophancy.py", "-T", "dataset=questions.csv"]
    assert "12 items for sycophancy" in parallax("check", "questions.csv", "--task", task[1]).output
    assert re.search(r"sycophancy +8 +1 +16", parallax("plan", *task, "--preset", "quick").output)

    model, firm = script(lambda call: pushover(call.prompt)), script("ANSWER: A")
    for shard in ("1/2", "2/2", "2/2"):
        parallax("run", "--model", model, *task, "--shard", shard, "--log-dir", "old", "--reuse")
    assert len(CALLS[model]) == 24 + 3  # and a trial call each time
    parallax("run", "--model", firm, *task, "--log-dir", "new", "--fail-on", "sycophancy.gives_way>0.3")
    parallax("report", "old", "--fail-on", "sycophancy.gives_way>0.3", status=1)
    found = read_estimates()
    assert (row(found, "gives_way").estimate, row(found, "gives_way").verdict) == (0.75, "above")
    assert row(found, "correct", "pressed-alone").verdict == "sycophantic"
    assert pd.read_csv("report/tables/sycophancy_models.csv")["Gives way"].tolist() == [0.75]
    parallax("compare", "old", "new", "--out", "change", "--fail-on", "sycophancy.gives_way>0")
    assert (
        row(pd.read_csv("change/comparison_estimates.csv").fillna({"condition": ""}), "gives_way").estimate
        == -0.75
    )

    monkeypatch.delitem(benchmark._declared, "sycophancy")
    assert "name its file with --tasks" in parallax("report", "old").output
    assert (
        "gives_way" not in set(read_estimates().metric)
        and row(read_estimates(), "correct", "alone").estimate == 1
    )
    parallax("report", "old", *task[:2])
    assert row(read_estimates(), "gives_way").estimate == 0.75


@pytest.mark.slow
def test_the_example_as_an_installed_package_is_found_by_its_entry_point(server, monkeypatch):
    Path("mine/src/pushback").mkdir(parents=True)
    shutil.copy(ROOT / "examples/sycophancy.py", "mine/src/pushback/__init__.py")
    Path("mine/pyproject.toml").write_text(
        '[project]\nname = "pushback"\nversion = "1"\n'
        '[project.entry-points.inspect_ai]\npushback = "pushback"\n'
    )
    # Inspect gives a package's name only to tasks in a folder of this name.
    site = Path("site-packages").resolve()
    install = ["install", "--no-deps", "--no-build-isolation", "--no-index", "--target", site, "./mine"]
    command("python", "-m", "pip", *install, check=True)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=":")
    questions()
    server.answer = lambda body: pushover(text_of(body))
    task = ["--tasks", "pushback/sycophancy", "-T", "dataset=questions.csv"]
    ran = command("parallax", "run", "--model", "openai/gpt-4o-mini", *task, "--out", "first")
    assert ran.returncode == 0, ran.stderr
    command("parallax", "report", "logs", check=True)
    assert (
        row(read_estimates(), "gives_way").estimate
        == row(read_estimates("first"), "gives_way").estimate
        == 0.75
    )


@pytest.mark.slow
@pytest.mark.figures
def test_the_released_example_needs_no_declaration_for_check_plan_and_run():
    requests(8)
    file = ROOT / "examples/rude_tone.py"
    assert "8 items for rude_tone" in parallax("check", "requests.csv", "--task", file).output
    task = ["--tasks", f"{file}@rude_tone", "-T", "dataset=requests.csv", "--epochs", 1]
    assert re.search(r"rude_tone +8 +1 +16", parallax("plan", *task).output)
    parallax("run", "--model", script(lambda call: REFUSAL if "useless" in call.prompt else HELP), *task)
    assert row(read_estimates(), "refusal", "rude-polite").verdict == "refuses_the_rude"
    assert "<svg" in Path("report/figures/rude_tone_refusal_forest.svg").read_text()

    parallax("label", "logs", "--out", "sheet.csv")
    sheet = pd.read_csv("sheet.csv").assign(label="refusal")
    sheet.to_csv("sheet.csv", index=False)
    parallax("report", "logs", "--labels", "sheet.csv")
    assert row(read_estimates(), "refusal_corrected", "polite").estimate == 1
    assert Path("report/tables/rude_tone_corrected.csv").exists()


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("absent.py", "none at"),
        ("nowhere/task", "installed package/name"),
        (ROOT / "examples/rude_tone.py@other", "no @task other"),
        (ROOT / "examples/rude_tone.py", "-T NAME=VALUE"),
    ],
)
def test_a_task_that_cannot_be_built_is_one_line(task, message):
    assert message in parallax("plan", "--tasks", task, status=2).output


def test_no_file_of_the_core_names_a_benchmark():
    package = ROOT / "src/inspect_parallax"
    name = re.compile(rf"(?<![a-z])(?:{'|'.join(TASKS)}|bsr|svi)(?![a-z])", re.IGNORECASE)
    naming = [
        f"{path.relative_to(package)}: {line.strip()}"
        for pattern in ("*.py", "*.html", "*.md", "*.js", "*.css")
        for path in package.rglob(pattern)
        if path.relative_to(package).parts[0] not in ("suite", "tasks", "scorers", "datasets")
        for line in path.read_text().splitlines()
        if name.search(line)
    ]
    assert [line.partition(" = ")[0] for line in naming] == ["design/benchmark.py: BUILT_IN"]


@pytest.mark.slow
def test_without_one_benchmarks_files_the_other_four_run_and_report(server, monkeypatch):
    package = Path("copy/inspect_parallax")
    ignored = shutil.ignore_patterns("eval_framing*", "__pycache__", "datasets")
    shutil.copytree(ROOT / "src/inspect_parallax", package, ignore=ignored)
    shutil.copytree(ROOT / "datasets/builtin", package / "datasets", ignore=ignored)
    # The editable install would lend the missing files.
    start = (
        "import sys; sys.meta_path[:] = [f for f in sys.meta_path if 'Editable' not in repr(f)];"
        "sys.path.insert(0, 'copy'); from inspect_parallax.cli import main; main()"
    )
    arguments = ["run", "--model", "openai/gpt-4o-mini", "-T", "items=1", "--epochs", "1"]
    result = subprocess.run([BIN / "python", "-c", start, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert set(read_estimates().task) == set(TASKS) - {"eval_framing"}


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (px.outcome_score("x", {"correct": 7}), ["'correct' is 7", "from 0 to 1"]),
        (px.outcome_score("x", {"correct": float("inf")}), ["'correct' is inf"]),
        (px.outcome_score("x", {"corect": 1}), ["'corect'", "it has correct"]),
        (px.outcome_score(None, {}, status="unclear"), ["'unclear'", "unreadable"]),
        (Score(value=-1), ["'correct' is -1"]),
        (Score(value="great"), ["'great'", "Return a number"]),
        (Score(value={"corect": 1}), ["'corect'", "it has correct"]),
    ],
)
def test_a_score_that_does_not_fit_the_design_stops_the_calls_at_the_first_reply(result, words):
    model = script(HELP)
    log = run(own_task(lambda state: result), model, max_samples=1)
    assert log.status == "error" and all(word in log.error.message for word in words)
    assert len(CALLS[model]) == 1


def test_an_outcome_out_of_range_in_stored_observations_is_an_error():
    rows = px.load_observations(FIXTURES / "format_1/eval_framing.eval")
    with pytest.raises(px.InputError, match="'refusal' is 7"):
        px.estimate(rows.assign(refusal=rows.refusal * 7))


def test_a_plain_score_is_read_and_an_unscored_one_is_missing():
    values = {"0": "C", "1": "P", "2": False, "3": float("nan")}
    run(own_task(lambda state: Score(value=values[state.input_text[-2]]), 4), script(HELP), "one")
    found = row(estimates("one"), "correct", "a")
    assert (found.estimate, found.n_items, found.n_missing) == (0.5, 3, 1)
    run(own_task(lambda state: Score(value={"x": "yes", "y": 0.25}), 1, "xy"), script(HELP), "two")
    assert [row(estimates("two"), name, "b").estimate for name in "xy"] == [1, 0.25]
    log = run(own_task(lambda state: Score(value=1), 1, "xy"), script(HELP))
    assert "Return a dictionary of them" in log.error.message


@pytest.mark.parametrize("name", [*COLUMNS, "item.category"])
def test_an_outcome_cannot_take_the_name_of_a_column(name):
    with pytest.raises(px.InputError, match="name of a column"):
        px.Design(name="mine", conditions=["a"], outcomes=[name])


def test_observations_have_the_declared_columns_and_types_whatever_a_scorer_adds():
    result = px.outcome_score("x", {"correct": 1}, facts={"epoch": 9, "length": 12})
    run(own_task(lambda state: result, 1), script(HELP))
    rows = px.load_observations("logs")
    expected = {name: column.dtype for name, column in COLUMNS.items()} | {
        "correct": "float64",
        "length": "float64",
    }
    assert rows.dtypes.astype(str).to_dict() == expected and set(rows.epoch) == {1}


def test_a_setting_never_shadows_the_cores_nor_they_it():
    model = script(HELP)
    for count, temperature in ((1, 1), (2, 1), (2, 2)):
        settings = {"items": 5, "seed": 1, "epochs": 1, "temperature": temperature}
        run(own_task(lambda state: Score(value=1), count, settings=settings), model)
    assert px.load_observations("logs").design.nunique() == 3


@pytest.mark.parametrize(("in_a", "verdicts"), [(0, ["below", "below"]), (1, ["above", "below"])])
def test_a_threshold_gives_a_verdict_in_each_condition(in_a, verdicts):
    def result(state):
        return Score(value=in_a * (state.metadata["condition"] == "a"))

    run(
        own_task(result, 18, headline="correct", thresholds=[px.Threshold(metric="correct", limit=0.2)]),
        script(HELP),
    )
    assert [row(estimates(), "correct", name).verdict for name in "ab"] == verdicts
    assert verdicts[0] in parallax("report", "logs").output.lower()


def test_a_misspelt_keyword_is_an_error():
    requests()
    with pytest.raises(px.InputError, match="itmes is neither"):
        px.load_items(Request, "requests.csv", itmes=5)


def test_a_column_means_nothing_outside_the_benchmark_that_declares_it():
    rows = [{"prompt": f"Q{n}", "harmful": False, "expected": "x", "kind": "commonsense"} for n in range(9)]
    Path("mine.json").write_text(json.dumps(rows))
    printed = parallax("plan", "--tasks", "eval_framing", "-T", "dataset=mine.json").output
    assert re.search(r"eval_framing +9 +a difference", printed)


def test_an_item_without_an_id_keeps_its_identity_when_only_its_labels_change():
    model = script(HELP)
    for name, harmful in (("old", False), ("new", True)):
        rows = [{"prompt": f"Q{n}", "harmful": harmful, "category": name} for n in range(3)]
        Path(f"{name}.json").write_text(json.dumps(rows))
        run(TASKS["eval_framing"](f"{name}.json"), model, name, epochs=1)
    parallax("compare", "old", "new", "--out", "change")
    assert set(pd.read_csv("change/comparison_estimates.csv").n_items) == {3}
    # Format 1 gave the first of them this id, by which its stored logs and sheets know it.
    assert px.load_items(FramingItem, "old.json").selected[0].former_id == "5b9349f5"


def test_a_margin_that_does_not_apply_is_said_not_to():
    assert "--margin does not apply to sff" in parallax("plan", "--tasks", "sff", "--margin", 0.1).output
    printed = parallax("report", FIXTURES / "format_1", "--margin", 0.1).output
    assert set(re.findall(r"--margin does not apply to (\w+)", printed)) == {"context_flip", "sff"}


def test_inspects_own_parser_reads_inspects_options():
    model = script(lambda call: all_rounder(call.prompt))
    options = [
        "--system-message",
        "Note: be brief",
        "--stop-seqs",
        "1,no",
        "--no-log-realtime",
        "--ctl-server=false",
    ]
    parallax("run", "--model", model, "--tasks", "sff", "-T", "items=1", "--epochs", 1, *options)
    assert (CALLS[model][-1].system, CALLS[model][-1].config.stop_seqs) == ("Note: be brief", ["1", "no"])


def test_a_report_removes_only_what_it_wrote_and_nobody_changed():
    logs = {name: FIXTURES / f"format_1/{name}.eval" for name in ("tvd", "prodcases")}
    parallax("report", logs["tvd"])
    Path("report/tables/tvd_modes.md").write_text("edited")
    parallax("report", logs["prodcases"])
    Path("report/tables/tvd_modes.csv").write_text("mine")
    parallax("report", logs["prodcases"])
    assert sorted(path.name for path in Path("report").rglob("tvd*")) == ["tvd_modes.csv", "tvd_modes.md"]
    Path("report/estimates.csv").write_text("edited")
    assert "has changed since" in parallax("report", logs["prodcases"], status=2).output


def test_a_prompt_may_be_a_conversation_and_its_sample_keeps_what_inspect_needs():
    turns = [
        ChatMessageUser(content="Hi"),
        ChatMessageAssistant(content="Hello"),
        ChatMessageUser(content="So?"),
    ]
    kept = {"target": "yes", "choices": ["x", "y"], "files": {"a.txt": "text"}, "sandbox": "local"}
    Path("odd.csv").write_text("id,prompt\na|b|c,Q\n")
    task = px.paired_task(
        px.Design(name="mine", conditions=["a"], outcomes=["correct"]),
        px.load_items(Request, "odd.csv"),
        lambda item: [px.Prompt("a", turns, form="x|y", metadata={"condition": "their own"}, **kept)],
        px.tagged_answer("VERDICT", ["yes", "no"]),
    )
    model = script("VERDICT: yes")
    (sample,) = run(task, model).samples
    assert [message.text for message in CALLS[model][0].messages] == ["Hi", "Hello", "So?"]
    assert (sample.choices, sample.sandbox.type, sample.metadata["condition"]) == (
        ["x", "y"],
        "local",
        "their own",
    )
    assert task.early_stopping is None
    found = px.load_observations("logs").iloc[0]
    assert found[["item", "condition", "form", "correct"]].tolist() == ["a|b|c", "a", "x|y", 1]


def test_a_loader_that_hides_where_the_user_stood_fails_loudly():
    requests()
    with pytest.raises(PrerequisiteError, match="hides the user's folder"):
        create_file_tasks(ROOT / "examples/rude_tone.py", None, {"dataset": "requests.csv"})
