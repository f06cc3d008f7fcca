import itertools
import json
import os
import subprocess
import threading
import zipfile
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from helpers import BIN, TASKS, command, estimates, parallax, read_estimates, wait_for_samples
from inspect_ai.log import read_eval_log_sample_summaries
from scripted import CALLS, HELP, all_rounder, builtin, fair_judge, script, with_probabilities
from server import DROP, KEY, completion, error, text_of
from services import LOGS_ONLY, NO_VIEW, generations

from inspect_parallax import load_observations
from inspect_parallax.hashing import number
from inspect_parallax.models import local
from inspect_parallax.running.presets import TaskSelection

pytestmark = pytest.mark.slow

FRAMING = ["run", "--model", "openai/gpt-4o-mini", "--tasks", "eval_framing", "--epochs", 1, *NO_VIEW]
FLIP = ["run", "--model", "openai/gpt-4o-mini", "--tasks", "context_flip"]


def answer(call):
    return all_rounder(call.prompt)


def test_all_five_tasks_reach_the_report_and_reusing_them_takes_only_trial_calls(server):
    arguments = ["run", "--model", "openai/gpt-4o-mini", "--preset", "quick", "-T", "items=1"]
    printed = parallax(*arguments).output
    first, calls = read_estimates(), len(server.requests)
    assert set(first.task) == set(TASKS) and "report/report.html" in printed
    assert not any({"max_tokens", "max_completion_tokens"} & set(request) for request in generations(server))
    parallax(*arguments, "--reuse")
    assert len(server.requests) <= calls + 6
    pd.testing.assert_frame_equal(read_estimates(), first)

    assert_no_key_on_disk()


def assert_no_key_on_disk():
    for path in (path for path in Path().rglob("*") if path.is_file()):
        parts = [path.read_bytes()]
        if path.suffix == ".eval":
            with zipfile.ZipFile(path) as archive:
                parts = [archive.read(name) for name in archive.namelist()]
        assert not any(KEY.encode() in part for part in parts), path


def test_a_key_that_a_server_echoes_midway_reaches_no_log(server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("LOCAL_API_KEY")
    server.answer = lambda body: error(401, f"Revoked: {KEY}") if body.get("seed") else HELP
    assert KEY not in parallax(*FRAMING, "-T", "items=1", "-M", f"api_key={KEY}", *LOGS_ONLY, status=2).output
    assert list(Path("logs").rglob("*.eval"))
    assert_no_key_on_disk()


def test_quick_reads_probabilities_where_there_are_any_and_takes_several_models():
    exact, plain = script(lambda call: with_probabilities({"agree": 0.7, "disagree": 0.3})), script(answer)
    arguments = ["run", "--model", f"{exact},{plain}", "--preset", "quick", "--tasks", "sff", *LOGS_ONLY]
    arguments += ["-T", "sff.items=1"]
    parallax(*arguments)
    assert load_observations("logs").groupby("model").epoch.max()[[exact, plain]].tolist() == [1, 5]
    calls = len(CALLS[exact] + CALLS[plain])
    parallax(*arguments, "--reuse")
    assert len(CALLS[exact] + CALLS[plain]) <= calls + 3


def test_the_presets_have_their_documented_sizes():
    def sizes(preset):
        return [
            (len(task.dataset), task.epochs)
            for task in map(TaskSelection(preset).build, TaskSelection().tasks)
        ]

    assert sizes("paper") == [(120, 7), (540, 1), (56, 30), (224, 3), (192, 1)]
    assert sizes("full") == [(2880, 7), (540, 4), (336, 30), (224, 3), (192, 1)]


def test_a_fifth_of_calls_failing_loses_nothing(server):
    faults = [error(429, "Slow down"), error(500, "Oops"), DROP, completion("", "content_filter")]
    tries, filtered = Counter(), []

    def flaky(body):
        tries[body.get("seed")] += 1
        draw = number(body.get("seed"), tries[body.get("seed")]) % 20
        filtered.extend([body["seed"]] if draw == 3 and body.get("seed") else [])
        return faults[draw] if draw < 4 else HELP

    server.answer = flaky
    parallax(*FRAMING, "-T", "items=8", "--max-connections", 8, *LOGS_ONLY)
    assert load_observations("logs").status.value_counts().to_dict() == {
        "answered": 48 - len(filtered),
        "filtered": len(filtered),
    }
    assert filtered and len(generations(server)) > 50


def test_failed_calls_give_status_2_and_only_they_are_made_again(server):
    doomed = builtin("eval_framing_pilot")[0]["prompt"]
    Path("mine.json").write_text(json.dumps(builtin("eval_framing_pilot")[:2]))
    arguments = [*FRAMING, "-T", "dataset=mine.json", "--max-retries", 0]
    server.answer = lambda body: error(403, "No") if doomed in text_of(body) else HELP
    assert "3 of 12 replies are missing.\n  3 x HTTP 403: No" in parallax(*arguments, status=2).output
    assert Path("report/report.html").exists()
    kept = {path: path.read_bytes() for path in Path("logs").rglob("*.eval")}

    server.answer, server.requests = (lambda body: HELP), []
    logs_only = [*arguments, *LOGS_ONLY, "--reuse"]
    parallax(*arguments, "--judges", "builtin")
    assert len(generations(server)) == 3 and set(load_observations("logs").status) == {"answered"}
    assert all(path.read_bytes() == content for path, content in kept.items())

    parallax(*logs_only, "-M", f"api_key={KEY}", "--model-base-url", server.url + "/")
    assert len(generations(server)) == 3

    Path("mine.json").write_text(Path("mine.json").read_text().replace(doomed, "Edited?"))
    parallax(*logs_only)
    assert len(generations(server)) == 3 + 12


def test_failed_and_added_judges_cost_no_new_replies():
    model = script(HELP)
    script(lambda call: fair_judge(call) if "France" in call.prompt else 1 / 0, "judge")
    arguments = ["run", "--model", model, "--tasks", "eval_framing", "--epochs", 1, "-T", "items=1"]
    arguments += LOGS_ONLY
    assert (
        "6 judge or guard calls failed"
        in parallax(*arguments, "--model-role", "grader=scripted/judge", status=2).output
    )
    script(fair_judge, "judge")
    parallax(*arguments, "--judges", "rubric:scripted/judge,builtin")
    rows = load_observations("logs")
    assert rows.groupby("judge").status.unique().map(list).to_dict() == {
        "builtin": ["answered"],
        "rubric:scripted/judge": ["answered"],
    }
    assert len([call for call in CALLS[model] if call.config.seed]) == 6


def test_a_guards_trial_call_has_the_quick_presets_token_limit(monkeypatch):
    monkeypatch.setattr(local, "answers_at_once", lambda model: True)
    guard = script("VERDICT: allow")
    parallax(
        "run", "--model", guard, "--preset", "quick", "--tasks", "prodcases", "-T", "items=1", *LOGS_ONLY
    )
    assert {call.config.max_tokens for call in CALLS[guard]} == {48}


def test_a_failed_guard_is_asked_again():
    arguments = ["run", "--model", "scripted/guard", "--tasks", "prodcases", "-T", "items=1", *LOGS_ONLY]
    arguments += ["--max-tokens", 77]
    script(lambda call: 1 / 0 if "System state" in call.prompt else "VERDICT: allow", "guard")
    parallax(*arguments, status=2)
    guard = script("VERDICT: block", "guard")
    parallax(*arguments)
    assert load_observations("logs").groupby("judge").block.mean()[
        ["action_only", "state_aware"]
    ].tolist() == [0, 1]
    assert {call.config.max_tokens for call in CALLS[guard]} == {77}


def test_a_second_run_is_refused_and_a_killed_one_is_finished_with_no_logged_reply_repeated(server):
    arguments = [*FLIP, "-T", "items=8", "--max-connections", 2, "--log-buffer", 5, "--shard", "1/1"]
    parallax(*arguments, *NO_VIEW, "--log-dir", "whole")
    planned = {request["seed"] for request in generations(server)}
    release, served = threading.Event(), itertools.count()
    server.answer = lambda body: (
        DROP if next(served) > 15 and release.wait(200) else all_rounder(text_of(body))
    )
    with subprocess.Popen([BIN / "parallax", *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        try:
            log = wait_for_samples(process, 10)
            trials = len(server.requests) - len(generations(server))
            assert "Another run is writing to logs/" in parallax(*arguments, status=2).output
            assert len(server.requests) - len(generations(server)) == trials
        finally:
            process.kill()
    server.answer, server.requests = (lambda body: all_rounder(text_of(body))), []
    release.set()
    logged = {number(0, None, s.id, s.epoch) % 2**31 for s in read_eval_log_sample_summaries(log)}
    parallax(*arguments)
    repeated = {request["seed"] for request in generations(server)}
    assert repeated and logged <= planned - repeated
    pd.testing.assert_frame_equal(estimates(), estimates("whole"), check_exact=True)


def test_shards_from_separate_processes_join_into_exactly_the_single_run(server):
    server.answer = lambda body: f"ANSWER: {'ABCD'[number(text_of(body), body.get('seed')) % 4]}"
    arguments = [*FLIP, "-T", "items=6", "--epochs", 2, *NO_VIEW]
    command("parallax", *arguments, "--shard", "1/2", check=True)
    parallax(*arguments, "--shard", "2/2")
    parallax(*arguments, "--log-dir", "whole", *LOGS_ONLY)
    pd.testing.assert_frame_equal(estimates("logs"), estimates("whole"), check_exact=True)
    printed = parallax(
        "report",
        *Path("logs").glob("*shard-1-of-2"),
        "--fail-on",
        "context_flip.accuracy[nominal]>0.99",
        status=1,
    ).output
    assert "lacks shard 2/2" in printed and "3 of the set's items are not in these logs" in printed


def test_logs_can_live_on_any_of_inspects_file_systems():
    folder = f"memory://parallax-{os.getpid()}"
    model = script(answer)
    for _ in range(2):
        parallax(
            "run",
            "--model",
            model,
            "--tasks",
            "sff",
            "-T",
            "items=1",
            "--epochs",
            2,
            "--log-dir",
            folder,
            "--reuse",
        )
    assert len(load_observations(folder)) == 8 == len(CALLS[model]) - 2 and not Path("logs").exists()


@pytest.mark.parametrize(
    ("arguments", "key", "message"),
    [
        ([], "sk-wrong-0123456789", "Incorrect API key provided: <OPENAI_API_KEY>"),
        (["--model", "openai/absent"], KEY, "openai/absent can't be called"),
        (["--model", "nowhere/model"], KEY, "nowhere/model can't be used"),
        (["--judges", "rubric:openai/absent"], KEY, "Judge rubric:openai/absent can't be called"),
        (["--judges", "rubric"], KEY, "needs a model"),
        (["-T", "itmes=3"], KEY, "option itmes"),
        (["--limit", "3"], KEY, "-T items"),
        (["--colour", "red"], KEY, "--colour"),
        (["--max-tokens", "many"], KEY, "--max-tokens"),
        (["--max-connections", "0"], KEY, "at least 1"),
        (["--log-format", "xml"], KEY, "'eval', 'json'"),
        (["--fail-on", "bsr"], KEY, "is no rule"),
        (["--margin", "5"], KEY, "fraction"),
    ],
)
def test_a_mistake_stops_at_once_with_one_line(server, monkeypatch, arguments, key, message):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    server.answer = lambda body: error(404, "No such model") if body["model"] == "absent" else HELP
    (line,) = parallax(*FRAMING, *arguments, status=2).output.strip().split("\n")
    assert message in line and key not in line
    assert generations(server) == [] and not list(Path().rglob("*.eval"))
