import numpy as np
import pytest

from hopland._flow import branch_interval, branch_points


def nested_choices(n_cells, blur=0.0):
    """The second fate parts from the others at time 2, and those two part at time 4."""
    time, fate = np.linspace(0, 6, n_cells), np.arange(n_cells) % 3
    own_time = time + np.random.default_rng(0).normal(0, blur, n_cells)
    open_to = np.where(own_time[:, None] < 4, np.array([[1, 0, 1], [0, 1, 0], [1, 0, 1]])[fate], np.eye(3)[fate])
    open_to[own_time < 2] = 1
    return open_to / open_to.sum(axis=1, keepdims=True), time


def test_branch_points_are_where_the_probabilities_part():
    late, early = branch_points(*nested_choices(600))
    assert (late.sides, early.sides) == (((0,), (2,)), ((1,), (0, 2)))
    assert (early.time, late.time) == pytest.approx((2, 4), abs=0.05)


def test_a_branch_interval_is_wider_where_cells_decide_at_different_times():
    widths = []
    for blur in (0.4, 0.1):
        probabilities, time = nested_choices(3000, blur)
        lower, upper = branch_interval(branch_points(probabilities, time)[1], probabilities[None], time, 0.9)
        assert 1.5 < lower < 2.2 and 2 < upper < 3.3
        widths.append(upper - lower)
    assert widths[1] < 0.6 * widths[0]
