"""Map the cells to a plane, and raise the energy surface over it."""

from typing import Any, Literal

import numpy as np
from anndata import AnnData
from scipy.spatial import KDTree

from .. import _inputs, _io
from .._cells import Cells
from .._fitting import current_flow
from .._io._landscape import read_embedding, read_landscape
from .._landscape import Landscape, Posterior, Surface, fit_gplvm, fit_to_embedding
from .._numerics import Seed, closest, one_blas_thread, sample_rows
from .._paper import fit_exact_gplvm
from .._states import States

_SAMPLE_CELLS = 1500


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

    A Gaussian-process latent variable model (GP-LVM) places the cells, with development running down the plane and
    the lineages side by side. It also predicts the expression at any point, and the height of the surface is the
    expected energy of that expression.

    Parameters
    ----------
    adata
        Cells after :func:`~hopland.tl.chn_fit`, whose cell states, genes, layer and batches this follows.
    method
        `"hopland"` is a sparse GP-LVM for any number of cells. `"paper"` is the exact one of the published
        algorithm; it needs the `gpy` extra and takes up to 5,000 cells.
    basis
        An embedding in `obsm`, such as `"umap"`, to use as the plane.
    key_added
        Stands for `landscape` in the slots below, so that several landscapes can be kept.
    rng
        Seed or generator for the sample of 1,500 cells that larger data are fitted on.
    copy
        Return a new object instead of writing to `adata`.

    Returns
    -------
    `None`, or the copy, with these slots written:

    `obsm["X_landscape"]`
        Each cell's position.
    `obs["landscape_height"]`
        The height of the surface there, which is close to the energy of the cell's denoised expression.
    `uns["landscape"]`
        The surface on a grid, and the maps to and from the plane.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.chn_fit(adata, "time")
    >>> hl.tl.landscape(adata)
    >>> adata.obsm["X_landscape"].shape
    (900, 2)
    """
    _io.check_key(
        adata, key_added, _io.LANDSCAPE, obsm=[_io.positions_key(key_added)], obs=[_io.height_column(key_added)]
    )
    _check_options(adata, method, basis)
    fit = _io.read_fit(adata)
    given = None if basis is None else read_embedding(adata, basis)
    if given is not None and not np.ptp(given, axis=0).any():
        raise ValueError(f"The embedding {basis!r} has all cells at one point. Compute it again.")
    rng = np.random.default_rng(rng)
    record: dict[str, Any] = {"method": method, "basis": basis}
    earlier: list[_io.Result] = []
    if method == "paper":
        encoder, decoder = fit_exact_gplvm(
            _distinct(_inputs.fitted_sample(adata, fit.preprocessing, adata.n_obs, rng)[1])
        )
        points = _io.transform(adata, fit.preprocessing).gather(encoder)
        surface = Surface.over(points, lambda at: fit.network.energy(decoder(at)), size=31, margin=0.25)
        height, built_on = fit.network.energy(decoder(points)), [_io.CHN]
    else:
        fitted = current_flow(adata)
        states, earlier = fitted.states, fitted.results
        rows = _sample(states, rng)
        expression, z = _io.transform(adata, fit.preprocessing).take(rows), _distinct(states.z[rows])
        _inputs.check_unchanged(adata, rows, expression)
        gplvm = fit_gplvm(z, fitted.flow.geodesics.predict(z)) if given is None else fit_to_embedding(z, given[rows])
        posterior = Posterior.fit(gplvm.gp, gplvm.points, expression, with_trend=given is None)
        encoder, decoder = gplvm.encoder, posterior.decoder
        points = states.cells.gather(encoder) if given is None else given
        surface = Surface.over(points, posterior.expected_energy(fit.network.energy, rng), size=64, margin=0.17)
        height, built_on = surface.height(points), [_io.CHN, _io.STATES]
        record["encodes_states"] = True
    record["model"] = Landscape(encoder, decoder, surface)
    slots = {"obsm": {_io.positions_key(key_added): points}, "obs": {_io.height_column(key_added): height}}
    return _io.write(adata, *earlier, _io.Result(key_added, record, slots, built_on, _io.LANDSCAPE), copy=copy)


def place(query: AnnData, reference: AnnData, z: np.ndarray, key: str) -> np.ndarray:
    """Give the positions (cells × 2) of the query's cells on the reference's landscape. `z` are their states."""
    (model, own_points), record = read_landscape(reference, key), _io.require(reference, key)
    if record.get("encodes_states"):
        new, known = Cells.of(z), Cells.of(np.asarray(_io.read_slot(reference, _io.STATES, "obsm", _io.COORDINATES)))
    else:
        new, known = (_io.transform(adata, _io.read_fit(reference).preprocessing) for adata in (query, reference))
    points = new.gather(model.encoder)
    if "basis" not in record:
        return points
    # The encoder only approximates a given embedding, so a cell goes where its nearest reference cell is.
    return own_points[KDTree(known.gather(model.encoder)).query(points)[1]]


def _sample(states: States, rng: np.random.Generator) -> np.ndarray:
    """Draw cells evenly from the landmarks, so that rare states get room on the map."""
    return states.sample[sample_rows(closest(states.z[states.sample], states.landmarks.points), _SAMPLE_CELLS, rng)]


def _distinct(sample: np.ndarray) -> np.ndarray:
    if len(np.unique(sample, axis=0)) < 3:
        raise ValueError("A landscape needs at least 3 cells that differ from one another. Keep more cells.")
    return sample


def _check_options(adata: AnnData, method: str, basis: str | None) -> None:
    _io.check_choice("method", method, ("hopland", "paper"))
    if method == "paper":
        if basis is not None:
            raise ValueError('method="paper" makes its own map. Leave out `method` or `basis`.')
        _io.check_published_size(adata)
