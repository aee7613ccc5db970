import anndata as ad
import numpy as np
import pytest
import scanpy as sc
from matplotlib.colors import rgb_to_hsv, to_hex, to_rgb, to_rgba_array
from scipy.spatial.distance import pdist

import hopland as hl
from hopland._io._colors import borrowed_colors, palette


def legend_colors(ax):
    legend = ax.get_legend()
    return {
        text.get_text(): to_hex(dot.get_color()) for text, dot in zip(legend.texts, legend.legend_handles, strict=True)
    }


@pytest.mark.parametrize("stored", [True, False])
def test_fates_take_the_colours_of_the_column_that_names_them(branching, stored):
    if not stored:
        del branching.uns["lineage_colors"]
    hl.tl.fates(branching, name_by="lineage", key_added="other")
    of_fates = legend_colors(hl.pl.fates(branching, kind="tree", key="other", color="other_fate", show=False))
    of_lineages = legend_colors(hl.pl.landscape(branching, color="lineage", show=False))
    assert {name: of_fates[name] for name in "ABC"} == {name: of_lineages[name] for name in "ABC"}


def test_fates_without_a_label_of_their_own_get_distinct_muted_colours(branching):
    colors = borrowed_colors(branching, "lineage", ["B", "B", None, *[None] * 27])
    assert colors[0] == "#00aa00"
    rgb = to_rgba_array([*colors, "#aa0000", "#0000aa"])[:, :3]
    assert pdist(rgb).min() > 0.08
    hue, saturation, value = rgb_to_hsv(rgb[:6]).T
    assert not np.any((saturation * value > 0.85) & (hue > 0.13) & (hue < 0.55))  # from yellow to cyan


@pytest.mark.parametrize(
    ("name", "expected"), [("gold2", "#eec900"), ("grey40", "#666666"), ("steelblue3", "#4f94cd"), ("red4", "#8b0000")]
)
def test_the_numbered_colours_of_r(branching, name, expected):
    branching.uns["lineage_colors"][0] = name
    np.testing.assert_allclose(to_rgb(palette(branching, "lineage")["A"]), to_rgb(expected), atol=0.04)
    hl.pl.landscape(branching, color="lineage", return_fig=True).canvas.draw()


@pytest.mark.filterwarnings("ignore")
def test_stored_colours_after_a_lazy_read(branching, tmp_path):
    pytest.importorskip("xarray")
    branching.write_zarr(tmp_path / "saved.zarr")
    lazy = ad.experimental.read_lazy(tmp_path / "saved.zarr")
    expected = dict(zip("ABC", branching.uns["lineage_colors"], strict=True))
    for ax in hl.pl.landscape(lazy, color=["lineage", "hopland_fate"], attractors=True, show=False):
        assert expected.items() <= legend_colors(ax).items()
    for plot in hl.pl.terminal_states, hl.pl.fates, hl.pl.fit, hl.pl.drivers, hl.pl.perturb, hl.pl.network:
        plot(lazy, return_fig=True).canvas.draw()
    hl.pl.fates(lazy, kind="tree", return_fig=True).canvas.draw()
    hl.pl.perturb(lazy, "A_1", return_fig=True).canvas.draw()


def test_palettes_are_found_under_the_second_preset_of_scanpy(branching):
    pytest.importorskip("hv_anndata")
    branching.obs["group"] = [f"g{i % 15}" for i in range(branching.n_obs)]
    expected = palette(branching, "group")
    with sc.settings.override(preset=sc.Preset.ScanpyV2Preview):
        assert legend_colors(hl.pl.landscape(branching, color="group", show=False)) == expected
