import numpy as np

from hopland._geodesic import far_end, origins


def test_two_starting_populations_that_only_later_cells_connect_each_get_a_root(embed, states_of):
    rng = np.random.default_rng(0)
    age, side = rng.uniform(0, 4, 1200), rng.choice([-1, 1], 1200)
    groups = origins(states_of(embed(np.column_stack([age, side * (4 - age)])), np.floor(age)))
    assert sorted(side[rows].mean() for rows in groups) == [-1, 1]


def test_a_mislabelled_cell_is_not_the_far_end_of_its_group(embed, states_of):
    position = np.linspace(0, 10, 500) ** 2 / 10
    group = np.r_[np.arange(60), 499]
    assert far_end(states_of(embed(position[:, None])), group) < 60


def test_the_far_end_of_a_group_beyond_a_gap_points_away_from_the_others(embed, states_of):
    rng = np.random.default_rng(0)
    first = np.column_stack([rng.uniform(0, 1, 200), np.zeros(200)])
    # The others are nearest to the group's start, although most of them lie past its other end.
    others = np.column_stack([along := rng.uniform(0, 6, 400), 3 + along])
    assert first[far_end(states_of(embed(np.vstack([first, others]), 0.05)), np.arange(200)), 0] < 0.3
