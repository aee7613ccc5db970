"""However the matrix is stored, in memory or out of it, the results are the same."""

import anndata as ad
import numpy as np
import pytest
import scipy.sparse as sp

import hopland as hl
from hopland._cells import _blocks, _columns

pytestmark = pytest.mark.filterwarnings("ignore:.*zarr (v2|format 3)", "ignore:.*autosharding")

LAYOUTS = {"dense": lambda x: x.toarray(), "csr": sp.csr_matrix, "csc": sp.csc_matrix}
IN_MEMORY = {
    "dense32": lambda x: x.toarray(),
    "dense64_by_column": lambda x: x.toarray(order="F").astype(float),
    "csr_array64": lambda x: sp.csr_array(x, dtype=float),
    "csc_matrix": sp.csc_matrix,
    "csc_array": sp.csc_array,
}
STORES = [
    *IN_MEMORY,
    *(f"{place} {layout}" for place in ("backed", "lazy", "dask") for layout in LAYOUTS),
    "view",
]


@pytest.fixture(autouse=True)
def _many_blocks(monkeypatch):
    monkeypatch.setattr(_blocks, "_MOST_ROWS", 128)
    monkeypatch.setattr(_columns, "_VALUES_PER_PANEL", 300 * 15)


def stored(adata, store, folder):
    if store == "view":
        return adata[np.ones(adata.n_obs, bool)]
    if store in IN_MEMORY:
        adata.X = IN_MEMORY[store](adata.X)
        return adata
    place, layout = store.split()
    adata.X = LAYOUTS[layout](adata.X)
    if place == "backed":
        adata.write_h5ad(folder / "cells.h5ad")
        return ad.read_h5ad(folder / "cells.h5ad", backed="r")
    dask = pytest.importorskip("dask.array")
    if place == "lazy":
        adata.write_zarr(folder / "cells.zarr")
        return ad.experimental.read_lazy(folder / "cells.zarr")
    adata.X = dask.from_array(adata.X, chunks=(170, 25), asarray=False)
    return adata


@pytest.mark.parametrize("store", STORES)
def test_both_methods_give_the_same_order(adata, fitted, store, tmp_path, analyse, same_order):
    expected = hl.pp.select_genes(fitted, n_top_genes=9, time_key="time", copy=True).var["hopland_genes"]
    adata = stored(adata, store, tmp_path)
    kind = type(adata.copy().X if adata.is_view else adata.X)
    same_order(analyse(adata, fates=False), 0.999)
    hl.pp.select_genes(adata, n_top_genes=9, time_key="time")
    assert list(adata.var["hopland_genes"]) == list(expected)
    assert type(adata.X) is kind


@pytest.mark.parametrize("store", ["dense64_by_column", "backed dense", "backed csc", "lazy csr", "dask csc"])
def test_later_functions_give_the_same_results(fitted, store, tmp_path, functions):
    fitted = stored(fitted, store, tmp_path)
    # The tools go last, since running one again clears what was built on it.
    rerun = ["tl.gene_trends", "tl.fates", "tl.pseudotime", "tl.landscape", "tl.edge_stability"]
    for name in [*(name for name in functions if name not in rerun), *rerun]:
        functions[name].check(fitted)


@pytest.mark.parametrize("store", ["csc_array", "backed csr", "lazy dense", "dask csr", "view"])
def test_a_query_may_be_stored_in_any_way(adata, fitted, store, tmp_path):
    query = stored(adata, store, tmp_path)
    hl.tl.project(query, fitted)
    for key in ("chn_energy", "hopland_pseudotime", "delorean_pseudotime"):
        np.testing.assert_allclose(query.obs[key], fitted.obs[key], rtol=1e-3, atol=1e-3)


def test_every_function_follows_the_layer_of_the_fit(adata, analyse, functions):
    adata.layers["logged"], adata.X = adata.X, np.full(adata.shape, np.nan)
    hl.tl.gene_trends(analyse(adata, layer="logged"))
    for function in functions.values():
        function.check(adata.copy())


def test_a_pseudotime_under_another_key_still_follows_its_fit(adata):
    adata.layers["logged"], adata.X = adata.X, np.full(adata.shape, np.nan)
    hl.tl.chn_fit(adata, "time", layer="logged")
    hl.tl.landscape(adata)
    hl.tl.pseudotime(adata, key_added="flat", energy_weight=0)
    hl.tl.gene_trends(adata, "flat")
    assert adata.uns["trend"]["layer"] == "logged"
    assert hl.pl.pseudotime(adata, "flat", return_fig=True).axes


def test_a_view_leaves_its_parent_alone(fitted, later, state):
    before, view = state(fitted), fitted[np.ones(fitted.n_obs, bool)]
    later.check(view)
    np.testing.assert_equal(state(fitted), before)
    assert view.is_view or later.name.startswith(("pp.", "tl."))


def test_a_fit_on_a_view_leaves_its_parent_alone(adata, fit, state):
    before, view = state(adata), adata[::2, 3:]
    fit(view)
    np.testing.assert_equal(state(adata), before)
    assert view.uns.keys() > adata.uns.keys()


def test_a_copy_leaves_the_original_alone(adata, fit, state):
    before = state(adata)
    assert fit(adata, copy=True).uns.keys() > adata.uns.keys()
    np.testing.assert_equal(state(adata), before)


@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_no_step_makes_all_genes_dense(layout, analyse, monkeypatch):
    adata = hl.datasets.simulated(200, 12_000)
    adata.X, widths = LAYOUTS[layout](adata.X), []
    for kind in (sp.csr_array, sp.csr_matrix, sp.csc_array, sp.csc_matrix):
        toarray = kind.toarray
        monkeypatch.setattr(kind, "toarray", lambda x, *a, f=toarray, **k: widths.append(x.shape[1]) or f(x, *a, **k))
    analyse(adata, fates=False)
    assert max(widths) < adata.n_vars


@pytest.mark.parametrize("store", ["backed csr", "backed dense", "lazy csr"])
def test_results_on_a_file_can_be_saved_and_resumed(adata, store, tmp_path, same_order):
    adata = stored(adata, store, tmp_path)
    hl.tl.chn_fit(adata, "time")
    hl.tl.delorean(adata, "time")
    adata.write_h5ad(tmp_path / "results.h5ad")
    resumed = ad.read_h5ad(tmp_path / "results.h5ad")
    hl.tl.landscape(resumed)
    hl.tl.pseudotime(resumed)
    same_order(resumed, 0.999)


def test_a_subset_of_a_backed_file_is_refused(adata, fit, tmp_path):
    with pytest.raises(ValueError, match="to_memory"):
        fit(stored(adata, "backed csr", tmp_path)[:100])
