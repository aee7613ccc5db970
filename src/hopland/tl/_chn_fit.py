"""Fit the Hopfield network."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _inputs, _io
from .._feedback import log
from .._flow import Flow
from .._hopfield import Network, Training, stage_errors
from .._io._regulation import PriorEdges, Regulation, Regulators, prior_edges, regulator_columns
from .._io._root import note_iroot, root_groups, stored_roots
from .._io._terminals import TerminalStates, given_terminals, storable, users_terminals
from .._numerics import Device, Seed, in_threads, most_central, namespace, one_blas_thread
from .._paper import MAX_GENES, fit_as_published
from ._flow import find_roots, found_terminals, keeping_colors, read_growth, roots_of_fit, terminal_result
from ._regulation import Regulated
from ._states import Source, fit_states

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

    Its energy falls along development and has a valley at each terminal state. After
    :func:`~hopland.tl.terminal_states`, arguments that you leave out follow that call.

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
        As from :func:`~hopland.tl.terminal_states`, unless `method="paper"`.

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
    source = Source.given(adata, time_key, layer, batch_key, use_rep, mask_var)
    symbols = _io.gene_names(adata, gene_symbols)
    if method == "paper":
        options = {
            "prior": prior,
            "use_rep": use_rep,
            "terminal_states": terminal_states,
            "growth_key": growth_key,
            "regulators": regulators,
        }
        return _fit_as_published(adata, source, mask_var, root, options, rng, copy)

    follows = _io.has(adata, _io.TERMINAL) and bool(_io.require(adata, _io.TERMINAL)["leads"])
    source = source.following(Source.stored(adata)) if follows else source
    if growth_key is not None:
        _io.obs_column(adata, growth_key)
    if growth_key is not None and source.time_key is None:
        raise ValueError("`growth_key` needs capture times, since growth acts between them. Give `time_key` too.")
    given = users_terminals(adata) if terminal_states is None else given_terminals(adata, terminal_states)
    chosen = _io.chosen_genes(adata, mask_var, _MAX_GENES)
    listed = np.empty(0, int) if regulators is None else regulator_columns(adata, regulators, symbols)
    if (n_genes := len(np.union1d(listed, [] if chosen is None else chosen))) > _MAX_GENES:
        raise ValueError(
            f"With the `regulators`, {n_genes:,} genes would be modelled, and the limit is {_MAX_GENES:,}."
        )
    known, sign = (None, None) if prior is None else prior_edges(prior, symbols, adata.var_names)
    inputs = source.read(adata, np.r_[listed, [] if chosen is None else chosen].astype(int))
    _inputs.check_times(inputs)

    placed = fit_states(adata, source, inputs)
    states, root_given = placed.states, root is not None or (follows and stored_roots(adata)[1])
    roots = roots_of_fit(adata, states) if root is None and root_given else find_roots(adata, states, root)
    terminal = found_terminals(states, roots) if given is None else np.asarray(given.codes, int)
    flow = Flow(states, roots, terminal, read_growth(adata, growth_key, states))
    names = None if given is None else storable(given.categories)
    ends = terminal_result(
        adata,
        flow,
        inputs,
        names,
        rng,
        gene_symbols=gene_symbols,
        chosen=given is not None,
        leads=follows,
        root_given=root_given,
    )
    if given is not None and not isinstance(terminal_states, Mapping):
        ends = keeping_colors(adata, ends, str(terminal_states or _io.TERMINAL))

    markers = pd.Index(inputs.preprocessing.genes).get_indexer(ends.record["markers"].T.ravel())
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
    regulated = Regulated(regulation, inputs.preprocessing.genes, inputs.sample, states, flow.chain)
    train = partial(training.fit, modelled.sample, flow, xp if device else namespace(inputs.cells.device))
    jobs: list[Callable[[], Any]] = [train, lambda: regulated.estimate]
    (network, loss), estimate = in_threads(lambda job: job(), jobs, "Fitting")
    smoothed, weights = estimate.profiles, estimate.weights
    log(f"network: converged after {len(loss)} steps")

    profiles = states.smooth(modelled.sample)
    record = {
        "method": method,
        "training": training,
        "loss": loss,
        "growth_key": growth_key,
        "profiles": profiles,
        "regulation": regulation,
    }
    record["spread"] = (smoothed.spread * smoothed.scale)[inputs.positions(modelled.cells.columns)]
    result = _result(adata, modelled, network, profiles[states.landmark[states.sample]], record, rng, [_io.STATES])
    result.slots["varp"][_io.REGULATION] = regulated.over_all_genes(weights, weights, adata.var_names)
    return _io.write(adata, *placed.results, ends, result, copy=copy)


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
    source: Source,
    mask_var: _io.GeneMask,
    root: _io.CellNames | None,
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
        time_key=source.time_key,
        layer=source.layer,
        mask_var=mask_var,
        batch_key=source.batch_key,
        n_genes=_GENES,
        max_genes=MAX_GENES,
        rng=rng,
    )
    x, groups = inputs.cells.gather(np.asarray), [] if root is None else root_groups(adata, root, None)
    network, loss = fit_as_published(x, None if inputs.times is None else inputs.times.values, rng)
    record = {
        "method": "paper",
        "training": Training(inputs.mean, inputs.sd, None, 0.0),
        "loss": loss,
        "roots": [adata.obs_names[rows[most_central(x[rows])]] for rows in groups],
        "root_given": root is not None,
    }
    outdates = [_io.STATES] + ([_io.TERMINAL] if users_terminals(adata) is None else [])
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
