import numpy as np
import pytest

from hopland._landscape import Surface
from hopland._landscape._passage import arc_length, least_cost_path, refined


def double_well(points):
    """Minima of 0 at (±1, 0), and a saddle of 1 at (0, 0.6) on the curved valley between them."""
    x, y = points.T
    return (x**2 - 1) ** 2 + 4 * (y - 0.6 * (1 - x**2)) ** 2


@pytest.fixture(scope="module")
def cells():
    return np.random.default_rng(0).uniform([-1.4, -0.5], [1.4, 1.1], (3000, 2))


def terrain(cells, energy):
    return refined(Surface.over(cells, energy, size=64, margin=0.17), cells)


def test_heights_between_the_nodes(cells):
    surface = Surface.over(cells, double_well, size=64, margin=0.17)
    np.testing.assert_allclose(surface.height(cells), double_well(cells), atol=1e-3)
    np.testing.assert_allclose(surface.resampled(100).height(cells), double_well(cells), atol=1e-3)


def test_support_marks_the_cells_and_not_the_gap(cells):
    apart = cells[np.abs(cells[:, 0]) > 0.7]
    surface = Surface.over(apart, double_well, size=64, margin=0.17)
    assert surface.covered[surface.nodes(apart)].all()
    assert surface.support[:, np.abs(surface.x) < 0.1].max() < 0.01


@pytest.mark.parametrize(("n_apart", "support"), [(1, 0), (2, 0), (10, 1)])
def test_outliers_get_no_island_but_a_small_population_does(cells, n_apart, support):
    apart = np.tile([3.0, 3.0], (n_apart, 1))
    surface = Surface.over(np.vstack([cells[:400], apart]), double_well, size=64, margin=0.17)
    assert surface.support[surface.nodes(apart[:1])] == pytest.approx(support, abs=0.01)


def test_a_trail_of_outliers_gets_no_lobe_but_equally_sparse_data_keep_their_ground():
    band = np.random.default_rng(0).uniform([0, 0], [0.1, 1], (700, 2))
    trail = np.column_stack([[0.2, 0.3, 0.4, 0.5], np.full(4, 0.5)])
    for others, is_ground in (band, False), (band[:30], True):
        surface = Surface.over(np.vstack([others, trail]), double_well, size=64, margin=0.17)
        assert surface.covered[surface.nodes(others)].all()
        assert surface.covered[surface.nodes(trail[1:])].tolist() == [is_ground] * 3


def test_in_large_data_a_thin_scatter_of_cells_is_not_ground():
    rng = np.random.default_rng(0)
    dense, scattered = rng.uniform(0, 1, (100_000, 2)), rng.uniform([1, 0], [2, 1], (200, 2))
    surface = Surface.over(np.vstack([dense, scattered]), double_well, size=64, margin=0.17)
    assert surface.covered[surface.nodes(np.array([[0.5, 0.5], [1.6, 0.5]]))].tolist() == [True, False]


def test_in_large_data_a_clump_of_strays_gets_no_island(cells):
    strays = np.tile([3.0, 3.0], (15, 1))
    surface = Surface.over(np.vstack([*[cells] * 4, strays]), double_well, size=64, margin=0.17)
    assert not surface.covered[surface.nodes(strays[:1])]


def test_path_crosses_the_known_saddle(cells):
    pytest.importorskip("skfmm")
    ends = np.array([[-1.0, 0], [1, 0]])
    path = least_cost_path(terrain(cells, double_well), *ends)
    energy = double_well(path)
    np.testing.assert_allclose(path[[0, -1]], ends)
    assert energy.max() == pytest.approx(1, abs=0.02)
    np.testing.assert_allclose(path[energy.argmax()], [0, 0.6], atol=0.07)


def test_path_on_level_ground_is_straight(cells):
    pytest.importorskip("skfmm")
    ends = np.array([[-1.0, -0.2], [1, 0.7]])
    path = least_cost_path(terrain(cells, lambda p: 0 * p[:, 0]), *ends)
    assert arc_length(path)[-1] == pytest.approx(arc_length(ends)[-1], rel=0.01)


def test_path_keeps_to_the_cells_when_lower_ground_is_empty():
    pytest.importorskip("skfmm")
    angle = np.linspace(0, np.pi, 300)
    arch = np.column_stack([np.cos(angle), np.sin(angle)])
    surface = terrain(arch, lambda p: np.sum(p**2, axis=1))
    assert np.linalg.norm(least_cost_path(surface, arch[0], arch[-1]), axis=1).min() > 0.85


@pytest.mark.parametrize("seed", range(6))
def test_barrier_on_rough_ground_is_the_same_both_ways_and_beats_a_straight_line(cells, seed):
    pytest.importorskip("skfmm")
    rng = np.random.default_rng(seed)
    waves, phases = rng.normal(0, 3, (2, 8)), rng.uniform(0, 6, 8)
    surface = terrain(cells, lambda p: np.sin(p @ waves + phases).sum(1))
    ends = cells[rng.choice(len(cells), 2, replace=False)]
    there, back = least_cost_path(surface, *ends), least_cost_path(surface, *ends[::-1])
    slack = 0.04 * np.ptp(surface.energy)
    assert surface.height(there).max() == pytest.approx(surface.height(back).max(), abs=slack)
    assert surface.height(there).max() < surface.height(np.linspace(*ends, 200)).max() + slack
    assert arc_length(there)[-1] < 10
