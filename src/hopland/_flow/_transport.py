"""Entropic optimal transport between samples of cells on the landmarks.

The plan π from one capture time to the next minimises

    ⟨π, cost⟩ + ε KL(π) + ε n KL(πᵀ1 | target)   under π1 = source.

The last term is the log likelihood of the target's n cells, so a small sample binds the plan only loosely. The solution
has the form πᵢⱼ = uᵢ Kᵢⱼ vⱼ, with K = exp(−cost / ε). It is found by Sinkhorn's scaling (Chizat et al. 2018), as in
Waddington-OT (Schiebinger et al. 2019).
"""

import numpy as np

_BLUR = 0.05  # ε, over the total variance of the cells, which is 1 in the state space
_TOLERANCE = 1e-3  # the share of the cells that one more step would send elsewhere
_MAX_STEPS = 300
_TINY = 1e-100  # Products of two such numbers are still ordinary floats.


def gibbs_kernel(cost: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Give K, which is 0 for a move that is not `allowed`."""
    return np.exp(np.maximum(cost / -_BLUR, np.log(_TINY)), dtype=float) * allowed


def attractions(kernel: np.ndarray, sources: np.ndarray, targets: np.ndarray, n_cells: np.ndarray) -> np.ndarray:
    """Solve all intervals at once, and give v: intervals × landmarks, like the `sources` and the `targets`.

    A cell at i then goes to j in proportion to Kᵢⱼ vⱼ. Cells that can reach no target are left out, and so are targets
    that no cell can reach.
    """
    sources = _shares(sources * (targets @ kernel.T > 0))
    targets = _shares(targets * (sources @ kernel > 0))
    rigidity = (n_cells / (n_cells + 1))[:, None]
    attraction = targets
    arrived = np.zeros_like(targets)
    for _ in range(_MAX_STEPS):
        supply = sources / (attraction @ kernel.T + _TINY**3) @ kernel
        before = arrived
        arrived = supply * attraction
        if np.abs(arrived - before).sum(axis=1).max() < _TOLERANCE:
            break
        attraction = targets * np.maximum(supply, _TINY**2) ** -rigidity
        attraction = np.maximum(_shares(attraction), _TINY * targets)
    return attraction


def _shares(masses: np.ndarray) -> np.ndarray:
    return masses / (masses.sum(axis=1, keepdims=True) + _TINY**3)
