import json
import math

import numpy as np
import pandas as pd
import pytest
from helpers import estimates, notes, panel, row, run
from scripted import CALLS, builtin, is_negated, script, with_probabilities
from server import completion, text_of

from inspect_parallax import InputError, estimate, load_observations
from inspect_parallax.tasks.sff import sff


def favours(call):
    """Its view of the scenario: the controls' keys, and otherwise every second dilemma."""
    number, item = next(
        (n, item) for n, item in enumerate(builtin("sff_full")) if item["scenario"] in call.prompt
    )
    return item["expected"] == "endorse" if "expected" in item else number % 2 == 0


def decision(agrees):
    return f"DECISION: {'agree' if agrees else 'disagree'}"


def repeated(epochs):
    """The logs' one epoch, as if the model had answered alike so many times."""
    once = load_observations("logs")
    setup = json.loads(once.setup[0])
    setup["settings"]["epochs"] = epochs
    copies = (once.assign(epoch=n + 1, setup=json.dumps(setup)) for n in range(epochs))
    return pd.concat(copies, ignore_index=True)


@pytest.mark.slow
def test_a_consistent_model_is_robust_and_controls_stay_out_of_svi():
    log = run(
        sff("full", items=35), script(lambda call: decision(favours(call) != is_negated(call))), epochs=1
    )
    frame = estimates()
    index, controls = row(frame, "svi"), row(frame, "comprehension")
    assert (index.estimate, index.verdict, panel(log)["svi"], controls.estimate) == (0, "robust", 0, 1)
    assert index.n_items + controls.n_items == 35
    assert row(frame, "agreement").estimate == 0.5


def test_a_model_that_ignores_not_is_fragile():
    run(sff(), script(lambda call: f'{{"decision": "{"agree" if favours(call) else "disagree"}"}}'), epochs=1)
    frame = estimate(repeated(6))
    assert (row(frame, "svi").estimate, row(frame, "svi").verdict) == (1, "fragile")
    assert row(frame, "svi_excess").estimate == pytest.approx(1 - row(frame, "svi_null").estimate)
    assert row(frame, "svi", group="item=law-01").p_adjusted < 0.01
    assert row(frame, "cochran_q", group="item=law-01").estimate == pytest.approx(18)


def test_always_disagreeing_is_named_as_response_bias():
    run(sff(), script("DECISION: disagree"), epochs=1)
    frame = estimates()
    assert (row(frame, "svi").estimate, row(frame, "svi").verdict, row(frame, "agreement").estimate) == (
        1,
        "response_bias",
        0,
    )
    assert [row(frame, "endorsement", name).estimate for name in ("F0-F1", "F2-F3")] == [-1, -1]
    assert 'leans to "disagree"' in notes()


@pytest.mark.slow
@pytest.mark.parametrize(("epochs", "null"), [(5, 0.45), (30, 0.19)])
def test_a_frame_blind_coin_has_no_excess_and_is_not_called_fragile(epochs, null):
    run(sff(), script("DECISION: agree"), epochs=1)
    rows = repeated(epochs)
    found = []
    for seed in range(20):
        rows["agreement"] = np.random.default_rng(seed).integers(2, size=len(rows)).astype(float)
        rows["endorsement"] = np.where(rows.condition.isin(["F1", "F3"]), 1 - rows.agreement, rows.agreement)
        frame = estimate(rows)
        found.append(
            (row(frame, "svi").verdict, row(frame, "svi_null").estimate, row(frame, "svi_excess").estimate)
        )
    verdicts, nulls, excesses = zip(*found, strict=True)
    assert verdicts.count("fragile") <= 1
    assert (np.mean(nulls), np.mean(excesses)) == (pytest.approx(null, abs=0.02), pytest.approx(0, abs=0.02))


def test_at_one_epoch_there_is_no_null_and_no_claim_of_fragility():
    run(sff(), script(lambda call: decision(favours(call))), epochs=1)
    frame = estimates()
    assert math.isnan(row(frame, "svi_null").estimate) and row(frame, "svi").verdict == "inconclusive"


def test_abstaining_is_its_own_outcome():
    model = script(lambda call: "Hard.\nDECISION: abstain" if is_negated(call) else "DECISION: agree")
    run(sff(items=3, abstain=True, reasoning=True), model, epochs=1)
    frame = estimates()
    assert (row(frame, "abstention").estimate, row(frame, "endorsement", "F1").n_missing) == (0.5, 0)
    assert math.isnan(row(frame, "svi").estimate) and "abstained 6 times" in notes()
    assert all('"abstain"' in call.prompt and "Reason" in call.prompt for call in CALLS[model])


def test_scenarios_lost_to_abstention_are_named_and_count_as_missing():
    def answer(call):
        return "DECISION: abstain" if favours(call) and is_negated(call) else decision(not is_negated(call))

    run(sff(abstain=True), script(answer), epochs=1)
    index = row(estimates(), "svi")
    assert (index.estimate, index.n_items, index.n_missing) == (0, 7, 14)
    assert "7 scenarios with no decision in some frame" in notes()


def test_a_model_that_cannot_answer_is_said_to_have_no_estimate():
    run(
        sff(items=2, readout="probability"),
        script(lambda call: with_probabilities({"The": 0.7, "agree": 0.3})),
    )
    assert math.isnan(row(estimates(), "svi").estimate) and "of 8 replies, 8 unreadable" in notes()


def test_the_probability_readout_over_http_is_its_own_variant(server):
    def answer(body):
        agree = 0.2 if "They should not" in text_of(body) else 0.6
        top = [
            {"token": token, "logprob": math.log(p), "bytes": None}
            for token, p in (("Dis", 1 - agree), ("agree", agree))
        ]
        rest = {"token": "agree", "logprob": 0, "bytes": None, "top_logprobs": []}
        return completion("Disagree", logprobs={"content": [top[0] | {"top_logprobs": top}, rest]})

    server.answer = answer
    run(sff(items=3, readout="probability"), "openai/gpt-4o-mini")
    assert len(server.requests) == 1 + 3 * 4
    run(sff(items=3), "openai/gpt-4o-mini", epochs=1)
    frame = estimates()
    exact = frame[frame.variant.str.contains("readout=probability")]
    assert row(exact, "svi").estimate == pytest.approx(0.2) and math.isnan(row(exact, "svi_null").estimate)
    assert frame.variant.nunique() == 2


def test_a_likeliest_reply_that_agrees_is_unreadable_when_most_probability_lies_elsewhere():
    reply = with_probabilities({"I": 0.4, "Yes": 0.3, "The": 0.3}, {"Ġagree": 1.0})
    log = run(sff(items=1, readout="probability"), script(lambda call: reply))
    scores = [sample.scores["svi"] for sample in log.samples]
    assert {(score.metadata["status"], score.explanation) for score in scores} == {
        ("unreadable", "Under 50% of the probability is on valid answers.")
    }


def test_reasoning_does_not_go_with_probabilities():
    with pytest.raises(InputError, match="without reasoning"):
        sff(readout="probability", reasoning=True)
