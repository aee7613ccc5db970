import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.stats import spearmanr

import hopland as hl

KEY = "hopland_pseudotime"


def prepared(adata, time_key="time"):
    hl.tl.chn_fit(adata, time_key)
    hl.tl.landscape(adata)
    return adata


def order(adata, *args, **options):
    return hl.tl.pseudotime(adata, *args, copy=True, **options).obs[KEY]


def place(query, reference):
    return hl.tl.project(query, reference, copy=True).obs


def agreement(a, b):
    return spearmanr(a, b[a.index])[0]


def first(adata):
    return adata.obs["true_time"].idxmin()


def is_spanning_tree(tree):
    return tree.nnz == 2 * (tree.shape[0] - 1) and connected_components(tree)[0] == 1 and not (tree != tree.T).nnz


@pytest.fixture(scope="module")
def timed():
    adata = prepared(hl.datasets.simulated(700, 60))
    hl.tl.pseudotime(adata)
    return adata


@pytest.fixture(scope="module")
def untimed():
    adata = hl.datasets.simulated(400, 60)
    adata.uns["iroot"] = adata.obs_names.get_loc(first(adata))
    return prepared(adata, None)


def test_with_labels_it_is_in_their_units_and_finer_than_they_are(timed):
    obs = timed.obs
    np.testing.assert_allclose(obs.groupby("time")[KEY].median(), np.arange(6), atol=0.01)
    assert agreement(obs[KEY], obs["true_time"]) > 0.975
    assert agreement(obs[KEY] - obs["time"], obs["true_time"] - obs["time"]) > 0.6
    assert not obs["hopland_bridged"].any()
    assert is_spanning_tree(timed.obsp["hopland_tree"])


def test_without_labels_it_runs_from_zero_at_the_root_to_one(untimed):
    values = order(untimed)
    assert list(values.index[values == 0]) == [first(untimed)]
    assert values.max() == 1
    assert agreement(values, untimed.obs["true_time"]) > 0.96


def test_a_new_root_gives_a_new_result_also_with_labels(timed):
    tip = timed.obs.query("lineage == 'A'")["true_time"].idxmax()
    values = order(timed, tip)
    assert values.idxmin() == tip
    assert values[timed.obs["lineage"] == "A"].median() < values[timed.obs["time"] == 0].median()


def test_two_roots_are_both_at_the_start(timed, untimed):
    for adata in (timed, untimed):
        roots = [first(adata), adata.obs["true_time"].idxmax()]
        values = order(adata, roots)
        assert set(values.index[values == values.min()]) == set(roots)


def test_a_group_starts_at_its_far_end_despite_a_mislabelled_cell(untimed):
    adata = untimed.copy()
    adata.obs["kind"] = np.where(adata.obs["true_time"] < 1.5, "stem", "later")
    adata.obs.loc[adata.obs["true_time"].idxmax(), "kind"] = "stem"
    hl.tl.pseudotime(adata, {"kind": "stem"})
    (root,) = adata.uns[KEY]["roots"]
    assert adata.obs.loc[root, "true_time"] < 0.3


def test_each_listed_value_gives_a_root_and_a_long_list_gives_one(timed):
    roots = hl.tl.pseudotime(timed, {"lineage": ["A", "B"]}, copy=True).uns[KEY]["roots"]
    assert sorted(timed.obs.loc[roots, "lineage"]) == ["A", "B"]
    assert agreement(order(timed, timed.obs_names[timed.obs["time"] < 3]), timed.obs[KEY]) > 0.99


def test_iroot_follows_its_cell_through_subsetting(untimed):
    adata = hl.tl.pseudotime(untimed, copy=True)
    assert order(adata[::-1]).idxmin() == first(adata)
    with pytest.raises(ValueError, match=f"'{first(adata)}', which is no longer in adata"):
        hl.tl.pseudotime(adata[adata.obs_names != first(adata)].copy())


@pytest.mark.parametrize(
    ("uns", "options", "error", "message"),
    [
        (None, {}, ValueError, "There is no root. Pass `root=`"),
        (10_000, {}, ValueError, "not the position of one of the 400 cells"),
        (0, {"root": "cel7"}, KeyError, "Did you mean 'cell7'"),
        (0, {"root": 7}, TypeError, r"obs_names\[7\]"),
        (0, {"root": {"lineage": "D"}}, KeyError, "'D' is not in adata.obs"),
        (0, {"root": []}, ValueError, "No cell matches"),
        (0, {"root": {}}, ValueError, "`root` is empty"),
        (0, {"energy_weight": -1}, ValueError, "0 or more"),
        (0, {"method": "dpt"}, ValueError, "'hopland', 'paper'"),
    ],
)
def test_bad_options_leave_adata_as_it_was(untimed, uns, options, error, message):
    adata = untimed.copy()
    del adata.uns["iroot"]
    if uns is not None:
        adata.uns["iroot"] = uns
    with pytest.raises(error, match=message):
        hl.tl.pseudotime(adata, **options)
    assert KEY not in adata.obs
    assert KEY not in adata.uns


def test_it_names_the_step_that_is_missing(untimed):
    with pytest.raises(ValueError, match=r"hl\.tl\.flow"):
        hl.tl.pseudotime(hl.datasets.simulated(50))
    with pytest.raises(ValueError, match=r"hl\.tl\.landscape"):
        hl.tl.pseudotime(hl.tl.chn_fit(untimed, copy=True), method="paper")


@pytest.mark.parametrize("time_key", ["time", None])
def test_a_gap_is_bridged_with_a_warning_and_flags(time_key):
    adata = hl.datasets.simulated(700, 60)
    adata = prepared(adata[~adata.obs["true_time"].between(1, 4)].copy(), time_key)
    with pytest.warns(UserWarning, match="gap without cells"):
        hl.tl.pseudotime(adata, first(adata))
    late = adata.obs["true_time"] > 4
    assert (adata.obs["hopland_bridged"] == late).all()
    assert adata.obs[KEY][late].min() > adata.obs[KEY][~late].max()
    assert is_spanning_tree(adata.obsp["hopland_tree"])


def test_copies_of_a_cell_get_one_value_whatever_their_labels():
    adata = hl.datasets.simulated(400, 60)
    x = adata.X.toarray()
    x[-30:], x[10:15] = x[0], 0
    adata.X = x
    hl.tl.pseudotime(prepared(adata))
    assert adata.obs[KEY].iloc[np.r_[0, -30:0]].nunique() == 1
    assert np.isfinite(adata.obs[KEY]).all()
    assert is_spanning_tree(adata.obsp["hopland_tree"])
    assert order(adata, ["cell0", "cell399"]).idxmin() == "cell0"


def test_order_of_rows_and_genes_does_not_matter(timed):
    rng = np.random.default_rng(0)
    shuffled = timed[rng.permutation(timed.n_obs), rng.permutation(timed.n_vars)]
    pd.testing.assert_series_equal(order(shuffled)[timed.obs_names], timed.obs[KEY])
    assert agreement(order(prepared(shuffled.copy())), timed.obs[KEY]) > 0.995


def test_units_of_time_and_expression(timed):
    adata = timed.copy()
    adata.X, adata.obs["time"] = 10 * adata.X, 24 * adata.obs["time"]
    np.testing.assert_allclose(order(prepared(adata)) / 24, timed.obs[KEY], atol=0.1)


def test_missing_labels_and_subsets(timed):
    adata = timed.copy()
    adata.obs["time"] = adata.obs["time"].mask(np.arange(adata.n_obs) % 2 == 0)
    assert agreement(order(adata), timed.obs[KEY]) > 0.99
    assert agreement(order(timed[timed.obs["time"] > 1]), timed.obs[KEY]) > 0.97
    assert np.isfinite(order(timed[timed.obs["time"] == 2])).all()


@pytest.mark.parametrize(("n_cells", "n_genes"), [(5, 30), (12, 300), (200, 2)])
@pytest.mark.filterwarnings("ignore:The labels in", "ignore:A gap without")
def test_tiny_data(n_cells, n_genes):
    adata = prepared(hl.datasets.simulated(n_cells, 300)[:, :n_genes].copy())
    hl.tl.pseudotime(adata)
    assert np.isfinite(adata.obs[KEY]).all()
    assert is_spanning_tree(adata.obsp["hopland_tree"])


def test_more_cells_than_the_sample():
    adata = prepared(hl.datasets.simulated(16_000, 40))
    hl.tl.pseudotime(adata)
    assert agreement(adata.obs[KEY] - adata.obs["time"], adata.obs["true_time"] - adata.obs["time"]) > 0.5
    assert is_spanning_tree(adata.obsp["hopland_tree"])
    pd.testing.assert_series_equal(order(adata, rng=1), adata.obs[KEY])


def test_energy_can_be_left_out_and_kept_beside(timed):
    adata = hl.tl.pseudotime(timed, energy_weight=0, key_added="flat", copy=True)
    assert not adata.obs["flat"].equals(adata.obs[KEY])
    assert agreement(adata.obs["flat"], adata.obs[KEY]) > 0.99
    assert set(adata.obsp) == {"hopland_tree", "flat_tree"}


def test_saved_reference_gives_its_own_cells_their_own_values(timed, tmp_path):
    timed.copy().write_h5ad(tmp_path / "reference.h5ad")
    reference = ad.read_h5ad(tmp_path / "reference.h5ad")
    for rows in (slice(None), slice(None, None, -3), [5]):
        query = ad.AnnData(timed.X[rows], var=timed.var[[]])
        np.testing.assert_array_equal(place(query, reference)[KEY], timed.obs[KEY].to_numpy()[rows])


def test_the_delay_of_a_half_speed_mutant_can_be_read(timed):
    mutant = hl.datasets.simulated(600, 60, speed=0.5, rng=1)
    medians = place(mutant, timed).groupby("time")[KEY].median()
    np.testing.assert_allclose(medians, np.arange(6) / 2, atol=0.25)


def test_outliers_are_cells_unlike_the_reference(timed):
    query = hl.datasets.simulated(2000, 60, rng=1)
    assert hl.tl.project(query, timed, copy=True).obs["hopland_outlier"].mean() < 0.015
    query.X = query.X[:, np.random.default_rng(0).permutation(query.n_vars)]
    assert hl.tl.project(query, timed, copy=True).obs["hopland_outlier"].mean() > 0.9


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_query_that_is_not_finite_is_named(timed, value):
    query = ad.AnnData(timed.X.toarray(), timed.obs[[]], timed.var[[]])
    query.X[3, 0] = value
    with pytest.raises(ValueError, match="'stem_1' in cell 'cell3'"):
        place(query, timed)


def test_published_method_is_path_length_on_its_tree(untimed):
    pytest.importorskip("potpourri3d")
    adata = hl.tl.pseudotime(untimed[:150], {"time": 0}, method="paper", copy=True)
    tree, (root,) = adata.obsp["hopland_tree"], adata.uns[KEY]["roots"]
    length = sp.csgraph.dijkstra(tree, indices=adata.obs_names.get_loc(root))
    assert is_spanning_tree(tree)
    np.testing.assert_allclose(adata.obs[KEY], length / length.max())
    np.testing.assert_allclose(place(adata, adata)[KEY], adata.obs[KEY])


def test_published_method_refuses_many_cells():
    with pytest.raises(ValueError, match="up to 5,000 cells"):
        hl.tl.pseudotime(ad.AnnData(sp.csr_matrix((5001, 3))), method="paper")


@pytest.mark.filterwarnings("ignore:A gap without")
def test_guo_embryos_are_ordered_from_the_root_alone(shared_data):
    adata = prepared(ad.read_h5ad(shared_data / "guo2010.h5ad"), None)
    assert order(adata).corr(adata.obs["truth"]) > 0.94
