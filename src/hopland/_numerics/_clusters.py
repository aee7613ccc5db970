"""A quick partition of cells."""

import numpy as np
from sklearn.cluster import KMeans


def k_means(points: np.ndarray, n_clusters: int) -> list[np.ndarray]:
    """Rows of each cluster after a few steps of k-means. The partition only has to be compact, not optimal."""
    labels = KMeans(min(n_clusters, len(points)), n_init=1, max_iter=8, random_state=0).fit(points).labels_
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]
