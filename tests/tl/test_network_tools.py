import array_api_strict
import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import hopland as hl
from hopland._io import read_fit


@pytest.fixture(scope="module")
def _fitted():
    adata = hl.datasets.simulated(600, 60)
    hl.tl.chn_fit(adata, "time")
    hl.tl.fates(adata, name_by="lineage")
    return adata


@pytest.fixture
def fitted(_fitted):
    return _fitted.copy()


def test_fit_is_a_valid_hopfield_network(fitted):
    weights = fitted.varp["chn_weights"]
    assert (weights != weights.T).nnz == 0
    assert (fitted.var[["chn_gain", "chn_decay", "chn_sd", "chn_noise"]] > 0).all(axis=None)
    assert spearmanr(fitted.obs["chn_energy"], fitted.obs["true_time"])[0] < -0.9


def test_fit_records_its_loss_and_beats_standing_still(fitted):
    loss, stages = fitted.uns["chn"]["loss"], fitted.uns["chn"]["stages"]
    assert loss[-10:].mean() < 0.6 * loss[:10].mean()
    assert np.nansum(stages["error"]) < 0.5 * np.nansum(stages["error_standing_still"])


def test_fit_follows_the_spacing_of_the_times():
    adata = hl.datasets.simulated(600, 60)
    adata = adata[adata.obs["time"].isin([0, 1, 2, 3])].copy()
    speeds = []
    for times in ([0, 1, 2, 3], [0, 1, 2, 8]):
        adata.obs["clock"] = np.take(times, adata.obs["time"].astype(int))
        hl.tl.chn_fit(adata, "clock")
        paths = hl.tl.simulate(adata, {"time": 2}, duration=1, n_steps=1, noise=False).to_df()
        speeds.append(np.linalg.norm(paths.iloc[len(paths) // 2 :].mean() - paths.iloc[: len(paths) // 2].mean()))
    assert speeds[1] < 0.6 * speeds[0]


@pytest.mark.parametrize("time_key", ["time", None])
def test_fit_does_not_depend_on_units(time_key):
    adata = hl.datasets.simulated(300, 30)
    other = adata.copy()
    other.X, other.obs["time"] = 8 * adata.X, 24 * adata.obs["time"]
    for each in (adata, other):
        hl.tl.chn_fit(each, time_key)
    np.testing.assert_allclose(other.varp["chn_weights"].toarray(), adata.varp["chn_weights"].toarray(), atol=0.01)
    np.testing.assert_allclose(other.var["chn_decay"] * (24 if time_key else 1), adata.var["chn_decay"], rtol=0.01)


def test_without_times_the_energy_falls_from_the_root_and_the_fates_are_found():
    adata = hl.datasets.simulated()
    hl.tl.chn_fit(adata, root=adata.obs["true_time"].idxmin())
    hl.tl.fates(adata, name_by="lineage", n_runs=2)
    assert spearmanr(adata.obs["chn_energy"], adata.obs["true_time"])[0] < -0.8
    assert sorted(adata.obsm["hopland_fates"]) == ["A", "B", "C"]


def test_a_prior_limits_or_favours_edges(fitted):
    pairs = [(f"{name}_{i}", f"{name}_{i + 1}") for name in ("A", "B", "C", "stem", "late") for i in range(1, 6)]
    rows, columns = (fitted.var_names.get_indexer(pd.Index(names)) for names in zip(*pairs, strict=True))
    shares = []
    for strength in (0, 0.75, 1):
        hl.tl.chn_fit(fitted, "time", prior=[*pairs, ("A_1", "absent")], prior_strength=strength)
        weights = np.abs(fitted.varp["chn_weights"].toarray())
        shares.append(weights[rows, columns].sum() / np.triu(weights, 1).sum())
    assert 2 * shares[0] < shares[1] < shares[2] == pytest.approx(1)
    with pytest.raises(ValueError, match="No edge of `prior`"):
        hl.tl.chn_fit(fitted, "time", prior=[("a_1", "a_2")])


def test_edges_within_a_program_are_stable_and_those_of_noise_are_not(fitted):
    hl.tl.edge_stability(fitted, n_resamples=4)
    stability, program = fitted.varp["chn_stability"].toarray(), fitted.var["program"].to_numpy()
    between = ~np.eye(fitted.n_vars, dtype=bool)
    assert stability[np.outer(program == "A", program == "A") & between].mean() > 0.7
    assert stability[np.outer(program == "noise", program != "noise")].mean() < 0.2


def test_simulation_starts_at_the_cells_and_falls_without_noise(fitted):
    paths = hl.tl.simulate(fitted, ["cell3", "cell1"], duration=4, noise=False)
    np.testing.assert_array_equal(paths.X[:2], fitted[["cell3", "cell1"]].X.toarray())
    energy = paths.obs.pivot(index="time", columns="start", values="chn_energy")
    assert energy.index.max() == 4
    assert energy.diff().max(axis=None) <= 1e-6


def test_simulation_holds_perturbed_genes(fitted):
    paths = hl.tl.simulate(fitted, "cell0", perturb={"A_1": "knockout", "B_1": 2.5}, n_runs=3).to_df()
    assert (paths["A_1"] == 0).all()
    assert (paths["B_1"] == 2.5).all()
    assert paths["C_1"].tail(3).nunique() == 3


def test_velocity_is_the_first_step_of_a_simulation(fitted):
    fitted.var["modelled"] = np.arange(fitted.n_vars) % 3 > 0
    hl.tl.chn_fit(fitted, "time", mask_var="modelled")
    shuffled = fitted[:, ::-1].copy()
    hl.tl.velocity(shuffled)
    paths = hl.tl.simulate(fitted, "cell0", duration=0.01, n_steps=1, noise=False)
    velocity = shuffled.to_df("chn_velocity").loc["cell0"]
    np.testing.assert_allclose(velocity[paths.var_names], (paths.X[1] - paths.X[0]) / 0.01, atol=1e-3)
    assert not velocity.drop(paths.var_names).any()


def test_a_gene_outside_the_model_says_how_to_include_it(fitted):
    hl.tl.chn_fit(fitted, "time", mask_var=fitted.var["program"] != "noise")
    with pytest.raises(ValueError, match=r"select_genes\(adata, include=\['noise_1'\]\)"):
        hl.tl.simulate(fitted, "cell0", perturb="noise_1")


def test_another_array_library_gives_the_same_results():
    results = []
    for device in ("cpu", array_api_strict):
        adata = hl.datasets.simulated(120, 16)
        hl.tl.chn_fit(adata, "time", prior=[("A_1", "A_2")], prior_strength=0.3, device=device)
        hl.tl.fates(adata, terminal_states="lineage", n_runs=2, device=device)
        shifts = hl.tl.perturb(adata, ["A_1", "B_1"], device=device).sort_index()
        results.append([adata.obs["chn_energy"], hl.tl.simulate(adata, "cell0", device=device).X, shifts])
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=0.05)


@pytest.mark.parametrize("tool", [hl.tl.landscape, hl.tl.pseudotime, hl.tl.fates, hl.tl.velocity, hl.tl.gene_trends])
def test_key_added_cannot_take_the_place_of_the_fit(fitted, tool):
    with pytest.raises(ValueError, match=r"hl\.tl\.chn_fit"):
        tool(fitted, key_added="chn")
    assert read_fit(fitted).method == "hopland"
