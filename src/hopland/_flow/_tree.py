"""The lineage tree that fate probabilities and a pseudotime imply."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from .._numerics import thinned
from ._branching import Branch, branch_points

_CELLS = 5000


@dataclass(frozen=True)
class Tree:
    """The branches, and the cells that they were found from."""

    names: list[str]  # of the fates
    pseudotime: np.ndarray  # of all cells; NaN where unknown
    rows: np.ndarray  # evenly spread over the pseudotime, and in its order
    probabilities: np.ndarray  # rows × fates
    branches: list[Branch]

    @classmethod
    def of(cls, fates: pd.DataFrame, pseudotime: np.ndarray) -> Self:
        """Join the fates (cells × fates) into a tree."""
        rows = thinned(np.argsort(pseudotime, kind="stable")[: np.count_nonzero(np.isfinite(pseudotime))], _CELLS)
        probabilities = fates.to_numpy()[rows]
        return cls(list(fates), pseudotime, rows, probabilities, branch_points(probabilities, pseudotime[rows]))
