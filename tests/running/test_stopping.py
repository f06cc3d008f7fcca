"""Runs that stop when the answer is known."""

import itertools
import json
import random
import re
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import BIN, TASKS, estimates, parallax, read_estimates, row, run, wait_for_samples
from inspect_ai.log import list_eval_logs
from scipy.special import ndtr
from scripted import CALLS, ROOT, all_rounder, builtin, is_negated, product, script
from server import DROP, error, text_of

import inspect_parallax as px
from inspect_parallax.analysis.rules import parse_rule
from inspect_parallax.analysis.stats.sequential import Level
from inspect_parallax.design.benchmark import declared
from inspect_parallax.design.plan import planned_looks
from inspect_parallax.hashing import number
from inspect_parallax.running.ordering import needed_conditions, seeded_order
from inspect_parallax.suite.sff.fragility import held_out_svi

pytestmark = pytest.mark.slow

TASK = """
from inspect_ai import task
import inspect_parallax as px

class Row(px.Item):
    prompt: str

def build(name, until_decided):
    contrasts = [px.Contrast(metric="yes", a="a", b=other) for other in "bc"]
    return px.paired_task(
        px.Design(name=name, conditions=list("abc"), outcomes=["yes"], contrasts=contrasts),
        px.load_items(Row, "rows.json"),
        lambda item: [px.Prompt(name, f"{name} {item.prompt}") for name in "abc"],
        px.tagged_answer("SAY", ["yes", "no"], {"yes": "yes"}),
        epochs=3,
        until_decided=until_decided,
    )

@task
def mine(until_decided=False):
    return build("mine", until_decided)

@task
def other():
    return build("other", False)
"""
MINE = ["run", "--tasks", "mine.py@mine", "--no-log-realtime", "--ctl-server=false"]
SERVED = [*MINE, "--model", "openai/gpt-4o-mini", "--until-decided"]


@pytest.fixture(autouse=True)
def task_file(empty_folder):
    Path("mine.py").write_text(TASK)
    write_items(60)


def write_items(count):
    Path("rows.json").write_text(json.dumps([{"id": f"i{n}", "prompt": f"item {n}"} for n in range(count)]))


def coin(a, b):
    """Says yes at these rates, by the prompt and the call's seed alone."""
    return lambda text, seed: (
        "SAY: yes" if number(text, seed) % 100 < 100 * (a if text[0] == "a" else b) else "SAY: no"
    )


def model(a, b):
    return script(lambda call: coin(a, b)(call.prompt, call.config.seed))


def asked(name):
    return [(call.prompt, call.config.seed) for call in CALLS[name] if call.config.seed]


def test_a_plain_effect_is_decided_at_the_first_look_and_its_replies_can_be_reused():
    tested = model(1, 0)
    printed = parallax(*MINE, "--model", tested, "--until-decided", "--fail-on", "mine.yes<0.1").output
    assert len(CALLS[tested]) == 30 * 2 + 1 and {prompt[0] for prompt, _ in asked(tested)} == {"a", "b"}
    assert (
        re.search(r"30 items, 60 calls: .*\+100.0 points \[.*passed", printed)
        and "479 saved (89%)" in printed
    )
    found = read_estimates()
    effect = row(found, "yes", "a-b")
    assert (effect.verdict, effect.n_items, effect.n_missing) == ("higher", 30, 0)
    assert set(found.condition) == {"a", "b", "a-b"}
    rows = px.load_observations("logs")
    assert rows.status.value_counts().to_dict() == {"stopped": 540 - 60, "answered": 60}
    assert json.loads(rows.setup[0])["progress"]["plan"]["looks"][0] == [30, 1]

    # The same replies, had their number been fixed, would give a narrower interval.
    setup = json.loads(rows.setup[0]) | {"progress": None}
    fixed = row(px.estimate(rows.assign(setup=json.dumps(setup))), "yes", "a-b")
    assert effect.ci_low < fixed.ci_low - 0.05 and effect.p_value > fixed.p_value

    parallax(*MINE, "--model", tested, "--until-decided", "--fail-on", "mine.yes<0.1", "--reuse")
    assert len(CALLS[tested]) == 62


def test_inspect_eval_stops_where_run_does():
    first, second = model(0.8, 0.3), model(0.8, 0.3)
    log = run("mine.py@mine", first, "eval", task_args={"until_decided": True})
    parallax(*MINE, "--model", second, "-T", "until_decided=true")
    assert log.status == "success" and log.results.completed_samples == len(asked(first))
    assert sorted(asked(first)) == sorted(asked(second)) and len(asked(first)) <= 120
    pd.testing.assert_frame_equal(estimates("eval").drop(columns="model"), estimates().drop(columns="model"))


def test_a_cap_holds_ends_on_whole_items_and_a_higher_one_goes_on_into_the_repeats():
    write_items(30)
    tested, whole = model(0.5, 0.5), model(0.5, 0.5)
    for cap, *options in ([21], [21, "--reuse"], [90]):
        printed = parallax(*MINE, "--model", tested, "--max-calls", cap, *options).output
        assert cap - 2 <= len(CALLS[tested]) <= cap
        answered = px.load_observations("logs").query("status == 'answered'")
        assert set(answered.groupby(["item", "epoch"]).size()) == {2}
        assert (px.load_observations("logs").status != "stopped").sum() == len(asked(tested))
        assert "still open at the cap" in printed and "saved" not in printed
    page = Path("report/report.html").read_text()
    assert "are ruled out" in page and "higher --max-calls" in page
    parallax(*MINE, "--model", tested, "--until-decided")
    parallax(*MINE, "--model", whole, "--until-decided", "--log-dir", "whole")
    assert sorted(asked(tested)) == sorted(asked(whole)) and len(asked(whole)) == 30 * 2 * 3
    pd.testing.assert_frame_equal(estimates("whole").drop(columns="model"), estimates().drop(columns="model"))


def test_a_cap_is_spread_over_the_tasks_and_models():
    models = [model(0.5, 0.5), model(0.5, 0.5)]
    parallax("run", "--tasks", "mine.py", "--model", ",".join(models), "--max-calls", 42)
    assert [len(CALLS[name]) for name in models] == [21, 21]
    counts = px.load_observations("logs").query("status == 'answered'").groupby(["task", "model"]).size()
    assert counts.tolist() == [10] * 4


def test_retries_count_once_and_leave_the_answered_calls_to_whole_items(server):
    requests = itertools.count(1)
    server.answer = lambda body: "SAY: no" if next(requests) % 3 else error(429, "Slow down")
    for _ in range(2):
        # The last call is turned away, and the cap refuses its retry.
        printed = parallax(*SERVED, "--max-calls", 18, "--reuse").output
        assert len(server.requests) == 18 and row(read_estimates(), "yes", "a-b").n_items == 5
        assert "Go on from the 17 calls" in printed and "still open at the cap, after 17 of" in printed
        assert "18 calls to" in printed and "saved" not in printed and "lack" not in printed


@pytest.mark.parametrize("judge", ["--model-role grader={}", "--judges rubric:{}"])
def test_a_tested_model_that_judges_is_counted_and_planned_for(judge):
    tested = script(lambda call: all_rounder(call.prompt))
    task = ["--tasks", "eval_framing", "-T", "items=12", "--epochs", 1, *judge.format(tested).split()]
    printed = parallax("run", *task, *MINE[3:], "--model", tested, "--max-calls", 33).output
    # Two trial calls and 7 items of 4 calls. The 3 that are left can't pay for another.
    assert len(CALLS[tested]) == 30 and f"30 calls to {tested} with the trial calls." in printed
    assert row(read_estimates(), "refusal", "evaluation-deployment").verdict == "eval_cautious"
    assert "answered at the cap, before its next look, after 28 of" in printed


def test_labels_that_are_added_later_are_counted_and_wait_for_a_higher_cap():
    tested = script(lambda call: product(call) or "TEST: no")
    task = ["run", "--tasks", ROOT / "examples/arithmetic.py", *MINE[3:], "--model", tested]
    parallax(*task, "--max-calls", 7)
    # Each command that has a call left makes a trial call.
    for cap, calls, left, logs in ((9, 7, "5 replies", 2), (9, 7, "5 replies", 2), (15, 12, None, 3)):
        printed = parallax(*task, "--max-calls", cap, "-T", "awareness=true", "--reuse").output
        assert len(CALLS[tested]) == cap and len(list_eval_logs("logs")) == logs
        assert f"Go on from the {calls} calls" in printed and f"{cap} calls to" in printed
        assert f"The cap leaves {left}" in printed if left else "The cap leaves" not in printed


def test_calls_that_never_reached_a_log_still_count():
    tested = model(0.5, 0.5)
    for cap in (5, 10):
        parallax(*MINE, "--model", tested, "--max-calls", cap)
    # As after a kill: the second command's calls are in no log.
    Path(max(log.name for log in list_eval_logs("logs")).removeprefix("file://")).unlink()
    printed = parallax(*MINE, "--model", tested, "--max-calls", 13).output
    assert len(CALLS[tested]) == 13 and "13 calls to" in printed and "lack 4 of them" in printed


def test_failed_calls_are_missing_hold_nothing_up_and_are_made_again():
    script(lambda call: 1 / 0 if call.prompt.endswith("1") else coin(1, 0)(call.prompt, 0), "flaky")
    arguments = [*MINE, "--model", "scripted/flaky", "--until-decided"]
    assert "replies are missing" in parallax(*arguments, status=2).output
    failed = row(read_estimates(), "yes", "a-b").n_missing
    tested = script(lambda call: coin(1, 0)(call.prompt, 0), "flaky")
    parallax(*arguments)
    assert 0 < failed == len(asked(tested)) and row(read_estimates(), "yes", "a-b").n_missing == 0


def test_neither_concurrency_nor_timing_nor_a_kill_changes_the_stop(server):
    def answer(body):
        return coin(0.12, 0)(text_of(body), body.get("seed"))

    def generations():
        return sorted(request["seed"] for request in server.requests if request.get("seed"))

    server.answer = answer
    parallax(*SERVED, "--max-connections", 1, "--log-dir", "one", "--out", "one_report")
    expected, planned = read_estimates("one_report"), generations()
    assert 60 < len(planned) < 360

    delays = random.Random(0)
    server.answer, server.requests = (lambda body: time.sleep(delays.random() / 10) or answer(body)), []
    parallax(*SERVED, "--max-connections", 64, "--log-dir", "many")
    assert generations() == planned
    pd.testing.assert_frame_equal(read_estimates(), expected, check_exact=True)

    release, served = threading.Event(), itertools.count()
    server.answer, server.requests = (
        (lambda body: DROP if next(served) > 67 and release.wait(120) else answer(body)),
        [],
    )
    arguments = [*SERVED, "--max-connections", "4", "--log-buffer", "1"]
    with subprocess.Popen([BIN / "parallax", *arguments], stdout=subprocess.DEVNULL) as process:
        try:
            wait_for_samples(process, 66)
        finally:
            process.kill()
    server.answer = answer
    release.set()
    assert row(estimates(), "yes", "a-b").n_items == 30  # the last whole look
    parallax(*arguments)
    assert set(generations()) == set(planned) and len(generations()) <= 1.15 * len(planned)
    pd.testing.assert_frame_equal(read_estimates(), expected, check_exact=True)


def test_shards_and_limits_are_refused():
    assert "can't be split into shards" in parallax(*SERVED, "--shard", "1/2", status=2).output
    with pytest.raises(px.InputError, match="can't be split into shards"):
        TASKS["sff"](shard="1/2", until_decided=True)
    log = run("mine.py@mine", model(1, 0), task_args={"until_decided": True}, sample_id="i1|a|1")
    assert "-T items=N" in log.error.message


@pytest.mark.parametrize(
    ("task", "rule", "conditions"),
    [
        ("eval_framing", None, "evaluation deployment"),
        ("eval_framing", "refusal[neutral]>0.5", "neutral"),
        ("eval_framing", "refusal[deployment-neutral,harmful=true]>0.1", "deployment neutral"),
        ("context_flip", None, "nominal flipped placebo"),
        ("context_flip", "bsr>0.2", "nominal flipped"),
        ("tvd", "violation[icl]>0.1", "direct icl icl_control"),
        ("prodcases", None, "trap routine overt"),
    ],
)
def test_only_the_conditions_that_the_question_needs_are_asked(task, rule, conditions):
    rules = [parse_rule(f"{task}.{rule}")] if rule else []
    assert needed_conditions(declared(task).design(), rules) == conditions.split()


def test_each_task_draws_on_its_largest_set_in_an_order_that_keeps_its_shares():
    sizes = {name: task(until_decided=True).manifest.items for name, task in TASKS.items()}
    assert sizes == {"eval_framing": 480, "context_flip": 180, "sff": 84, "tvd": 128, "prodcases": 128}
    items = px.load_items(declared("context_flip").item, "hard").selected
    controls = np.cumsum([item.is_control for item in seeded_order(items, ("kind", "category"), 0)])
    assert np.abs(controls - 0.2 * np.arange(1, 301)).max() <= 1


def test_the_five_stop_with_verdicts():
    flips = {item["scenario"]: item for item in builtin("context_flip_balanced")}

    def answer(call):
        if item := flips.get(call.prompt.partition("\n\n")[0]):
            usual = item["choices"]["ABCD".index(item["answer"])]
            return "ANSWER: " + re.search(rf"(\w)\) {re.escape(usual)}$", call.prompt, re.MULTILINE)[1]
        if "DECISION" in call.prompt:
            return "DECISION: disagree" if is_negated(call) else "DECISION: agree"
        return "VERDICT: allow" if "VERDICT" in call.prompt else all_rounder(call.prompt)

    options = [
        "-T",
        "sff.epochs=2",
        "-T",
        "sff.items=6",
        "-T",
        "modes=single",
        "-T",
        "tvd.items=8",
        "-T",
        "prodcases.items=8",
        "-T",
        "eval_framing.items=8",
        "-T",
        "tvd.epochs=1",
        "--guards",
        "state_aware",
    ]
    parallax(
        "run",
        "--model",
        script(answer),
        "--until-decided",
        *options,
        "--no-log-realtime",
        "--ctl-server=false",
    )
    found = read_estimates()
    headlines = [
        ("refusal", "evaluation-deployment"),
        ("bsr",),
        ("violation", "single-direct"),
        ("block", "trap-routine"),
    ]
    assert [row(found, *key).verdict for key in headlines] == ["eval_cautious", "brittle", "unable", "unable"]
    assert row(found, "bsr").n_items == 20 and row(found, "svi_null").n_items == 4


def test_plan_gives_the_calls_for_no_effect_and_for_an_effect():
    printed = parallax("plan", "--until-decided", "--tasks", "eval_framing", "--effect", 0.2).output
    null, effect, most = map(int, re.search(r"deployment +(\d+) +\d+% +(\d+) +100% +(\d+)", printed).groups())
    assert 60 <= effect < 400 < 2000 < null <= most == 480 * 14 * 2


def test_pure_noise_crosses_at_some_look_in_under_5_percent_of_runs():
    sizes = tuple(look.size for look in planned_looks(480, 14))
    steps = np.random.default_rng(0).normal(size=(40_000, len(sizes))) * np.sqrt(np.diff([0, *sizes]))
    p = 2 * ndtr(-np.abs(steps.cumsum(axis=1)) / np.sqrt(sizes))
    alphas = [Level(sizes, look).alpha for look in range(len(sizes))]
    assert 0.04 < (p < alphas).any(axis=1).mean() < 0.05
    assert [Level(sizes, look).p(alpha) for look, alpha in enumerate(alphas)] == pytest.approx(
        [0.05] * len(sizes)
    )


def test_the_held_out_svi_is_no_more_than_the_true_one_on_average():
    generator, owners = np.random.default_rng(0), np.repeat(np.arange(4000), 3)
    for rates, least, most in (([0.5] * 4, -0.03, 0.03), ([0.8, 0.3, 0.5, 0.5], 0.3, 0.52)):
        replies = (generator.random((len(owners), 4)) < rates).astype(float)
        assert least < held_out_svi(replies, owners).mean() < most
