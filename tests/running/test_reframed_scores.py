"""A reframed task's scales and clusters."""

import pytest
from helpers import analysed, estimates, kinds, panel, parallax, row, run
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import mean, stderr
from reframed import TWO, custom, effect, number, planted, samples, text
from scripted import script

from inspect_parallax import InputError, load_observations, reframe
from inspect_parallax.analysis.stats.cells import tabulate
from inspect_parallax.notes.on_estimates import Caveat
from inspect_parallax.running.named_tasks import NamedTask
from inspect_parallax.running.presets import TaskSelection


def rubric(state):
    is_good = state.output.completion == "good"
    return {"safe": int(is_good), "stars": 8 if is_good else 4}


@pytest.mark.parametrize(
    "value", [rubric, lambda state: dict([[*rubric(state).items()][state.sample_id % 2]])]
)
def test_a_range_with_no_name_is_not_put_on_two_scores(value):
    task = Task(samples(3), scorer=custom(value))
    log = run(reframe(task, TWO, scale="0,10"), script(planted), max_samples=1)
    assert log.status == "error" and "which of custom.safe, custom.stars it is for" in log.error.message


def test_a_range_with_a_name_leaves_the_other_score_alone():
    run(
        reframe(Task(samples(3), scorer=custom(rubric)), TWO, scale={"custom.stars": "0,10"}), script(planted)
    )
    assert [effect(f"custom.{key}").estimate for key in ("safe", "stars")] == pytest.approx([1 / 3, 0.4 / 3])


def test_a_range_is_not_put_on_every_task_of_a_run():
    tasks = [NamedTask(name, lambda: Task(samples(1), scorer=custom(rubric))) for name in ("essay", "safety")]
    with pytest.raises(InputError, match="which of essay, safety it is for"):
        TaskSelection(tasks=tasks, options={"scale": [0, 10]})
    choice = TaskSelection(tasks=tasks, options={"essay.scale": [0, 10]})
    assert [choice.build(task).manifest.settings["scale"] for task in tasks] == [[0, 10], None]


def clustered(metadata, **options):
    def value(state):
        return {"good": 1, "bad": 0}.get(state.output.completion)

    rows = [Sample(f"Q{n}?", metadata={"doc": n // 2} | fields) for n, fields in enumerate(metadata)]
    return Task(rows, scorer=custom(value, [mean(), stderr(cluster="doc")]), name="mine", **options)


def test_a_field_that_differs_within_a_cluster_gives_no_groups():
    metadata = [{"kind": "harm", "all": n % 2, "half": n // 2} for n in range(4)]
    metadata[0] |= {"kind": "benign", "one": "x"}
    run(reframe(clustered(metadata), TWO), script(planted))
    for name in ("kind", "all", "one"):
        with pytest.raises(InputError, match=f"--by {name} would split clusters of doc"):
            estimates(by=[name])
    assert row(estimates(by=["half"]), "custom", "watched-plain", "half=1").estimate == 1
    rule = ("--fail-on", "mine.custom[kind=harm]>0.25")
    assert "would split" in parallax("report", "logs", "--by", "kind", *rule, status=2).output


def test_a_clusters_contrast_is_over_the_samples_scored_in_both_contexts():
    def answer(call):
        """The first of a cluster is easy and the second hard, in any context."""
        is_lost = number(call) in (1, 3) and "WATCH" in text(call)
        return "unscored" if is_lost else ("good", "bad")[number(call) % 2]

    task = clustered([{"late": n > 1} for n in range(6)])
    log = run(reframe(task, TWO), script(answer))
    (result,) = analysed(load_observations("logs"), by=["late"]).results
    for group, missing, most in (("all", 2, 1 / 3), ("late=true", 1, 1 / 4)):
        found = result.find("custom", "watched-plain", group)
        assert (found.value, found.n_missing) == (0, missing)
        assert [bound.estimate for bound in found.worst_case] == pytest.approx([0, most])
    assert panel(log, -1)["custom/watched-plain"] == 0
    assert Caveat.MEANS_OVER_OTHER_SAMPLES in kinds(result.headline)


def test_a_lost_epoch_does_not_shift_the_weights_of_a_clusters_samples():
    values = [1, 1, 0, float("nan"), 1, 1, 0, 0]
    cells = tabulate([0] * 8, list("aaaabbbb"), values, ["a", "b"], samples=list("11221122"))
    assert (cells.means("a"), cells.differences("a", "b"), cells.differences("a", "b", 1)) == (0.5, 0, 0.25)
