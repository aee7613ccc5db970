"""Read the fates and a pseudotime as a lineage tree."""

from dataclasses import dataclass

import numpy as np
from anndata import AnnData

from .._flow import Branch, branch_points
from .._numerics import thinned
from ._orderings import read_ordering
from ._records import read_slot, require

_CELLS = 5000


@dataclass(frozen=True)
class Tree:
    """The branches, and the cells that they were found from."""

    names: list[str]  # of the fates
    pseudotime: np.ndarray  # of all cells; NaN where unknown
    rows: np.ndarray  # evenly spread over the pseudotime, and in its order
    probabilities: np.ndarray  # rows × fates
    branches: list[Branch]


def read_tree(adata: AnnData, pseudotime_key: str, fates_key: str) -> Tree:
    """Join the stored fates into a tree."""
    names, pseudotime = list(require(adata, fates_key)["names"]), read_ordering(adata, pseudotime_key).values
    rows = thinned(np.argsort(pseudotime, kind="stable")[: np.count_nonzero(np.isfinite(pseudotime))], _CELLS)
    probabilities = np.asarray(read_slot(adata, fates_key, "obsm", fates_key))[rows]
    return Tree(names, pseudotime, rows, probabilities, branch_points(probabilities, pseudotime[rows]))
