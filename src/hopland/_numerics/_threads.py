"""Use the cores for whole jobs, not inside each matrix product."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, wraps
from threading import Lock
from typing import ParamSpec, TypeVar

from joblib import cpu_count, effective_n_jobs
from threadpoolctl import ThreadpoolController

from .._feedback import progress
from ._arrays import current_gpu

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")

_MAX_THREADS = 8


@cache
def _pools(user_api: str) -> ThreadpoolController:
    return ThreadpoolController().select(user_api=user_api)


class _BlasLimit:
    """BLAS has one setting for the whole process, so of calls that overlap, only the last to end restores it."""

    def __init__(self) -> None:
        self.lock, self.n_calls, self.limit = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.n_calls:
                self.limit.enter_context(_pools("blas").limit(limits=1))
            self.n_calls += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.n_calls -= 1
            if not self.n_calls:
                self.limit.close()


_BLAS_LIMIT = _BlasLimit()


@contextmanager
def _single_threaded() -> Iterator[None]:
    with _BLAS_LIMIT, _pools("openmp").limit(limits=1):  # OpenMP has a setting for each thread
        yield


def one_blas_thread(function: Callable[P, R]) -> Callable[P, R]:
    """Keep BLAS and OpenMP to one thread during a call.

    The fits alternate small products between NumPy, SciPy and scikit-learn. Each has a pool of its own that spins
    while another works, which can make a fit twenty times slower.
    """

    @wraps(function)
    def limited(*args: P.args, **kwargs: P.kwargs) -> R:
        with _single_threaded():
            return function(*args, **kwargs)

    return limited


def n_threads() -> int:
    """Follow `sc.settings.n_jobs`. Its default of 1 cannot be told from a choice, and gives a thread for each CPU."""
    n_jobs = sys.modules["scanpy"].settings.n_jobs if "scanpy" in sys.modules else 1
    return min(cpu_count(), _MAX_THREADS) if n_jobs == 1 else effective_n_jobs(n_jobs)


def in_threads(function: Callable[[T], R], jobs: Sequence[T], description: str) -> Iterator[R]:
    """Yield the result of each job, in order."""
    if len(jobs) == 1:
        yield function(jobs[0])
        return
    gpu = current_gpu()

    def start_worker() -> None:
        _pools("openmp").limit(limits=1)
        if gpu is not None:
            gpu.use()

    with _single_threaded(), ThreadPoolExecutor(n_threads(), initializer=start_worker) as pool:
        try:
            yield from progress(pool.map(function, jobs), description, len(jobs))
        finally:
            pool.shutdown(cancel_futures=True)  # Ctrl-C should not wait for the remaining jobs
