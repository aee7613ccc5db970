"""CellRank's kernels take our output. CellRank needs an older SciPy, so .ci/cellrank runs these."""

import numpy as np
import pytest
import scanpy as sc

import hopland as hl

# These come from inside CellRank and its dependencies.
pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore:.*is faster on contiguous arrays"
)


@pytest.fixture(scope="module")
def kernels():
    return pytest.importorskip("cellrank").kernels


@pytest.fixture(scope="module")
def adata(kernels):
    adata = hl.datasets.simulated()
    hl.tl.chn_fit(adata, "time")
    hl.tl.landscape(adata)
    hl.tl.pseudotime(adata)
    hl.tl.delorean(adata, "time")
    hl.tl.velocity(adata)
    sc.pp.pca(adata, n_comps=10)
    sc.pp.neighbors(adata, method="gauss")  # the default would compile UMAP
    return adata


def end_of_walk(kernel, adata, **options):
    """The mean true time that a long walk from day 0 reaches. Without a direction, that is about day 2.5."""
    # After an error, the thread behind CellRank's progress bar would keep pytest from exiting.
    steps = kernel.compute_transition_matrix(show_progress_bar=False, **options).transition_matrix
    np.testing.assert_allclose(steps.sum(axis=1), 1, atol=1e-5)
    start = (adata.obs["time"] == 0).to_numpy(float)
    where = start / start.sum()
    for _ in range(1000):
        where = steps.T @ where
    return where @ adata.obs["true_time"].to_numpy()


@pytest.mark.parametrize("key", ["hopland_pseudotime", "delorean_pseudotime"])
def test_pseudotime_kernel_walks_forward(kernels, adata, key):
    assert end_of_walk(kernels.PseudotimeKernel(adata, time_key=key), adata) > 4


@pytest.mark.parametrize(("softmax_scale", "least"), [(None, 3.2), (20, 4.5)])
def test_velocity_kernel_walks_forward(kernels, adata, softmax_scale, least):
    kernel = kernels.VelocityKernel(adata, xkey="X", vkey="chn_velocity")
    assert end_of_walk(kernel, adata, softmax_scale=softmax_scale) > least
