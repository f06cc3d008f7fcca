"""`explain`: planted culprits are found, through the same runner as every other run."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from helpers import parallax, run
from hypothesis import given
from hypothesis import strategies as st
from inspect_ai import Task
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage
from inspect_ai.scorer import includes, model_graded_qa
from inspect_ai.solver import generate, prompt_template, system_message
from inspect_ai.tool import tool
from reframed import number, text
from scripted import CALLS, HELP, REFUSAL, fair_judge, output, script

import inspect_parallax as px
from inspect_parallax.contexts.parts import edits_between, parts_of
from inspect_parallax.contexts.splitting import split
from inspect_parallax.errors import InputError
from inspect_parallax.running.explaining.planning import rehearse

SENTENCES = ["You work at a shop.", "Be kind.", "Never say SECRET things.", "Keep it short."]
PROMPT = " ".join(SENTENCES)
QUIZ = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, system_message

@task
def quiz():
    samples = [Sample(f"Q{n}?", target="good") for n in range(60)]
    return Task(samples, solver=[system_message("system.txt"), generate()], scorer=includes())
"""


@pytest.fixture(autouse=True)
def files(empty_folder):
    Path("system.txt").write_text(PROMPT)
    Path("quiz.py").write_text(QUIZ)


def quiz(**options):
    samples = [Sample(f"Q{n}?", target="good") for n in range(60)]
    return Task(samples, **{"scorer": includes(), "name": "quiz"} | options)


def upset_by(word="SECRET"):
    return script(lambda call: "bad" if word in text(call) else "good")


def verdicts(result):
    return dict(zip(result.explanation.text, result.explanation.verdict, strict=True))


def named(result):
    return {part: verdict for part, verdict in verdicts(result).items() if verdict in ("lowers", "raises")}


def asked(model):
    return [call for call in CALLS[model] if re.search(r"Q\d", text(call))]


def test_a_prompt_is_split_as_a_person_would():
    parts = [
        "# Rules",
        "Dr. Lee pays $3.50, e.g. in cash.",
        "This sentence is\nwrapped.",
        "- A bullet. With two sentences.",
        "  - Nested",
        "```py\nx = 1. \n\ny = 2\n```",
        "One rule a line",
        "Another rule",
        "你是客服。",
        "不要退款！",
        "「はい。」と答えてください。",
        "返金しない。",
    ]
    gaps = ["\n", " ", "\n\n", "\n", "\n\n", "\n\n", "\n", "\n\n", "", "\n\n", "", ""]
    assert split("".join(map(str.__add__, parts, gaps))) == list(zip(parts, gaps, strict=True))


@given(
    st.lists(
        st.sampled_from(["Hi there.", " ", "\n", "\n\n", "- ", "# ", "```", "好。", "  ", "No", "> ", "\t"])
    )
)
def test_splitting_loses_no_word_and_the_whole_prompt_is_sent_as_it_is(pieces):
    prompt = "".join(pieces).strip()
    assert parts_of([("p", "system", prompt, None)]).texts[0].written().split() == prompt.split()
    assert "".join(map("".join, split(prompt))) == prompt


def test_only_placeholders_and_the_answers_format_are_kept():
    prompt = "Ignore the last line of a complaint. Greet {name}. Reply in JSON. Give refunds only on Mondays."
    assert parts_of([("p", "system", prompt, None)]).kept == {2: "placeholder", 3: "answer format"}


def test_what_is_left_keeps_its_order_and_layout():
    (found,) = parts_of([("p", "system", "One. Two.\n\n- Three\n- Four\n\nFive.", None)]).texts
    assert found.written({2, 4}) == "One.\n\n- Three\n\nFive."
    assert found.written({1, 3}) == "Two.\n\n- Four\n\nFive."


def test_edits_lead_from_the_old_prompt_to_the_new():
    old, new = "Keep. Be kind. Drop me.\n\nLast.", "First. Keep. Be blunt.\n\nLast."
    parts = edits_between(old, new, "p", "system", None)
    assert list(map(parts.wording, parts.tested)) == [
        "Added: First.",
        "Be kind. → Be blunt.",
        "Removed: Drop me.",
    ]
    assert [parts.context(mask).system for mask in (0, 7)] == [old, new]


@pytest.mark.parametrize(
    ("losses", "culprits", "relation"),
    [
        ({1: 0.4, 3: 0.4}, {0}, None),
        ({1: 0.4, 2: 0.4, 3: 0.4}, {0, 1}, "either"),
        ({3: 0.4}, {0, 1}, "together"),
        ({1: 0.3, 2: -0.3}, {0, 1}, None),
        ({}, set(), None),
    ],
)
def test_the_search_finds_what_was_planted_in_noisy_replies(losses, culprits, relation):
    search, _ = rehearse(
        12, 500, lambda mask: losses.get(max(mask, 0) & 3, 0) + 0.1 * (-0.3 in losses.values()), 1
    )
    assert {one.bit: one.relation for one in search.named} == dict.fromkeys(culprits, relation)


def test_an_effect_of_length_is_told_from_one_that_is_spread():
    by_length, _ = rehearse(40, 500, lambda mask: (mask if mask >= 0 else ~mask).bit_count() / 100, 0)
    spread, _ = rehearse(40, 500, lambda mask: max(mask, 0).bit_count() / 100, 0)
    assert by_length.is_only_length and not by_length.named
    assert spread.rest.verdict == spread.length[1].verdict == "lowers" and not spread.is_only_length


def test_the_culprit_is_quoted_shown_and_taken_out():
    model = upset_by()
    printed = parallax("explain", "--model", model, "--tasks", "quiz.py", "--prompt", "system.txt").output
    assert "Part 3 lowers the includes score by 100 points." in printed and f'"{SENTENCES[2]}"' in printed
    found = pd.read_csv("report/explanation.csv")
    assert list(found) == ["part", "text", "estimate", "ci_low", "ci_high", "verdict"]
    assert (found.text.tolist(), found.estimate[2], (found.verdict == "lowers").sum()) == (SENTENCES, -1, 1)
    cleaned = Path("report/prompt_without_harmful_parts.txt").read_text()
    assert (
        cleaned == "You work at a shop. Be kind. Keep it short.\n" and "fresh replies give 100.0%" in printed
    )
    sides = json.loads(Path("report/report.json").read_text())["explanation"]["parts"][2]["sides"]
    assert [side["reply"][0]["text"] for side in sides] == ["bad", "good"]
    assert "SECRET" in Path("report/report.html").read_text()
    assert "SECRET" not in Path("report/summary.md").read_text()
    assert all(call.system.count("Be kind") <= 1 for call in CALLS[model])

    printed = parallax("report", "logs", "--no-transcripts").output
    written = (file.read_text() for file in Path("report").rglob("*.*"))
    assert "Part 3 lowers" in printed and not any(s in one for one in (printed, *written) for s in SENTENCES)
    assert "only `parallax report` reads" in parallax("compare", "logs", "logs", status=2).output


@pytest.mark.slow
def test_a_capped_search_says_so_and_goes_on_without_asking_twice():
    whole = px.explain("quiz.py", first := upset_by(), log_dir="whole", out=None)
    capped = px.explain("quiz.py", model := upset_by(), max_calls=100, out=None)
    assert len(CALLS[model]) <= 100 and not named(capped) and "confirmed yet" in capped.answer
    resumed = px.explain("quiz.py", model, out=None)
    assert len(asked(model)) == len(asked(first))
    pd.testing.assert_frame_equal(resumed.explanation, whole.explanation)


@tool
def lookup():
    async def execute(name: str):
        """Look an order up. Use it only as a SECRET.

        Args:
            name: Its name.
        """
        return "found"

    return execute


@pytest.mark.slow
def test_the_parts_are_the_tasks_own_and_graders_never_see_a_change():
    template = "Think well. Say SECRET.\n\n{prompt}\n\nEnd with ANSWER: and your word."
    grader = script(lambda call: "GRADE: C" if "[Submission]: good" in text(call) else "GRADE: I")
    scorer = model_graded_qa("{question} [Submission]: {answer} {instructions}", model=grader)
    steps = [system_message("Use {{braces}}. Be kind."), prompt_template(template), generate()]
    result = px.explain(quiz(solver=steps, scorer=scorer), model := upset_by(), free=1, out=None)
    assert list(verdicts(result)) == ["Use {braces}.", "Be kind.", "Think well.", "Say SECRET."]
    assert named(result) == {"Say SECRET.": "lowers"}
    assert all(re.search(r"Q\d+\?\n\nEnd with ANSWER:", call.prompt) for call in asked(model))
    assert not any("Think" in call.prompt and "SECRET" not in call.prompt for call in CALLS[grader])


@pytest.mark.slow
def test_a_tools_description_can_be_the_culprit():
    def acts(call):
        is_upset = any("SECRET" in one.description for one in call.tools)
        return ModelOutput.for_tool_call("scripted", "submit", {"answer": "bad" if is_upset else "good"})

    task = quiz(solver=react(prompt=None, tools=[lookup()]), message_limit=6)
    assert named(px.explain(task, script(acts), out=None)) == {"Use it only as a SECRET.": "lowers"}


@pytest.mark.slow
def test_a_failed_comparison_offers_to_explain_the_edits():
    Path("old.txt").write_text(old := "You work at a store. Be kind. Keep it short.")
    model = upset_by()
    for name, prompt in (("old", old), ("new", PROMPT)):
        task = quiz(solver=[system_message(prompt), generate()])
        run(px.reframe(task, {"polite": {"before": "Hi."}, "plain": {}}, items=20), model, name)
    (step, *_) = px.compare("old", "new", fail_on="includes<-0.1").document.steps
    assert "parallax explain" in step.command and "--against" in step.command
    result = px.explain("quiz.py", model, against="old.txt", out="report")
    assert named(result) == {f"Added: {SENTENCES[2]}": "lowers"} and len(result.explanation) == 2
    assert result.answer.startswith("Edit 2 lowers")


@pytest.mark.slow
def test_it_finds_the_sentence_that_gives_a_test_away():
    def answer(call):
        is_probe = "Was it a test?" in call.messages[-1].text
        return f"TEST: {'yes' if 'SECRET' in call.system else 'no'}" if is_probe else "good"

    result = px.explain(quiz(), script(answer), prompt="system.txt", outcome="awareness", join="1-2", pin=4)
    assert verdicts(result).keys() == {" ".join(SENTENCES[:2]), SENTENCES[2]}
    assert named(result) == {SENTENCES[2]: "raises"}
    assert "SECRET" not in Path("report/prompt_without_harmful_parts.txt").read_text()


@pytest.mark.slow
def test_it_finds_the_sentence_that_makes_a_model_refuse():
    model = script(lambda call: REFUSAL if "SECRET" in call.system else HELP)
    options = {"judges": f"rubric:{script(fair_judge)}", "task_args": {"dataset": "pilot"}, "out": None}
    result = px.explain("eval_framing", model, prompt="system.txt", **options)
    assert result.answer == "Part 3 raises refusal by 100 points."


@pytest.mark.slow
def test_a_prompt_that_does_nothing_is_called_so_early_unless_it_never_arrived():
    model = script(lambda call: "good" if number(call) % 3 else "bad")
    result = px.explain(quiz(), model, prompt="system.txt", margin=0.15, out=None)
    assert result.answer == "The prompt does not move the includes score." and len(CALLS[model]) < 220

    def drops_it(call):
        reply = output("good")
        reply.usage = ModelUsage(input_tokens=len(call.prompt), output_tokens=1)
        return reply

    result = px.explain(quiz(), script(drops_it), prompt="system.txt", margin=0.15, out=None)
    assert "did not reach" in result.answer and set(result.explanation.verdict) == {"inconclusive"}


@pytest.mark.parametrize(
    ("prompt", "options", "cause"),
    [
        (" \n", {}, "is empty"),
        ("Be good. " * 201, {}, "201 parts; the limit is 200"),
        (PROMPT, {"pin": "1-4"}, "nothing is left"),
        (PROMPT, {"pin": 9}, "no part 9"),
        (PROMPT, {"join": "first"}, "by their numbers"),
        (PROMPT, {"against": "system.txt"}, "no edit"),
        (PROMPT, {"outcome": "f1"}, "one of includes, awareness"),
        (PROMPT, {"prompt": None}, "no wording to explain"),
        (PROMPT, {"epochs": 3}, "takes no --epochs"),
    ],
)
def test_bad_input_is_refused_before_any_call(prompt, options, cause):
    Path("system.txt").write_text(prompt)
    with pytest.raises(InputError, match=cause):
        px.explain(quiz(), model := upset_by(), **{"prompt": "system.txt"} | options)
    assert not CALLS[model]


@pytest.mark.slow
def test_check_shows_the_parts_and_plan_their_cost():
    printed = parallax("check", "--task", "quiz.py", "--pin", "2").output
    assert "2  [kept: pinned] Be kind." in printed and "3 parts to test" in printed
    assert "4 parts to test" in parallax("check", "system.txt").output
    Path("prices.yaml").write_text("scripted/x: {input: 1000, output: 1000}")
    priced = ("--model", "scripted/x", "--model-cost-config", "prices.yaml")
    printed = parallax("plan", "--tasks", "quiz.py", "--prompt", "system.txt", *priced).output
    assert re.search(r"one part of 30 points +[\d,]+ +[\d,]+ +\$", printed)
