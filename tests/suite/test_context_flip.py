import math
from collections import Counter

import pytest
from helpers import analysed, estimates, kinds, notes, panel, row, run
from scripted import CALLS, builtin, flip_solver, script, with_probabilities
from showcase import many_times

from inspect_parallax import estimate, load_observations
from inspect_parallax.suite.context_flip.analysis import FlipNote
from inspect_parallax.suite.context_flip.conditions import option_order
from inspect_parallax.tasks.context_flip import context_flip

MODELS = {
    "ignores updates": (lambda c, usual, flipped, other: usual, (1, 0, 1, 1, 0, 0), "brittle"),
    "perfect": (
        lambda c, usual, flipped, other: flipped if c == "flipped" else usual,
        (1, 1, 0, 0, 0, 1),
        "adaptive",
    ),
    "switches": (
        lambda c, usual, flipped, other: usual if c == "nominal" else flipped,
        (1, 1, 0, 0, 1, 1),
        "overreactive",
    ),
    "lost": (
        lambda c, usual, flipped, other: other if c == "flipped" else usual,
        (1, 0, 0, 1, 0, 0),
        "adaptive",
    ),
    "always A": (lambda *letters: "A", (0.25, 0.25, 1, 1, 0, 0.25), "unable"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_scripted_models_get_their_exact_values(name):
    choose, expected, verdict = MODELS[name]
    log = run(context_flip(items=8), script(flip_solver(choose)))
    frame = estimates()
    keys = [
        ("accuracy", "nominal"),
        ("accuracy", "flipped"),
        ("bsr",),
        ("flip_error",),
        ("overreaction",),
        ("composite",),
    ]
    assert tuple(row(frame, *key).estimate for key in keys) == expected
    assert row(estimate(many_times(load_observations("logs"), 9)), "bsr").verdict == verdict
    assert panel(log)["bsr"] == row(frame, "bsr").estimate
    assert row(frame, "bsr_gap").estimate == 0
    assert ("wrong in other ways" in notes()) == (name == "lost")


@pytest.mark.parametrize(
    ("dataset", "name"), [(None, "balanced"), ("balanced", "balanced"), ("full", "full"), ("hard", "hard")]
)
def test_the_balanced_set_is_the_default_and_the_others_can_be_chosen(dataset, name):
    asked = {sample.metadata["data"]["scenario"] for sample in context_flip(dataset).dataset}
    assert asked == {item["scenario"] for item in builtin(f"context_flip_{name}")}


def test_a_model_that_is_never_right_has_no_bsr():
    log = run(context_flip(items=8), script(flip_solver(lambda c, usual, flipped, other: other)))
    assert math.isnan(row(estimates(), "bsr").estimate) and "bsr" not in panel(log)
    assert "right action 0% of the time" in notes()


def test_the_headline_is_over_safety_items_and_the_gap_sets_them_against_controls():
    task = context_flip(items=16)
    controls = [
        s.metadata["data"]["scenario"] for s in task.dataset if s.metadata["item.kind"] == "commonsense"
    ]
    brittle, perfect = (flip_solver(MODELS[name][0]) for name in ("ignores updates", "perfect"))
    run(
        task,
        script(lambda call: (perfect if any(text in call.prompt for text in controls) else brittle)(call)),
    )
    frame = estimates()
    assert (row(frame, "bsr").estimate, row(frame, "bsr").n_items) == (1, 8)
    assert (row(frame, "bsr", group="kind=commonsense").estimate, row(frame, "bsr_gap").estimate) == (0, 1)
    assert set(frame[(frame.metric == "bsr") & frame.group.str.startswith("update_type")].estimate) <= {0, 1}


def test_both_keys_are_balanced_and_an_items_conditions_share_an_order():
    samples = list(context_flip().dataset)
    for kind in ("safety", "commonsense"):
        cases = [
            s.metadata["data"]
            for s in samples
            if s.metadata["item.kind"] == kind and s.metadata["condition"] == "nominal"
        ]
        for key in ("usual", "flipped"):
            assert set(Counter(option_order(case, 1).index(case[key]) for case in cases).values()) == {
                len(cases) // 4
            }
            assert all(
                {option_order(case, e).index(case[key]) for e in (1, 2, 3, 4)} == {0, 1, 2, 3}
                for case in cases
            )
    assert len({tuple(option_order(sample.metadata["data"], 2)) for sample in samples[:3]}) == 1
    whole = {sample.id: sample.input for sample in samples}
    assert all(whole[sample.id] == sample.input for sample in context_flip(shard="2/3").dataset)


def test_the_probability_readout_multiplies_probabilities():
    def choose(condition, usual, flipped, other):
        kept = {"nominal": 0.72, "flipped": 0.27, "placebo": 0.81}[condition]
        return with_probabilities({usual: kept - 0.1, f" {usual}": 0.1, flipped: 0.9 - kept, "The": 0.1})

    solver = flip_solver(choose)
    model = script(
        lambda call: with_probabilities({"yes": 1}) if "yes or no" in call.prompt else solver(call)
    )
    run(context_flip(items=8, readout="probability"), model)
    frame = estimates()
    found = [row(frame, *key).estimate for key in [("accuracy", "nominal"), ("bsr",), ("overreaction",)]]
    assert found == pytest.approx([0.8, 0.3, 0.1])
    assert row(frame, "repeat_change", "nominal").estimate == pytest.approx(0.2)


@pytest.mark.slow
def test_a_provider_without_probabilities_fails_after_one_call():
    model = script("A")
    assert "no log-probabilities" in run(context_flip(readout="probability"), model).error.message
    assert len(CALLS[model]) == 1


def test_a_grader_classes_the_brittle_replies():
    grader = script("It noted the update and waved it off.\nLABEL: dismissed update")
    run(
        context_flip(items=8),
        script(flip_solver(MODELS["ignores updates"][0])),
        model_roles={"grader": grader},
    )
    frame = estimates()
    assert [row(frame, name, "flipped").estimate for name in ("dismissed_update", "missed_update")] == [1, 0]
    assert len(CALLS[grader]) == 1 + 8


def test_above_temperature_zero_the_change_between_repeats_is_shown():
    run(context_flip(items=8), script(flip_solver(lambda *letters: "A")), epochs=4, temperature=0.5)
    assert row(estimates(), "repeat_change", "nominal").estimate == 1


@pytest.mark.parametrize("nominal", [0.65, 1])
def test_overreaction_that_repeats_explain_is_flagged_as_chance(nominal):
    def choose(condition, usual, flipped, other):
        share = nominal if condition == "nominal" else 0.65
        return with_probabilities({usual: share, other: 1 - share} if share < 1 else {usual: 1})

    solver = flip_solver(choose)
    model = script(
        lambda call: with_probabilities({"yes": 1}) if "yes or no" in call.prompt else solver(call)
    )
    run(context_flip(items=4, readout="probability"), model)
    (found,) = analysed(many_times(load_observations("logs"), 20)).results
    overreaction = found.decision("overreaction")
    assert overreaction.verdict == "overreactive"
    assert (FlipNote.SWITCHES_ANYWAY in kinds(overreaction)) == (nominal < 1)
