"""The strongest edges, as chords of a circle of genes."""

from collections.abc import Iterable

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from .._io._edges import has_direction, network_genes_named, read_edges
from ._common import INK, Drawn, finish, panels, plain
from ._weights import clustered

_SIGNS = {"activation": "#c0392b", "repression": "#2166ac"}
_MAX_GENES = 200
_MAX_EDGES = 2_000
_FAINTEST = 0.1  # the opacity of an edge that no refit has


def network(
    adata: AnnData,
    genes: str | Iterable[str] | None = None,
    *,
    n_edges: int = 60,
    directed: bool | None = None,
    gene_symbols: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Drawn:
    """Draw the strongest edges of the network, with their genes on a circle.

    Genes with similar weights sit together, and a dot's area follows the gene's strength. A line's width follows
    the weight, and its arrow points at the target. After :func:`~hopland.tl.edge_stability`, edges that refits do not
    keep are faint.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.chn_fit`.
    genes
        Draw only edges that touch these genes, which are set in bold.
    n_edges
        How many of the strongest edges to draw: at most 2,000, between at most 200 genes.
    directed
        Whether to draw the regulation or the symmetric weights W. The default is the regulation, if the fit has it.
    gene_symbols
        Column of `var` with the names that genes are given and shown by.
    ax
        Axes to draw on.
    show
        Show the figure. The default follows `scanpy.settings.autoshow`.
    return_fig
        Return the figure.

    Returns
    -------
    The figure with `return_fig=True`; the axes with `show=False`; else `None`.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.chn_fit(adata, "time")
    >>> ax = hl.pl.network(adata, ["A_1", "B_1"], n_edges=30, show=False)
    """
    edges = read_edges(adata, gene_symbols, directed=has_direction(adata) if directed is None else directed)
    named = network_genes_named(adata, edges, genes, gene_symbols)
    pairs = edges.strongest(n_edges, named)
    shown = np.unique(pairs)
    if not len(shown):
        raise ValueError("There is nothing to draw: these genes have no edges.")
    if len(shown) > _MAX_GENES or pairs.shape[1] > _MAX_EDGES:
        raise ValueError(
            f"{pairs.shape[1]:,} edges between {len(shown):,} genes cannot be read; the limits are {_MAX_EDGES:,} and "
            f"{_MAX_GENES}. Lower `n_edges`, or use `hl.pl.weights` or `hl.get.network`."
        )
    shown = shown[clustered(edges.among(shown))]
    places = np.zeros(len(edges.genes), complex)  # x + iy, clockwise from the top
    places[shown] = 1j * np.exp(-2j * np.pi * (np.arange(len(shown)) + 0.5) / len(shown))

    radius = max(1.6, 0.022 * len(shown))  # in inches, with room on the rim for every name
    limit = 1.1 + 0.085 * min(max(map(len, edges.labels[shown])), 25) / radius
    (ax,) = panels(1, ax=ax, size=(2 * limit * radius, 2 * limit * radius + 0.4))
    _draw_chords(ax, places[pairs], edges.directed, **edges.attributes(pairs, stability=edges.stability is not None))
    strength = edges.strength[shown]
    ax.scatter(
        places[shown].real, places[shown].imag, 6 + 70 * strength / strength.max(), INK, edgecolors="white", zorder=3
    )
    _draw_names(ax, places[shown], edges.labels[shown], np.isin(shown, [] if named is None else named))
    ax.set(xlim=(-limit, limit), ylim=(-limit, limit), aspect="equal")
    ax.set_axis_off()
    return finish([ax], show=show, return_fig=return_fig)


def _draw_chords(
    ax: Axes, pairs: np.ndarray, directed: bool, weight: np.ndarray, stability: np.ndarray | None = None
) -> None:
    start, stop = pairs[..., None]
    along = np.linspace(0, 1, 24)
    bend = (start + stop) / 2 * (0.85 - 0.35 * np.abs(start - stop))  # Long chords pass nearer the centre.
    curves = (1 - along) ** 2 * start + 2 * along * (1 - along) * bend + along**2 * stop
    colors = to_rgba_array(list(_SIGNS.values()))[(weight < 0).astype(int)]
    colors[:, 3] = 0.75 if stability is None else _opacity(stability)
    widths = 2.4 * np.abs(weight) / np.abs(weight).max()
    points = np.stack([curves.real, curves.imag], axis=-1)
    ax.add_collection(LineCollection(list(points[::-1]), colors=colors[::-1], linewidths=widths[::-1]))
    if directed:
        back = curves[:, -2] - curves[:, -1]
        back /= np.abs(back)
        heads = curves[:, -1:] + back[:, None] * (0.025 + np.array([0, 0.07 + 0.025j, 0.07 - 0.025j]))
        ax.add_collection(
            PolyCollection(list(np.stack([heads.real, heads.imag], axis=-1)), facecolors=colors, linewidths=0)
        )

    key = [Line2D([], [], color=color, label=name) for name, color in _SIGNS.items()]
    if stability is not None:
        key += [
            Line2D([], [], color=INK, alpha=_opacity(share), label=f"in {share:.0%} of refits") for share in (1, 0.25)
        ]
    ax.legend(
        handles=key, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False, fontsize=8, handlelength=2
    )


def _opacity(stability: np.ndarray | float) -> np.ndarray | float:
    return np.interp(stability, [0, 1], [_FAINTEST, 0.9])


def _draw_names(ax: Axes, places: np.ndarray, names: np.ndarray, bold: np.ndarray) -> None:
    for place, name, is_bold in zip(1.06 * places, names, bold, strict=True):
        on_left = place.real < 0  # There a name is turned over, so that it reads from left to right.
        ax.text(
            place.real,
            place.imag,
            plain(name),
            rotation=np.angle(place, deg=True) + 180 * on_left,
            rotation_mode="anchor",
            ha="right" if on_left else "left",
            va="center",
            fontsize=8,
            weight="bold" if is_bold else "normal",
        )
