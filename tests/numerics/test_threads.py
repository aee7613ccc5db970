import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier, Event, get_ident, local
from types import SimpleNamespace

import pytest
import scanpy as sc
from threadpoolctl import threadpool_info

from hopland._numerics import in_threads, namespace, one_blas_thread


def sizes(user_api):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == user_api}


def test_calls_that_overlap_leave_blas_as_it_was():
    first_began, second_began, first_ended = Event(), Event(), Event()

    @one_blas_thread
    def call(began, may_end):
        began.set()
        may_end.wait(30)

    before = sizes("blas")
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(call, first_began, second_began)
        first_began.wait(30)
        assert 1 in sizes("blas")
        second = pool.submit(call, second_began, first_ended)
        first.result()
        first_ended.set()
        second.result()
        assert sizes("blas") == before


def test_workers_keep_openmp_to_one_thread():
    assert all(1 in found for found in in_threads(sizes, ["openmp"] * 2, ""))


@pytest.mark.parametrize("n_jobs", [1, 11])
def test_scanpys_n_jobs_sets_the_number_of_threads(request, monkeypatch, n_jobs):
    monkeypatch.setattr("hopland._numerics._threads.cpu_count", lambda: 16)
    request.addfinalizer(partial(setattr, sc.settings, "n_jobs", sc.settings.n_jobs))
    sc.settings.n_jobs = n_jobs
    together = Barrier(n_jobs, timeout=30)
    assert len(set(in_threads(lambda _: (together.wait(), get_ident())[1], range(22), ""))) == n_jobs


def test_workers_use_the_callers_gpu(monkeypatch):
    current = local()

    def device():
        number = getattr(current, "number", 0)
        return SimpleNamespace(id=number, use=lambda: setattr(current, "number", number))

    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=SimpleNamespace(Device=device)))
    monkeypatch.setitem(sys.modules, "array_api_compat.cupy", SimpleNamespace())
    current.number = 3
    assert list(in_threads(lambda _: device().id, range(2), "")) == [3, 3]


def test_asking_for_a_gpu_that_is_not_there_leaves_the_cpu_usable(monkeypatch):
    def no_driver():
        raise OSError("cudaErrorInsufficientDriver")

    runtime = SimpleNamespace(getDeviceCount=no_driver, CUDARuntimeError=OSError)
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=SimpleNamespace(runtime=runtime, Device=no_driver)))
    monkeypatch.delitem(sys.modules, "array_api_compat.cupy", raising=False)
    with pytest.raises(RuntimeError, match="CuPy finds no GPU"):
        namespace("gpu")
    assert list(in_threads(abs, [-1, -2], "")) == [1, 2]
