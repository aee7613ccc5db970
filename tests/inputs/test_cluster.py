"""Passes over a Dask array run on the workers of the active client."""

import os

import numpy as np
import pytest
import scipy.sparse as sp

import hopland as hl

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

PSEUDOTIMES = ["hopland_pseudotime", "delorean_pseudotime"]


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def on_workers(adata, visit=None):
    """Make the matrix a Dask array that only a worker can read."""
    here = os.getpid()

    def read(chunk):
        assert os.getpid() != here
        if visit is not None:
            visit()
        return chunk

    chunks = da.from_array(adata.X, chunks=(adata.n_obs // 3, -1), asarray=False)
    adata.X = chunks.map_blocks(read, meta=adata.X[:0, :0])
    return adata


@pytest.mark.parametrize("layout", [sp.csr_matrix, sp.csr_matrix.toarray], ids=["sparse", "dense"])
def test_results_are_those_in_memory(client, adata, fitted, analyse, layout):
    adata.X = layout(adata.X)
    hl.tl.gene_trends(analyse(on_workers(adata)))
    np.testing.assert_allclose(adata.obs[PSEUDOTIMES], fitted.obs[PSEUDOTIMES], atol=0.01)
    np.testing.assert_allclose(adata.obsm["hopland_fates"], fitted.obsm["hopland_fates"], atol=0.01)
    np.testing.assert_allclose(adata.varm["trend"], fitted.varm["trend"], atol=0.01)


def test_an_error_on_a_worker_names_the_gene_and_the_cell(client, adata):
    adata.X = adata.X.toarray()
    adata.X[250, 0] = np.nan
    with pytest.raises(ValueError, match="gene 'stem_1' in cell 'cell250'"):
        hl.tl.chn_fit(on_workers(adata), "time")


def test_what_comes_back_grows_by_a_few_numbers_a_cell(client, analyse, monkeypatch):
    received, get = [], client.get

    def size(value):
        return sum(map(size, value)) if isinstance(value, list | tuple) else value.size

    def counting(*arguments, **options):
        result = get(*arguments, **options)
        received[-1] += size(result)
        return result

    for n_cells in (16_000, 20_000):  # both have more than the sample, which comes back whole
        received.append(0)
        with dask.config.set(scheduler=counting):
            hl.tl.gene_trends(analyse(on_workers(hl.datasets.simulated(n_cells, 60)), fates=False))
    assert 0 < (received[1] - received[0]) / 4000 < 35


def test_a_worker_that_dies_changes_nothing(client, adata, fitted, analyse, tmp_path):
    def die_on_the_fifth_read():
        for number in range(5):
            try:
                (tmp_path / str(number)).touch(exist_ok=False)
            except FileExistsError:
                continue
            if number == 4:
                os._exit(1)
            return

    before = set(client.run(os.getpid).values())
    analyse(on_workers(adata, die_on_the_fifth_read), fates=False)
    client.wait_for_workers(2)
    assert len(before - set(client.run(os.getpid).values())) == 1
    np.testing.assert_allclose(adata.obs[PSEUDOTIMES], fitted.obs[PSEUDOTIMES], atol=0.01)
