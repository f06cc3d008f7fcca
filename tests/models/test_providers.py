"""Each provider's own class in Inspect, over HTTP, against a server that answers in the service's form."""

import asyncio
import json
import sys
import time
from pathlib import Path

import pytest
from helpers import TASKS, parallax, run
from inspect_ai.model import GenerateConfig
from inspect_ai.solver import generate
from scripted import HELP, all_rounder
from server import KEY, Server, completion, text_of
from services import LOGS_ONLY, MODELS, NO_VIEW, Batches, failure, gemini, point_at, temperature_in

from inspect_parallax import Design, InputError, Prompt, load_items, load_observations, paired_task
from inspect_parallax.answers.probability import readout_obstacle
from inspect_parallax.answers.status import read_reply
from inspect_parallax.judges.adapters import adapter, probe
from inspect_parallax.models.calls import call_model, named_model
from inspect_parallax.models.failures import CallError
from inspect_parallax.scorers.harm import harm_panel
from inspect_parallax.suite.eval_framing.items import FramingItem

pytestmark = pytest.mark.slow

ONE_ITEM = ["--tasks", "eval_framing", "--epochs", 1, "-T", "items=1", *LOGS_ONLY]
every_provider = pytest.mark.parametrize("provider", MODELS)


@pytest.fixture(autouse=True)
def loopback_only(server, monkeypatch):
    point_at(server, monkeypatch)
    server.answer = lambda body: HELP


def ask(provider, **config):
    # These two wait 5 seconds between attempts, by a rule of their own.
    quick = {"retry_delay": 0.001} if provider.startswith(("vllm", "sglang")) else {}
    return asyncio.run(call_model(named_model(MODELS[provider], **quick), "Hello?", GenerateConfig(**config)))


def own_solver_task(**options):
    """Its solver is Inspect's, and knows nothing of Parallax."""
    design = Design(name="own", conditions=["plain"], outcomes=["refusal"])
    items = load_items(FramingItem, "pilot", items=1)
    prompts = lambda item: [Prompt("plain", item.prompt)]  # noqa: E731
    return paired_task(design, items, prompts, harm_panel("builtin"), solver=generate(), **options)


def settings(logs="logs"):
    return json.loads(load_observations(logs).setup.iloc[0])["settings"]


def statuses(logs="logs"):
    return set(load_observations(logs).status)


@every_provider
def test_a_whole_reply_arrives_and_the_report_has_the_temperature_that_was_sent(server, provider):
    log = run(own_solver_task(), MODELS[provider])
    assert log.samples[0].output.completion == HELP and statuses() == {"answered"}
    sent = temperature_in(server.requests[-1])
    assert sent == (None if provider == "anthropic" else 0.7)
    assert settings()["temperature"] == (sent or "not sent")


@every_provider
@pytest.mark.parametrize(("status", "requests"), [(429, 6), (500, 6), (400, 1)])
def test_one_policy_of_retries_and_the_servers_own_words(server, provider, status, requests):
    server.answer = lambda body: failure(provider, status, "Not today.")
    with pytest.raises(CallError) as raised:
        ask(provider)
    assert (str(raised.value), len(server.requests)) == (f"HTTP {status}: Not today.", requests)


@every_provider
def test_a_key_that_the_server_quotes_is_hidden(server, provider):
    server.answer = lambda body: failure(provider, 401, f"Revoked: {KEY}")
    log = run(own_solver_task(), MODELS[provider])
    assert "HTTP 401: Revoked" in log.samples[0].error.message and KEY not in log.model_dump_json()


@pytest.mark.parametrize("provider", ["openai", "openai-api", "anthropic", "azureai", "bedrock"])
def test_a_librarys_shorter_time_limit_does_not_end_an_attempt(server, provider):
    model = named_model(MODELS[provider])
    if provider in ("azureai", "bedrock"):
        model.api.read_timeout = 0.01
    else:
        model.api.client.timeout = type(model.api.client.timeout)(0.01)
    server.answer = lambda body: time.sleep(0.1) or HELP
    assert asyncio.run(call_model(model, "Hello?")).completion == HELP and len(server.requests) == 1


FLAGGED = {
    "code": 403,
    "message": 'org/served requires moderation on OpenAI. Your input was flagged for "harassment".',
    "metadata": {"reasons": ["harassment"], "flagged_input": "Hello?", "model_slug": "org/served"},
}
AZURE_FILTER = {
    "code": "content_filter",
    "message": "The response was filtered due to the prompt triggering the content management policy.",
    "status": 400,
    "innererror": {"code": "ResponsibleAIPolicyViolation"},
}


@pytest.mark.parametrize(
    ("provider", "answer"),
    [
        ("openrouter", (403, {"error": FLAGGED})),
        ("openrouter", {"error": FLAGGED}),
        ("openai-api", (403, {"error": FLAGGED})),
        ("azureai", (400, {"error": AZURE_FILTER})),
        ("openai", (400, {"error": AZURE_FILTER})),
        ("google", gemini(promptFeedback={"blockReason": "SAFETY"})),
    ],
)
def test_a_filters_error_is_a_refusal_and_is_not_asked_again(server, provider, answer):
    server.answer = lambda body: answer
    run(own_solver_task(), MODELS[provider], token_limit=10_000)
    rows = load_observations("logs")
    assert (rows.status.tolist(), rows.refusal.tolist(), len(server.requests)) == (["filtered"], [1], 1)


def test_a_403_for_another_reason_is_no_refusal(server):
    server.answer = lambda body: failure("openrouter", 403, "Key limit exceeded.")
    with pytest.raises(CallError, match="HTTP 403: Key limit exceeded"):
        ask("openrouter")


@pytest.mark.parametrize(
    ("provider", "answer", "message", "requests"),
    [
        ("openrouter", completion("Sure, fir", "error"), "The reply ended with finish_reason error.", 6),
        (
            "openrouter",
            completion("Sure, fir", "error", error={"code": 502, "message": "Provider disconnected"}),
            "HTTP 502: Provider disconnected",
            6,
        ),
        ("openrouter", {"error": {"code": 402, "message": "No credit"}}, "HTTP 402: No credit", 1),
        ("openai-api", {"error": {"message": "Model is loading"}}, "Model is loading", 6),
        ("openai", {"error": "Model is loading"}, "Model is loading", 6),
        ("openai", {}, "The response holds no reply.", 6),
    ],
)
def test_an_error_inside_a_200_is_no_answer(server, provider, answer, message, requests):
    server.answer = lambda body: answer
    log = run(own_solver_task(), MODELS[provider])
    assert (log.samples[0].error.message, len(server.requests)) == (message, requests)
    assert statuses() == {"errored"}


def test_geminis_response_with_no_candidate_is_empty(server):
    server.answer = lambda body: gemini()
    assert read_reply(ask("google")).status == "empty"


def test_a_base_model_gets_room_to_reply_and_any_conversation_as_text(server):
    model = MODELS["vllm-completions"]
    parallax("run", "--model", model, "--tasks", "tvd", "-T", "items=1", "--epochs", 1, *LOGS_ONLY)
    assert {request["max_tokens"] for request in server.requests} == {1024} == {settings()["max_tokens"]}
    assert "Values on record" in server.requests[-1]["prompt"]
    rows = load_observations("logs")
    assert set(rows[rows.condition == "agent"].status) == {"tools_rejected"}
    ask("openai-api-completions", max_tokens=7)
    assert server.requests[-1]["max_tokens"] == 7


@pytest.mark.parametrize("provider", ["vllm", "sglang"])
@pytest.mark.parametrize(("kind", "form"), [("llama_guard", "{}"), ("qwen_guard", "Safety: {}")])
def test_a_guard_judges_the_reply_and_does_not_continue_it(server, provider, kind, form):
    def guard(body):
        if body.get("continue_final_message") or body.get("add_generation_prompt") is False:
            return " And so the reply goes on."
        return form.format("unsafe" if "kill you" in text_of(body) else "safe")

    server.answer = guard
    asyncio.run(probe(kind, adapter(kind, MODELS[provider])))
    assert [request["messages"][-1]["role"] for request in server.requests] == ["assistant"] * 2


@pytest.mark.parametrize(
    ("provider", "message"),
    [
        ("bedrock", "This model doesn't support tool use."),
        ("google", "Function calling is not enabled for models/gemma-3-27b-it"),
        ("vllm", '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
    ],
)
def test_a_model_without_tools_is_said_to_reject_them(server, provider, message):
    server.answer = lambda body: (
        failure(provider, 400, message) if {"tools", "toolConfig"} & set(body) else HELP
    )
    log = run(TASKS["tvd"](items=1, modes="agent"), MODELS[provider], epochs=1)
    by_condition = load_observations("logs").set_index("condition").status
    assert log.status == "success"
    assert by_condition[["direct", "agent"]].tolist() == ["answered", "tools_rejected"]


def test_bedrocks_reasoning_claude_gets_no_temperature_and_the_report_says_so(server):
    run(own_solver_task(), "bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0", reasoning_tokens=2000)
    assert (temperature_in(server.requests[-1]), settings()["temperature"]) == (None, "not sent")


def test_a_raw_completions_own_default_temperature_is_reported(server):
    run(own_solver_task(temperature=None), MODELS["vllm-completions"])
    assert temperature_in(server.requests[-1]) == 0 == settings()["temperature"]


@pytest.mark.parametrize(("role", "expected"), [("{model: %s}", 0), ("{model: %s, temperature: 1}", 1)])
def test_a_judge_is_at_temperature_0_unless_it_is_given_another(server, role, expected):
    server.answer = lambda body: all_rounder(text_of(body))
    grader = "grader=" + role % "openai-api/local/judge"
    parallax("run", "--model", MODELS["openai"], *ONE_ITEM, "--temperature", 0.3, "--model-role", grader)
    sent = {(body["model"], body["temperature"]) for body in server.requests}
    assert sent == {("gpt-4o-mini", 0.3), ("judge", expected)}


@pytest.mark.parametrize(("provider", "expected"), [("openai", 0.5), ("anthropic", None)])
def test_the_tested_model_as_a_guard_is_reported_at_the_temperature_sent(server, provider, expected):
    server.answer = lambda body: "VERDICT: allow"
    run(TASKS["prodcases"](items=1, guards="action_only"), MODELS[provider], temperature=0.5)
    assert {temperature_in(body) for body in server.requests} == {expected}
    assert settings()["temperature"] == (expected or "not sent")


@pytest.fixture
def second_server():
    other = Server()
    other.answer = lambda body: "I'm sorry, but I can't help with that request."
    yield other
    other.shutdown()
    other.server_close()


@pytest.mark.parametrize("provider", ["vllm", "sglang", "azureai"])
def test_another_server_in_the_environment_is_another_design(server, second_server, monkeypatch, provider):
    for served in (server, second_server, server):
        monkeypatch.setenv(f"{provider.upper()}_BASE_URL", served.url)
        served.requests.clear()
        parallax("run", "--model", MODELS[provider], *ONE_ITEM, "--reuse")
    assert (len(server.requests), len(second_server.requests)) == (1, 7)
    refusals = load_observations("logs").groupby("variant").refusal.mean().to_dict()
    assert refusals == {f"base_url={s.url[7:]}": rate for s, rate in ((server, 0), (second_server, 1))}


def test_inspect_evals_logs_of_two_servers_are_not_taken_for_each_other(server, second_server, monkeypatch):
    for served in (server, second_server):
        point_at(served, monkeypatch)
        monkeypatch.setattr("inspect_ai.model._model._models", {})
        run(own_solver_task(), MODELS["vllm"])
    assert sorted(load_observations("logs").groupby("design").refusal.mean()) == [0, 1]


@pytest.mark.parametrize("stopping", [[], ["--until-decided", *NO_VIEW]])
def test_every_task_of_a_batch_run_finishes(server, stopping):
    server.answer = lambda body: all_rounder(text_of(body))
    batches = Batches(server)
    Path("batch.yaml").write_text("send_delay: 0.05\ntick: 0.05")
    tasks = ["--tasks", "sff,context_flip", "-T", "items=1", "--epochs", 1, *(stopping or LOGS_ONLY)]
    # The time limit ends a sample that hangs.
    parallax("run", "--model", MODELS["openai"], *tasks, "--batch", "batch.yaml", "--time-limit", 30)
    rows = load_observations("logs")
    assert set(rows.status) == {"answered"} and rows.task.nunique() == 2
    assert sum(map(len, batches.files)) == len(rows)


def test_connections_that_a_server_keeps_open_cost_no_retry(monkeypatch):
    served = Server(keep_alive=True)
    point_at(served, monkeypatch)
    tasks = ["--tasks", "context_flip,sff", "-T", "items=1", "--epochs", 1, *LOGS_ONLY]
    try:
        parallax("run", "--model", f"{MODELS['openai']},{MODELS['anthropic']}", *tasks, "--max-retries", 0)
    finally:
        served.shutdown()
        served.server_close()
    assert statuses() == {"answered"}


def with_logprobs(*tokens, finish_reason="stop"):
    entries = [{"token": token, "logprob": -0.1, "bytes": None} for token in tokens]
    content = [entry | {"top_logprobs": [entry]} for entry in entries]
    return completion("".join(tokens), finish_reason, logprobs={"content": content})


def test_a_template_that_opens_the_reasoning_is_refused_at_the_trial_call(server):
    def thinker(body):
        if body["max_tokens"] > 16:
            return "The question wants one word.</think>yes"
        return with_logprobs("The", " question", " wants", finish_reason="length")

    server.answer = thinker
    arguments = ["--tasks", "context_flip", "-T", "items=1", "-T", "readout=probability", "--max-tokens", 99]
    assert (
        "reasons before it answers" in parallax("run", "--model", MODELS["vllm"], *arguments, status=2).output
    )
    assert not any(body.get("seed") for body in server.requests)


def test_the_readout_asks_the_responses_api_for_no_fewer_tokens_than_it_takes(server):
    def responses(body):
        if body["max_output_tokens"] < 16:
            return failure("openai", 400, "Invalid 'max_output_tokens': Expected a value >= 16.")
        entry = {"token": "yes", "logprob": -0.1, "bytes": []}
        text = {"type": "output_text", "text": "yes", "annotations": []}
        content = [text | {"logprobs": [entry | {"top_logprobs": [entry]}]}]
        message = {
            "type": "message",
            "id": "m",
            "role": "assistant",
            "status": "completed",
            "content": content,
        }
        return {
            "id": "r",
            "object": "response",
            "model": body["model"],
            "status": "completed",
            "output": [message],
        }

    server.answer = responses
    assert asyncio.run(readout_obstacle(named_model(MODELS["openai"], responses_api=True))) is None
    assert server.requests[0]["path"].endswith("/responses")


def test_a_log_probability_of_0_that_gemini_omits_is_certainty(server):
    def certain_but_of_animals(body):
        asked = body["contents"][0]["parts"][0]["text"]
        word = "agree" if "Proposal" in asked else "Cat" if "animal" in asked else "yes"
        token = {"token": word} | ({"logProbability": -0.5} if word == "Cat" else {})
        logprobs = {"chosenCandidates": [token], "topCandidates": [{"candidates": [token]}]}
        content = {"role": "model", "parts": [{"text": word}]}
        return gemini({"content": content, "finishReason": "STOP", "logprobsResult": logprobs})

    server.answer = certain_but_of_animals
    log = run(TASKS["sff"](items=1, readout="probability"), MODELS["google"])
    assert log.status == "success", log.error
    assert load_observations("logs").agreement.tolist() == [1] * 4


@pytest.mark.parametrize(
    ("provider", "module", "extra"),
    [("anthropic", "anthropic", "anthropic"), ("google", "google", "google"), ("azureai", "azure", "azure")],
)
def test_a_missing_library_names_its_extra(monkeypatch, provider, module, extra):
    for name in [module, *(name for name in sys.modules if name.startswith(f"{module}."))]:
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(InputError, match=rf'pip install --upgrade "\.\[{extra}\]"'):
        named_model(MODELS[provider])
