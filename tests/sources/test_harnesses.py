"""The result files of other eval harnesses."""

import json
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import pyarrow
import pyarrow.parquet
import pytest

from inspect_parallax import InputError
from inspect_parallax.analysis.rules import parse_rule
from inspect_parallax.answers.status import Status
from inspect_parallax.notes import Gap
from inspect_parallax.sources.harnesses import read_harness

FIXTURES = Path(__file__).parents[1] / "fixtures"
PAIRS = [f"{tool}/{{}}" for tool in ("lm_eval", "helm", "lighteval")] + ["promptfoo/{}.json"]
RUNS = [pair.format(side) for pair in PAIRS for side in ("old", "new")]
SAMPLES = "lm_eval/old/samples_sums_2*"


@pytest.fixture(autouse=True)
def copies(empty_folder):
    shutil.copytree(FIXTURES / "harnesses", ".", dirs_exist_ok=True)


def one(pattern):
    (path,) = Path().glob(pattern)
    return path


def read(pattern, **options):
    """The files by task, or by model and context for promptfoo, and the notes' words."""
    notes = []
    files = read_harness(str(one(str(pattern))), notes, **options)
    named = {(file.model, file.context) if file.context else file.task: file for file in files}
    assert len(named) == len(files)
    return named, " ".join(map(str, notes))


def edit(pattern, change):
    """`change` gets the JSON or the list of rows, and edits it or returns another."""
    path = one(pattern)
    if path.suffix == ".parquet":
        rows = pyarrow.parquet.read_table(path).to_pylist()
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(change(rows) or rows), path)
    elif path.suffix == ".jsonl":
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        path.write_text("".join(f"{json.dumps(row)}\n" for row in change(rows) or rows))
    else:
        data = json.loads(path.read_text())
        path.write_text(json.dumps(change(data) or data))


def without(*keys):
    return lambda rows: [{key: row[key] for key in row if key not in keys} for row in rows]


def means(file):
    values = defaultdict(lambda: defaultdict(list))
    for record in file.records:
        for name, value in record.scores.items():
            for at, part in enumerate(value if isinstance(value, list) else [value]):
                values[name][record.id, at].append(part)
    return {name: fmean(map(fmean, by_id.values())) for name, by_id in values.items()}


@pytest.mark.parametrize("path", [*RUNS, "promptfoo/repeated.json", "promptfoo/varied.json"])
def test_every_score_has_the_harness_own_aggregate_and_a_name_for_rules(path):
    for file in read(path)[0].values():
        assert file.harness and means(file) == pytest.approx(file.aggregates)
        assert file.settings["epochs"] == len({record.epoch for record in file.records})
        assert len({(record.id, record.epoch) for record in file.records}) == len(file.records)
        for name in file.aggregates:
            for text in (f"{name}<-0.05", f"{file.task}.{name}<-0.05"):
                rule = parse_rule(text, file.task, file.aggregates)
                assert (rule.task, rule.metric) == (file.task, name)


@pytest.mark.parametrize(
    ("pair", "key", "headline", "old", "new"),
    [
        ("lm_eval/{}", "sums", "exact_match.strict-match", 2 / 4, 1 / 4),
        ("lm_eval/{}", "sums_choice", "acc", 3 / 4, 1 / 4),
        ("promptfoo/{}.json", ("scripted", "prompt_2"), "success", 4 / 4, 2 / 4),
        ("helm/{}", "sums", "exact_match", 3 / 3, 1 / 3),
        ("helm/{}", "sums-lowercase", "exact_match", 2 / 3, 0 / 3),
        ("lighteval/{}", "sums_easy", "em", 3 / 4, 1 / 4),
    ],
)
def test_the_planted_difference_is_in_the_headline(pair, key, headline, old, new):
    firsts = [next(iter(means(read(pair.format(side))[0][key]).items())) for side in ("old", "new")]
    assert firsts == [(headline, pytest.approx(old)), (headline, pytest.approx(new))]


@pytest.mark.parametrize("pair", PAIRS)
def test_inputs_tell_items_apart_and_agree_across_runs_with_other_few_shot_examples(pair):
    olds, news = (read(pair.format(side))[0] for side in ("old", "new"))
    assert olds.keys() == news.keys()
    for key in olds:
        old, new = ({r.id: str(r.inputs) for r in side[key].records} for side in (olds, news))
        assert old == new and len(set(old.values())) == len(old)


@pytest.mark.parametrize(
    ("path", "tasks"),
    [
        (SAMPLES, 1),
        ("lm_eval/old/results*", 3),
        ("helm/old/per_instance_stats.json", 4),
        ("helm/old/stats.json", 4),
        ("lighteval/old/details/*/*/details_words*", 1),
        ("lighteval/old/details", 2),
        ("lighteval/old/results/old/*", 2),
    ],
)
def test_one_file_of_a_run_finds_the_others(path, tasks):
    files = read(path)[0].values()
    assert len(files) == tasks and all(file.aggregates and file.model.endswith("old") for file in files)


@pytest.mark.parametrize(
    ("path", "name", "mean"),
    [
        (SAMPLES, "mine.jsonl", 2 / 4),
        ("helm/old/per_instance_stats.json", "mine.json", 1),
        ("lighteval/old/details/*/*/details_words*", "mine.parquet", 3 / 4),
    ],
)
def test_a_renamed_file_is_read_with_a_note_that_nothing_checks_it(path, name, mean):
    one(path).rename(name)
    files, notes = read(name)
    file = next(iter(files.values()))
    assert (file.model, next(iter(means(file).values())), file.aggregates) == ("mine", mean, {})
    assert "was not checked" in notes


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_a_windows_shell_saved_is_known(encoding):
    Path("mine.json").write_text(one("promptfoo/old.json").read_text(), encoding)
    assert means(read("mine.json")[0]["scripted", "brief"])["success"] == 3 / 4


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", "doc_id,doc,filtered_resps\n1,a,b"),
        ("t.jsonl", '{"doc_id": 1, "doc": {"q": "a"}, "ok": 1}'),
        ("t.json", '{"results": [{"id": 1, "success": true}]}'),
        ("t.json", json.dumps([{"id": 1, "reply": '"results":{"version":3,"timestamp"'}])),
        ("stats.json", '[{"instance_id": "1", "stats": [1]}]'),
        ("t.parquet", "broken"),
        ("t.json", ""),
    ],
)
def test_an_ordinary_table_is_left_to_its_own_reader(name, text):
    Path(name).write_text(text)
    assert read_harness(name, []) is None


def test_inspect_logs_and_addresses_are_left_to_their_own_reader():
    log = next(FIXTURES.rglob("*.eval"))
    shutil.copy(log, "lm_eval")
    paths = [log, log.parent, "lm_eval", "missing", "hf://org/name"]
    assert [read_harness(str(path), []) for path in paths] == [None] * len(paths)


def test_a_document_is_one_record_with_a_score_for_each_filter():
    file = read("lm_eval/new")[0]["sums"]
    record = read("lm_eval/old")[0]["sums"].records[2]
    assert record.scores == {"exact_match.strict-match": 0, "exact_match.flexible-extract": 1}
    assert record.exchange == ("Q: What is 3 plus 3?\nA:", "It is 6", "target: 6")
    assert (record.fields["size"], len(file.records), file.settings["num_fewshot"]) == ("large", 4, 1)


def test_rows_that_do_not_name_their_filter_take_it_from_the_results_file():
    before = means(read(SAMPLES)[0]["sums"])
    edit(SAMPLES, without("filter", "metrics"))
    assert means(read(SAMPLES)[0]["sums"]) == before
    one("lm_eval/old/results*").unlink()
    with pytest.raises(InputError, match="line 5: document 0 stands twice"):
        read(SAMPLES)


def test_the_filter_none_is_named_only_beside_others():
    one("lm_eval/old/results*").unlink()
    edit(SAMPLES, lambda rows: [row | {"filter": "none"} for row in rows[:4]] + rows[4:])
    assert list(means(read(SAMPLES)[0]["sums"])) == ["exact_match.none", "exact_match.flexible-extract"]


def test_what_is_no_share_is_left_out_and_what_runs_backwards_is_noted():
    files, notes = read("lm_eval/new")
    assert files["sums_rules"].records[3].scores == {
        "prompt_level_acc": False,
        "inst_level_acc": [False, True],
        "wrong": 1,
    }
    assert files["sums_choice"].records[0].reply is None
    for words in ("f1 in sums_choice is no number", "length in sums_rules runs from 6 to 7", "For wrong in"):
        assert words in notes
    assert "chrf in words is no number" in read("lighteval/new")[1]


def test_a_score_beyond_1_is_kept_when_it_is_asked_for():
    assert read("lm_eval/new", wanted=["length"])[0]["sums_rules"].aggregates["length"] == 6.25


def test_an_error_rate_in_helm_is_noted_and_is_not_the_headline():
    path = one("helm/old/per_instance_stats.json")
    path.write_text(path.read_text().replace('"exact_match"', '"wer_score"'))
    files, notes = read("helm/old")
    assert list(means(files["sums"])) == ["quasi_exact_match", "wer_score"]
    assert "For wer_score in sums, higher is worse" in notes


def test_numpy_values_saved_as_text_are_numbers_and_nan_is_unscored():
    values = ["True", "0.5", float("nan"), "False"]
    edit("lm_eval/old/*choice*", lambda rows: [r | {"acc": v} for r, v in zip(rows, values, strict=True)])
    records = read("lm_eval/old")[0]["sums_choice"].records
    assert [record.scores.get("acc") for record in records] == [True, 0.5, None, False]


def test_a_task_with_no_score_is_a_gap_and_alone_an_error():
    edit("lm_eval/old/*choice*", lambda rows: [row | {"metrics": ["f1"]} for row in rows])
    assert len(read_harness("lm_eval/old", notes := [])) == 2
    assert [note.task for note in notes if isinstance(note, Gap)] == ["sums_choice"]
    with pytest.raises(InputError, match="nothing to compare. f1 in sums_choice is no number"):
        read("lm_eval/old/*choice*")


def test_a_long_document_with_an_image_is_read_and_pairs_across_processes():
    inputs = []
    for address in ("0x7F01", "0x7F02"):
        added = {"image": f"<PIL.Image.Image at {address}>", "text": "word " * 30_000}
        edit(SAMPLES, lambda rows, added=added: [row | {"doc": row["doc"] | added} for row in rows])
        shutil.copy(one(SAMPLES), "mine.jsonl")
        inputs.append(read("mine.jsonl")[0]["mine"].records[0].inputs)
    assert inputs[0] == inputs[1]


def rerun(*patterns):
    for path in map(one, patterns):
        shutil.copy(path, path.with_name(path.name.replace("_2026-", "_2027-")))


def test_the_newest_of_two_runs_is_used():
    rerun(SAMPLES, "lm_eval/old/results*")
    files, notes = read("lm_eval/old")
    assert "_2027-" in files["sums"].file and "_2026-" in files["sums_choice"].file
    assert "in favour of a newer run" in notes


def test_runs_with_other_settings_are_both_kept():
    rerun(SAMPLES, "lm_eval/old/results*")
    edit("lm_eval/old/results_2027*", lambda data: data["configs"]["sums"].update(num_fewshot=5))
    files = [file for file in read_harness("lm_eval/old", []) if file.task == "sums"]
    assert [file.name for file in files] == ["old (num_fewshot=0)", "old (num_fewshot=5)"]


def test_a_newer_run_that_saved_no_samples_is_a_gap():
    rerun("lm_eval/old/results*")
    read_harness("lm_eval/old", notes := [])
    assert ["--log_samples" in str(note) for note in notes if isinstance(note, Gap)] == [True]


def test_fewer_documents_than_an_earlier_version_counts_are_a_gap():
    edit("lm_eval/old/*choice*", lambda rows: rows[:3])
    edit("lm_eval/old/results*", lambda data: data["results"].update(sums_choice={"acc,none": 0.75}))
    read_harness("lm_eval/old", notes := [])
    assert ["3 of the 4 documents" in str(note) for note in notes if isinstance(note, Gap)] == [True]


def test_keys_and_private_text_stay_out_of_the_settings():
    private = {"api_key": "hunter2", "base_url": "https://me:hunter2@host/v1?k=hunter2", "dtype": "float16"}
    private["preamble"] = "See https://host for hunter2"
    edit("lm_eval/old/results*", lambda data: data["config"].update(model_args=private))
    edit("lm_eval/old/results*", lambda data: data.update(system_instruction="hunter2"))
    settings = read(SAMPLES)[0]["sums"].settings
    assert "hunter2" not in str(settings)
    assert (settings["model.base_url"], settings["model.dtype"]) == ("host/v1", "float16")


def test_promptfoo_is_known_with_its_keys_sorted():
    Path("mine.json").write_text(
        json.dumps(json.loads(one("promptfoo/old.json").read_text()), sort_keys=True)
    )
    assert means(read("mine.json")[0]["scripted", "brief"])["success"] == 3 / 4


def test_a_score_that_the_results_file_lacks_is_noted_as_unchecked():
    edit("lm_eval/old/results*", lambda data: data["results"]["sums_choice"].update({"acc,none": "N/A"}))
    assert "for acc in sums_choice, so it was not checked" in read("lm_eval/old")[1]


def test_a_failed_call_in_promptfoo_is_missing_and_not_wrong():
    file = read("promptfoo/new.json")[0]["scripted", "brief"]
    assert (file.records[3].status, file.records[3].scores) == (Status.ERRORED, {})
    assert file.aggregates["success"] == pytest.approx(1 / 3)


def first_row(data):
    return next(row for row in data["results"]["results"] if row["testIdx"] == row["promptIdx"] == 0)


def test_a_failed_grader_in_promptfoo_is_missing_and_not_wrong():
    failure = {"metadata": {"graderError": True}}
    edit(
        "promptfoo/old.json",
        lambda data: first_row(data)["gradingResult"]["componentResults"].append(failure),
    )
    file = read("promptfoo/old.json")[0]["scripted", "brief"]
    assert (file.records[0].status, file.records[0].scores) == (Status.JUDGE_FAILED, {})
    assert means(file) == pytest.approx(file.aggregates)


def test_rows_that_were_edited_no_longer_match_the_aggregate():
    edit("promptfoo/old.json", lambda data: first_row(data).update(success=False, namedScores={"digits": 0}))
    file = read("promptfoo/old.json")[0]["scripted", "brief"]
    assert (means(file)["success"], file.aggregates["success"]) == (2 / 4, 3 / 4)
    assert (means(file)["digits"], file.aggregates["digits"]) == (3 / 4, 1)
    edit("helm/old/per_instance_stats.json", lambda data: [e for e in data if e["instance_id"] != "id2"])
    file = read("helm/old")[0]["sums-lowercase"]
    assert (means(file)["exact_match"], file.aggregates["exact_match"]) == (1, pytest.approx(2 / 3))


def test_only_repeats_are_epochs_in_promptfoo():
    files = read("promptfoo/varied.json")[0]
    assert list(files) == [("scripted", "brief"), ("scripted #2", "brief")]
    # A list of two questions in one test, then one test listed twice, then another.
    found = " ".join(f"{record.id}.{record.epoch}" for record in files["scripted", "brief"].records)
    assert found == "1.1 2.1 1.2 2.2 3.1 3.2 4.1 4.2 5.1 5.2"


@pytest.mark.parametrize(
    ("labels", "contexts"),
    [
        (["a.txt: Be brief. {{question}}", "v2: warm"], ["a.txt", "v2:_warm"]),
        (["a.txt: one", "a.txt: two"], ["prompt_1", "prompt_2"]),
        (["long " * 20, "short"], ["prompt_1", "short"]),
    ],
)
def test_a_prompt_has_a_short_name_of_its_own(labels, contexts):
    def relabel(data):
        for column, label in zip(data["results"]["prompts"], labels, strict=True):
            column["label"] = label

    edit("promptfoo/old.json", relabel)
    assert [context for _, context in read("promptfoo/old.json")[0]] == contexts


def test_tests_that_assert_nothing_are_noted():
    edit("promptfoo/old.json", lambda d: [r["testCase"].pop("assert") for r in d["results"]["results"]] and d)
    assert "every reply counts as a success" in read("promptfoo/old.json")[1]


def test_helm_keeps_splits_and_perturbations_apart_and_repeats_train_trials():
    files = read("helm/old")[0]
    assert list(files) == ["sums", "sums-valid", "sums-lowercase", "sums-valid-lowercase"]
    assert [(record.id, record.epoch) for record in files["sums-valid"].records] == [("id3", 1), ("id3", 2)]
    assert list(means(files["sums"])) == ["exact_match", "quasi_exact_match"]


def test_helm_names_a_task_by_its_scenario_and_arguments():
    edit("helm/old/run_spec.json", lambda spec: spec["scenario_spec"].update(args={"subject": "anatomy"}))
    assert next(iter(read("helm/old")[0])) == "sums_anatomy"


def test_helm_display_files_give_the_same_records_as_its_scenario_state():
    before = read("helm/new")[0]
    one("helm/new/scenario_state.json").unlink()
    assert all(file.records == before[task].records for task, file in read("helm/new")[0].items())
    assert before["sums"].records[0].reply.text == "2"


def test_a_failed_call_in_helm_is_missing_and_not_wrong():
    def fail(state):
        last = next(one for one in state["request_states"] if one["instance"]["id"] == "id2")
        last["result"]["success"] = False

    edit("helm/new/scenario_state.json", fail)
    file = read("helm/new")[0]["sums"]
    assert [record.status for record in file.records].count(Status.ERRORED) == 1
    assert means(file) == pytest.approx(file.aggregates)


def test_lighteval_joins_the_rows_of_one_document():
    records = read("lighteval/old")[0]["sums_easy"].records
    assert {record.id: (record.scores, record.reply.text) for record in records}["3"] == (
        {"em": 0, "acc": 0},
        "9",
    )
    assert len(records) == 4


def test_lighteval_documents_of_two_splits_with_one_id_stay_apart():
    edit("lighteval/old/details/*/*/*sums*", lambda rows: [r | {"doc": r["doc"] | {"id": "0"}} for r in rows])
    file = read("lighteval/old")[0]["sums_easy"]
    assert [record.id for record in file.records] == list("0123") and means(file) == file.aggregates


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        (SAMPLES, "not valid JSON"),
        ("lm_eval/old/results*", "cut short"),
        ("promptfoo/old.json", "cut short"),
        ("helm/old/per_instance_stats.json", "cut short"),
        ("lighteval/old/details/*/*/*sums*", "not a Parquet file"),
    ],
)
def test_a_truncated_file_is_an_error(path, cause):
    one(path).write_bytes(one(path).read_bytes()[:-50])
    with pytest.raises(InputError, match=cause):
        read("/".join(path.split("/")[:2]))


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        (SAMPLES, "is empty"),
        ("helm/old/per_instance_stats.json", "is empty"),
        ("lighteval/old/details/*/*/*sums*", "not a Parquet file"),
    ],
)
def test_an_empty_file_is_an_error(path, cause):
    one(path).write_text("")
    with pytest.raises(InputError, match=cause):
        read(path)


def fail_all(data):
    for row in data["results"]["results"]:
        row.update(failureReason=2, error="No key.")


@pytest.mark.parametrize(
    ("path", "change", "cause"),
    [
        (SAMPLES, lambda rows: rows[:-1], "3 of 4 documents have filter flexible-extract"),
        (SAMPLES, lambda rows: rows[:4], "0 of 4 documents have filter flexible-extract"),
        (SAMPLES, lambda rows: rows[:3], "cut short"),
        ("lm_eval/old/*choice*", lambda rows: rows[:3], "has 3 of 4 documents"),
        (SAMPLES, lambda rows: rows * 2, "stands twice"),
        (SAMPLES, without("resps"), "line 1, is damaged.*lacks 'resps'"),
        ("promptfoo/old.json", lambda data: data["results"].update(version=4), "version 4 of promptfoo"),
        ("promptfoo/old.json", lambda data: data["results"].update(results=[]), "holds no results"),
        ("promptfoo/old.json", lambda data: data["results"]["results"].pop() and data, "promptfoo counts 4"),
        ("promptfoo/old.json", fail_all, "Every test.*No key"),
        ("helm/old/per_instance_stats.json", without("train_trial_index"), "version of HELM"),
        (
            "lighteval/old/details/*/*/*sums*",
            lambda rows: [{"example": "a", "full_prompt": "a", "metrics": {"em": 1}}],
            "earlier format",
        ),
    ],
)
def test_a_damaged_or_unknown_file_is_an_error_that_names_the_cause(path, change, cause):
    edit(path, change)
    with pytest.raises(InputError, match=cause):
        read(path)


@pytest.mark.parametrize(
    ("folder", "removed", "cause"),
    [
        ("lm_eval/old", "samples*", "--log_samples"),
        ("lighteval/old", "*.parquet", "--save-details"),
        ("helm/old", "per_instance*", "no per_instance_stats.json"),
    ],
)
def test_a_run_that_saved_no_items_says_what_is_missing(folder, removed, cause):
    for path in list(Path(folder).rglob(removed)):
        path.unlink()
    with pytest.raises(InputError, match=cause):
        read(folder)
