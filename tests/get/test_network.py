import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import hopland as hl

GENES = ["stem_1", "early_1", "A_1", "B_1"]
WEIGHTS = np.array([[9, 2, -5, 0], [2, 1, 0.5, 0], [-5, 0.5, -3, 4], [0, 0, 4, 0]])


@pytest.fixture(scope="module")
def fitted():
    adata = hl.datasets.simulated(200, 20)
    hl.tl.chn_fit(adata, "time", mask_var=adata.var_names.isin(GENES))
    return adata


@pytest.fixture
def known(fitted):
    """A fit with weights and stabilities that can be ranked by eye, and its genes in another order."""
    adata = fitted[:, ::-1].copy()
    for key, values in {"chn_weights": WEIGHTS, "chn_stability": np.abs(WEIGHTS) / 10}.items():
        full = pd.DataFrame(values, GENES, GENES).reindex(index=adata.var_names, columns=adata.var_names)
        adata.varp[key] = sp.csr_matrix(full.fillna(0).to_numpy())
    adata.varp["chn_regulation"] = sp.csr_matrix(np.tril(adata.varp["chn_weights"].toarray(), -1))
    return adata


def pairs(table):
    return ["+".join(sorted(pair)) for pair in zip(table["gene_1"], table["gene_2"], strict=True)]


def test_pairs_are_ranked_by_absolute_weight_and_listed_once(known):
    table = hl.get.interactions(known)
    assert pairs(table) == ["A_1+stem_1", "A_1+B_1", "early_1+stem_1", "A_1+early_1"]
    assert table["weight"].to_dict() == {1: -5, 2: 4, 3: 2, 4: 0.5}
    assert table["stability"].tolist() == [0.5, 0.4, 0.2, 0.05]


def test_pairs_can_be_narrowed_or_take_in_self_loops(known):
    assert pairs(hl.get.interactions(known, "early_1", n_edges=1)) == ["early_1+stem_1"]
    assert pairs(hl.get.interactions(known, n_edges=2, self_loops=True)) == ["stem_1+stem_1", "A_1+stem_1"]
    assert "stability" not in hl.get.interactions(known, stability=False)


def test_regulators_add_up_the_sizes_of_their_edges(known):
    table = hl.get.regulators(known)
    assert list(table["strength"].items()) == [("stem_1", 7), ("A_1", 4), ("early_1", 0.5), ("B_1", 0)]
    assert table.loc["stem_1"].tolist() == [1, 7, 2, 5, 9, "A_1"]
    assert hl.get.regulation(known, "B_1").iloc[:, :3].to_numpy().tolist() == [["A_1", "B_1", 4]]


def test_the_graph_agrees_with_the_tables(known):
    graph = hl.get.network(known, directed=False)
    assert not graph.is_directed()
    assert graph.es[graph.get_eid("stem_1", "A_1")].attributes() == {"weight": -5, "stability": 0.5, "magnitude": 5}
    assert graph.strength(weights="magnitude") == graph.vs["strength"]
    graph = hl.get.network(known)
    assert graph.strength(mode="out", weights="magnitude") == graph.vs["strength"]
    assert graph.vs["strength"] == hl.get.regulators(known)["strength"][graph.vs["name"]].tolist()


def test_stability_is_only_read(fitted):
    assert hl.get.interactions(fitted)["stability"].isna().all()
    stored = hl.tl.edge_stability(fitted, n_resamples=2, copy=True)
    assert hl.get.interactions(stored, self_loops=True)["stability"].max() == 1


@pytest.mark.parametrize("view", [hl.get.interactions, hl.get.network, hl.pl.network, hl.pl.weights])
def test_bad_genes_get_the_remedy(fitted, view):
    with pytest.raises(KeyError, match="Did you mean 'stem_1'"):
        view(fitted, "Stem1")
    with pytest.raises(KeyError, match=r"select_genes\(adata, include=\['noise_1'\]\)"):
        view(fitted, ["A_1", "noise_1"])
    with pytest.raises(ValueError, match="chn_fit"):
        view(hl.datasets.simulated(20, 10))


@pytest.mark.parametrize("n_edges", [0, -1, 2.5])
def test_a_bad_count_is_refused(fitted, n_edges):
    with pytest.raises(ValueError, match="`n_edges` must be a whole number"):
        hl.get.interactions(fitted, n_edges=n_edges)
