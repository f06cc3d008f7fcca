"""The one function that gives verdicts, on made-up estimates."""

from dataclasses import FrozenInstanceError

import pytest
from made_up import never, observed

from inspect_parallax.analysis.decisions import decide
from inspect_parallax.analysis.estimates import Estimate, FailedControl, PlannedTest
from inspect_parallax.analysis.pipeline import runs_of
from inspect_parallax.analysis.stats.intervals import Interval
from inspect_parallax.notes.on_estimates import Caveat
from inspect_parallax.sources.observations import typed

(RUN,) = runs_of(typed(observed("toy", "model", never)))


def estimate(low, high, p, family="one", limit=None):
    interval = Interval((low + high) / 2, low, high, p, 40)
    return Estimate(RUN, "slips", ("a", "b"), interval=interval, test=PlannedTest(family, limit))


@pytest.mark.parametrize(
    ("low", "high", "p", "limit", "verdict"),
    [
        (0.1, 0.3, 0.001, None, "higher"),
        (-0.3, -0.1, 0.001, None, "lower"),
        (-0.04, 0.04, 1, None, "stable"),
        (-0.04, 0.06, 0.7, None, "inconclusive"),
        (0.21, 0.4, 0.01, 0.2, "higher"),
        (0.0, 0.19, 0.01, 0.2, "lower"),
        (0.0, 0.2, 0.06, 0.2, "inconclusive"),
    ],
)
def test_a_verdict_follows_from_the_interval(low, high, p, limit, verdict):
    assert decide([estimate(low, high, p, limit=limit)])[0].verdict == verdict


def test_only_the_tests_of_one_family_are_corrected_together():
    close = estimate(0.01, 0.3, 0.04)
    assert decide([close, estimate(-0.2, 0.2, 1, "other")])[0].verdict == "higher"
    corrected = decide([close, estimate(-0.2, 0.2, 1)])[0]
    assert (corrected.verdict, corrected.notes[0].kind) == ("inconclusive", Caveat.ONLY_UNADJUSTED)


def test_a_failed_control_voids_only_its_own_conditions_and_changes_no_estimate():
    clear = estimate(0.1, 0.3, 0.001)
    verdicts = [
        decide([clear, FailedControl(RUN, Caveat.NO_ITEM(), condition=name)])[0].verdict for name in "ac"
    ]
    assert verdicts == ["unable", "higher"]
    with pytest.raises(FrozenInstanceError):
        clear.metric = "other"
