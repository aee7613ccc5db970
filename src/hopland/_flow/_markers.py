"""The genes that set each terminal state apart.

A gene's score in a state is (m − m′) / (s + s₀). Here m is its mean there, m′ its highest mean in another state or in
the remaining cells, and s its SD. Without s₀, half the median SD, a gene that few cells have would outrank a strong
marker.
"""

import numpy as np

N_MARKERS = 5
_SD_CELLS = 3000  # bounds the time and memory


def marker_genes(x: np.ndarray, means: np.ndarray, elsewhere: np.ndarray) -> np.ndarray:
    """Give states × the best columns of `x`, from the states' `means` and a mask of the cells that are `elsewhere`."""
    rest = elsewhere.astype(x.dtype) @ x / elsewhere.sum() if elsewhere.any() else x.min(axis=0)
    second, first = np.sort(np.vstack([means, rest]), axis=0)[-2:]
    lead = means - np.where(means == first, second, first)
    sd = x[:_SD_CELLS].std(axis=0)
    return np.argsort(-lead / (sd + np.median(sd) / 2 + 1e-9), axis=1, kind="stable")[:, :N_MARKERS]
