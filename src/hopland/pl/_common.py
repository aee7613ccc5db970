"""What all plots share: panels, colours, legends and plain text, in Scanpy's manner."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import scanpy as sc
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection
from matplotlib.colors import Colormap, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.typing import ColorType

from .. import _io
from .._io._colors import palette
from .._io._labels import categorical
from .._io._states import read_state_model

type Drawn = Figure | Axes | list[Axes] | None

MAX_POINTS = 50_000  # More would only cover one another.
MAX_VECTOR_POINTS = 2_000  # More would make a PDF slow to open.
_MAX_RIMMED_POINTS = 20_000
_LUMA = np.array([0.299, 0.587, 0.114, 0])  # of RGBA
_PALE = 0.66  # A colour of greater luma is about as light as the ground.
_OUTLINE: dict[str, Any] = {
    "color": "#4b5058",
    "markeredgewidth": 0,
    "marker": "o",
    "linestyle": "",
    "rasterized": True,
}
MAX_LEGEND_ENTRIES = 102  # Scanpy's largest palette
_LEGEND_ROWS = 18
MISSING_COLOR = "lightgray"
MISSING_ON_GROUND = "#979085"
INK = "#1b1f24"
HALO = [withStroke(linewidth=2.5, foreground="white")]


def plain(text: object) -> str:
    """Text that Matplotlib draws as it stands, not as maths."""
    return str(text).replace("$", r"\$")


def as_list(keys: str | Iterable[str] | None) -> list[Any]:
    """One entry a panel, from a single key, several, or none."""
    return [None] if keys is None else _io.as_names(keys)


def panels(
    n: int,
    *,
    ax: Axes | None = None,
    ncols: int = 4,
    projection: str | None = None,
    size: tuple[float, float] | None = None,
) -> list[Axes]:
    """Take the user's axes, or open a figure with `n` panels of `size` inches (default: Scanpy's figure size)."""
    if n == 0:
        raise ValueError("There is nothing to draw: the list of keys is empty.")
    if ax is not None:
        if n > 1:
            raise ValueError(f"`ax` holds one panel, but {n} were asked for. Leave out `ax`, or pass a single key.")
        if (ax.name == "3d") != (projection == "3d"):
            raise ValueError("`ax` and `projection` disagree. A 3-D plot needs `fig.add_subplot(projection='3d')`.")
        return [ax]
    _io.check_at_least(1, ncols=ncols)
    ncols = min(n, ncols)
    nrows = -(-n // ncols)
    width, height = size or plt.rcParams["figure.figsize"]
    figure = plt.figure(figsize=(width * ncols, height * nrows), layout="constrained")
    return [figure.add_subplot(nrows, ncols, i + 1, projection=projection) for i in range(n)]


def panels_in_a_row(widths: list[float], height: float, *, ax: Axes | None = None) -> list[Axes]:
    """Take the user's axes, or open panels of different kinds. One's long labels take no room from the others."""
    if ax is not None or not widths:
        return panels(len(widths), ax=ax)
    figure = plt.figure(figsize=(sum(widths), height), layout="constrained")
    grid = figure.add_gridspec(1, len(widths), width_ratios=widths)
    return [figure.add_subplot(grid[i].subgridspec(1, 1)[0]) for i in range(len(widths))]


def finish(axes: list[Axes], *, show: bool | None, return_fig: bool = False) -> Drawn:
    """Return the figure, show it, or return the axes (a list only for several panels)."""
    if return_fig:
        return axes[0].get_figure(root=True)
    if sc.settings.autoshow if show is None else show:
        plt.show()
        return None
    return axes[0] if len(axes) == 1 else axes


def shown_cells(n_obs: int, limit: int = MAX_POINTS) -> np.ndarray:
    """Rows to draw: at most `limit`, shuffled so that no group is always on top."""
    return np.random.default_rng(0).choice(n_obs, min(n_obs, limit), replace=False)


def tidy(ax: Axes) -> None:
    """Take the grid and the upper and right lines off a panel."""
    ax.grid(False)
    ax.spines[["top", "right"]].set_visible(False)


def shortened(text: str, limit: int = 30) -> str:
    """Cut a long list of names."""
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def joined(lines: Iterable[np.ndarray]) -> np.ndarray:
    """Join lines (each points × 2) into one, with gaps of NaN between them."""
    gap = np.full((1, 2), np.nan)
    return np.vstack([gap, *(part for line in lines for part in (line, gap))])


@dataclass(frozen=True)
class Lookup:
    """Where a plot finds genes."""

    layer: str | None = None
    gene_symbols: str | None = None
    use_raw: bool | None = None

    @classmethod
    def of_fit(
        cls, adata: AnnData, layer: str | None = None, gene_symbols: str | None = None, use_raw: bool | None = None
    ) -> Self:
        """Read from the layer of the fit, unless another place is named."""
        if use_raw and (layer is not None or adata.raw is None):
            raise ValueError("`use_raw=True` needs adata.raw, and no `layer`.")
        if layer is None and not use_raw:
            if _io.has(adata, _io.STATES):
                layer = read_state_model(adata).preprocessing.layer
            elif _io.has(adata, _io.CHN):
                layer = _io.read_preprocessing(adata, _io.CHN).layer
        return cls(layer, gene_symbols, use_raw)

    def places(self, adata: AnnData) -> list[AnnData]:
        """List where to look, in turn. As in Scanpy, `.raw` comes first unless a layer is read."""
        if adata.raw is None or self.layer is not None or self.use_raw is False:
            return [adata]
        raw = AnnData(adata.raw.X, pd.DataFrame(index=adata.obs_names), _io.computed(adata.raw.var))
        return [raw] if self.use_raw else [raw, adata] if self.gene_symbols in (None, *raw.var.columns) else [adata]


@dataclass(frozen=True)
class Coloring:
    """Numbers or categories for the drawn cells. Without a key there are no values."""

    key: str | None = None
    values: np.ndarray | pd.Categorical | None = None
    palette: Mapping[Any, str] | None = None

    @property
    def guide_width(self) -> float:
        """About how many inches the legend or colour bar takes."""
        if not self.palette or len(self.palette) > MAX_LEGEND_ENTRIES:
            return 0.0 if self.values is None else 0.5
        longest = max(len(str(label)) for label in self.palette)
        return _legend_columns(len(self.palette)) * (0.4 + longest * plt.rcParams["font.size"] / 130)


def coloring(adata: AnnData, key: str | None, rows: np.ndarray, lookup: Lookup) -> Coloring:
    """Read the values of an obs column or a gene in the given rows."""
    if key is None:
        return Coloring()
    if key not in adata.obs.columns:
        known = list(adata.obs.columns)
        for place in lookup.places(adata):
            names = _io.gene_names(place, lookup.gene_symbols)
            if key in names or key in place.var_names:
                column = _io.genes_named(place, key, lookup.gene_symbols)
                return Coloring(key, _io.expression(place, lookup.layer).genes(column).take(rows)[:, 0])
            known += list(names)
        raise _io.unknown(key, "adata.obs or adata.var_names", known)
    column = _io.obs_column(adata, key)
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        return Coloring(key, column.iloc[rows].to_numpy(float, na_value=np.nan))
    return Coloring(key, categorical(column)[rows], palette(adata, key))


def dot_size(n_points: int) -> float:
    """Choose the area of a dot, in points squared."""
    return float(np.clip(2700 / max(n_points, 1) ** 0.75, 1.2, 18))


def scatter(
    ax: Axes,
    points: np.ndarray,
    colors: Coloring,
    *,
    size: float | None = None,
    cmap: str | Colormap | None = None,
    guide: bool = True,
    on_ground: bool = False,
    missing: str = MISSING_COLOR,
    plot: Callable[..., object] | None = None,
    **style: Any,
) -> PathCollection:
    """Draw points (n × 2, or n × 3 on 3-D axes) with their legend or colour bar if `guide` is set.

    Dots `on_ground` must stand out from the landscape. They get a dark rim, which is firmer on pale colours. When they
    are too many for rims, pale categories get larger, dark dots beneath them, which `plot` draws in place of `ax.plot`.
    """
    size = dot_size(len(points)) if size is None else size
    is_crowded, missing = len(points) > MAX_VECTOR_POINTS, MISSING_ON_GROUND if on_ground else missing
    rim = min(0.3, 0.15 * size**0.5) if on_ground and len(points) <= _MAX_RIMMED_POINTS else 0
    style = {"s": size, "linewidths": rim, "rasterized": is_crowded, **style}
    if colors.values is None:
        style.setdefault("color", "0.2")
    elif isinstance(colors.values, np.ndarray):
        style |= {
            "c": colors.values,
            "cmap": plt.get_cmap(cmap).with_extremes(bad=missing),
            "plotnonfinite": True,
        }
    else:
        entries, codes = dict(colors.palette or {}), colors.values.codes
        style["c"] = to_rgba_array([*entries.values(), missing])[codes]
        if guide:
            legend(ax, entries | ({"NA": missing} if (codes < 0).any() else {}))
    dots = ax.scatter(*points.T, **style)
    if guide and "cmap" in style:
        color_bar(dots, [ax])
    if rim and "edgecolors" not in style:
        faces = dots.to_rgba(style["c"]) if "cmap" in style else to_rgba_array(style["c" if "c" in style else "color"])
        dots.set_edgecolor(np.c_[0.4 * faces[:, :3], np.interp(faces @ _LUMA, [0.5, 0.75], [0.5, 1])])
    elif on_ground and colors.palette and (is_pale := style["c"] @ _LUMA > _PALE).any():
        (plot or ax.plot)(*points[is_pale].T, markersize=size**0.5 + 0.7, zorder=dots.zorder - 0.1, **_OUTLINE)
    return dots


def curve(
    ax: Axes, x: np.ndarray, y: np.ndarray, band: tuple[np.ndarray, np.ndarray], color: str, n_curves: int
) -> None:
    """Draw one of a panel's `n_curves` with its band. The more there are, the fainter, so that they do not go muddy."""
    ax.fill_between(x, *band, color=color, alpha=min(0.25, 0.75 / n_curves), linewidth=0)
    ax.plot(x, y, color=color)


def color_bar(scale: ScalarMappable, axes: list[Axes], label: str = "") -> None:
    """Put an opaque colour bar to the right of the panels."""
    # With `panchor`, a map would move over to its bar and out of line with the panels above and below it.
    style: dict[str, Any] = {"shrink": 0.6, "pad": 0.02 / len(axes), "aspect": 25, "panchor": False}
    bar = axes[0].figure.colorbar(scale, ax=axes, label=label, **style)
    bar.ax.grid(False)
    bar.outline.set_visible(False)
    if bar.solids is not None:
        bar.solids.set_alpha(1)


def legend(ax: Axes, colors: Mapping[Any, ColorType]) -> None:
    """Put a legend of coloured dots in the right margin. With too many entries to tell apart there is none."""
    if len(colors) > MAX_LEGEND_ENTRIES:
        return
    ax.legend(
        [Line2D([], [], marker="o", linestyle="", color=color) for color in colors.values()],
        [plain(label) for label in colors],
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        handlelength=1,
        handletextpad=0.4,
        ncols=_legend_columns(len(colors)),
    )


def _legend_columns(n_entries: int) -> int:
    return 1 + (n_entries - 1) // _LEGEND_ROWS
