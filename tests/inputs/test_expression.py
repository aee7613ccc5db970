"""Awkward values and names in the matrix."""

import re

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import hopland as hl

PSEUDOTIMES = ["hopland_pseudotime", "delorean_pseudotime"]
READ_EXPRESSION = [
    *(f"tl.{name}" for name in ("landscape", "drivers", "fates", "velocity", "edge_stability", "gene_trends")),
    *(f"tl.{name}" for name in ("simulate", "perturb", "roughness_test", "project")),
]
NEED_MODELLED_GENES = [
    *(name for name in READ_EXPRESSION if name not in ("tl.gene_trends", "tl.roughness_test")),
    *("get.interactions", "get.regulators", "get.regulation", "get.network", "pl.weights", "pl.network"),
]


def test_raw_counts_get_the_lines_that_normalise_them(adata, fit, refused):
    adata.X = np.rint(np.expm1(adata.X.toarray()))
    refused(fit, adata, r"(?s)adata\.X holds raw counts.*sc\.pp\.normalize_total\(adata\).*sc\.pp\.log1p\(adata\)")
    adata.layers["umi"] = sp.csr_matrix(adata.X.astype(np.int32) + 1)
    refused(lambda adata: fit(adata, layer="umi"), adata, r"log1p\(adata, layer='umi'\)")


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix, sp.csc_matrix])
def test_a_fit_names_a_value_that_is_not_finite(adata, fit, refused, value, layout):
    x = adata.X.toarray()
    x[17, 5] = value
    adata.X = layout(x)
    refused(fit, adata, f"{value} for gene '{adata.var_names[5]}' in cell 'cell17'")


@pytest.mark.parametrize("name", READ_EXPRESSION)
def test_later_tools_name_a_value_that_is_not_finite(fitted, functions, refused, name):
    fitted.X = fitted.X.toarray()
    fitted.X[:, 5] = np.nan
    refused(functions[name], fitted, f"nan for gene '{fitted.var_names[5]}' in cell 'cell")


@pytest.mark.parametrize("name", ["tl.landscape", "tl.perturb", "tl.fates", "tl.edge_stability", "tl.project"])
def test_expression_that_changed_after_the_fit_is_refused(fitted, functions, refused, name):
    x = fitted.X.toarray()
    fitted.X = (x - x.mean(axis=0)) / x.std(axis=0)
    refused(functions[name], fitted, "has changed since")


def test_degenerate_genes_and_cells(adata, analyse, functions):
    x, time = adata.X.toarray(), adata.obs["time"].to_numpy()
    x[:, 36], x[:, 37], x[:, 38], x[:, 39] = 0, 1.7, 0, 0.3 * time
    x[50, 38] = 2.5
    x[[60, 70], :37], x[[60, 70], 39] = 0, 0.3 * time[[60, 70]]
    x[100:130] = x[100]
    adata.X = sp.csr_matrix(x)
    hl.tl.gene_trends(analyse(adata))
    for step in ("chn", "delorean"):
        assert list(adata.uns[step]["recipe"]["dropped_genes"]) == list(adata.var_names[36:39])
    assert np.isfinite(adata.obs[["chn_energy", *PSEUDOTIMES, "delorean_sd"]].to_numpy()).all()
    copies = adata[100:130]
    for values in (copies.obs["chn_energy"], copies.obs[PSEUDOTIMES[0]], *copies.obsm["hopland_fates"].T.to_numpy()):
        assert np.ptp(values) < 1e-3
    assert copies.obs.groupby("time")["delorean_pseudotime"].agg(np.ptp).max() < 1e-3
    for name, function in functions.items():
        assert np.isfinite(function(adata.copy())).all(), name


def test_all_zero_cells(adata, analyse):
    adata.X = sp.diags(np.arange(adata.n_obs) >= 3, dtype=np.float32) @ adata.X
    analyse(adata)
    assert np.isfinite(adata.obs[["chn_energy", *PSEUDOTIMES]].to_numpy()).all()
    assert np.isfinite(adata.obsm["hopland_fates"].to_numpy()).all()


def test_nothing_to_fit(adata, fit, refused):
    refused(fit, adata[:0].copy(), "0 cells")
    adata.X = np.full(adata.shape, 0.5)
    refused(fit, adata, "Only 0 of the genes vary")


def test_duplicate_gene_names_get_the_remedy(adata, fit, refused):
    adata.var_names = [*adata.var_names[:-1], "A_1"]
    refused(fit, adata, r"'A_1'.*var_names_make_unique")


@pytest.mark.filterwarnings("ignore:Observation names are not unique")
def test_duplicate_cell_names_work_until_a_cell_is_named(adata, analyse, functions, fitted):
    adata.obs_names = ["twin" if row % 7 == 3 else name for row, name in enumerate(adata.obs_names)]
    hl.tl.gene_trends(analyse(adata))
    for key in PSEUDOTIMES:
        assert np.corrcoef(adata.obs[key], fitted.obs[key])[0, 1] > 0.99
    for function in functions.values():
        try:
            function(adata.copy())
        except ValueError as error:
            assert "obs_names_make_unique" in str(error), function.name


def test_later_functions_work_on_a_subset_of_the_cells(fitted, later):
    ends = fitted.obs["true_time"].isin(fitted.obs["true_time"].agg(["min", "max"]))
    subset = fitted[ends | (np.arange(fitted.n_obs) % 2 == 0)][::-1].copy()
    numbers = later(subset)
    assert np.isfinite(numbers).all()


@pytest.mark.parametrize("name", NEED_MODELLED_GENES)
def test_modelled_genes_that_are_gone_are_named(fitted, functions, refused, name):
    refused(functions[name], fitted[:, fitted.var_names != "late_2"].copy(), "lacks 1 of the 40 genes.*'late_2'")


def test_other_functions_work_or_name_the_genes_that_are_gone(fitted, functions):
    for name in set(functions).difference(NEED_MODELLED_GENES):
        try:
            assert len(functions[name](fitted[:, fitted.var_names != "late_2"].copy()))
        except ValueError as error:
            assert "'late_2'" in str(error), name


def test_later_functions_ignore_the_order_of_the_genes(fitted, later):
    if later.name in ("tl.velocity", "tl.edge_stability", "tl.gene_trends"):  # these give a value for each gene
        np.testing.assert_allclose(np.sort(later(fitted[:, ::-1].copy())), np.sort(later(fitted)), atol=1e-3)
    else:
        later.check(fitted[:, ::-1].copy())


def test_odd_names_are_saved_and_drawn(adata, functions, tmp_path):
    odd = r" $\frac{$ a/b <b>Ünï"
    adata.var_names = adata.var_names + odd
    stages = [f"{name}{odd}" for name in "uvwxyz"]
    adata.obs["time"] = pd.Categorical.from_codes(adata.obs["time"].astype(int), stages, ordered=True)
    adata.obs["lineage"] = adata.obs["lineage"].cat.rename_categories(lambda name: name + odd)
    adata.obs["batch"] = np.where(np.arange(adata.n_obs) % 2, f"a{odd}", f"b{odd}")
    hl.tl.chn_fit(adata, "time")
    hl.tl.landscape(adata)
    hl.tl.pseudotime(adata)
    hl.tl.fates(adata, name_by="lineage")
    hl.tl.delorean(adata, "time", lineage_key="lineage")
    hl.tl.gene_trends(adata, lineage_key="hopland_fates", batch_key="batch")
    adata.write_h5ad(tmp_path / "odd.h5ad")
    saved = ad.read_h5ad(tmp_path / "odd.h5ad")
    assert list(saved.uns["chn"]["recipe"]["time_scale"]["labels"]) == stages
    # Matplotlib would fail on these names if it took them for maths.
    assert all(len(function(saved.copy())) for function in functions.values())


def test_a_step_out_of_turn_names_the_call_to_make(adata, later, refused):
    if later.name == "pp.growth_rates":
        pytest.skip("it builds on no step")
    call = "hl.tl.(flow|chn_fit|landscape|pseudotime|fates|delorean|gene_trends)"
    refused(later, adata, call)


@pytest.mark.parametrize(
    ("options", "hint"),
    [({"time_key": "Tiem"}, "time"), ({"batch_key": "linage"}, "lineage"), ({"layer": "loged"}, "logged")],
)
def test_a_misspelt_key_of_a_fit_gets_its_closest_match(adata, fit, refused, options, hint):
    adata.layers["logged"] = adata.X
    refused(lambda adata: fit(adata, **options), adata, f"Did you mean '{hint}'")


@pytest.mark.parametrize(
    ("name", "options", "hint"),
    [
        ("pp.select_genes", {"include": "stem1"}, "stem_1"),
        ("tl.chn_fit", {"mask_var": "delorean_fited"}, "delorean_fitted"),
        ("tl.landscape", {"basis": "landscap"}, "X_landscape"),
        ("tl.pseudotime", {"root": {"Lineage": "A"}}, "lineage"),
        ("tl.delorean", {"time_key": "time", "lineage_key": "linage"}, "lineage"),
        ("tl.fates", {"name_by": "linage"}, "lineage"),
        ("tl.simulate", {"start": "cell0", "perturb": "stem1"}, "stem_1"),
        ("tl.perturb", {"genes": "stem1"}, "stem_1"),
        ("tl.gene_trends", {"pseudotime_key": "truetime"}, "true_time"),
        ("tl.roughness_test", {"pseudotime_key": "truetime"}, "true_time"),
        ("tl.transition_path", {"source": "cell0", "target": "cell1", "genes": "stem1"}, "stem_1"),
        ("get.interactions", {"genes": "stem1"}, "stem_1"),
        ("get.network", {"genes": "stem1"}, "stem_1"),
        ("get.lineage_tree", {"pseudotime_key": "truetime"}, "true_time"),
        ("pl.landscape", {"color": "stem1"}, "stem_1"),
        ("pl.fates", {"fates": "A_"}, "A_"),
        ("tl.terminal_states", {"name_by": "linage"}, "lineage"),
        ("tl.chn_fit", {"time_key": "time", "growth_key": "truetime"}, "true_time"),
        ("tl.chn_fit", {"use_rep": "X_landscap"}, "X_landscape"),
        ("tl.chn_fit", {"terminal_states": "linage"}, "lineage"),
        ("tl.chn_fit", {"regulators": "stem1"}, "stem_1"),
        ("get.regulation", {"genes": "stem1"}, "stem_1"),
        ("pl.pseudotime", {"color": "linage"}, "lineage"),
        *((f"pl.{plot}", {"genes": "stem1"}, "stem_1") for plot in ("weights", "network", "profiles", "trends")),
    ],
)
def test_a_misspelt_name_gets_its_closest_matches(fitted, refused, name, options, hint):
    part, function = name.split(".")
    call = getattr(getattr(hl, part), function)
    refused(lambda adata: call(adata, **options), fitted, f"Did you mean.*'{re.escape(hint)}")
