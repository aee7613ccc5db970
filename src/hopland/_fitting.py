"""Fit the flow, or read the stored one, for the tools that rest on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import call
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from . import _inputs, _io
from ._cells import in_cycle
from ._feedback import log, warn
from ._flow import EndSearch, Flow
from ._geodesic import GeodesicPredictor, far_end, origins
from ._io._flow import FlowArguments, read_flow, read_growth, read_states, stored_arguments, stored_symbols
from ._io._history import History
from ._io._root import note_iroot, root_groups
from ._io._states import StateModel, condition_codes, read_state_model, representation
from ._numerics import distinct_rows, in_threads, most_central
from ._states import SAMPLE_CELLS, SAMPLE_TILT, Embedding, Landmarks, States, StateSpace

_CLOCK_GENES = 300


@dataclass(frozen=True)
class Fitted:
    """The flow of an object's cells, and what has to be written for later steps to find it."""

    adata: AnnData
    arguments: FlowArguments
    model: StateModel
    states: States
    flow: Flow
    results: list[_io.Result]
    gene_symbols: str | None = None

    @cached_property
    def sample(self) -> pd.DataFrame:
        """The sampled cells × the genes of the state space. Those that have since been removed are left out."""
        return _read_sample(self.adata, self.model, self.states)

    @cached_property
    def search(self) -> EndSearch:
        """The evidence for ends."""
        return _end_search(self.adata, self.states, self.flow.geodesics, self.sample, self.gene_symbols)


def read_inputs(adata: AnnData, arguments: FlowArguments, include: np.ndarray | None = None) -> _inputs.Inputs:
    """Check the input, and sample the most variable genes and the columns to `include`."""
    for key in filter(None, (arguments.growth_key, arguments.condition_key)):
        _io.obs_column(adata, key)
    if arguments.growth_key is not None and arguments.time_key is None:
        raise ValueError("`growth_key` needs capture times, since growth acts between them. Give `time_key` too.")
    if arguments.use_rep is not None:
        representation(adata, arguments.use_rep)
    inputs = _inputs.read_inputs(
        adata,
        arguments.time_key,
        arguments.layer,
        arguments.batch_key,
        allowed=None if arguments.mask is None else np.flatnonzero(adata.var_names.isin(arguments.mask)),
        include=include,
        n_cells=SAMPLE_CELLS,
        tilt=SAMPLE_TILT,
    )
    stage = np.zeros(len(inputs.sample)) if inputs.times is None else inputs.times.stage[inputs.sample_rows]
    rows = distinct_rows(inputs.sample, stage)
    if len(distinct_rows(inputs.sample[rows[:100]], np.zeros(len(rows[:100])))) < 3:
        raise ValueError("A fit needs at least 3 cells that differ from one another. Keep more cells.")
    if len(rows) < len(stage):
        inputs = replace(inputs, sample=inputs.sample[rows], sample_rows=inputs.sample_rows[rows])
    return inputs


def fit_flow(
    adata: AnnData, arguments: FlowArguments, inputs: _inputs.Inputs, gene_symbols: str | None = None
) -> Fitted:
    """Fit the state space and the flow in it. A stored one that comes out the same is left as it is."""
    variable = inputs.genes(np.flatnonzero(inputs.variable))
    model, states = _fit_states(adata, arguments, variable)
    placed = _io.Result(_io.STATES, {"model": model}, {"obsm": {_io.COORDINATES: states.z}})
    sample = pd.DataFrame(variable.sample, columns=variable.preprocessing.genes, copy=False)
    fitted = _flow_among(adata, arguments, model, states, sample, gene_symbols)
    if not _io.is_stored(adata, placed):
        fitted.results.insert(0, placed)
    elif _io.is_stored(adata, fitted.results[0]):
        fitted.results.clear()
    return fitted


def current_flow(adata: AnnData, gene_symbols: str | None = None) -> Fitted:
    """Read the stored flow. After a fit that made none, such as DeLorean's, fit one as that fit read the cells."""
    gene_symbols = gene_symbols or stored_symbols(adata)
    arguments = stored_arguments(adata)
    if arguments is None or _io.has(adata, _io.FLOW):
        flow = read_flow(adata)
        model = read_state_model(adata)
        return Fitted(adata, arguments or FlowArguments(), model, read_states(adata, model), flow, [], gene_symbols)
    if arguments.root is not None:
        arguments = replace(arguments, root=list(adata.obs_names.intersection(arguments.root)) or None)
    if not _io.has(adata, _io.STATES):
        return fit_flow(adata, arguments, read_inputs(adata, arguments), gene_symbols)
    model = read_state_model(adata)
    states = read_states(adata, model)
    return _flow_among(adata, arguments, model, states, _read_sample(adata, model, states), gene_symbols)


def read_history(adata: AnnData) -> History:
    """Give the chain among the cells that are there now. A fit that stored no flow gets one for this call alone."""
    fitted = current_flow(adata)
    return History(adata, fitted.states, fitted.flow.chain_among(fitted.states), fitted.model.preprocessing)


def find_roots(adata: AnnData, states: States, root: _io.CellNames | None) -> np.ndarray:
    """Give the rows at which development starts. With no root, times or `iroot`, that is the most central cell."""
    if root is None and states.times is None and note_iroot(adata) is None:
        log("root: none was given, so the most central cell is used, and every extreme may be a terminal state")
        return states.sample[[most_central(states.z[states.sample])]]
    groups = origins(states) if root is None and states.times is not None else root_groups(adata, root, None)
    rows = np.unique([far_end(states, group) for group in groups])
    log(f"root: {_io.listing(adata.obs_names[rows])}")
    return rows


def _fit_states(adata: AnnData, arguments: FlowArguments, inputs: _inputs.Inputs) -> tuple[StateModel, States]:
    rows = inputs.sample_rows
    # Each of the two leaves a core idle for much of its time.
    jobs: list[Callable[[], Any]] = [lambda: inputs.stages]
    if arguments.use_rep is None:
        jobs.insert(0, partial(Embedding.fit, inputs.sample))
    embedding, *_ = in_threads(call, jobs, "Finding the states")
    _inputs.check_times(inputs)
    return_time = _return_time(inputs)
    times = None if inputs.times is None else inputs.times.before(return_time)
    sampled_times = np.full(len(rows), np.nan) if times is None else times.values[rows]
    if arguments.use_rep is None:
        cells = inputs.cells
        space = StateSpace.fit(embedding, inputs.sample, sampled_times, inputs.best(_CLOCK_GENES))
        space = space.without_depth(cells, inputs.sample, rows)
    else:
        cells = representation(adata, arguments.use_rep)
        x = cells.take(rows)
        if not np.ptp(x, axis=0).any():
            raise ValueError(f"The embedding {arguments.use_rep!r} has all cells at one point. Compute it again.")
        space = StateSpace.fit(Embedding.given(x), x, sampled_times, np.arange(cells.n_genes))

    key = arguments.condition_key
    conditions = None if key is None else _io.read_labels(adata, key).categories.to_numpy(object)
    z = space.place(cells)
    space = space.finish(z, rows, condition_codes(adata, key, conditions))
    landmarks = Landmarks.fit(z[rows], has_clock=space.clock is not None)
    origin = f"{cells.n_genes:,} genes" if arguments.use_rep is None else repr(arguments.use_rep)
    log(f"states: {landmarks.n_dimensions} dimensions from {origin}, with {len(landmarks.points)} landmarks")
    model = StateModel(
        inputs.preprocessing, arguments.use_rep, arguments.mask, space, landmarks, return_time, key, conditions
    )
    return model, States(z, times, rows, landmarks)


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


def _flow_among(
    adata: AnnData,
    arguments: FlowArguments,
    model: StateModel,
    states: States,
    sample: pd.DataFrame,
    gene_symbols: str | None,
) -> Fitted:
    growth = None
    if arguments.growth_key is not None:
        growth = read_growth(adata, arguments.growth_key, model.preprocessing, states.gaps)
    roots = find_roots(adata, states, arguments.root)
    geodesics = GeodesicPredictor.fit(states, roots)
    search = _end_search(adata, states, geodesics, sample, gene_symbols)
    flow = Flow.of(states, geodesics, search, growth)

    root_names = adata.obs_names[roots].to_numpy(object)
    arguments = replace(arguments, root=None if arguments.root is None else root_names)
    record = {
        "arguments": arguments.given,
        "gene_symbols": gene_symbols,
        "model": flow,
        "roots": root_names,
        "iroot": note_iroot(adata),
    }
    fitted = Fitted(
        adata, arguments, model, states, flow, [_io.Result(_io.FLOW, record, {}, [_io.STATES])], gene_symbols
    )
    vars(fitted).update(sample=sample, search=search)
    return fitted


def _read_sample(adata: AnnData, model: StateModel, states: States) -> pd.DataFrame:
    preprocessing = model.preprocessing.of(pd.Index(model.preprocessing.genes).isin(adata.var_names))
    x = _io.transform(adata, preprocessing).take(states.sample)
    return pd.DataFrame(x, columns=preprocessing.genes, copy=False)


def _end_search(
    adata: AnnData, states: States, geodesics: GeodesicPredictor, sample: pd.DataFrame, gene_symbols: str | None
) -> EndSearch:
    symbols = _io.shown_names(adata, sample.columns.to_numpy(), gene_symbols)
    return EndSearch.of(states, geodesics, sample.to_numpy(), in_cycle(symbols))
