"""Find the populations in which development ends."""

from dataclasses import replace

from anndata import AnnData

from .. import _io
from .._fitting import current_flow, fit_flow, read_inputs
from .._flow import MAX_ENDS
from .._io._flow import FlowArguments, stored_arguments, stored_symbols
from .._io._renaming import renamed_states, replacing_states
from .._numerics import Seed, one_blas_thread
from ._terminals import found_states, named_by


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

    :func:`~hopland.tl.flow` does this itself. Use this call to name the states, to ask for another number of them, or
    to undo your edits. It builds on the stored flow. Given any of the flow's arguments, it fits the flow again with
    those changed.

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
        How many states to take, the best supported first. By default, the data decide.
    layer
        Layer to use instead of `.X`.
    mask_var
        The only genes to read, as a mask or a column of `var`.
    batch_key
        Column of `obs` with batches, whose offsets are removed.
    use_rep
        An embedding in `obsm`, such as `"X_scVI"`, to take the cells' states from.
    gene_symbols
        Column of `var` with the symbols by which the cell cycle's genes are known, and the states are named.
    rng
        Has no effect, since nothing is drawn at random.
    copy
        Return a new object instead of writing to `adata`.

    Returns
    -------
    `None`, or the copy, with the slots that :func:`~hopland.tl.flow` writes.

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
        if n_states > MAX_ENDS:
            raise ValueError(f"`n_states` is {n_states:,}, and the limit is {MAX_ENDS}.")
    if name_by is not None:
        _io.obs_column(adata, name_by)
    _io.gene_names(adata, gene_symbols)
    changes = FlowArguments.of(
        adata, mask_var, time_key=time_key, root=root, batch_key=batch_key, use_rep=use_rep, layer=layer
    ).given
    stored = stored_arguments(adata)
    if changes or stored is None:
        arguments = replace(stored or FlowArguments(), **changes)
        inputs = read_inputs(adata, arguments)
        fitted = fit_flow(adata, arguments, inputs, gene_symbols or stored_symbols(adata))
    else:
        fitted = current_flow(adata, gene_symbols)

    ends = found_states(fitted, n_states)
    if name_by is not None:
        labels = ends.slots["obs"][_io.TERMINAL]
        chain = fitted.flow.chain_to(fitted.states, labels.codes.astype(int))
        fate = chain.fate_probabilities.argmax(axis=1)[fitted.states.landmark]
        names, colors = named_by(adata, name_by, labels, fate)
        ends = renamed_states(ends, dict(zip(labels.categories, names, strict=True)), colors, name_by)
    return _io.write(adata, *replacing_states(adata, fitted.results, ends), copy=copy)
