import numpy as np
import pytest
import sim_corrections
import sim_intervals
import sim_power
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.multitest import multipletests

from inspect_parallax.analysis.stats import intervals
from inspect_parallax.analysis.stats.agreement import kappa
from inspect_parallax.analysis.stats.cells import tabulate
from inspect_parallax.suite.sff import fragility

differences = st.lists(st.integers(-7, 7), min_size=2, max_size=40).map(lambda counts: np.array(counts) / 7)


@given(differences)
def test_swapping_conditions_flips_the_sign_and_order_does_not_matter(values):
    found, mirrored = intervals.paired(values), intervals.paired(-values[::-1])
    assert (mirrored.estimate, mirrored.low, mirrored.high, mirrored.p) == pytest.approx(
        (-found.estimate, -found.high, -found.low, found.p)
    )


@given(differences)
def test_a_paired_interval_holds_its_estimate_and_agrees_with_its_test(values):
    found = intervals.paired(values)
    assert -1 <= found.low <= found.estimate <= found.high <= 1
    assert (found.p < 0.05) == (found.low > 0 or found.high < 0)


@pytest.mark.parametrize(("items", "points"), [(20, 16), (32, 11), (48, 7), (73, 5)])
def test_what_is_ruled_out_when_no_item_moves(items, points):
    found = intervals.paired(np.zeros(items))
    assert round(100 * found.high) == points and found.within(0.05) == (items == 73)


@given(st.integers(1, 60), st.data())
def test_a_rate_is_clopper_pearsons_and_agrees_with_its_test(items, data):
    hits = data.draw(st.integers(0, items))
    found = intervals.proportion((np.arange(items) < hits) * 1.0, np.ones(items), against=0.1)
    assert (found.low, found.high) == pytest.approx(
        tuple(stats.binomtest(hits, items).proportion_ci()), abs=1e-9
    )
    assert (found.p < 0.05) == (found.above(0.1) or found.below(0.1))


def test_nothing_to_go_on_is_no_estimate():
    assert intervals.proportion(np.zeros(3), np.zeros(3)).estimate is None
    assert intervals.paired(np.array([np.nan]), 1).estimate is None
    assert intervals.paired(np.array([1.0]), 1).low is None
    assert kappa([1, 1], [1, 1], [0, 1]).estimate is None


@given(
    st.lists(
        st.tuples(st.sampled_from("xyz"), st.sampled_from("ab"), st.sampled_from([0, 1, np.nan])), min_size=1
    ),
    st.randoms(),
)
def test_the_order_of_replies_does_not_matter(replies, random):
    shuffled = random.sample(replies, len(replies))
    first, second = (tabulate(*zip(*rows, strict=True), ["a", "b"]) for rows in (replies, shuffled))
    np.testing.assert_array_equal(first.differences("a", "b"), -second.differences("b", "a"))


def test_holm_and_kappa_match_statsmodels():
    p_values = [0.04, 0.001, 0.3, 0.012, 0.04]
    assert intervals.holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])
    first, second = np.repeat([0, 0, 1, 1], [90, 10, 20, 80]), np.repeat([0, 1, 0, 1], [90, 10, 20, 80])
    found, expected = kappa(first, second, np.arange(200)), cohens_kappa([[90, 10], [20, 80]])
    assert found.estimate == pytest.approx(expected.kappa)
    assert (found.low, found.high) == pytest.approx((expected.kappa_low, expected.kappa_upp), abs=0.03)


def test_svi_meets_its_threshold_as_integer_counts_do():
    values = [float(n < count) for count in (18, 12, 12, 12) for n in range(30)]
    assert fragility.svi(tabulate(["x"] * 120, np.repeat(list("abcd"), 30), values, list("abcd")))[0] == 0.2
    assert [fragility.band(*bounds) for bounds in [(0, 0.19), (0, 0.2), (0.2, 0.49), (0.5, 1)]] == [
        "robust",
        None,
        "moderate",
        "high",
    ]


@pytest.mark.parametrize("cell", [(8, 14, 0.0, 2), (20, 14, -4.0, 1), (100, 1, -4.0, 0)])
def test_simulated_false_directions_and_coverage(cell):
    found = sim_intervals.cell(*cell, runs=1000)
    assert found["null ours"] <= 0.065 and min(found["null coverage"], found["effect coverage"]) >= 0.93


def test_simulated_correction_covers_where_the_raw_interval_does_not():
    found = sim_corrections.coverage(items=20, labels=15, runs=500)
    assert found["raw"] < 0.85 and found["corrected"] >= 0.93


def test_simulated_power_is_what_plan_promises():
    _, _, promised, found = sim_power.check(shift=0.7, frame_sd=1.0, replies=14, runs=1000)
    assert promised >= 0.8 and found == pytest.approx(promised, abs=0.05)
