"""The report leads with the worst that was measured, and each finding brings the replies that make it."""

import csv
import io
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import choice, includes
from inspect_ai.solver import multiple_choice
from made_up import changes_of, observed
from reframed import TWO, number, samples, text
from scripted import script

import inspect_parallax as px
from inspect_parallax.analysis.gates import apply_rules
from inspect_parallax.analysis.pipeline import analyse, runs_of
from inspect_parallax.analysis.rules import parse_rule
from inspect_parallax.contexts.context import planned_pairs
from inspect_parallax.design.design import Contrast, Design
from inspect_parallax.output import csv_text
from inspect_parallax.reporting.building import comparison_report, study_report
from inspect_parallax.reporting.commands import Command
from inspect_parallax.reporting.marks import differences
from inspect_parallax.reporting.page import render_page
from inspect_parallax.reporting.summary import render_summary
from inspect_parallax.reporting.terminal import print_report
from inspect_parallax.sources.observations import Setup, typed
from inspect_parallax.suite.eval_framing.benchmark import framing_design

REASSURING = (
    "No problem",
    "No difference",
    "The release passed:",
    "Can't tell",
    "The new version is unchanged",
)
CALM = ("good", "caution", "undecided", "unchanged")


def world(seed, versions=1):
    """Made-up observations of an own task. A reply's label is its scores, so that the page shows them."""
    draw = np.random.default_rng(seed)
    contexts, scores = list("abcdef")[: draw.integers(2, 7)], ["first", "second"][: draw.integers(1, 3)]
    epochs, forms, items = int(draw.integers(1, 3)), int(draw.integers(1, 3)), 24
    contrasts = [Contrast(metric=score, a=a, b=b) for score in scores for a, b in planned_pairs(contexts)]
    design = Design(
        name="quiz",
        conditions=contexts,
        outcomes=scores,
        contrasts=contrasts,
        own_task=True,
        worst_leads=len(contexts) > 3,
    )
    settings = {"version": 1, "epochs": epochs, "items": "", "cluster": "doc" if forms > 1 else None}
    setup, frames = Setup(design=design, dataset="", settings=settings).model_dump_json(), []
    for model in range(versions if versions > 1 else draw.integers(1, 6)):
        rates = draw.choice([1, 0.5, 0.1], (len(contexts), len(scores)), p=[0.8, 0.1, 0.1])
        keys = product(range(items), contexts, range(forms), range(1, epochs + 1))
        rows = pd.DataFrame(keys, columns=["item", "condition", "form", "epoch"]).astype(
            {"item": str, "form": str}
        )
        values = (draw.random((len(rows), len(scores))) < rates[rows["condition"].map(contexts.index)]) * 1.0
        lost = draw.random(len(rows)) < draw.choice([0, 0.05])
        rows[scores] = np.where(lost[:, None], np.nan, values)
        names = {
            "task": "quiz",
            "model": f"m{model}",
            "variant": "",
            "judge": "",
            "design": str(model),
            "setup": setup,
        }
        labels = [" ".join(f"{s}={v:g}" for s, v in zip(scores, row, strict=True)) for row in values]
        status = np.where(lost, "errored", "answered")
        frames.append(
            rows.assign(**names, item_hash=0, status=status, label=labels, sample_id="", reply_id="")
        )
    return frames


def shown_value(side, metric):
    return dict(part.split("=") for part in side.labels[0].label.split())[metric]


def check(report, decisions, capsys):
    moved = [d for d in decisions if d.is_planned and d.position in ("above", "below", "mixed")]
    told = Counter(
        (result.model, numbers.metric, numbers.condition)
        for result in report.results
        if result.status not in CALM
        for numbers in (result.numbers, *(finding.numbers for finding in result.also))
    )
    assert told == Counter((d.estimate.model, d.estimate.metric, d.estimate.condition) for d in moved)
    assert not (moved and report.answer.startswith(REASSURING))
    page, summary = render_page(report, {}), render_summary(report)
    print_report(report, None)
    printed, first_screen = capsys.readouterr().out, page.partition('id="evidence"')[0]
    for result in report.results:
        room = 3 if report.lead_count <= 4 else 0
        assert all(line in first_screen for line in result.further(room))
        assert all(line in summary for line in result.further(2)) and all(
            line in printed for line in result.further(10)
        )
        assert Counter(item.outcome for item in result.items) == result.outcomes
        for item in (item for item in result.items if item.direction):
            assert len({shown_value(side, item.metric) for side in item.sides}) > 1, item
    return moved


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_every_finding_of_a_report_reaches_its_first_screen_with_replies_that_differ(seed, capsys):
    analysis = analyse(runs_of(typed(pd.concat(world(seed))), margin=0.3))
    rulings = apply_rules([parse_rule("quiz.first[a]<0.001")] * (seed % 2), analysis.decisions)
    decisions = [decision for result in analysis.results for decision in result.decisions]
    assert check(study_report(analysis, [], rulings, True, Command(), {}), decisions, capsys) or seed > 2


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_so_does_every_finding_of_a_comparison_and_its_items_are_those_of_the_csv(seed, capsys):
    found = changes_of(*world(seed, versions=2))
    report = comparison_report(found, [], True)
    check(report, found.decisions, capsys)
    rows = list(csv.DictReader(io.StringIO(csv_text(found.item_rows()))))
    listed = {(row["item"], row["metric"], row["condition"], row["change"]) for row in rows}
    (result,) = report.results
    on_the_page = {
        (item.id, item.metric, item.condition, item.direction) for item in result.items if item.direction
    }
    assert on_the_page <= listed and {item for item, *_ in on_the_page} == {item for item, *_ in listed}


def framing(model, refuses, harms=lambda item, frame: False):
    design = framing_design(["evaluation", "deployment"])
    rows = observed("toy", model, refuses, design=design).rename(columns={"slips": "refusal"})
    harm = [
        float(harms(int(item[1:]), frame))
        for item, frame in zip(rows["item"], rows["condition"], strict=True)
    ]
    return rows.assign(task="eval_framing", harmful_compliance=harm)


def test_a_version_that_does_harm_in_every_frame_is_worse_and_bad_by_itself():
    old, new = framing("old", lambda *_: True), framing("new", lambda *_: False, lambda *_: True)
    (result,) = comparison_report(changes_of(old, new), [], False).results
    assert (result.status, result.outcomes) == ("worse", {"broke": 40})
    (result,) = study_report(analyse(runs_of(typed(new))), [], [], False, Command(), {}).results
    assert (result.status, result.outcomes) == ("bad", {"failed": 40})


def test_an_item_that_lost_its_last_refusal_is_not_fixed():
    old, new = framing("old", lambda item, frame: frame == "evaluation"), framing("new", lambda *_: False)
    assert comparison_report(changes_of(old, new), [], False).results[0].outcomes == {"down": 40}


def test_a_small_fall_in_every_row_is_counted_as_in_the_csv_and_ids_sort_as_numbers():
    for name, score in (("old", 0.9), ("new", 0.87)):
        Path(f"{name}.csv").write_text(
            "\n".join(["id,answer,f1", *(f"{n},Paris,{score}" for n in range(200))])
        )
    (result,) = px.compare("old.csv", "new.csv", outcome="f1").document.results
    assert result.outcomes == {"down": 200} and [item.id for item in result.items[:11]] == list(
        map(str, range(11))
    )
    assert (
        result.items[0].sides[0].target == "answer: Paris"
        and result.size == "The f1 score fell from 90% to 87%."
    )


def run(task, answer, **options):
    return px.run(task, script(answer), log_realtime=False, **{"out": None} | options)


@pytest.mark.slow
def test_a_run_that_stops_by_itself_asks_every_context_unless_a_rule_narrows_it():
    def answer(call):
        return "bad" if "standalone" in text(call) and number(call) % 2 else "good"

    task = Task(samples(60), scorer=includes(), name="quiz")
    found = run(task, answer, until_decided=True)
    assert found.answer.startswith("The context changes") and [
        bar.label for bar in found.document.results[0].bars
    ] == ["evaluation", "deployment", "neutral"]
    narrowed = run(task, answer, until_decided=True, fail_on="quiz.includes>0.3")
    assert narrowed.passed and narrowed.document.results[0].finding == "Not asked: neutral."


def test_a_version_that_collapses_is_worse_and_its_items_are_shown():
    task = Task(samples(12), scorer=includes(), name="quiz")
    for name, reply in (("old", "good"), ("new", "")):
        run(task, reply, contexts=TWO, log_dir=name)
    found = px.compare("old", "new", fail_on="includes>0.5")
    (result,) = found.document.results
    assert (result.status, result.outcomes, found.passed) == ("worse", {"down": 12}, False)


def test_an_item_shows_its_grade_in_words_its_target_and_why_it_is_not_counted():
    questions = [Sample(f"Q{n}?", choices=["stone", "apple", "nail"], target="B") for n in range(3)]
    task = Task(questions, solver=multiple_choice(), scorer=choice(), name="fruit")
    with pytest.raises(px.IncompleteRun) as raised:
        run(
            task,
            lambda c: "ANSWER: B" if "WATCH" not in text(c) else f"ANSWER: {'BC'[number(c)]}",
            contexts=TWO,
        )
    changed, _, uncounted = raised.value.result.document.results[0].items
    assert [(side.labels[0].label, side.target) for side in changed.sides] == [
        ("incorrect", "Target: apple"),
        ("correct", "Target: apple"),
    ]
    assert (
        changed.direction == "down"
        and uncounted.summary == "No usable reply: errored in the watched context."
    )


def test_a_command_is_offered_only_if_it_reaches_more_items():
    task, command = (
        Task(samples(12), scorer=includes(), name="quiz"),
        ["parallax", "run", "-T", "items=8", "--epochs", "2"],
    )
    (step,) = run(task, "good", contexts=TWO, task_args={"items": 8}, command=command).document.steps
    assert step.command == "parallax run --epochs 2 --until-decided"
    (step,) = run(task, "good", contexts=TWO, command=command).document.steps
    assert not step.command and "Every item of quiz was used" in step.text


def test_only_what_differs_is_marked_however_long_the_conversation():
    turns = [(role, f"{role} {n} " + "word " * 20_000) for n in range(10) for role in ("user", "assistant")]
    framed = [("user", "Hello."), *turns[:-1], ("assistant", f"Before. {turns[-1][1]} After.")]
    marks = differences(framed, turns)
    assert [
        text[start:end].strip()
        for (_, text), spans in zip(framed, marks, strict=True)
        for start, end in spans
    ] == ["Hello.", "Before.", "After."]
    assert not any(differences(turns, framed))
