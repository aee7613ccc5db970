import tracemalloc

import numpy as np

from hopland._flow import marker_genes

STATE = np.arange(600) // 100 - 4  # 0 and 1 are terminal


def best(*genes):
    """Give the best marker of state 0 among these genes and ten that are only noise."""
    x = np.column_stack([*genes, np.random.default_rng(0).normal(size=(600, 10))])
    return marker_genes(x, np.array([x[state == STATE].mean(axis=0) for state in (0, 1)]), STATE < 0)[0, 0]


def test_a_marker_is_neither_in_another_state_nor_in_the_progenitors():
    assert best(6.0 * (STATE >= 0), 6.0 * (STATE <= 0), 1.0 * (STATE == 0)) == 2


def test_a_clean_marker_outranks_a_noisy_gene_with_a_larger_difference():
    assert best(3 * (STATE == 0) + np.resize([-5, 5], 600), 2.0 * (STATE == 0)) == 1


def test_a_strong_marker_outranks_a_faint_one_without_noise():
    assert best(0.1 * (STATE == 0), 3 * (STATE == 0) + np.resize([-1, 1], 600)) == 1


def test_a_large_sample_is_not_copied():
    x = np.ones((15_000, 100), np.float32)
    tracemalloc.start()
    marker_genes(x, x[:2], np.ones(len(x), bool))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2
