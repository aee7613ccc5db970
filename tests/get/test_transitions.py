import anndata as ad
import numpy as np
import pandas as pd
import pytest

import hopland as hl


@pytest.fixture(scope="module")
def _fitted(course):
    sim = course(2400)
    lineage, programs = sim.lineages({"A": 0.7, "B": 0.3})
    adata = sim.cells(programs, lineage=lineage, kind=np.where(sim.age > 3.2, lineage, "$early$"))
    adata.obs["day"] = adata.obs["time"].map("day {:g}".format)
    hl.tl.flow(adata, "day")
    return adata


@pytest.fixture
def fitted(_fitted):
    return _fitted.copy()


def test_committed_cells_keep_their_type_and_founders_split_as_the_last_sample_does(fitted):
    late = hl.get.transitions(fitted, "kind", start=4, stop=5)
    np.testing.assert_allclose(late.sum(axis=1), 1)
    assert min(late.loc["A", "A"], late.loc["B", "B"]) > 0.97
    whole = hl.get.transitions(fitted, "kind")
    assert list(whole.index) == ["$early$"]
    assert whole.loc["$early$", "A"] == pytest.approx(0.7, abs=0.05)


def test_backwards_gives_the_origins_by_bayes_rule(fitted):
    sizes = fitted.obs.query("time == 3")["kind"].value_counts()
    joint = hl.get.transitions(fitted, "kind", start=3, stop=5).mul(sizes, axis=0)
    origins = hl.get.transitions(fitted, "kind", start=5, stop=3)
    np.testing.assert_allclose(origins, (joint / joint.sum()).T.loc[origins.index, origins.columns], atol=1e-9)
    assert origins.loc["A", "B"] < 0.01


@pytest.mark.parametrize("start", ["day 3", "Day3", "72 h", 3, 3.0])
def test_times_are_read_as_people_type_them(fitted, start):
    expected = hl.get.transitions(fitted, "kind", start=3)
    pd.testing.assert_frame_equal(hl.get.transitions(fitted, "kind", start=start), expected)


def test_large_times_are_told_apart(fitted):
    expected = hl.get.transitions(fitted, "kind", stop=4)
    fitted.obs["date"] = 20240101 + fitted.obs["time"].astype(int)
    hl.tl.flow(fitted, "date")
    pd.testing.assert_frame_equal(hl.get.transitions(fitted, "kind", stop=20240105), expected, atol=0.01)
    assert hl.pl.transitions(fitted, "kind", show=False).get_xticklabels()[-1].get_text() == "20240106"


def test_cells_without_a_label_keep_their_share(fitted):
    fitted.obs["kind"] = fitted.obs["kind"].astype(object).replace({"B": None})
    founders = hl.get.transitions(fitted, "kind").loc["$early$"]
    assert founders[["A", "NA"]].tolist() == pytest.approx([0.7, 0.3], abs=0.05)


def test_a_lineage_that_the_earlier_sample_missed_comes_from_itself(fitted):
    part = fitted[(fitted.obs["time"] != 4) | (fitted.obs["lineage"] == "A")].copy()
    origins = hl.get.transitions(part, "lineage", start=5, stop=4)
    np.testing.assert_allclose(origins.sum(axis=1), 1)
    assert origins.loc["A", "A"] > 0.97


def test_a_subset_gives_its_own_answer(fitted):
    fewer = fitted[(fitted.obs["lineage"] == "B") | (np.arange(fitted.n_obs) % 7 == 0)].copy()
    assert hl.get.transitions(fewer, "kind").loc["$early$", "A"] == pytest.approx(0.25, abs=0.07)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": 7}, "`start=7` is not one of the capture times, 'day 0'"),
        ({"stop": "soon"}, "`stop='soon'` is not one"),
        ({"start": 5}, "the same time"),
        ({"start": [1, 2]}, "is not one of the capture times"),
        ({"groupby": ["kind"]}, "one column of adata.obs, not a list"),
        ({"groupby": "knid"}, "Did you mean 'kind'"),
        ({"groupby": "age"}, "2,400 groups"),
    ],
)
def test_mistakes_are_named(fitted, options, message):
    with pytest.raises(ValueError, match=message):
        hl.get.transitions(fitted, **{"groupby": "kind"} | options)


def test_ancestors_and_descendants(fitted):
    obs = fitted.obs
    related = hl.get.relatives(fitted, {"kind": "B", "time": 4})
    assert related[obs["time"] == 0].mean() == pytest.approx(0.3, abs=0.06)
    assert related[(obs["time"] == 5) & (obs["lineage"] == "B")].mean() > 0.9
    assert related[(obs["time"] >= 3) & (obs["kind"] == "A")].max() < 0.05


def test_a_snapshot_has_relatives_but_no_transitions(fitted):
    obs = fitted.obs
    hl.tl.flow(fitted, root=obs["age"].idxmin())
    related = hl.get.relatives(fitted, (obs["lineage"] == "B") & obs["age"].between(3.3, 4.3))
    assert 0.1 < related[obs["age"] < 1].mean() < 0.5
    assert related[(obs["age"] > 4.5) & (obs["lineage"] == "B")].mean() > 0.7
    assert related[obs["kind"] == "A"].mean() < 0.02
    for reader in (hl.get.transitions, hl.pl.transitions):
        with pytest.raises(ValueError, match="two or more capture times"):
            reader(fitted, "kind")


def test_a_few_early_cells_do_not_make_a_sister_lineage_a_descendant(fitted):
    obs = fitted.obs
    hl.tl.flow(fitted, root=obs["age"].idxmin())
    related = hl.get.relatives(fitted, (obs["kind"] == "B") | (obs["age"].rank() <= 30))
    assert related[obs["kind"] == "A"].mean() < 0.15


def test_cells_that_were_chosen_at_two_pseudotimes_both_have_relatives(fitted):
    obs = fitted.obs
    hl.tl.flow(fitted, root=obs["age"].idxmin())
    is_a, is_b = obs["lineage"] == "A", obs["lineage"] == "B"
    related = hl.get.relatives(fitted, (is_a & obs["age"].between(3.3, 3.8)) | (is_b & (obs["age"] > 4.6)))
    assert related[is_a & (obs["age"] > 4.5)].mean() > 0.1
    assert related[is_b & obs["age"].between(3.3, 3.8)].mean() > 0.1


def test_the_sankey_diagram_has_each_groups_share_and_no_band_between_lineages(fitted):
    ax = hl.pl.transitions(fitted, "kind", show=False)
    ax.figure.draw_without_rendering()
    shares = pd.crosstab(fitted.obs["time"], fitted.obs["kind"], normalize="index")
    np.testing.assert_allclose([[bar.get_height() for bar in bars][:3] for bars in ax.containers], shares)
    last_bands = [band for band in ax.collections if band.get_paths()[0].vertices[:, 0].min() > 4]
    assert 2 <= len(last_bands) <= 4
    assert [label.get_text() for label in ax.get_xticklabels()] == [f"day {day}" for day in range(6)]


def test_a_sample_that_missed_the_mature_cells_of_a_type_does_not_turn_them_into_another(shared_data):
    """Yang's 22 cells of E16.5 have no mature cholangiocyte."""
    adata = ad.read_h5ad(shared_data / "yang2017.h5ad")
    hl.tl.flow(adata, "time")
    assert hl.get.transitions(adata, "lineage", start=15.5, stop=16.5).loc["cholangiocyte", "cholangiocyte"] > 0.7
