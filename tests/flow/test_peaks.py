"""Which landmarks count as terminal, on graphs that are drawn by hand."""

from dataclasses import replace

import numpy as np
import pytest

from hopland._flow import Chain, FatePredictor, Flow, Peaks
from hopland._states import Landmarks


def peaks_of(points, edges, stage_mass=None, progress=1.0, has_clock=False, cells=()):
    """Search from the first landmark."""
    points, edges = np.array(points, float), np.transpose(edges)
    landmarks = Landmarks(points, has_clock, edges, edges, np.zeros(edges.shape[1], bool), 0.01, 0.1)
    stage_mass = np.zeros((0, len(points))) if stage_mass is None else np.array(stage_mass, float)
    cells, occupied = np.reshape(cells, (-1, landmarks.n_dimensions)), np.ones(len(points), bool)
    return sorted(Peaks(landmarks, cells, np.array([0]), occupied, stage_mass, np.array(progress)).find())


LINE = [[0, 0], [1, 0], [2, 0]], [[0, 1], [1, 2]]
FORK = [[0, 0], [1, 1], [2, -1]], [[0, 1], [0, 2]]


def test_a_cluster_on_the_way_to_another_is_not_terminal():
    assert peaks_of(*LINE) == [2]
    assert peaks_of(*FORK) == [1, 2]


def test_a_cluster_on_the_way_is_terminal_if_cells_are_still_there_at_the_last_time():
    assert peaks_of(*LINE, [[9, 0, 0], [0, 5, 5]], [0, 1, 1]) == [1, 2]


def test_a_cluster_off_the_way_is_not_terminal_if_all_cells_of_a_stage_are_in_it():
    assert peaks_of(*FORK, np.eye(3), [0, 0.5, 1]) == [2]
    assert peaks_of(*FORK, [[2, 0, 0], [1, 1, 0], [0, 0, 2]], [0, 0.5, 1]) == [1, 2]


def test_a_far_cluster_of_the_first_stage_is_not_terminal():
    assert peaks_of(*FORK, [[5, 5, 0], [0, 0, 9]], [0, 0, 1]) == [2]


def test_a_bulge_beside_the_root_is_not_terminal():
    assert peaks_of([[0, 0], [-0.3, 0], [0.5, 0], [3, 0]], [[0, 1], [0, 2], [2, 3]]) == [3]


@pytest.mark.parametrize(
    ("apart", "n_cells", "n_between", "expected"),
    [(0.3, 200, 0, [1, 2]), (0.3, 200, 600, [2]), (0.3, 8, 0, [2]), (0.2, 200, 0, [2])],
    ids=["a trough", "one cloud", "too few cells to tell", "too close"],
)
def test_close_sisters_are_two_states_if_the_cells_thin_out_between_them(apart, n_cells, n_between, expected):
    rng, ends = np.random.default_rng(0), np.array([[2, 0], [2.001, apart]])
    clouds = ends.repeat(n_cells, axis=0) + rng.normal(0, 0.02, (2 * n_cells, 2))
    between = np.c_[np.full(n_between, 2), rng.uniform(0, apart, n_between)]
    trunk = rng.normal([1, apart / 2], 0.02, (500, 2))  # level with the trough, but far from it
    assert peaks_of([[0, 0], *ends], FORK[1], cells=np.vstack([clouds, between, trunk])) == expected


def test_the_latest_state_is_the_terminal_one_even_if_another_is_further_in_expression():
    points = [[0, 0, 0], [1.4, 0, 0.7], [1.1, 0, 1]]
    assert peaks_of(points, [[0, 1], [0, 2]], has_clock=True) == [2]


def fork(stage_mass):
    """Two primed states, each beside its own terminal state. Cells may also be at those from the start."""
    points, stage_mass = np.array([[0, -1], [0, 1], [1, -1], [1, 1]], float), np.array(stage_mass, float)
    gaps = np.ones(len(stage_mass) - 1)
    mass = stage_mass.sum(axis=0)
    return Chain(points, 0.01, np.array([0, 0, 1, 1.0]), mass, stage_mass, gaps, np.zeros(4), np.eye(4)[:, 2:])


def test_cells_of_a_lineage_that_is_gone_by_the_next_time_are_not_sent_to_another():
    assert fork([[25, 25, 25, 25], [0, 0, 0, 100]]).fate_probabilities[0, 0] > 0.8


def test_a_walk_prefers_the_landmark_with_more_cells():
    chain = replace(fork([[50, 50, 20, 80]]), points=np.array([[0, 0], [0, 0], [1, -1], [1, 1]], float))
    np.testing.assert_allclose(chain.fate_probabilities[0], [0.2, 0.8], atol=1e-3)


@pytest.fixture(scope="module")
def star(embed, states_of):
    rng = np.random.default_rng(0)
    arm, along = rng.integers(3, size=3000), rng.uniform(0, 3, 3000)
    return states_of(embed(np.eye(3)[arm] * along[:, None], noise=0.7)), along.argmin(keepdims=True), arm, along


def fates_to(star, terminal):
    states, root, *_ = star
    return FatePredictor.fit(Flow(states, root, terminal), np.random.default_rng(0)).predict(states.z)


def test_a_stray_label_does_not_hand_a_lineage_to_another_state(star):
    *_, arm, along = star
    terminal = np.where((along > 2.5) & (arm < 2), arm, -1)
    terminal[np.flatnonzero((arm == 2) & (along > 2))[0]] = 0
    assert fates_to(star, terminal).unassigned[(arm == 2) & (along > 1)].mean() > 0.8


def test_a_state_absorbs_as_fully_with_a_few_of_its_cells_named_as_with_all(star):
    states, root, arm, along = star
    flow = Flow(states, root, np.where((along > 2) & (np.arange(3000) % 5 == 0), arm, -1))
    assert np.median(flow.absorption.sum(axis=1)[states.landmark[flow.terminal >= 0]]) > 0.7


def test_cells_soon_after_the_branch_are_sure_of_their_fate(star):
    *_, arm, along = star
    early = (along > 0.4) & (along < 0.8)
    assert fates_to(star, np.where(along > 2.5, arm, -1)).probabilities[early, arm[early]].mean() > 0.78
