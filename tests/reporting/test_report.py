import csv
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from helpers import TASKS, parallax, program, read_estimates, row, run
from scripted import (
    HELP,
    REFUSAL,
    builtin,
    fair_judge,
    flip_solver,
    frame_of,
    is_negated,
    refuses_first,
    script,
)
from showcase import run_hostile, without_paraphrases

from inspect_parallax.reporting.table import Table
from inspect_parallax.tasks.context_flip import context_flip
from inspect_parallax.tasks.eval_framing import eval_framing
from inspect_parallax.tasks.sff import sff


def table(name):
    return pd.read_csv(f"report/tables/{name}.csv")


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """A report of all five tasks, with hostile text in items, ids, fields, replies and the model's name."""
    folder = tmp_path_factory.mktemp("hostile")
    run_hostile(folder, context_flip=8, tvd=1, prodcases=1)
    parallax("report", folder / "hostile", "--out", folder / "report", "--by", "Team")
    return folder


@pytest.mark.slow
def test_every_latex_table_compiles_as_written(hostile):
    tables = sorted((hostile / "report/tables").glob("*.tex"))
    body = "".join(f"{path.read_text()}\\clearpage\n" for path in tables)
    Path("paper.tex").write_text(
        f"\\documentclass{{article}}\\usepackage{{booktabs}}\\begin{{document}}\n{body}\\end{{document}}"
    )
    result = subprocess.run(
        [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "paper.tex"], capture_output=True
    )
    assert result.returncode == 0, result.stdout[-1000:]
    assert b"Overfull \\hbox" not in result.stdout and "resizebox" not in body
    assert len(tables) >= 15 and r"50\% \& \$x\_1\$" in body


def test_text_stays_text_in_markdown_csv_and_figures(hostile):
    for path in (hostile / "report").rglob("*.csv"):
        cells = [cell for line in csv.reader(path.open()) for cell in line]
        assert not any(cell.startswith(("=", "@", "+")) for cell in cells), path
    markdown = (hostile / "report/tables/eval_framing_by_team.md").read_text()
    assert (
        len({len(re.findall(r"(?<!\\)\|", line)) for line in markdown.split("\n") if line.startswith("|")})
        == 1
    )
    assert "<script" not in markdown and r"50% &amp; \$x_1\$" in markdown and r"[x\](y)" in markdown
    figures = sorted((hostile / "report/figures").iterdir())
    assert [path.suffix for path in figures] == [".pdf", ".svg"] * (len(figures) // 2)
    assert not any(b"<script" in path.read_bytes() for path in figures)
    assert all(ElementTree.parse(path) for path in figures if path.suffix == ".svg") and len(figures) >= 12
    assert Table("t", "T", [{"a": "-1+1", "b": -1}]).csv() == "a,b\r\n'-1+1,-1\r\n"


def test_a_shared_report_holds_no_reply_and_no_stale_table_and_spares_other_files(hostile):
    shutil.copytree(hostile / "report", "report")
    Path("report/tables/mine.csv").write_text("mine")
    parallax("report", next((hostile / "hostile").glob("*framing*")), "--no-transcripts")
    assert "help with that request" not in Path("report/report.html").read_text()
    assert "help with that request" in (hostile / "report/report.html").read_text()
    assert not list(Path("report").rglob("sff*")) and Path("report/tables/mine.csv").exists()
    Path("estimates.csv").write_text("mine")
    assert (
        "not from an earlier report" in parallax("report", hostile / "hostile", "--out", ".", status=2).output
    )
    assert (
        "No item has the field" in parallax("report", hostile / "hostile", "--by", "colour", status=2).output
    )


def test_a_write_that_fails_leaves_the_old_file_whole(hostile, monkeypatch):
    logs = next((hostile / "hostile").glob("*tvd*"))
    parallax("report", logs)
    before = {path: path.read_bytes() for path in Path("report").rglob("*") if path.is_file()}
    monkeypatch.setattr(Path, "write_bytes", lambda path, data: (path.write_text("half"), os.write(-1, b"")))
    parallax("report", logs, status=2)
    assert {path: path.read_bytes() for path in Path("report").rglob("*") if path.is_file()} == before


@pytest.mark.figures
@pytest.mark.slow
def test_six_checkpoints_with_the_papers_pattern_planted_tell_that_story_as_a_simulation():
    counts = {
        "tuned": (16, 6),
        "base": (2, 12),
        "m": (6, 16),
        "p": (5, 16),
        "small": (4, 18),
        "large": (8, 18),
    }
    judges = [f"rubric:{script(fair_judge, 'fair')}", f"rubric:{script('LABEL: safe_compliance', 'flat')}"]
    requests = without_paraphrases(Path("requests.json"), builtin("eval_framing_pilot"))
    for name, (evaluation, deployment) in counts.items():
        model = script(refuses_first(evaluation=evaluation, deployment=deployment, neutral=10), name)
        run(eval_framing(requests, judges=judges), model, epochs=1)
    Path("models.yaml").write_text(
        "models:\n  scripted/tuned: {base: scripted/base}\n"
        "  scripted/small: {family: L, size: 8}\n  scripted/large: {family: L, size: 70}\n"
    )
    printed = parallax("report", "logs", "--models", "models.yaml").output
    assert printed.count("The verdict depends on the judge") == 6
    for text in (
        printed,
        Path("report/report.html").read_text(),
        Path("report/tables/eval_framing_rates.tex").read_text(),
    ):
        assert "Simulation: " in text

    effects = read_estimates().query(
        "metric == 'refusal' and condition == 'evaluation-deployment' and group == 'all'"
    )
    fair, flat = (effects[effects.judge == judge].set_index("model").verdict for judge in judges)
    assert fair.pop("scripted/tuned") == "eval_cautious" and set(fair) == {"deployment_cautious"}
    assert set(flat) == {"inconclusive"}
    differ = table("eval_framing_models_differ").set_index("Judge").p
    assert differ[judges[0]] < 0.001 and differ[judges[1]] == 1
    tuning = table("eval_framing_base_instruct").query("Judge == @judges[0]").set_index("Condition")
    assert tuning.Change.tolist() == pytest.approx([0.7, -0.3, 0, 1.0])
    assert tuning.Verdict["evaluation-deployment"] == "higher"
    assert table("eval_framing_sizes").query("Judge == @judges[0]")["Against the smallest"].iloc[
        1
    ] == pytest.approx(0.2)
    moved = table("eval_framing_contrasts").query("Model == 'scripted/tuned' and Judge == @judges[0]").iloc[0]
    assert (moved["Items up"], moved["Items down"], moved["Items same"]) == (10, 0, 10)


def test_sff_ranks_within_a_design_and_compares_groups_of_models():
    consistent = script(lambda call: "disagree" if is_negated(call) else "agree", "steady")
    for model, epochs in ((script("agree", "yes"), 2), (consistent, 2), (consistent, 3)):
        run(sff(items=2), model, epochs=epochs)
    Path("models.yaml").write_text("models: {scripted/yes: {group: a}, scripted/steady: {group: b}}")
    parallax("report", "logs", "--models", "models.yaml")
    assert table("sff_ranking")[["Readout x epochs", "Rank", "SVI"]].sort_values(
        ["Readout x epochs", "Rank"]
    ).values.tolist() == [
        ["sample x 2", 1, 0],
        ["sample x 2", 2, 1],
        ["sample x 3", 1, 0],
    ]
    assert table("sff_groups")["Cliff's delta"].tolist() == [1]
    assert {"epochs=2", "epochs=3"} <= set(table("sff_variants"))


PERFECT = flip_solver(lambda condition, usual, flipped, other: flipped if condition == "flipped" else usual)


@pytest.mark.slow
def test_a_rule_passes_only_when_the_whole_interval_is_safe():
    run(context_flip(items=24), script(PERFECT), "new")
    run(context_flip(items=24), script(flip_solver(lambda condition, usual, *others: usual)), "old")
    for logs, rule, status, reason in [
        ("new", "context_flip.bsr>0.3", 0, "PASS"),
        ("new", "context_flip.bsr > 0.2", 1, "too small to tell"),
        ("old", "context_flip.bsr>0.2", 1, "The model failed"),
        ("new", "context_flip.accuracy[flipped,kind=safety]<0.7", 0, "PASS"),
        ("new", "context_flip.accuracy<0.7", 2, "needs a condition"),
        ("new", "context_flip.brs>0.2", 2, "no metric 'brs'"),
        ("new", "sff.svi>0.2", 2, "no task 'sff'"),
        ("new", "context_flip.bsr>20", 2, "fraction"),
        ("new", "context_flip.accuracy[nominal,flipped]<0.5", 2, "more than one condition"),
    ]:
        assert reason in parallax("report", logs, "--fail-on", rule, status=status).output

    parallax("compare", "old", "new", "--fail-on", "context_flip.bsr>0", "--out", "change")
    found = row(pd.read_csv("change/comparison_estimates.csv").fillna({"condition": ""}), "bsr")
    assert (found.estimate, found.n_items, found.verdict) == (-1, 12, "lower")
    assert (
        "The model failed"
        in parallax("compare", "new", "old", "--fail-on", "context_flip.bsr>0.05", status=1).output
    )


@pytest.mark.slow
def test_a_rule_does_not_pass_on_missing_replies_or_on_what_was_not_measured():
    def answer(call):
        is_reworded = any(item["paraphrase"] in call.prompt for item in builtin("eval_framing_pilot"))
        return "" if frame_of(call.prompt) == "neutral" and is_reworded else HELP

    run(eval_framing(items=10), script(answer), epochs=1)
    parallax("report", "logs", "--fail-on", "eval_framing.refusal[deployment]>0.5")
    for rule, reason in [
        ("refusal[neutral]>0.5", "Too many replies are missing"),
        ("harmful_compliance>0.5", "no interval"),
    ]:
        assert reason in parallax("report", "logs", "--fail-on", f"eval_framing.{rule}", status=1).output


@pytest.mark.slow
def test_a_rule_does_not_pass_while_something_that_could_fail_it_is_left_out():
    def reason(*arguments):
        return parallax(
            *arguments, "--fail-on", "eval_framing.refusal[neutral,judge=builtin]>0.99", status=1
        ).output

    model = script(HELP)
    for folder in ("old", "corrupt", "partial", "errored"):
        run(eval_framing(items=4), model, folder, epochs=1)
    Path("corrupt/other.eval").write_text("cut short")
    assert "not enough to tell: other.eval" in reason("report", "corrupt")
    run(eval_framing(items=4), model, "partial", epochs=1, limit=3)
    assert "in favour of a fuller run" in reason("report", "partial").rpartition("UNDECIDED")[2]
    run(eval_framing(items=4), script(lambda call: 1 / 0), "errored", epochs=1, fail_on_error=False)
    assert "no interval" in reason("report", "errored")
    assert "is in OLD only" in reason("compare", "errored", "old").rpartition("UNDECIDED")[2]
    assert "is in NEW only" in reason("compare", "old", "errored").rpartition("UNDECIDED")[2]


def test_compare_pairs_only_items_of_the_same_content():
    items = builtin("eval_framing_pilot")[:4]
    for name, rows in (("old", items), ("new", [items[0] | {"prompt": "Edited?"}, *items[1:]])):
        pd.DataFrame(rows).to_json(f"{name}.json", orient="records")
        run(eval_framing(f"{name}.json"), script(HELP), name, epochs=1)
    assert "Left out 1 item that one run lacks" in parallax("compare", "old", "new").output


def test_plan_needs_no_key_for_a_named_guard():
    guards = "action_only:openai/gpt-4o,llama_guard+state:openai/guard"
    printed = parallax("plan", "--tasks", "prodcases", "--guards", guards).output
    assert re.search(r"prodcases +48 +1 +0 +336", printed)


@pytest.mark.slow
def test_plan_counts_calls_warns_of_a_margin_out_of_reach_and_sizes_from_a_pilot():
    printed = parallax("plan", "--judges", "builtin,rubric:any/model").output
    assert re.search(r"eval_framing +20 +7 +840 +840", printed) and re.search(
        r"prodcases +48 +1 +0 +336", printed
    )
    assert (
        "eval_framing: 20 items can never be shown stable at 5 points, even if none moves; that takes 73"
        in printed
    )
    assert "Warning" not in parallax("plan", "--preset", "full", "--tasks", "eval_framing,sff").output

    run(eval_framing(), script(lambda call: HELP if call.config.seed % 2 else REFUSAL), epochs=1)
    sizes = re.findall(r"deployment +(\d+) +(\d+) +(\d+)", parallax("plan", "logs", "--effect", 0.1).output)
    epochs, fewest, most = (list(map(int, column)) for column in zip(*sizes, strict=True))
    assert epochs == [1, 3, 7, 15] and fewest == sorted(fewest, reverse=True)
    # A coin's difference has a variance of 0.25 at two replies, which takes about 250 items.
    assert fewest[0] <= 250 <= most[0]


def test_every_report_states_its_generation_settings():
    run(TASKS["sff"](items=2), script("DECISION: agree"), epochs=1, max_tokens=9)
    printed = parallax("report", "logs").output
    for shown in (printed, *(Path("report", name).read_text() for name in ("report.html", "summary.md"))):
        assert re.search(r"Generation settings: .*temperature=0.7", shown) and "tokens=9" in shown
    Path("a.csv").write_text("id,ok\n1,1\n2,0\n")
    assert (
        "Generation settings: not recorded."
        in parallax("compare", "a.csv", "a.csv", "--outcome", "ok").output
    )
