"""How much each cell counts in each lineage, given its probabilities (cells × lineages)."""

import numpy as np


def lineage_weights(probability: np.ndarray) -> np.ndarray:
    """Weigh each cell by its probability over that of its likeliest lineage, so a shared cell counts fully in all."""
    return probability / probability.max(axis=1, keepdims=True)


def lineage_members(probability: np.ndarray) -> np.ndarray:
    """Mark the cells of each lineage: all but those that have turned away from it."""
    # A cell that has decided nothing has each lineage at about its share of all cells, however small that is.
    return (lineage_weights(probability) >= 0.5) | (probability >= probability.mean(axis=0) / 2)
