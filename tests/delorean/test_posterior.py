"""Both inferences, against known pseudotimes and against Stan's samples of the published model."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import hopland as hl
from hopland._cells import Times
from hopland._delorean._priors import Priors
from hopland._delorean._settings import Settings
from hopland._gp import matern

SHORT_CHAINS = {"method": "mcmc", "n_chains": 2, "n_draws": 100}
pytestmark = pytest.mark.filterwarnings("ignore:The chains have not mixed")


def drawn(n_cells, n_genes=40, *, noise=0.6, period=None, seed=0):
    """Draw from the model, with its default settings for five capture times."""
    rng = np.random.default_rng(seed)
    captured = rng.integers(5, size=n_cells).astype(float)
    tau, grid = captured + 0.5 * rng.normal(size=n_cells), np.linspace(-3, 7, 400)
    root = np.linalg.cholesky(matern(grid, grid, 2.0, period) + 1e-9 * np.eye(len(grid)))
    profiles = root @ rng.normal(size=(len(grid), n_genes)) * rng.lognormal(0, 0.25, n_genes) + rng.normal(
        6, 1, n_genes
    )
    size = 0.3 * rng.normal(size=n_cells)
    x = np.column_stack([np.interp(tau, grid, profile) for profile in profiles.T]) + size[:, None]
    x += noise * rng.lognormal(0, 0.25, n_genes) * rng.normal(size=x.shape)
    obs = pd.DataFrame({"time": captured, "truth": tau, "size": size}, np.arange(n_cells).astype(str))
    return ad.AnnData(x, obs=obs, varm={"truth": profiles.T}, uns={"grid": grid})


def covered(adata):
    return adata.obs["truth"].between(adata.obs["delorean_lower"], adata.obs["delorean_upper"])


@pytest.mark.parametrize("options", [{}, SHORT_CHAINS], ids=["default", "mcmc"])
@pytest.mark.parametrize(("n_cells", "repeats"), [(100, 5), (2000, 1)])
def test_intervals_cover_nine_in_ten_and_are_far_narrower_than_the_prior(options, n_cells, repeats):
    fits = [hl.tl.delorean(drawn(n_cells, seed=seed), "time", copy=True, **options) for seed in range(repeats)]
    assert 0.85 < np.mean([covered(fit).mean() for fit in fits]) < 0.95
    width = np.mean([fit.obs["delorean_upper"] - fit.obs["delorean_lower"] for fit in fits])
    assert width < 0.4 * 2 * 1.645 * 0.5  # the prior's own intervals would cover too


def test_many_genes_do_not_stretch_time():
    fits = [hl.tl.delorean(drawn(100, 200, seed=seed), "time", copy=True) for seed in range(6)]
    slopes = [np.polyfit(fit.obs["truth"], fit.obs["delorean_pseudotime"], 1)[0] for fit in fits]
    assert np.mean(slopes) == pytest.approx(1, abs=0.03)
    assert np.mean([covered(fit).mean() for fit in fits]) > 0.85


@pytest.mark.parametrize("options", [{}, {"gene_means": "prior", "n_factors": 0}])
def test_methods_agree(options):
    adata = drawn(400)
    adata.obs.loc[adata.obs_names[:40], "time"] = np.nan
    fast = hl.tl.delorean(adata, "time", copy=True, **options)
    slow = hl.tl.delorean(adata, "time", copy=True, **options, **SHORT_CHAINS)
    error = (fast.obs["delorean_pseudotime"] - slow.obs["delorean_pseudotime"]) / slow.obs["delorean_sd"]
    assert np.sqrt(np.mean(error**2)) < 0.35
    assert np.median(fast.obs["delorean_sd"] / slow.obs["delorean_sd"]) == pytest.approx(1, abs=0.12)
    assert np.abs(fast.varm["delorean_profile"] - slow.varm["delorean_profile"]).mean() < 0.05
    assert fast.obs["delorean_size"].corr(slow.obs["delorean_size"]) > 0.98


def test_methods_agree_on_branching_counts_with_stem_cells():
    adata = hl.datasets.simulated(500)
    adata.obs.loc[adata.obs.query("time == 0").index[:40], "time"] = 4
    fast, slow = (hl.tl.delorean(adata, "time", copy=True, **options).obs for options in ({}, SHORT_CHAINS))
    error = (fast["delorean_pseudotime"] - slow["delorean_pseudotime"]) / slow["delorean_sd"]
    assert np.sqrt(np.mean(error**2)) < 0.45
    assert np.median(fast["delorean_sd"] / slow["delorean_sd"]) == pytest.approx(1, abs=0.15)


def test_sizes_profiles_and_level_are_recovered():
    adata = drawn(600)
    hl.tl.delorean(adata, "time", level=0.5, mask_var=np.arange(40) < 30)
    assert covered(adata).mean() == pytest.approx(0.5, abs=0.08)
    assert adata.obs["delorean_size"].corr(adata.obs["size"]) > 0.9
    truth = np.array([np.interp(adata.uns["delorean"]["grid"], adata.uns["grid"], row) for row in adata.varm["truth"]])
    inside = np.abs(adata.varm["delorean_profile"] - truth) < 2 * adata.varm["delorean_profile_sd"]
    fitted = adata.var["delorean_fitted"].to_numpy()
    assert fitted.sum() == 30
    assert inside[fitted].mean() > 0.85
    assert inside[~fitted].mean() > 0.85


@pytest.mark.parametrize("options", [{}, SHORT_CHAINS], ids=["default", "mcmc"])
def test_cycle_places_cells_without_a_time_on_one_turn(options):
    adata = drawn(200, period=5.0)
    adata.obs.loc[adata.obs_names[:60], "time"] = np.nan
    hl.tl.delorean(adata, "time", period=5, **options)
    error = (adata.obs["delorean_pseudotime"] - adata.obs["truth"] + 2.5) % 5 - 2.5
    assert error[:60].std() < 0.3
    assert adata.obs["delorean_sd"].max() < 0.7
    assert np.ptp(adata.uns["delorean"]["grid"]) == pytest.approx(5)


@pytest.mark.parametrize("name", ["stan_windram", "stan_guo"])
@pytest.mark.parametrize(
    ("options", "off", "ratio"), [({}, 0.5, 0.15), ({"method": "mcmc", "n_draws": 250}, 0.25, 0.1)]
)
def test_posterior_matches_stan(shared_data, name, options, off, ratio):
    adata = ad.read_h5ad(shared_data / f"{name}.h5ad")
    settings = {key: adata.uns["stan"][key] for key in ("sigma_tau", "length_scale", "cell_sizes")}
    hl.tl.delorean(adata, "time", n_factors=0, **settings, **options)
    error = (adata.obs["delorean_pseudotime"] - adata.obs["stan_tau_mean"]) / adata.obs["stan_tau_sd"]
    assert np.sqrt(np.mean(error**2)) < off
    assert np.median(adata.obs["delorean_sd"] / adata.obs["stan_tau_sd"]) == pytest.approx(1, abs=ratio)
    assert np.abs(np.log(adata.var["delorean_omega"]) - adata.var["stan_log_omega_mean"]).mean() < 0.15
    if options and name == "stan_windram":
        assert adata.obs["delorean_ess"].median() > 600  # of 1,000 draws


@pytest.mark.filterwarnings("ignore:The labels in")
def test_chains_find_both_directions_of_an_order_that_the_labels_leave_open():
    rng = np.random.default_rng(1)
    adata = ad.AnnData(5 + np.linspace(-1, 1, 8)[:, None] * rng.normal(size=40) + 0.1 * rng.normal(size=(8, 40)))
    adata.obs["time"] = [0, 1, 1, 0, 0, 1, 1, 0]
    hl.tl.delorean(adata, "time", sigma_tau=1, length_scale=3, n_factors=0, method="mcmc", n_draws=300)
    first, *_, last = adata.obsm["delorean_draws"]
    assert 0.25 < np.mean(first < last) < 0.75


def test_hyperparameters_match_the_r_package(shared_data):
    adata = ad.read_h5ad(shared_data / "stan_guo.h5ad")
    stan = adata.uns["stan"]
    priors = Priors.estimate(
        adata.X, Times.of(adata.obs["time"]), Settings(0.5, 1.5, None, True, "empirical", 0, False)
    )
    for prior, name in ((priors.size, "S"), (priors.log_psi, "psi"), (priors.log_omega, "omega")):
        assert prior == pytest.approx((stan[f"mu_{name}"], stan[f"sigma_{name}"]))
    np.testing.assert_allclose(priors.centre - priors.size.mean, adata.var["stan_phi"])


def test_noisy_cell_sizes_do_not_hide_that_a_gene_is_rare():
    rng = np.random.default_rng(0)
    x = np.c_[3 + rng.normal(0, 0.5, (3000, 1)) + rng.normal(size=(3000, 9)), np.arange(3000) < 10]
    priors = Priors.estimate(x, Times.of(np.arange(3000) % 4), Settings(0.5, 1.5, None, True, "empirical", 10, True))
    assert priors.tails[-1] > 5
    assert priors.tails[:-1].max() < 1.3


def test_a_gene_that_is_off_in_a_few_cells_is_not_rare():
    x = 3.0 * (np.random.default_rng(0).random((3000, 2)) < [0.02, 0.98])
    priors = Priors.estimate(x, Times.of(np.arange(3000) % 4), Settings(0.5, 1.5, None, False, "empirical", 10, True))
    assert priors.tails[0] > 10 * priors.tails[1] == 10
