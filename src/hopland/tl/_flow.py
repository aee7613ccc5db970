"""Fit the flow of the cells: the model that pseudotime, fates, comparisons and the network build on."""

from anndata import AnnData

from .. import _io
from .._fitting import fit_flow, read_inputs
from .._io._flow import FlowArguments
from .._io._renaming import replacing_states
from .._io._terminals import TerminalStates, are_stored, given_terminals, rests_on_edits
from .._numerics import one_blas_thread
from ._terminals import found_states, given_states


@one_blas_thread
def flow(
    adata: AnnData,
    time_key: str | None = None,
    *,
    root: _io.CellNames | None = None,
    terminal_states: TerminalStates | None = None,
    growth_key: str | None = None,
    batch_key: str | None = None,
    condition_key: str | None = None,
    use_rep: str | None = None,
    layer: str | None = None,
    mask_var: _io.GeneMask = None,
    gene_symbols: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Fit the cells' states, their roots and terminal states, and the transitions between them.

    This is the one place where an experiment is described. It reads only its own arguments, and the later steps follow
    it: :func:`~hopland.tl.pseudotime`, :func:`~hopland.tl.fates`, :func:`~hopland.get.transitions`,
    :func:`~hopland.tl.compare` and :func:`~hopland.tl.project` need nothing more. Nothing in it is random.

    Parameters
    ----------
    adata
        Log-normalised expression.
    time_key
        Column of `obs` with capture times: numbers, labels such as `"Day3"` or `"6h"`, dates, or an ordered
        categorical. Without it, the cells are a snapshot, and flow away from `root`.
    root
        Where development starts: a cell's name, several, or `{column: value}`. The default is the earliest time,
        else `uns["iroot"]`. With neither it is the most central cell, and the stem cells may count as an end.
    terminal_states
        `{name: cells}`, or a column of `obs` that labels the terminal cells and is missing for the others.
        By default they are found, unless you have edited `obs["hopland_terminal"]`.
    growth_key
        Column of `obs` with each cell's net rate of division, per unit of the time labels, as from
        :func:`~hopland.pp.growth_rates`. Without it, all cells are taken to multiply alike.
    batch_key
        Column of `obs` with batches, whose offsets are removed here and in every later step.
    condition_key
        Column of `obs` with conditions, such as genotypes. They then share one set of states: genes that a condition
        shifts in all its cells make no new state, while its delays and its changes of fate stay.
    use_rep
        An embedding in `obsm`, such as `"X_scVI"`, to take the cells' states from.
    layer
        Layer to use instead of `.X`.
    mask_var
        The only genes to read, as a mask or a column of `var`.
    gene_symbols
        Column of `var` with the symbols by which the cell cycle's genes are known, and terminal states are named.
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
    `uns["hopland_flow"]`
        The `"arguments"`, the names of the `"roots"`, and the model.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.flow(adata, "time")
    >>> hl.tl.fates(adata, name_by="lineage")
    >>> sorted(adata.obsm["hopland_fates"].columns)
    ['A', 'B', 'C']
    """
    arguments = FlowArguments.of(
        adata,
        mask_var,
        time_key=time_key,
        root=root,
        growth_key=growth_key,
        batch_key=batch_key,
        condition_key=condition_key,
        use_rep=use_rep,
        layer=layer,
    )
    _io.gene_names(adata, gene_symbols)
    keeps_edits = terminal_states is None and rests_on_edits(adata)
    if keeps_edits:
        terminal_states = _io.TERMINAL
    if terminal_states is not None:
        given_terminals(adata, terminal_states)
    inputs = read_inputs(adata, arguments)
    fitted = fit_flow(adata, arguments, inputs, gene_symbols)
    if not fitted.results and are_stored(adata):
        were_found = {"source", "n_states"}.isdisjoint(_io.require(adata, _io.TERMINAL))
        if keeps_edits or (terminal_states is None and were_found):
            return _io.write(adata, copy=copy)  # The same flow again keeps its states, with their names and edits.
    ends = found_states(fitted) if terminal_states is None else given_states(fitted, terminal_states)
    return _io.write(adata, *replacing_states(adata, fitted.results, ends), copy=copy)
