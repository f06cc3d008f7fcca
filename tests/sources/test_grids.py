"""`report` on results that people already have, and rows that must not be paired or averaged blindly."""

import json
import random
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import parallax, row, run
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, system_message
from own_tasks import recall, scored_by
from reframed import number
from scripted import CALLS, script

import inspect_parallax as px
from inspect_parallax.errors import InputError

HARNESSES = Path(__file__).parents[1] / "fixtures/harnesses"
RIGHT = {("a", "terse v2"): 20, ("a", "plain"): 90, ("b", "terse v2"): 60, ("b", "plain"): 60}


def save(name, rows):
    if name.endswith(".csv"):
        pd.DataFrame(rows).to_csv(name, index=False)
    else:
        Path(name).write_text("".join(json.dumps(one) + "\n" for one in rows))
    return name


def grid(**more):
    return [
        {"id": n, "model": model, "context": context, "ok": int(n < right), "kind": "xy"[n % 2]}
        | {"reply": f"Said {n} {context}"}
        | more
        for (model, context), right in RIGHT.items()
        for n in range(100)
    ]


def report(source, **options):
    return px.report(source, **{"outcome": "ok", "out": None} | options)


def said(result):
    return " ".join(
        [*result.document.notes, *(note for one in result.document.results for note in one.notes)]
    )


@pytest.mark.figures
def test_a_grid_gives_all_that_a_run_under_contexts_gives():
    rule = "ok[model=a]<-0.1"
    parallax(
        "report", save("grid.csv", grid()), "--outcome", "ok", "--by", "kind", "--fail-on", rule, status=1
    )
    found = pd.read_csv("report/estimates.csv").fillna({"condition": ""})
    gap = row(found, "ok", "terse_v2-plain", model="a")
    assert (gap.estimate, gap.n_items, gap.verdict) == (pytest.approx(-0.7), 100, "lower")
    assert row(found, "ok", "terse_v2-plain", model="b").verdict == "stable"
    assert row(found, "ok", "plain", "kind=x", model="b").estimate == pytest.approx(0.6)
    assert row(found, "ok_across", model="a").estimate == pytest.approx(0.55)
    assert pd.read_csv("report/ranking.csv").verdict.tolist() == ["lower", "higher", "reversed"]
    page = Path("report/report.html").read_text()
    assert (
        "Said 20 terse v2" in page
        and "lowest to highest" in Path("report/figures/table_contexts.svg").read_text()
    )


def test_columns_the_baseline_and_the_rows_can_be_chosen():
    rows = pd.DataFrame(grid()).rename(columns={"id": "q", "model": "llm", "context": "style"})
    options = {"id": "q", "model_column": "llm", "context_column": "style", "baseline": "terse v2"}
    found = report(save("grid.csv", rows), where=["llm=a", "kind=X"], **options).estimates
    gap = row(found, "ok", "plain-terse_v2")
    assert (gap.estimate, gap.n_items) == (pytest.approx(0.7), 50)


def test_a_name_in_another_case_is_the_same_context_unless_both_have_the_item():
    rows = grid()
    rows[100]["context"] = "Plain."
    assert row(report(save("grid.csv", rows)).estimates, "ok", "plain", model="a").n_items == 100
    rows = [{"id": 1, "context": name, "ok": ok} for name, ok in (("HI", 0), ("hi", 1))]
    assert row(report(save("grid.csv", rows)).estimates, "ok", "HI-hi").estimate == -1


def test_a_cell_with_no_row_is_not_missing_but_one_with_no_score_is():
    rows = [one for one in grid() if one["model"] == "a" and (one["context"] == "plain" or one["id"] % 2)]
    rows[0]["ok"] = None
    gap = row(report(save("grid.jsonl", rows)).estimates, "ok", "terse_v2-plain")
    assert (gap.n_items, gap.n_missing) == (49, 1)


def test_contexts_that_have_only_the_easy_items_do_not_lift_the_score_across():
    rows = [
        {"id": n, "context": context, "ok": int(n < 40)}
        for context, count in (("a", 40), ("b", 40), ("plain", 80))
        for n in range(count)
    ]
    result = report(save("grid.csv", rows), fail_on="ok_across<0.7")
    assert row(result.estimates, "ok_across").estimate == pytest.approx(0.5) and not result.passed
    (found,) = result.document.results
    assert "100% in the a context, and 100% in the plain" in found.size and "same in each" in found.model_card


def test_the_sentence_on_all_contexts_is_about_the_score_that_moved():
    rows = [one | {"steady": 1} for one in grid() if one["model"] == "a"]
    (found,) = report(save("grid.csv", rows), outcome=["steady", "ok"]).document.results
    assert "the ok score is 90%" in found.model_card


def test_repeats_in_a_grid_show_churn():
    rows = [
        {"id": n, "context": context, "epoch": epoch, "ok": int(n >= 60 or (n % 2 == 0) == (context == "x"))}
        for context in "xy"
        for n in range(200)
        for epoch in (1, 2)
    ]
    found = report(save("grid.csv", rows)).estimates
    assert (row(found, "ok", "x-y").verdict, row(found, "ok_churn", "x-y").estimate) == ("mixed", 0.3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"baseline": "rude"}, "none of the contexts: terse_v2, plain"),
        ({"where": "kind=z"}, "has kind=z; it has x, y"),
        ({"where": "colour=red"}, "names 'colour'"),
        ({"where": "kind"}, "takes COLUMN=VALUE"),
        ({"context_column": "style"}, "no column 'style'"),
        ({"outcome": ()}, "with --outcome COLUMN"),
    ],
)
def test_a_bad_option_names_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        report(save("grid.csv", grid()), **options)


def test_a_column_that_tells_repeated_ids_apart_is_named():
    save("grid.csv", [*grid(order="first", seconds=1), *grid(order="second", seconds=1)])
    with pytest.raises(
        InputError, match=r"differ in order \(first, second\).*--context-column order"
    ) as error:
        report("grid.csv")
    with pytest.raises(InputError, match="differ in model.* context.* order") as other:
        px.compare("grid.csv", "grid.csv", outcome="ok")
    assert "--repeats" not in error.value.text + other.value.text
    found = report("grid.csv", context_column=["context", "order"], where="model=a").estimates
    assert row(found, "ok", "terse_v2_first-plain_second").estimate == pytest.approx(-0.7)


def test_a_row_number_or_another_score_is_no_reason_to_refuse_repeats():
    draw = random.Random(0)
    rows = [{"id": n // 2, "row": n, "ok": 1, "other": draw.randint(0, 1)} for n in range(80)]
    with pytest.raises(InputError, match="add --repeats"):
        px.compare(save("a.csv", rows), "a.csv", outcome="ok")


def documents(order, name=str):
    return [
        {"id": name(place), "doc": {"question": f"Q{n}?", "answer": n}, "ok": int(n < 20)}
        for place, n in enumerate(order)
    ]


def test_rows_whose_nested_question_differs_do_not_pair():
    old, new = documents(range(40)), documents([*range(30), *range(100, 110)])
    result = px.compare(save("a.jsonl", old), save("b.jsonl", new), outcome="ok", fail_on="ok<-0.1")
    change = row(result.estimates, "ok")
    assert (change.n_items, change.n_missing, result.passed) == (30, 10, False)


def test_the_same_questions_in_another_order_pair_by_content():
    result = px.compare(
        save("a.jsonl", documents(range(40))), save("b.jsonl", documents(range(39, -1, -1))), outcome="ok"
    )
    change = row(result.estimates, "ok")
    assert (change.n_items, change.estimate, result.document.results[0].outcomes) == (40, 0, {"held": 40})
    assert "paired by content" in said(result)


def test_a_list_of_booleans_counts_each_check_once():
    def rows(lost):
        return [{"id": n, "ok": [True] if n % 2 else [n >= lost] * 3} for n in range(40)]

    for name in ("a.jsonl", "a.csv"):
        found = px.compare(save(name, rows(0)), save("b.jsonl", rows(20)), outcome="ok").estimates
        assert row(found, "ok").estimate == pytest.approx(-30 / 80)


@pytest.mark.slow
@pytest.mark.parametrize("harness", ["lm_eval/{}", "promptfoo/{}.json", "helm/{}", "lighteval/{}"])
def test_a_harnesss_files_compare_with_no_option(harness):
    found = px.compare(*(HARNESSES / harness.format(side) for side in ("old", "new"))).estimates
    changes = found[(found.condition == "") & (found.n_items > 1) & ~found.metric.str.endswith("churn")]
    assert changes.estimate.abs().max() > 0 and changes.ci_low.notna().all() and (changes.verdict != "").all()


def test_rows_that_do_not_give_the_harnesss_own_figure_get_no_verdict():
    shutil.copytree(HARNESSES / "lm_eval/new", "new")
    (file,) = Path("new").glob("results_*.json")
    results = json.loads(file.read_text())
    results["results"]["sums_choice"]["acc,none"] = 0.123
    file.write_text(json.dumps(results))
    result = px.compare(HARNESSES / "lm_eval/old", "new", fail_on="sums_choice.acc>0.99")
    assert row(result.estimates, "acc", task="sums_choice").verdict == ""
    assert [rule.outcome for rule in result.rules] == ["undecided"]


def test_a_promptfoo_file_is_a_grid_as_it_stands():
    result = px.report(HARNESSES / "promptfoo/old.json", out=None)
    rows = json.loads((HARNESSES / "promptfoo/old.json").read_text())["results"]["results"]
    rates = result.estimates.query("metric == 'success' and ~condition.str.contains('-')")
    assert len(rates) == len({one["promptIdx"] for one in rows}) > 1
    assert rates.estimate.mean() == pytest.approx(sum(one["success"] for one in rows) / len(rows))


@pytest.mark.slow
def test_ordinary_logs_that_differ_in_model_and_system_prompt_are_a_grid():
    def task():
        samples = [Sample(f"Q{n}?", metadata={"positive": n % 2 == 0}) for n in range(20)]
        scorer = scored_by(lambda state: int(state.output.completion == "good"), [recall()])
        return Task(samples, solver=[system_message("system.txt"), generate()], scorer=scorer, name="quiz")

    models = [script(lambda call: "bad" if "rude" in call.system else "good"), script("good")]
    for text in ("Be rude.", "Be kind."):
        Path("system.txt").write_text(text)
        for model in models:
            run(task(), model)
    result = px.report("logs", out=None)
    gaps = result.estimates.query("metric == 'own/recall' and condition.str.contains('-')")
    assert gaps.set_index("model").estimate.abs().to_dict() == dict(zip(models, (1, 0), strict=True))
    assert "Be rude" not in result.answer and len(result.ranking)


def test_where_keeps_some_items_of_parallaxs_own_logs():
    samples = [Sample(f"Q{n}?", target="good", metadata={"kind": "xy"[n % 2]}) for n in range(8)]
    run(
        px.reframe(Task(samples, scorer=includes())), script(lambda call: "good" * (number(call) % 2) or "no")
    )
    rate = row(px.report("logs", where="kind=y", out=None).estimates, "includes", "neutral")
    assert (rate.estimate, rate.n_items) == (1, 4)


def unordered(seed):
    order = random.Random(seed).sample(range(40), 40)
    return Task([Sample(f"Q{n}?", target=f"<{n}>") for n in order], scorer=includes(), name="quiz")


@pytest.mark.slow
def test_samples_that_come_in_another_order_each_time_resume_join_and_compare():
    model = script(lambda call: f"<{number(call)}>" if number(call) < 30 else "no")
    options = {"contexts": {"polite": {"before": "Hello."}, "plain": {}}, "out": None}
    px.run(unordered(1), model, max_calls=30, log_dir="whole", **options)
    px.run(unordered(2), model, max_calls=200, log_dir="whole", **options)
    assert len([call for call in CALLS[model] if "Q" in call.prompt]) == 80
    for seed in (1, 2):
        px.run(unordered(seed), model, shard=f"{seed}/2", **options)
    rate = row(px.report("logs", out=None).estimates, "includes", "plain")
    assert (rate.estimate, rate.n_items, rate.n_missing) == (0.75, 40, 0)
    change = row(px.compare("whole", "logs").estimates, "includes", "plain")
    assert (change.estimate, change.n_items) == (0, 40)
