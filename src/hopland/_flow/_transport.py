"""Entropic optimal transport between two distributions over the landmarks."""

import numpy as np

_BLUR = 0.05  # ε, over the mean cost
_RIGIDITY = 50.0  # the penalty on missing the target's masses, over ε
_TOLERANCE = 1e-3
_MAX_STEPS = 300


def transport(cost: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Give where each landmark's mass goes: landmarks × landmarks, with rows that sum to 1, or 0 without mass.

    The plan π minimises ⟨π, cost⟩ + ε KL(π) + λ KL(πᵀ1 | target) under π1 = source. It is found by Sinkhorn's
    scaling (Chizat et al. 2018), as in Waddington-OT (Schiebinger et al. 2019).
    """
    rows, columns = source > 0, target > 0
    source, target, part = source[rows] / source.sum(), target[columns] / target.sum(), cost[np.ix_(rows, columns)]
    blur = _BLUR * (source @ part @ target) + 1e-12
    kernel = np.exp(np.maximum((part.min(axis=1, keepdims=True) - part) / blur, -200)) * target
    scaling = np.ones(len(target))
    for _ in range(_MAX_STEPS):
        before, scaling = scaling, (target / (source / (kernel @ scaling) @ kernel)) ** (_RIGIDITY / (_RIGIDITY + 1))
        if np.ptp(np.log(scaling / before)) < _TOLERANCE:
            break
    plan = np.zeros_like(cost)
    plan[np.ix_(rows, columns)] = kernel * scaling / (kernel @ scaling)[:, None]
    return plan
