"""The weights as a heat map."""

from collections.abc import Iterable

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from scipy.cluster.hierarchy import leaves_list, linkage
from sklearn.metrics import euclidean_distances

from .. import _io
from .._io._edges import Edges, network_genes_named, read_edges
from ._common import Drawn, color_bar, finish, panels, plain

_MAX_LABELS = 100
_MAX_OPTIMAL_ORDER = 500  # The best order of the leaves takes cubic time.


def weights(
    adata: AnnData,
    genes: str | Iterable[str] | None = None,
    *,
    n_genes: int | None = 50,
    cluster: bool = True,
    cmap: str | Colormap = "RdBu_r",
    gene_symbols: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Drawn:
    """Draw the symmetric weights W between genes as a heat map, like the HopLand paper's Figure 5.

    Red genes raise one another and blue ones repress one another. The scale follows the weights between different
    genes, so the diagonal may go past its end. Past 100 genes, the names are left out.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.chn_fit`.
    genes
        The genes to show. The default is those with the largest summed weights.
    n_genes
        How many of those; `None` shows every modelled gene.
    cluster
        Put genes with similar weights side by side. Otherwise they keep their order.
    cmap
        A diverging colour map.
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
    >>> ax = hl.pl.weights(adata, n_genes=30, show=False)
    """
    if n_genes is not None:
        _io.check_at_least(1, n_genes=n_genes)
    edges = read_edges(adata, gene_symbols)
    named = network_genes_named(adata, edges, genes, gene_symbols)
    edges = edges.among(np.argsort(-edges.strength, kind="stable")[:n_genes] if named is None else named)
    if not len(edges.genes):
        raise ValueError("There is nothing to draw: `genes` is empty.")
    if cluster:
        edges = edges.among(clustered(edges))

    labels = [plain(gene) for gene in edges.labels] if len(edges.genes) <= _MAX_LABELS else []
    side = max(3.0, 1.2 + 0.115 * len(labels)) if labels else 6.0
    (ax,) = panels(1, ax=ax, size=(side + 0.9, side))
    limit = np.abs(edges.between).max() or np.abs(edges.weights).max()
    image = ax.imshow(edges.weights, cmap=cmap, vmin=-limit, vmax=limit)
    ax.set_xticks(range(len(labels)), labels, rotation=90)
    ax.set_yticks(range(len(labels)), labels)
    ax.tick_params(length=0, labelsize=7)
    ax.grid(False)
    ax.spines[:].set_visible(False)
    color_bar(image, [ax], "weight")
    return finish([ax], show=show, return_fig=return_fig)


def clustered(edges: Edges) -> np.ndarray:
    """Order the genes so that neighbours have a similar pattern of weights, whatever its size."""
    if len(edges.genes) < 3:
        return np.arange(len(edges.genes))
    between = edges.between + edges.between.T
    patterns = between / np.maximum(np.linalg.norm(between, axis=1, keepdims=True), 1e-30)
    distances = euclidean_distances(patterns)[np.triu_indices(len(patterns), 1)]
    return leaves_list(linkage(distances, "average", optimal_ordering=len(patterns) <= _MAX_OPTIMAL_ORDER))
