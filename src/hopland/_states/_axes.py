"""The directions in gene space along which cells differ by more than noise."""

import numpy as np

from .._numerics import in_threads, k_means, leading_axes, noise_edge

_MAX_AXES = 50
_GLOBAL_CELLS, _GLOBAL_VALUES = 5000, 2_000_000  # A small panel can afford more cells.
_MARGIN = 1.1  # over the Marchenko–Pastur edge, since genes differ in noise
_CELLS_PER_CLUSTER, _MAX_CLUSTERS = 150, 32
_LOCAL_CELLS = 800
_LOCAL_AXES = 3
_LOCAL_MARGIN = 1.15


def signal_axes(x: np.ndarray, per_cell: np.ndarray, per_gene: np.ndarray, *, locally: bool = True) -> np.ndarray:
    """Give genes × axes of per_cell ∘ x ∘ per_gene, scaled so that noise has a variance of about 1 along each.

    The first are the principal axes above the Marchenko–Pastur edge, each shrunk by its share of noise. A rare
    lineage has too little variance to show among them, but stands out among its neighbours. So `locally`, the
    principal axes that each cluster of cells has left are added.
    """

    def centred(rows: np.ndarray | slice) -> np.ndarray:
        block = x[rows] * per_cell[rows]
        block -= block.mean(axis=0)
        block *= per_gene
        return block

    sample = centred(slice(max(_GLOBAL_CELLS, _GLOBAL_VALUES // x.shape[1])))
    n_cells, n_genes = sample.shape
    variance, loadings = leading_axes(sample, min(_MAX_AXES, n_genes, n_cells - 1))
    total = float(np.einsum("ij,ij->", sample, sample)) / n_cells
    n_signal = _count_signal(variance, total, n_cells, n_genes)
    noise = max(total - variance[:n_signal].sum(), 1e-6 * total) / max(n_genes - n_signal, 1)
    reliability = np.maximum(1 - noise * (1 + n_genes / n_cells) / np.maximum(variance[:n_signal], noise), 0.01)
    loadings = loadings[:, :n_signal]
    del sample
    n_clusters = min(len(x) // _CELLS_PER_CLUSTER, _MAX_CLUSTERS)
    local = [loadings[:, :0]]
    if locally and n_clusters >= 3 and n_genes > 2 * _MAX_AXES:
        clusters = k_means(x @ (per_gene[:, None] * loadings) * per_cell, n_clusters)
        large = [rows[:_LOCAL_CELLS] for rows in clusters if len(rows) >= 20]
        local += in_threads(lambda rows: _local_axes(centred(rows), loadings), large, "Looking for rare states")
    # Several clusters may find one axis.
    directions, strength, _ = np.linalg.svd(np.hstack(local), full_matrices=False)
    axes = np.hstack([loadings * reliability, directions[:, strength > 0.7][:, :_MAX_AXES]])
    return per_gene[:, None] * axes / np.sqrt(noise, dtype=np.float32)


def _count_signal(variance: np.ndarray, total: float, n_cells: int, n_genes: int) -> int:
    """Hold each axis against the noise that is left after it. Half of all directions always count as noise."""
    rank = np.arange(1, min(len(variance), min(n_cells, n_genes) // 2) + 1)
    left = (total - np.cumsum(variance)[rank - 1]) / (n_genes - rank)
    above = np.cumprod(variance[rank - 1] > _MARGIN * noise_edge(n_genes, n_cells) * left).sum()
    return int(min(max(above, 2), len(variance)))


def _local_axes(centred: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Find the axes that stand out in one cluster besides the `known` ones. Each is longer the further it does."""
    residual = centred - centred @ known @ known.T
    # Otherwise the noisiest cells and genes would pass for axes.
    residual /= np.sqrt(np.einsum("ij,ij->i", residual, residual) + 1e-12)[:, None]
    spread = np.sqrt(np.einsum("ij,ij->j", residual, residual) / len(residual))
    divisor = np.maximum(spread, np.median(spread) + 1e-12)
    residual /= divisor
    variance, loadings = leading_axes(residual, _LOCAL_AXES)
    edge = _LOCAL_MARGIN * np.mean(np.square(spread / divisor)) * noise_edge(*residual.shape[::-1]) + 1e-12
    axes = loadings[:, variance > edge] * np.sqrt(variance[variance > edge] / edge)
    return axes - known @ (known.T @ axes)
