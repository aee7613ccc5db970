"""The prior that is learnt from the data, on designs where one normal prior is wrong."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import hopland as hl

KEY = "delorean_pseudotime"


def course(captured, truth, progress=None, seed=0):
    """Log counts of a course that forks halfway. Its `progress` runs from 0 to 5, and by default is the `truth`."""
    rng, progress = np.random.default_rng(seed), (truth if progress is None else progress)[:, None]
    on, off = np.array([[-9, 0.4, 1.7, 4.3, 2.8, 2.8], [0.8, 2.2, 99, 99, 99, 99]])
    activity = expit(2.5 * (progress - on)) * expit(2.5 * (off - progress))
    activity[:, 4:] *= np.eye(2)[rng.integers(2, size=len(truth))]
    rate = np.c_[activity.repeat(12, axis=1) * rng.uniform(1.2, 2.4, 72), np.zeros((len(truth), 20))]
    x = np.log1p(rng.poisson(np.exp(rate + rng.normal(0, 0.6, 92))), dtype=np.float32)
    return ad.AnnData(x, obs=pd.DataFrame({"time": captured, "truth": truth}, np.arange(len(x)).astype(str)))


def design(n_cells, n_stages=6):
    """Give each cell's stage and a standard normal deviate."""
    return np.arange(n_cells) % n_stages, np.random.default_rng(1).normal(size=n_cells)


def coverage(obs):
    return obs["truth"].between(obs["delorean_lower"], obs["delorean_upper"]).mean()


def error(obs, column=KEY):
    return np.sqrt(np.mean((obs[column] - obs["truth"]) ** 2))


@pytest.mark.parametrize("spread", [np.full(6, 0.15), np.full(6, 0.7), np.linspace(0.15, 0.6, 6)])
def test_asynchrony_is_learnt_stage_by_stage(spread):
    day, z = design(2400)
    adata = course(day, day + spread[day] * z)
    hl.tl.delorean(adata, "time")
    # Expression has stopped changing before the first stage and after the last, so only the others can tell.
    np.testing.assert_allclose(adata.uns["delorean"]["stages"]["sigma_tau"][1:-1], spread[1:-1], rtol=0.3)
    assert 0.83 < coverage(adata.obs) < 0.96
    assert error(adata.obs) < 0.85 * error(adata.obs, "time")


@pytest.mark.parametrize("share", [0.1, 0.3, 0.5])
def test_stem_cells_that_persist_stay_at_the_start(share):
    day, z = design(900)
    stem = np.random.default_rng(2).random(900) < share
    adata = course(day, day * ~stem + 0.4 * z)
    hl.tl.delorean(adata, "time")
    assert adata.obs[KEY][stem & (day > 2)].abs().quantile(0.9) < 1
    assert adata.obs[KEY].corr(adata.obs["truth"], method="spearman") > 0.85
    np.testing.assert_allclose(adata.uns["delorean"]["stages"]["behind"][3:], share, atol=0.12)


def test_a_few_cells_far_ahead_or_behind_are_placed_by_their_expression():
    day, z = design(1200)
    stray = np.arange(1200) % 31 == 0
    adata = course(np.where(stray, (day + 3) % 6, day), day + 0.3 * z)
    hl.tl.delorean(adata, "time")
    assert error(adata.obs[stray]) < 0.4


@pytest.mark.parametrize("hours", [[0, 1, 2, 4, 8, 24, 72], [0, 1, 10, 100, 1000]])
def test_uneven_times_get_intervals_on_the_scale_of_the_nearby_gaps(hours):
    stage, z = design(2000, len(hours))
    progress, knots = stage + 0.3 * z, np.r_[-1, hours, 2 * hours[-1] - hours[-2]]
    truth = np.interp(progress, np.arange(-1, len(hours) + 1), knots)
    adata = course(np.array(hours)[stage], truth, progress * 5 / stage.max())
    hl.tl.delorean(adata, "time")
    first = adata.obs[stage == 0]
    assert abs(first[KEY].median()) < 0.15
    assert (first["delorean_upper"] - first["delorean_lower"]).median() < 1
    assert adata.obs.groupby("time")[adata.obs.columns].apply(coverage).between(0.8, 0.98).all()
    ax = hl.pl.pseudotime(adata, show=False)
    on_page = ax.transData.transform(np.c_[hours, hours])
    np.testing.assert_allclose(np.diff(on_page, 2, axis=0), 0, atol=1e-6)
    grid, stem_gene = adata.uns["delorean"]["grid"], adata.varm["delorean_profile"][0]
    assert np.interp(0, grid, stem_gene) == pytest.approx(adata.X[stage == 0, 0].mean(), abs=0.15)


def test_forty_daily_points_beat_their_labels():
    day, z = design(3000, 40)
    adata = course(day, day + 0.5 * z, (day + 0.5 * z) / 8)
    hl.tl.delorean(adata, "time")
    assert error(adata.obs) < error(adata.obs, "time")
    assert 0.83 < coverage(adata.obs) < 0.97


def test_a_given_sigma_tau_is_one_normal_prior():
    day, z = design(300)
    adata = course(day**2, day + 0.3 * z)
    hl.tl.delorean(adata, "time", sigma_tau=0.7)
    stages = adata.uns["delorean"]["stages"]
    np.testing.assert_allclose(stages["sigma_tau"], 0.7)
    assert not stages["behind"].any()


@pytest.mark.parametrize("n_cells", [40, 74, 149])
def test_one_more_cell_changes_little(shared_data, n_cells):
    guo = ad.read_h5ad(shared_data / "guo2010.h5ad")
    fewer, more = (hl.tl.delorean(guo[:n].copy(), "time", copy=True).obs for n in (n_cells, n_cells + 1))
    shift = (more[KEY][:n_cells] - fewer[KEY]) / fewer["delorean_sd"]
    assert np.sqrt(np.mean(shift**2)) < 0.7


def exactly_on_time(n_cells, n_stages):
    day, rng = np.arange(n_cells) % n_stages, np.random.default_rng(0)
    x = np.sin(4 * day[:, None] / day.max() + rng.uniform(0, 6, 30)) + rng.normal(0, 1e-3, (n_cells, 30))
    return ad.AnnData(x, obs=pd.DataFrame({"time": day, "truth": day}).rename(index=str))


@pytest.mark.parametrize("sigma_tau", [None, 1e-3])
def test_the_grid_stays_bounded_however_precise_the_cells_or_the_prior_are(sigma_tau):
    adata = exactly_on_time(300, 4)
    hl.tl.delorean(adata, "time", sigma_tau=sigma_tau)
    assert len(adata.uns["delorean"]["model"]["grid"]) <= 1024
    assert error(adata.obs) < 0.005


def test_the_learnt_prior_is_no_narrower_than_the_grid_can_resolve():
    adata = exactly_on_time(1200, 40)
    hl.tl.delorean(adata, "time")
    record = adata.uns["delorean"]
    assert record["stages"]["sigma_tau"].min() > np.diff(record["model"]["grid"]).max()
