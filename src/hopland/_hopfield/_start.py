"""Where the default fit starts, which is also the centre of its prior."""

import numpy as np

from ._course import Course
from ._parameters import Parameters

_SATURATION = 1.5  # the argument of tanh at either end of a gene's denoised range
_RIDGE = 0.03  # λ, as a share of the total variance of the activations
_LEAST_EIGENVALUE = 0.15  # of λ
_MAX_RANK = 64
_DECAY = 0.5


def hebbian_start(course: Course, edge_scale: np.ndarray | None) -> Parameters:
    """Make a network that stores the denoised states, by the projection rule (Personnaz et al. 1986) with a ridge.

    With Σ the covariance of their activations, A = Σ (Σ + λ)⁻¹. Its rank is the number of eigenvalues that are not
    small beside λ, and at least that of the terminal states.
    """
    states, n_terminals = np.vstack([course.profiles, course.basins.terminals]), len(course.basins.terminals)
    weight = np.r_[2 * course.mass / course.mass.sum(), np.full(n_terminals, 1 / n_terminals)] / 3
    low, high = states.min(axis=0), states.max(axis=0)
    midpoint, steepness = (low + high) / 2, _SATURATION / ((high - low) / 2 + 1e-3)
    f = np.tanh(steepness * (states - midpoint))
    mean_activation, offset = weight @ f, weight @ states
    f -= mean_activation

    _, singular, directions = np.linalg.svd((f * np.sqrt(weight)[:, None]).astype(np.float32), full_matrices=False)
    variance = singular**2 + 1e-12
    ridge = _RIDGE * variance.sum()
    rank = min(max(np.count_nonzero(variance > _LEAST_EIGENVALUE * ridge), n_terminals, 2), _MAX_RANK)
    axes = directions[:rank].T * np.sqrt(variance / (variance + ridge))[:rank]
    field = f @ axes @ axes.T if edge_scale is None else f @ (edge_scale * (axes @ axes.T))
    values = {
        "axes": axes,
        "offset": offset,
        "log_amplitude": np.log((weight @ np.square(states - offset) + 1e-4) / (weight @ np.square(field) + 1e-4)) / 2,
        "log_decay": np.full_like(offset, np.log(_DECAY)),
        "log_steepness": np.log(steepness),
        "midpoint": midpoint,
    }
    return Parameters(np, values, mean_activation, edge_scale)
