"""Assemble the flow for the tools that rest on it: its roots, terminal states and growth."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _inputs, _io
from .._feedback import log
from .._flow import Flow, Peaks, marker_genes
from .._geodesic import far_end, origins
from .._io._colors import borrowed_colors
from .._io._root import note_iroot, root_groups, stored_roots
from .._io._terminals import TerminalStates, given_terminals, storable
from .._numerics import most_central
from .._states import States
from ._states import Source, current_states

_WIDEST_GROWTH = 10.0  # the natural log of the fold difference in offspring between cells, over one interval
_LABELLED_SHARE = 0.25


def flow_to(
    adata: AnnData, terminal_states: TerminalStates | None, rng: np.random.Generator
) -> tuple[Flow, list[str], list[_io.Result]]:
    """Give the flow to the given or stored terminal states, their names, and whatever had to be found for it."""
    has_states = terminal_states is not None or _io.TERMINAL in adata.obs.columns
    given = given_terminals(adata, _io.TERMINAL if terminal_states is None else terminal_states) if has_states else None
    _, states, earlier = current_states(adata)
    roots = roots_of_fit(adata, states)
    growth = read_growth(adata, _io.require(adata, _io.CHN).get("growth_key"), states)
    if given is not None:
        return Flow(states, roots, np.asarray(given.codes, int), growth), list(given.categories), earlier
    inputs = Source.stored(adata).read(adata)
    states = states.with_sample(inputs.sample_rows)
    flow = Flow(states, roots, found_terminals(states, roots), growth)
    root_given = stored_roots(adata)[1]
    found = terminal_result(adata, flow, inputs, None, rng, chosen=False, leads=False, root_given=root_given)
    return flow, found.record["names"], [*earlier, found]


def find_roots(adata: AnnData, states: States, root: _io.CellNames | None) -> np.ndarray:
    """Give the rows at which development starts. With no root, times or `iroot`, that is the most central cell."""
    if root is None and states.times is None and note_iroot(adata) is None:
        rows = states.sample[[most_central(states.z[states.sample])]]
        log("root: none was given, so the most central cell is used, and every extreme may be a terminal state")
        return rows
    groups = origins(states) if root is None and states.times is not None else root_groups(adata, root, None)
    rows = np.unique([far_end(states, group) for group in groups])
    log(f"root: {_io.listing(adata.obs_names[rows])}")
    return rows


def roots_of_fit(adata: AnnData, states: States) -> np.ndarray:
    """Give the roots of an earlier step. If they are gone or were not stored, the highest ground stands in for them."""
    rows = np.flatnonzero(adata.obs_names.isin(stored_roots(adata)[0]))
    if len(rows):
        return rows
    if states.times is None and _io.has(adata, _io.CHN) and _io.require(adata, _io.CHN)["method"] == "hopland":
        energy = states.around_landmarks(_io.read_slot(adata, _io.CHN, "obs", _io.ENERGY).to_numpy())
        return energy[states.landmark].argmax(keepdims=True)
    return find_roots(adata, states, None)


def read_growth(adata: AnnData, growth_key: str | None, states: States) -> np.ndarray | None:
    """Read each cell's net rate of division. Cells without one get the mean."""
    if growth_key is None:
        return None
    column, slot = _io.obs_column(adata, growth_key), f"adata.obs[{growth_key!r}]"
    rates = column.to_numpy(float, na_value=np.nan) if pd.api.types.is_numeric_dtype(column) else np.array([np.nan])
    if np.isinf(rates).any() or np.isnan(rates).all():
        raise ValueError(f"{slot} must hold finite rates of division to serve as `growth_key`.")
    rates = np.where(np.isnan(rates), np.nanmean(rates), rates)
    if states.times is not None and len(states.times.stage_times) > 1:
        spread = np.ptp(np.quantile(rates, [0.05, 0.95])) * np.diff(states.times.stage_times).max()
        if spread > _WIDEST_GROWTH:
            raise ValueError(
                f"By {slot}, some cells would have e^{spread:.0f} times the offspring of others between two samples. "
                "Give the rates per unit of the time labels: for labels in hours, divide rates per day by 24."
            )
    return rates


def found_terminals(states: States, roots: np.ndarray, n_states: int | None = None) -> np.ndarray:
    """Give each cell the number of its terminal state, with the largest state first, or −1."""
    peaks = Peaks.of(states, roots)
    region = peaks.regions(peaks.find(n_states))[states.landmark]
    sizes = np.bincount(region[region >= 0])
    return np.r_[np.argsort(np.argsort(-sizes, kind="stable")), -1][region]


def terminal_result(
    adata: AnnData,
    flow: Flow,
    inputs: _inputs.Inputs,
    names: list[str] | None,
    rng: np.random.Generator,
    *,
    name_by: str | None = None,
    gene_symbols: str | None = None,
    **record: Any,
) -> _io.Result:
    """Describe the flow's terminal states for storing. Without `names`, each is called after its best marker."""
    elsewhere = flow.terminal[inputs.sample_rows] < 0
    markers = inputs.preprocessing.genes[marker_genes(inputs.sample, flow.terminal_means(inputs.sample), elsewhere)]
    names, colors = names or storable(_io.shown_names(adata, markers[:, 0], gene_symbols)), {}
    if name_by is not None:
        fate = flow.chain.fate_probabilities.argmax(axis=1)[flow.states.landmark]
        names, shades = named_by(adata, name_by, names, flow.terminal, fate)
        colors = {_io.TERMINAL: shades}
    labels = pd.Categorical.from_codes(flow.terminal, pd.Index(names, dtype=object))
    support = flow.peaks.support(flow.states, flow.absorption, rng)
    log("terminal states: " + ", ".join(f"{name} ({size:,} cells)" for name, size in labels.value_counts().items()))
    record |= {
        "names": names,
        "support": support,
        "markers": markers,
        "roots": adata.obs_names[flow.roots].to_numpy(object),
        "iroot": note_iroot(adata),
    }
    columns = {_io.TERMINAL: labels, _io.TERMINAL_FOUND: labels.copy()}
    return _io.Result(_io.TERMINAL, record, {"obs": columns}, colors=colors)


def keeping_colors(adata: AnnData, result: _io.Result, source: str) -> _io.Result:
    """Give terminal states that came from a column of `obs` the colours that they have there, if it has any."""
    if f"{source}_colors" not in adata.uns:
        return result
    return replace(result, colors={_io.TERMINAL: borrowed_colors(adata, source, result.record["names"])})


def named_by(
    adata: AnnData, key: str, names: list[str], terminal: np.ndarray, fate: np.ndarray
) -> tuple[list[str], list[str]]:
    """Rename fates after the labels in `obs[key]`, and give their colours. `fate` is each cell's likeliest.

    A fate takes the commonest label of its terminal cells. If few of those are labelled, it takes the commonest of
    the labels whose cells it mostly holds, and if there is none it keeps its name.
    """
    labels = _io.read_labels(adata, key)
    known = labels.codes >= 0
    if not known.any():
        raise ValueError(f"adata.obs[{key!r}] has no labels.")

    def counts(group: np.ndarray) -> np.ndarray:
        table = np.zeros((len(names) + 2, len(labels.categories)))
        np.add.at(table, (group[known], labels.codes[known]), 1)
        return table[: len(names)]

    at_end, held = counts(terminal), counts(fate)
    labelled = at_end.sum(axis=1) >= _LABELLED_SHARE * np.bincount(terminal[terminal >= 0], minlength=len(names))
    votes = np.where(labelled[:, None], at_end * (held > 0), held * (held > np.bincount(labels.codes[known]) / 2))
    # Where fates share a label, the one that holds most of its cells gets it as it stands.
    order = np.argsort(-held[np.arange(len(names)), votes.argmax(axis=1)] * votes.any(axis=1), kind="stable")
    chosen = [labels.categories[votes[each].argmax()] if votes[each].any() else None for each in order]
    renamed = storable(label or names[each] for label, each in zip(chosen, order, strict=True))
    colors, back = borrowed_colors(adata, key, chosen), np.argsort(order)
    return [renamed[each] for each in back], [colors[each] for each in back]
