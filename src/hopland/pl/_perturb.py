"""A screen of perturbations, or what one of them does."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .. import _io
from .._io._colors import fate_colors
from .._io._landscape import read_landscape
from .._io._perturbations import direct_effects, stored_perturbation
from .._numerics import kernel_weights, squared_distances, thinned
from ._common import (
    INK,
    Coloring,
    Drawn,
    color_bar,
    finish,
    legend,
    panels,
    panels_in_a_row,
    plain,
    scatter,
    shortened,
    tidy,
)
from ._map import Map

_BLOCKED = "0.25"


def perturb(
    adata: AnnData,
    perturbation: str | None = None,
    *,
    n_top: int = 20,
    basis: str | None = None,
    size: float | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Drawn:
    """Draw the latest screen as ranked bars, or show what one of its perturbations does.

    In the bars, fates that lose cells stack to the left and those that gain to the right, with the share that is
    blocked. A name is faint if its stability is under a half.

    For one perturbation, the map shows where cells end more often (red) and less (blue). If the map is a
    landscape, a last panel shows where the ground rises (red) and sinks (blue).

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.perturb`.
    perturbation
        A row of the table that it last returned.
    n_top
        How many of the strongest perturbations the screen shows.
    basis
        An embedding in `obsm`. The default is the landscape, else a UMAP, else the cells' states laid flat.
    size
        Area of a cell's dot, in points squared.
    ax
        Axes to draw the screen on, or the map of one perturbation.
    show
        Show the figure. The default follows `scanpy.settings.autoshow`.
    return_fig
        Return the figure.

    Returns
    -------
    The figure with `return_fig=True`; the axes, or a list of them, with `show=False`; else `None`.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.chn_fit(adata, "time", regulators=["A_1", "B_1", "C_1"])
    >>> hl.tl.landscape(adata)
    >>> hl.tl.fates(adata, name_by="lineage")
    >>> screen = hl.tl.perturb(adata)
    >>> ax = hl.pl.perturb(adata, show=False)
    >>> shifts, cells, ground = hl.pl.perturb(adata, "A_1", show=False)
    """
    _io.check_at_least(1, n_top=n_top)
    record = _io.require(adata, _io.PERTURBATIONS)
    table = pd.DataFrame(record["table"], pd.Index(record["perturbations"]), pd.Index(record["columns"]))
    colors = fate_colors(adata, record["fates_key"], _io.require(adata, record["fates_key"])["names"])
    if perturbation is None:
        top = table.dropna().nlargest(n_top, "effect")
        axes = panels(1, ax=ax, size=(6.0, max(1.2 + 0.22 * len(top), 1.0 + 0.22 * min(len(colors), 18))))
        _draw_screen(axes[0], top, colors)
        return finish(axes, show=show, return_fig=return_fig)

    row, plane = stored_perturbation(adata, perturbation)[1], Map.of(adata, basis)
    gain = _gain(adata, record, row, plane.rows)
    has_model, height = plane.key is not None and _io.has(adata, plane.key), max(3.6, 1 + 0.2 * len(colors))
    widths = [3.6, *[min(height, 5) + 0.8] * (1 + has_model)]
    axes = panels_in_a_row(widths if ax is None else widths[1:2], height, ax=ax)
    on_map = axes[len(axes) > 1]
    plane.draw(on_map, shaded=False)
    limit, order = np.abs(gain).max() + 1e-9, np.argsort(np.abs(gain))
    dots = scatter(
        on_map,
        plane.points[order],
        Coloring(None, gain[order]),
        size=size,
        cmap="coolwarm",
        guide=False,
        vmin=-limit,
        vmax=limit,
        on_ground=True,
        edgecolors=(INK, 0.4),  # Pale means unchanged here, and need not stand out.
        zorder=4,
    )
    color_bar(dots, [on_map], "change in density")
    on_map.set_title("where cells end")
    if ax is None:
        _draw_shifts(axes[0], table.iloc[row], colors)
    if len(axes) == 3:
        _draw_ground(axes[2], adata, plane, record["levels"][row])
    for panel in axes[1:]:
        panel.set_anchor("N")  # This keeps the maps' titles in line with that of the bars.
    return finish(axes, show=show, return_fig=return_fig)


def _draw_screen(ax: Axes, table: pd.DataFrame, colors: dict[str, str]) -> None:
    places, stacked = np.arange(len(table)), np.zeros((2, len(table)))
    for name, color in [*((f"shift_{name}", color) for name, color in colors.items()), ("blocked", _BLOCKED)]:
        shift = table[name].to_numpy()
        side = (shift > 0).astype(int)
        ax.barh(places, shift, 0.75, stacked[side, places], color=color, linewidth=0)
        stacked[side, places] += shift
    ax.axvline(0, color=INK, linewidth=0.6)
    ax.set_yticks(places, [plain(shortened(name)) for name in table.index])
    ax.set(xlabel="change in the share of cells", ylim=(len(table) - 0.4, -0.6))
    ax.locator_params(axis="x", nbins=5)
    for label, stability in zip(ax.get_yticklabels(), table["stability"], strict=True):
        label.set_alpha(1 if stability >= 0.5 else 0.45)
    legend(ax, colors | {"blocked": _BLOCKED})
    tidy(ax)


def _draw_shifts(ax: Axes, row: pd.Series, colors: dict[str, str]) -> None:
    baseline, shift, error = (
        row[[f"{part}_{name}" for name in colors]].to_numpy(float) for part in ("baseline", "shift", "error")
    )
    places = np.arange(len(colors) + 1)
    ax.barh(places[:-1] - 0.2, baseline, 0.36, color="0.8", label="unperturbed")
    ax.barh(
        places + 0.2,
        [*(baseline + shift), max(row["blocked"], 0)],
        0.36,
        xerr=[*error, np.nan],
        color=[*colors.values(), _BLOCKED],
        error_kw={"linewidth": 0.8},
    )
    ax.set_yticks(places, [*map(plain, colors), "blocked"])
    ax.set(
        xlabel="share of cells",
        ylim=(len(colors) + 0.6, -0.6 - 0.1 * len(colors)),  # with room for the legend
        title=plain(shortened(str(row.name))),
    )
    ax.legend(loc="upper right", frameon=False, fontsize=8, borderaxespad=0, handlelength=1)
    tidy(ax)


def _gain(adata: AnnData, record: _io.Record, row: int, rows: np.ndarray) -> np.ndarray:
    """Give the change in the density of ending cells around each shown cell, over the highest unperturbed density."""
    z, points = np.asarray(_io.read_slot(adata, _io.STATES, "obsm", _io.COORDINATES))[rows], record["points"]
    squared = squared_distances(z, points)
    nearest, noise = squared.argmin(axis=1), float(np.median(thinned(squared, 2000).min(axis=1))) + 1e-6
    before, after = record["resting"][[0, row + 1]] @ kernel_weights(squared_distances(points, points), 2 * noise)
    return ((after - before) / before.max())[nearest]


def _draw_ground(ax: Axes, adata: AnnData, plane: Map, levels: np.ndarray) -> None:
    """Colour the map by the change in energy when the genes are held and their targets follow."""
    assert plane.scene is not None and plane.key is not None
    fit, model = _io.read_fit(adata), read_landscape(adata, plane.key)[0]
    surface, fine, effects = model.surface, plane.scene.ground, direct_effects(adata, fit)
    near, change = surface.support > 0.01, np.zeros_like(surface.energy)
    states = model.decoder(surface.points[near.ravel()])
    shift = np.nan_to_num(levels - states)
    moved = states + shift + (0 if effects is None else shift @ effects * np.isnan(levels))
    change[near] = fit.network.energy(moved) - fit.network.energy(states)
    limit = np.abs(change[surface.occupied]).max() + 1e-12
    values = surface.interpolate(change, fine.surface.points).reshape(fine.opacity.shape)
    image = ax.imshow(
        values, "coolwarm", vmin=-limit, vmax=limit, alpha=fine.opacity, origin="lower", extent=fine.extent
    )
    plane.draw(ax, shaded=False)
    color_bar(image, [ax], "change in energy")
    ax.set_title("the landscape")
