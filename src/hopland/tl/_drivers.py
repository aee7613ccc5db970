"""Find the genes that decide each branch."""

import numpy as np
from anndata import AnnData

from .. import _io
from .._flow import Tree
from .._io._orderings import default_ordering, read_ordering
from .._numerics import Seed, group_means, one_blas_thread
from .._regulation import branch_drivers
from ._regulation import chain_of_fates, read_regulated


@one_blas_thread
def drivers(
    adata: AnnData,
    pseudotime_key: str | None = None,
    *,
    n_resamples: int = 10,
    fates_key: str = _io.FATES,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Find, for each branch of the lineage tree, when each gene diverges and whether others follow it.

    Deciders diverge early, and the directed regulation traces part of the branch to them. Markers only follow.
    If the fit was given `regulators`, only those can decide.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.fates` and :func:`~hopland.tl.pseudotime`.
    pseudotime_key
        Column of `obs` with the pseudotime in which onsets are given. By default `"hopland_pseudotime"`, or
        `"delorean_pseudotime"` if there is only that.
    n_resamples
        Bootstrap samples of the cells, to which the flow and the regulation are fitted again for the stability.
    fates_key
        The `key_added` of the fates.
    rng
        Seed or generator.
    copy
        Return a new object instead of writing to `adata`.

    Returns
    -------
    `None`, or the copy, with `uns["hopland_drivers"]`, which :func:`~hopland.get.drivers` tabulates.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.chn_fit(adata, "time")
    >>> hl.tl.pseudotime(adata)
    >>> hl.tl.fates(adata, name_by="lineage")
    >>> hl.tl.drivers(adata)
    >>> hl.get.drivers(adata)["branch"].nunique()
    2
    """
    _io.check_at_least(2, n_resamples=n_resamples)
    pseudotime_key = pseudotime_key or default_ordering(adata)
    tree = Tree.of(_io.read_fates(adata, fates_key), read_ordering(adata, pseudotime_key).values)
    if not tree.branches:
        raise ValueError("There is only one fate, and so no branch. `hl.tl.perturb` ranks the genes that block it.")
    states, chain, earlier = chain_of_fates(adata, fates_key)
    known, n_landmarks = np.isfinite(tree.pseudotime), len(chain.mass)
    pseudotime = group_means(tree.pseudotime[known], states.landmark[known], n_landmarks)
    pseudotime[np.bincount(states.landmark[known], minlength=n_landmarks) == 0] = np.nan
    sides = np.array([[np.isin(range(len(tree.names)), side) for side in branch.sides] for branch in tree.branches])

    regulated = read_regulated(adata, states, chain)
    estimates = [regulated.estimate, *regulated.resamples(n_resamples, np.random.default_rng(rng))]
    table = branch_drivers(estimates, regulated.sources, sides, pseudotime)
    record = {"fates": tree.names, "sides": sides, "genes": regulated.genes, "table": table}
    result = _io.Result(_io.DRIVERS, record, {}, [_io.CHN, fates_key, pseudotime_key])
    return _io.write(adata, *earlier, result, copy=copy)
