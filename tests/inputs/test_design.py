"""Times, roots and batches, through the public functions."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import hopland as hl

PSEUDOTIMES = ["hopland_pseudotime", "delorean_pseudotime"]
NAMES = ["zygote", "morula", "blastula", "gastrula", "neurula", "larva"]


def accuracy(adata, key):
    return adata.obs[key].corr(adata.obs["true_time"], method="spearman")


@pytest.mark.parametrize(
    ("label", "per_day"),
    [
        (lambda day: day.map(lambda d: f"Day{3 * d:g}"), 3),
        (lambda day: day.map(dict(enumerate(["0", "12h", "1 d", "36 h", "2d", "2,5 days"]))), 12),
        (lambda day: pd.to_timedelta(day, "D"), 1),
        (lambda day: pd.Timestamp("2023-12-29") + pd.to_timedelta(day, "D"), 1),
        (lambda day: pd.Categorical.from_codes(day.astype(int), NAMES, ordered=True), 1),
    ],
    ids=["days", "mixed units", "timedeltas", "dates", "ordered names"],
)
def test_labels_give_what_their_numbers_give(adata, fitted, analyse, label, per_day):
    adata.obs["time"] = label(adata.obs["time"])
    analyse(adata, fates=False)
    np.testing.assert_allclose(adata.obs[PSEUDOTIMES] / per_day, fitted.obs[PSEUDOTIMES], atol=0.05)
    assert len(hl.get.timing(adata)) == len(hl.get.timing(fitted))
    for plot in (hl.pl.pseudotime, hl.pl.fit):
        assert plot(adata, return_fig=True).axes


def test_names_without_an_order_are_refused(adata, fit, refused):
    adata.obs["time"] = pd.Categorical.from_codes(adata.obs["time"].astype(int), NAMES)
    refused(fit, adata, "'morula'.*ordered=True")


def test_infinite_times_are_refused(adata, fit, refused):
    adata.obs.loc["cell3", "time"] = np.inf
    refused(fit, adata, "infinite times")


def _one_cell_on_day_two(obs):
    return obs["time"].mask((obs["time"] == 2) & obs["time"].duplicated())


@pytest.mark.parametrize(
    "label",
    [
        lambda obs: obs["time"].mask(np.arange(len(obs)) % 3 == 0),
        lambda obs: obs["time"] + np.linspace(-0.5, 0.5, len(obs)),
        lambda obs: np.where(obs["time"] < 3, 1.0, 4.0),
        _one_cell_on_day_two,
    ],
    ids=["missing", "continuous", "two stages", "a stage with one cell"],
)
def test_designs_work_in_every_function(adata, analyse, functions, label):
    day, adata.obs["time"] = adata.obs["time"], label(adata.obs)
    hl.tl.gene_trends(analyse(adata))
    assert adata.obs[PSEUDOTIMES].notna().all(axis=None)
    for key in PSEUDOTIMES:  # the labels say nothing of the order within a day
        assert (adata.obs[key] - adata.obs[key].groupby(day).transform("mean")).corr(adata.obs["true_time"] - day) > 0.3
    assert adata.uns["chn"]["stages"]["n_cells"].sum() == adata.obs["time"].count()
    for function in functions.values():
        assert np.isfinite(function(adata.copy())).all(), function.name


def test_one_time_point(adata, refused):
    adata.obs["time"] = "day 3"
    refused(lambda adata: hl.tl.delorean(adata, "time"), adata, "only one time point")
    without = hl.tl.chn_fit(adata, copy=True)
    with pytest.warns(UserWarning, match="goes on without times") as caught:
        hl.tl.chn_fit(adata, "time")
    assert caught[0].filename == __file__
    np.testing.assert_array_equal(adata.obs["chn_energy"], without.obs["chn_energy"])


@pytest.mark.parametrize("tool", [hl.tl.chn_fit, hl.tl.delorean])
def test_shuffled_labels_warn(adata, tool):
    adata.obs["time"] = np.random.default_rng(0).permutation(adata.obs["time"])
    with pytest.warns(UserWarning, match="explain nothing"):
        tool(adata, "time")


def test_a_gap_leaves_every_value_finite(adata, analyse):
    adata = adata[(adata.obs["true_time"] < 0.5) | (adata.obs["true_time"] > 4.3)].copy()
    with pytest.warns(UserWarning, match="gap without cells"):
        analyse(adata)
    assert np.isfinite(adata.obs[PSEUDOTIMES].to_numpy()).all()
    assert (adata.obs["hopland_bridged"] == (adata.obs["true_time"] > 4)).all()


@pytest.mark.parametrize(
    "call",
    [
        lambda adata: hl.tl.chn_fit(adata, root="cell0"),
        lambda adata: hl.tl.pseudotime(adata, "cell0"),
        lambda adata: hl.tl.simulate(adata, "cell0"),
        lambda adata: hl.tl.perturb(adata, "A_1", start="cell0"),
        lambda adata: hl.tl.fates(adata, terminal_states={"end": "cell0"}),
    ],
)
def test_a_cell_that_is_gone_is_named(fitted, refused, call):
    refused(call, fitted[1:].copy(), "'cell0' is not in adata.obs_names")


@pytest.fixture
def batched(adata):
    """Two batches, the second shifted, and with more of the late cells."""
    rng = np.random.default_rng(0)
    second = rng.random(adata.n_obs) < 0.2 + 0.12 * adata.obs["time"]
    adata.obs["batch"] = np.where(second, "second", "first")
    adata.uns["shift"] = rng.normal(0, 1, adata.n_vars)
    adata.X = adata.X.toarray() + np.outer(second, adata.uns["shift"])
    return adata


def test_batch_offsets_go_and_time_stays(batched, analyse, same_order):
    analyse(batched, batch_key="batch")
    same_order(batched, 0.98)
    for step in ("chn", "delorean"):
        first, second = batched.uns[step]["recipe"]["batch_offsets"]
        assert np.abs(second - first - batched.uns["shift"]).mean() < 0.07
    second = (batched.obs["batch"] == "second").to_numpy()
    for values in (*batched.obsm["X_landscape"].T, batched.obs["chn_energy"], batched.obs[PSEUDOTIMES[0]]):
        within_day = pd.Series(np.asarray(values)).groupby(batched.obs["time"].to_numpy()).rank(pct=True)
        assert abs(within_day[second].mean() - within_day[~second].mean()) < 0.1


def test_batch_offsets_go_without_times_too(batched):
    batched.uns["iroot"] = int(batched.obs["true_time"].argmin())
    hl.tl.chn_fit(batched, batch_key="batch")
    hl.tl.landscape(batched)
    hl.tl.pseudotime(batched)
    assert accuracy(batched, PSEUDOTIMES[0]) > 0.85


def test_a_batch_without_times_is_placed_among_the_others(batched, analyse):
    batched.obs["time"] = batched.obs["time"].mask(batched.obs["batch"] == "second")
    analyse(batched, fates=False, batch_key="batch")
    second = batched[batched.obs["batch"] == "second"]
    for key in PSEUDOTIMES:
        assert (second.obs[key] - second.obs["true_time"]).abs().median() < 0.7  # a guess of the mean is off by 1.3


def test_a_gene_that_only_marks_a_batch_is_recorded(batched):
    batched.X[:, -1] = 0.7 + (batched.obs["batch"] == "second")
    hl.tl.chn_fit(batched, "time", batch_key="batch")
    assert list(batched.uns["chn"]["recipe"]["dropped_genes"]) == [batched.var_names[-1]]


def test_one_batch_for_each_time_is_refused(adata, fit, refused):
    adata.obs["batch"] = adata.obs["time"].astype(str)
    refused(lambda adata: fit(adata, batch_key="batch"), adata, "cannot be told apart")


def test_a_cell_without_a_batch_is_named(batched, fit, refused):
    batched.obs.loc["cell7", "batch"] = None
    refused(lambda adata: fit(adata, batch_key="batch"), batched, "no batch for 'cell7'")


def test_batches_that_share_no_time_with_the_others_are_named(batched, fit):
    batched.obs.loc[batched.obs["time"] == 0, "batch"] = "pilot"
    with pytest.warns(UserWarning, match="2 sets that share no time.*'first', 'second'; 'pilot'"):
        fit(batched, batch_key="batch")


def test_packer_has_two_batches_that_can_be_compared(shared_data):
    adata = ad.read_h5ad(shared_data / "packer2019.h5ad")
    with pytest.warns(UserWarning, match="3 sets.*'Waterston_500_minutes_batch_1', 'Waterston_500_minutes_batch_2'"):
        hl.tl.delorean(adata, "time", batch_key="batch")
    preprocessing = adata.uns["delorean"]["recipe"]
    size = dict(zip(preprocessing["batch_names"], np.abs(preprocessing["batch_offsets"]).mean(axis=1), strict=True))
    assert size["Waterston_300_minutes"] < 1e-6 < size["Waterston_500_minutes_batch_1"]
    assert adata.obs["delorean_pseudotime"].corr(adata.obs["truth"], method="spearman") > 0.7
