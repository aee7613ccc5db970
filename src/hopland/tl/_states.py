"""Build the state space for the tools that start from it, and place new cells in it."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _inputs, _io
from .._cells import sample_in_order
from .._feedback import log, warn
from .._io._lazy import load_names
from .._io._records import keys_of
from .._io._states import StateModel, read_state_model, representation, states_result
from .._numerics import distinct_rows, regress
from .._states import SAMPLE_CELLS, SAMPLE_TILT, Embedding, Landmarks, States, StateSpace

_CLOCK_GENES = 300
_BRIDGING_CELLS = 5000


@dataclass(frozen=True)
class Source:
    """Where the cells' states come from."""

    time_key: str | None = None
    layer: str | None = None
    batch_key: str | None = None
    use_rep: str | None = None
    mask: tuple[str, ...] | None = None  # the genes that may be read

    @classmethod
    def given(
        cls,
        adata: AnnData,
        time_key: str | None,
        layer: str | None,
        batch_key: str | None,
        use_rep: str | None,
        mask_var: _io.GeneMask,
    ) -> Self:
        """Take a tool's arguments."""
        load_names(adata)
        mask = None if mask_var is None else tuple(sorted(adata.var_names[_io.masked_genes(adata, mask_var)]))
        return cls(time_key, layer, batch_key, use_rep, mask)

    @classmethod
    def stored(cls, adata: AnnData) -> Self:
        """Take that of the stored state space, or else of the network."""
        if _io.has(adata, _io.STATES):
            model = read_state_model(adata)
            preprocessing, use_rep, mask = (
                model.preprocessing,
                model.use_rep,
                None if model.mask is None else tuple(model.mask),
            )
            return cls(preprocessing.time_key, preprocessing.layer, preprocessing.batch_key, use_rep, mask)
        if _io.has(adata, _io.CHN):
            preprocessing = _io.read_preprocessing(adata, _io.CHN)
            return cls(preprocessing.time_key, preprocessing.layer, preprocessing.batch_key)
        return cls()

    def following(self, earlier: Self) -> Self:
        """Fill in from an earlier step what was not given."""
        return replace(earlier, **{name: value for name, value in vars(self).items() if value is not None})

    def read(self, adata: AnnData, include: np.ndarray | None = None) -> _inputs.Inputs:
        """Check the input, and sample the most variable genes and the columns to `include`."""
        if self.use_rep is not None:
            representation(adata, self.use_rep)
        allowed = None if self.mask is None else np.flatnonzero(adata.var_names.isin(self.mask))
        options = {"allowed": allowed, "include": include, "n_cells": SAMPLE_CELLS, "tilt": SAMPLE_TILT}
        inputs = _inputs.read_inputs(adata, self.time_key, self.layer, self.batch_key, **options)  # type: ignore[arg-type]
        stage = np.zeros(len(inputs.sample)) if inputs.times is None else inputs.times.stage[inputs.sample_rows]
        rows = distinct_rows(inputs.sample, stage)
        if len(distinct_rows(inputs.sample[rows[:100]], np.zeros(len(rows[:100])))) < 3:
            raise ValueError("A fit needs at least 3 cells that differ from one another. Keep more cells.")
        if len(rows) < len(stage):
            inputs = replace(inputs, sample=inputs.sample[rows], sample_rows=inputs.sample_rows[rows])
        return inputs


class Placed(NamedTuple):
    """The cells' states, their model, and what has to be written for later steps to find them."""

    model: StateModel
    states: States
    results: list[_io.Result]


def fit_states(adata: AnnData, source: Source, inputs: _inputs.Inputs) -> Placed:
    """Fit the state space and its landmarks, and place every cell."""
    variable = inputs.genes(np.flatnonzero(inputs.variable))
    if source.use_rep is None:
        cells, x = variable.cells, variable.sample
        embedding, clock_genes = Embedding.fit(x), variable.positions(inputs.cells.columns[inputs.best(_CLOCK_GENES)])
    else:
        cells = representation(adata, source.use_rep)
        x, clock_genes = cells.take(inputs.sample_rows), np.arange(cells.n_genes)
        if not np.ptp(x, axis=0).any():
            raise ValueError(f"The embedding {source.use_rep!r} has all cells at one point. Compute it again.")
        embedding = Embedding.given(x)
    return_time = _return_time(inputs)
    times = None if inputs.times is None else inputs.times.before(return_time)
    sampled_times = np.full(len(x), np.nan) if times is None else times.values[inputs.sample_rows]
    space = StateSpace.fit(embedding, x, sampled_times, clock_genes)
    z = cells.gather(space.transform)
    landmarks = Landmarks.fit(z[inputs.sample_rows], has_clock=space.clock is not None)
    origin = f"{cells.n_genes:,} genes" if source.use_rep is None else repr(source.use_rep)
    log(f"states: {landmarks.n_dimensions} dimensions from {origin}, with {len(landmarks.points)} landmarks")
    mask = None if source.mask is None else np.array(source.mask, object)
    model = StateModel(variable.preprocessing, source.use_rep, mask, space, landmarks, return_time)
    states = States(z, times, inputs.sample_rows, landmarks)
    return Placed(model, states, [states_result(model, states)])


def _return_time(inputs: _inputs.Inputs) -> float | None:
    """Find when the cells are back in their first state. Labels from then on would pull that state to the middle."""
    if inputs.times is None or (stage := inputs.stages.returned) is None:
        return None
    late = np.arange(stage, len(inputs.times.stage_times))
    warn(
        f"By {inputs.stage_names(late)} in adata.obs[{inputs.preprocessing.time_key!r}], the cells are back in their "
        "first state. HopLand places cells by expression alone, so it leaves out those labels and puts such cells at "
        "the start. `hl.tl.delorean` keeps them apart, since it also reads each cell's own time."
    )
    return float(inputs.times.stage_times[stage - 1 : stage + 1].mean())


def current_states(adata: AnnData) -> Placed:
    """Read the stored states. A fit that has none, such as the published one, gets them now."""
    if _io.has(adata, _io.STATES):
        model = read_state_model(adata)
        return Placed(model, _stored_states(adata, model), [])
    source = Source.stored(adata)
    if not _io.has(adata, _io.CHN):
        preprocessing = _io.read_preprocessing(adata, [*keys_of(adata, _io.DELOREAN), _io.CHN][0])
        source = Source(preprocessing.time_key, preprocessing.layer, preprocessing.batch_key)
    source = source if source.time_key in adata.obs.columns else replace(source, time_key=None)
    return fit_states(adata, source, source.read(adata))


def _stored_states(adata: AnnData, model: StateModel) -> States:
    """Read the states of the present cells. It takes no expression."""
    z = np.asarray(_io.read_slot(adata, _io.STATES, "obsm", _io.COORDINATES))
    times = _io.transform_times(adata, model.preprocessing)
    stage = np.zeros(adata.n_obs, int) if times is None else times.stage
    rows = sample_in_order(_io.shuffle_by_name(adata), stage, SAMPLE_CELLS, None, SAMPLE_TILT)
    times = None if times is None else times.before(model.return_time)
    times = times if times is not None and times.known.any() else None
    return States(z, times, rows[distinct_rows(z[rows], stage[rows])], model.landmarks)


def place(query: AnnData, reference: AnnData, placed: Placed) -> np.ndarray:
    """Give the states of the query's cells in the reference's space."""
    model, preprocessing = placed.model, placed.model.preprocessing
    if model.use_rep is not None:
        cells = representation(query, model.use_rep)
        if cells.n_genes != len(model.space.embedding.floor):
            raise ValueError(
                f"The query's {model.use_rep!r} has other dimensions than the reference's. Embed them together."
            )
        return cells.gather(model.space.transform)
    shared = pd.Index(preprocessing.genes).isin(query.var_names)
    if shared.all():
        return _io.transform(query, preprocessing).gather(model.space.transform)
    # Queries often lose rare genes to a filter. The reference shows how the others give the states.
    preprocessing = preprocessing.of(shared & pd.Index(preprocessing.genes).isin(reference.var_names))
    rows = placed.states.sample[:_BRIDGING_CELLS]
    log(f"the query lacks {np.sum(~shared):,} genes of the state space, so its states are regressed on the rest")
    weights, offset = regress(_io.transform(reference, preprocessing).take(rows), placed.states.z[rows])
    return _io.transform(query, preprocessing).gather(lambda x: x @ weights + offset)


def in_space_of(record: _io.Record, query: AnnData, reference: AnnData, z: np.ndarray) -> np.ndarray:
    """Give the coordinates that a stored predictor takes: `z`, unless it came with a space over the network's genes."""
    if "space" not in record:
        return z
    return _io.transform(query, _io.read_fit(reference).preprocessing).gather(
        record.decode("space", StateSpace).transform
    )
