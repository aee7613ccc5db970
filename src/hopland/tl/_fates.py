"""Fates, and each cell's probability of reaching them."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _inputs, _io
from .._cells import Cells
from .._feedback import log, warn
from .._fitting import current_flow
from .._flow import FatePredictor, Fates, merged_into, terminal_means
from .._hopfield import find_valleys, simulated_fates
from .._io._colors import borrowed_colors
from .._io._renaming import NewNames, carried_over, renamed_states
from .._io._store import stored_result
from .._io._terminals import TerminalStates, given_terminals, storable
from .._numerics import Device, Seed, namespace, one_blas_thread
from .._states import States
from ._placing import in_space_of
from ._terminals import current_states, named_by

_SIMULATED_CELLS = 128
_MOST_RUNS = 10_000


@one_blas_thread
def fates(
    adata: AnnData,
    *,
    name_by: str | None = None,
    terminal_states: TerminalStates | None = None,
    n_runs: int = 8,
    device: Device = None,
    key_added: str = _io.FATES,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Give each cell its probability of ending in each terminal state, with an SD.

    They are the absorption probabilities of the flow's Markov chain: optimal transport between capture times, and a
    walk up the pseudotime where there are none. If there is a network, it is then simulated as a check on itself, which
    :func:`~hopland.pl.fit` shows.

    If the fates have only been renamed or merged since the last run, the drivers, knockouts, trends and comparisons
    that were built on them are kept, under the new names.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.flow` or :func:`~hopland.tl.chn_fit`.
    name_by
        Column of `obs` whose labels name and colour the fates and their terminal states. A fate that holds no label's
        cells keeps its name.
    terminal_states
        `{name: cells}`, or a column of `obs` that labels the terminal cells and is missing for the others.
        The default is `obs["hopland_terminal"]`. These keep their names whatever `name_by` is.
    n_runs
        Runs of the network from each of the 128 cells that it is checked on.
    device
        `"gpu"` runs the simulations on CuPy. The default is where the expression is.
    key_added
        Key in `obsm` and `uns`. With another than the default, `hopland_fate` in the names below becomes
        `{key_added}_fate`.
    rng
        Seed or generator.
    copy
        Return a new object instead of writing to `adata`.

    Returns
    -------
    `None`, or the copy, with these slots written:

    `obsm["hopland_fates"]`
        A DataFrame with a column for each fate; rows sum to 1. A `/` in a name becomes `∕`, since files forbid it.
    `obsm["hopland_fates_sd"]`
        Their SDs, from the noise in the cell's state and from resampling the cells.
    `obs["hopland_fate"]`
        The likeliest fate. It is missing for a cell that will probably reach none, whose row is then flattened.
    `obs["hopland_fate_unassigned"]`
        The probability of reaching none: of ending in a population that is not among the terminal states.
    `obs["hopland_fate_entropy"]`
        The entropy of the row, in bits: 0 for a committed cell.
    `uns["hopland_fates"]`
        The fates' `"names"` and the model for new cells. With a network, also their `"states"` (fates × modelled
        genes), and whether each `"has_valley"` there.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.flow(adata, "time")
    >>> hl.tl.fates(adata, name_by="lineage")
    >>> sorted(adata.obsm["hopland_fates"].columns)
    ['A', 'B', 'C']
    """
    columns = [_io.fate_column(key_added, part) for part in ("", "entropy", "unassigned")]
    _io.check_key(adata, key_added, _io.FATES, obs=columns, obsm=[key_added, _io.sd_key(key_added)])
    _io.check_at_least(1, n_runs=n_runs)
    if n_runs > _MOST_RUNS:
        raise ValueError(f"`n_runs` is {n_runs:,}, and the limit is {_MOST_RUNS:,}. It does not change the fates.")
    if name_by is not None:
        _io.obs_column(adata, name_by)
    rng = np.random.default_rng(rng)
    fitted = current_flow(adata)
    states = fitted.states
    labels, results = current_states(fitted)
    labels = labels if terminal_states is None else given_terminals(adata, terminal_states)
    terminal = np.asarray(labels.codes, int)

    chain = fitted.flow.chain_to(states, terminal)
    predictor = FatePredictor.fit(states, fitted.flow, chain, terminal, rng)
    predicted = Fates(*states.cells.gather(predictor.predict))
    record = {"predictor": predictor, "chain": chain}
    built_on = [_io.STATES, _io.FLOW, *([_io.TERMINAL] if terminal_states is None else [])]
    if _io.has(adata, _io.CHN):
        record |= _network_check(adata, states, terminal, predicted, n_runs, device, rng)
        built_on.append(_io.CHN)

    names = storable(labels.categories)
    palette_key = name_by or (terminal_states if isinstance(terminal_states, str) else _io.TERMINAL)
    has_colors = name_by is not None or f"{palette_key}_colors" in adata.uns
    colors = borrowed_colors(adata, palette_key, list(labels.categories)) if has_colors else []
    replaced: dict[str, NewNames] = {}
    if name_by is not None and terminal_states is None:
        names, colors = named_by(adata, name_by, labels, _likeliest(predicted))
        new_names = dict(zip(labels.categories, names, strict=True))
        if _io.has(adata, _io.TERMINAL):
            results = [*results, renamed_states(stored_result(adata, _io.TERMINAL), new_names, colors, name_by)]
            replaced[_io.TERMINAL] = new_names
        elif _io.TERMINAL not in adata.obs.columns:
            results = [*results[:-1], renamed_states(results[-1], new_names, colors, name_by)]
    _report(predicted, names, key_added)

    slots = _slots(adata, predicted, names, key_added)
    shades = {columns[0]: colors} if colors else {}
    result = _io.Result(key_added, record | {"names": names}, slots, built_on, _io.FATES, shades)
    replaced[key_added] = _new_names(adata, key_added, predicted, names)
    return _io.write(adata, *results, result, *carried_over(adata, replaced), copy=copy)


def place(query: AnnData, reference: AnnData, z: np.ndarray, key: str) -> dict[str, Any]:
    """Give the `obs` and `obsm` entries of the query's cells, whose states are `z`, under the reference's fates."""
    record = _io.require(reference, key)
    predictor = record.decode("predictor", FatePredictor)
    predicted = Cells.of(in_space_of(record, query, reference, z)).gather(predictor.predict)
    return _slots(query, Fates(*predicted), list(record["names"]), key)


def _new_names(adata: AnnData, key: str, predicted: Fates, names: list[str]) -> NewNames:
    """Give the new name of each stored fate, if the new fates are those or sums of them. Otherwise there are none."""
    if not _io.has(adata, key) or key not in adata.obsm:
        return {}
    old = _io.read_fates(adata, key)
    whole = merged_into(old.to_numpy(), predicted.probabilities)
    return {} if whole is None else {name: names[fate] for name, fate in zip(old.columns, whole, strict=True)}


def _network_check(
    adata: AnnData,
    states: States,
    terminal: np.ndarray,
    predicted: Fates,
    n_runs: int,
    device: Device,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """Find which terminal states are valleys of the network, and where its simulations take some cells."""
    fit = _io.read_fit(adata)
    cells = _io.transform(adata, fit.preprocessing)
    sample = cells.take(states.sample)
    _inputs.check_unchanged(adata, states.sample, sample)
    ends = terminal_means(states, terminal, sample)
    valleys = find_valleys(fit.network, ends, fit.training.centre, fit.training.scale)
    starts = np.tile(sample[:_SIMULATED_CELLS], (n_runs, 1))
    xp = namespace(device or cells.device)
    reached = simulated_fates(fit.network, starts, ends, fit.training.scale, fit.span, rng, xp)
    return {
        "states": valleys.states,
        "has_valley": valleys.stable,
        "stored": predicted.probabilities[states.sample[:_SIMULATED_CELLS]],
        "simulated": (reached.reshape(n_runs, -1, 1) == np.arange(len(ends))).mean(axis=0),
    }


def _likeliest(predicted: Fates) -> np.ndarray:
    return np.where(predicted.unassigned > 0.5, -1, predicted.probabilities.argmax(axis=1))


def _report(predicted: Fates, names: list[str], key: str) -> None:
    shares = zip(names, predicted.probabilities.mean(axis=0), strict=True)
    log("fates: " + ", ".join(f"{name} ({share:.0%})" for name, share in shares))
    if n_unassigned := np.count_nonzero(_likeliest(predicted) < 0):
        warn(
            f"{n_unassigned:,} cells head for an end that is not among the terminal states, so they have no fate in "
            f"adata.obs[{_io.fate_column(key)!r}]. `hl.tl.terminal_states` shows the ends that the cells have."
        )


def _slots(adata: AnnData, predicted: Fates, names: list[str], key: str) -> dict[str, Any]:
    frame = partial(pd.DataFrame, index=adata.obs_names, columns=names, copy=False)
    return {
        "obsm": {key: frame(predicted.probabilities), _io.sd_key(key): frame(predicted.sd)},
        "obs": {
            _io.fate_column(key): pd.Categorical.from_codes(_likeliest(predicted), pd.Index(names)),
            _io.fate_column(key, "entropy"): predicted.entropy,
            _io.fate_column(key, "unassigned"): predicted.unassigned,
        },
    }
