"""Differences between cells that last, and are not development."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import hopland as hl


def two_lineages(course, n_cells=1200, seed=0, **options):
    sim = course(n_cells, seed=seed)
    lineage, programs = sim.lineages({"A": 0.5, "B": 0.5})
    return sim.cells(programs, lineage=np.where(sim.age > 3.8, lineage, None), **options)


def counts_of(adata):
    return np.rint(np.expm1(adata.X)).astype(int)


def normalised(adata, counts, total=1000):
    logs = np.log1p(counts * np.reshape(total, (-1, 1)) / counts.sum(axis=1, keepdims=True))
    return ad.AnnData(logs.astype(np.float32), obs=adata.obs.copy(), var=adata.var.copy())


def assert_one_fate_a_lineage(adata, least=0.95, **options):
    hl.tl.flow(adata, "time" if "time" in adata.obs else None, **options)
    hl.tl.fates(adata)
    table = pd.crosstab(adata.obsm["hopland_fates"].idxmax(axis=1), adata.obs["lineage"])
    assert adata.obsm["hopland_fates"].shape[1] == table.shape[1] == table.idxmax().nunique()
    assert (table.max() / table.sum()).min() > least


@pytest.mark.parametrize("base", [np.e, 2, 10])
def test_shallow_plates_are_neither_a_state_nor_a_delay(course, base):
    adata = two_lineages(course, per_program=60, n_noise=1200)
    shallow = np.arange(adata.n_obs) % 2 == 0
    adata = normalised(adata, np.random.default_rng(0).binomial(counts_of(adata), np.where(shallow, 0.1, 0.4)[:, None]))
    adata.X /= np.float32(np.log(base))
    assert_one_fate_a_lineage(adata)
    hl.tl.pseudotime(adata)
    error = adata.obs["hopland_pseudotime"] - adata.obs["age"]
    assert abs(error[shallow].mean() - error[~shallow].mean()) < 0.08


@pytest.mark.parametrize("across_times", [False, True])
def test_doublets_make_no_state_and_hide_none(course, across_times):
    adata, rng = two_lineages(course, 2000), np.random.default_rng(0)
    time, counts = adata.obs["time"].to_numpy(), counts_of(adata)
    double = rng.random(adata.n_obs) < 0.08
    partner = [rng.choice(np.flatnonzero(across_times | (time == each))) for each in time]
    adata = normalised(adata, counts + double[:, None] * counts[partner])
    adata.obs["lineage"] = adata.obs["lineage"].mask(double)
    assert_one_fate_a_lineage(adata)


@pytest.mark.parametrize("seed", range(3))
def test_noise_has_one_fate(course, seed):
    sim = course(1000, seed=seed)
    adata = sim.cells({"none": 0 * sim.age}, n_noise=300)
    hl.tl.flow(adata, root="cell0")
    assert hl.get.terminal_states(adata)["support"].tolist() == [pytest.approx(0, abs=0.2)]


@pytest.mark.parametrize("n_cells", [1500, 12_000])
def test_separate_types_keep_to_themselves_however_their_shares_drift(course, n_cells):
    sim = course(n_cells)
    kind = np.where(sim.rng.random(n_cells) < 0.8 - 0.13 * sim.day, "A", "B")
    adata = sim.cells(sim.trunk() | {f"{name}{i}": kind == name for name in "AB" for i in range(3)}, lineage=kind)
    assert_one_fate_a_lineage(adata, 0.99)
    assert adata.obsm["hopland_fates"].max(axis=1).mean() > 0.99


def test_a_small_sorted_sample_converts_no_cells(course):
    adata = two_lineages(course, 1800)
    sorted_day = adata.obs["time"] == 4
    few = (sorted_day & (adata.obs["lineage"] == "B")).cumsum().between(1, 15) & (adata.obs["lineage"] == "B")
    adata = adata[~sorted_day | few].copy()
    assert_one_fate_a_lineage(adata)
    assert adata.obsm["hopland_fates"][adata.obs["time"] == 0].mean().min() > 0.3


def test_a_condition_that_shifts_some_genes_shares_the_states_and_keeps_its_change_of_fate(course):
    sim = course(3000)
    mutant = sim.rng.random(3000) < 0.4
    lineage = np.where(sim.rng.random(3000) < np.where(mutant, 0.8, 0.5), "A", "B")
    programs = sim.trunk() | {name: sim.during(2.5) * (lineage == name) for name in "AB"}
    programs |= {f"shift{i}": mutant for i in range(3)}
    adata = sim.cells(programs, lineage=np.where(sim.age > 3.8, lineage, None), mutant=mutant)
    assert len(hl.get.terminal_states(hl.tl.flow(adata, "time", copy=True))) > 2
    assert_one_fate_a_lineage(adata, condition_key="mutant")
    hl.tl.fates(adata, name_by="lineage")
    late = adata.obsm["hopland_fates"]["A"][sim.day == 5].groupby(mutant[sim.day == 5]).mean()
    np.testing.assert_allclose(late, [0.5, 0.8], atol=0.07)
    query = hl.tl.project(ad.AnnData(adata.X, obs=adata.obs[["mutant"]], var=adata.var), adata, copy=True)
    np.testing.assert_allclose(query.obsm["X_hopland"], adata.obsm["X_hopland"], atol=1e-4)


@pytest.mark.parametrize("batch_key", [None, "study"])
@pytest.mark.parametrize("tool", [hl.tl.flow, hl.tl.delorean])
def test_parts_with_different_totals_are_refused(course, tool, batch_key, refused):
    adata = two_lineages(course, 600)
    adata.obs["study"] = np.where(np.arange(600) < 400, "x", "y")
    adata = normalised(adata, counts_of(adata), np.where(adata.obs["study"] == "x", 1e4, 1e3))
    refused(lambda adata: tool(adata, "time", batch_key=batch_key), adata, "from 1,000 to 10,000(.|\n)*normalize_total")
    adata.X = np.expm1(adata.X)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    assert_one_fate_a_lineage(adata, batch_key=batch_key)


@pytest.mark.parametrize("timed", [True, False])
def test_genes_that_an_outer_join_filled_with_zeros_are_left_out(course, timed):
    adata, rng = two_lineages(course, per_program=20), np.random.default_rng(0)
    lacking = rng.random((3, adata.n_vars)) < 0.15
    adata.obs["study"] = rng.integers(3, size=adata.n_obs)
    adata.X[lacking[adata.obs["study"]]] = 0
    if not timed:
        del adata.obs["time"]
    assert_one_fate_a_lineage(adata, batch_key="study", root=adata.obs["age"].idxmin())
    dropped = adata.uns["hopland_states"]["model"]["recipe"]["dropped_genes"]
    assert set(dropped) == set(adata.var_names[lacking.any(axis=0)])


@pytest.mark.parametrize("tool", [hl.tl.flow, hl.tl.delorean])
@pytest.mark.parametrize("centre", [sc.pp.scale, lambda x: x - x.mean(axis=0) + 1])
def test_times_that_were_centred_one_by_one_are_refused(course, tool, centre, refused):
    adata = two_lineages(course, 600)
    for rows in adata.obs.groupby("time").indices.values():
        adata.X[rows] = centre(adata.X[rows])
    refused(lambda adata: tool(adata, "time"), adata, "centred, scaled or batch-corrected one by one")


@pytest.mark.filterwarnings("ignore:A gap without cells", "ignore:Expression contradicts")
@pytest.mark.parametrize("apart", [1, 2, 3])
def test_a_stage_that_lies_apart_keeps_its_place(course, apart):
    sim = course()
    adata = sim.cells(sim.trunk() | {f"odd{i}": sim.day == apart for i in range(12)})
    hl.tl.flow(adata, "time")
    hl.tl.pseudotime(adata)
    np.testing.assert_allclose(adata.obs.groupby("time")["hopland_pseudotime"].median(), range(6), atol=0.01)


def test_growth_rates_follow_the_unit_of_the_labels(course):
    adata = two_lineages(course)
    odds = []
    for labels in ("{:g} days", "{:g} h"):
        adata.obs["label"] = (adata.obs["time"] * (24 if "h" in labels else 1)).map(labels.format)
        hl.pp.growth_rates(adata, [f"A_{i}" for i in range(10)])
        hl.tl.flow(adata, "label", growth_key="hopland_growth")
        odds.append(hl.tl.fates(adata, name_by="lineage", copy=True).obsm["hopland_fates"]["A"])
    np.testing.assert_allclose(*odds, atol=0.01)


def public(shared_data, name):
    adata = ad.read_h5ad(shared_data / f"{name}.h5ad")
    hl.tl.flow(adata, "time" if "time" in adata.obs else None)
    return adata


@pytest.mark.filterwarnings("ignore:A gap without cells")
def test_bargajes_stages_keep_their_order(shared_data):
    adata = public(shared_data, "bargaje2017")
    hl.tl.pseudotime(adata)
    assert adata.obs.groupby("time")["hopland_pseudotime"].median().is_monotonic_increasing


def test_yangs_hepatocytes_stay_hepatocytes(shared_data):
    assert_one_fate_a_lineage(ad.read_h5ad(shared_data / "yang2017.h5ad"), 0.8)


def test_the_eight_cell_embryo_is_not_terminal(shared_data):
    obs = public(shared_data, "goolam2016").obs
    assert obs["time"][obs["hopland_terminal"].notna()].min() >= 4


def test_dividing_ductal_cells_are_not_terminal_and_epsilon_cells_fit_no_fate(shared_data):
    adata = public(shared_data, "pancreas2019")
    with pytest.warns(UserWarning, match="not among the terminal states"):
        hl.tl.fates(adata, name_by="cell_type")
    assert sorted(adata.obsm["hopland_fates"]) == ["Alpha", "Beta"]
    without_fate = adata.obs["hopland_fate"].isna().groupby(adata.obs["cell_type"], observed=True).mean()
    assert without_fate["Epsilon"] > 0.5
    assert without_fate.drop(["Epsilon", "Delta"]).max() < 0.1
