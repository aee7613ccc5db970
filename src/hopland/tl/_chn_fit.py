"""Fit the Hopfield network."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
from anndata import AnnData

from .. import _inputs, _io
from .._feedback import log, warn
from .._fitting import current_flow, fit_flow, read_inputs
from .._hopfield import Network, Training, stage_errors
from .._io._flow import FlowArguments, stored_arguments
from .._io._regulation import PriorEdges, Regulation, Regulators, over_all_genes, prior_edges, regulator_columns
from .._io._renaming import replacing_states
from .._io._root import note_iroot, root_groups
from .._io._terminals import TerminalStates, are_stored, given_terminals, is_edited, is_users
from .._numerics import Device, Seed, in_threads, most_central, namespace, one_blas_thread
from .._paper import MAX_GENES, fit_as_published
from ._placing import check_in_place
from ._terminals import found_states, given_states

_GENES = 300
_MAX_GENES = 5_000


@one_blas_thread
def chn_fit(
    adata: AnnData,
    time_key: str | None = None,
    *,
    method: Literal["hopland", "paper"] = "hopland",
    layer: str | None = None,
    mask_var: _io.GeneMask = None,
    batch_key: str | None = None,
    condition_key: str | None = None,
    use_rep: str | None = None,
    root: _io.CellNames | None = None,
    terminal_states: TerminalStates | None = None,
    growth_key: str | None = None,
    regulators: Regulators | None = None,
    prior: PriorEdges | None = None,
    prior_strength: float = 0.75,
    gene_symbols: str | None = None,
    device: Device = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Fit a continuous Hopfield gene network to the flow of the cells.

    Its energy falls along development and has a valley at each terminal state. It builds on the stored flow. If there
    is none, or if you give any of the arguments that describe the experiment to :func:`~hopland.tl.flow`, it first fits
    one from those alone. `terminal_states` and `gene_symbols` are not among them.

    Parameters
    ----------
    adata
        Log-normalised expression.
    time_key
        Column of `obs` with capture times: numbers, labels such as `"Day3"` or `"6h"`, dates, or an ordered
        categorical. Without it, the cells are a snapshot, and flow away from `root`.
    method
        `"paper"` runs the published fit, which follows only each stage's mean.
    layer
        Layer to use instead of `.X`.
    mask_var
        The genes to model, as a mask or a column of `var`; no other gene is then read. By default, the network has
        those of `var["hopland_genes"]`, or else up to 300 informative ones, and the cells' states draw on all genes.
    batch_key
        Column of `obs` with batches, whose offsets are removed here and in every later step.
    condition_key
        Column of `obs` with conditions, which then share one set of states.
    use_rep
        An embedding in `obsm`, such as `"X_scVI"`, to take the cells' states from, here and in later steps.
    root
        Where development starts, here and in later steps: a cell's name, several, or `{column: value}`. The default
        is the earliest time, else `uns["iroot"]`, else the most central cell, so that every extreme becomes a valley.
    terminal_states
        `{name: cells}`, or a column of `obs` that labels the terminal cells and is missing for the others.
        The default is `obs["hopland_terminal"]`, which is found if you have not chosen or edited it.
    growth_key
        Column of `obs` with each cell's net rate of division, per unit of the time labels, as from
        :func:`~hopland.pp.growth_rates`. Without it, all cells are taken to multiply alike.
    regulators
        The genes that may act on others, such as transcription factors: names, or a boolean column of `var`.
        All that vary are modelled, and names that the data lack are passed over. By default, any modelled gene may.
    prior
        Known edges. A DataFrame with `source` and `target` gives their direction, and a column `weight`, `mor` or
        `sign` their sign. A list of pairs, or the first two columns of another DataFrame, gives neither.
    prior_strength
        How far edges that `prior` lacks are held back, from 0 (not at all) to 1 (they are left out).
    gene_symbols
        Column of `var` with the names that `regulators` and `prior` use, and that terminal states are called after.
    device
        `"gpu"` runs the fit on CuPy. The default is where the expression is.
    rng
        Seed or generator for the resampling and the checks by simulation. The network does not depend on it.
    copy
        Return a new object instead of writing to `adata`.

    Returns
    -------
    `None`, or the copy, with these slots written:

    `varp["chn_weights"]`
        The symmetric weights W, which make the landscape.
    `varp["chn_regulation"]`
        The directed weights, from row to column, which :func:`~hopland.get.regulation` tabulates.
    `var["chn_gain"]`, `var["chn_decay"]`, `var["chn_input"]`, `var["chn_mean"]`, `var["chn_sd"]`, `var["chn_noise"]`
        C, δ, I, the midpoint μ and width σ of the gene's sigmoid, and its noise, in the units of the data and of
        the time labels; NaN for genes that are not modelled.
    `obs["chn_energy"]`
        Each cell's energy.
    `uns["chn"]`
        `"loss"` at each step, the fit of each of the `"stages"`, and the `"recipe"` with the `"dropped_genes"`.
    `obs["hopland_terminal"]`, `obsm["X_hopland"]`
        As from :func:`~hopland.tl.flow`, unless `method="paper"`.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.chn_fit(adata, "time")
    >>> adata.obs.groupby("time")["chn_energy"].mean().is_monotonic_decreasing
    True
    """
    _io.check_choice("method", method, ("hopland", "paper"))
    if not 0 <= prior_strength <= 1:
        raise ValueError(f"`prior_strength` must be between 0 and 1, not {prior_strength!r}.")
    rng, xp = np.random.default_rng(rng), namespace(device)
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
    symbols = _io.gene_names(adata, gene_symbols)
    if method == "paper":
        options = {
            "prior": prior,
            "use_rep": use_rep,
            "terminal_states": terminal_states,
            "growth_key": growth_key,
            "condition_key": condition_key,
            "regulators": regulators,
        }
        return _fit_as_published(adata, arguments, mask_var, options, rng, copy)

    stored = stored_arguments(adata) if _io.has(adata, _io.STATES) else None
    builds_on_stored = stored is not None and not arguments.given
    if stored is not None and builds_on_stored:
        arguments = stored
        mask_var = None if stored.mask is None else adata.var_names.isin(stored.mask)
    keeps_states = builds_on_stored and terminal_states is None and are_stored(adata) and not is_edited(adata)
    if terminal_states is None and is_users(adata):
        terminal_states = _io.TERMINAL
    if terminal_states is not None:
        given_terminals(adata, terminal_states)
    chosen = _io.chosen_genes(adata, mask_var, _MAX_GENES)
    listed = np.empty(0, int) if regulators is None else regulator_columns(adata, regulators, symbols)
    if (n_genes := len(np.union1d(listed, [] if chosen is None else chosen))) > _MAX_GENES:
        raise ValueError(
            f"With the `regulators`, {n_genes:,} genes would be modelled, and the limit is {_MAX_GENES:,}."
        )
    known, sign = (None, None) if prior is None else prior_edges(prior, symbols, adata.var_names)
    inputs = read_inputs(adata, arguments, np.r_[listed, [] if chosen is None else chosen].astype(int))
    if builds_on_stored:
        fitted = current_flow(adata, gene_symbols)
        check_in_place(adata, fitted.model, fitted.states)
        fitted = replace(fitted, states=fitted.states.with_sample(inputs.sample_rows))
    else:
        fitted = fit_flow(adata, arguments, inputs, gene_symbols)
        if stored is not None and stored.time_key is not None and time_key is None:
            warn(f"This call fits a new flow from its own arguments, so without the times in {stored.time_key!r}.")
    states = fitted.states
    if keeps_states:
        flow_results = fitted.results
        labels = given_terminals(adata, _io.TERMINAL)
        marker_names = _io.require(adata, _io.TERMINAL)["markers"]
    else:
        ends = found_states(fitted) if terminal_states is None else given_states(fitted, terminal_states)
        flow_results = replacing_states(adata, fitted.results, ends, _io.CHN)
        labels = ends.slots["obs"][_io.TERMINAL]
        marker_names = ends.record["markers"]
    terminal = np.asarray(labels.codes, int)

    markers = inputs.positions(adata.var_names.get_indexer(np.asarray(marker_names).T.ravel()))
    sources = inputs.positions(listed)
    if regulators is not None and not len(sources):
        raise ValueError("None of the `regulators` varies between cells, or `mask_var` leaves them all out.")
    selected = inputs.best(_GENES, markers) if chosen is None else inputs.positions(chosen)
    modelled = inputs.genes(np.union1d(selected, sources))
    _io.check_enough_genes(modelled.cells.n_genes)
    log(f"genes: the network models {modelled.cells.n_genes:,}")
    acting = modelled.preprocessing.genes if regulators is None else inputs.preprocessing.genes[sources]
    regulation = Regulation(inputs.preprocessing, acting, regulators is not None, known, sign, prior_strength)
    training = Training(
        modelled.mean, modelled.sd, _modelled_edges(regulation, modelled.preprocessing.genes), prior_strength
    )
    regulated = regulation.among(inputs.preprocessing.genes, inputs.sample, states, fitted.flow.chain_among(states))
    train = partial(
        training.fit, modelled.sample, states, fitted.flow, terminal, xp if device else namespace(inputs.cells.device)
    )
    jobs: list[Callable[[], Any]] = [train, lambda: regulated.estimate]
    (network, loss), estimate = in_threads(lambda job: job(), jobs, "Fitting")
    smoothed, weights = estimate.profiles, estimate.weights
    log(f"network: converged after {len(loss)} steps")

    profiles = states.smooth(modelled.sample)
    record = {
        "method": method,
        "training": training,
        "loss": loss,
        "profiles": profiles,
        "regulation": regulation,
    }
    record["spread"] = (smoothed.spread * smoothed.scale)[inputs.positions(modelled.cells.columns)]
    result = _result(
        adata, modelled, network, profiles[states.landmark[states.sample]], record, rng, [_io.STATES, _io.FLOW]
    )
    result.slots["varp"][_io.REGULATION] = over_all_genes(regulated, weights, weights, adata.var_names)
    return _io.write(adata, *flow_results, result, copy=copy)


def _modelled_edges(regulation: Regulation, genes: np.ndarray) -> np.ndarray | None:
    prior = regulation.known_edges(genes)
    if prior is not None and not len(prior.source):
        raise ValueError(
            f"No edge of `prior` joins two modelled genes, which are {_io.listing(genes, 4)}. "
            "Add genes with `regulators` or `hl.pp.select_genes(include=...)`."
        )
    return None if prior is None else np.column_stack([prior.source, prior.target])


def _fit_as_published(
    adata: AnnData,
    arguments: FlowArguments,
    mask_var: _io.GeneMask,
    options: dict[str, Any],
    rng: np.random.Generator,
    copy: bool,
) -> AnnData | None:
    _io.check_published_size(adata)
    for name, value in options.items():
        if value is not None:
            raise ValueError(f'The published fit takes no `{name}`. Leave out `method="paper"`.')
    inputs = _inputs.prepare(
        adata,
        time_key=arguments.time_key,
        layer=arguments.layer,
        mask_var=mask_var,
        batch_key=arguments.batch_key,
        n_genes=_GENES,
        max_genes=MAX_GENES,
        rng=rng,
    )
    x = inputs.cells.gather(np.asarray)
    groups = [] if arguments.root is None else root_groups(adata, arguments.root, None)
    network, loss = fit_as_published(x, None if inputs.times is None else inputs.times.values, rng)
    record = {
        "method": "paper",
        "training": Training(inputs.mean, inputs.sd, None, 0.0),
        "loss": loss,
        "root": [adata.obs_names[rows[most_central(x[rows])]] for rows in groups] or None,
    }
    outdates = [_io.STATES] + ([] if is_users(adata) else [_io.TERMINAL])
    result = _result(adata, inputs, network, inputs.sample, record, rng, [])
    return _io.write(adata, result, outdates=outdates, copy=copy)


def _result(
    adata: AnnData,
    inputs: _inputs.Inputs,
    network: Network,
    denoised: np.ndarray,
    record: dict[str, Any],
    rng: np.random.Generator,
    built_on: list[str],
) -> _io.Result:
    energy, times = inputs.cells.gather(network.energy), inputs.times
    record |= {
        "recipe": inputs.preprocessing,
        "iroot": note_iroot(adata),
        "span": 1.0 if times is None else float(np.ptp(times.stage_times)),
        "lowest": inputs.sample.min(axis=0),
        "highest": inputs.sample.max(axis=0),
    }
    if times is not None:
        sizes = np.bincount(times.stage[times.known])
        rows = [np.flatnonzero(times.stage[inputs.sample_rows] == stage) for stage in range(len(sizes))]
        record["stages"] = {
            "time": times.stage_times,
            "n_cells": sizes,
            "energy": np.bincount(times.stage[times.known], energy[times.known]) / sizes,
            **stage_errors(network, inputs.sample, denoised, rows, times.stage_times, inputs.sd, rng),
        }
    return _io.Result(_io.CHN, record, _io.network_slots(network, inputs.cells, energy), built_on)
