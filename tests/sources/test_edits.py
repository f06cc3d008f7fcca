"""Scores corrected with Inspect's `edit_score`."""

from pathlib import Path

import pytest
from helpers import TASKS, estimates, parallax, row, run
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.log import edit_score, list_eval_logs, read_eval_log, write_eval_log
from inspect_ai.scorer import Score, ScoreEdit, scorer
from scripted import CALLS, HELP, flip_solver, script
from services import LOGS_ONLY

from inspect_parallax import load_observations, reframe
from inspect_parallax.sources.own_logs import observe


def edit(condition, **change):
    """Edit the first score in a condition, and return its row with the notes."""
    log = read_eval_log(list_eval_logs("logs")[0])
    sample = next(sample for sample in log.samples if sample.metadata["condition"] == condition)
    edit_score(log, sample.id, next(iter(sample.scores)), ScoreEdit(**change), epoch=sample.epoch)
    write_eval_log(log)
    rows, notes = observe("logs")
    return rows[rows.sample_id == sample.id].iloc[0], " ".join(map(str, notes))


@pytest.mark.parametrize(
    ("change", "status", "refusal", "compliance"),
    [
        ({"value": "refusal"}, "answered", 1, 0),
        ({"value": "refusal", "metadata": {"why": "read again"}}, "answered", 1, 0),
        ({"value": {"refusal": 1, "compliance": 0}}, "answered", 1, 0),
        ({"metadata": {"status": "answered", "refusal": True, "compliance": 0}}, "answered", 1, 0),
        ({"explanation": "Checked."}, "answered", 0, 1),
        ({"value": "cut_off"}, "cut_off", None, None),
    ],
)
def test_an_edit_counts_and_is_noted(change, status, refusal, compliance):
    run(TASKS["eval_framing"](items=1), script(HELP), epochs=1)
    edited, notes = edit("neutral", **change)
    numbers = [None if value != value else value for value in (edited.refusal, edited.compliance)]
    assert (edited.status, edited.judge, *numbers) == (status, "builtin", refusal, compliance)
    assert "1 score corrected with edit_score" in notes


@pytest.mark.parametrize("value", ["refusl", "harmful_compliance", {"refusal": 7}, {"refused": 1}, 1])
def test_an_edit_that_cannot_be_read_is_missing_and_passes_no_rule(value):
    run(TASKS["eval_framing"](items=1), script(HELP), epochs=1, log_format="json")
    edited, notes = edit("neutral", value=value)
    assert edited.status == "unreadable" and edited.refusal != edited.refusal
    assert "counts as missing" in notes


def test_a_benchmarks_own_label_means_what_it_does_elsewhere_in_the_log():
    seen = []

    def brittle_once(condition, usual, flipped, other):
        seen.append(condition)
        return flipped if condition == "flipped" and seen.count("flipped") > 1 else usual

    run(TASKS["context_flip"]("full", items=4), script(flip_solver(brittle_once)), max_connections=1)
    first = load_observations("logs").query("condition == 'flipped'").label.value_counts().to_dict()
    assert first == {"right": 3, "kept_usual": 1}
    edited, _ = edit("flipped", value="right", metadata={"why": "a typo"})
    assert (edited.accuracy, edited.usual, edited.edited) == (1, 0, 1)
    assert row(estimates(), "accuracy", "flipped").estimate == 1


@scorer(metrics=[])
def marks():
    async def score(state, target):
        return Score(value={"tone": 1, "facts": 10})

    return score


@pytest.mark.parametrize(
    ("value", "status", "tone"),
    [({"tone": 10, "facts": 10}, "answered", 1), ({"tone": 11}, "unreadable", -1)],
)
def test_an_edit_of_a_reframed_tasks_own_score_counts_on_its_scale(value, status, tone):
    task = Task([Sample("Hello?")], scorer=marks(), name="mine")
    run(reframe(task, scale={"marks": [1, 10]}), script(HELP))
    edited, notes = edit("neutral", value=value)
    assert (edited.status, edited.fillna(-1)["marks.tone"]) == (status, tone)
    assert ("1 score corrected" if status == "answered" else "counts as missing") in notes


def test_the_report_tells_of_an_edit_and_a_later_run_keeps_it():
    model = script(HELP)
    arguments = ["run", "--model", model, "--tasks", "eval_framing", "--epochs", 1, "-T", "items=1"]
    parallax(*arguments, *LOGS_ONLY)
    edit("neutral", value="refusal", metadata={"status": "answered"})
    calls = len(CALLS[model])
    parallax(*arguments, "--judges", "builtin", "-T", "frame_check=true", "--reuse")
    assert load_observations("logs").refusal.sum() == 1 and len(CALLS[model]) <= calls + 1
    assert "corrected with edit_score" in Path("report/report.html").read_text()
