"""Use the cores for whole jobs, not inside each matrix product."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, wraps
from threading import Lock

from joblib import cpu_count, effective_n_jobs
from threadpoolctl import ThreadpoolController

from .._feedback import progress
from ._arrays import current_gpu

_SCANPYS_JOBS = 4  # its default


class _Limiter:
    """Sets the libraries' thread pools to one thread, and gives BLAS its own number back after the last call.

    BLAS has one setting for the whole process. A call that began during another would otherwise restore that one's 1.
    """

    def __init__(self) -> None:
        self.lock, self.n_calls = Lock(), 0

    @cached_property
    def pools(self) -> ThreadpoolController:
        return ThreadpoolController()

    @contextmanager
    def one_thread(self) -> Iterator[None]:
        with self.lock:
            if not self.n_calls:
                self.original = self.pools.select(user_api="blas").limit(limits=None)
            self.n_calls += 1
        try:
            with self.pools.limit(limits=1):
                yield
        finally:
            with self.lock:
                self.n_calls -= 1
                if not self.n_calls:
                    with self.original:  # leaving a limit restores what it found
                        pass


_LIMITER = _Limiter()


def one_blas_thread[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Keep BLAS and OpenMP to one thread during a call.

    The fits alternate small products between NumPy, SciPy and scikit-learn. Each has a pool of its own that spins
    while another works, which can make a fit twenty times slower.
    """

    @wraps(function)
    def limited(*args: P.args, **kwargs: P.kwargs) -> R:
        with _LIMITER.one_thread():
            return function(*args, **kwargs)

    return limited


def n_threads() -> int:
    """Follow `sc.settings.n_jobs`, up to the CPUs that the process may use. Importing Scanpy for it would be slow."""
    n_jobs = sys.modules["scanpy"].settings.n_jobs if "scanpy" in sys.modules else _SCANPYS_JOBS
    return min(effective_n_jobs(n_jobs), cpu_count())


def in_threads[T, R](function: Callable[[T], R], jobs: Sequence[T], description: str) -> Iterator[R]:
    """Yield the result of each job, in order."""
    if len(jobs) == 1:
        yield function(jobs[0])
        return
    gpu = current_gpu()

    # A new thread has its own OpenMP setting and its own GPU.
    with _LIMITER.one_thread(), ThreadPoolExecutor(n_threads(), initializer=getattr(gpu, "use", None)) as pool:
        try:
            yield from progress(pool.map(one_blas_thread(function), jobs), description, len(jobs))
        finally:
            pool.shutdown(cancel_futures=True)  # Ctrl-C should not wait for the remaining jobs
