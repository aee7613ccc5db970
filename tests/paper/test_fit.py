import anndata as ad
import numpy as np
import pytest
from scipy.stats import norm

from hopland._paper._fit import fit_as_published
from hopland._paper._objectives import DistributionObjective, Parameters, TrajectoryObjective


@pytest.fixture(scope="module")
def stages():
    rng = np.random.default_rng(0)
    times = rng.choice([0.0, 1, 2, 4], 120)
    return 2 + np.outer(1 - np.exp(-times / 2), rng.normal(0, 2, 5)) + rng.normal(0, 0.3, (120, 5)), times


@pytest.fixture(scope="module")
def fitted(stages):
    return fit_as_published(*stages, np.random.default_rng(0))


def test_gradient_matches_finite_differences(stages):
    x, times = stages
    rng = np.random.default_rng(1)
    objective = TrajectoryObjective.of(x, times / 4, rng)
    theta = Parameters(np.corrcoef(x.T), *rng.uniform(0.5, 1.5, (3, 5)))
    gradient = objective.gradient(theta, objective.simulate(theta))
    for name, values in theta._asdict().items():
        for index in np.ndindex(values.shape):
            nudge = np.zeros_like(values)
            nudge[index] = nudge[index[::-1]] = 1e-6
            up, down = (
                objective.value(objective.simulate(theta._replace(**{name: values + d}))) for d in (nudge, -nudge)
            )
            assert getattr(gradient, name)[index] == pytest.approx((up - down) / 2e-6, rel=1e-4, abs=1e-7)


def test_fitted_network_follows_the_stage_means_in_the_labels_units(stages, fitted):
    (x, times), (network, loss) = stages, fitted
    states = x[times == 0]
    for step in range(1, 401):
        states = states + 0.01 * network.velocity(states)
        if step in (100, 200, 400):
            np.testing.assert_allclose(states.mean(0), x[times == step / 100].mean(0), atol=0.2)
    assert loss.min() < 0.05 * loss[0]
    np.testing.assert_array_equal(network.weights, network.weights.T)
    assert min(network.gain.min(), network.decay.min()) > 0


def test_the_time_unit_only_scales_the_rates(stages, fitted):
    x, times = stages
    in_hours = fit_as_published(x, 24 * times + 5, np.random.default_rng(0))[0]
    np.testing.assert_allclose(24 * in_hours.velocity(x), fitted[0].velocity(x), atol=1e-6)


def test_missing_labels_and_a_first_stage_of_one_cell(stages):
    x, times = stages
    times = np.where(times == 0, np.nan, times)
    times[np.isnan(times).argmax()] = 0
    network, loss = fit_as_published(x, times, np.random.default_rng(0))
    assert np.isfinite(network.energy(x)).all()
    assert loss[-1] < loss[0]


def test_distribution_objective_is_the_cramer_von_mises_distance():
    rng = np.random.default_rng(0)
    quantiles = norm.ppf(np.linspace(0, 1, 502)[1:-1])
    two_modes = np.r_[0.5 * quantiles - 3, 0.5 * quantiles + 3][:, None]
    objective, shares = DistributionObjective.of(two_modes, rng), np.full(1000, 1e-3)
    np.testing.assert_allclose(np.sort(objective.means[objective.shares > 0]), [-3, 3], atol=0.01)
    assert objective.value(two_modes[None], shares) < 1e-5
    assert objective.value(two_modes[None] + 100, shares) == pytest.approx(1 / 3, abs=1e-3)


@pytest.mark.parametrize("name", ["hsmm", "lps", "es_mef"])
def test_untrained_network_matches_matlab(shared_data, name):
    adata = ad.read_h5ad(shared_data / f"{name}.h5ad")
    network, loss = fit_as_published(adata.X, None, np.random.default_rng(0))
    np.testing.assert_allclose(network.weights, adata.varp["matlab_weights"], atol=1e-12)
    energy = network.energy(adata.layers["matlab_reconstruction"])
    np.testing.assert_allclose(energy, adata.obs["matlab_energy"], atol=1e-4)
    assert not len(loss)
