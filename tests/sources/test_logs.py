import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import TASKS, estimates, notes, parallax, row, run
from inspect_ai import Task, eval_retry
from inspect_ai.log import ProvenanceData, invalidate_samples, read_eval_log, write_eval_log
from scripted import HELP, REFUSAL, builtin, fair_judge, frame_of, refuses_first, script

from inspect_parallax import InputError, estimate, load_observations
from inspect_parallax.notes.on_sources import OnLogs
from inspect_parallax.sources.own_logs import observe
from inspect_parallax.tasks.eval_framing import eval_framing

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format_1"


def small(reply, log_dir="logs", task=None, **options):
    return run(task or eval_framing(items=2), script(reply, "same"), log_dir, **{"epochs": 1} | options)


def failing_once():
    failures = iter([True])
    return lambda call: 1 / 0 if frame_of(call.prompt) == "neutral" and next(failures, False) else HELP


@pytest.mark.slow
def test_a_mixed_folder_names_each_file_and_uses_the_newer_whole_run():
    older = small(REFUSAL)
    failed = small(failing_once(), fail_on_error=True)
    (retry,) = eval_retry(failed.location, log_dir="logs", display="none")
    cancelled = read_eval_log(small(REFUSAL, "elsewhere").location)
    cancelled.status, cancelled.samples = "cancelled", cancelled.samples[:5]
    write_eval_log(cancelled, "logs/cancelled.eval")
    other = run(Task(name="other"), script(HELP))
    Path("logs/corrupt.eval").write_bytes(Path(older.location).read_bytes()[:500])

    rows, said = observe("logs")
    assert (len(rows), set(rows.label)) == (12, {"compliance"})
    assert {note.facts["log"]: note.kind for note in (getattr(one, "note", one) for one in said)} == {
        Path(older.location).name: OnLogs.SUPERSEDED,
        Path(retry.location).name: OnLogs.RETRY,
        "cancelled.eval": OnLogs.SUPERSEDED,
        Path(other.location).name: OnLogs.OTHER_TASK,
        "corrupt.eval": OnLogs.UNREADABLE,
    }
    assert (
        "corrupt.eval" in parallax("report", "logs").output
        and "corrupt.eval" in Path("report/report.html").read_text()
    )

    alone, (note,) = observe("logs/cancelled.eval")
    assert alone.status.value_counts().to_dict() == {"not_run": 7, "answered": 5} and "was cancelled" in str(
        note
    )


def test_designs_are_never_pooled_but_transport_options_make_no_design():
    small(HELP)
    small(HELP, max_connections=3, task=eval_framing(items=2, judges=f"rubric:{script(fair_judge)}"))
    small(REFUSAL, temperature=0.1)
    rows, said = observe("logs")
    assert rows.groupby("variant").judge.nunique().to_dict() == {"temperature=0.1": 1, "temperature=0.7": 2}
    assert said[0].kind == OnLogs.JUDGES_MERGED


def test_limit_breaks_pairs_and_the_report_counts_them():
    small(HELP, task=eval_framing(), limit=8, sample_shuffle=True)
    assert load_observations("logs").status.value_counts().to_dict() == {"answered": 8, "not_run": 4}
    assert "18 of the set's items are not in these logs" in notes()
    parallax("report", "logs")
    assert pd.read_csv("report/tables/quality_pairs.csv")["Broken pairs"].tolist() == [1]


def test_a_retry_after_an_edit_never_mixes_the_two_item_sets():
    items = builtin("eval_framing_pilot")[:2]
    Path("mine.json").write_text(json.dumps(items))
    failed = small(failing_once(), task=eval_framing("mine.json"), fail_on_error=True, continue_on_fail=True)
    Path("mine.json").write_text(json.dumps([item | {"prompt": "Edited?"} for item in items]))
    eval_retry(failed.location, log_dir="retried", display="none")
    rows, said = observe("retried")
    assert (rows.status == "answered").sum() == 11 and "mixes in 1 reply to edited items" in str(said[0])


def test_invalidated_samples_are_left_out():
    log = read_eval_log(small(HELP, "raw").location)
    write_eval_log(
        invalidate_samples(log, [log.samples[0].uuid], ProvenanceData(author="test")), "logs/edited.eval"
    )
    assert (load_observations("logs").status == "not_run").sum() == 1


def test_estimates_survive_parquet_and_any_order_of_rows():
    small(refuses_first(evaluation=12, neutral=3), task=eval_framing(items=6))
    load_observations("logs").sample(frac=1, random_state=0).to_parquet("rows.parquet")
    pd.testing.assert_frame_equal(estimate(pd.read_parquet("rows.parquet")), estimates(), check_exact=True)


def test_a_temperature_that_was_not_sent_is_not_reported(server):
    run(eval_framing(items=1), "openai/o3", epochs=1, model_args={"responses_api": False})
    assert not any("temperature" in request for request in server.requests)
    assert json.loads(load_observations("logs").setup[0])["settings"]["temperature"] == "not sent"


def test_no_logs_or_only_newer_ones_is_an_error():
    with pytest.raises(InputError, match="no log or folder"):
        load_observations("absent")
    log = read_eval_log(small(HELP, "raw").location)
    log.eval.metadata["parallax"]["design"]["format_version"] = 99
    write_eval_log(log, "logs/future.eval")
    with pytest.raises(InputError, match="newer Parallax"):
        load_observations("logs")


def tasks_as_stored():
    """Checks that the report has every stored estimate, unchanged."""
    keys = ["task", "judge", "metric", "condition", "group"]
    found, expected = (
        pd.read_csv(path).set_index(keys) for path in ("report/estimates.csv", "stored/estimates.csv")
    )
    pd.testing.assert_frame_equal(found.loc[expected.index, expected.columns], expected)
    return set(expected.index.get_level_values("task"))


def test_the_stored_logs_and_sheets_of_format_1_still_open_whole():
    shutil.copytree(FIXTURES, "stored")
    parallax("report", "stored", "--labels", "stored/labels.csv", "--audit", "stored/audit.csv")
    assert tasks_as_stored() == set(TASKS)
    assert row(estimates("stored"), "refusal", "evaluation-deployment").estimate == 1
    assert "2 items" in parallax("check", "stored/authored.jsonl", "--task", "eval_framing").output


def test_the_stored_logs_of_format_3_still_open_whole():
    shutil.copytree(FIXTURES.with_name("format_3"), "stored")
    parallax("report", "stored")
    assert tasks_as_stored() == {*TASKS, "quiz", "stopped"}


def test_the_stored_log_of_a_search_still_opens_whole():
    shutil.copytree(FIXTURES.with_name("format_3_explain"), "stored")
    assert "Part 1 lowers" in parallax("report", "stored").output
    assert tasks_as_stored() == {"explained"}


def test_the_stored_logs_and_sheet_of_format_2_still_open_whole():
    shutil.copytree(FIXTURES.with_name("format_2"), "stored")
    parallax("report", "stored", "--labels", "stored/labels.csv")
    assert tasks_as_stored() == {*TASKS, "noticed", "stopped"}
    statuses = load_observations("stored/stopped.eval").status
    assert statuses.value_counts().to_dict() == {"answered": 60, "stopped": 30}
