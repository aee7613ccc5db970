"""Map the cells to a plane, and raise the energy surface over it."""

from typing import Literal

import numpy as np
from anndata import AnnData
from scipy.spatial import KDTree

from .. import _io
from .._io._landscape import read_embedding, read_landscape
from .._landscape import Landscape, Surface, fit_gplvm, fit_to_embedding
from .._numerics import Seed, one_blas_thread
from .._paper import fit_exact_gplvm

_SAMPLE_CELLS = 2000


@one_blas_thread
def landscape(
    adata: AnnData,
    *,
    method: Literal["hopland", "paper"] = "hopland",
    basis: str | None = None,
    key_added: str = _io.LANDSCAPE,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Map the cells to a plane, and raise the network's energy over it.

    A Gaussian-process latent variable model (GP-LVM) places the cells. It also gives the expression at any point
    of the plane, and the energy of that expression is the height of the surface.

    Parameters
    ----------
    adata
        Cells after :func:`~hopland.tl.chn_fit`, whose genes, layer and batches this follows.
    method
        `"hopland"` is a sparse GP-LVM for any number of cells. `"paper"` is the exact one of the published
        algorithm; it needs the `gpy` extra and takes up to 5,000 cells.
    basis
        An embedding in `obsm`, such as `"umap"`, to use as the plane.
    key_added
        Stands for `landscape` in the slots below, so that several landscapes can be kept.
    rng
        Seed or generator for the sample of 2,000 cells that larger data are fitted on.
    copy
        Return a new object instead of writing to `adata`.

    Returns
    -------
    `None`, or the copy, with these slots written:

    `obsm["X_landscape"]`
        Each cell's position.
    `obs["landscape_height"]`
        The height of the surface there: the energy of the cell's denoised expression.
    `uns["landscape"]`
        The surface on a grid, and the maps between expression and the plane.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.chn_fit(adata, "time")
    >>> hl.tl.landscape(adata)
    >>> adata.obsm["X_landscape"].shape
    (900, 2)
    """
    _io.check_key(adata, key_added, _io.LANDSCAPE, obsm=[f"X_{key_added}"], obs=[f"{key_added}_height"])
    _check_options(adata, method, basis)
    fit = _io.read_fit(adata)
    given = None if basis is None else read_embedding(adata, basis)
    if given is not None and not np.ptp(given, axis=0).any():
        raise ValueError(f"The embedding {basis!r} has all cells at one point. Compute it again.")
    size = adata.n_obs if method == "paper" else _SAMPLE_CELLS
    rows, sample, times = _io.fitted_sample(adata, fit.recipe, size, np.random.default_rng(rng))
    if len(np.unique(sample, axis=0)) < 3:
        raise ValueError("A landscape needs at least 3 cells that differ from one another. Keep more cells.")

    if method == "paper":
        encoder, decoder = fit_exact_gplvm(sample)
    elif given is None:
        encoder, decoder = fit_gplvm(sample, -fit.network.energy(sample) if times is None else times.values)
    else:
        encoder, decoder = fit_to_embedding(sample, given[rows])
    points = _io.recall(adata, fit.recipe).gather(encoder) if given is None else given

    def energy(positions: np.ndarray) -> np.ndarray:
        return fit.network.energy(decoder(positions))

    if method == "paper":
        surface, height = Surface.over(points, energy, size=31, margin=0.25), energy(points)
    else:
        surface = Surface.over(points, energy, size=64, margin=0.17)
        height = surface.height(points)
    record = {"model": Landscape(encoder, decoder, surface), "method": method, "basis": basis}
    slots = {"obsm": {f"X_{key_added}": points}, "obs": {f"{key_added}_height": height}}
    return _io.write(adata, _io.Result(key_added, record, slots, [_io.CHN], _io.LANDSCAPE), copy=copy)


def place(query: AnnData, reference: AnnData) -> np.ndarray:
    """Positions (cells × 2) of the query's cells on the reference's landscape."""
    model, own_points = read_landscape(reference)
    recipe = _io.read_fit(reference).recipe
    points = _io.recall(query, recipe).gather(model.encoder)
    if "basis" not in _io.require(reference, _io.LANDSCAPE):
        return points
    # The encoder only approximates a given embedding, so a cell goes where its nearest reference cell is.
    return own_points[KDTree(_io.recall(reference, recipe).gather(model.encoder)).query(points)[1]]


def _check_options(adata: AnnData, method: str, basis: str | None) -> None:
    _io.check_choice("method", method, ("hopland", "paper"))
    if method == "paper":
        if basis is not None:
            raise ValueError('method="paper" makes its own map. Leave out `method` or `basis`.')
        _io.check_published_size(adata)
