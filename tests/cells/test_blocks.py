import os
import threading
import tracemalloc

import anndata as ad
import numpy as np
import pytest
import scipy.sparse as sp

from hopland._cells import Cells, _blocks, _columns, group_moments
from hopland._cells._blocks import Blocks
from hopland._numerics import _threads

X = np.random.default_rng(0).poisson(0.5, (700, 12)).astype(np.float32)


@pytest.fixture(autouse=True)
def _many_blocks(monkeypatch):
    monkeypatch.setattr(_blocks, "_MOST_ROWS", 128)
    monkeypatch.setattr(_columns, "_VALUES_PER_PANEL", 700 * 2)


@pytest.fixture(params=[np.asarray, sp.csr_matrix, sp.csc_array])
def matrix(request):
    return request.param(X)


def test_reading_agrees_with_numpy(matrix):
    columns, rows, batch = np.array([7, 2, 11, 3, 0]), np.array([699, 5, 5, 300]), np.arange(700) % 2
    offsets = np.arange(10, dtype=np.float32).reshape(2, 5)
    cells, expected = Cells(matrix, columns, batch, offsets), X[:, columns] - offsets[batch]
    np.testing.assert_array_equal(cells.gather(np.asarray), expected)
    np.testing.assert_array_equal(cells.take(rows), expected[rows])
    np.testing.assert_array_equal(cells.sum(lambda x, weight: weight @ x, batch), batch @ expected)


def test_moments_agree_with_numpy(matrix):
    group = np.arange(700) % 3
    moments = group_moments(matrix, group)
    np.testing.assert_allclose(moments.means, [X[group == each].mean(axis=0) for each in range(3)], rtol=1e-5)
    np.testing.assert_allclose(moments.variance, X.var(axis=0, ddof=1), rtol=1e-5)


def test_blocks_share_the_memory_of_the_matrix():
    sparse = sp.csr_matrix(X)
    assert all(Blocks(X, (), 1).map(lambda block: np.shares_memory(block, X)))
    for part in ("data", "indices"):
        shared = Blocks(sparse, (), 1).map(
            lambda block, p=part: np.shares_memory(getattr(block, p), getattr(sparse, p))
        )
        assert all(shared)


class Disk:
    shape = (700, 2**15)

    def __init__(self):
        self.reads = []

    def __getitem__(self, rows):
        self.reads.append(rows)
        return np.zeros((rows.stop - rows.start, 1))


def test_a_disk_is_read_in_bounded_blocks_and_only_where_rows_are_wanted(monkeypatch):
    monkeypatch.setattr(_blocks, "_MOST_ROWS", 4096)
    disk = Disk()
    Cells(disk, np.arange(1)).take(np.array([130, 699]))
    assert sorted(rows.start for rows in disk.reads) == [128, 640]
    assert max(rows.stop - rows.start for rows in disk.reads) == 128


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_threads_keep_to_the_cpus_that_the_process_may_use():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        threads = Blocks(X, (), 1).map(lambda block: threading.Event().wait(0.01) or threading.get_ident())
        assert len(set(threads)) == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_a_csc_store_is_never_held_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(_columns, "_VALUES_PER_PANEL", 40_000)
    x = sp.random(4000, 300, 0.5, "csc", np.float32, random_state=0)
    ad.AnnData(x).write_h5ad(tmp_path / "cells.h5ad")
    cells = Cells.of(ad.read_h5ad(tmp_path / "cells.h5ad", backed="r").X)
    monkeypatch.setattr(_blocks, "_MOST_ROWS", 32)
    monkeypatch.setattr(_threads, "n_threads", lambda: 2)
    tracemalloc.start()
    sums = cells.gather(lambda block: block.sum(axis=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(sums, x.toarray().sum(axis=1), rtol=1e-5)
    assert peak < (x.data.nbytes + x.indices.nbytes) / 2
