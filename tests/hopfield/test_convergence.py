"""The fit has an optimum: W hardly depends on how long it runs, on the seed or on which cells it sees."""

import anndata as ad
import numpy as np
import pytest

import hopland as hl
from hopland._fitting import current_flow
from hopland._io import read_fit, transform
from hopland._numerics import one_blas_thread


def edges(weights):
    return weights[np.triu_indices(len(weights), 1)]


@pytest.fixture(scope="module", params=["simulated", "guo2010", "paul2015"])
def fitted(request):
    if request.param == "simulated":
        adata = hl.datasets.simulated()
    else:
        adata = ad.read_h5ad(request.getfixturevalue("shared_data") / f"{request.param}.h5ad")
    time_key = "time" if "time" in adata.obs else None
    hl.pp.select_genes(adata, time_key=time_key)
    hl.tl.chn_fit(adata, time_key)
    return adata


def agreement(adata, weights):
    return np.corrcoef(edges(read_fit(adata).network.weights), edges(weights))[0, 1]


@one_blas_thread
def test_five_times_the_steps(fitted):
    fit, n_steps = read_fit(fitted), len(fitted.uns["chn"]["loss"])
    stored, terminal = current_flow(fitted), fitted.obs["hopland_terminal"].cat.codes.to_numpy(int)
    sample = transform(fitted, fit.preprocessing).take(stored.states.sample)
    network, loss = fit.training.fit(sample, stored.states, stored.flow, terminal, min_steps=5 * n_steps)
    assert len(loss) > 3 * n_steps
    assert agreement(fitted, network.weights) > 0.9


def test_another_seed(fitted):
    again = hl.tl.chn_fit(fitted, read_fit(fitted).preprocessing.time_key, rng=1, copy=True)
    assert agreement(fitted, read_fit(again).network.weights) > 0.999


@pytest.mark.parametrize("seed", range(2))
def test_four_fifths_of_the_cells(fitted, seed):
    roots = list(fitted.uns["hopland_flow"]["roots"])
    part = fitted[(np.random.default_rng(seed).random(fitted.n_obs) < 0.8) | fitted.obs_names.isin(roots)].copy()
    part = ad.AnnData(part.X, obs=part.obs.filter(["time"]), var=part.var[["hopland_genes"]])
    hl.tl.chn_fit(part, read_fit(fitted).preprocessing.time_key, root=roots)
    assert agreement(fitted, read_fit(part).network.weights) > 0.85
