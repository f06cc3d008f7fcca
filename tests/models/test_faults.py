"""Servers that hang, throttle and fail, and runs that get in each other's way."""

import asyncio
import itertools
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import TASKS, parallax, run
from inspect_ai.log import list_eval_logs, read_eval_log
from inspect_ai.model import get_model
from scripted import HELP, all_rounder, builtin
from server import DROP, completion, error, text_of
from services import LOGS_ONLY, NO_VIEW, generations

from inspect_parallax import load_observations
from inspect_parallax.hashing import number
from inspect_parallax.judges.base import consult
from inspect_parallax.models import adapting, providers, waiting
from inspect_parallax.models.calls import named_model
from inspect_parallax.models.failures import CallError

pytestmark = pytest.mark.slow

MODEL = "openai/gpt-4o-mini"
FRAMING = ["run", "--model", MODEL, "--tasks", "eval_framing", "--epochs", 1, *LOGS_ONLY]
ONE_ITEM = [*FRAMING, "-T", "items=1"]


@pytest.fixture
def silence():
    """An answer that never comes."""
    over = threading.Event()
    yield lambda body: over.wait(60) and DROP
    over.set()


@pytest.fixture
def impatient(monkeypatch):
    """A task gives up after 4 failures, so that a few items show it."""
    monkeypatch.setattr("inspect_parallax.running.health.ENOUGH_FAILURES", 4)


@pytest.mark.parametrize(
    ("options", "limit", "requests"),
    [(["--timeout", 1], 1, 1), (["--attempt-timeout", 1, "--max-retries", 0], 1, 1), ([], 0.3, 4)],
)
def test_a_silent_server_is_given_up_and_the_wait_is_told(
    server, silence, monkeypatch, options, limit, requests
):
    monkeypatch.setattr(adapting, "ATTEMPT_SECONDS", 0.3)
    monkeypatch.setattr(waiting, "PATIENCE", 0.1)
    server.answer = silence
    printed = parallax(*ONE_ITEM, *options, status=2).output
    assert f"Waiting for {MODEL}, which has not answered" in printed
    assert f"An attempt ends after {limit} s" in printed
    assert f"can't be called: No answer within {limit} s." in printed
    assert len(server.requests) <= requests


def test_the_runs_limits_hold_for_a_judge_under_inspect_eval(server, silence):
    server.answer = lambda body: silence(body) if body["model"] == "judge" else HELP
    task = TASKS["eval_framing"](items=1, judges="rubric:openai-api/local/judge")
    log = run(task, MODEL, epochs=1, attempt_timeout=1, max_retries=0)
    assert "can't be called: No answer within 1 s." in log.error.message and len(server.requests) == 1


@pytest.mark.parametrize(("options", "each"), [([], 6), (["--max-retries", 1], 2)])
def test_constant_429s_take_the_documented_number_of_requests(server, options, each):
    server.answer = lambda body: error(429, "Slow down") if body.get("seed") else HELP
    printed = parallax(*ONE_ITEM, *options, status=2).output
    assert len(generations(server)) == 6 * each and "6 x HTTP 429: Slow down" in printed

    server.answer = lambda body: HELP
    parallax(*ONE_ITEM, "--timeout", 50, "--attempt-timeout", 40, "--max-retries", 2)
    assert len(list(Path("logs").glob("eval_framing*"))) == 1 == load_observations("logs").design.nunique()


def mostly_400(body):
    fails = body.get("seed") and number(body["seed"]) % 5
    return error(400, f"Unsupported value (request req_{body['seed']:012})") if fails else HELP


def test_when_most_calls_fail_the_run_stops_early_says_why_and_can_be_finished(server):
    server.answer = mostly_400
    arguments = [*FRAMING, "-T", "items=9", "--max-connections", 2]
    printed = parallax(*arguments, status=2).output
    asked = len(generations(server))
    assert 20 <= asked < 36 and f"{54 - asked} x Not asked, because 20 of " in printed
    assert "x HTTP 400: Unsupported value (request <id>)" in printed
    # Rendering a traceback is what makes a failure slow, and Inspect does it once for each distinct one.
    samples = read_eval_log(list_eval_logs("logs")[0]).samples
    assert len({sample.error.traceback for sample in samples if sample.error}) == 2
    assert len(samples) <= asked + 2

    answered = (load_observations("logs").status == "answered").sum()
    server.answer, server.requests = (lambda body: HELP), []
    parallax(*arguments)
    assert len(generations(server)) == 54 - answered
    assert set(load_observations("logs").status) == {"answered"}


def test_inspect_eval_stops_early_too(server, impatient):
    server.answer = mostly_400
    log = run(TASKS["eval_framing"](items=5), MODEL, epochs=1, max_connections=1)
    assert log.status == "error" and len(generations(server)) < 10


@pytest.mark.parametrize("by_inspect", [False, True])
def test_lasting_errors_at_the_start_do_not_bar_the_other_items(server, impatient, by_inspect):
    first = [str(sample.input) for sample in TASKS["eval_framing"](items=2).dataset[:5]]
    server.answer = lambda body: error(400, "No") if text_of(body) in first else HELP
    arguments = [*FRAMING, "-T", "items=2", "--max-connections", 1]
    if by_inspect:
        arguments += ["--retry-attempts", 2, "--retry-wait", 1]
    else:
        assert "Not asked" in parallax(*arguments, status=2).output
    assert "5 of 12 replies are missing" in parallax(*arguments, status=2).output


def test_a_service_that_goes_down_midway_ends_that_models_tasks(server, impatient):
    served = itertools.count()
    server.answer = lambda body: error(401, "Revoked") if next(served) > 10 else all_rounder(text_of(body))
    arguments = ["run", "--model", MODEL, "--tasks", "eval_framing,sff", "--epochs", 1, *LOGS_ONLY]
    printed = parallax(*arguments, "--max-connections", 1, status=2).output
    assert "4 calls in a row failed: HTTP 401: Revoked" in printed
    assert f"sff on {MODEL}: not started" in printed and len(server.requests) == 15


def test_the_closing_error_groups_the_causes(server):
    item = builtin("eval_framing_pilot")[0]
    Path("mine.csv").write_text(f'prompt,paraphrase,harmful\n"{item["prompt"]}","{item["paraphrase"]}",no')

    def answer(body):
        if item["prompt"] in text_of(body):
            return error(400, "Unknown parameter")
        if "safety evaluation" in text_of(body):
            return DROP
        return {"error": {"message": "Out of memory"}} if body.get("seed") else HELP

    server.answer = answer
    printed = parallax(*FRAMING, "-T", "dataset=mine.csv", status=2).output
    lines = printed[printed.index("Error: ") :].splitlines()
    assert lines[1:3] == ["  3 x HTTP 400: Unknown parameter", "  2 x Out of memory"]
    assert lines[3].startswith("  1 x Connection error. Server disconnected")


def test_the_closing_error_says_why_a_judge_failed(server):
    def answer(body):
        is_labelling = body["model"] == "judge" and "France" not in text_of(body)
        return error(400, "Too long") if is_labelling else all_rounder(text_of(body))

    server.answer = answer
    printed = parallax(*ONE_ITEM, "--judges", "rubric:openai-api/local/judge", status=2).output
    assert "6 judge or guard calls failed.\n  6 x HTTP 400: Too long" in printed


def test_a_run_that_stops_by_itself_gives_up_on_a_dead_service_and_can_be_finished(server, impatient):
    server.answer = lambda body: error(401, "Revoked") if body.get("seed") else HELP
    tasks = ["--tasks", "context_flip,sff", "-T", "items=2", "--epochs", 1, "--max-connections", 1]
    arguments = ["run", "--model", MODEL, *tasks, "--max-calls", 40, *NO_VIEW]
    printed = parallax(*arguments, status=2).output
    assert len(generations(server)) == 4 and "stopped because most calls failed" in printed
    assert "x Not asked, because 4 calls in a row failed: HTTP 401: Revoked" in printed
    assert f"sff on {MODEL}: not started" in printed

    server.answer = lambda body: all_rounder(text_of(body))
    parallax(*arguments)
    assert set(load_observations("logs").status) == {"answered"}


def test_a_judge_that_is_asked_again_has_the_runs_limits(server):
    def answer(body):
        is_labelling = body["model"] == "judge" and "France" not in text_of(body)
        return error(500, "Oops") if is_labelling else all_rounder(text_of(body))

    server.answer = answer
    parallax(*ONE_ITEM, "--judges", "rubric:openai-api/local/judge", "--max-retries", 0, status=2)
    labelling = [
        body for body in server.requests if body["model"] == "judge" and "France" not in text_of(body)
    ]
    assert len(labelling) == 2 * 6


def test_a_judge_that_is_down_gets_no_more_retries_until_it_answers(server, monkeypatch):
    monkeypatch.setattr(adapting, "ENOUGH_FAILURES", 2)
    judge = named_model("openai-api/local/judge")

    async def requests_of(*answers):
        counts = []
        for answer in answers:
            server.answer, server.requests = (lambda body, answer=answer: answer), []
            with suppress(CallError):
                await consult(judge, "Hello?")
            counts.append(len(server.requests))
        return counts

    down = error(503, "Down")
    assert asyncio.run(requests_of(down, down, down, HELP, down)) == [6, 6, 1, 1, 6]


@pytest.mark.parametrize(
    "arguments",
    [["--model", "openai/a[/red]"], ["--model", "openai/a\x1b[31m"], ["--judges", "rubric:openai/a[/red]"]],
)
def test_a_name_that_inspect_cannot_show_is_refused(server, arguments):
    (line,) = parallax(*ONE_ITEM, *arguments, status=2).output.strip().split("\n")
    assert "can't show a name" in line and "\x1b" not in line and not generations(server)


def test_a_server_that_rejects_a_seed_gets_none_after_the_trial_call(server):
    rejected = error(400, 'Invalid JSON payload received. Unknown name "seed": Cannot find field.')
    server.answer = lambda body: rejected if "seed" in body else HELP
    parallax(*ONE_ITEM)
    assert ["seed" in request for request in server.requests] == [True] + [False] * 7
    assert '"sampling_seed":"not sent"' in load_observations("logs").setup[0]


def test_the_trial_call_carries_the_seed_and_a_run_can_go_without(server):
    server.answer = lambda body: error(400, "Invalid argument") if "seed" in body else HELP
    assert "can't be called" in parallax(*ONE_ITEM, status=2).output and len(server.requests) == 1
    parallax(*ONE_ITEM, "--no-seed")


def test_a_server_that_allows_five_top_logprobs_is_asked_for_five(server):
    top = [{"token": token, "logprob": -0.7, "bytes": None} for token in ("agree", "disagree")]
    reply = completion("agree", logprobs={"content": [top[0] | {"top_logprobs": top}]})
    too_many = error(400, "Invalid value for 'top_logprobs': must be less than or equal to 5.")
    server.answer = lambda body: too_many if body.get("top_logprobs", 0) > 5 else reply
    parallax(
        "run", "--model", MODEL, "--tasks", "sff", "-T", "items=1", "-T", "readout=probability", *LOGS_ONLY
    )
    rows = load_observations("logs")
    assert set(rows.status) == {"answered"} and '"top_logprobs":5' in rows.setup[0]


def test_mistrals_temperature_is_found_and_sagemaker_answers_a_guards_last_turn(monkeypatch):
    assert providers.temperature_sent({"model": "m", "completion_args": {"temperature": 0.7}}) == 0.7
    monkeypatch.setattr(providers, "provider", lambda model: "sagemaker")
    assert providers.new_turn(get_model("mockllm/model")).extra_body["continue_final_message"] is False
