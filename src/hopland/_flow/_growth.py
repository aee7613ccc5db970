"""Rates of division and death from gene sets, as in Waddington-OT (Schiebinger et al. 2019)."""

import numpy as np
from scipy.special import expit

_SLOWEST, _FASTEST = 0.3, 1.7  # per day
_BIRTH_CURVE, _DEATH_CURVE = (0.25, 0.5), (0.1, 0.2)  # the score at the midpoint, and the width
_CONTROLS = 25


def score_weights(members: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Weigh all genes so as to give a set's mean expression, less that of other genes with similar means."""
    weights = np.bincount(members, minlength=len(mean)) / max(len(members), 1)
    others = np.flatnonzero(weights == 0)
    for gene in members:
        controls = others[np.argsort(np.abs(mean[others] - mean[gene]), kind="stable")[:_CONTROLS]]
        weights[controls] -= 1 / len(members) / max(len(controls), 1)
    return weights


def net_growth(proliferation: np.ndarray, apoptosis: np.ndarray) -> np.ndarray:
    """Births less deaths per day, each a logistic function of its score."""
    return _rate(proliferation, *_BIRTH_CURVE) - _rate(apoptosis, *_DEATH_CURVE)


def _rate(score: np.ndarray, midpoint: float, width: float) -> np.ndarray:
    return _SLOWEST + (_FASTEST - _SLOWEST) * expit(4 * (score - midpoint) / width)
