import anndata as ad
import numpy as np
import pytest
from scipy.stats import entropy

import hopland as hl
from hopland._io import read_fit


def with_fates(adata, **options):
    hl.tl.chn_fit(adata, "time", **options)
    hl.tl.fates(adata, name_by="lineage")
    return adata


@pytest.fixture(scope="module")
def _fitted():
    adata = hl.datasets.simulated(600, 60)
    adata.uns["lineage_colors"] = ["#110000", "#002200", "#000033"]
    return with_fates(adata)


@pytest.fixture
def fitted(_fitted):
    return _fitted.copy()


def test_fates_are_stable_states_and_match_the_lineages(fitted):
    probabilities, committed = fitted.obsm["hopland_fates"], fitted.obs.dropna(subset="lineage")
    assert np.abs(read_fit(fitted).network.velocity(fitted.uns["hopland_fates"]["states"])).max() < 0.05
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (committed["hopland_fate"].astype(str) == committed["lineage"].astype(str)).mean() > 0.95
    np.testing.assert_allclose(probabilities[fitted.obs["time"] == 0].mean(), 1 / 3, atol=0.1)


def test_undecided_cells_have_entropy_and_an_sd_and_committed_ones_do_not(fitted):
    np.testing.assert_allclose(
        fitted.obs["hopland_fate_entropy"], entropy(fitted.obsm["hopland_fates"], base=2, axis=1), atol=1e-9
    )
    sd = fitted.obsm["hopland_fates_sd"].mean(axis=1).groupby(fitted.obs["time"]).median()
    assert sd[5] < 0.005 < 0.02 < sd[0] < 0.3


def test_the_network_sends_cells_where_the_chain_does(fitted):
    stored, simulated = (fitted.uns["hopland_fates"][name] for name in ("stored", "simulated"))
    assert np.abs(simulated - stored).mean() < 0.7 * np.abs(stored.mean(axis=0) - stored).mean()


def test_fates_take_the_colours_of_their_labels(fitted):
    colors = dict(zip(fitted.obs["hopland_fate"].cat.categories, fitted.uns["hopland_fate_colors"], strict=True))
    assert colors == {"A": "#110000", "B": "#002200", "C": "#000033"}


def test_a_fate_is_never_named_after_cells_that_it_does_not_hold(fitted):
    fitted.obs["partly"] = fitted.obs["lineage"].cat.remove_categories(["B", "C"])
    hl.tl.terminal_states(fitted)
    hl.tl.fates(fitted, name_by="partly")
    assert sorted(name[:2] for name in fitted.obsm["hopland_fates"]) == ["A", "B_", "C_"]


def test_given_terminal_states_replace_the_found_ones(fitted):
    hl.tl.fates(fitted, terminal_states={"A": {"lineage": "A"}, "B/C": {"lineage": ["B", "C"]}}, n_runs=2)
    committed = fitted.obs.dropna(subset="lineage")
    assert list(fitted.obsm["hopland_fates"]) == ["A", "B∕C"]
    assert ((committed["hopland_fate"] == "A") == (committed["lineage"] == "A")).mean() > 0.95


def test_odds_of_cells_that_have_not_chosen_beat_the_overall_shares(switch):
    adata = switch()
    hl.tl.chn_fit(adata, "time")
    hl.tl.fates(adata, name_by="fate")
    undecided = adata[adata.obs["fate"].isna() & (adata.obs["time"] > 0)]
    leaning = undecided.to_df().filter(regex="^a").mean(axis=1) - undecided.to_df().filter(regex="^b").mean(axis=1)
    assert undecided.obsm["hopland_fates"]["A"].corr(leaning) > 0.7


def test_a_lineage_that_ends_early_keeps_its_share(course):
    sim = course(1500)
    lineage, programs = sim.lineages({"A": 1 / 3, "B": 1 / 3, "D": 1 / 3})
    programs |= {"D": sim.during(1.5) * (lineage == "D"), "late": programs["late"] * (lineage != "D")}
    adata = sim.cells(programs, lineage=np.where(sim.age > 2.6, lineage, None))
    adata = with_fates(adata[(lineage != "D") | (sim.day <= 3)].copy())
    odds = adata.obsm["hopland_fates"]["D"]
    assert odds[adata.obs["lineage"] == "D"].mean() > 0.9
    assert odds[adata.obs["time"] == 0].mean() == pytest.approx(1 / 3, abs=0.12)


def test_growth_rates_keep_a_fast_lineage_from_claiming_the_founders(course):
    sim = course(6000)
    lineage, programs = sim.lineages({"fast": 0.5, "slow": 0.5})
    rate = 0.7 * (lineage == "fast") * (sim.age > 2.5)
    offspring = np.exp(rate * (sim.age - 2.5))
    adata = sim.cells(programs, lineage=lineage, rate=rate)[sim.rng.random(6000) < offspring / np.exp(2)].copy()

    def founders_odds(**options):
        return with_fates(adata, **options).obsm["hopland_fates"].loc[adata.obs["time"] == 0, "fast"].mean()

    assert abs(founders_odds(growth_key="rate") - 0.5) < 0.6 * (founders_odds() - 0.5)


def test_growth_rates_in_the_wrong_unit_are_refused(fitted):
    fitted.obs["time"] *= 24
    hl.pp.growth_rates(fitted, ["stem_1", "stem_2"])
    with pytest.raises(ValueError, match="per unit of the time labels"):
        hl.tl.chn_fit(fitted, "time", growth_key="hopland_growth")


def test_growth_rises_with_proliferation_and_falls_with_death(fitted):
    hl.pp.growth_rates(fitted, ["A_1", "A_2", "absent"], ["B_1", "B_2"])
    rates = fitted.obs.groupby("lineage", observed=True)["hopland_growth"].median()
    assert -1.4 <= rates["B"] < rates["C"] < rates["A"] <= 1.4
    hourly = hl.pp.growth_rates(fitted, ["A_1", "A_2"], ["B_1", "B_2"], unit="h", copy=True).obs["hopland_growth"]
    np.testing.assert_allclose(24 * hourly, fitted.obs["hopland_growth"])


def test_the_tree_has_the_true_order_with_intervals(fitted):
    hl.tl.pseudotime(fitted)
    first, second = sorted(hl.get.lineage_tree(fitted).vs.select(kind="branch"), key=lambda each: each["pseudotime"])
    assert set(second["name"].split(" | ")) == {"B", "C"}
    assert first["pseudotime"] < second["lower"] < second["upper"] < second["lower"] + 2
    assert first["lower"] < first["pseudotime"] < first["upper"] < second["upper"]


def test_guo_has_three_fates_and_undecided_eight_cell_embryos(shared_data):
    adata = with_fates(ad.read_h5ad(shared_data / "guo2010_lineages.h5ad"))
    probabilities = adata.obsm["hopland_fates"]
    assert sorted(probabilities) == ["EPI", "PE", "TE"]
    assert probabilities[adata.obs["time"] == 3].max(axis=1).mean() < 0.75
    assert probabilities[adata.obs["time"] == 6].max(axis=1).mean() > 0.9
