"""Find the populations in which development ends."""

import numpy as np
from anndata import AnnData

from .. import _inputs, _io
from .._flow import Flow
from .._io._root import stored_roots
from .._io._terminals import MAX_STATES
from .._numerics import Seed, one_blas_thread
from ._flow import find_roots, found_terminals, roots_of_fit, terminal_result
from ._states import Source, current_states, fit_states


@one_blas_thread
def terminal_states(
    adata: AnnData,
    time_key: str | None = None,
    *,
    root: _io.CellNames | None = None,
    name_by: str | None = None,
    n_states: int | None = None,
    layer: str | None = None,
    mask_var: _io.GeneMask = None,
    batch_key: str | None = None,
    use_rep: str | None = None,
    gene_symbols: str | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Find the populations in which development ends, with or without capture times.

    :func:`~hopland.tl.chn_fit` does this itself if need be. Run it first to see the states, with
    :func:`~hopland.pl.terminal_states`, and to merge, drop, rename or replace them in `obs["hopland_terminal"]`.
    Arguments that you leave out follow an earlier fit, and a later fit follows those that you give.

    Parameters
    ----------
    adata
        Log-normalised expression.
    time_key
        Column of `obs` with capture times.
    root
        Where development starts: a cell's name, several, or `{column: value}`. The default is the earliest time,
        else `uns["iroot"]`. With neither it is the most central cell, and the stem cells may count as an end.
    name_by
        Column of `obs` whose labels name and colour the states. By default, each is named after its best marker.
    n_states
        How many states to take, the most prominent first. By default, the data decide.
    layer
        Layer to use instead of `.X`.
    mask_var
        The only genes to read, as a mask or a column of `var`.
    batch_key
        Column of `obs` with batches, whose offsets are removed.
    use_rep
        An embedding in `obsm`, such as `"X_scVI"`, to take the cells' states from.
    gene_symbols
        Column of `var` with the names of the markers that the states are called after.
    rng
        Seed or generator for the support. The states and their names do not depend on it.
    copy
        Return a new object instead of writing to `adata`.

    Returns
    -------
    `None`, or the copy, with these slots written:

    `obs["hopland_terminal"]`
        Each cell's terminal state, missing for most cells. You may edit it.
    `obs["hopland_terminal_found"]`
        The same, to be left as it is, so that edits can be traced and undone.
    `uns["hopland_terminal"]`
        The states' `"names"`, `"support"` and `"markers"`, which :func:`~hopland.get.terminal_states` tabulates.
    `obsm["X_hopland"]`, `uns["hopland_states"]`
        The cells' states, and the landmarks among them.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.terminal_states(adata, "time", name_by="lineage")
    >>> sorted(adata.obs["hopland_terminal"].cat.categories)
    ['A', 'B', 'C']
    """
    if n_states is not None:
        _io.check_at_least(1, n_states=n_states)
        if n_states > MAX_STATES:
            raise ValueError(f"`n_states` is {n_states:,}, and the limit is {MAX_STATES}.")
    if name_by is not None:
        _io.obs_column(adata, name_by)
    earlier = Source.stored(adata)
    source = Source.given(adata, time_key, layer, batch_key, use_rep, mask_var).following(earlier)
    inputs = source.read(adata)
    _inputs.check_times(inputs)
    is_stored = source == earlier and _io.has(adata, _io.STATES)
    placed = current_states(adata) if is_stored else fit_states(adata, source, inputs)
    states = placed.states.with_sample(inputs.sample_rows)
    root_given = root is not None or stored_roots(adata)[1]
    roots = roots_of_fit(adata, states) if root is None and root_given else find_roots(adata, states, root)
    flow = Flow(states, roots, found_terminals(states, roots, n_states))
    result = terminal_result(
        adata,
        flow,
        inputs,
        None,
        np.random.default_rng(rng),
        name_by=name_by,
        gene_symbols=gene_symbols,
        chosen=True,
        leads=True,
        root_given=root_given,
    )
    return _io.write(adata, *placed.results, result, copy=copy)
