import matplotlib.pyplot as plt
import numpy as np
import pytest

from hopland._landscape import Surface
from hopland.pl._block import Block
from hopland.pl._ground import Ground
from hopland.pl._relief import Relief

FRONT, BEHIND, BACK = [0, -0.6], [0, 0.3], [0.9, 0.3]


@pytest.fixture(scope="module")
def block():
    """A plain with a hill in the middle."""
    cells = np.random.default_rng(0).uniform(-1, 1, (4000, 2))
    surface = Surface.over(cells, lambda p: np.exp(-np.sum(p**2, axis=1) / 0.05), size=64, margin=0.17)
    return Block.of(Ground.of(surface), cells)


def relief_of(block, view, **options):
    return Relief(plt.figure().add_subplot(projection="3d", **options), block, view)


def picture(ax):
    ax.figure.canvas.draw()
    return np.asarray(ax.figure.canvas.buffer_rgba())[::-1, :, :3] / 255


def at(relief, points):
    x, y = relief.ax.transData.transform(relief.projected(points)[:, :2]).astype(int).T
    return y, x


@pytest.mark.parametrize("proj_type", ["persp", "ortho"])
def test_a_hill_hides_the_cells_behind_it_until_the_view_is_turned(block, proj_type):
    relief = relief_of(block, (25, -90), proj_type=proj_type)
    points = block.ground.surface.lifted(np.array([FRONT, BEHIND, BACK]))
    relief.cover(relief.ax.scatter(*points.T, s=40, color="red", linewidths=3, depthshade=False), points)

    def is_seen():
        return (picture(relief.ax)[at(relief, points)] == [1, 0, 0]).all(axis=1).tolist()

    assert is_seen() == [True, False, True]
    relief.ax.view_init(25, 90)
    assert is_seen() == [False, True, True]
    relief.ax.view_init(85, -90)
    assert is_seen() == [True, True, True]


def test_a_line_is_broken_where_it_passes_behind_the_hill(block):
    relief, line = relief_of(block, (25, -90)), np.linspace([-0.9, 0.3], BACK, 91)
    relief.add_lines([line])
    picture(relief.ax)
    is_hidden = np.isnan(relief.ax.lines[-1].get_data_3d()[0][1:-1])
    assert is_hidden[np.abs(line[:, 0]) < 0.1].all()
    assert not is_hidden[np.abs(line[:, 0]) > 0.4].any()


def test_the_ground_is_whole_and_the_slope_that_faces_the_sun_is_the_lighter(block):
    relief = relief_of(block, (40, -90))
    shown = picture(relief.ax)
    assert shown[at(relief, block.nodes[2:-2, 2:-2].reshape(-1, 3))].min(axis=1).max() < 1
    left, right = shown[at(relief, block.ground.surface.lifted(np.array([[-0.15, -0.05], [0.15, -0.05]])))].mean(axis=1)
    assert left > right + 0.15


def test_the_block_widens_to_hold_an_outlier():
    cells = np.vstack([np.random.default_rng(0).uniform(-1, 1, (400, 2)), [3, 0]])
    block = Block.of(Ground.of(Surface.over(cells, lambda p: p[:, 1], size=64, margin=0.17)), cells)
    assert 3 < block.bounds[1, 0] < 3.2


def test_the_block_has_the_heights_of_the_surface_and_the_default_view_clears_the_hill(block):
    x, y, height = block.nodes.reshape(-1, 3).T
    np.testing.assert_allclose(height, np.exp(-(x**2 + y**2) / 0.05), atol=0.01)
    assert block.elevation(np.array([FRONT])) < block.elevation(np.array([BEHIND]))


def test_the_default_view_shows_a_valley_that_holds_few_cells():
    cells = np.random.default_rng(0).uniform(-1, 1, (4000, 2))
    surface = Surface.over(cells, lambda p: p[:, 1] - 0.6 * np.exp(-np.sum(p**2, axis=1) / 0.015), size=64, margin=0.17)
    block, floor = Block.of(Ground.of(surface), cells), surface.lifted(np.zeros((1, 2)))
    relief = relief_of(block, (block.elevation(cells), -90))
    relief.cover(dots := relief.ax.scatter(*floor.T), floor)
    picture(relief.ax)
    assert dots.get_sizes().all()


def test_the_cut_opens_a_lineage_that_ends_far_back():
    rng = np.random.default_rng(0)
    cells = np.vstack([rng.uniform([0, 0], [0.3, 1], (1000, 2)), rng.uniform([0.3, 0.8], [1, 1], (500, 2))])
    block = Block.of(Ground.of(Surface.over(cells, lambda p: p[:, 1], size=64, margin=0.17)), cells)
    assert 0.7 < np.interp(0.8, *block.nodes[0, :, :2].T) < 0.82
