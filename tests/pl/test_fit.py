import numpy as np
import pytest
from matplotlib.colors import to_hex

import hopland as hl


def test_simulated_fates_are_drawn_against_the_stored_ones(branching):
    record = branching.uns["hopland_fates"]
    record["stored"] = np.array([[1, 0, 0], [1, 0, 0], [0.5, 0.5, 0], [0, 0, 1]])
    record["simulated"] = np.array([[1, 0, 0], [0.5, 0.5, 0], [0.25, 0.5, 0], [0, 1, 0]])
    record["has_valley"] = np.array([True, True, False])
    ax = hl.pl.fit(branching, "fates", show=False)
    np.testing.assert_allclose(ax.collections[0].get_offsets(), [[0, 0], [0.5, 0.25], [1, 0.75]])
    np.testing.assert_allclose(ax.collections[2].get_offsets(), [[0, 0], [1, 0]])
    assert ax.get_title() == "overlap 56%"  # the mean of 1, 0.5, 0.75 and 0
    first, second, third = record["names"]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [first, second, f"{third} (no valley)"]
    colors = dict(zip("ABC", branching.uns["lineage_colors"], strict=True))
    assert [to_hex(dots.get_facecolor()[0]) for dots in ax.collections] == [colors[name] for name in record["names"]]


def test_the_panel_of_the_fates_comes_with_them(branching):
    assert len(hl.pl.fit(branching, show=False)) == 4
    del branching.uns["hopland_fates"]
    assert len(hl.pl.fit(branching, show=False)) == 3
    with pytest.raises(ValueError, match="must be one of"):
        hl.pl.fit(branching, "fates")


def test_the_legend_of_the_fates_covers_no_data(branching):
    ax = hl.pl.fit(branching, "fates", show=False)
    ax.figure.canvas.draw()
    assert ax.bbox.x1 <= ax.get_legend().get_window_extent().x0
    assert ax.get_legend().get_window_extent().x1 <= ax.figure.bbox.x1
