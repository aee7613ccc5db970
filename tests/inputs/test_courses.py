"""Time courses that do not run from one start in the order of their labels."""

import numpy as np
import pytest

import hopland as hl

KEY = "hopland_pseudotime"


def ordered(adata):
    hl.tl.chn_fit(adata, "time")
    hl.tl.pseudotime(adata)
    return adata.obs


@pytest.mark.parametrize("n_origins", [1, 2, 3])
def test_each_starting_population_gets_a_root(course, n_origins):
    sim = course(1200)
    origin = sim.rng.integers(n_origins, size=1200)
    adata = sim.cells(
        sim.trunk() | {f"O{i}": sim.during(stop=2.8) * (origin == i) for i in range(n_origins)}, origin=origin
    )
    obs = ordered(adata)
    assert sorted(obs.loc[adata.uns[KEY]["roots"], "origin"]) == list(range(n_origins))
    assert (obs[KEY] - obs["time"]).corr(obs["age"] - obs["time"]) > 0.6
    assert len(obs["hopland_terminal"].cat.categories) == 1


def test_a_return_to_the_first_state_leaves_the_other_stages_in_place(course):
    sim = course()
    spans = {"a": (0.5, 2), "b": (1.7, 3.3), "c": (3, 4.3)}
    adata = sim.cells({"rest": 1 - sim.during(0.6, 4.2)} | {name: sim.during(*span) for name, span in spans.items()})
    with pytest.warns(UserWarning, match="By '5'.*back in their first state.*delorean"):
        obs = ordered(adata).query("0.5 < age < 4")
    assert (obs[KEY] - obs["age"]).abs().median() < 0.2
    hl.tl.delorean(adata, "time")
    assert adata.obs["delorean_pseudotime"].corr(adata.obs["age"]) > 0.97


@pytest.mark.filterwarnings("ignore:A gap without cells")
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("last", [4, 5])
def test_with_two_distant_times_the_first_runs_forward(last, seed):
    adata = hl.datasets.simulated(1800, rng=seed)
    first = ordered(adata[adata.obs["time"].isin([0, last])].copy()).query("time == 0")
    assert first[KEY].corr(first["true_time"], method="spearman") > 0.7


@pytest.mark.parametrize("tool", [hl.tl.chn_fit, hl.tl.delorean])
def test_alphabetical_codes_get_a_warning_with_the_order_that_expression_shows(adata, tool):
    adata.obs["time"] = np.array([0, 3, 4, 5, 1, 2])[adata.obs["time"].astype(int)]
    with pytest.warns(UserWarning, match="in the order '0', '3', '4', '5', '1', '2'"):
        tool(adata, "time")


def test_a_root_given_to_the_fit_carries_over(adata):
    root = adata.obs["true_time"].idxmin()
    hl.tl.chn_fit(adata, root=root)
    hl.tl.pseudotime(adata)
    assert adata.obs[KEY].idxmin() == root
