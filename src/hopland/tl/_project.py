"""Put new cells on a fitted reference."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _inputs, _io
from .._io._landscape import read_surface
from .._io._lazy import load_names
from .._io._names import UnknownNameError
from .._io._records import keys_of
from .._numerics import one_blas_thread
from .._states import Outliers
from . import _delorean, _fates, _landscape, _pseudotime, _states

Slots: TypeAlias = dict[str, dict[str, Any]]

_TOOLS = (_io.CHN, _io.LANDSCAPE, _io.PSEUDOTIME, _io.FATES, _io.DELOREAN)  # DeLorean may read the fates


@one_blas_thread
def project(query: AnnData, reference: AnnData, *, copy: bool = False) -> AnnData | None:
    """Give new cells the results that the reference has, without fitting anything.

    Genes are matched by name. The query must be normalised as the reference was. Results of the query's own fits
    give way to the reference's.

    Parameters
    ----------
    query
        The new cells, with all genes that the reference's fits model, and any embedding that they used.
    reference
        After :func:`~hopland.tl.chn_fit`, :func:`~hopland.tl.delorean` or both, and any later steps.
    copy
        Return a new object instead of writing to `query`.

    Returns
    -------
    `None`, or the copy, with those of these slots that the reference has. Results that it has under a `key_added` get
    the same keys in the query.

    `obs["chn_energy"]`, `obsm["X_landscape"]`, `obs["hopland_pseudotime"]`
        As in the reference.
    `obsm["hopland_fates"]`, `obs["hopland_fate"]` and the other results of :func:`~hopland.tl.fates`
        Likewise.
    `obs["delorean_pseudotime"]`, `obs["delorean_sd"]`, `obs["delorean_lower"]`, `obs["delorean_upper"]`
        Likewise.
    `obsm["X_hopland"]`, `obs["hopland_outlier"]`
        Always: the cell's state, and whether the cell is unlike every cell of the reference, which makes its other
        values meaningless.

    Examples
    --------
    >>> import hopland as hl
    >>> reference, mutant = hl.datasets.simulated(), hl.datasets.simulated(speed=0.5, rng=1)
    >>> hl.tl.chn_fit(reference, "time")
    >>> hl.tl.pseudotime(reference)
    >>> hl.tl.project(mutant, reference)
    >>> round(mutant.obs.query("time == 4")["hopland_pseudotime"].median())
    2
    """
    keys = {tool: keys_of(reference, tool) for tool in _TOOLS}
    fits = keys[_io.CHN] + keys[_io.DELOREAN] or [_io.CHN]
    fitted = [_io.read_preprocessing(reference, step) for step in fits]
    load_names(query)
    for preprocessing in fitted:
        _check_genes(query, preprocessing)
    cells = _io.transform(query, fitted[0])
    _io.check_logged(replace(cells, offsets=None).take(np.arange(min(query.n_obs, 100))), fitted[0].layer)
    placed = _states.current_states(reference)
    known = _io.transform(reference, fitted[0]).take(placed.states.sample)
    _inputs.check_unchanged(reference, placed.states.sample, known)
    z = _states.place(query, reference, placed)
    slots: Slots = {"obs": {_io.OUTLIER: cells.gather(Outliers.fit(placed.states, known).flags, z)}, "obsm": {}}

    def place(tool: str, key: str) -> Slots:
        if tool == _io.CHN:
            return {"obs": {_io.ENERGY: cells.gather(_io.read_fit(reference).network.energy)}}
        if tool == _io.LANDSCAPE:
            return {"obsm": {_io.positions_key(key): _landscape.place(query, reference, z, key)}}
        if tool == _io.PSEUDOTIME:
            return {"obs": _pseudotime.place(query, reference, z, key)}
        if tool == _io.FATES:
            return _fates.place(query, reference, z, key)
        return {"obs": _delorean.place(query, reference, key=key, obsm=slots["obsm"])}

    steps = {key: tool for tool in keys for key in keys[tool]}
    for key, tool in steps.items():
        written = place(tool, key)
        _io.check_key(query, key, tool, **written)
        for slot, entries in written.items():
            slots[slot] |= entries
    if keys[_io.CHN] or not _io.has(query, _io.STATES):
        slots["obsm"][_io.COORDINATES], steps[_io.STATES] = z, _io.STATES
    columns = [column for column in map(_io.fate_column, keys[_io.FATES]) if f"{column}_colors" in reference.uns]
    colors = {column: list(_io.computed(reference.uns[f"{column}_colors"])) for column in columns}
    surfaces = {key: read_surface(reference, key) for key in keys[_io.LANDSCAPE]}
    layers = {_io.delorean_column(key, "pseudotime"): fitted[fits.index(key)].layer for key in keys[_io.DELOREAN]}
    layers |= dict.fromkeys(keys[_io.PSEUDOTIME], fitted[0].layer)
    record = {"keys": list(steps), "surfaces": surfaces, "time_key": fitted[0].time_key, "layers": layers}
    # A model of the query's own would no longer match the values beside it.
    outdates = [step for step in steps if not _io.same_result(query, reference, step)]
    result = _io.Result(_io.PROJECTION, record, slots, [_io.CHN], colors=colors)
    return _io.write(query, result, outdates=outdates, copy=copy)


def _check_genes(query: AnnData, preprocessing: _io.Preprocessing) -> None:
    missing = preprocessing.genes[~pd.Index(preprocessing.genes).isin(query.var_names)]
    if len(missing):
        raise UnknownNameError(
            f"The query lacks {len(missing)} of the {len(preprocessing.genes)} genes that the reference was fitted on: "
            f"{_io.listing(missing)}. Name genes as the reference does, and project before filtering them; or fit "
            "again on `reference[:, reference.var_names.isin(query.var_names)].copy()`."
        )
