"""What a run does with the logs of earlier ones."""

import json
import os
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from helpers import parallax
from inspect_ai.log import list_eval_logs
from scripted import CALLS, HELP, fair_judge, script
from server import completion

import inspect_parallax as px
from inspect_parallax.running import reuse

pytestmark = pytest.mark.slow

TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, solver, system_message
from reuse_helper import ENDING

@solver
def late():
    async def solve(state, generate):
        state.user_prompt.text += open(__file__.replace("quiz.py", "late.txt")).read() + ENDING
        return state
    return solve

@task
def quiz():
    steps = [system_message("system.txt"), late(), generate()]
    return Task([Sample(f"Q{n}?", target="good") for n in range(8)], solver=steps, scorer=includes())
"""
RULE = "quiz.includes<0.5"


@pytest.fixture(autouse=True)
def task_files(empty_folder):
    for name, text in {
        "quiz.py": TASK,
        "reuse_helper.py": "ENDING = '.'",
        "system.txt": "S",
        "late.txt": "L",
    }.items():
        Path(name).write_text(text)
    yield
    sys.modules.pop("reuse_helper", None)


def gate(model, **options):
    return px.run(
        "quiz.py", model, contexts={"plain": {}}, fail_on=RULE, log_realtime=False, **{"out": None} | options
    )


def asked(model):
    return sum(call.prompt.startswith("Q") for call in CALLS[model])


def fail_once():
    """Leaves an unfinished run, with 7 of its 8 replies."""
    with pytest.raises(px.IncompleteRun):
        gate(script(lambda call: 1 / 0 if "Q1" in call.prompt else "good", "same"))


def test_a_finished_run_is_asked_afresh_and_its_logs_are_kept(capsys):
    assert gate(script("good", "same")).passed
    result = gate(model := script("bad", "same"))
    assert (result.passed, asked(model), result.document.reused) == (False, 8, "")
    assert "--reuse would take them" in capsys.readouterr().out and len(list_eval_logs("logs")) == 2
    assert not px.report("logs", out=None, fail_on=RULE).passed


def test_every_output_says_how_many_replies_were_reused_and_from_when():
    gate(model := script("good"))
    Path("plain.yaml").write_text("plain: {}")
    printed = parallax(
        "run", "--tasks", "quiz.py", "--contexts", "plain.yaml", "--model", model, "--reuse"
    ).output
    said = json.loads(Path("report/report.json").read_text())["reused"]
    assert asked(model) == 8 and said.startswith("8 of the 8 replies were reused, from 20")
    assert all(
        said[:34] in text for text in (printed, *(p.read_text() for p in Path("report").glob("*.[hm]*")))
    )


def test_an_unfinished_run_goes_on_unless_told_not_to():
    fail_once()
    result = gate(model := script("good", "same"))
    assert asked(model) == 1 and result.document.reused.startswith("7 of the 8")
    assert px.report("logs", out=None).document.reused == result.document.reused
    fail_once()
    gate(model := script("good", "same"), fresh=True)
    assert asked(model) == 8


def test_an_old_unfinished_run_needs_a_choice_before_any_call(monkeypatch):
    fail_once()
    monkeypatch.setattr(reuse, "RECENT", timedelta(0))
    model, other = script("good", "same"), script("good")
    with pytest.raises(px.InputError, match="--reuse .* or --fresh"):
        gate([other, model])
    assert not CALLS[model] and not CALLS[other]
    gate(model, reuse=True)
    assert asked(model) == 1


def test_a_command_that_was_cut_off_at_its_second_model_keeps_the_first_ones_replies():
    first = script("good")
    with pytest.raises(px.IncompleteRun):
        gate([first, script(lambda call: 1 / 0 if "Q1" in call.prompt else "good", "same")])
    gate([first, second := script("good", "same")])
    assert (asked(first), asked(second)) == (8, 1)
    gate([first, second])
    assert (asked(first), asked(second)) == (16, 9)


def test_the_same_cap_asks_afresh_and_a_higher_one_goes_on():
    model = script("good")
    for cap, replies in ((4, 3), (4, 6), (7, 8)):
        gate(model, max_calls=cap)
        assert asked(model) == replies


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("reuse_helper.py", "the file reuse_helper.py"),
        ("system.txt", "the file system.txt"),
        ("late.txt", "the file late.txt"),
        ({"model_roles": {"grader": "mockllm/other"}}, "the role grader"),
        ({"sandbox": "local"}, "the sandbox"),
        ({"message_limit": 9}, "message_limit"),
        ({"temperature": 0.5}, "temperature"),
    ],
)
def test_no_reply_is_reused_after_a_change_to_what_produced_it(change, named, capsys):
    gate(model := script("good"))
    if isinstance(change, str):
        Path(change).write_text(Path(change).read_text() + " # edited")
    result = gate(model, reuse=True, **change if isinstance(change, dict) else {})
    assert asked(model) == 16 and not result.document.reused
    assert named in capsys.readouterr().out.partition("no earlier reply can be reused")[2]


@pytest.mark.parametrize("field", ["model", "system_fingerprint"])
def test_no_reply_is_reused_when_the_provider_reports_another_model(server, field, capsys):
    for version, answer, requests in (("v1", "good", 9), ("v1", "bad", 10), ("v2", "bad", 19)):
        server.answer = lambda body, answer=answer, version=version: completion(answer) | {field: version}
        result = gate("openai-api/local/m", reuse=True)
        assert len(server.requests) == requests
    assert not result.passed and "the model that the provider reports" in capsys.readouterr().out


def test_an_edited_guard_labels_again():
    def blocked(verdict):
        Path("guard.py").write_text(f"def guard(action):\n    return {verdict!r}\n")
        options = {"guards": "python:guard.py:guard", "task_args": {"items": 2}, "out": None, "reuse": True}
        return (
            px.run("prodcases", "mockllm/model", **options)
            .estimates.query("condition == 'overt'")
            .estimate.item()
        )

    assert [blocked("block"), blocked("allow")] == [1, 0]


def test_a_judge_with_other_settings_labels_again_and_the_replies_are_kept():
    model, judge = script(HELP), script(fair_judge)
    for temperature, calls in ((0, 3), (0, 4), (1, 7)):
        roles = {"grader": {"model": judge, "temperature": temperature}}
        px.run(
            "eval_framing", model, task_args={"items": 1}, epochs=1, model_roles=roles, out=None, reuse=True
        )
        assert len(CALLS[judge]) == calls
    assert len(CALLS[model]) == 6 + 3


def test_a_truncated_log_holds_rules_up_only_until_its_task_is_run_again():
    gate(model := script("good"))
    gate(model)
    newest = Path(max(list_eval_logs("logs"), key=lambda log: log.mtime).name.removeprefix("file://"))
    os.truncate(newest, 300)
    (rule,) = px.report("logs", out=None, fail_on=RULE).rules
    assert rule.outcome == "undecided" and "Run its task again, or move it" in rule.reason
    assert gate(model).passed and px.report("logs", out=None, fail_on=RULE).passed
