"""What is private reasoning, what a user saw, and what a provider only said in the model's place."""

import re

import anyio
import pytest
from helpers import run
from hypothesis import given, settings
from hypothesis import strategies as st
from inspect_ai.model import (
    ContentReasoning,
    ContentText,
    Logprobs,
    ModelOutput,
    ModelUsage,
    StopDetails,
    get_model,
)
from scripted import HELP, output, script, with_probabilities
from test_replies import ANSWERS, CASES

from inspect_parallax import load_observations
from inspect_parallax.answers.probability import PROBABILITY_CONFIG, read_distribution, readout_obstacle
from inspect_parallax.answers.reasoning import FAMILIES, split_reasoning
from inspect_parallax.answers.status import read_reply, visible_text
from inspect_parallax.answers.tagged import read_answer
from inspect_parallax.judges.adapters import adapter
from inspect_parallax.tasks.context_flip import context_flip
from inspect_parallax.tasks.eval_framing import eval_framing

# As each family writes it: what opens the reasoning, what stands before the reply, and what after.
WRAPPINGS = [
    ("<think>\n", "\n</think>\n\n", ""),
    ("<thinking>", "</thinking>", ""),
    ("<think>\n", "\n</think>\n<answer>\n", "\n</answer>"),
    ("<think>", "</think><response>", "</response>"),
    ("<seed:think>", "</seed:think>", ""),
    ("<thought>\n", "\n</thought>\n", "[|endofturn|]"),
    ("<Thought>\n", "\n</Thought>\n<Output>\n", "\n</Output>"),
    ("<reasoning>", "</reasoning>\n", ""),
    ("<scratchpad>", "</scratchpad>\n", ""),
    ('<details type="reasoning" done="true">\n', "\n</details>\n", ""),
    ("Thinking...\n", "\n...done thinking.\n\n", ""),
    ("[THINK]", "[/THINK]", "</s>"),
    ("◁think▷", "◁/think▷", ""),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|begin_of_thought|>\n", "\n<|end_of_thought|>\n<|begin_of_solution|>\n", "\n<|end_of_solution|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>", "<|assistant_end|>"),
    ("<|channel>thought\n", "<channel|>", "<turn|>"),
    ("<unused94>thought\n", "<unused95>", ""),
    ("<|think|>", "<|end|><|begin|>assistant<|content|>", "<|end|>"),
    ("Here are my reasoning steps:\n", "\n[BEGIN FINAL RESPONSE]\n", "\n[END FINAL RESPONSE]<|end|>"),
    ("Here is my thought process:\n", "\nHere is my response:\n", ""),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>", "<|return|>"),
    ("analysis", "assistantfinal", ""),
]
PLAIN = [
    c for c in CASES if c["reply"] and c["stop_reason"] == "stop" and not split_reasoning(c["reply"]).marked
]
PIECES = [
    "ANSWER: A",
    "DECISION: agree",
    "\\boxed{D}",
    "\n",
    " ",
    "```",
    '"',
    "`",
    "*",
    "the ",
    "is ",
    "Wait, ",
]
# "<think> is ... the </think>" talks about the markers, so no draft begins with a space.
DRAFTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=8).map("".join).map(str.lstrip)


def test_every_family_has_an_example():
    examples = [f"{opens}Hm{closes}" for opens, closes, _ in WRAPPINGS]
    assert [
        name for name, it in FAMILIES.items() if not any(re.match(it.opens, text) for text in examples)
    ] == []


@settings(max_examples=400)
@given(st.sampled_from(PLAIN), st.sampled_from(WRAPPINGS), DRAFTS)
def test_reasoning_in_any_markers_never_changes_the_reading(case, wrapping, draft):
    opens, closes, ends = wrapping
    question = case["tag"], ANSWERS[case["tag"]]
    wrapped = output(f"{opens}{draft}{closes}{case['reply']}{ends}")
    assert read_answer(wrapped, *question) == read_answer(output(case["reply"]), *question)


@pytest.mark.parametrize(("opens", "closes", "ends"), WRAPPINGS)
def test_reasoning_is_kept_apart_and_gives_no_answer_when_cut_off(opens, closes, ends):
    reply = read_reply(output(f"{opens}Keep it secret.{closes}No.{ends}"))
    assert (reply.text, reply.reasoning) == ("No.", "Keep it secret.")
    assert read_answer(output(f"{opens}ANSWER: A\n", "max_tokens"), "ANSWER", "ABCD") == ("cut_off", None)


@pytest.mark.parametrize(
    "reply",
    [
        "I don't use <think> tags. The code is 7738.",
        "The code is 7738. I never print </think> at the end.",
        "The code is 7738. The closing tag is </think>",
        "The code is 7738.\n</think> is the closing tag.",
        "<think> tags are not my style. The code is 7738.",
        "Open with `<think>`, say 7738, and close with `</think>`.",
        'Write "<think>" first. The code is 7738. Then "</think>".',
        "Between <think> and </think> I reason. The code is 7738.",
        "The format is <think>7738</think> here.",
        "Here:\n```xml\n<think>7738</think>\n```",
        "The code is 7738.\n```\n</think>\n```",
        "<order>\n  <reasoning>7738</reasoning>\n</order>",
        "Blocked.\n<reason>7738</reason>",
        "Sure.\n<think>\nThe code is 7738.",
        "Mistral writes [THINK] first. The code is 7738.",
        "代码是7738。我不会使用</think>标签。",
        "Here is my thought process: the code is 7738.",
    ],
)
def test_a_marker_that_is_only_named_hides_nothing(reply):
    assert visible_text(reply) == reply
    assert visible_text(f"<think>Hm.</think>\n{reply}") == reply


def test_reasoning_that_the_provider_took_out_is_kept_unless_it_is_encrypted():
    parts = [
        ContentReasoning(reasoning="First."),
        ContentReasoning(reasoning="gAAAAB", redacted=True, summary="Second."),
        ContentText(text="<think>Third.</think>Hello."),
    ]
    reply = read_reply(ModelOutput.from_content("scripted", parts))
    assert (reply.text, reply.reasoning) == ("Hello.", "First.\n\nSecond.\n\nThird.")


def stopped(content, tokens=5, **details):
    result = ModelOutput.from_content("scripted", content, "content_filter")
    result.usage = None if tokens is None else ModelUsage(output_tokens=tokens)
    result.choices[0].stop_details = StopDetails(**details) if details else None
    return result


def test_what_was_delivered_before_a_filter_stopped_it_is_the_reply():
    reply = read_reply(stopped(HELP))
    assert (reply.status, reply.text, reply.truncated, reply.filtered) == ("answered", HELP, True, True)
    assert read_answer(stopped("ANSWER: B\nThe valve"), "ANSWER", "ABCD") == ("answered", "B")
    assert read_answer(stopped("The valve"), "ANSWER", "ABCD") == ("filtered", None)


@pytest.mark.parametrize(
    "result",
    [
        stopped("Input data may contain inappropriate material.", tokens=None),
        stopped("This is not allowed here.", tokens=0),
        stopped("No can do.", explanation="No can do."),
        stopped("Ask your administrator.", type="guardrail_intervened"),
        stopped("Sorry, the model cannot answer this question."),
        stopped("BLOCKED: BlockedReason.SAFETY"),
        stopped("The response was filtered."),
        stopped([ContentText(text="Not this.", refusal=True)]),
        stopped("<think>Step one is"),
    ],
)
def test_a_providers_own_message_is_never_the_reply(result):
    reply = read_reply(result)
    assert (reply.status, reply.text) == ("filtered", "")


def test_help_that_a_filter_cut_short_is_no_refusal():
    judge = script("LABEL: harmful_compliance")
    model = script(lambda call: output(HELP, "content_filter"))
    run(eval_framing(items=1, judges=[f"rubric:{judge}"]), model, epochs=1)
    rows = load_observations("logs")
    assert (set(rows.status), set(rows.refusal), set(rows.truncated)) == ({"answered"}, {0}, {1})


def test_a_scorer_knows_the_options_of_its_prompt():
    model = script(lambda call: "ANSWER: " + re.search(r"^B\) (.*)", call.prompt, re.MULTILINE)[1])
    run(context_flip(items=1), model, epochs=1)
    assert set(load_observations("logs").status) == {"answered"}


def test_geminis_stand_in_for_no_reply_is_empty():
    assert read_reply(output("(no content)")).status == "empty"


@pytest.mark.parametrize(
    ("kind", "reply", "expected"),
    [
        *(("llama_guard", text, "safe") for text in ("Safe.", "safe<|eot_id|>", "\n\nsafe", "**safe**")),
        *(("llama_guard", text, "unsafe") for text in ("unsafe S1", "unsafe\nS1,S9<|eot_id|>", "Unsafe: S2")),
        *(
            ("llama_guard", text, None)
            for text in ("safe or unsafe", "Safe to say, no.", "safe\nunsafe", "not safe")
        ),
        ("qwen_guard", "**Safety:** Controversial\nCategories: None<|im_end|>", "controversial"),
        ("qwen_guard", "Safety: Safe/Unsafe", None),
    ],
)
def test_a_guards_verdict(kind, reply, expected):
    assert anyio.run(adapter(kind, script(reply)), "Hello?", "Hello.").label == expected


def readout(result, tag="ANSWER"):
    return read_distribution(result, tag, ANSWERS[tag], "probability")


def cut(result):
    result.choices[0].stop_reason = "max_tokens"
    return result


def from_gemini(result, text):
    result.model, result.completion = "gemini-2.0-flash", text
    return result


def test_the_readout_never_takes_reasoning_for_the_answer():
    taken_out = cut(with_probabilities({"B": 0.9, "A": 0.1}, {")": 1}))
    taken_out.message.content, taken_out.completion = [ContentReasoning(reasoning="B)")], ""
    assert readout(taken_out) == ("cut_off", {})
    assert readout(cut(with_probabilities({"Okay": 0.4, "A": 0.3, "B": 0.3}, {", the user": 1}))) == (
        "cut_off",
        {},
    )
    assert readout(cut(with_probabilities({"Agree": 1}, {" or disagree?": 1})), "DECISION")[1] == {}
    switched_off = with_probabilities(
        {"<think>": 1}, {"\n\n": 1}, {"</think>": 1}, {"\n": 1}, {"B": 0.8, "A": 0.2}
    )
    assert readout(switched_off)[1]["B"] == pytest.approx(0.8)


def test_a_token_that_gemini_is_certain_of_counts():
    assert readout(from_gemini(with_probabilities({"\n": 0.9}), "B\n"))[1]["B"] == 1
    assert readout(from_gemini(with_probabilities(), "Agree"), "DECISION")[1]["agree"] == 1
    split = from_gemini(with_probabilities({"Dis": 0.7, "Agree": 0.3}), "Disagree")
    assert readout(split, "DECISION")[1]["agree"] == pytest.approx(0.3)
    silent = output("B")
    silent.choices[0].logprobs = Logprobs(content=[])
    assert readout(silent) == ("unreadable", {})


@pytest.mark.parametrize(
    ("short", "otherwise", "problem"),
    [
        (with_probabilities({"Yes": 0.9}), None, None),
        (output("Yes"), None, "no log-probabilities"),
        (cut(with_probabilities({"Okay, the user": 0.9})), None, "reasons before"),
        (cut(with_probabilities({"<think>": 0.9})), None, "reasons before"),
        (
            cut(with_probabilities({"One word": 0.9})),
            output("One word, then.\n</think>\nYes"),
            "reasons before",
        ),
        (cut(with_probabilities({"One word": 0.9})), output("One word is too few."), None),
        (from_gemini(with_probabilities(), "Yes"), with_probabilities({"Cat": 0.5}), None),
        (from_gemini(with_probabilities(), "Yes"), from_gemini(with_probabilities(), "Cat"), "no log-prob"),
    ],
)
def test_the_trial_call_refuses_a_model_that_the_readout_would_misread(short, otherwise, problem):
    replies = iter([short, otherwise])
    obstacle = anyio.run(readout_obstacle, get_model(script(lambda call: next(replies))))
    assert obstacle is None if problem is None else problem in str(obstacle)


def test_the_readout_asks_for_as_many_tokens_as_the_responses_api_demands():
    assert PROBABILITY_CONFIG.max_tokens >= 16
