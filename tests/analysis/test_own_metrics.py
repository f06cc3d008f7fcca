"""Intervals and rules for a task's own metrics and reducers, on made-up observations."""

import pytest
from helpers import analysed
from inspect_ai import Epochs
from inspect_ai.scorer import accuracy
from made_up import changes_of, decisions_of, outcomes
from own_tasks import f_score, own_observations, recall, wrong_percent

from inspect_parallax import InputError

FEW_POSITIVES = [{"positive": item < 4} for item in range(120)]
RIGHT = [[1]] * 120


def find(rows, metric, condition="a-b"):
    return analysed(rows).results[0].decision(metric, condition)


def test_identical_scores_give_no_point_and_a_recall_rests_on_its_positives():
    rows = own_observations({"a": RIGHT, "b": RIGHT}, FEW_POSITIVES, [recall(), accuracy()])
    assert find(rows, "own").verdict == "stable"
    found = find(rows, "own/recall")
    assert (found.estimate.value, found.verdict, found.is_headline) == (0, "inconclusive", True)
    assert found.estimate.interval.high > 0.4


def test_a_metric_keeps_its_units_and_counts_and_standard_errors_get_no_row():
    rows = own_observations({"a": [[0]] * 40 + RIGHT[40:], "b": RIGHT}, FEW_POSITIVES, [wrong_percent()])
    decisions = decisions_of(rows)
    assert {d.estimate.metric for d in decisions if d.is_planned} == {"own/percent", "own"}
    assert find(rows, "own/percent").estimate.value == pytest.approx(100 / 3)
    assert [outcomes(f"mine.own/percent>{limit}", decisions) for limit in (10, 33, 60)] == [
        *(["failed"], ["undecided"], ["passed"])
    ]
    same = find(own_observations({"a": RIGHT, "b": RIGHT}, FEW_POSITIVES, [wrong_percent()]), "own/percent")
    assert same.verdict == "stable" and 2 < same.estimate.interval.high < 5


def test_a_bare_rule_is_refused_where_the_mean_is_not_the_tasks_result():
    decisions = decisions_of(own_observations({"a": RIGHT, "b": RIGHT}, FEW_POSITIVES, [f_score()]))
    with pytest.raises(InputError, match="Name one of own/f_score, own/mean"):
        outcomes("mine.own>0.1", decisions)
    assert outcomes("mine.own/mean>0.1", decisions) == ["passed"]


@pytest.mark.parametrize(("lost", "outcome"), [(range(10), "undecided"), (range(100, 110), "passed")])
def test_missing_replies_hold_a_rule_up_only_if_they_could_move_the_metric(lost, outcome):
    metadata = [{"positive": item < 40} for item in range(120)]
    gappy = [[None if item in lost else 1] for item in range(120)]
    old, new = (
        own_observations({"only": one}, metadata, [recall()], model=str(id(one))) for one in (RIGHT, gappy)
    )
    assert outcomes("mine.own/recall<-0.2", changes_of(old, new).decisions) == [outcome]


def test_a_maximum_over_fewer_epochs_pairs_with_nothing():
    whole, cut = [[0, 0, 1]] * 30, [[0, 0, None]] * 10 + [[0, 0, 1]] * 20
    rows = own_observations({"a": whole, "b": cut}, [{}] * 30, [accuracy()], Epochs(3, "max"))
    assert [find(rows, "own", side).estimate.value for side in "ab"] == pytest.approx([1, 2 / 3])
    found = find(rows, "own").estimate
    assert (found.value, found.interval.n, found.n_missing) == (0, 20, 10)
    assert found.worst_case[1].estimate == pytest.approx(1 / 3)
