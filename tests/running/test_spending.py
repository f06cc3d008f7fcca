"""The caps on calls and money, and failures that must not waste either."""

import errno
import itertools
import re
from pathlib import Path

import anyio
import pandas as pd
import pytest
from helpers import parallax
from inspect_ai import Task
from inspect_ai.model import ModelUsage
from inspect_ai.scorer import includes, model_graded_qa
from reframed import TWO, number, samples, text
from scripted import CALLS, output, script

import inspect_parallax as px

pytestmark = pytest.mark.slow

DOLLAR_A_TOKEN = {"input": 0, "output": 1_000_000}


def quiz(count=60, **parts):
    return Task(samples(count), **{"scorer": includes(), "name": "quiz"} | parts)


def run(task, model, **options):
    return px.run(task, model, contexts=TWO, log_realtime=False, **{"out": None} | options)


def spender(spent, tokens, reply="good GRADE: C"):
    async def answer(call):
        spent.append(count := next(tokens))
        await anyio.sleep(0.002)
        result = output(reply)
        result.usage = ModelUsage(input_tokens=len(text(call)), output_tokens=count, total_tokens=count)
        return result

    return script(answer)


def test_a_tested_model_that_a_task_loads_by_name_is_counted_where_its_calls_leave():
    model = script("good GRADE: C")
    run(quiz(scorer=model_graded_qa(model=model)), model, max_calls=60)
    assert 56 <= len(CALLS[model]) <= 60


@pytest.mark.parametrize("max_tokens", [9, None])
def test_the_money_cap_covers_graders_and_only_a_reply_of_any_length_can_pass_it(max_tokens):
    spent = []
    model, grader = (spender(spent, itertools.cycle([2, 9, 1, 5])) for _ in range(2))
    prices, role = dict.fromkeys([model, grader], DOLLAR_A_TOKEN), {"model": grader, "max_tokens": max_tokens}
    options = {"model_cost_config": prices, "model_roles": {"grader": role}, "max_tokens": max_tokens}
    for cap in (100, 200):
        result = run(quiz(scorer=model_graded_qa()), model, max_cost=cap, out="report", **options)
        assert cap - 30 < sum(spent) <= cap + 9 * (max_tokens is None) and CALLS[grader]
        assert f"cost ${sum(spent):.2f} of its ${cap:.2f}" in " ".join(result.spending)
    assert f"{sum(spent):.2f} of its" in Path("report/summary.md").read_text().replace("\\", "")


def test_a_model_with_no_price_is_an_error_before_any_call():
    model, grader = script("good"), script("GRADE: C")
    with pytest.raises(px.InputError, match=f"needs a price for {grader}"):
        run(
            quiz(scorer=model_graded_qa(model=grader)),
            model,
            max_cost=1,
            model_cost_config={model: DOLLAR_A_TOKEN},
        )
    assert not CALLS[model] and not CALLS[grader]


def test_the_plan_gives_the_price_of_replies_and_judges():
    Path("prices.yaml").write_text("a/tested: {input: 0, output: 1000}\na/judge: {input: 0, output: 100}\n")
    options = ["--tasks", "eval_framing", "--model", "a/tested", "--model-cost-config", "prices.yaml"]
    printed = parallax("plan", *options, "--judges", "rubric:a/judge", "--reply-tokens", 100).output
    assert re.search(r"\$84.00 +\$5.04 +\$89.04", printed)
    assert (
        "needs a price for a/other"
        in parallax("plan", *options, "--judges", "rubric:a/other", status=2).output
    )


@pytest.mark.parametrize("lasts", [8, 1000])
def test_an_outage_in_the_middle_of_a_look_does_not_move_the_stop(lasts):
    def steady(call):
        return "good" if "WATCH" in text(call) or number(call) % 5 < 3 else "bad"

    calls = itertools.count()
    expected = run(quiz(), script(steady, "same"), until_decided=True, log_dir="steady").estimates
    assert expected.n_items.max() == 30
    model = script(lambda call: 1 / 0 if 0 <= next(calls) - 36 < lasts else steady(call), "same")
    if lasts > 100:
        with pytest.raises(px.IncompleteRun):
            run(quiz(), model, until_decided=True, max_samples=1)
        model = script(steady, "same")
    pd.testing.assert_frame_equal(run(quiz(), model, until_decided=True, max_samples=1).estimates, expected)


def test_an_out_that_cannot_be_written_is_found_before_any_call():
    Path("file").touch()
    with pytest.raises(px.InputError, match="file/report can't be written"):
        run(quiz(), model := script("good"), out="file/report")
    assert not CALLS[model]


@pytest.mark.parametrize("writes", [0, 1])
def test_a_full_disk_is_named(monkeypatch, writes):
    from inspect_ai.log._recorders.eval import ZipLogFile

    flush, count = ZipLogFile.flush, itertools.count()

    async def full(self, *arguments, **options):
        if CALLS[model][1:] and next(count) >= writes:
            raise OSError(errno.ENOSPC, "No space left on device")
        await flush(self, *arguments, **options)

    model = script("good")
    monkeypatch.setattr(ZipLogFile, "flush", full)
    with pytest.raises((px.InputError, OSError), match="No space left"):
        run(quiz(), model)
