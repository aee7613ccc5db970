"""Order the cells by their geodesic distance from a root."""

from typing import Any, Literal

import numpy as np
from anndata import AnnData

from .. import _io
from .._cells import Cells
from .._feedback import warn
from .._fitting import current_flow, find_roots
from .._geodesic import Calibration, GeodesicPredictor, cell_tree, order_cells
from .._io._flow import stored_arguments
from .._io._landscape import read_landscape
from .._io._root import note_iroot, root_groups
from .._numerics import Seed, nearest, one_blas_thread
from .._states import States
from . import _landscape
from ._placing import in_space_of


@one_blas_thread
def pseudotime(
    adata: AnnData,
    root: _io.CellNames | None = None,
    *,
    method: Literal["hopland", "paper"] = "hopland",
    energy_weight: float = 1.0,
    key_added: str = _io.PSEUDOTIME,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Measure how far each cell is from the root, along paths that stay where the cells are.

    The paths run through the landmarks of the state space, with the network's energy as height if there is one.
    The stages keep the order of their labels. The result is a stored function of expression, so equal cells get
    equal values.

    Parameters
    ----------
    adata
        Cells after :func:`~hopland.tl.flow` or :func:`~hopland.tl.chn_fit`, whose states and times this follows.
    root
        A cell's name, or a list of names that are all at the start. `{column: value}` starts at the far end of
        that group, and `{column: [values]}` at the far end of each. More than 200 names count as one group.
        The default is the root given to the fit, else one in each population of its earliest time, else
        `uns["iroot"]`.
    method
        `"paper"` is the published algorithm: path length on the spanning tree of a mesh over the 2-D landscape.
        It needs :func:`~hopland.tl.landscape` and the `gpy` extra, and takes up to 5,000 cells.
    energy_weight
        The SD of the height, relative to the spread of the cells in the state space; 0 leaves the energy out.
    key_added
        The column to write. With another one, the other slots are `{key_added}_tree` and `{key_added}_bridged`.
    rng
        Has no effect, since nothing is drawn at random.
    copy
        Return a new object instead of writing to `adata`.

    Returns
    -------
    `None`, or the copy, with these slots written:

    `obs["hopland_pseudotime"]`
        In the units of the time labels, where the median cell of each stage is at that stage's time.
        Without labels, from 0 at the root to 1.
    `obs["hopland_bridged"]`
        Whether the path to a cell crosses a gap without cells, which makes its value a guess.
    `obsp["hopland_tree"]`
        The edge lengths of a spanning tree over all cells; symmetric.
    `uns["hopland_pseudotime"]`
        The names of the roots, under `"roots"`, and the model that :func:`~hopland.tl.project` applies.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.flow(adata, "time")
    >>> hl.tl.pseudotime(adata)
    >>> bool(adata.obs["hopland_pseudotime"].corr(adata.obs["true_time"]) > 0.95)
    True
    """
    tree_key, bridged_key = (_io.pseudotime_slot(key_added, part) for part in ("tree", "bridged"))
    _io.check_key(adata, key_added, _io.PSEUDOTIME, obs=[key_added, bridged_key], obsp=[tree_key])
    _check_options(adata, method, energy_weight)
    if root is None and (arguments := stored_arguments(adata)) is not None:
        root = arguments.root

    record: dict[str, Any] = {"method": method, "iroot": note_iroot(adata)}
    earlier: list[_io.Result] = []
    if method == "paper":
        from .._paper._mesh import order_as_published  # igraph takes longer to import than this tool to run

        times = _io.transform_times(adata, _io.read_fit(adata).preprocessing)
        groups = root_groups(adata, root, times)
        positions = read_landscape(adata)[1]
        heights = _io.read_slot(adata, _io.LANDSCAPE, "obs", _io.height_column(_io.LANDSCAPE))
        values, tree, roots = order_as_published(positions, heights.to_numpy(), groups)
        if times is not None and len(times.stage_times) > 1:
            values = times.stage_times[0] + np.ptp(times.stage_times) * values
        bridged, built_on = np.zeros(adata.n_obs, bool), [_io.CHN, _io.LANDSCAPE]
        record |= {"positions": positions, "values": values}
    else:
        fitted = current_flow(adata)
        states, earlier = fitted.states, fitted.results
        root_groups(adata, root, states.times)  # Unlike the flow, a pseudotime needs a root.
        roots = find_roots(adata, states, _default_root(adata, states) if root is None else root)
        height = _height(adata, energy_weight)
        values, predictor, calibration = order_cells(states, roots, height)
        bridged = predictor.bridged[states.landmark]
        tree = cell_tree(states)
        built_on = [_io.STATES, _io.FLOW, *([] if height is None else [_io.CHN])]
        record |= {"predictor": predictor, "calibration": calibration}

    if bridged.any():
        warn(
            f"A gap without cells separates {bridged.sum():,} cells from the root. It was bridged at its narrowest, "
            f"so their place in the order is a guess. They are flagged in adata.obs[{bridged_key!r}]."
        )
    record["roots"] = adata.obs_names[roots].to_numpy(object)
    slots = {"obs": {key_added: values, bridged_key: bridged}, "obsp": {tree_key: tree}}
    return _io.write(adata, *earlier, _io.Result(key_added, record, slots, built_on, _io.PSEUDOTIME), copy=copy)


def place(query: AnnData, reference: AnnData, z: np.ndarray, key: str) -> dict[str, np.ndarray]:
    """Give the `obs` columns of the query's cells, whose states are `z`, under the reference's pseudotime."""
    record = _io.require(reference, key)
    if record["method"] == "paper":
        twin = nearest(_landscape.place(query, reference, z, _io.LANDSCAPE), record["positions"], 1)[1][:, 0]
        values, bridged = record["values"][twin], np.zeros(query.n_obs, bool)
    else:
        predictor = record.decode("predictor", GeodesicPredictor)
        cells = Cells.of(in_space_of(record, query, reference, z))
        values = record.decode("calibration", Calibration).apply(cells.gather(predictor.predict))
        bridged = cells.gather(predictor.is_bridged)
    return {key: values, _io.pseudotime_slot(key, "bridged"): bridged}


def _default_root(adata: AnnData, states: States) -> list[str] | None:
    """Name the roots that the flow found in the first stage, unless they are gone."""
    if states.times is None or not _io.has(adata, _io.FLOW):
        return None
    names = list(_io.require(adata, _io.FLOW)["roots"])
    return names if adata.obs_names.is_unique and adata.obs_names.isin(names).sum() == len(names) else None


def _check_options(adata: AnnData, method: str, energy_weight: float) -> None:
    _io.check_choice("method", method, ("hopland", "paper"))
    if not 0 <= energy_weight < np.inf:
        raise ValueError(f"`energy_weight` must be 0 or more, not {energy_weight!r}.")
    if method == "paper":
        _io.check_published_size(adata)


def _height(adata: AnnData, weight: float) -> np.ndarray | None:
    if not _io.has(adata, _io.CHN) or not weight:
        return None
    fit = _io.read_fit(adata)
    if fit.method == "paper" and fit.preprocessing.time_key is None:
        return None  # That network is untrained, and its energy has nothing to do with development.
    energy = _io.read_slot(adata, _io.CHN, "obs", _io.ENERGY).to_numpy()
    return weight * (energy - energy.mean()) / (energy.std() + 1e-30)
