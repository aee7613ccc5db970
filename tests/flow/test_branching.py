import numpy as np
import pytest

from hopland._flow import branch_interval, branch_points

TIME = np.linspace(0, 1, 2000)


def choice(openness):
    """Alternate cells lean to either of two fates, so that 4p(1 − p) is `openness`."""
    p = 0.5 + np.resize([0.5, -0.5], len(openness)) * np.sqrt(1 - openness)
    return np.column_stack([p, 1 - p])


def interval(probabilities, draws=None, time=TIME, level=0.9):
    (branch,) = branch_points(probabilities, time)
    return branch_interval(branch, probabilities[None] if draws is None else np.array(draws), time, level)


def test_a_gradual_choice_is_made_at_the_threshold_and_its_interval_spans_the_thresholds():
    assert branch_points(choice(1 - TIME), TIME)[0].time == pytest.approx(0.7, abs=0.01)
    assert interval(choice(1 - TIME)) == pytest.approx((1 - 0.95 * 0.6, 1 - 0.05 * 0.6), abs=0.012)


def test_even_a_narrow_interval_holds_its_branch():
    lower, upper = interval(choice(1 - TIME), [choice(1.0 * (TIME < 0.2))], level=0.1)
    assert lower < 0.21 and upper > 0.69


def test_an_interval_spans_the_resampled_chains():
    draws = [choice(1.0 * (end > TIME)) for end in (0.4, 0.5, 0.6)]
    assert interval(draws[1], draws) == pytest.approx((0.4, 0.6), abs=0.01)


def test_the_error_of_the_pseudotime_widens_an_interval_as_a_normal_one():
    probabilities = choice(1.0 * (TIME < 0.5))
    interval = branch_interval(branch_points(probabilities, TIME)[0], probabilities[None], TIME, 0.9, 0.1)
    assert interval == pytest.approx((0.5 - 0.1645, 0.5 + 0.1645), abs=0.025)


def test_a_branch_that_rests_on_one_cell_is_uncertain():
    openness = np.r_[np.ones(10), 0, 1, np.zeros(8)]
    assert interval(choice(openness), time=np.arange(20.0), level=0.5) == (9, 11)


def test_the_cell_of_a_branch_is_near_it_and_undecided():
    openness = np.interp(TIME, [0, 0.5, 0.55], [1, 0.9, 0])
    (branch,) = branch_points(choice(openness), TIME)
    assert openness[branch.cell] > 0.8
    assert TIME[branch.cell] == pytest.approx(branch.time, abs=0.06)


def test_a_rare_fate_is_not_ruled_out_from_the_start():
    rare = np.where(TIME < 0.5, 0.02, np.arange(2000) % 50 == 0)
    assert branch_points(np.column_stack([rare, 1 - rare]), TIME)[0].time == pytest.approx(0.5, abs=0.01)


def test_cells_bound_for_another_fate_have_no_say_in_a_branch():
    probabilities = np.column_stack([choice(1.0 * (TIME < 0.5)), np.zeros(2000)])
    probabilities[::3] = [0.001, 0.001, 0.998]
    last = branch_points(probabilities, TIME)[0]
    assert (last.sides, last.time) == (((0,), (1,)), pytest.approx(0.5, abs=0.01))


def test_a_branch_never_comes_after_those_that_it_leads_to():
    time = np.linspace(0, 1, 60)
    for seed in range(20):
        branches = branch_points(np.random.default_rng(seed).dirichlet([0.2] * 3, 60), time)
        assert branches[1].time <= branches[0].time
