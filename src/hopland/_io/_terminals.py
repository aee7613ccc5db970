"""Terminal states: as users name them, and their place in `obs` and `uns`."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from .._flow import MAX_ENDS
from ._keys import TERMINAL, TERMINAL_FOUND
from ._labels import read_labels
from ._names import CellNames, cells_named, listing, without_slashes
from ._records import has, require

type TerminalStates = str | Mapping[str, CellNames]


def given_terminals(adata: AnnData, terminal_states: TerminalStates) -> pd.Categorical:
    """Read each cell's terminal state from a column of `obs`, or from `{name: cells}`."""
    if isinstance(terminal_states, str):
        labels = read_labels(adata, terminal_states)
        if not len(labels.categories):
            raise ValueError(f"adata.obs[{terminal_states!r}] has no labels, so it names no terminal cell.")
    elif isinstance(terminal_states, Mapping) and terminal_states:
        codes = np.full(adata.n_obs, -1)
        for code, (name, cells) in enumerate(terminal_states.items()):
            rows = cells_named(adata, cells)
            if (shared := rows[codes[rows] >= 0]).size:
                other = list(terminal_states)[codes[shared[0]]]
                raise ValueError(
                    f"{listing(adata.obs_names[shared], 3)} are in both {other!r} and {name!r}. "
                    "A cell can be in only one of the `terminal_states`."
                )
            codes[rows] = code
        labels = pd.Categorical.from_codes(codes, make_index_unique(pd.Index(map(str, terminal_states))))
    else:
        raise ValueError("`terminal_states` must be `{name: cells}` or a column of adata.obs.")
    if (n_states := len(labels.categories)) > MAX_ENDS:
        raise ValueError(f"There are {n_states:,} `terminal_states`, and the limit is {MAX_ENDS}. Merge some.")
    return labels


def is_edited(adata: AnnData) -> bool:
    """Whether the user made or changed `obs["hopland_terminal"]`. Joining fitted objects does not count."""
    if TERMINAL not in adata.obs.columns:
        return False
    if TERMINAL_FOUND not in adata.obs.columns:
        return True
    labels = read_labels(adata, TERMINAL)
    found = read_labels(adata, TERMINAL_FOUND)
    return list(found.categories) != list(labels.categories) or not np.array_equal(found.codes, labels.codes)


def rests_on_edits(adata: AnnData) -> bool:
    """Whether the terminal states were edited, since the last fit or before it."""
    return is_edited(adata) or _record(adata).get("source") == TERMINAL


def is_users(adata: AnnData) -> bool:
    """Whether the user edited, gave, counted or named the terminal states."""
    return is_edited(adata) or not {"source", "n_states", "name_by"}.isdisjoint(_record(adata))


def are_stored(adata: AnnData) -> bool:
    """Whether there are terminal states, with the record that describes them."""
    return has(adata, TERMINAL) and {TERMINAL, TERMINAL_FOUND} <= set(adata.obs.columns)


def _record(adata: AnnData) -> Mapping[str, object]:
    return require(adata, TERMINAL) if are_stored(adata) else {}


def storable(names: Iterable[object]) -> list[str]:
    """Make names unique, and fit to be columns in h5ad and zarr, which reserve `/`, `.` and `_index`."""
    reserved = {"": "unnamed", ".": "․", "..": "․․", "_index": "_index_"}
    texts = [without_slashes(reserved.get(str(name), str(name))) for name in names]
    return list(make_index_unique(pd.Index(texts, dtype=object)))
