"""Ancestors and descendants: the chain's steps, multiplied from one capture time to another."""

import numpy as np

from ._chain import Chain

_MOMENTS = 9  # pseudotimes that stand for those of the chosen cells


def group_transitions(chain: Chain, counts: np.ndarray, start: int, stop: int) -> np.ndarray:
    """Give groups × groups: how many of a group's cells at the stage `start` are in each group at a later `stop`.

    `counts` is stages × landmarks × groups.
    """
    reached = counts[start].T @ _between(chain, start, stop)
    # Cells that found no place in a later sample stay where they were, among the cells of other times.
    members = np.where(chain.stage_mass[stop, :, None] > 0, counts[stop], counts.sum(axis=0))
    totals = np.where(chain.stage_mass[stop] > 0, chain.stage_mass[stop], chain.stage_mass.sum(axis=0))
    return reached @ (members / np.maximum(totals, 1)[:, None])


def relatives(chain: Chain, landmark: np.ndarray, stage: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Give each cell's probability of being an ancestor or a descendant of the `chosen` cells, which get 1.

    For a cell of an earlier stage, that is the share of its descendants that are chosen. For one of a later stage, it
    is the share of its ancestors. If several stages have chosen cells, a cell takes its highest share.
    """
    n_landmarks = len(chain.mass)
    table = np.zeros((len(chain.stage_mass) + 1, n_landmarks))
    for own in np.unique(stage[chosen & (stage >= 0)]):
        n_chosen = np.bincount(landmark[chosen & (stage == own)], minlength=n_landmarks)
        for other in range(own):
            shares = _between(chain, other, own) @ (n_chosen / np.maximum(chain.stage_mass[own], 1))
            table[other] = np.maximum(table[other], shares)
        for other in range(own + 1, len(chain.stage_mass)):
            steps = _between(chain, own, other)
            shares = n_chosen @ steps / (chain.stage_mass[own] @ steps + 1e-300)
            table[other] = np.maximum(table[other], shares)
    if (stage < 0).any():
        share = np.bincount(landmark[chosen], minlength=n_landmarks) / np.maximum(chain.mass, 1)
        table[-1] = _along_paths(chain, share)
    return np.where(chosen, 1, table[stage, landmark].clip(0, 1))


def _between(chain: Chain, start: int, stop: int) -> np.ndarray:
    """Give landmarks × landmarks: where a cell of one stage is at a later one."""
    steps = [chain.step(interval) for interval in range(start, stop)]
    # The last step ends among the stage's own cells. One that it borrowed counts only if it is nearer than all of them,
    # which shows that the sample has missed such cells.
    own = chain.stage_mass[stop]
    is_nearer = chain.kernel > (chain.kernel * (own > 0)).max(axis=1, keepdims=True)
    steps[-1] *= np.where(is_nearer, 1, own / (chain.targets[stop - 1] + 1e-300))
    position = np.eye(len(chain.mass))
    for step in steps:
        totals = step.sum(axis=1, keepdims=True)
        position = position @ np.where(totals > 0, step / (totals + 1e-300), np.eye(len(step)))
    return position


def _along_paths(chain: Chain, share: np.ndarray) -> np.ndarray:
    """Without capture times, give the chosen share of the cells that a landmark's paths meet, before or after.

    `share` is the chosen share of each landmark's cells. It is read where a path crosses the pseudotimes of the chosen
    cells. Summing it over the whole path would let a few chosen cells near the root be the ancestors of all.
    """
    forward = chain.advances * (1 - chain.absorption.sum(axis=1, keepdims=True))
    flux = chain.flux() * (chain.pseudotime > chain.pseudotime[:, None])
    backward = flux.T / (flux.sum(axis=0)[:, None] + 1e-300)
    levels = (np.arange(_MOMENTS) + 0.5) / _MOMENTS
    moments = np.quantile(chain.pseudotime, levels, weights=share * chain.mass, method="inverted_cdf")

    def at_crossing(steps: np.ndarray, on_the_way: np.ndarray) -> np.ndarray:
        going_on = (1 - 1e-9) * on_the_way[:, None] * steps
        return np.linalg.solve(np.eye(len(share)) - going_on, (1 - going_on.sum(axis=1)) * share)

    def at(moment: float) -> np.ndarray:
        earlier, later = chain.pseudotime < moment, chain.pseudotime > moment
        return np.where(earlier, at_crossing(forward, earlier), at_crossing(backward, later))

    distinct, n_times = np.unique(moments, return_counts=True)
    return np.average([at(moment) for moment in distinct], axis=0, weights=n_times)
