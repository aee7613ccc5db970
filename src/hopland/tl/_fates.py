"""Fates, and each cell's probability of reaching them."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _inputs, _io
from .._cells import Cells
from .._feedback import log, warn
from .._flow import FatePredictor, Fates
from .._hopfield import find_valleys, simulated_fates
from .._io._colors import borrowed_colors
from .._io._terminals import TerminalStates, storable
from .._numerics import Device, Seed, namespace, one_blas_thread
from ._flow import flow_to, named_by
from ._states import in_space_of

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

    They are the absorption probabilities of a Markov chain among the cells: optimal transport between capture times,
    and a walk up the pseudotime where there are none. The network is then simulated as a check on itself, which
    :func:`~hopland.pl.fit` shows.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.chn_fit`.
    name_by
        Column of `obs` whose labels name and colour the fates. A fate that holds no label's cells keeps its name.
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
        The likeliest fate. It is missing for a cell that will probably reach none, whose row is then flat.
    `obs["hopland_fate_unassigned"]`
        The probability of reaching none: of ending in a population that is not among the terminal states.
    `obs["hopland_fate_entropy"]`
        The entropy of the row, in bits: 0 for a committed cell.
    `uns["hopland_fates"]`
        The fates' `"names"`, their `"states"` (fates × modelled genes), whether each `"has_valley"` in the
        network, and the model for new cells.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.chn_fit(adata, "time")
    >>> hl.tl.fates(adata, name_by="lineage")
    >>> sorted(adata.obsm["hopland_fates"].columns)
    ['A', 'B', 'C']
    """
    columns = [_io.fate_column(key_added, part) for part in ("", "entropy", "unassigned")]
    _io.check_key(adata, key_added, _io.FATES, obs=columns, obsm=[key_added, _io.sd_key(key_added)])
    _io.check_at_least(1, n_runs=n_runs)
    if n_runs > _MOST_RUNS:
        raise ValueError(f"`n_runs` is {n_runs:,}, and the limit is {_MOST_RUNS:,}. It does not change the fates.")
    fit, rng = _io.read_fit(adata), np.random.default_rng(rng)
    cells = _io.transform(adata, fit.preprocessing)
    xp = namespace(device or cells.device)
    if name_by is not None:
        _io.obs_column(adata, name_by)
    flow, names, earlier = flow_to(adata, terminal_states, rng)
    sample = cells.take(flow.states.sample)
    _inputs.check_unchanged(adata, flow.states.sample, sample)

    predictor = FatePredictor.fit(flow, rng)
    predicted = Fates(*flow.states.cells.gather(predictor.predict))
    palette_key = name_by or (terminal_states if isinstance(terminal_states, str) else _io.TERMINAL)
    colors = borrowed_colors(adata, palette_key, list(names)) if name_by or f"{palette_key}_colors" in adata.uns else []
    if name_by is not None and terminal_states is None:
        names, colors = named_by(adata, name_by, names, flow.terminal, _likeliest(predicted))
    names = storable(names)
    _report(predicted, names, key_added)

    ends, training = flow.terminal_means(sample), fit.training
    valleys, starts = find_valleys(fit.network, ends, training.centre, training.scale), sample[:_SIMULATED_CELLS]
    reached = simulated_fates(fit.network, np.tile(starts, (n_runs, 1)), ends, training.scale, fit.span, rng, xp)
    record = {
        "names": names,
        "states": valleys.states,
        "has_valley": valleys.stable,
        "predictor": predictor,
        "chain": flow.chain,
        "stored": predicted.probabilities[flow.states.sample[:_SIMULATED_CELLS]],
        "simulated": (reached.reshape(n_runs, -1, 1) == np.arange(len(names))).mean(axis=0),
    }
    built_on = [_io.CHN, _io.STATES, *([_io.TERMINAL] if terminal_states is None else [])]
    slots, shades = _slots(adata, predicted, names, key_added), {columns[0]: colors} if colors else {}
    return _io.write(adata, *earlier, _io.Result(key_added, record, slots, built_on, _io.FATES, shades), copy=copy)


def place(query: AnnData, reference: AnnData, z: np.ndarray, key: str) -> dict[str, Any]:
    """Give the `obs` and `obsm` entries of the query's cells, whose states are `z`, under the reference's fates."""
    record = _io.require(reference, key)
    predictor = record.decode("predictor", FatePredictor)
    predicted = Cells.of(in_space_of(record, query, reference, z)).gather(predictor.predict)
    return _slots(query, Fates(*predicted), list(record["names"]), key)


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
