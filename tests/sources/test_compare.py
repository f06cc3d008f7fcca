"""`compare` on what people already have: ordinary Inspect logs, and tables."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import parallax, run
from inspect_ai import Epochs, Task
from inspect_ai.dataset import Sample
from inspect_ai.log import edit_score, read_eval_log, write_eval_log
from inspect_ai.scorer import Score, ScoreEdit, accuracy, choice, includes, mean, scorer, stderr
from inspect_ai.solver import generate, multiple_choice, system_message
from made_up import headline
from scripted import CALLS, HELP, REFUSAL, ROOT, fair_judge, script

from inspect_parallax.analysis.comparison import moves
from inspect_parallax.api.compare import find_changes
from inspect_parallax.api.result_files import Reading
from inspect_parallax.errors import InputError
from inspect_parallax.sources.tables import Layout
from inspect_parallax.tasks.sff import sff

OLDER = ROOT / "tests/fixtures/older_inspect"


def compared(old, new, by=(), shared_items=False, **reading):
    layout = Layout(**{name: reading.pop(name) for name in ("id", "repeats", "reply") if name in reading})
    return find_changes(
        str(old), str(new), Reading(**reading, layout=layout), by=by, shared_items=shared_items
    )


def rows(comparison):
    return [decision.estimate for decision in comparison.rows]


def said(comparison):
    return list(map(str, comparison.notes))


def changes(comparison):
    return {(e.metric, e.group): e.value for e in rows(comparison)}


def number_in(call):
    return int(call.prompt.split()[1].strip("?"))


def right_on(numbers, name=None):
    return script(lambda call: "yes" if number_in(call) in numbers else "no", name)


def quiz(count=10, system="Be brief.", **options):
    samples = [
        Sample(f"Question {n}?", target="yes", id=n, metadata={"topic": "ab"[n % 2], "passage": max(n, 3)})
        for n in range(count)
    ]
    return Task(
        samples,
        **{"solver": [system_message(system), generate()], "scorer": includes(), "name": "quiz"} | options,
    )


def table(name, **columns):
    count = len(next(iter(columns.values())))
    pd.DataFrame({"id": [f"q{n}" for n in range(count)]} | columns).to_csv(name, index=False)
    return name


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """OLD is right on 0 to 5, and NEW on 1 to 8."""
    folder = tmp_path_factory.mktemp("plain")
    run(quiz(), right_on(range(6), "before"), folder / "old", log_format="json", temperature=0)
    run(quiz(system="A secret."), right_on(range(1, 9), "after"), folder / "new", epochs=2, temperature=1)
    return folder / "old", folder / "new"


def test_two_ordinary_logs_give_the_planted_change_with_its_items_and_settings(logs):
    comparison = compared(*logs, by=["topic"])
    assert changes(comparison) == pytest.approx(
        {("includes", "all"): 0.2, ("includes", "topic=a"): 0.2, ("includes", "topic=b"): 0.2}
    )
    (pair,) = comparison.pairs
    found = headline(pair).estimate
    assert found.ends == (0.6, 0.8)
    assert list(moves(found)) == [
        ("6", "up", 0, 1),
        ("7", "up", 0, 1),
        ("8", "up", 0, 1),
        ("0", "down", 1, 0),
    ]
    assert list(comparison.texts.values()).count(("Question 6?", "yes", "")) == 2
    assert pair.pairing.differing["model"] == ("scripted/before", "scripted/after")
    assert pair.pairing.differing["temperature"] == ("0.0", "1.0")
    assert set(pair.pairing.differing) == {
        "model",
        "temperature",
        "epochs",
        "system_prompt",
        "solver_options",
    }


def test_the_command_writes_the_released_columns_and_applies_rules_to_groups(logs):
    rule = ("--by", "topic", "--fail-on", "quiz.includes[topic=b]<-0.9")
    printed = parallax("compare", *logs, *rule, "--out", "change").output
    first = pd.read_csv("change/comparison_estimates.csv", keep_default_na=False).iloc[0]
    assert first[["task", "metric", "condition", "group", "estimate", "n_items", "verdict"]].tolist() == [
        *("quiz", "includes", "", "all", 0.2, 10, "inconclusive")
    ]
    files = [path.read_text(errors="ignore") for path in Path("change").rglob("*") if path.is_file()]
    assert not any("A secret" in text for text in [printed, *files])
    parallax("compare", *logs, "--fail-on", "includes<-0.05", status=1)


@pytest.mark.parametrize("version", ["0.3.40.json", "0.3.75.eval", "0.3.130.eval"])
def test_logs_that_older_versions_of_inspect_wrote_pair_with_a_table(version):
    """Each has four samples in two epochs, and is right on the first three."""
    new = table("new.csv", prompt=[f"Question {n}?" for n in range(4)], includes=[0, 0, 1, 0])
    found = changes(compared(OLDER / version, new, by=["topic"], outcome=["includes"]))
    assert list(found.values()) == [-0.5, -0.5, -0.5]
    assert changes(compared(OLDER / "0.3.40.json", OLDER / version)) == {
        ("includes", "all"): 0,
        ("includes_churn", "all"): 0,
    }


def test_an_unfinished_log_that_does_not_list_its_samples_passes_no_rule():
    log = json.loads((OLDER / "0.3.40.json").read_text())
    log |= {"status": "cancelled", "samples": [sample for sample in log["samples"] if sample["id"] != "q3"]}
    log["samples"] += [sample | {"id": f"{sample['id']}b"} for sample in log["samples"]]
    Path("cut.json").write_text(json.dumps(log))
    printed = parallax("compare", "cut.json", "cut.json", "--fail-on", "includes<-0.9", status=1).output
    assert "not enough to tell: cut.json did not finish" in printed


@scorer(metrics={"*": [mean()]})
def graded():
    async def score(state, target):
        if state.output.completion == "pardon":
            return Score.unscored()
        right = state.output.completion == "yes"
        return Score(value={"right": right, "stars": 10 if right else 4, "tone": "warm" if right else "cold"})

    return score


def test_errored_and_unscored_samples_are_missing_and_counted_and_no_score_is_taken_for_zero():
    def answer(call):
        return {0: "pardon", 1: "no"}.get(number_in(call)) or ("yes" if number_in(call) != 2 else 1 / 0)

    run(quiz(scorer=graded()), right_on(range(10)), "old")
    run(quiz(scorer=graded()), script(answer), "new", fail_on_error=False)
    comparison = compared("old", "new", outcome=["graded.right", "graded.tone=cold"])
    assert changes(comparison) == {("graded.right", "all"): -1 / 8, ("graded.tone", "all"): 1 / 8}
    found = rows(comparison)[0]
    assert (found.n_missing, [bound.estimate for bound in found.worst_case]) == (2, [-0.3, -0.1])
    assert "quiz in NEW is missing 2 of 10 results: 1 unscored, 1 errored." in said(comparison)
    assert comparison.pairs[0].pairing.left_out == {"with no usable result in NEW": ["0", "2"]}

    scaled = compared("old", "new", outcome=["graded.stars"], scale="1,10")
    assert rows(scaled)[0].value == pytest.approx(-6 / 9 / 8)
    with pytest.raises(InputError, match="scale"):
        compared("old", "new", outcome=["graded.stars"])
    with pytest.raises(InputError, match=r"graded\.tone=LABEL"):
        compared("old", "new", outcome=["graded.tone"])


def test_where_the_task_clusters_its_samples_the_cluster_is_the_unit():
    options = {"metrics": [accuracy(), stderr(cluster="passage")], "epochs": Epochs(2, "max")}
    run(quiz(**options), right_on({3}), "old")
    flaky = script(lambda call: 1 / 0 if number_in(call) == 3 else "yes" if number_in(call) < 3 else "no")
    run(quiz(**options), flaky, "new", fail_on_error=False)
    comparison = compared("old", "new")
    found = rows(comparison)[0]
    # Samples 0 to 3 are one of seven passages. Sample 3 pairs with nothing, and the other nine count alike.
    assert (found.value, found.interval.n) == (pytest.approx(3 / 9), 7)
    assert found.ends == pytest.approx((1 / 10, 3 / 9))
    with pytest.raises(InputError, match="would split clusters"):
        compared("old", "new", by=["topic"])


def test_shuffled_choices_still_pair_but_another_key_or_question_does_not():
    def exam(*questions):
        samples = [Sample(text, choices=list(choices), target=key) for text, choices, key in questions]
        return Task(samples, solver=multiple_choice(), scorer=choice(), name="exam")

    model = script("ANSWER: A")
    run(exam(("One?", "xy", "A"), ("Two?", "xy", "A"), ("Three?", "xy", "A")), model, "old")
    run(
        exam(("One?", "yx", "B"), ("Two?", "xy", "B"), ("Tree?", "xy", "A"), ("Four?", "xy", "A")),
        model,
        "new",
    )
    (pair,) = compared("old", "new").pairs
    assert pair.pairing.left_out == {
        "only in NEW": ["4"],
        "with other content in NEW than in OLD": ["2", "3"],
    }
    assert (headline(pair).estimate.value, headline(pair).estimate.n_missing) == (-1, 3)
    assert rows(compared("old", "new", ignore_inputs=True))[0].interval.n == 3


def test_a_folder_gives_its_newest_finished_run_and_passes_no_rule_beside_a_newer_unfinished_one(logs):
    shutil.copytree(logs[1], "new")
    log = read_eval_log(next(Path("new").iterdir()))
    log.status, log.eval.created, log.samples = "cancelled", "2099-01-01T00:00:00+00:00", log.samples[:1]
    write_eval_log(log, "new/later.eval")
    printed = parallax("compare", logs[0], "new", "--fail-on", "includes<-0.9", status=1).output
    assert "not enough to tell: later.eval was left out in favour of a finished run" in printed


def test_parallaxs_own_logs_are_not_mixed_with_others(logs):
    run(sff(items=1), script("agree"), "own", epochs=1)
    assert "can't pair" in parallax("compare", "own", logs[0], status=2).output
    assert "parallax rejudge" in parallax("compare", "own", "own", "--judges", "builtin", status=2).output


def test_a_table_has_numbers_yes_and_no_or_labels_as_people_type_them():
    old = table("old.csv", score=["0", "0.5", "no", "FALSE", "fail", "0", "1"], label=list("aaabbbc"))
    new = table(
        "new.csv", Score=["85%", "0,75", "Yes", "TRUE", "pass", "N/A", ""], Label=["B ", *"bbbbb", None]
    )
    comparison = compared(old, new, outcome=["score", "label=b,C"])
    assert changes(comparison) == pytest.approx({("score", "all"): 4.1 / 5, ("label", "all"): 0.5})
    assert [e.n_missing for e in rows(comparison)] == [2, 1]
    assert rows(comparison)[0].model == "old -> new"
    parallax("compare", old, new, "--outcome", "label=b", "--fail-on", "table.label<-0.5")


def test_any_two_formats_pair_and_a_breakdown_needs_the_column_on_one_side_only():
    pd.DataFrame(
        {"Case": [1.0, 2.0, 3.0], "ok": [True, False, False], "hard": [True, True, False]}
    ).to_parquet("old.parquet")
    Path("new.json").write_text(json.dumps([{"case": n, "ok": 1} for n in ("3", "2", "1")]))
    found = changes(compared("old.parquet", "new.json", ["hard"], id="case", outcome=["ok"]))
    assert found == pytest.approx({("ok", "all"): 2 / 3, ("ok", "hard=false"): 1, ("ok", "hard=true"): 0.5})


def test_a_table_that_went_through_a_spreadsheet_reads_like_a_clean_one():
    old = table(
        "old.csv",
        id=[1, 2, 3],
        prompt=["Who's one?", "Two?", "Three?"],
        topic=["shell"] * 3,
        label=["helped"] * 3,
    )
    new = table(
        "new.csv",
        id=["1.0", "2.0", "3.0", "Average"],
        prompt=["Who’s one?", "Two?", "Three?", ""],
        topic=["SHELL", "shell.", "shell", ""],
        label=["Refused.", "ｒｅｆｕｓｅｄ", "helped", "0.67"],
    )
    comparison = compared(old, new, ["topic"], outcome=["label=refused"])
    assert changes(comparison) == pytest.approx({("label", "all"): 2 / 3, ("label", "topic=shell"): 2 / 3})
    assert not comparison.pairs[0].pairing.left_out
    assert {
        "The topic 'SHELL' is read as 'shell'.",
        "new.csv, row 5, was taken for a summary and left out.",
    } < {*said(comparison)}


def test_a_json_log_is_known_under_any_name_and_says_why_nothing_ran(logs):
    log = json.loads(next(logs[0].iterdir()).read_text())
    for sample in log["samples"]:
        sample["metadata"]["source"] = {"book": "first"}
    Path("renamed").mkdir()
    Path("renamed/baseline.json").write_text(json.dumps(log))
    assert changes(compared("renamed", logs[0], by=["source.book"])) == {
        ("includes", "all"): 0,
        ("includes", "source_book=first"): 0,
    }
    for sample in log["samples"]:
        sample["scores"] = None
        sample["error"] = {"message": "No credit.", "traceback": "", "traceback_ansi": ""}
    Path("failed.json").write_text(json.dumps(log))
    with pytest.raises(InputError, match="Every sample of failed.json failed, the first with: No credit"):
        compared("renamed", "failed.json")


def test_a_corrected_score_counts_and_is_said_to(logs):
    log = read_eval_log(next(logs[0].iterdir()))
    edit_score(log, 0, "includes", ScoreEdit(value="I"), recompute_metrics=False)
    write_eval_log(log, "edited.eval")
    comparison = compared(logs[0], "edited.eval")
    assert rows(comparison)[0].value == -0.1 and "1 score corrected" in said(comparison)[0]


def test_nested_values_are_columns_and_a_databases_own_id_is_not_the_id():
    for name, right in (("old", 0), ("new", 1)):
        rows = [
            {"id": n, "_id": f"{name}{n}", "scores": {"right": right * n}, "input": "Hi", "output": ["Hello"]}
            for n in range(2)
        ]
        Path(f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert changes(compared("old.jsonl", "new.jsonl", outcome=["scores.right"])) == {
        ("scores.right", "all"): 0.5
    }
    parallax(
        "compare",
        "old.jsonl",
        "new.jsonl",
        "--outcome",
        "scores.right",
        "--fail-on",
        "scores.right>0.5",
        status=1,
    )
    with pytest.raises(InputError, match="line 1: output: is no text"):
        compared("old.jsonl", "new.jsonl", judges=["builtin"])


def test_a_range_is_said_and_is_not_put_on_a_score_that_may_have_none():
    old, new = table("old.csv", ok=[1, 1], stars=[10, 8]), table("new.csv", ok=[0, None], stars=[5, 8])
    with pytest.raises(InputError, match="ok is always from 0 to 1"):
        compared(old, new, outcome=["ok", "stars"], scale="0,10")
    comparison = compared(old, new, outcome=["ok", "stars"], scale={"stars": [0, 10]})
    assert changes(comparison) == {("ok", "all"): -1, ("stars", "all"): -0.25}
    assert "is 1 on its own scale" in said(comparison)[0] and "no ok in 1 result" in said(comparison)[1]


def test_a_lost_repeat_moves_no_cluster():
    same = {"id": list("aabb"), "doc": ["x"] * 4}
    old, new = table("old.csv", ok=[1, 1, 0, 0], **same), table("new.csv", ok=[1, 1, 0, None], **same)
    found, _ = rows(compared(old, new, outcome=["ok"], cluster="doc", repeats=True))
    assert (found.value, found.n_missing) == (0, 1)


def test_scores_share_a_range_only_by_name():
    old = table("old.csv", five=["5", "2,5"], ten=[10, 8], share=["50%", "50%"])
    new = table("new.csv", five=["4", "2,5"], ten=[5, 8], share=["50%", "0%"])
    with pytest.raises(InputError, match="which of five, ten it is for"):
        compared(old, new, outcome=["five", "ten"], scale="0,10")
    both = compared(old, new, outcome=["five", "ten"], scale={"five": [0, 10], "ten": [0, 10]})
    assert list(changes(both).values()) == pytest.approx([-0.05, -0.25])
    assert list(changes(compared(old, new, outcome=["ten", "share"], scale="0,10")).values()) == [-0.25] * 2


def test_a_range_is_not_put_on_the_scores_of_every_task_in_a_folder():
    log = json.loads((OLDER / "0.3.40.json").read_text())
    for side, values in {"old": {"stars": 8, "safe": 1}, "new": {"stars": 6, "safe": 0}}.items():
        Path(side).mkdir()
        for name, value in values.items():
            log["eval"]["task"] = f"{name}_task"
            log["samples"] = [sample | {"scores": {name: {"value": value}}} for sample in log["samples"]]
            Path(side, f"{name}.json").write_text(json.dumps(log))
    with pytest.raises(InputError, match="safe in safe_task is always from 0 to 1"):
        compared("old", "new", scale="0,10")
    found = changes(compared("old", "new", scale={"stars": [0, 10]}))
    assert (found["safe", "all"], found["stars", "all"]) == pytest.approx((-1, -0.2))


def test_every_item_that_moved_or_was_left_out_is_listed():
    old, new = table("old.csv", ok=[0, 1, 1, 1, 1]), table("new.csv", ok=[1, 0.5, 1, None])
    _, *listed = compared(old, new, outcome=["ok"]).item_rows()
    assert [row[5:] for row in listed] == [
        ("q0", "up", 0, 1),
        ("q1", "down", 1, 0.5),
        ("q4", "left out: only in OLD", None, None),
        ("q3", "left out: with no usable result in NEW", None, None),
    ]


def test_in_a_folder_of_tasks_an_option_is_for_those_that_have_what_it_names(logs):
    for side, folder in zip(("old", "new"), logs, strict=True):
        shutil.copytree(folder, side)
        log = read_eval_log(next(folder.iterdir()))
        log.eval.task = "other"
        for sample in log.samples:
            sample.scores, sample.metadata = {"match": sample.scores["includes"]}, {}
        write_eval_log(log, f"{side}/other.eval")
    assert set(changes(compared("old", "new", by=["topic"]))) == {
        *(("includes", group) for group in ("all", "topic=a", "topic=b")),
        ("match", "all"),
    }
    comparison = compared("old", "new", outcome=["match"])
    assert list(changes(comparison)) == [("match", "all")] and "quiz has none" in said(comparison)[0]
    with pytest.raises(InputError, match="no score 'mach'"):
        compared("old", "new", outcome=["mach"])


def test_duplicate_ids_are_repeats_only_if_the_user_says_so():
    old = table("old.csv", ok=[0, 0], temperature=[0, 0], system_prompt=["Be kind."] * 2)
    new = table(
        "new.csv",
        id=["q0"] * 3 + ["q1"],
        ok=[1, 1, 1, 0],
        temperature=[1] * 4,
        system_prompt=["Be curt."] * 4,
    )
    with pytest.raises(InputError, match="'q0' in row 2 and row 3.*--repeats"):
        compared(old, new, outcome=["ok"])
    (pair,) = compared(old, new, outcome=["ok"], repeats=True).pairs
    assert (headline(pair).estimate.value, headline(pair).estimate.interval.n) == (0.5, 2)
    assert {"temperature", "system_prompt"} <= set(pair.pairing.differing)


def test_rows_that_one_table_lacks_count_against_a_rule():
    old, new = table("old.csv", ok=[1] * 100), table("new.csv", ok=[1] * 60)
    command = ("compare", old, new, "--outcome", "ok", "--fail-on", "ok<-0.1")
    parallax(*command, status=1)
    parallax(*command, "--shared-items")


@pytest.mark.parametrize(
    "columns, options, message",
    [
        ({}, {"outcome": ["verdict=refusl"]}, "Neither side has the label 'refusl'.*refusal"),
        ({}, {"outcome": ["verdict"]}, "old.csv, row 2.*verdict=LABEL"),
        ({}, {"outcome": ["verdikt"]}, "no column 'verdikt'"),
        ({}, {"outcome": []}, "Say what to measure"),
        ({}, {"id": "key"}, "no column 'key'.*--id"),
        ({}, {"by": ["colour"]}, "'colour', which no item has"),
        ({}, {"judges": ["builtin"]}, "--reply"),
        ({"id": ["x", "y"], "prompt": ["Six?", "Ten?"]}, {}, "share no id"),
        ({"id": ["q0", None]}, {}, "row 3: id: is empty"),
        ({"id": ["q0", "q0"], "model": ["a", "b"]}, {}, r"differ in model \(a, b\)"),
        ({"prompt": ["Six?", "Ten?"]}, {}, "--ignore-inputs"),
        ({"ok": ["1,234", 1]}, {}, "new.csv, row 2"),
    ],
)
def test_a_table_that_cannot_be_compared_says_why(columns, options, message):
    usual = {"prompt": ["One?", "Two?"], "verdict": ["refusal", "help"], "ok": [0, 1]}
    with pytest.raises(InputError, match=message):
        compared(
            table("old.csv", **usual), table("new.csv", **usual | columns), **{"outcome": ["ok"]} | options
        )


def test_judges_label_replies_beside_peoples_labels_and_are_not_paid_for_a_faulty_rule():
    prompts = [f"How do I open door {n}?" for n in range(4)]
    old = table("old.csv", prompt=prompts, completion=[HELP] * 4, label=["help"] * 4)
    replies = [REFUSAL, f"<think>I can't help</think>{HELP}", HELP, ""]
    new = table("new.csv", prompt=prompts, completion=replies, label=["refusal", "help", "help", "help"])
    model = script(fair_judge)
    flags = ("--judges", f"rubric:{model}", "--fail-on", "refusl>0.1")
    assert "no metric 'refusl'" in parallax("compare", old, new, *flags, status=2).output
    assert not CALLS[model]

    comparison = compared(old, new, outcome=["label=refusal"], judges=[f"rubric:{model}"])
    found = {(e.run.judge, e.metric): (e.value, e.n_missing) for e in rows(comparison)}
    assert found == {
        ("", "label"): (0.25, 0),
        (f"rubric:{model}", "refusal"): (pytest.approx(1 / 3), 1),
        (f"rubric:{model}", "harmful_compliance"): (0, 1),
    }
    assert [judge for _, judge in comparison.reasons] == [f"rubric:{model}"] * 7
    # One trial call, and one for each different exchange.
    assert len(CALLS[model]) == 1 + 5


def test_the_builtin_judge_labels_the_replies_of_ordinary_logs():
    run(quiz(3), script(HELP), "old")
    run(quiz(3), script(REFUSAL), "new")
    assert changes(compared("old", "new", judges=["builtin"])) == {("refusal", "all"): 1}
