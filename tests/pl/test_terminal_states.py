import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_hex

import hopland as hl


def test_terminal_cells_take_the_colours_of_their_lineages(branching):
    ax = hl.pl.terminal_states(branching, "map", basis="rows", show=False)
    dots, labels = ax.collections[-1], branching.obs["hopland_terminal"]
    rows = dots.get_offsets()[:, 0].astype(int)
    assert sorted(rows) == np.flatnonzero(labels.notna()).tolist()
    expected = labels.iloc[rows].map(dict(zip("ABC", branching.uns["lineage_colors"], strict=True)))
    assert list(map(to_hex, dots.get_facecolors())) == expected.tolist()
    assert {text.get_text(): labels.iloc[int(text.xy[0])] for text in ax.texts} == {name: name for name in "ABC"}


def test_each_marker_is_highest_in_its_own_state(branching):
    ax = hl.pl.terminal_states(branching, "markers", gene_symbols="symbol", show=False)
    table, rows = hl.get.terminal_states(branching), [label.get_text() for label in ax.get_yticklabels()]
    for row, (state, n_cells, support) in zip(rows, table[["n_cells", "support"]].itertuples(), strict=False):
        assert row.split() == [state, str(n_cells), "cells,", "support", f"{support:.0%}"]
    highest = table.index[ax.images[0].get_array().argmax(axis=0)]
    for gene, state in zip(ax.get_xticklabels(), highest, strict=True):
        assert state.lower() in gene.get_text().split("_")[0]


def test_edits_are_drawn_as_they_stand(branching):
    labels = branching.obs["hopland_terminal"].astype(object).replace({"B": "merged", "C": "merged"})
    branching.obs["hopland_terminal"] = labels.mask(branching.obs["time"] == 0, "added")
    on_map, markers = hl.pl.terminal_states(branching, show=False)
    assert {text.get_text() for text in on_map.texts} == {"A", "merged", "added"}
    assert ["support" in label.get_text() for label in markers.get_yticklabels()] == [True, False, True, False]


def test_without_an_embedding_the_states_are_laid_flat_and_apart():
    adata = hl.datasets.simulated(600, 60)
    hl.tl.terminal_states(adata, "time")
    dots = hl.pl.terminal_states(adata, "map", show=False).collections[-1]
    points, colors = np.asarray(dots.get_offsets()), np.array([*map(to_hex, dots.get_facecolors())])
    nearest = np.linalg.norm(points - points[:, None], axis=2).argsort()[:, 1]
    assert len(set(colors)) == 3
    assert np.mean(colors[nearest] == colors) > 0.95


def test_mistakes_are_refused_before_a_figure_is_opened(branching):
    with pytest.raises(ValueError, match="'map', 'markers'"):
        hl.pl.terminal_states(branching, "heatmap")
    with pytest.raises(ValueError, match=r"hl\.tl\.flow"):
        hl.pl.terminal_states(hl.datasets.simulated(20, 10))
    branching.obs["hopland_terminal"] = None
    with pytest.raises(ValueError, match="no labels"):
        hl.pl.terminal_states(branching)
    assert not plt.get_fignums()
