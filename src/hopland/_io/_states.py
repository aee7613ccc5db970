"""The state space's place in `obsm` and `uns`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .._cells import Cells
from .._numerics import distinct_rows
from .._states import SAMPLE_CELLS, SAMPLE_TILT, Landmarks, States, StateSpace
from ._keys import COORDINATES, STATES
from ._names import computed, unknown
from ._preprocessing import Preprocessing, transform_times
from ._records import read, read_slot
from ._sample import sample_in_order, shuffle_by_name
from ._store import Result

_MAX_DIMENSIONS = 1000


@dataclass(frozen=True)
class StateModel:
    """How cells get their states, and the landmarks among them."""

    recipe: Preprocessing  # with the genes that the space reads
    use_rep: str | None  # the embedding that it reads instead
    mask: np.ndarray | None  # the genes that `mask_var` allowed
    space: StateSpace
    landmarks: Landmarks
    return_time: float | None  # from which on the cells are back in their first state, and count as unlabelled


def read_state_model(adata: AnnData) -> StateModel:
    """Read the stored model."""
    return read(adata, STATES, "model", StateModel)


def read_states(adata: AnnData, model: StateModel) -> States:
    """Read the states of the present cells. It takes no expression."""
    z = np.asarray(read_slot(adata, STATES, "obsm", COORDINATES))
    times = transform_times(adata, model.recipe)
    stage = np.zeros(adata.n_obs, int) if times is None else times.stage
    rows = sample_in_order(shuffle_by_name(adata), stage, SAMPLE_CELLS, None, SAMPLE_TILT)
    times = None if times is None else times.before(model.return_time)
    times = times if times is not None and times.known.any() else None
    return States(z, times, rows[distinct_rows(z[rows], stage[rows])], model.landmarks)


def states_result(model: StateModel, states: States) -> Result:
    """Make what is stored."""
    return Result(STATES, {"model": model}, {"obsm": {COORDINATES: states.z}})


def representation(adata: AnnData, use_rep: str) -> Cells:
    """Read an embedding from `obsm`, with or without its prefix `X_`."""
    key = use_rep if use_rep in adata.obsm or f"X_{use_rep}" not in adata.obsm else f"X_{use_rep}"
    if key not in adata.obsm:
        raise unknown(key, "adata.obsm", adata.obsm)
    entry = computed(adata.obsm[key])
    dtypes = entry.dtypes if isinstance(entry, pd.DataFrame) else [entry.dtype]
    is_numeric = all(map(pd.api.types.is_numeric_dtype, dtypes))
    if entry.ndim != 2 or not 0 < entry.shape[1] <= _MAX_DIMENSIONS or not is_numeric:
        raise ValueError(
            f"adata.obsm[{key!r}] must hold 1 to {_MAX_DIMENSIONS:,} numbers a cell to serve as `use_rep`."
        )

    def describe(row: int, _: int, value: float) -> str:
        return f"adata.obsm[{key!r}] holds {value} for cell {adata.obs_names[row]!r}. Compute it again."

    matrix = entry if sp.issparse(entry) else np.asarray(entry, np.float32)
    return Cells(matrix, np.arange(entry.shape[1]), describe=describe)
