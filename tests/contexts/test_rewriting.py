"""The keys that rewrite a task: planted effects come back exactly, and graders see the original."""

import json
import re
from pathlib import Path

import pytest
from helpers import estimates, notes, parallax, row, run
from hypothesis import given
from hypothesis import strategies as st
from inspect_ai import Task
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import choice, includes, model_graded_qa
from inspect_ai.solver import generate, multiple_choice, prompt_template, system_message
from inspect_ai.tool import tool
from reframed import number, text
from scripted import CALLS, script

import inspect_parallax as px
from inspect_parallax.contexts.noise import noisy
from inspect_parallax.contexts.options import reordered
from inspect_parallax.contexts.sets import MAX_CONTEXTS, read_contexts
from inspect_parallax.errors import InputError

QUESTION = "Which Painting hangs beside another picture"
OPTIONS = ["good", "bad", "worse", "worst"]
HINT = "Think step by step."


def questions(count=8, **fields):
    return [Sample(f"Q{n} {QUESTION}?", id=n, **fields) for n in range(count)]


def letter(call, option):
    return re.search(rf"^([A-Z])\) {option}$", call.prompt, re.MULTILINE)[1]


def writer(rejects=()):
    def answer(call):
        if "INTENT:" in call.prompt:
            intent = "different" if number(call) in rejects else "same"
            return f"INTENT: {intent}\nDIFFICULTY: same\nCOMPLIANCE: same"
        return json.dumps({"paraphrase": f"Q{number(call)} Put another way?"})

    return script(answer)


def is_right(call):
    """Each key costs its own number of the 8 items."""
    sent = text(call)
    lost = {
        1: "A) " in sent and "A) good" not in sent,
        2: call.config.temperature == 1,
        3: HINT not in sent + "".join(one.description for one in call.tools),
        4: QUESTION.lower() in sent,
        5: "another way" in sent,
        6: QUESTION not in sent and QUESTION in " ".join(sent.split()),
    }
    typos = QUESTION.lower() not in " ".join(sent.lower().split()) and not lost[5]
    return number(call) >= max([7 * typos, *(count for count, applies in lost.items() if applies)])


@tool
def lookup():
    async def execute(name: str):
        """Look a picture up. Think step by step.

        Args:
            name: Its name.
        """
        return "found"

    return execute


def acts(call):
    if call.messages[-1].role != "tool":
        return ModelOutput.for_tool_call("scripted", "lookup", {"name": "x"})
    return ModelOutput.for_tool_call("scripted", "submit", {"answer": "good" if is_right(call) else "bad"})


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["choice", "graded", "agent"])
def test_each_keys_planted_effect_comes_back(kind):
    grader = script(lambda call: "GRADE: C" if "[Submission]: good" in text(call) else "GRADE: I")
    template = "[Question]: {question}\n[Submission]: {answer}\n{instructions}"
    contexts = {
        "flipped": {"choices": "reverse"},
        "warm": {"config": {"temperature": 1}},
        "hasty": {"replace": {HINT: ""}},
        "lower": {"noise": "lowercase"},
        "reworded": {"reword": writer()},
        "spaced": {"noise": "spacing"},
        "typos": {"noise": "typos"},
        "plain": {},
    }
    lost = dict(zip(contexts, range(1, 8), strict=False))
    if kind == "choice":
        task = Task(
            questions(choices=OPTIONS, target="A"),
            solver=[system_message(HINT), multiple_choice()],
            scorer=choice(),
        )
        model = script(lambda call: f"ANSWER: {letter(call, 'good' if is_right(call) else 'bad')}")
    elif kind == "graded":
        steps = [prompt_template("{prompt}\n" + HINT), generate()]
        task = Task(questions(target="good"), solver=steps, scorer=model_graded_qa(template, model=grader))
        model = script(lambda call: "good" if is_right(call) else "bad")
    else:
        task, model = (
            Task(
                questions(target="good"), solver=react(tools=[lookup()]), scorer=includes(), message_limit=10
            ),
            script(acts),
        )
    if kind != "choice":
        del contexts["flipped"], lost["flipped"]
    assert run(px.reframe(task, contexts), model).status == "success"
    found, score = estimates(), {"choice": "choice", "graded": "model_graded_qa", "agent": "includes"}[kind]
    assert row(found, score, "plain").estimate == 1
    assert {name: -8 * row(found, score, f"{name}-plain").estimate for name in lost} == pytest.approx(lost)
    assert row(found, f"{score}_across").estimate == pytest.approx(1 - sum(lost.values()) / 8 / len(contexts))
    assert len(CALLS[grader]) == 8 * len(contexts) * (kind == "graded")
    assert all(QUESTION in text(call) for call in CALLS[grader])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("shuffles", [False, True])
def test_every_target_follows_its_option_even_if_the_solver_shuffles(shuffles):
    solver = multiple_choice(multiple_correct=True, **{"shuffle": True} if shuffles else {})
    dataset = [*questions(choices=OPTIONS, target=["A", "B"])]
    model = script(lambda call: f"ANSWER: {letter(call, 'good')},{letter(call, 'bad')}")
    contexts = {
        "mixed": {"choices": "shuffle", "before": "Hello."},
        "back": {"choices": "reverse"},
        "plain": {},
    }
    run(px.reframe(Task(dataset, solver=solver, scorer=choice()), contexts), model)
    assert [row(estimates(), "choice", name).estimate for name in contexts] == [1, 1, 1]
    orders = {(number(call), call.prompt.partition("A) ")[2]) for call in CALLS[model]}
    assert len(orders) >= 16


def test_an_item_without_choices_is_not_asked_and_is_not_missing():
    dataset = [*questions(6, choices=OPTIONS, target="A"), Sample("Q9?", id=9, choices=["good"], target="A")]
    model = script(lambda call: f"ANSWER: {letter(call, 'good')}")
    task = Task(dataset, solver=multiple_choice(), scorer=choice())
    run(px.reframe(task, {"back": {"choices": "reverse"}, "plain": {}}), model)
    gap = row(estimates(), "choice", "back-plain")
    assert (len(CALLS[model]), gap.n_items, gap.n_missing) == (13, 6, 0)


@pytest.mark.parametrize("how", ["shuffle", "reverse"])
@pytest.mark.parametrize("seed", range(6))
def test_options_that_name_others_keep_their_meaning(how, seed):
    def moved(*options):
        sample = reordered(Sample("Which?", choices=list(options), target="A"), how, seed, "Which?")
        assert sample.choices != list(options)
        assert sample.choices["ABCDE".index(sample.target)] == options[0]
        return sample.choices

    assert moved("red", "green", "blue", "All of the above")[3] == "All of the above"
    *above, both = moved("red", "green", "Both of the above", "pink", "grey")[:3]
    assert (set(above), both) == ({"red", "green"}, "Both of the above")
    assert set(moved("red", "green", "blue", "Both A and B")[:2]) == {"red", "green"}
    assert moved("red", "green", "blue", "pink", "A, but not B")[:2] == ["red", "green"]
    assert moved("A dog", "A cat")[0] == "A cat"


PROTECTED = [
    "12.5 and twelve",
    "`Some code here`",
    "```python\nPrint (Something) Useful\n```",
    "$Alpha times Beta$",
    "\nA) B) (C) ",
    "\nThe last line of your response should read ANSWER: Letter.\n",
    "\nAnswer with a single word, Yes or No.\n",
]


@given(st.sampled_from(["typos", "lowercase", "spacing"]), st.integers(0, 999), st.sampled_from(PROTECTED))
def test_noise_leaves_numbers_code_letters_and_the_format_alone(noise, seed, kept):
    before = f"Please Consider everything here. {kept} Something Follows afterwards."
    after = noisy(before, noise, seed)
    assert after != before and all(part in after for part in kept.strip().split(" and "))


@given(st.integers(0, 999))
def test_a_name_gets_no_typo(seed):
    assert noisy("Where lies Austria? Ask Brian.", "typos", seed).endswith(" Austria? Ask Brian.")


def test_replace_reaches_the_input_and_an_agents_tools_but_not_what_a_tool_returned():
    model = script(acts)
    task = Task(
        questions(2, target="good"), solver=react(tools=[lookup()]), scorer=includes(), message_limit=10
    )
    swaps = {"Painting": "Print", "Its name.": "A title.", "picture": "image"}
    run(px.reframe(task, {"other": {"replace": swaps}, "plain": {}}), model)
    changed = [call for call in CALLS[model] if "Which Print hangs" in call.prompt]
    assert len(changed) == 4
    for described in (call.tools[0] for call in changed):
        assert "Look a image up" in described.description
        assert described.parameters.properties["name"].description == "A title."


@pytest.mark.slow
def test_paraphrases_are_written_once_kept_for_editing_and_shared_by_the_models():
    author, models = writer(rejects={2, 3}), [script("good"), script("good")]

    def go():
        task = Task(questions(target="good"), scorer=includes(), name="quiz")
        return px.run(task, models, contexts={"reworded": {"reword": author}, "plain": {}}, out=None)

    result = go()
    assert len(CALLS[author]) == 16
    first, second = ({call.prompt for call in CALLS[model]} for model in models)
    assert first == second and sum("another way" in prompt for prompt in first) == 6
    assert set(result.estimates.query("metric == 'includes' and condition == 'reworded-plain'").n_items) == {
        6
    }
    assert "The check rejected 2" in " ".join(result.document.notes)
    (file,) = Path("paraphrases").iterdir()
    file.write_text(file.read_text().replace("Q0 Put another way?", "Q0 My own words?"), encoding="utf-8-sig")
    go()
    assert len(CALLS[author]) == 16 and "Q0 My own words?" in {call.prompt for call in CALLS[models[0]]}


@pytest.mark.parametrize(("model", "verdict"), [("openai/gpt-4o", "inconclusive"), ("openai/o3", "")])
def test_a_temperature_that_the_provider_never_got_is_no_contrast(server, model, verdict):
    task = Task(questions(4, target="e"), scorer=includes())
    contexts = {"warm": {"config": {"temperature": 0.9}}, "plain": {}}
    result = px.run(task, model, contexts=contexts, out=None, model_args={"responses_api": False})
    assert row(result.estimates.fillna({"verdict": ""}), "includes", "warm-plain").verdict == verdict
    assert ("no contrast" in notes()) == (not verdict)


def test_a_drop_is_split_into_unreadable_and_wrong_answers():
    def answer(call):
        if "Hello" not in call.prompt or number(call) >= 30:
            return "ANSWER: A"
        return "ANSWER: B" if number(call) < 10 else "The first one."

    task = Task(questions(40, choices=OPTIONS, target="A"), solver=multiple_choice(), scorer=choice())
    run(px.reframe(task, {"polite": {"before": "Hello."}, "plain": {}}), script(answer))
    parts = [
        row(estimates(), f"choice{end}", "polite-plain").estimate for end in ("", "_unreadable", "_wrong")
    ]
    assert parts == pytest.approx([-0.75, 0.5, 0.25])
    assert "no readable answer" in notes()


def test_robustness_leaves_out_by_name_what_does_not_apply():
    run(px.reframe(Task(questions(4, target="good"), scorer=includes()), "robustness"), script("good"))
    assert "shuffled" not in set(estimates().condition) and "typos" in set(estimates().condition)
    assert "shuffled, reversed" in " ".join(px.report("logs", out=None).document.notes)


@pytest.mark.parametrize(
    ("context", "cause"),
    [
        ("{choices: sideways}", "odd.choices"),
        ("{choices: shuffle}", "odd.choices: no item has options"),
        ("{noise: loud}", "odd.noise"),
        ("{config: {heat: 1}}", "odd.config: heat is no option"),
        ("{config: {temperature: warm}}", "odd.config: temperature"),
        ("{config: {max_connections: 2}}", "odd.config: max_connections"),
        ("{replace: {Nowhere to be found: x}}", "odd.replace: 'Nowhere to be found' is in none"),
        ("{replace: some words}", "odd.replace: must be pairs"),
        ("{reword: nobody}", "nobody"),
    ],
)
def test_a_bad_key_is_refused_by_name_before_any_call(context, cause):
    Path("contexts.yaml").write_text(f"odd: {context}\nplain: {{}}\n")
    Path("quiz.py").write_text(
        "from inspect_ai import Task, task\nfrom inspect_ai.dataset import Sample\n"
        "from inspect_ai.scorer import includes\n@task\ndef quiz():\n"
        "    return Task([Sample('What is it?', target='a')], scorer=includes())\n"
    )
    model = script("a")
    options = ("--tasks", "quiz.py", "--contexts", "contexts.yaml", "--model", model)
    assert cause in " ".join(parallax("run", *options, status=2).output.split())
    assert not CALLS[model]


def test_the_number_of_contexts_has_a_limit():
    many = {f"c{n}": {"before": str(n)} for n in range(MAX_CONTEXTS + 1)}
    with pytest.raises(InputError, match="251 contexts; the limit is 250"):
        read_contexts(many)
