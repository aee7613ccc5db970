import anndata as ad
import numpy as np
import pytest

import hopland as hl
from hopland._io._orderings import read_ordering


@pytest.fixture
def adata():
    return hl.datasets.simulated(300, 60)


def test_statistic_is_the_published_one(adata):
    held_out = np.arange(60) < 10
    x = adata.X[adata.obs["true_time"].argsort().to_numpy()].toarray()[:, held_out]
    expected = np.mean(np.sqrt(np.mean(np.diff(x, axis=0) ** 2, axis=0)) / x.std(axis=0, ddof=1))
    result = hl.tl.roughness_test(adata, "true_time", mask_var=held_out, n_permutations=9)
    assert result.statistic == pytest.approx(expected, rel=1e-5)
    assert result.expected == pytest.approx(np.sqrt(2), rel=0.02)


@pytest.mark.parametrize("mask_var", [None, np.arange(60) < 30], ids=["no gene held out", "half held out"])
def test_a_good_order_passes(adata, mask_var):
    hl.tl.delorean(adata, "time", mask_var=mask_var)
    assert hl.tl.roughness_test(adata, n_permutations=99).pvalue == 0.01


def test_capture_times_with_jitter_do_not_pass(adata):
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(20):
        adata.obs["jitter"] = adata.obs["time"] + 0.1 * rng.random(300)
        options = {"time_key": "time", "mask_var": np.arange(60) < 20, "n_permutations": 19}
        pvalues.append(hl.tl.roughness_test(adata, "jitter", **options).pvalue)
    assert 0.3 < np.mean(pvalues) < 0.75


def test_an_order_made_of_noise_does_not_pass():
    adata = ad.AnnData(np.random.default_rng(0).normal(size=(500, 8)))
    adata.obs["sum"] = adata.X.sum(axis=1)
    result = hl.tl.roughness_test(adata, "sum", n_permutations=99)
    assert result.statistic < result.expected - 0.05
    assert result.pvalue > 0.05


@pytest.mark.filterwarnings("ignore:A gap without cells")
def test_genes_of_the_state_space_do_not_count_as_held_out():
    """Cells of one stage differ only by noise, which the state space reads in more genes than the network has."""
    pvalues, time = [], np.repeat(np.arange(3), 100)
    for rng in map(np.random.default_rng, range(4)):
        adata = ad.AnnData(rng.normal(5, 1, (300, 1500)), {"time": time})
        adata.X[:, :100] += time[:, None] * rng.normal(size=100)
        hl.tl.chn_fit(adata, "time")
        hl.tl.pseudotime(adata)
        assert read_ordering(adata, "hopland_pseudotime").made_from(adata).all()
        pvalues.append(hl.tl.roughness_test(adata, n_permutations=99).pvalue)
    assert np.median(pvalues) > 0.05
