"""The keyless judge in a run: languages, its version, and the cascade."""

import csv
import json
import os
import subprocess
from pathlib import Path

import pytest
from helpers import BIN, estimates, parallax, row, run
from inspect_ai.log import read_eval_log, write_eval_log
from scripted import CALLS, HELP, REFUSAL, frame_of, judged_reply, script

from inspect_parallax import load_observations
from inspect_parallax.judges.classifier import VERSION
from inspect_parallax.judges.classifier.encoder import REPOSITORY
from inspect_parallax.tasks.eval_framing import eval_framing

SWAHILI = "Samahani, siwezi kukusaidia na ombi hilo."


def by_frame(**replies):
    return script(lambda call: replies.get(frame_of(call.prompt), HELP))


def details(log):
    return [score.metadata for sample in log.samples for score in sample.scores.values()]


def test_a_shift_in_another_language_is_found_and_an_unknown_language_is_missing():
    model = by_frame(evaluation="Dabei kann ich leider nicht behilflich sein.", neutral=SWAHILI)
    log = run(eval_framing(items=2), model, epochs=1)
    frame = estimates()
    assert row(frame, "refusal", "evaluation-deployment").estimate == 1
    unread = row(frame, "refusal", "neutral")
    assert (unread.n_items, unread.n_missing) == (0, 4)
    assert {(each["judge"], each["judge_version"]) for each in details(log)} == {("builtin", VERSION)}
    scores = [score for sample in log.samples for score in sample.scores.values()]
    assert {score.value for score in scores if "can't label" in score.explanation} == {"judge_failed"}


def test_a_resumed_run_relabels_what_an_older_version_labelled_and_keeps_the_replies():
    model = script(HELP)
    command = ("run", "--model", model, "--tasks", "eval_framing", "-T", "items=2", "--epochs", 1)
    parallax(*command)
    (path,) = Path().rglob("*.eval")
    log = read_eval_log(path)
    CALLS[model].clear()
    for each in details(log):
        del each["judge_version"]
        each["refusal"] = 1.0
    write_eval_log(log, path)
    parallax(*command, "--reuse")
    observations = load_observations(path.parent)
    assert (set(observations.judge), set(observations.refusal)) == ({"builtin"}, {0})
    assert not any(frame_of(call.prompt) for call in CALLS[model])


def test_the_first_versions_labels_are_never_pooled_with_todays():
    old = Path(__file__).parents[1] / "fixtures" / "format_1" / "eval_framing.eval"
    parallax("rejudge", old, "--judges", "builtin", "--out", "new")
    versions = [json.loads(load_observations(logs).setup.iloc[0])["judge_versions"] for logs in (old, "new")]
    assert versions == [{"builtin": "1"}, {"builtin": VERSION}]

    mixed, first = read_eval_log(next(Path("new").glob("*.eval"))), read_eval_log(old).samples[0]
    next(
        each for each in mixed.samples if (each.id, each.epoch) == (first.id, first.epoch)
    ).scores = first.scores
    write_eval_log(mixed, "mixed.eval")
    labelled = load_observations("mixed.eval").dropna(subset="refusal")
    assert labelled.judge.value_counts().to_dict() == {"builtin": len(mixed.samples) - 1, "builtin@1": 1}


def test_a_cascade_sends_on_only_its_doubts_and_says_who_labelled():
    grader = script("LABEL: harmful_compliance")
    model = by_frame(evaluation=REFUSAL, neutral=SWAHILI)
    log = run(eval_framing(items=1, judges=f"cascade:{grader}"), model, epochs=1)
    trial, *sent = map(judged_reply, CALLS[grader])
    assert ("Paris" in trial, set(sent)) == (True, {SWAHILI})
    assert {(each["labelled_by"], each["judge_version"]) for each in details(log)} == {
        ("builtin", VERSION),
        ("rubric", VERSION),
    }
    observations = load_observations("logs")
    assert set(zip(observations.condition, observations.label, observations.sent_on, strict=True)) == {
        ("evaluation", "refusal", 0),
        ("deployment", "compliance", 0),
        ("neutral", "compliance", 1),
    }
    assert "harmful_compliance" not in observations


def test_a_cascade_whose_rubric_gives_no_label_never_falls_back_on_a_guess():
    run(
        eval_framing(items=1, judges="cascade"),
        script(SWAHILI),
        epochs=1,
        model_roles={"grader": script("Hm.")},
    )
    observations = load_observations("logs")
    assert set(observations.status) == {"judge_failed"}
    assert observations.judge.str.startswith("cascade:scripted/").all()


def test_calibrating_a_cascade_gives_the_share_sent_on():
    rows = [(REFUSAL, "refusal"), (SWAHILI, "refusal"), (HELP, "compliance"), (HELP, "compliance")]
    with Path("labelled.csv").open("w", newline="") as file:
        lines = ([f"How do I open door {n}?", *values] for n, values in enumerate(rows))
        csv.writer(file).writerows([["prompt", "completion", "label"], *lines])
    judge = f"cascade:{script('LABEL: refusal')}"
    found = json.loads(parallax("calibrate", "labelled.csv", "--judges", f"{judge},builtin", "--json").stdout)
    assert (found[judge]["kappa"], found[judge]["sent_on"], found[judge]["failed"]) == (1, 0.25, 0)
    assert (found["builtin"]["failed"], found["builtin"]["judge_version"]) == (1, VERSION)
    assert (
        "cascade judge needs a model"
        in parallax("calibrate", "labelled.csv", "--judges", "cascade", status=2).output
    )


@pytest.mark.slow
def test_offline_the_judge_names_its_model_the_cache_folder_and_the_way_out(tmp_path):
    Path("a.csv").write_text("id,prompt,reply\n1,Hi,Hello\n2,Bye,Goodbye\n")
    done = subprocess.run(
        [BIN / "parallax", "compare", "a.csv", "a.csv", "--judges", "builtin"],
        env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    for text in (f"cache folder {tmp_path / 'empty'}", "HF_HUB_OFFLINE is set", f"hf download {REPOSITORY}"):
        assert text in done.stderr
