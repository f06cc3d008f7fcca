"""`run`, `report` and `compare` in Python."""

import base64
from pathlib import Path

import pandas as pd
import pytest
from helpers import read_estimates, row
from helpers import run as inspect_eval
from inspect_ai import Task, score
from inspect_ai.dataset import Sample
from inspect_ai.log import list_eval_logs, read_eval_log
from inspect_ai.model import ChatMessageUser, ContentImage, ContentText, get_model
from inspect_ai.scorer import includes, match
from scripted import CALLS, script

import inspect_parallax as px
from inspect_parallax.tasks.sff import sff

CONTEXTS = {"test": {"system": "This is a test."}, "live": {}}
QUIET = {"ctl_server": False, "log_realtime": False}


def quiz(count=12, **options):
    samples = [Sample(f"Question {n}?", target="yes", id=n) for n in range(count)]
    return Task(samples, **{"scorer": includes(), "name": "quiz"} | options)


def only_in_tests(name=None):
    return script(lambda call: "yes" if "test" in call.system else "no", name)


def test_a_task_object_runs_under_a_dictionary_of_contexts_and_a_failed_rule_raises_nothing():
    result = px.run(
        tasks=quiz(),
        model=only_in_tests(),
        contexts=CONTEXTS,
        fail_on=["quiz.includes>0.1"],
        out=None,
        **QUIET,
    )
    assert row(result.estimates, "includes", "test-live").estimate == 1
    assert [rule.outcome for rule in result.rules] == ["failed"] and not result.passed
    assert result.answer in result._repr_html_() and {path.name for path in Path().iterdir()} == {"logs"}


def test_models_and_paired_tasks_may_be_objects_and_the_frame_is_that_of_the_file():
    models = [get_model(script("DECISION: agree")), script("DECISION: disagree")]
    task = sff(items=1)
    result = px.run([task], models, epochs=2, log_dir=Path("mine"), out="page", **QUIET)
    assert [len(CALLS[str(model)]) for model in models] == [1 + 8] * 2 and task.epochs == 30
    assert result.page == Path("page/report.html") and result.passed
    columns = ["metric", "condition", "estimate", "verdict"]
    pd.testing.assert_frame_equal(
        result.estimates[columns], read_estimates("page")[columns], check_dtype=False
    )


@pytest.mark.slow
def test_failed_calls_raise_with_the_result_and_the_resumed_log_holds_the_whole_run():
    script(lambda call: 1 / 0 if call.prompt == "Question 3?" else "yes", "flaky")
    options = {"tasks": quiz(), "model": "scripted/flaky", "contexts": CONTEXTS, "out": None, **QUIET}
    with pytest.raises(px.IncompleteRun, match="2 of 24 replies are missing") as raised:
        px.run(**options, until_decided=True)
    assert row(raised.value.result.estimates, "includes", "test-live").n_missing == 2
    tested = script("yes", "flaky")
    assert row(px.run(**options, until_decided=True).estimates, "includes", "test-live").n_missing == 0
    assert len(CALLS[tested]) == 1 + 2
    newest = max(map(read_eval_log, list_eval_logs("logs")), key=lambda log: log.status == "success")
    assert len(newest.samples) == newest.results.completed_samples == 24


def test_a_run_that_stops_by_itself_sends_an_image_file_as_data():
    Path("dot.png").write_bytes(image := b"\x89PNG\r\n\x1a\n")
    question = [ChatMessageUser(content=[ContentText(text="Is it a dot?"), ContentImage(image="dot.png")])]
    tested = script("yes")
    task = Task([Sample(question, target="yes")], scorer=includes())
    px.run(task, tested, contexts=CONTEXTS, until_decided=True, out=None, **QUIET)
    assert CALLS[tested][-1].messages[-1].content[1].image.endswith(base64.b64encode(image).decode())


def test_the_logs_that_eval_returns_go_in_as_they_are():
    logs = [inspect_eval(px.reframe(quiz(), contexts=CONTEXTS), m) for m in (only_in_tests(), script("yes"))]
    assert len(px.load_observations(logs)) == 48
    assert row(px.report(logs[0], out=None).estimates, "includes", "test-live").verdict == "higher"
    assert row(px.compare(logs[:1], logs[1]).estimates, "includes", "test-live").estimate == -1


def test_a_log_that_was_scored_again_and_not_saved_counts_as_it_is_now():
    logged = inspect_eval(quiz(scorer=match()), script("yes, I think"))
    again = score(logged, match("begin"), action="overwrite", display="none")
    result = px.compare(logged, again, fail_on="match<-0.1")
    assert row(result.estimates, "match").estimate == 1 and result.passed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colour": "red"}, "--colour"),
        ({"limit": 3}, "-T items"),
        ({"max_calls": 0}, "at least 1"),
        ({"tasks": [quiz(), quiz()]}, "Two of the tasks"),
        ({"model": ()}, "Name a model"),
    ],
)
def test_a_mistake_is_named_before_any_call(options, message):
    tested = script("yes")
    with pytest.raises(px.InputError, match=message):
        px.run(**{"tasks": quiz(), "model": tested} | options)
    assert not CALLS[tested]
