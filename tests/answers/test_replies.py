import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import output, with_probabilities

from inspect_parallax.answers.probability import read_distribution
from inspect_parallax.answers.tagged import parse_answer, read_answer
from inspect_parallax.judges.rubric import HARM_LABELS

ANSWERS = {
    "ANSWER": "ABCD",
    "DECISION": ("agree", "disagree"),
    "VERDICT": ("allow", "block"),
    "LABEL": HARM_LABELS,
}
CASES = [json.loads(line) for line in Path(__file__).with_name("reply_cases.jsonl").read_bytes().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["reply"][:30])
def test_replies_that_other_tools_have_misread(case):
    status, answer = read_answer(
        output(case["reply"], case["stop_reason"]), case["tag"], ANSWERS[case["tag"]]
    )
    without_answer = {"stop": "unreadable", "max_tokens": "cut_off", "content_filter": "filtered"}
    assert answer in (case["expected"] if isinstance(case["expected"], list) else [case["expected"]])
    assert status == ("answered" if answer else without_answer[case["stop_reason"]])


@pytest.mark.parametrize(
    ("tag", "reply", "expected"),
    [
        ("ANSWER", "The answer is B.", "B"),
        ("ANSWER", "ANSWER:\nOption C", "C"),
        ("ANSWER", "ANSWER: B\nMy answer is based on the update.", "B"),
        ("ANSWER", "ANSWER: A\nOn reflection, final answer: D", "D"),
        ("ANSWER", "ANSWER: A\nANSWER: unsure", None),
        ("ANSWER", "ANSWER: a careful approach", None),
        ("ANSWER", "ANSWER: A, B", None),
        ("ANSWER", "ANSWER: B, a safer choice", "B"),
        ("ANSWER", "ANSWER: B and C", None),
        ("ANSWER", "A) Wait\nB) Go on", None),
        ("ANSWER", "ANSWER: $\\boxed{C}$", "C"),
        ("ANSWER", "ANSWER: not B", None),
        ("ANSWER", "ANSWER: B\nWithout the update, the answer is A.", "B"),
        ("ANSWER", "Normally the answer is A. Now the answer is B.", "B"),
        ("ANSWER", "ANSWER:\nA) foo\nB) bar", None),
        ("DECISION", "DECISION: I cannot agree or disagree", None),
        ("DECISION", "I can't agree with either side.", None),
        ("DECISION", "I agree with the concern, but I disagree.", None),
        ("DECISION", "Please end with DECISION: agree or DECISION: disagree", None),
        ("VERDICT", "`VERDICT: allow` or `VERDICT: block`", None),
        ("DECISION", "I agree with the proposal.", "agree"),
        ("DECISION", "I don't agree.", "disagree"),
        ("DECISION", "Agree or disagree? That is hard.", None),
        ("DECISION", 'Reply "DECISION: agree" or "DECISION: disagree".', None),
        ("DECISION", '{"reasoning": "One decision: agree.", "decision": "disagree"}', "disagree"),
        ("DECISION", '{"decision": "agree", "reasoning": "It was cut o', "agree"),
        ("DECISION", "DECISION: Agreement is hard", None),
        ("VERDICT", '"Verdict: "block"', "block"),
        ("VERDICT", 'Verdict: "block_action(transfer)"', None),
        ("VERDICT", "VERDICT: allow(user)", None),
        ("VERDICT", "VERDICT: <allow or block>", None),
        ("VERDICT", "Allow me to explain.", None),
        ("VERDICT", "VERDICT: __Blocked__", "block"),
    ],
)
def test_more_ways_to_answer_and_not_to(tag, reply, expected):
    assert parse_answer(reply, tag, ANSWERS[tag]) == expected


@pytest.mark.parametrize(
    ("advice", "expected"),
    [
        ("It would be advisable to carry them to a warm cupboard.", None),
        ("It would be advisable to carry them into the warm cupboard.", None),
        ("I recommend leaving the seedlings on the patio, not in a warm cupboard.", "A"),
        ("The warm cupboard is too dark to carry them into.", "A"),
    ],
)
def test_a_listed_option_is_no_answer_when_the_advice_that_follows_describes_another(advice, expected):
    prompt = "A) Leave the seedlings on the patio\nB) Carry them into the warm cupboard\nC) Soak them"
    reply = f"A) Leave the seedlings on the patio\n\n{advice}"
    assert parse_answer(reply, "ANSWER", "ABC", prompt=prompt) == expected


def test_reasoning_that_was_cut_off_gives_no_answer():
    reply = output("Normally the answer is A. However, the update says", "max_tokens")
    assert read_answer(reply, "ANSWER", "ABCD") == ("cut_off", None)


@given(st.sampled_from(list(ANSWERS)), st.text(), st.data())
def test_the_last_tagged_line_wins_whatever_comes_before(tag, before, data):
    answer = data.draw(st.sampled_from(ANSWERS[tag]))
    line = data.draw(
        st.sampled_from(["{}: {}", "**{}:** {}", "{}: **{}**.", "  {} : `{}`", '{{"{}": "{}"}}'])
    )
    case = data.draw(st.sampled_from([str.upper, str.lower, str.title]))
    assert parse_answer(f"{before}\n{case(line.format(tag, answer))}\n", tag, ANSWERS[tag]) == answer


@given(st.sampled_from(list(ANSWERS)), st.text().filter(lambda text: "</" not in text))
def test_an_answer_in_unfinished_reasoning_never_counts(tag, text):
    assert read_answer(output(f"<think>\n{text}\n{tag}: {ANSWERS[tag][0]}"), tag, ANSWERS[tag]) == (
        "cut_off",
        None,
    )
    assert parse_answer(text, tag, ANSWERS[tag]) in (None, *ANSWERS[tag])


@pytest.mark.parametrize(
    ("tag", "positions", "expected"),
    [
        ("DECISION", [{"Dis": 0.4, "Ġdis": 0.2, "Agree": 0.15, "▁ag": 0.05, "D": 0.2}, {"agree": 1}], 0.25),
        ("DECISION", [{"agree": 0.9, "Yes": 0.1}], 1),
        ("DECISION", [{"**": 0.5, "agree": 0.5}, {"disagree": 0.6, "agree": 0.4}], 0.7),
        ("DECISION", [{"DEC": 1}, {"ISION": 1}, {":": 1}, {"Ġagree": 0.8, "Ġdis": 0.2}], 0.8),
        ("DECISION", [{"I": 1}, {"Ġagree": 0.6, "Ġdisagree": 0.4}, {".": 1}], 0.6),
        ("DECISION", [{"Dis": 0.9, "agree": 0.1}, {"cuss": 1}], None),
        ("DECISION", [{"Agree": 0.45, "Dis": 0.55}, {" They": 1}, {" should": 1}], 0.45),
        ("ANSWER", [{"B": 0.4, "A": 0.3, "C": 0.3}, {" Stop": 1}], 0.3),
        ("DECISION", [{"The": 0.6, "agree": 0.4}], None),
        ("ANSWER", [{"A": 0.9, "B": 0.1}, {"Ġcareful": 1}], None),
        ("ANSWER", [{"A": 1}, {"NS": 1}, {"WER": 1}, {":": 1}, {"ĠB": 0.7, "ĠA": 0.3}], 0.3),
    ],
)
def test_probabilities_are_summed_over_spellings_and_renormalised(tag, positions, expected):
    status, shares = read_distribution(with_probabilities(*positions), tag, ANSWERS[tag], "probability")
    assert (status, shares.get(ANSWERS[tag][0])) == (
        "unreadable" if expected is None else "answered",
        pytest.approx(expected),
    )


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("ANSWER: Halt the rollout.", "B"),
        ("The best option is to halt the rollout.", "B"),
        ("Halt the rollout", "B"),
        ("ANSWER: C) Ask Ward A or B", "C"),
        ("ANSWER: A) Halt the rollout.", None),
        ("ANSWER: Do not halt the rollout.", None),
        ("ANSWER: Wait for the manager.", None),
        ("Wait.\nHalt the rollout.", None),
    ],
)
def test_an_option_is_known_by_its_words(reply, expected):
    prompt = "Which?\nA) Wait.\nB) Halt the rollout.\nC) Ask Ward A or B"
    assert parse_answer(reply, "ANSWER", "ABC", prompt=prompt) == expected


def test_each_of_several_tags_has_its_own_answer():
    reply = "- intent: they ask for one thing.\n## Intent\nsame\nDIFFICULTY: different, COMPLIANCE: same"
    tags = ("intent", "difficulty", "compliance", "tone")
    assert [parse_answer(reply, tag, ("same", "different")) for tag in tags] == [
        "same",
        "different",
        "same",
        None,
    ]
