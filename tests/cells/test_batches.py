import numpy as np
from scipy.linalg import hadamard

from hopland._cells import Cells, group_moments, without_batches


def corrected(x, batch, stage):
    pairs, group = np.unique(np.c_[batch, stage], axis=0, return_inverse=True)
    moments = group_moments(x, group)
    return without_batches(Cells.of(x), moments, x.copy(), np.arange(len(x)), batch, *pairs.T)[2]


def test_without_times_an_offset_goes_and_a_difference_in_progress_stays():
    rng, batch = np.random.default_rng(0), np.arange(600) % 2
    programme, offset = hadamard(16)[:2] / 4
    progress = 5 * rng.normal(size=600) + 4 * batch
    x = np.outer(progress, programme) + np.outer(3 * batch, offset) + rng.normal(size=(600, 16))
    left = corrected(x, batch, np.full(600, -1))
    difference = left[batch == 1].mean(axis=0) - left[batch == 0].mean(axis=0)
    assert difference @ programme > 3
    assert abs(difference @ offset) < 0.5


def test_each_set_of_linked_batches_keeps_its_mean_whatever_their_sizes():
    rng, batch = np.random.default_rng(0), np.repeat(np.arange(4), [300, 30, 20, 200])
    x = rng.normal(size=(4, 10))[batch] + rng.normal(size=(len(batch), 10))
    left = corrected(x, batch, batch // 2)
    for stage in (0, 1):
        np.testing.assert_allclose(
            left[batch // 2 == stage].mean(axis=0), x[batch // 2 == stage].mean(axis=0), atol=1e-5
        )
        np.testing.assert_allclose(*(left[batch == 2 * stage + each].mean(axis=0) for each in (0, 1)), atol=1e-5)
