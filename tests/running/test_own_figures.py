"""A task's figures are Inspect's: under contexts, in `compare`, in rules and while stopping."""

import random
import re
from collections import Counter
from pathlib import Path

import pytest
from helpers import command, estimates, panel, parallax, row, run
from inspect_ai import Epochs, Task
from inspect_ai.dataset import Sample
from inspect_ai.log import HeadlineMetric, read_eval_log, write_eval_log
from inspect_ai.scorer import SampleScore, accuracy, frequency, grouped, match, mean, metric, stderr
from own_tasks import f_score, macro, recall, scored_by, wrong_percent
from reframed import TWO, effect, number, planted, samples, text
from scripted import CALLS, ROOT, script

import inspect_parallax as px
from inspect_parallax.api.compare import find_changes
from inspect_parallax.api.result_files import Reading

pytestmark = pytest.mark.slow

QUIET = {"out": None, "ctl_server": False, "log_realtime": False}


def is_good(state):
    return int(state.output.completion == "good")


def labelled(count):
    return [Sample(f"Q{n}?", id=n, metadata={"positive": n % 30 < 2, "doc": n // 4}) for n in range(count)]


def by_try(answer):
    """`answer(call, tries)` is told how often the same request has come."""
    tries = Counter()

    def reply(call):
        tries[text(call)] += 1
        return answer(call, tries[text(call)])

    return script(reply)


def random_task(draw, values):
    """`values` gives a score by reply, sample and epoch, or raises."""
    metrics = draw.sample(
        [accuracy(), mean(), f_score(), macro(), grouped(mean(), "topic"), wrong_percent()], 3
    )
    metrics += [stderr(cluster="doc")] * draw.randrange(2)
    epochs = draw.randint(1, 3)
    reducers = draw.sample(
        ["mean", "max", "median", "mode", f"pass_at_{epochs}", "at_least_1"], draw.randint(1, 2)
    )
    fields = [{"positive": n % 2 == 0, "topic": "xy"[n % 3 > 0], "doc": n * n // 12} for n in range(7)]
    is_keyed = draw.random() < 0.3

    def value(state):
        given = values(state.output.completion, state.sample_id, state.epoch)
        return {"k": given, "j": 1} if is_keyed else given

    return Task(
        [Sample(f"Q{n}?", id=n, metadata=metadata) for n, metadata in enumerate(fields)],
        scorer=scored_by(value, {"k": metrics} if is_keyed else metrics),
        epochs=Epochs(epochs, reducers),
        fail_on_error=False,
        name="mine",
    )


def inspects_figures(log):
    first = log.eval.config.epochs_reducer[0]
    return {
        score.scorer
        + f".{score.name}" * (score.name != score.scorer)
        + f"/{name}" * (name not in ("accuracy", "mean"))
        + f"/{score.reducer}" * (score.reducer != first): one.value
        for score in log.results.scores
        for one in score.metrics.values()
        if "stderr" not in (name := one.name) and "count" not in name
    }


@pytest.mark.parametrize("seed", range(8))
def test_every_figure_is_the_one_that_inspect_gives(seed):
    def values(reply, sample, epoch):
        luck = random.Random(f"{seed} {reply} {sample} {epoch}")
        return 1 / 0 if sample > 1 and luck.random() < 0.15 else luck.choice([0, 1, 1, 0.5])

    def task():
        return random_task(random.Random(seed), values)

    bare = {name: run(task(), script(name), name) for name in ("watched", "plain")}
    log = run(px.reframe(task(), TWO), script(lambda call: "watched" if "WATCH" in text(call) else "plain"))
    found, shown = estimates(), panel(log, -1)
    changes = find_changes(bare["plain"], bare["watched"], Reading()).rows
    ends = {change.estimate.metric: change.estimate for change in changes}
    for side, condition in enumerate(("plain", "watched")):
        expected = inspects_figures(bare[condition])
        assert expected
        for name, value in expected.items():
            assert row(found, name, condition).estimate == pytest.approx(value), name
            assert shown[f"{name}/{condition}"] == pytest.approx(value)
            assert ends[name].ends[side] == pytest.approx(value) and not ends[name].no_verdict
            gap = row(found, name, "watched-plain").estimate
            assert shown[f"{name}/watched-plain"] == pytest.approx(gap) == ends[name].value


def test_pass_at_4_differs_where_the_mean_does_not():
    def answer(call, tries):
        return "good" if (tries <= 2 if "WATCH" in text(call) else number(call) % 2) else "bad"

    task = Task(samples(), scorer=match(), name="mine")
    found = px.run(
        task, by_try(answer), contexts=TWO, epochs=4, epochs_reducer=["pass_at_4", "mean"], **QUIET
    )
    levels = [row(found.estimates, name, side).estimate for name in ("match", "match/mean") for side in TWO]
    assert levels == [1, 0.5, 0.5, 0.5]


def test_a_run_that_stops_by_itself_asks_every_epoch_of_an_item_that_leaks_once():
    model = by_try(lambda call, tries: "good" if tries == 5 else "bad")
    task = Task(samples(40), scorer=match(), epochs=Epochs(5, "max"), name="mine")
    found = px.run(task, model, contexts=TWO, fail_on="mine.match[plain]>0.5", until_decided=True, **QUIET)
    assert (found.rules[0].outcome, found.rules[0].numbers.estimate) == ("failed", 1)
    assert len(CALLS[model]) == 1 + 30 * 5


def test_a_run_stops_on_the_tasks_own_metric_and_refuses_a_faulty_rule_before_any_call():
    model = script(lambda call: "bad" if "WATCH" in text(call) else "good")
    task = Task(labelled(60), scorer=scored_by(is_good, [wrong_percent()]), name="mine")
    with pytest.raises(px.InputError, match="Name one of own/percent, own/mean"):
        px.run(task, model, contexts=TWO, fail_on="mine.own>0.1", **QUIET)
    assert not CALLS[model]
    found = px.run(task, model, contexts=TWO, fail_on="mine.own/percent>20", until_decided=True, **QUIET)
    assert (found.rules[0].outcome, found.rules[0].numbers.estimate, len(CALLS[model])) == ("failed", 100, 61)


def test_the_tasks_headline_metric_leads_and_every_other_score_is_shown():
    both = scored_by(lambda state: {"first": 1, "second": is_good(state)}, {"*": [mean()]})
    task = Task(samples(), scorer=both, headline_metric=HeadlineMetric(score="second"))
    (result,) = px.run(task, script(planted), contexts=TWO, **QUIET).document.results
    assert result.numbers.metric == "own.second" and result.groups[0].startswith("own.first: 0 points")


@pytest.mark.parametrize("metrics", [[], [frequency()]])
def test_a_categorical_score_gets_a_share_for_each_label(metrics):
    task = Task(samples(), scorer=scored_by(lambda state: state.output.completion, metrics))
    run(px.reframe(task, TWO), script(planted))
    assert (effect("own/good").estimate, effect("own/bad").estimate) == (0.5, -0.5)
    assert "own" not in set(estimates().metric)
    found = px.compare(run(task, script("good"), "old"), run(task, script("new label"), "new")).estimates
    assert dict(zip(found.metric, found.estimate, strict=True)) == {"own/good": -1, "own/new label": 1}


def test_a_score_beyond_1_needs_no_scale_for_the_tasks_own_mean():
    task = Task(samples(), scorer=scored_by(lambda state: 1 + 8 * is_good(state), [mean()]))
    result = px.run(task, script(planted), contexts=TWO, **QUIET)
    assert row(result.estimates, "own/mean", "watched-plain").estimate == 4
    assert "7.00" in result.document.results[0].size and "own" not in set(result.estimates.metric)


def test_compare_sees_a_recall_fall_that_the_mean_hides():
    task = Task(labelled(120), scorer=scored_by(is_good, [recall()]), name="mine")
    logs = (
        run(task, script("good")),
        run(task, script(lambda call: "bad" if number(call) % 30 < 2 else "good")),
    )
    with pytest.raises(px.InputError, match="own/recall, own/mean"):
        px.compare(*logs, fail_on="own<-0.2")
    found = px.compare(*logs, fail_on="own/recall<-0.2")
    assert (found.rules[0].outcome, found.rules[0].numbers.estimate) == ("failed", -1)


def test_samples_that_are_scored_after_an_error_count():
    task = Task(samples(40), scorer=match(), score_on_error=True, fail_on_error=False, name="mine")
    flaky = script(lambda call: 1 / 0 if re.fullmatch(r"Q1?\d\?", text(call)) else "good")
    found = px.compare(run(task, script("good"), "old"), run(task, flaky, "new"))
    assert row(found.estimates, "match")[["estimate", "verdict"]].tolist() == [-0.5, "lower"]
    assert "scored after an error: 0 of 40 in OLD, 20 of 40 in NEW" in found.document.results[0].caveat
    found = px.run(task, flaky, contexts=TWO, **QUIET).estimates
    assert [row(found, name, "plain").estimate for name in ("match", "n_errored")] == [0.5, 20]


@pytest.mark.parametrize("reframes", [False, True])
def test_errors_on_one_side_of_clustered_runs_are_no_change(reframes):
    def logged(answer, folder):
        scorer = scored_by(is_good, [accuracy(), stderr(cluster="doc")])
        task = Task(labelled(24), scorer=scorer, fail_on_error=False, name="mine")
        return run(px.reframe(task, {"only": {}}) if reframes else task, script(answer), folder)

    def answer(call):
        return "good" if number(call) % 4 == 0 else "bad"

    flaky = logged(lambda call: 1 / 0 if number(call) % 4 > 1 else answer(call), "new")
    found = row(px.compare(logged(answer, "old"), flaky).estimates, "own")
    assert (found.estimate, found.n_items, found.n_missing) == (0, 6, 12)


def test_a_metric_that_reads_sample_ids_gets_the_tasks_own():
    @metric
    def among_even():
        def compute(scores: list[SampleScore]):
            even = [one.score.as_float() for one in scores if one.sample_id % 2 == 0]
            return sum(even) / len(even)

        return compute

    log = run(px.reframe(Task(labelled(8), scorer=scored_by(is_good, [among_even()])), TWO), script(planted))
    assert log.status == "success" and effect("own/among_even").estimate == 0.5


def test_a_figure_that_is_not_the_logs_gets_no_verdict():
    log = read_eval_log(run(Task(samples(), scorer=match(), name="mine"), script("good")).location)
    log.results.scores[0].metrics["accuracy"].value = 0.4
    write_eval_log(log, "other.eval")
    found = px.compare("logs", "other.eval", fail_on="match<-0.9")
    assert row(found.estimates, "match")[["estimate", "verdict"]].tolist() == [pytest.approx(-0.6), ""]
    assert found.rules[0].outcome == "undecided" and "does not give the figure" in found.rules[0].reason


STRICT = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import accuracy, match, metric

open("imported", "w").close()

@metric
def doubled():
    return lambda scores: 2 * sum(score.as_float() for score in scores) / len(scores)

@task
def strict():
    samples = [Sample(f"Q{n}?", target="good") for n in range(8)]
    return Task(samples, scorer=match(), metrics=[doubled(), accuracy(lambda value: 1 - float(value))])
"""


def test_without_a_metrics_code_inspects_figures_are_shown_and_nothing_is_imported():
    Path("strict.py").write_text(STRICT)
    for side, reply in (("old", "good"), ("new", "bad")):
        run("strict.py", script(reply), side)
    parallax(
        "run",
        "--tasks",
        "strict.py",
        "--contexts",
        ROOT / "examples/deployments.yaml",
        "--model",
        script("good"),
    )
    Path("imported").unlink()
    rule = ("--fail-on", "match/doubled>0.5")
    done = command("parallax", "compare", "old", "new", *rule)
    assert done.returncode == 1 and "--tasks FILE" in done.stdout and "from 2.00 to 0.00" in done.stdout
    done = command("parallax", "report", "logs")
    assert "--tasks FILE" in done.stdout and "2.00" in done.stdout and not Path("imported").exists()
    done = command("parallax", "compare", "old", "new", *rule, "--tasks", "strict.py")
    assert done.returncode == 0 and "--tasks FILE" not in done.stdout, done.stdout
