import numpy as np
import pytest

from hopland._cells import StageComparison, Times, compare_stages, main_axes


def compared(centres, *, size=60):
    """Compare stages of `size` cells around `centres` (stages × 2), in 20 genes that mix the two axes."""
    rng, stage = np.random.default_rng(0), np.repeat(np.arange(len(centres)), size)
    state = np.array(centres, float)[stage] + rng.normal(size=(len(stage), 2))
    return compare_stages(main_axes(state @ rng.normal(size=(2, 20)) + rng.normal(0, 0.3, (len(stage), 20)))[1], stage)


def on_a_line(places):
    return [(place, 0) for place in places]


def test_stages_in_order_pass():
    assert compared(on_a_line([0, 3, 6, 9])) == StageComparison()


def test_labels_that_mean_nothing_are_found_out_unless_there_are_too_few_cells_to_tell():
    assert not compared(on_a_line([0, 0, 0, 0])).differ
    assert compared(on_a_line([0, 0, 0, 0]), size=2).differ


def test_lineages_that_part_symmetrically_differ_and_are_ordered_by_their_spread():
    rng, stage = np.random.default_rng(0), np.repeat(np.arange(4), 60)
    x = np.outer(3 * stage * (-1) ** np.arange(240), rng.normal(size=20)) + rng.normal(size=(240, 20))
    assert compare_stages(main_axes(x)[1], stage) == StageComparison()
    assert compare_stages(main_axes(x)[1], np.array([0, 2, 1, 3])[stage]).better_order.tolist() == [0, 2, 1, 3]


def test_only_a_much_smoother_order_contradicts_the_labels():
    assert compared(on_a_line([0, 12, 4, 8, 16])).better_order.tolist() == [0, 2, 3, 1, 4]
    assert compared(on_a_line([0, 8, 17, 16, 24]), size=400).better_order is None


def test_a_return_must_come_near_the_first_stage_and_overlap_it():
    assert compared(on_a_line([0, 6, 12, 0.5])).returned == 3
    assert compared(on_a_line([0, 0.5, 1, 1.5])).returned is None  # These overlap, but never turn back.
    assert compared([(0, 0), (20, 0), (20, 20), (0, 7)]).returned is None  # This comes near, but is a state of its own.


@pytest.mark.parametrize(("n_times", "n_stages"), [(16, 16), (17, 10), (1000, 10)])
def test_many_times_are_pooled_into_stages_of_similar_size(n_times, n_stages):
    values = np.repeat(np.geomspace(1, 100, n_times), 3)
    times = Times.of(values)
    sizes = np.bincount(times.stage)
    assert len(sizes) == n_stages
    assert sizes.max() <= 2 * sizes.min()
    np.testing.assert_allclose(times.stage_times, np.bincount(times.stage, values) / sizes)
