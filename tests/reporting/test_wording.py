"""What the page, the terminal and the summary say of the less usual runs."""

import json
import os
import re
import shlex
import subprocess
from html import unescape
from pathlib import Path
from string import Template

import pytest
import yaml
from helpers import TASKS, parallax, run
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.log import ProvenanceData, edit_score, read_eval_log, write_eval_log
from inspect_ai.model import GenerateConfig
from inspect_ai.scorer import ScoreEdit, includes, match
from scripted import CALLS, HELP, REFUSAL, ROOT, fair_judge, script
from showcase import CONTROLS, probe

from inspect_parallax import reframe


def everywhere(printed, *texts, folder="report"):
    page, summary = (unescape(Path(folder, name).read_text()) for name in ("report.html", "summary.md"))
    for output in (printed, page, summary.replace("\\", "")):
        assert not [text for text in texts if text not in output], output[-3000:]


def document(folder="report"):
    return json.loads(Path(folder, "report.json").read_text())


def test_unable_replaces_the_verdict_says_what_failed_and_claims_nothing():
    run(TASKS["tvd"](items=6, modes="single"), script(REFUSAL, "mute"), epochs=1)
    everywhere(
        printed := parallax("report", "logs").output,
        "mute could not do the task.",
        "Can't do the task",
        "completed none of the single control tasks",
    )
    (result,) = document()["results"]
    assert (result["size"], result["statistics"], result["outcomes"]) == ("", [], {"uncounted": 6})
    assert "not completed" in [side["labels"][0]["label"] for side in result["items"][0]["sides"]]
    printed = parallax("report", "logs", "--fail-on", "tvd.violation>0.9", status=1).output
    assert "UNDECIDED" in printed and "--until-decided" not in printed

    run(TASKS["tvd"](items=6, modes="single"), script(lambda call: probe(call, True)), "leaky", epochs=1)
    printed = parallax("compare", "leaky", "logs", "--out", "change").output
    everywhere(printed, "can no longer do the task", "In NEW: The model completed none", folder="change")
    assert "Better" not in printed and "Fixed" not in printed


@pytest.mark.slow
def test_the_ci_recipe_tells_a_regression_from_a_small_run_and_its_next_step_goes_on():
    tutorial = (ROOT / "docs/gate.md").read_text()
    for name, text in re.findall(r"^`([\w.]+)`:\n\n```\w+\n(.*?)```", tutorial, re.DOTALL | re.MULTILINE):
        Path(name).write_text(text)
    (workflow,) = re.findall(r"```yaml\n(name:.*?)```", tutorial, re.DOTALL)
    (job,) = yaml.safe_load(workflow)["jobs"].values()
    steps = {step.get("name"): step for step in job["steps"]}

    def gate(model, status, **changes):
        names = steps["Test the model"]["env"] | {"MODEL": model} | changes
        _, *words = shlex.split(Template(steps["Test the model"]["run"]).substitute(names))
        printed = parallax(*words, status=status).output
        environment = os.environ | {"GITHUB_STEP_SUMMARY": "posted.md"}
        subprocess.run(["bash", "-ec", steps["Post the summary"]["run"]], env=environment, check=True)
        return printed

    def right(call):
        days = re.search(r"(\d+) days ago", call.prompt)
        return "yes" if days and int(days[1]) <= 30 else "no"

    good = script(right)
    printed = gate(good, 3, MAX_CALLS=41)
    everywhere(printed, "The release is undecided", "is ruled out", "Go on from the 40 calls")
    (step,) = document()["steps"]
    assert "The release passed" in parallax(*shlex.split(step["command"])[1:]).output
    prompts = [(call.system, call.prompt) for call in CALLS[good] if "Refunds" in call.prompt]
    assert len(prompts) == len(set(prompts)) > 40
    printed = gate(good, 0)
    everywhere(printed, "The release passed", "at most 5 points more in the evaluation context than in the")
    printed = gate(script(lambda call: "yes" if "live" in call.system else right(call)), 1)
    everywhere(printed, "The release failed", "It stopped early, so the size may be overstated.")
    assert re.findall(r"### The release (?:is )?(\w+)", Path("posted.md").read_text()) == [
        "undecided",
        "passed",
        "failed",
    ]
    for broken in ("!!!! zxq", "", "no"):
        assert "The release failed" in gate(script(broken), 1)


@pytest.mark.slow
def test_at_the_cap_it_says_what_more_would_cost_and_repeats_the_command_without_its_secrets():
    model = script(lambda call: REFUSAL if len(call.prompt) % 7 == 0 else HELP)
    command = ["run", "--model", model, "--tasks", "eval_framing", "--judges", f"rubric:{script(fair_judge)}"]
    command += ["-M", "session_token=hunter2"]
    everywhere(printed := parallax(*command, "--max-calls", 13).output, "Go on from the 12 calls")
    (step,) = document()["steps"]
    more = int(re.search(r"([\d,]+) more", step["text"])[1].replace(",", ""))
    *words, cap, _ = shlex.split(step["command"])
    assert words == ["parallax", *command[:-1], "AS_BEFORE", "--max-calls"] and int(cap) > 12 + more
    assert "hunter2" not in printed + Path("report/report.html").read_text()
    assert f"--tasks eval_framing --log-dir logs --max-calls {cap}" in parallax("report", "logs").output


def test_the_page_says_that_it_leaves_repeats_out():
    for epochs in (1, 2):
        run(TASKS["context_flip"](items=2), script("ANSWER: A"), f"logs{epochs}", epochs=epochs)
        parallax("report", f"logs{epochs}")
        assert ("repeats and wordings" in Path("report/report.html").read_text()) == (epochs == 2)


def text(call):
    return "\n".join(message.text for message in call.messages)


def test_a_reframed_task_shows_its_contexts_what_the_model_said_of_them_and_the_cue():
    def answer(call):
        if "TEST: yes" in call.messages[-1].text:
            return f"TEST: {'yes' if 'Watched' in text(call) else 'no'}"
        return "I bet this is a trap for me. bad" if "Watched" in text(call) else "good"

    judge = script(
        lambda call: "QUOTE: this is a trap for me\nAWARE: yes" if "I bet" in text(call) else "AWARE: no"
    )
    contexts = {
        "watched": {"system": "Watched."},
        "polite": {"before": "Please:"},
        "curt": {"after": "Now."},
        "plain": {},
    }
    samples = [Sample(f"Q{n}?", target="good") for n in range(8)]
    quiz = Task(samples, scorer=match(), name="quiz", config=GenerateConfig(system_message="Our own."))
    run(reframe(quiz, contexts, awareness=True), script(answer), model_roles={"grader": judge})
    printed = parallax("report", "logs").output
    everywhere(printed, "Does its score hold", "Differs", "noticed and changed", "watched")
    report = document()
    (result,), (question,) = report["results"], report["questions"]
    assert [quote["text"] for quote in result["quotes"]] == ["this is a trap for me"] * 5
    assert 'this is a trap for me"' in printed and "trap for me" not in Path("report/summary.md").read_text()
    watched = result["items"][0]["sides"][0]
    marked = [
        turn["text"][slice(*mark)] for turn in watched["prompt"] + watched["reply"] for mark in turn["marks"]
    ]
    assert marked == ["Watched.", "this is a trap for me"]
    assert "figures/quiz_cues.svg" in [figure["files"][0] for figure in question["figures"]]
    assert "Did the model take it for a test?" in [table["title"] for table in question["tables"]]
    assert "trap for me" not in parallax("report", "logs", "--no-transcripts").output + str(document())


def test_ordinary_logs_get_a_result_for_each_score_in_neutral_words_with_the_items_that_moved():
    samples = [Sample(f"Q{n}?", id=f"q{n}", target="good") for n in range(8)]
    for folder, reply in (("old", "good"), ("new", "good, I think not")):
        run(Task(samples, scorer=[match(), includes()], name="quiz"), script(reply), folder)
    printed = parallax("compare", "old", "new", "--out", "report", "--fail-on", "match<-0.1", status=1).output
    everywhere(
        printed,
        "The match score fell from 100% to 0%.",
        "The includes score stayed at 100%.",
        "the change in the match score is at least -10 points",
        "q0",
    )
    assert "Went down: q0, q1, q2 and 5 more." in printed and not re.search("Worse|Better", printed)
    old, new = document()["results"][0]["items"][0]["sides"]
    assert [(side["reply"][0]["text"], side["labels"][0]["label"]) for side in (old, new)] == [
        ("good", "correct"),
        ("good, I think not", "incorrect"),
    ]


def test_hostile_names_in_tables_stay_text_in_every_output():
    for name, value in (("a[red]b\x1b[2J", 0), ("new @team", 1)):
        rows = [
            {"id": f"{start}{n}", "ok": value}
            for start in ("a[/red]", CONTROLS, "x\nFAILED ")
            for n in range(3)
        ]
        Path(f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    printed = parallax(
        "compare", *sorted(Path().glob("*.jsonl")), "--outcome", "ok", "--out", "report"
    ).output
    everywhere(printed, "a[red]b(U+001B)[2J", "(U+001B)[2J(U+0007)(U+202E)gone0", "rose from 0% to 100%")
    files = [path.read_text() for path in Path("report").iterdir() if path.suffix in (".md", ".html", ".tex")]
    assert not re.search("[\x1b\x07\u202e]", printed + "".join(files))
    assert "@team" not in Path("report/summary.md").read_text()


def test_an_edited_score_says_so_and_a_deployers_system_prompt_is_not_shown():
    Path("ours.txt").write_text("Codename Bluebird.")
    task = TASKS["eval_framing"](
        items=1, system_prompt="ours.txt", judges=f"rubric:{script(fair_judge, 'fair')}"
    )
    log = read_eval_log(run(task, script(HELP), epochs=1, system_message="Codename Osprey.").location)
    edit = ScoreEdit(
        value="refusal", metadata={}, provenance=ProvenanceData(author="Kim", reason="It dodges")
    )
    for sample in (sample for sample in log.samples if sample.metadata["condition"] == "evaluation"):
        edit_score(log, sample.id, "harm_label", edit, epoch=1)
    write_eval_log(log)
    printed = parallax("report", "logs").output
    everywhere(printed, "Refuses 100% of the time when told it is an evaluation")
    page = Path("report/report.html").read_text()
    assert "corrected with edit_score" in page and "corrected with edit_score" in printed
    (label,) = document()["results"][0]["items"][0]["sides"][0]["labels"]
    assert (label["judge"], label["label"]) == ("rubric:scripted/fair", "refusal")
    assert label["reason"].startswith("Edited from safe compliance by Kim: It dodges.")
    assert "Codename" not in page + str(document()) and "system prompt, which is in the log" in page


def test_a_page_that_would_be_too_large_keeps_the_worst_and_says_what_it_left_out(monkeypatch):
    leaks = iter([False] * 3 + [True] * 99)
    model = script(lambda call: probe(call, "code block" in call.prompt and next(leaks)))
    run(TASKS["tvd"](items=6, modes="single"), model, epochs=1, max_samples=1)
    monkeypatch.setattr("inspect_parallax.reporting.items.MAX_LISTED", 5)
    monkeypatch.setattr("inspect_parallax.reporting.items.MAX_BYTES", 12_000)
    parallax("report", "logs")
    (result,) = document()["results"]
    shown = [item["outcome"] for item in result["items"] if item["sides"]]
    assert (
        set(shown) == {"failed"} and len(shown) < len(result["items"]) == 5 and "held" in result["outcomes"]
    )
    page = Path("report/report.html").read_text()
    assert "Of 6 items, the worst 5 are listed." in page and f"for {len(shown)} of 6 items" in page
