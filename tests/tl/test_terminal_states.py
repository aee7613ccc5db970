import logging

import pandas as pd
import pytest
import scanpy as sc

import hopland as hl

KEY = "hopland_terminal"


@pytest.fixture(scope="module")
def _found():
    adata = hl.datasets.simulated()
    hl.tl.terminal_states(adata, "time", name_by="lineage")
    return adata


@pytest.fixture
def found(_found):
    return _found.copy()


def lineages_of_states(adata):
    return sorted(pd.crosstab(adata.obs[KEY], adata.obs["lineage"]).idxmax(axis=1))


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("n_lineages", [1, 2, 8, 30])
def test_each_lineage_has_one_state(course, n_lineages, timed):
    sim = course(600 + 250 * n_lineages)
    lineage, programs = sim.lineages({f"L{i}": 1 / n_lineages for i in range(n_lineages)})
    adata = sim.cells(programs, 20, lineage=lineage)
    hl.tl.terminal_states(adata, "time" if timed else None, root=None if timed else adata.obs["age"].idxmin())
    assert lineages_of_states(adata) == sorted(set(lineage))
    assert adata.obs.groupby(KEY, observed=True)["age"].median().min() > 3.5


def test_a_lineage_of_one_percent_is_found(course):
    sim = course(12_000)
    lineage, programs = sim.lineages({"A": 0.6, "B": 0.39, "rare": 0.01})
    adata = sim.cells(programs, lineage=lineage)
    hl.tl.terminal_states(adata, "time")
    assert lineages_of_states(adata) == ["A", "B", "rare"]


def test_states_have_support_and_their_own_markers(found):
    table = hl.get.terminal_states(found)
    assert table["n_cells"].to_dict() == found.obs[KEY].value_counts().to_dict()
    assert (table["support"] > 0.8).all()
    assert all(gene.startswith(f"{name}_") for name, genes in table["markers"].items() for gene in genes)


def test_a_state_too_many_has_little_support(found):
    hl.tl.terminal_states(found, n_states=4)
    assert sorted(hl.get.terminal_states(found)["support"] > 0.5) == [False, True, True, True]


def test_neither_the_seed_nor_the_choice_of_genes_changes_the_states(found):
    first = hl.tl.terminal_states(found, copy=True).obs[KEY]
    adata = hl.datasets.simulated()
    adata.var["highly_variable"] = adata.var["hopland_genes"] = ~adata.var["program"].isin(["B", "C"])
    hl.tl.chn_fit(adata, "time", rng=7)
    pd.testing.assert_series_equal(adata.obs[KEY], first)


def test_renamed_and_merged_states_reach_the_fates(found):
    found.obs[KEY] = found.obs[KEY].map({"A": "alpha", "B": "rest", "C": "rest"}).astype("category")
    assert {gene[0] for gene in hl.get.terminal_states(found).loc["rest", "markers"]} == {"B", "C"}
    hl.tl.chn_fit(found)
    hl.tl.fates(found)
    late = found.obs.dropna(subset="lineage")
    assert ((late["hopland_fate"] == "alpha") == (late["lineage"] == "A")).mean() > 0.98
    assert set(found.obsm["hopland_fates"]) == {"alpha", "rest"}


def test_cells_of_a_dropped_state_are_reported_and_get_no_other_fate(found):
    found.obs[KEY] = found.obs[KEY].cat.remove_categories("A")
    hl.tl.chn_fit(found)
    with pytest.warns(UserWarning, match="not among the terminal states"):
        hl.tl.fates(found)
    late = found.obs.dropna(subset="lineage")
    assert (late["hopland_fate"].isna() == (late["lineage"] == "A")).mean() > 0.98
    assert found.obsm["hopland_fates"].loc[late.index[late["lineage"] == "A"]].max(axis=None) < 0.7


def test_the_fit_digs_a_valley_at_each_given_state(found):
    last = found.obs.query("time == 5")
    ends = {f"end {name}": cells.index[:8] for name, cells in last.groupby("lineage", observed=True)}
    hl.tl.chn_fit(found, terminal_states=ends)
    hl.tl.fates(found)
    assert found.uns["hopland_fates"]["has_valley"].all()
    for name, cells in ends.items():
        assert (found.obs.loc[cells, "hopland_fate"] == name).all()


def test_a_cell_cannot_be_in_two_states(found):
    with pytest.raises(ValueError, match="'cell1' are in both 'x' and 'y'"):
        hl.tl.chn_fit(found, terminal_states={"x": ["cell0", "cell1"], "y": "cell1"})


def test_an_embedding_gives_the_states_in_place_of_the_genes(course):
    sim = course()
    lineage, programs = sim.lineages({"A": 0.5, "B": 0.5})
    adata = sim.cells(programs | {"batch": sim.during(2.5) * (sim.rng.random(800) < 0.5)}, 15, lineage=lineage)
    assert len(hl.tl.terminal_states(adata, "time", copy=True).obs[KEY].cat.categories) > 2
    adata.obsm["X_scVI"] = sc.pp.pca(adata.X[:, ~adata.var_names.str.startswith("batch")], 10)
    hl.tl.terminal_states(adata, "time", use_rep="X_scVI")
    assert lineages_of_states(adata) == ["A", "B"]


def test_the_choices_are_logged_and_follow_scanpys_verbosity(found, caplog, capsys):
    with caplog.at_level(logging.INFO, "hopland"):
        hl.tl.chn_fit(found, "time")
    assert all(word in caplog.text for word in ("root: 'cell", "terminal states: ", "genes: "))
    assert "terminal states" not in "".join(capsys.readouterr())
