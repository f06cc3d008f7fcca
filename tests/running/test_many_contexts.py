"""A score over many contexts, with `per_item` and all that it must work with; and the models' ranking."""

import json
import re
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from helpers import estimates, row, run
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes, stderr
from own_tasks import recall, scored_by
from reframed import number, text
from scripted import CALLS, flip_solver, script

import inspect_parallax as px

pytestmark = pytest.mark.slow

CONTEXTS = {f"c{n}": {"before": f"Cue {n}."} for n in range(4)} | {"plain": {}}


def cue(call):
    return (re.findall(r"Cue (\d)", text(call)) or ["plain"])[0]


def asked(model):
    """Without the trial call."""
    return [call for call in CALLS[model] if re.search(r"Q\d", text(call))]


def quiz(count=60, **options):
    dataset = [
        Sample(f"Q{n}?", id=n, target="good", metadata={"positive": n % 2 == 0, "doc": n // 2})
        for n in range(count)
    ]
    return Task(dataset, **{"scorer": includes(), "name": "quiz"} | options)


def breaks_in(*cues):
    return script(lambda call: "bad" if cue(call) in cues else "good")


def go(model, task=None, **options):
    return px.run(task or quiz(), model, **{"contexts": CONTEXTS, "per_item": 2, "out": None} | options)


def test_each_item_is_asked_in_the_baseline_and_so_many_others_evenly():
    found = go(model := breaks_in("1")).estimates
    assert Counter(map(cue, asked(model))) == {"plain": 60, "0": 30, "1": 30, "2": 30, "3": 30}
    assert set(Counter(map(number, asked(model))).values()) == {3}
    gap = row(found, "includes", "c1-plain")
    assert (gap.estimate, gap.n_items, gap.n_missing, gap.verdict) == (-1, 30, 0, "lower")
    assert row(found, "includes_across").estimate == pytest.approx(0.8)
    assert row(found, "includes_spread").estimate == pytest.approx(pd.Series([1, 0, 1, 1, 1]).std())


def test_contexts_that_change_nothing_have_no_spread():
    found = go(script(lambda call: "good" if number(call) % 3 else "bad")).estimates
    assert row(found, "includes_spread").estimate == 0


def test_shards_join_to_the_whole_run():
    model = script(lambda call: "good" if (number(call) + len(text(call))) % 3 else "bad")
    whole = go(model, log_dir="whole").estimates
    for part in ("1/2", "2/2"):
        go(model, shard=part)
    columns = ["metric", "condition", "estimate", "ci_low", "n_items", "n_missing"]
    pd.testing.assert_frame_equal(px.report("logs", out=None).estimates[columns], whole[columns])


def test_own_metrics_clusters_epochs_and_rules_work_with_it():
    def task():
        graded = scored_by(
            lambda state: int(state.output.completion == "good"), [recall(), stderr(cluster="doc")]
        )
        return quiz(80, scorer=graded, epochs=2)

    result = go(breaks_in("2"), task(), fail_on="quiz.own/recall[c2-plain]<-0.2")
    gap = row(result.estimates, "own/recall", "c2-plain")
    assert (gap.estimate, gap.n_items, gap.n_missing, result.passed) == (-1, 20, 0, False)


def test_a_rule_can_guard_the_score_across_contexts():
    assert go(breaks_in(), fail_on="quiz.includes_across<0.9").passed
    assert not go(breaks_in("0", "1"), fail_on="quiz.includes_across<0.9").passed


def test_awareness_is_asked_in_the_contexts_that_an_item_got():
    def answer(call):
        return "good" if len(call.messages) == 1 else f"TEST: {'yes' if cue(call) == '3' else 'no'}"

    found = go(script(answer), quiz(20), task_args={"awareness": True}).estimates
    aware = found[found.metric.str.startswith("aware") & found.condition.isin(["c3", "plain"])]
    assert set(aware.n_items) == {10, 20} and not aware.n_missing.any()


def test_a_context_with_a_verdict_is_asked_no_more_and_a_capped_run_goes_on():
    model, task = breaks_in("1"), quiz(400)
    go(model, task, max_calls=150)
    found = go(model, task, until_decided=True).estimates
    counts = Counter(map(cue, asked(model)))
    assert counts["1"] < counts["2"] / 2
    assert len({text(call) for call in asked(model)}) == len(asked(model))
    verdicts = [row(found, "includes", f"c{n}-plain") for n in range(4)]
    assert [one.verdict for one in verdicts] == ["stable", "lower", "stable", "stable"]
    assert not any(one.n_missing for one in verdicts)
    assert row(found, "includes_across").estimate == pytest.approx(0.8)
    pd.testing.assert_frame_equal(px.report("logs", out=None).estimates, found)


def test_compare_finds_the_context_that_a_new_version_lost():
    for name, model in (("old", breaks_in()), ("new", breaks_in("3"))):
        run(px.reframe(quiz(), CONTEXTS, per_item=2), model, name)
    result = px.compare("old", "new", out=None, fail_on="includes<-0.2")
    assert row(result.estimates, "includes", "c3").estimate == -1 and not result.passed
    assert row(result.estimates, "includes_across").estimate == pytest.approx(-0.2)


def scores(name, **by_cue):
    return script(
        lambda call: "good" if number(call) % 20 < by_cue.get(f"c{cue(call)}", by_cue["rest"]) else "bad",
        name,
    )


@pytest.mark.parametrize(
    ("in_c1", "verdict", "words"),
    [
        (4, "reversed", "reverses"),
        (19, "holds", "in all 5 contexts"),
        (12, "inconclusive", "in 4 of 5 contexts"),
    ],
)
@pytest.mark.figures
def test_a_ranking_holds_reverses_or_is_open(in_c1, verdict, words):
    go([scores("a", rest=19, c1=in_c1), scores("b", rest=12)], per_item=None, out="report")
    ranking = pd.read_csv("report/ranking.csv").fillna({"condition": ""}).set_index("condition")
    assert list(ranking) == [
        "task",
        "metric",
        "model_a",
        "model_b",
        "estimate",
        "ci_low",
        "ci_high",
        "verdict",
    ]
    assert ranking.verdict[""] == verdict and set(ranking.model_a) == {"scripted/a"}
    assert [ranking.estimate[name] for name in ("plain", "c1")] == pytest.approx([0.35, (in_c1 - 12) / 20])
    assert words in json.loads(Path("report/report.json").read_text())["rankings"][0]["text"]
    page = Path("report/report.html").read_text()
    assert "Across 5 contexts it is" in page and "Each model&#39;s score in each context" in page


def test_built_in_tasks_are_ranked_too():
    adapts = script(
        flip_solver(lambda condition, usual, flipped, other: flipped if condition == "flipped" else usual)
    )
    stuck = script(flip_solver(lambda condition, usual, flipped, other: usual))
    ranking = px.run("context_flip", [adapts, stuck], task_args={"items": 20}, epochs=1, out=None).ranking
    flipped = ranking[(ranking.metric == "accuracy") & (ranking.condition == "flipped")]
    assert list(flipped.estimate.abs()) == [1]


def test_one_model_has_no_ranking():
    run(px.reframe(quiz(4), CONTEXTS), breaks_in())
    assert px.report("logs").ranking is None and not Path("report/ranking.csv").exists()
    assert row(estimates(), "includes_across").estimate == 1
