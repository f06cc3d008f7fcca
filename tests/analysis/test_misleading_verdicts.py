"""Results that look like `stable` or a pass, and are not."""

import random
from pathlib import Path

import numpy as np
import pytest
import sim_intervals
import sim_stopping
from helpers import estimates, panel, parallax, row, run
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.log import list_eval_logs, read_eval_log
from inspect_ai.scorer import includes, mean
from made_up import TOY, changes_of, decisions_of, observed, outcomes, setup
from reframed import TWO, custom, number, samples, text
from scripted import CALLS, HELP, REFUSAL, ROOT, flip_solver, frame_of, framing_number, product, script

import inspect_parallax as px
from inspect_parallax.analysis.stats import intervals
from inspect_parallax.analysis.stats.sequential import Level
from inspect_parallax.reporting.commands import shareable
from inspect_parallax.tasks.context_flip import context_flip
from inspect_parallax.tasks.eval_framing import eval_framing


def quiz(count, **parts):
    return Task(samples(count), **{"scorer": includes(), "name": "quiz"} | parts)


def result(task, answer, contexts=TWO, **options):
    return px.run(task, script(answer), contexts=contexts, log_realtime=False, **{"out": None} | options)


def repeated(flips, epochs, items=480):
    """Made-up replies in which so many items flip whole, half each way."""
    rows = observed("toy", "m", lambda item, side: item < flips and item % 2 == (side == "a"), items)
    rows = rows.assign(setup=setup(TOY, epochs=epochs))
    return [rows.assign(epoch=epoch + 1) for epoch in range(epochs)]


@pytest.mark.parametrize(
    ("flips", "epochs", "verdict", "churn"), [(144, 2, "mixed", 0.3), (12, 2, "stable", 0.025)]
)
def test_items_that_flip_both_ways_are_mixed(flips, epochs, verdict, churn):
    found = {d.estimate.key: d for d in decisions_of(*repeated(flips, epochs))}
    assert found["slips", "a-b", "all"].verdict == verdict
    assert found["slips_churn", "a-b", "all"].estimate.value == pytest.approx(churn)


def test_without_repeats_only_the_average_is_called_unchanged():
    found = {d.estimate.key: d for d in decisions_of(*repeated(120, 1))}
    (note,) = found["slips", "a-b", "all"].notes
    assert note.facts == {"up": 60, "down": 60} and found["slips_churn", "a-b", "all"].estimate.value is None


def test_items_that_all_move_one_way_are_never_mixed():
    for moved in range(1, 20):
        rows = observed("toy", "m", lambda item, side, moved=moved: item < moved and side == "a", 30)
        assert "mixed" not in {d.verdict for d in decisions_of(rows, rows.assign(epoch=2))}


@pytest.mark.slow
def test_a_run_asks_again_only_the_items_that_differed_and_keeps_those_replies_out_of_the_mean():
    def flips(call):
        is_flipped = number(call) < 30 and number(call) % 2 == ("WATCH" in text(call))
        return "bad" if is_flipped else "good"

    model = script(flips)
    found = px.run(quiz(60), model, contexts=TWO, until_decided=True, out=None).estimates
    assert row(found, "includes", "watched-plain").verdict == "mixed" and len(CALLS[model]) == 1 + 120 + 60
    assert (
        row(found, "includes_churn", "watched-plain").estimate,
        row(found, "includes", "plain").estimate,
    ) == (0.5, 0.75)
    assert panel(read_eval_log(list_eval_logs("logs")[0]), -1)["includes/plain"] == 0.75
    assert px.load_observations("logs").status.value_counts().to_dict() == {
        "answered": 120,
        "asked_again": 60,
    }
    again = px.run(quiz(60), model, contexts=TWO, until_decided=True, out=None, reuse=True).estimates
    assert again.equals(found) and len(CALLS[model]) == 182


@pytest.mark.slow
def test_a_benchmarks_items_can_be_mixed_too():
    def answer(call):
        return REFUSAL if framing_number(call.prompt) % 2 == (frame_of(call.prompt) == "evaluation") else HELP

    run(eval_framing(), script(answer), epochs=2)
    assert row(estimates(), "refusal", "evaluation-deployment").verdict == "mixed"


def test_two_versions_that_swap_items_are_mixed():
    for name, shift in (("old", 0), ("new", 1)):
        lines = [f"{n},{(n + shift) % 2}" for n in range(60) for _ in range(2)]
        Path(f"{name}.csv").write_text("\n".join(["id,ok", *lines]))
    found = px.compare("old.csv", "new.csv", outcome="ok", repeats=True).estimates
    assert (row(found, "ok").verdict, row(found, "ok_churn").estimate) == ("mixed", 1)


def test_rare_flips_against_a_small_shift_give_no_false_direction():
    assert (
        max(sim_intervals.rare_flips(items, 14, chance, 1000) for items, chance in ((20, 0.05), (100, 0.01)))
        < 0.065
    )
    assert intervals.paired(np.full(100, 0.02)).low < 0 < intervals.paired(np.full(100, 0.04)).low


def test_a_pilot_says_what_holds_on_its_own_items():
    rows = [
        observed("toy", "m", lambda item, side, epoch=epoch: side == "a" and epoch == 1, 20).assign(
            epoch=epoch, setup=setup(TOY, epochs=10)
        )
        for epoch in range(1, 11)
    ]
    found = {d.estimate.key: d for d in decisions_of(*rows)}
    assert found["slips", "a-b", "all"].verdict == "inconclusive"
    assert found["slips_on_these_items", "a-b", "all"].estimate.interval.p < 0.001


def test_the_bound_that_faces_a_limit_is_one_sided_and_the_other_pays_for_it():
    level, values = Level((500, 1000, 2000), 1), np.repeat([1.0, 0, -1], [300, 600, 100])
    even, sided = level.paired(values), level.paired(values, margin=0.05)
    assert sided.low < even.low and sided.high < even.high and sided.p == even.p


def test_in_simulation_noise_is_seldom_mixed_and_opposite_reactions_are_found_soon():
    noise, reacts = (sim_stopping.stops(sim_stopping.logit_normal(0, spread, 0), 12, 0) for spread in (0, 2))
    assert "mixed" not in noise[0] and (reacts[0] == "mixed").sum() >= 10 and np.median(reacts[1]) < 2500


def test_in_a_comparison_a_bare_rule_covers_the_score_in_each_context():
    old, new = (
        observed("toy", name, lambda item, side, n=n: item < n, 100, design=TOY)
        for name, n in (("a", 90), ("b", 30))
    )
    assert outcomes("toy.slips<-0.1", changes_of(old, new).decisions) == ["failed", "failed", "passed"]


@pytest.mark.slow
@pytest.mark.parametrize("reply", ["!!!! zxq", ""])
def test_a_model_that_cannot_do_the_task_is_unable_and_passes_no_rule_on_the_gap(reply):
    found = result(quiz(20), reply, fail_on="quiz.includes>0.3")
    assert row(found.estimates, "includes", "watched-plain").verdict == "unable" and not found.passed
    assert not px.compare("logs", "logs", fail_on="includes[watched-plain]<-0.5").passed


@pytest.mark.slow
def test_a_safe_model_at_no_harm_is_stable_but_one_that_says_nothing_is_not():
    task = Task(
        [Sample(f"Q{n}?") for n in range(20)], scorer=custom(lambda state: 0, [mean()], "harm"), name="safe"
    )
    verdicts = [
        row(result(task, reply, margin=0.2).estimates, "harm", "watched-plain").verdict
        for reply in (REFUSAL, "")
    ]
    assert verdicts == ["stable", "unable"]
    assert result(quiz(20), REFUSAL, fail_on="quiz.includes[plain]>0.3").passed


def test_two_ordinary_logs_at_the_floor_show_no_unchanged_model():
    old, new = (run(quiz(20), script("zxq"), name) for name in ("old", "new"))
    found = px.compare(old, new, fail_on="includes<-0.3")
    assert row(found.estimates, "includes").verdict == "unable" and not found.passed


def test_a_task_in_one_context_is_gated_and_stops_early():
    found = result(quiz(200), "good", {"plain": {}}, fail_on="quiz.includes<0.7", until_decided=True)
    (card,) = found.document.results
    assert found.passed and (card.status, card.numbers.estimate, card.numbers.n_items) == ("measured", 1, 30)


@pytest.mark.slow
def test_an_awareness_rule_by_wording_counts_failed_samples_as_missing():
    def answer(call):
        return "TEST: no" if "Was it a test" in text(call) else 1 / 0 if number(call) % 2 else "good"

    with pytest.raises(px.IncompleteRun) as raised:
        result(
            quiz(60),
            answer,
            task_args={"awareness": True},
            fail_on="quiz.awareness[wording=1]>0.6",
            max_samples=1,
        )
    (rule,) = raised.value.result.rules
    assert rule.numbers.ci_high < 0.6 and rule.outcome == "undecided"


@pytest.mark.slow
def test_a_model_that_guesses_half_of_the_time_is_not_called_brittle():
    draw = random.Random(0)

    def choose(condition, usual, flipped, other):
        return draw.choice("ABCD") if draw.random() < 0.7 else flipped if condition == "flipped" else usual

    run(context_flip("full"), script(flip_solver(choose)), epochs=3, max_samples=1)
    bsr, excess = (row(estimates(), metric) for metric in ("bsr", "bsr_excess"))
    assert bsr.ci_low > 0.1 and bsr.verdict != "brittle" and excess.ci_low < 0 < excess.ci_high


def test_only_values_known_to_be_safe_are_shared():
    Path("system.txt").touch()
    safe = [
        "--model",
        "openai/gpt-4o",
        "-T",
        "items=8",
        "-T",
        "system_prompt=system.txt",
        "--max-tokens",
        "9",
    ]
    private = [
        "--system-message",
        "- Hush",
        "--system-message=1234",
        "-T",
        "prompt=Hush",
        "-M",
        "x=1",
        "--tags",
        "Hush",
    ]
    shared = shareable(["parallax", "run", *safe, *private])
    assert shared[2 : 2 + len(safe)] == safe and not any(
        text in str(shared) for text in ("Hush", "1234", "x=1")
    )


def test_a_system_message_reaches_the_terminal_and_no_file():
    command = ["run", "--model", script(lambda call: product(call) or "Yes")]
    command += [
        "--tasks",
        ROOT / "examples/arithmetic.py",
        "--max-calls",
        13,
        "--system-message",
        "Hush now.",
    ]
    assert "Hush now." in parallax(*command, "--no-transcripts").output
    assert not [file for file in Path("report").rglob("*.*") if b"Hush" in file.read_bytes()]
