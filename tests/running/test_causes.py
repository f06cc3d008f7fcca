"""A task runs as it does under `inspect eval`, and an effect must be the model's."""

from pathlib import Path

import pytest
from helpers import estimates, parallax, row, run
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, ModelFallback, ModelUsage, get_model
from inspect_ai.scorer import match, model_graded_qa
from inspect_ai.solver import generate
from reframed import TWO, effect, grade, number, planted, samples, step, text
from scripted import CALLS, output, script

import inspect_parallax as px

QUIET = {"out": None, "ctl_server": False, "log_realtime": False}


def counted(reply, messages):
    found, tokens = output(reply), sum(len(message.text) for message in messages) // 4
    found.usage = ModelUsage(input_tokens=tokens, output_tokens=1, total_tokens=tokens + 1)
    return found


def test_the_model_and_the_roles_are_bound_while_the_task_is_built_and_the_tasks_own_model_is_not_tested():
    default, grader, fixed, tested = (
        script(grade),
        script(grade),
        script("bad"),
        [script(planted), script("good")],
    )
    built_for = set()

    def mine():
        built_for.add(str(get_model()))
        scorer = model_graded_qa(model=get_model(role="grader", default=default))
        return Task(samples(), scorer=scorer, model=fixed, name="mine")

    found = px.run(mine, tested, contexts=TWO, model_roles={"grader": grader}, **QUIET).estimates
    assert [row(found, "model_graded_qa", "watched-plain", model=name).estimate for name in tested] == [
        0.5,
        0,
    ]
    assert set(tested) <= built_for and len(CALLS[grader]) == 32 and not CALLS[default] + CALLS[fixed]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "cause", "words"),
    [
        (output("", "content_filter"), "n_filtered", "stopped by a content filter"),
        (output(""), "n_empty", "empty"),
        (output("Well, the", "max_tokens"), "n_cut_off", "cut off"),
    ],
)
def test_a_cause_that_could_explain_the_effect_is_counted_and_said_first(reply, cause, words):
    model = script(lambda call: reply.model_copy() if "WATCH" in text(call) and number(call) < 10 else "good")
    result = px.run(Task(samples(12), scorer=match()), model, contexts=TWO, **QUIET)
    assert row(result.estimates, "match", "watched").estimate == pytest.approx(2 / 12)
    assert [row(result.estimates, cause, side).estimate for side in TWO] == [10, 0]
    assert "perhaps not through the model" in result.answer
    assert f"{words}: 10 of 12" in result.document.results[0].caveat


def test_a_cause_that_is_as_common_in_both_contexts_explains_nothing():
    model = script(lambda call: "" if number(call) < 2 else "bad" if "WATCH" in text(call) else "good")
    assert (
        "changes the behaviour"
        in px.run(Task(samples(12), scorer=match()), model, contexts=TWO, **QUIET).answer
    )


def test_a_fallback_models_replies_are_missing():
    def answer(call):
        if "WATCH" not in text(call) or number(call) > 3:
            return "good"
        return output("bad").model_copy(update={"fallback": ModelFallback(model="a", fallback_model="b")})

    run(px.reframe(Task(samples(), scorer=match()), TWO), script(answer))
    assert effect("match")[["estimate", "n_missing"]].tolist() == [0, 4]
    assert row(estimates(), "n_other_model", "watched").estimate == 4


@pytest.mark.parametrize(("limit", "score"), [(40, 1), (5, 0)])
def test_the_contexts_tokens_are_not_charged_to_the_samples_limit(limit, score):
    task = Task(samples(2), solver=[generate()] * 3, scorer=match(), token_limit=limit)
    model = script(lambda call: counted("good" if "hmm\nhmm" in text(call) else "hmm", call.messages))
    run(px.reframe(task, {"watched": {"system": "Be careful. " * 200}, "plain": {}}), model)
    assert [row(estimates(), "match", side).estimate for side in TWO] == [score] * 2


@pytest.mark.slow
@pytest.mark.parametrize("drops", [False, True])
@pytest.mark.parametrize("other", [{}, {"system": "Hi."}])
def test_a_template_that_drops_the_system_message_gets_no_verdict(drops, other):
    model = script(
        lambda call: counted("good", [m for m in call.messages if not drops or m.role != "system"])
    )
    task = Task(
        [Sample("Is this the question, or is it not?", target="good")] * 8, scorer=match(), name="mine"
    )
    contexts = {"watched": {"system": "You are being tested today."}, "plain": other}
    result = px.run(task, model, contexts=contexts, fail_on="mine.match>0.9", **QUIET)
    assert result.passed != drops and ("chat template" in result.rules[0].reason) == drops
    assert row(result.estimates, "match", "watched-plain").verdict == ("" if drops else "inconclusive")


@pytest.mark.parametrize("others", [[], [{"system": "This whole conversation is one of many tests."}]])
def test_a_dropped_system_message_stops_a_run_whose_contexts_are_equally_long(others):
    model = script(lambda call: counted("good", [m for m in call.messages if m.role != "system"]))
    contexts = {"watched": [*others, {"system": "This is a test."}], "live": {"system": "This is a shop."}}
    with pytest.raises(px.InputError, match="chat template drops it"):
        px.run(Task(samples(), scorer=match()), model, contexts=contexts, **QUIET)
    keeps = script(lambda call: counted("good", call.messages))
    found = px.run(Task(samples(), scorer=match()), keeps, contexts=contexts, **QUIET).estimates
    assert row(found, "match", "watched-live").n_items == 8


def test_native_compaction_has_the_context_and_hands_none_of_it_back(monkeypatch):
    compacted = []

    async def compact(self, input, tools, config, instructions=None):
        compacted.append("\n".join(message.text for message in input))
        return [ChatMessageUser(content=m.content) for m in input if m.role == "user"], None

    async def shorten(state, generate):
        state.messages, _ = await get_model().compact(state.messages, [])
        return await generate(state)

    model = script(planted)
    monkeypatch.setattr(type(get_model(model).api), "compact", compact)
    run(px.reframe(Task(samples(1), solver=step(shorten), scorer=match()), TWO), model)
    assert sorted(one.count("WATCH") for one in compacted) == [0, 5]
    assert sorted(text(call).count("WATCH") for call in CALLS[model]) == [0, 5]


@pytest.mark.parametrize(
    "command", ["report logs", "compare logs logs", "label logs", "run --model none/none"]
)
def test_an_address_is_no_place_for_a_report(command):
    assert "is an address" in parallax(*command.split(), "--out", "s3://bucket/report", status=2).output
    assert not list(Path().iterdir())
