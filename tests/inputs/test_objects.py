"""Nothing of the user's is lost, whatever the keys are called and whatever state the records are in."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import hopland as hl
from hopland._cells._matrix import on_gpu
from hopland._io import _store

pytestmark = pytest.mark.filterwarnings("ignore:.*zarr (v2|format 3)", "ignore:.*autosharding")


@pytest.mark.parametrize(
    ("tool", "key", "taken"),
    [
        (hl.tl.pseudotime, "time", r"obs\['time'\]"),
        (hl.tl.landscape, "umap", r"obsm\['X_umap'\]"),
        (hl.tl.fates, "X_umap", r"obsm\['X_umap'\]"),
        (hl.tl.velocity, "counts", r"layers\['counts'\]"),
        (hl.tl.fates, "neighbors", r"uns\['neighbors'\]"),
        (hl.tl.fates, "hopland_pseudotime", "hl.tl.pseudotime"),
    ],
)
def test_key_added_replaces_nothing_that_the_tool_did_not_write(fitted, refused, tool, key, taken):
    fitted.obsm["X_umap"], fitted.layers["counts"], fitted.uns["neighbors"] = np.eye(300, 2), fitted.X, {"k": 15}
    refused(lambda adata: tool(adata, key_added=key), fitted, taken)


def test_a_write_that_fails_halfway_leaves_everything_as_it_was(fitted, refused, monkeypatch):
    store = _store._store

    def failing(adata, result):
        store(adata, result)
        raise MemoryError

    monkeypatch.setattr(_store, "_store", failing)
    refused(lambda adata: hl.tl.chn_fit(adata, "time"), fitted, None, MemoryError)


def test_a_record_cannot_name_the_users_slots_for_deletion(fitted):
    fitted.layers["counts"] = fitted.X
    fitted.uns["landscape"]["slots"] = {"obs": ["time"], "layers": ["counts"], "X": ["X"]}
    hl.tl.landscape(fitted)
    assert "time" in fitted.obs
    assert "counts" in fitted.layers


def test_a_damaged_record_gets_the_remedy(fitted, refused):
    del fitted.uns["chn"]["recipe"]["genes"]
    refused(hl.tl.fates, fitted, r"is incomplete.*hl\.tl\.chn_fit")


@pytest.mark.parametrize("how", ["concat", "raw"])
def test_a_fit_that_lost_its_weights_gets_the_remedy(fitted, refused, how):
    fitted.raw = fitted
    joined = ad.concat([fitted[:100], fitted[100:]], merge="same", uns_merge="first")
    joined.varp.clear()  # as some versions of anndata do
    refused(hl.tl.fates, joined if how == "concat" else fitted.raw.to_adata(), r"varp.*is gone.*hl\.tl\.chn_fit")


def test_a_new_map_keeps_the_pseudotime(fitted):
    hl.tl.landscape(fitted, basis="hopland")
    assert {"hopland_pseudotime", "hopland_fates"} < set(fitted.uns)


@pytest.mark.parametrize("scale", [0.93, 37.5])
def test_counts_that_were_scaled_but_not_logged_are_refused(adata, fit, refused, scale):
    rng = np.random.default_rng(0)
    adata.X = scale * rng.poisson(np.expm1(adata.X.toarray()) * rng.lognormal(0, 1.2, adata.n_vars))
    refused(fit, adata, r"(?s)does not look logged.*log1p")


def test_nullable_masks_are_masks(adata):
    genes = pd.array([True] * 20 + [None, False] * 10, "boolean")
    cells = (adata.obs["true_time"] == adata.obs["true_time"].min()).astype("boolean").mask(adata.obs["time"] == 5)
    hl.tl.chn_fit(adata, mask_var=genes, root=cells)
    assert set(adata.uns["chn"]["recipe"]["genes"]) == set(adata.var_names[:20])
    assert list(adata.uns["hopland_flow"]["roots"]) == [adata.obs["true_time"].idxmin()]


def test_duplicate_entries_of_a_sparse_matrix_count_as_their_sum(adata, fitted):
    x = adata.X
    adata.X = sp.csr_matrix((x.data.repeat(2) / 2, x.indices.repeat(2), 2 * x.indptr), x.shape)
    hl.tl.chn_fit(adata, "time")
    np.testing.assert_allclose(adata.uns["chn"]["training"]["scale"], fitted.uns["chn"]["training"]["scale"], rtol=1e-5)
    assert adata.X.nnz == 2 * x.nnz


def test_anndatas_views_of_cupy_arrays_are_on_the_gpu():
    array = type("ndarray", (), {"__module__": "cupy"})
    assert on_gpu(type("CupyArrayView", (array,), {"__module__": "anndata._core.views"})())
    assert not on_gpu(np.zeros(1))


@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
@pytest.mark.parametrize("with_names", [True, False])
def test_a_lazy_object_with_tables_and_raw_is_saved_with_its_names(fitted, tmp_path, kind, with_names):
    pytest.importorskip("xarray")
    fitted.raw = fitted
    getattr(fitted, f"write_{kind}")(tmp_path / f"cells.{kind}")
    lazy = ad.experimental.read_lazy(tmp_path / f"cells.{kind}", load_annotation_index=with_names)
    hl.tl.delorean(lazy, "time")
    lazy.write_h5ad(tmp_path / "saved.h5ad")
    saved = ad.read_h5ad(tmp_path / "saved.h5ad")
    assert set(saved.uns["delorean"]["recipe"]["genes"]) == set(saved.raw.var_names) == set(fitted.var_names)
    pd.testing.assert_frame_equal(saved.obsm["hopland_fates"], fitted.obsm["hopland_fates"])
