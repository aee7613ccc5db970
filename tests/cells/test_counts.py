import numpy as np
import pytest

from hopland._cells import halved_counts, log_unit, size_factors


@pytest.fixture
def counts():
    return np.random.default_rng(0).poisson(np.geomspace(0.1, 60, 300), (200, 300))


SIZES = np.linspace(0.3, 3, 200)[:, None]


@pytest.mark.parametrize("unit", [1, np.log(2), np.log(10), 0.1])
def test_the_base_of_the_logarithm_and_the_sizes_are_read_back(counts, unit):
    x = np.float32(np.log1p(counts / SIZES) / unit)
    assert log_unit(x) == pytest.approx(unit, rel=1e-4)
    np.testing.assert_allclose(size_factors(x, unit), SIZES[:, 0], rtol=1e-4)


def test_other_values_are_not_taken_for_counts(counts):
    lengths = np.random.default_rng(0).lognormal(size=300)
    assert log_unit(np.float32(np.log1p(counts / lengths))) is None


def test_halving_is_binomial_and_ignores_the_order_of_the_genes(counts):
    x = np.float32(np.log1p(counts / SIZES))
    kept = np.expm1(halved_counts(x, 1.0)) * SIZES / 2
    small = (counts > 0) & (counts < 30)
    z = (kept - counts / 2)[small] / np.sqrt(counts[small] / 4)
    assert (z.mean(), z.std()) == pytest.approx((0, 1), abs=0.02)
    np.testing.assert_array_equal(halved_counts(x[:, ::-1].copy(), 1.0)[:, ::-1], halved_counts(x, 1.0))
