"""Describe and name terminal states for storing."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _io
from .._feedback import log
from .._fitting import Fitted
from .._flow import absorption_of, label_votes, marker_genes, terminal_means
from .._io._colors import borrowed_colors
from .._io._terminals import TerminalStates, given_terminals, storable


def found_states(fitted: Fitted, n_states: int | None = None) -> _io.Result:
    """Describe the ends that the cells show, the largest first. Each is called after its best marker."""
    found = fitted.search.found(n_states)
    region = fitted.search.regions(found.landmarks)[fitted.states.landmark]
    by_size = np.argsort(-np.bincount(region[region >= 0]), kind="stable")
    terminal = np.r_[np.argsort(by_size), -1][region]
    return _described(fitted, terminal, None, {"support": found.support[by_size], "n_states": n_states})


def given_states(fitted: Fitted, terminal_states: TerminalStates) -> _io.Result:
    """Describe the user's own states. They keep the colours of their column of `obs`, if it has any."""
    adata = fitted.adata
    labels = given_terminals(adata, terminal_states)
    terminal = np.asarray(labels.codes, int)
    support = fitted.search.support(absorption_of(fitted.states, terminal))
    source = "a mapping" if isinstance(terminal_states, Mapping) else terminal_states
    result = _described(fitted, terminal, storable(labels.categories), {"support": support, "source": source})
    if f"{source}_colors" not in adata.uns:
        return result
    return replace(result, colors={_io.TERMINAL: borrowed_colors(adata, source, list(labels.categories))})


def current_states(fitted: Fitted) -> tuple[pd.Categorical, list[_io.Result]]:
    """Give each cell's terminal state as it stands in `obs`, and whatever has to be written, the flow included."""
    if _io.TERMINAL in fitted.adata.obs.columns:
        return given_terminals(fitted.adata, _io.TERMINAL), fitted.results
    found = found_states(fitted)
    return found.slots["obs"][_io.TERMINAL], [*fitted.results, found]


def named_by(adata: AnnData, key: str, states: pd.Categorical, fate: np.ndarray) -> tuple[list[str], list[str]]:
    """Give new names after the labels in `obs[key]`, and their colours. `fate` is each cell's likeliest."""
    labels = _io.read_labels(adata, key)
    if not len(labels.categories):
        raise ValueError(f"adata.obs[{key!r}] has no labels.")
    chosen, order = label_votes(np.asarray(labels.codes, int), np.asarray(states.codes, int), fate)
    # Where states share a label, the first in this order gets it as it stands.
    taken = [labels.categories[chosen[state]] if chosen[state] >= 0 else None for state in order]
    names = storable(label or states.categories[state] for label, state in zip(taken, order, strict=True))
    colors = borrowed_colors(adata, key, taken)
    back = np.argsort(order)
    return [names[each] for each in back], [colors[each] for each in back]


def _described(fitted: Fitted, terminal: np.ndarray, names: list[str] | None, record: dict) -> _io.Result:
    states = fitted.states
    x = fitted.sample.to_numpy()
    best = marker_genes(x, terminal_means(states, terminal, x), terminal[states.sample] < 0)
    markers = fitted.sample.columns.to_numpy(object)[best]
    names = names or storable(_io.shown_names(fitted.adata, markers[:, 0], fitted.gene_symbols))
    labels = pd.Categorical.from_codes(terminal, pd.Index(names, dtype=object))
    log("terminal states: " + ", ".join(f"{name} ({size:,} cells)" for name, size in labels.value_counts().items()))
    columns = {_io.TERMINAL: labels, _io.TERMINAL_FOUND: labels.copy()}
    return _io.Result(_io.TERMINAL, record | {"names": names, "markers": markers}, {"obs": columns})
