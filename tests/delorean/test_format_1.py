"""A DeLorean fit that release 0.1.0 stored."""

import lzma
from pathlib import Path

import anndata as ad
import numpy as np
import pytest

import hopland as hl

COLUMNS = [f"delorean_{name}" for name in ("pseudotime", "sd", "lower", "upper", "size")]


@pytest.fixture
def old(tmp_path):
    packed = Path(__file__).parents[1] / "format" / "format_1.h5ad.xz"
    (tmp_path / "old.h5ad").write_bytes(lzma.decompress(packed.read_bytes()))
    return ad.read_h5ad(tmp_path / "old.h5ad")


def test_its_cells_get_their_stored_values(old):
    query = ad.AnnData(old.X, obs=old.obs[["time", "batch"]], var=old.var[[]])
    hl.tl.project(query, old)
    np.testing.assert_allclose(query.obs[COLUMNS], old.obs[COLUMNS], atol=1e-4)
    assert "doubt" in old.uns["delorean"]["model"]  # the file's own record is left as it is


def test_cells_without_a_time_are_placed(old):
    query = ad.AnnData(old.X, obs=old.obs[["batch"]], var=old.var[[]])
    hl.tl.project(query, old)
    assert query.obs["delorean_pseudotime"].corr(old.obs["true_time"]) > 0.9


def test_timing_uses_its_one_sigma(old):
    table = hl.get.timing(old)
    assert len(table) == old.n_obs
    np.testing.assert_allclose(table["lead_in_sigmas"], table["lead"] / 0.5)


def test_plots_show_its_prior_and_profiles(old):
    band = hl.pl.pseudotime(old, "delorean_pseudotime", show=False).collections[0].get_paths()[0].vertices
    np.testing.assert_allclose(np.abs(band[:, 1] - band[:, 0]), 1.645 * 0.5, atol=1e-3)
    figure = hl.pl.profiles(old, old.var_names[0], key="delorean", return_fig=True)
    assert figure.axes[0].lines
