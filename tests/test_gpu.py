"""The GPU gives what the CPU gives. These tests skip without CuPy and a GPU."""

import numpy as np
import pytest
import scipy.sparse as sp

import hopland as hl

cupy = pytest.importorskip("cupy")
if not cupy.is_available():
    pytest.skip("CuPy finds no GPU", allow_module_level=True)
cupy_sparse = pytest.importorskip("cupyx.scipy.sparse")

LAYOUTS = {
    "dense": cupy.asarray,
    "csr": lambda x: cupy_sparse.csr_matrix(sp.csr_matrix(x)),
    "csc": lambda x: cupy_sparse.csc_matrix(sp.csc_matrix(x)),
}


def analysed(adata):
    hl.tl.chn_fit(adata, "time")
    hl.tl.pseudotime(adata)
    hl.tl.fates(adata, name_by="lineage")
    return adata


@pytest.fixture(scope="module")
def on_cpu():
    return analysed(hl.datasets.simulated())


def agreement(a, b):
    return np.corrcoef(np.ravel(a), np.ravel(b))[0, 1]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_expression_on_the_gpu_gives_the_cpus_results(on_cpu, layout):
    adata = hl.datasets.simulated()
    adata.X = LAYOUTS[layout](sp.csr_matrix(adata.X).toarray())
    analysed(adata)
    np.testing.assert_allclose(adata.obsm["hopland_fates"], on_cpu.obsm["hopland_fates"], atol=1e-4)
    assert agreement(adata.obs["chn_energy"], on_cpu.obs["chn_energy"]) > 0.999
    assert agreement(adata.obs["hopland_pseudotime"], on_cpu.obs["hopland_pseudotime"]) > 0.999


def test_a_subset_of_cells_on_the_gpu_can_be_fitted():
    adata = hl.datasets.simulated()
    adata.X = LAYOUTS["csr"](adata.X)
    subset = adata[::2].copy()
    hl.tl.flow(subset, "time")
    assert len(subset.obs["hopland_terminal"].cat.categories) == 3


def test_simulations_agree(on_cpu):
    start = {"time": on_cpu.obs["time"].min()}
    cpu, gpu = (hl.tl.simulate(on_cpu, start, noise=False, device=device).X for device in ("cpu", "gpu"))
    np.testing.assert_allclose(gpu, cpu, atol=1e-2)


def test_knockouts_agree(on_cpu):
    genes = list(on_cpu.var_names[:10])
    cpu, gpu = (hl.tl.perturb(on_cpu.copy(), genes, device=device).select_dtypes("number") for device in ("cpu", "gpu"))
    np.testing.assert_allclose(gpu.loc[cpu.index], cpu, atol=1e-3)


def test_the_stability_of_edges_agrees(on_cpu):
    cpu, gpu = (hl.tl.edge_stability(on_cpu, n_resamples=3, device=device, copy=True) for device in ("cpu", "gpu"))
    both = hl.get.interactions(cpu).merge(hl.get.interactions(gpu), on=["gene_1", "gene_2"])
    assert np.abs(both["stability_x"] - both["stability_y"]).mean() < 0.05


def test_delorean_agrees():
    cpu, gpu = (hl.tl.delorean(hl.datasets.simulated(), "time", device=device, copy=True) for device in ("cpu", "gpu"))
    np.testing.assert_allclose(gpu.obs["delorean_pseudotime"], cpu.obs["delorean_pseudotime"], atol=1e-2)
