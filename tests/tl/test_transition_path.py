import numpy as np
import pytest

import hopland as hl

pytest.importorskip("skfmm")


@pytest.fixture(scope="module")
def adata():
    adata = hl.datasets.simulated(600, 60)
    hl.tl.chn_fit(adata, "time")
    hl.tl.landscape(adata)
    hl.tl.fates(adata)
    return adata


def test_path_joins_two_cells_and_reports_its_barrier(adata):
    path = hl.tl.transition_path(adata, "cell1", "cell2")
    np.testing.assert_allclose(path[["x", "y"]].iloc[[0, -1]], adata.obsm["X_landscape"][[1, 2]])
    np.testing.assert_allclose(path["energy"].iloc[[0, -1]], adata.obs["landscape_height"].iloc[[1, 2]], rtol=1e-4)
    assert path["cell"].iloc[[0, -1]].tolist() == ["cell1", "cell2"]
    assert path["distance"].is_monotonic_increasing
    assert path.attrs["barrier"] == path["energy"].max() - path["energy"].iloc[0]


def test_going_back_in_time_costs_more_than_going_forward(adata):
    early, late = {"time": 0}, {"lineage": "A"}
    forward, back = hl.tl.transition_path(adata, early, late), hl.tl.transition_path(adata, late, early)
    assert forward.attrs["barrier"] < 0.2 * back.attrs["barrier"]


def test_genes_switch_along_the_path(adata):
    path = hl.tl.transition_path(adata, {"lineage": "A"}, {"lineage": "B"}, genes=["A_1", "B_1"])
    change = path[["A_1", "B_1"]].iloc[-1] - path[["A_1", "B_1"]].iloc[0]
    assert change["A_1"] < -0.5 < 0.5 < change["B_1"]


def test_fate_names_stand_for_their_valleys(adata):
    source, target = adata.obsm["hopland_fates"].columns[:2]
    path = hl.tl.transition_path(adata, source, target)
    assert adata.obs.loc[path["cell"].iloc[[0, -1]], "hopland_fate"].tolist() == [source, target]


def test_other_keys(adata):
    other = hl.tl.landscape(adata, key_added="map", copy=True)
    hl.tl.fates(other, terminal_states={"a": {"lineage": "A"}, "rest": {"lineage": ["B", "C"]}}, key_added="two")
    path = hl.tl.transition_path(other, "a", "rest", key="map", fates_key="two")
    assert other.obs.loc[path["cell"].iloc[[0, -1]], "two_fate"].tolist() == ["a", "rest"]


def test_bad_input_is_refused(adata):
    with pytest.raises(ValueError, match=r"hl\.tl\.landscape"):
        hl.tl.transition_path(hl.datasets.simulated(50), "cell1", "cell2")
    with pytest.raises(KeyError, match="Did you mean 'cell1'"):
        hl.tl.transition_path(adata, "Cell1", "cell2")
    with pytest.raises(KeyError, match="modelled genes"):
        hl.tl.transition_path(adata, "cell1", "cell2", genes="A1")
    with pytest.raises(ValueError, match="same place"):
        hl.tl.transition_path(adata, "cell1", ["cell1"])
