"""Place cells in a stored state space."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _io
from .._cells import Cells
from .._feedback import log
from .._io._expression import matrix_slot
from .._io._states import StateModel, condition_codes, representation
from .._numerics import regress
from .._states import States, StateSpace

_BRIDGING_CELLS = 5000
_CHECKED_CELLS = 100


def place(query: AnnData, reference: AnnData, model: StateModel, states: States) -> np.ndarray:
    """Give the states of the query's cells in the reference's space."""
    condition = condition_codes(query, model.condition_key, model.conditions)
    if model.use_rep is not None:
        cells = representation(query, model.use_rep)
        if cells.n_genes != len(model.space.embedding.floor):
            raise ValueError(
                f"The query's {model.use_rep!r} has other dimensions than the reference's. Embed them together."
            )
        return model.space.place(cells, condition)
    n_lacking = np.count_nonzero(~pd.Index(model.preprocessing.genes).isin(query.var_names))
    if not n_lacking:
        return model.space.place(_io.transform(query, model.preprocessing), condition)
    # Queries often lose rare genes to a filter. The reference shows how the others give the states.
    log(f"the query lacks {n_lacking:,} genes of the state space, so its states are regressed on the rest")
    shared = shared_genes(query, reference, model.preprocessing)
    rows = states.sample[:_BRIDGING_CELLS]
    weights, offset = regress(_io.transform(reference, shared).take(rows), states.z[rows])
    return _io.transform(query, shared).gather(lambda x: x @ weights + offset)


def shared_genes(query: AnnData, reference: AnnData, preprocessing: _io.Preprocessing) -> _io.Preprocessing:
    """Keep the genes of a fit that both objects have."""
    genes = pd.Index(preprocessing.genes)
    return preprocessing.of(genes.isin(query.var_names) & genes.isin(reference.var_names))


def in_space_of(record: _io.Record, query: AnnData, reference: AnnData, z: np.ndarray) -> np.ndarray:
    """Give the coordinates that a stored predictor takes: `z`, unless it came with a space over the network's genes."""
    if "space" not in record:
        return z
    return record.decode("space", StateSpace).place(_io.transform(query, _io.read_fit(reference).preprocessing))


def check_in_place(adata: AnnData, model: StateModel, states: States) -> None:
    """Refuse cells whose expression no longer gives their stored states."""
    if model.use_rep is not None or not pd.Index(model.preprocessing.genes).isin(adata.var_names).all():
        return
    rows = np.arange(min(adata.n_obs, _CHECKED_CELLS))
    cells = _io.transform(adata, model.preprocessing)
    few = Cells(
        Cells(cells.matrix, cells.columns, describe=cells.describe).take(rows),
        np.arange(cells.n_genes),
        None if cells.batch is None else cells.batch[rows],
        cells.offsets,
    )
    condition = condition_codes(adata, model.condition_key, model.conditions)
    z = model.space.place(few, None if condition is None else condition[rows])
    if np.median(np.linalg.norm(z - states.z[rows], axis=1)) > model.landmarks.radius / 2:
        raise ValueError(
            f"{matrix_slot(model.preprocessing.layer)} has changed since the flow was fitted, for example by "
            "`sc.pp.scale`. Put back the expression that was fitted, or run `hl.tl.flow` again."
        )
