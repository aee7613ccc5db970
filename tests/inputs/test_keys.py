"""Results under a `key_added` are read, drawn and projected as those under the default keys are."""

import numpy as np
import pandas as pd
import pytest

import hopland as hl

DEFAULT = {"map": "landscape", "order": "hopland_pseudotime", "odds": "hopland_fates", "dl": "delorean"}
DEFAULT |= {"curves": "trend", "arms": "hopland_comparison"}
OTHER = {key: key for key in DEFAULT}


def simulated(n_cells, **options):
    adata = hl.datasets.simulated(n_cells, 30, **options)
    adata.obs["culture"] = np.arange(n_cells) // 2 % 4
    adata.obs["arm"] = adata.obs["culture"] % 2
    adata.uns["lineage_colors"] = ["#aa0000", "#00aa00", "#0000aa"]
    return adata


def analysed(keys):
    adata, order, fates = simulated(300), keys["order"], keys["odds"]
    hl.tl.chn_fit(adata, "time")
    hl.tl.landscape(adata, key_added=keys["map"])
    hl.tl.pseudotime(adata, key_added=order)
    hl.tl.fates(adata, name_by="lineage", key_added=fates)
    hl.tl.delorean(adata, "time", lineage_key=fates, key_added=keys["dl"])
    hl.tl.gene_trends(adata, order, lineage_key=fates, key_added=keys["curves"])
    hl.tl.drivers(adata, order, fates_key=fates, n_resamples=2)
    hl.tl.perturb(adata, "A_1", fates_key=fates, n_resamples=2)
    options = {"sample_key": "culture", "control": 0, "pseudotime_key": order, "lineage_key": fates}
    hl.tl.compare(adata, "arm", key_added=keys["arms"], **options)
    return adata


@pytest.fixture(scope="module")
def both():
    return [(analysed(keys), keys) for keys in (DEFAULT, OTHER)]


def drawn(plot, *arguments, **options):
    """Give the pixels, without the titles of panels and axes, which name the keys."""
    figure = plot(*arguments, **options, return_fig=True)
    figure.set(dpi=25, layout_engine="none")
    for ax in figure.axes:
        ax.set(title="", xlabel="", ylabel="")
    figure.canvas.draw()
    return pd.DataFrame(np.asarray(figure.canvas.buffer_rgba()).reshape(-1, 4))


def tree(adata, keys):
    return hl.get.lineage_tree(adata, keys["order"], fates_key=keys["odds"]).get_vertex_dataframe()


def path(adata, keys):
    pytest.importorskip("skfmm")
    return hl.tl.transition_path(adata, "A", "B", key=keys["map"], fates_key=keys["odds"])


OF_ANY_CELLS = {
    "get.lineage_tree": tree,
    "tl.compare_lineages": lambda a, k: hl.tl.compare_lineages(
        a, "A", "B", lineage_key=k["odds"], pseudotime_key=k["order"]
    ),
    "tl.roughness_test": lambda a, k: pd.DataFrame(hl.tl.roughness_test(a, k["dl"] + "_pseudotime", n_permutations=9)),
    "pl.landscape": lambda a, k: drawn(hl.pl.landscape, a, key=k["map"], color=k["order"]),
    "pl.fates": lambda a, k: drawn(hl.pl.fates, a, key=k["odds"], basis=k["map"]),
    "pl.fates tree": lambda a, k: drawn(hl.pl.fates, a, kind="tree", key=k["odds"], pseudotime_key=k["order"]),
    "pl.pseudotime": lambda a, k: drawn(hl.pl.pseudotime, a, k["order"]),
    "pl.pseudotime intervals": lambda a, k: drawn(hl.pl.pseudotime, a, k["dl"] + "_pseudotime"),
}
READERS = OF_ANY_CELLS | {
    "get.timing": lambda a, k: hl.get.timing(a, key=k["dl"]),
    "get.drivers": lambda a, k: hl.get.drivers(a),
    "get.comparison": lambda a, k: hl.get.comparison(a, "fates", key=k["arms"]),
    "tl.transition_path": path,
    "pl.landscape overlays": lambda a, k: drawn(
        hl.pl.landscape, a, key=k["map"], tree=k["order"], attractors=k["odds"]
    ),
    "pl.fit": lambda a, k: drawn(hl.pl.fit, a, "fates", fates_key=k["odds"]),
    "pl.terminal_states": lambda a, k: drawn(hl.pl.terminal_states, a, "map", basis=k["map"]),
    "pl.perturb": lambda a, k: drawn(hl.pl.perturb, a, "A_1", basis=k["map"]),
    "pl.profiles": lambda a, k: drawn(hl.pl.profiles, a, "A_1", key=k["dl"]),
    "pl.trends": lambda a, k: drawn(hl.pl.trends, a, "A_1", modules=True, key=k["curves"]),
    "pl.compare": lambda a, k: drawn(hl.pl.compare, a, ["fates", "genes"], "A_1", key=k["arms"]),
}


@pytest.mark.parametrize("name", READERS)
def test_a_reader_gives_the_same_under_any_key(both, name):
    pd.testing.assert_frame_equal(*(READERS[name](*each) for each in both))


@pytest.mark.parametrize("name", OF_ANY_CELLS)
def test_a_query_is_read_under_the_keys_of_its_reference(both, name):
    queries = [(hl.tl.project(simulated(150, rng=1), reference, copy=True), keys) for reference, keys in both]
    pd.testing.assert_frame_equal(*(OF_ANY_CELLS[name](*each) for each in queries))


@pytest.mark.parametrize(
    ("reader", "option", "stored"),
    [
        (hl.pl.landscape, "key", "map"),
        (hl.pl.fates, "key", "odds"),
        (hl.pl.trends, "key", "curves"),
        (hl.pl.compare, "key", "arms"),
        (hl.get.timing, "key", "dl"),
    ],
)
def test_a_wrong_key_gets_the_right_one_named(both, reader, option, stored):
    for wrong in {}, {option: "typo"}, {option: "chn"}:
        with pytest.raises(ValueError, match=f"has results under '{stored}'"):
            reader(both[1][0], **wrong)


def test_a_missing_pseudotime_gets_the_stored_ones_named(both):
    for key in None, "dl":
        with pytest.raises(ValueError, match="one of 'order', 'dl_pseudotime' as `pseudotime_key`"):
            hl.pl.pseudotime(both[1][0], key)


@pytest.mark.parametrize("key", ["hopland_pseudotime", "delorean_pseudotime"])
def test_all_readers_default_to_the_same_pseudotime(both, key):
    adata = both[0][0].copy()
    if key != "hopland_pseudotime":
        del adata.obs["hopland_pseudotime"]
    assert hl.pl.pseudotime(adata, show=False).get_ylabel() == key
    assert hl.pl.profiles(adata, "A_1", show=False).get_xlabel() == key
    assert hl.tl.gene_trends(adata, copy=True).uns["trend"]["pseudotime_key"] == key
    assert hl.tl.roughness_test(adata, n_permutations=9) == hl.tl.roughness_test(adata, key, n_permutations=9)
    assert hl.get.lineage_tree(adata).vs["pseudotime"] == hl.get.lineage_tree(adata, key).vs["pseudotime"]
    dots = hl.pl.fates(adata, kind="tree", show=False).collections[0].get_offsets()
    np.testing.assert_allclose(np.sort(dots[:, 0]), np.sort(adata.obs[key]))


def test_a_pseudotime_without_times_is_drawn_against_those_of_another_fit():
    adata = simulated(200)
    hl.tl.chn_fit(adata, root={"time": 0})
    hl.tl.pseudotime(adata, {"time": 0})
    with pytest.raises(ValueError, match="No fit has capture times"):
        hl.pl.pseudotime(adata)
    hl.tl.delorean(adata, "time")
    ax = hl.pl.pseudotime(adata, show=False)
    x, y = ax.collections[0].get_offsets().T
    np.testing.assert_allclose(np.sort(y), np.sort(adata.obs["hopland_pseudotime"]))
    np.testing.assert_allclose(np.sort(x.round()), np.sort(adata.obs["time"]))
    assert not ax.lines  # The two have different units, so there is no diagonal.
    assert hl.pl.profiles(adata, "A_1", show=False).get_xlabel() == "delorean_pseudotime"
