"""Put new cells on a fitted reference."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _inputs, _io
from .._fitting import current_flow
from .._io._landscape import read_surface
from .._io._lazy import load_names
from .._io._names import UnknownNameError
from .._io._records import keys_of
from .._numerics import one_blas_thread
from .._states import Outliers
from . import _delorean, _fates, _landscape, _placing, _pseudotime

type Slots = dict[str, dict[str, Any]]

_TOOLS = (_io.CHN, _io.LANDSCAPE, _io.PSEUDOTIME, _io.FATES, _io.DELOREAN)  # DeLorean may read the fates


@one_blas_thread
def project(query: AnnData, reference: AnnData, *, copy: bool = False) -> AnnData | None:
    """Give new cells the results that the reference has, without fitting anything.

    Genes are matched by name. The query must be normalised as the reference was. Results of the query's own fits
    give way to the reference's.

    Parameters
    ----------
    query
        The new cells, with any embedding that the reference used, and all genes that its network and DeLorean
        model. Of the genes of its state space, half are enough.
    reference
        After :func:`~hopland.tl.flow`, :func:`~hopland.tl.chn_fit` or :func:`~hopland.tl.delorean`, and later steps.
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
    >>> hl.tl.flow(reference, "time")
    >>> hl.tl.pseudotime(reference)
    >>> hl.tl.project(mutant, reference)
    >>> round(mutant.obs.query("time == 4")["hopland_pseudotime"].median())
    2
    """
    keys = {tool: keys_of(reference, tool) for tool in _TOOLS}
    models = {step: _io.read_preprocessing(reference, step) for step in keys[_io.CHN] + keys[_io.DELOREAN]}
    load_names(query)
    for preprocessing in models.values():
        _check_genes(query, preprocessing, 1.0)
    fitted = current_flow(reference)
    states = fitted.states
    if not models:
        _check_genes(query, fitted.model.preprocessing, 0.5)
    # Outliers are judged on the genes that tell the cells apart best, which are those of a model if there is one.
    judged = next(iter(models.values()), _placing.shared_genes(query, reference, fitted.model.preprocessing))
    cells = _io.transform(query, judged)
    _io.check_logged(replace(cells, offsets=None).take(np.arange(min(query.n_obs, 100))), judged.layer)
    known = _io.transform(reference, judged).take(states.sample)
    _inputs.check_unchanged(reference, states.sample, known)
    z = _placing.place(query, reference, fitted.model, states)
    slots: Slots = {"obs": {_io.OUTLIER: cells.gather(Outliers.fit(states, known).flags, z)}, "obsm": {}}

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
    if _io.has(reference, _io.STATES) or keys[_io.CHN] or not _io.has(query, _io.STATES):
        slots["obsm"][_io.COORDINATES], steps[_io.STATES] = z, _io.STATES
    columns = [column for column in map(_io.fate_column, keys[_io.FATES]) if f"{column}_colors" in reference.uns]
    colors = {column: list(_io.computed(reference.uns[f"{column}_colors"])) for column in columns}
    surfaces = {key: read_surface(reference, key) for key in keys[_io.LANDSCAPE]}
    layers = {_io.delorean_column(key, "pseudotime"): models[key].layer for key in keys[_io.DELOREAN]}
    layers |= dict.fromkeys(keys[_io.PSEUDOTIME], judged.layer)
    record = {"keys": list(steps), "surfaces": surfaces, "time_key": judged.time_key, "layers": layers}
    # A model of the query's own would no longer match the values beside it.
    outdates = [step for step in steps if not _io.same_result(query, reference, step)]
    result = _io.Result(_io.PROJECTION, record, slots, [_io.CHN, _io.STATES], colors=colors)
    return _io.write(query, result, outdates=outdates, copy=copy)


def _check_genes(query: AnnData, preprocessing: _io.Preprocessing, least_share: float) -> None:
    missing = preprocessing.genes[~pd.Index(preprocessing.genes).isin(query.var_names)]
    if len(missing) > (1 - least_share) * len(preprocessing.genes):
        raise UnknownNameError(
            f"The query lacks {len(missing)} of the {len(preprocessing.genes)} genes that the reference was fitted on: "
            f"{_io.listing(missing)}. Name genes as the reference does, and project before filtering them; or fit "
            "again on `reference[:, reference.var_names.isin(query.var_names)].copy()`."
        )
