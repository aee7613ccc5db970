"""Every release must work with the files that earlier ones wrote."""

import lzma
from pathlib import Path

import anndata as ad
import numpy as np
import pytest

import hopland as hl
from hopland._io._migrations import FORMAT_VERSION

PROJECTED = [
    *("chn_energy", "hopland_pseudotime", "delorean_pseudotime"),
    *("delorean_sd", "delorean_lower", "delorean_upper"),
]


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def adata(request, tmp_path):
    packed = Path(__file__).with_name(f"format_{request.param}.h5ad.xz")
    (tmp_path / "old.h5ad").write_bytes(lzma.decompress(packed.read_bytes()))
    return ad.read_h5ad(tmp_path / "old.h5ad")


def ends(adata):
    return adata.obs["true_time"].idxmin(), adata.obs["true_time"].idxmax()


def test_stored_models_give_the_stored_values(adata):
    query = ad.AnnData(adata.X, obs=adata.obs[["time", "batch"]], var=adata.var[[]])
    hl.tl.project(query, adata)
    np.testing.assert_allclose(query.obs[PROJECTED], adata.obs[PROJECTED], rtol=1e-3, atol=1e-3)
    for key in ("X_landscape", "hopland_fates"):
        np.testing.assert_allclose(query.obsm[key], adata.obsm[key], atol=1e-3)
    velocity = hl.tl.velocity(adata, copy=True).layers["chn_velocity"]
    np.testing.assert_allclose(velocity.toarray(), adata.layers["chn_velocity"].toarray(), atol=1e-3)


@pytest.mark.parametrize(
    ("tool", "slot", "key"),
    [
        (hl.tl.landscape, "obs", "landscape_height"),
        (hl.tl.pseudotime, "obs", "hopland_pseudotime"),
        (hl.tl.gene_trends, "var", "trend_amplitude"),
    ],
)
def test_a_step_run_again_agrees_with_the_old_run(adata, tool, slot, key):
    assert getattr(tool(adata, copy=True), slot)[key].corr(getattr(adata, slot)[key]) > 0.9


def test_the_other_tools_work(adata):
    gene = adata.uns["chn"]["recipe"]["genes"][0]
    assert np.isfinite(hl.tl.simulate(adata, ends(adata)[0]).X).all()
    assert np.isfinite(hl.tl.perturb(adata, gene, mode="overexpress")).all(axis=None)
    assert 0 < hl.tl.roughness_test(adata, n_permutations=19).pvalue <= 1
    assert hl.tl.edge_stability(adata, n_resamples=1, copy=True).varp["chn_stability"].max() == 1
    np.testing.assert_allclose(hl.tl.fates(adata, copy=True).obsm["hopland_fates"].sum(axis=1), 1, atol=1e-5)


def test_a_flow_that_is_added_keeps_the_settings_and_the_results_of_the_fit(adata):
    growth_key = adata.uns["chn"].get("growth_key") or adata.uns.get("hopland_flow", {}).get("arguments", {}).get(
        "growth_key"
    )
    before = adata.obs.copy()
    hl.tl.pseudotime(adata, key_added="again")
    arguments = adata.uns["hopland_flow"]["arguments"]
    assert (arguments["time_key"], arguments["batch_key"], arguments.get("growth_key")) == ("time", "batch", growth_key)
    assert adata.obs[before.columns].equals(before)


def test_the_stored_surface_gives_paths(adata):
    pytest.importorskip("skfmm")
    assert np.isfinite(hl.tl.transition_path(adata, *ends(adata))["energy"]).all()


def with_result_for(adata, name):
    """Run the tool behind a table or plot if the file is older than that tool, and give the further arguments."""
    gene = adata.uns["chn"]["recipe"]["genes"][0]
    if name in ("perturb", "perturbation") and "hopland_perturbations" not in adata.uns:
        hl.tl.perturb(adata, n_resamples=2)
    if name == "drivers" and "hopland_drivers" not in adata.uns:
        hl.tl.fates(adata, terminal_states="lineage")  # the file of format 1 has a single fate
        hl.tl.drivers(adata, n_resamples=2)
    if name == "terminal_states" and "hopland_terminal" not in adata.uns:
        hl.tl.terminal_states(adata)
        assert {"chn", "hopland_pseudotime", "hopland_fates", "landscape"} < set(adata.uns)
    if name in ("compare", "comparison") and "hopland_comparison" not in adata.uns:
        adata.obs["sample"] = np.arange(adata.n_obs) // 2 % 4
        adata.obs["condition"] = np.where(adata.obs["sample"] < 2, "control", "treated")
        hl.tl.compare(adata, "condition", sample_key="sample", control="control")
    if name == "regulation" and "chn_regulation" not in adata.varp:
        with pytest.raises(ValueError, match=r"no directed regulation. Run `hl\.tl\.chn_fit` again"):
            hl.get.regulation(adata)
        hl.tl.chn_fit(adata, "time")
    arguments = {"perturbation": [gene], "comparison": ["genes"], "transitions": ["batch"], "relatives": ["cell0"]}
    return arguments.get(name, [])


@pytest.mark.parametrize("name", hl.get.__all__)
def test_tables_and_graphs(adata, name):
    result = getattr(hl.get, name)(adata, *with_result_for(adata, name))
    assert len(getattr(result, "vs", result))


@pytest.mark.parametrize("name", hl.pl.__all__)
def test_plots(adata, name):
    options = {"tree": True, "flow": True, "attractors": True} if name in ("landscape", "interactive") else {}
    if name == "interactive":
        pytest.importorskip("plotly")
        assert hl.pl.interactive(adata, **options).data
    else:
        figure = getattr(hl.pl, name)(adata, *with_result_for(adata, name), **options, return_fig=True)
        figure.draw_without_rendering()
        assert any(axes.has_data() for axes in figure.axes)
