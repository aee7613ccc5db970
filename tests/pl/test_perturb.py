import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.container import BarContainer

import hopland as hl
from hopland.pl._perturb import _draw_shifts


def bars(ax):
    return [container for container in ax.containers if isinstance(container, BarContainer)]


def test_the_screen_stacks_the_shifts_of_the_strongest_in_their_fates_colours(branching):
    top, fates = hl.tl.perturb(branching).head(3), branching.obsm["hopland_fates"].columns
    ax = hl.pl.perturb(branching, n_top=3, show=False)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(top.index)
    drawn = np.array([each.datavalues for each in bars(ax)]).T
    np.testing.assert_allclose(drawn, top[[*("shift_" + fates), "blocked"]], atol=1e-9)
    colors = dict(zip("ABC", branching.uns["lineage_colors"], strict=True))
    assert [to_hex(each[0].get_facecolor()) for each in bars(ax)[:3]] == [colors[fate] for fate in fates]
    ends = np.array([[bar.get_x() + bar.get_width() for bar in each] for each in bars(ax)])
    np.testing.assert_allclose([ends.max(axis=0), -ends.min(axis=0)], [top["effect"]] * 2, atol=1e-9)


def test_a_knockout_shows_the_shares_and_empties_its_own_lineage(branching):
    row, fates = hl.tl.perturb(branching, "A_1").iloc[0], branching.obsm["hopland_fates"].columns
    shares, on_map = hl.pl.perturb(branching, "A_1", basis="rows", show=False)
    before, after = (each.datavalues for each in bars(shares))
    np.testing.assert_allclose(before, row["baseline_" + fates])
    np.testing.assert_allclose(after[:3] - before, row["shift_" + fates], atol=1e-9)
    dots = on_map.collections[-1]
    state = branching.obs["hopland_terminal"].iloc[dots.get_offsets()[:, 0].astype(int)]
    assert dots.get_array()[state == "A"].mean() < 0 < dots.get_array()[state.isin(["B", "C"])].mean()
    assert dots.norm(0) == 0.5


def test_a_knockout_raises_the_valley_of_its_own_lineage(branching):
    ground = hl.pl.perturb(branching, "A_1", show=False)[2]
    (left, right, bottom, top), values = ground.images[0].get_extent(), ground.images[0].get_array()

    def change(state):
        x, y = np.median(branching.obsm["X_landscape"][branching.obs["hopland_terminal"] == state], axis=0)
        return values[int(len(values) * (y - bottom) / (top - bottom)), int(len(values) * (x - left) / (right - left))]

    assert change("A") > max(change("B"), change("C"), 0)


def test_mistakes_are_refused_before_a_figure_is_opened(branching):
    with pytest.raises(KeyError, match=r"hl\.tl\.perturb\(adata, 'A_2'\)"):
        hl.pl.perturb(branching, "A_2")
    with pytest.raises(ValueError, match=r"hl\.tl\.perturb"):
        hl.pl.perturb(hl.datasets.simulated(20, 10))
    assert not plt.get_fignums()


def test_the_numbers_under_a_screen_stay_apart(branching):
    ax = hl.pl.perturb(branching, show=False)
    for limit in 0.085, 0.105:
        ax.set_xlim(-limit, limit)
        ax.figure.canvas.draw()
        boxes = [label.get_window_extent().padded(3) for label in ax.get_xticklabels()]
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_the_legend_clears_the_bars_of_many_fates():
    colors = {f"fate {i}": "red" for i in range(12)}
    row = pd.Series({f"{part}_{name}": 0.1 for part in ("baseline", "shift", "error") for name in colors})
    ax = plt.subplots(figsize=(3.6, 3.6), layout="constrained")[1]
    _draw_shifts(ax, pd.concat([row, pd.Series({"blocked": 0})]), colors)
    ax.figure.canvas.draw()
    assert ax.get_legend().get_window_extent().y0 > ax.patches[0].get_window_extent().y1 + 3
