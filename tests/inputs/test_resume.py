"""Results survive saving after any step."""

import subprocess
import sys

import anndata as ad
import numpy as np
import pytest

import hopland as hl
from hopland._io._migrations import FORMAT_VERSION

pytestmark = pytest.mark.filterwarnings("ignore:.*zarr (v2|format 3)", "ignore:.*autosharding")


def reopened(adata, path):
    getattr(adata, f"write_{path.suffix[1:]}")(path)
    return getattr(ad, f"read_{path.suffix[1:]}")(path)


@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
def test_saving_after_each_step_changes_nothing(adata, functions, tmp_path, kind):
    adata.obs["time"] = adata.obs["time"].map("day {:g}".format)
    steps = [
        lambda adata: hl.pp.select_genes(adata, n_top_genes=40),
        lambda adata: hl.tl.chn_fit(adata, "time"),
        hl.tl.landscape,
        hl.tl.pseudotime,
        hl.tl.fates,
        lambda adata: hl.tl.delorean(adata, "time"),
        hl.tl.gene_trends,
    ]
    unsaved = adata.copy()
    for number, step in enumerate(steps):
        step(adata), step(unsaved)
        adata = reopened(adata, tmp_path / f"{number}.{kind}")
    for function in functions.values():
        function.check(adata.copy(), function(unsaved.copy()))


def test_a_new_process_goes_on(adata, fitted, tmp_path):
    hl.tl.chn_fit(adata, "time")
    hl.tl.delorean(adata, "time")
    adata.write_h5ad(tmp_path / "cells.h5ad")
    script = """
import anndata as ad, hopland as hl
adata = ad.read_h5ad("cells.h5ad")
hl.tl.landscape(adata), hl.tl.pseudotime(adata), hl.tl.fates(adata)
hl.pl.landscape(adata, return_fig=True), hl.pl.profiles(adata, return_fig=True)
adata.write_h5ad("resumed.h5ad")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    resumed = ad.read_h5ad(tmp_path / "resumed.h5ad")
    np.testing.assert_allclose(resumed.obs["hopland_pseudotime"], fitted.obs["hopland_pseudotime"], atol=1e-4)
    np.testing.assert_allclose(resumed.obsm["hopland_fates"], fitted.obsm["hopland_fates"], atol=1e-4)


def test_a_newer_format_gets_a_clear_error(fitted, later, refused):
    if later.name == "pp.growth_rates":
        pytest.skip("it reads no record")
    for record in fitted.uns.values():
        record["format_version"] += 1
        del record["built_on"]
    refused(later, fitted, f"format version {FORMAT_VERSION + 1}.*upgrade hopland")


def test_a_new_fit_clears_what_was_built_on_the_old_one_and_no_more(fitted):
    hl.tl.velocity(fitted)
    fitted.uns["notes"] = {"mine": 1}
    hl.tl.chn_fit(fitted, "time")
    assert set(fitted.uns) == {"chn", "hopland_states", "hopland_flow", "hopland_terminal", "delorean", "notes"}
    assert [*fitted.obsm, *fitted.obsp, *filter(None, fitted.layers)] == ["X_hopland"]
    left = [name for name in [*fitted.obs, *fitted.var, *fitted.varm] if name.startswith(("hopland", "trend"))]
    assert left == ["hopland_terminal", "hopland_terminal_found"]
    assert "delorean_pseudotime" in fitted.obs
