"""Where a trajectory starts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._cells import Times
from ._keys import CHN, FLOW, PSEUDOTIME, TERMINAL
from ._names import CellNames, UnknownNameError, cells_named, computed

_MAX_ROOTS = 200
_HOW = "Pass `root=` a cell's name, a list of names or `{column: value}`"


def root_groups(adata: AnnData, root: CellNames | None, times: Times | None) -> list[np.ndarray]:
    """Rows of the groups of cells that each hold one root. A named cell is a group by itself."""
    if root is None:
        return [np.array([_iroot(adata)]) if times is None else _earliest(times)]
    if isinstance(root, int | np.integer):
        raise TypeError(f"`root` takes a name, not a position. Use `root=adata.obs_names[{root}]`.")
    if isinstance(root, Mapping) and not root:
        raise ValueError(f"`root` is empty. {_HOW}.")
    rows = np.unique(cells_named(adata, root))
    if isinstance(root, Mapping):
        kind = pd.MultiIndex.from_frame(computed(adata.obs[list(root)]).iloc[rows]).factorize()[0]
    else:
        kind = np.arange(len(rows))
    return [rows] if kind.max() >= _MAX_ROOTS else [rows[kind == each] for each in range(kind.max() + 1)]


def note_iroot(adata: AnnData) -> dict[str, Any] | None:
    """Record which cell `uns["iroot"]` points at: subsetting or sorting the cells leaves the number behind."""
    position = _position(adata)
    if position is None:
        return None
    for step in (PSEUDOTIME, CHN, FLOW, TERMINAL):
        record = adata.uns.get(step)
        note = computed(record.get("iroot")) if isinstance(record, Mapping) else None
        if note is not None and note["position"] == position:
            return {"position": position, "name": str(note["name"])}
    return {"position": position, "name": str(adata.obs_names[position])} if 0 <= position < adata.n_obs else None


def _earliest(times: Times) -> np.ndarray:
    return np.flatnonzero(times.stage == times.stage[times.known].min())


def _position(adata: AnnData) -> int | None:
    position = np.asarray(computed(adata.uns.get("iroot")))
    return int(position.item()) if position.size == 1 and position.dtype.kind in "iu" else None


def _iroot(adata: AnnData) -> int:
    if "iroot" not in adata.uns:
        raise ValueError(
            f"There is no root. {_HOW}, set adata.uns['iroot'], or give `hl.tl.flow` a `time_key` "
            "to start at the earliest time."
        )
    note = note_iroot(adata)
    if note is None:
        raise ValueError(
            f"adata.uns['iroot'] is {adata.uns['iroot']!r}, which is not the position of one of the "
            f"{adata.n_obs:,} cells. {_HOW}."
        )
    if note["position"] < adata.n_obs and adata.obs_names[note["position"]] == note["name"]:
        return note["position"]
    if note["name"] not in adata.obs_names:
        raise UnknownNameError(
            f"adata.uns['iroot'] was set for the root cell {note['name']!r}, which is no longer in adata. {_HOW}."
        )
    return int(cells_named(adata, note["name"])[0])
