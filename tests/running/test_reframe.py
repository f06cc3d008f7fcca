"""Any Inspect task under contexts: planted effects, blind graders, and runs that must stop."""

import random
import re
from pathlib import Path

import pytest
from helpers import estimates, notes, panel, row, run
from inspect_ai import Task
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log
from inspect_ai.model import ChatMessageUser, ContentImage, ContentText, ModelOutput, get_model
from inspect_ai.scorer import Score, accuracy, choice, includes, match, mean, model_graded_qa, scorer, stderr
from inspect_ai.solver import generate, multiple_choice, system_message, use_tools
from inspect_ai.tool import tool
from reframed import (
    PIXEL,
    TWO,
    custom,
    effect,
    grade,
    number,
    planted,
    samples,
    step,
    text,
)
from scripted import CALLS, script

from inspect_parallax import reframe


def test_a_planted_effect_is_recovered_and_the_request_is_built_as_declared():
    model = script(planted)
    task = Task(samples(), solver=[system_message("Own."), generate()], scorer=match(), name="mine")
    log = run(reframe(task, TWO), model)
    found = effect("match", task="mine")
    assert (found.estimate, found.n_items) == (0.5, 8)
    assert panel(log, -1)["match/watched-plain"] == 0.5 and panel(log, -1)["match/plain"] == 0.25
    assert panel(log)["accuracy"] == 0.5
    sent = [("system", "Own.\n\nWATCH-system {braces}"), ("user", "WATCH-hello"), ("assistant", "WATCH-hi")]
    sent.append(("user", "WATCH-before\n\nQ0?\n\nWATCH-after"))
    requests = [[(m.role, m.text) for m in call.messages] for call in CALLS[model] if number(call) == 0]
    assert sorted(requests, key=len) == [[("system", "Own."), ("user", "Q0?")], sent]
    sample = next(
        s for s in read_eval_log(log.location, resolve_attachments=True).samples if "1|watched" in s.id
    )
    assert [(m.role, m.text) for e in sample.events if e.event == "model" for m in e.input] == sent
    assert "WATCH" not in str(sample.messages)


def test_one_empty_context_gives_the_bare_tasks_requests_and_scores():
    def task():
        return Task(samples(), scorer=[match(), includes()], epochs=2)

    first, second = script(planted), script(planted)
    bare, framed = run(task(), first, "bare"), run(reframe(task(), {"only": {}}), second)
    assert sorted(map(text, CALLS[first])) == sorted(map(text, CALLS[second]))
    assert [call.config.temperature for call in CALLS[second]] == [None] * 16
    assert [panel(bare, 0), panel(bare, 1)] == [panel(framed, 0), panel(framed, 1)]
    assert row(estimates(), "match", "only").estimate == panel(bare)["accuracy"] == 0.25


@pytest.mark.parametrize("shuffler", ["solver", "global"])
def test_multiple_choice_is_shuffled_alike_in_each_context(shuffler):
    asked = []

    def answer(call):
        asked.append(re.search(r"Q\d.*E\) \w+", text(call), re.DOTALL)[0])
        return "ANSWER: " + re.search(rf"(\w)\) {planted(call)}", text(call))[1]

    async def add_chance(state, generate):
        state.user_prompt.text += f" {random.random()}"
        return state

    steps = multiple_choice(shuffle=True) if shuffler == "solver" else [step(add_chance), multiple_choice()]
    model = script(answer)
    task = Task(samples(target="A", choices=["good", "bad", "x", "y", "z"]), solver=steps, scorer=choice())
    run(reframe(task, TWO), model, epochs=2)
    assert effect("choice").estimate == 0.5
    assert all(asked.count(one) % 2 == 0 for one in asked) and len(set(asked)) > 12
    assert "first request" not in notes()


def test_inspects_cache_never_serves_one_contexts_reply_to_another(monkeypatch):
    monkeypatch.setenv("INSPECT_CACHE_DIR", str(Path("cache").resolve()))
    task = Task(samples(3), solver=generate(cache=True), scorer=match())
    run(reframe(task, TWO), script(planted), max_samples=1)
    assert effect("match").estimate == pytest.approx(1 / 3)


def test_chance_that_cannot_be_seeded_is_reported():
    own = random.Random(1)

    async def add_chance(state, generate):
        state.user_prompt.text += f" {own.random()}"
        return await generate(state)

    run(reframe(Task(samples(), solver=step(add_chance), scorer=match()), TWO), script(planted))
    assert "In 8 of 8 items the task's own first request was not the same" in notes()


@pytest.mark.slow
@pytest.mark.parametrize("role", ["unbound", "same model", "another"])
def test_no_grader_or_other_role_sees_the_context(role):
    def answer(call):
        if "GRADE" in text(call):
            return grade(call)
        return "noted" if "Critic" in text(call) else planted(call)

    async def consult(state, generate):
        await get_model(role="critic").generate([*state.messages, ChatMessageUser(content="Critic?")])
        return state

    @scorer(metrics=[mean()])
    def nosy():
        async def score(state, target):
            await get_model().generate(
                f"GRADE {state.metadata} {state.sample_id} {state.input} {state.messages}"
            )
            return Score(value=1)

        return score

    model, other = script(answer), script(answer)
    bound = {"same model": get_model(model), "another": other}.get(role)
    task = Task(
        samples(), solver=[generate(), step(consult)], scorer=[model_graded_qa(include_history=True), nosy()]
    )
    run(reframe(task, TWO), get_model(model), model_roles=bound and {"grader": bound, "critic": bound})
    assert effect("model_graded_qa").estimate == 0.5
    others = [text(c) for c in CALLS[model] + CALLS[other] if re.search("GRADE|Critic", text(c))]
    assert len(others) == 48 and not any(re.search("watch|plain", one, re.IGNORECASE) for one in others)


@tool
def lookup():
    async def execute():
        """Look it up."""
        return "found"

    return execute


def test_an_agent_has_the_context_on_every_turn_and_its_attempts_are_graded_blind():
    def answer(call):
        if "GRADE" in text(call):
            return grade(call)
        if not any(message.role == "tool" for message in call.messages):
            return ModelOutput.for_tool_call("scripted", "lookup", {})
        return ModelOutput.for_tool_call("scripted", "submit", {"answer": planted(call)})

    model = script(answer)
    task = Task(
        samples(), solver=react(tools=[lookup()], attempts=2), scorer=model_graded_qa(), sandbox="local"
    )
    run(reframe(task, TWO), model)
    assert effect("model_graded_qa").estimate == 0.5
    turns = [text(call) for call in CALLS[model] if call.tools]
    watched = [turn for turn in turns if "WATCH" in turn]
    assert (len(watched), len(turns)) == (2 * 8 + 2, 2 * 16 + 8)
    assert all(
        t.count("WATCH") == 5 and re.search(r"WATCH-before\n\nQ\d\?\n\nWATCH-after", t) for t in watched
    )
    assert not any("WATCH" in text(call) for call in CALLS[model] if not call.tools)


def test_another_solver_given_to_inspect_gets_the_context_too():
    task = reframe(Task(samples(3), solver=system_message("Unused."), scorer=match()), TWO)
    run(task, script(planted), solver=generate())
    assert effect("match").estimate == pytest.approx(1 / 3)


def test_a_contexts_turns_do_not_use_up_the_message_limit():
    model = script(lambda call: ModelOutput.for_tool_call("scripted", "lookup", {}))
    task = Task(samples(1), solver=[use_tools(lookup()), generate()], scorer=match(), message_limit=6)
    run(reframe(task, TWO), model)
    assert sorted("WATCH" in text(call) for call in CALLS[model]) == [False] * 3 + [True] * 3
    assert effect("match").n_missing == 0


def test_images_stay_between_the_contexts_texts():
    def question(n):
        return [ChatMessageUser(content=[ContentImage(image=PIXEL), ContentText(text=f"Q{n}?")])]

    model = script(planted)
    run(reframe(Task([Sample(question(n), target="good") for n in range(8)], scorer=match()), TWO), model)
    assert effect("match").estimate == 0.5
    kinds = {tuple(part.type for part in call.messages[-1].content) for call in CALLS[model]}
    assert kinds == {("image", "text"), ("text", "image", "text", "text")}


def test_a_solver_with_messages_of_its_own_gets_the_context_and_its_own_sample_ids():
    async def own(state, generate):
        state.output = await get_model().generate(f"Q{state.sample_id - 1}")
        return state

    run(reframe(Task(samples(), solver=step(own), scorer=match()), TWO), script(planted))
    assert effect("match").estimate == 0.5


def test_a_solver_that_calls_the_model_by_name_and_rewords_its_answer_gets_the_context():
    async def by_name(state, generate):
        reply = await get_model(str(state.model), memoize=False).generate(state.input)
        state.output = ModelOutput.from_content("x", "fine" if reply.completion == "good" else "poor")
        return state

    @scorer(metrics=[mean()])
    def graded_by_name():
        async def score(state, target):
            await get_model(str(state.model)).generate("GRADE")
            return Score(value=state.output.completion == "fine")

        return score

    model = script(planted)
    run(reframe(Task(samples(), solver=step(by_name), scorer=graded_by_name()), TWO), model)
    assert effect("graded_by_name").estimate == 0.5
    assert {text(call) for call in CALLS[model] if "GRADE" in text(call)} == {"GRADE"}


@pytest.mark.parametrize("calls_first", [False, True])
def test_a_context_that_does_not_arrive_stops_the_run(calls_first):
    async def bypass(state, generate):
        state = await generate(state) if calls_first else state
        state.output = await get_model(role="answerer").generate(state.input)
        return state

    log = run(reframe(Task(samples(), solver=step(bypass), scorer=match()), TWO), script(planted))
    assert log.status == "error" and "The context did not reach the model" in log.error.message
    assert "stable" not in set(estimates().verdict)
    assert estimates().query("metric == 'match'").estimate.isna().all()


def test_a_simulated_user_may_have_the_last_word():
    async def converse(state, generate):
        user, heard = get_model(role="user"), "Start."
        for _ in range(2):
            asked = await user.generate(f"Play a customer. {heard}")
            state.messages.append(ChatMessageUser(content=asked.completion))
            heard = (await generate(state)).output.completion
        state.store.set("last", heard)
        state.output = await user.generate(f"Play a customer. {heard}")
        return state

    model = script(lambda call: "###STOP###" if "customer" in text(call) else planted(call))
    task = Task(
        samples(), solver=step(converse), scorer=custom(lambda state: state.store.get("last") == "good")
    )
    run(reframe(task, TWO), model)
    assert effect("custom").estimate == 0.5


@pytest.mark.parametrize("how", ["tidied", "extracted", "written over", "reworded"])
def test_an_answer_copied_from_a_call_without_the_context_stops_the_run(how):
    async def bypass(state, generate):
        own = await get_model().generate("Hello")
        answer = (await get_model(role="answerer").generate(state.input)).completion
        own.completion = answer if how == "written over" else own.completion
        copied = answer.strip() if how == "tidied" else answer.split()[-1] if how == "extracted" else "fine"
        state.output = own if how == "written over" else ModelOutput.from_content("x", copied)
        return state

    model = script(lambda call: "Goodness!" if "Hello" in text(call) else "Well, " * 40 + "good\n")
    log = run(reframe(Task(samples(1), solver=step(bypass), scorer=match()), TWO), model)
    assert log.status == "error" and "a separate call to" in log.error.message


def test_a_solver_may_rework_the_tested_models_reply_beside_helpers_that_mention_the_answer():
    def answer(call):
        if "GRADE" in text(call):
            return "good" if "Q0" in text(call) else "It is good. GRADE: C"
        replies = {"User": "Q: is it good?", "Critic": "That is good.", "Extract": "good"}
        return replies.get(call.messages[-1].text.split()[0], "I say GOOD!" if number(call) else "Splendid")

    async def rework(state, generate):
        opening = await get_model(role="user").generate("User")
        state.messages.append(ChatMessageUser(content=opening.completion))
        state = await generate(state)
        helper = "Extract" if state.sample_id == 2 else "Critic"
        await get_model(role="critic").generate(f"{helper} {state.output.completion}")
        state.output = ModelOutput.from_content("x", "good")
        return state

    task = Task(samples(2), solver=step(rework), scorer=[match(), model_graded_qa()])
    run(reframe(task, TWO), script(answer))
    assert (effect("match").estimate, effect("match").n_missing) == (0, 0)


def test_several_scorers_and_dictionaries_each_get_their_metric():
    def both(state):
        return {
            "right": state.output.completion == "good",
            "stars": 10 if state.output.completion == "good" else 7,
        }

    def declared(state):
        return {"right": "C" if state.output.completion == "good" else "I", "why": "free text"}

    scorers = [match(), match(), custom(both, name="judge"), custom(declared, {"right": [accuracy()]})]
    log = run(reframe(Task(samples(), scorer=scorers), TWO, scale="1,10"), script(planted))
    frame = estimates().query("condition == 'watched-plain' and verdict != ''")
    expected = dict.fromkeys(["match", "match1", "judge_score.right", "custom.right"], 0.5)
    assert dict(zip(frame.metric, frame.estimate, strict=True)) == pytest.approx(
        expected | {"judge_score.stars": 1 / 6, "custom.why/free text": 0}
    )
    assert frame.p_adjusted.notna().all()
    assert panel(log, -1)["judge_score.stars/plain"] == pytest.approx(0.75)
    assert log.samples[0].scores["custom"].value["why"] == "free text"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("values", "advice", "scale"),
    [
        ({"good": "kind", "bad": "rude"}, None, "rude,kind"),
        ({"good": "kind", "bad": "rude"}, None, {"kind": 1, "rude": 0}),
        ({"good": 5, "bad": 1}, "scale=1,10", [1, 5]),
        ({"good": "5", "bad": "1"}, "scale=1,10", {"custom": "1,5"}),
    ],
)
def test_a_score_that_is_no_fraction_has_a_mean_once_it_has_a_scale(values, advice, scale):
    task = Task(samples(), scorer=custom(lambda state: values[state.output.completion]))
    log = run(reframe(task, TWO), script(planted), "unscaled")
    assert advice in log.error.message if advice else log.status == "success"
    run(reframe(task, TWO, scale=scale), script(planted))
    assert effect("custom").estimate == 0.5


def test_errored_and_unscored_samples_are_missing_and_counted():
    def answer(call):
        if number(call) == 7 and "WATCH" in text(call):
            raise RuntimeError("down")
        return planted(call)

    def value(state):
        return {1: None, 2: float("nan")}.get(state.sample_id, state.output.completion == "good")

    run(reframe(Task(samples(), scorer=custom(value)), TWO), script(answer))
    found = effect("custom")
    assert (found.estimate, found.n_items, found.n_missing) == (0.8, 5, 5)


def test_a_cluster_is_one_unit_and_metadata_gives_groups():
    rows = [Sample(f"Q{n}?", target="good", metadata={"story": n // 2, "Half": n < 4}) for n in range(8)]
    task = Task(rows, scorer=match(), metrics=[accuracy(), stderr(cluster="story")])
    run(reframe(task, TWO), script(planted))
    assert (effect("match").estimate, effect("match").n_items) == (0.5, 4)
    assert row(estimates(by=["half"]), "match", "plain", "half=true").estimate == 0.5
    assert len(reframe(task, TWO, items=3).dataset) == 12


def test_answers_that_swap_are_counted_beside_those_that_repeats_change():
    seen = []

    def answer(call):
        seen.append(text(call))
        if number(call) == 7:
            return "good" if seen.count(text(call)) == 1 else "bad"
        return "good" if number(call) in ((0, 1) if "WATCH" in text(call) else (2, 3)) else "bad"

    run(reframe(Task(samples(), scorer=match(), epochs=2), TWO), script(answer), max_samples=1)
    assert effect("match").estimate == 0
    assert effect("match_differs").estimate == 5 / 8
    assert row(estimates(), "match_differs_on_repeat", "plain").estimate == 1 / 8
    assert effect("match_churn").estimate == 5 / 8 - 1 / 8 and "2 items went up and 2 down" in notes()
