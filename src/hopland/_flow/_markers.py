"""The genes that set each terminal state apart."""

import numpy as np

N_MARKERS = 5


def marker_genes(x: np.ndarray, means: np.ndarray, elsewhere: np.ndarray) -> np.ndarray:
    """Give states × the best columns of `x`, from the states' `means` and a mask of the cells that are `elsewhere`.

    A gene scores by how far it lies above its highest mean in another state, or in the other cells.
    """
    rest = elsewhere.astype(x.dtype) @ x / elsewhere.sum() if elsewhere.any() else x.min(axis=0)
    second, first = np.sort(np.vstack([means, rest]), axis=0)[-2:]
    lead = means - np.where(means == first, second, first)
    # Half the typical SD is added, or a gene that a few cells have would outrank a strong marker.
    sd = x[:3000].std(axis=0)
    return np.argsort(-lead / (sd + np.median(sd) / 2 + 1e-9), axis=1, kind="stable")[:, :N_MARKERS]
