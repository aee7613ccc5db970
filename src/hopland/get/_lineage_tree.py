"""The tree in which the fates part."""

import igraph
import numpy as np
from anndata import AnnData

from .. import _io
from .._flow import FatePredictor, Tree, branch_interval, pseudotime_error
from .._io._orderings import default_ordering, read_ordering


def lineage_tree(
    adata: AnnData, pseudotime_key: str | None = None, *, level: float = 0.9, fates_key: str = _io.FATES
) -> igraph.Graph:
    """Give the lineage tree: from the root, through the points where cells choose, to the fates.

    Two groups of fates part at the pseudotime that best divides the cells that could still reach either from
    those that have chosen.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.fates` and :func:`~hopland.tl.pseudotime`.
    pseudotime_key
        Column of `obs` with any pseudotime.
        By default "hopland_pseudotime", or "delorean_pseudotime" if there is only that.
    level
        Probability of the branches' intervals, which allow for other cells and another fit.
    fates_key
        The `key_added` of the fates.

    Returns
    -------
    A directed tree. Each vertex has a `name`, a `kind` (`"root"`, `"branch"` or `"fate"`), a `pseudotime`, and the
    name of a `cell` that stands there. A branch also has the `lower` and `upper` end of its pseudotime's interval.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.flow(adata, "time")
    >>> hl.tl.pseudotime(adata)
    >>> hl.tl.fates(adata, name_by="lineage")
    >>> tree = hl.get.lineage_tree(adata)
    >>> tree.distances("root", ["A", "B", "C"])
    [[2, 3, 3]]
    """
    if not 0 < level < 1:
        raise ValueError(f"`level` must lie between 0 and 1, such as 0.9, not {level!r}.")
    ordering = read_ordering(adata, pseudotime_key or default_ordering(adata))
    found = Tree.of(_io.read_fates(adata, fates_key), ordering.values)
    names, branches, probabilities = np.array(found.names, object), found.branches, found.probabilities
    cells, time, draws = adata.obs_names[found.rows], found.pseudotime[found.rows], _draws(adata, fates_key, found)

    times = None if ordering.preprocessing is None else _io.transform_times(adata, ordering.preprocessing)
    error = pseudotime_error(time, 1 if times is None else len(times.stage_times))

    tree = igraph.Graph(directed=True)
    tree.add_vertex("root", kind="root", pseudotime=float(time.min()), cell=cells[time.argmin()])
    vertex: dict[tuple[int, ...], int] = {}
    for fate, name in enumerate(names):
        committed = np.flatnonzero(probabilities[:, fate] >= 0.8 * probabilities[:, fate].max())
        cell = committed[np.argsort(time[committed])[int(0.9 * len(committed))]]
        end = max([time[cell], *(branch.time for branch in branches if fate in sum(branch.sides, ()))])
        vertex[fate,] = tree.add_vertex(name, kind="fate", pseudotime=float(end), cell=cells[cell]).index
    for branch in branches:
        name = " | ".join(", ".join(names[list(side)]) for side in branch.sides)
        lower, upper = branch_interval(branch, draws, time, level, error)
        point = tree.add_vertex(
            name, kind="branch", pseudotime=branch.time, lower=lower, upper=upper, cell=cells[branch.cell]
        ).index
        tree.add_edges([(point, vertex.pop(side)) for side in branch.sides])
        vertex[sum(branch.sides, ())] = point
    tree.add_edge(0, *vertex.values())
    return tree


def _draws(adata: AnnData, fates_key: str, tree: Tree) -> np.ndarray:
    """Give the cells' probabilities under each resampled chain, or just as they are if the fates stored none."""
    record = _io.require(adata, fates_key) if _io.has(adata, fates_key) else _io.Record(fates_key, {})
    if "chain" not in record or _io.COORDINATES not in adata.obsm:
        return tree.probabilities[None]
    z = np.asarray(_io.computed(adata.obsm[_io.COORDINATES]))
    return record.decode("predictor", FatePredictor).resampled(z[tree.rows])
