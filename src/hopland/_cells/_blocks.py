"""Run one function on every block of rows: in threads for local data, on the active scheduler for Dask."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
from array_api_compat import is_dask_array

from .._feedback import progress
from .._numerics import in_threads
from ._columns import is_column_major
from ._matrix import Matrix, is_sparse, read_rows

_VALUES_PER_BLOCK = 2**22
_FEWEST_ROWS, _MOST_ROWS = 128, 4096
_SUMS_PER_TASK = 8


@dataclass(frozen=True)
class Blocks:
    """The rows of a matrix, with what belongs to each, to be worked on as `function(block, *slices of per_cell)`.

    A block is an ndarray or a CSR array with all columns, and must not be changed.
    """

    matrix: Matrix
    per_cell: Sequence[np.ndarray | range]
    width: int  # columns that the function makes dense
    wanted: np.ndarray | None = None  # blocks with none of these rows are not read

    def map(self, function: Callable[..., Any]) -> Iterator[Any]:
        """Yield the result for each block, in row order."""
        if not is_dask_array(self.matrix):
            return self._in_threads(function)
        return chain.from_iterable(_compute(self._tasks(function, list)))

    def sum(self, function: Callable[..., Any]) -> Any:
        """Add up the results, which are arrays or tuples of them. Dask workers add theirs before they send any."""
        if not is_dask_array(self.matrix):
            return _add_up(self._in_threads(function))
        import dask

        tasks = self._tasks(function, _add_up)
        while len(tasks) > 1:
            starts = range(0, len(tasks), _SUMS_PER_TASK)
            tasks = [dask.delayed(_add_up)(tasks[start : start + _SUMS_PER_TASK]) for start in starts]
        return _compute(tasks)[0]

    def _spans(self, bounds: Iterable[int]) -> list[slice]:
        spans = (slice(start, stop) for start, stop in pairwise(bounds) if start < stop)
        return [rows for rows in spans if self.wanted is None or self.wanted[rows].any()]

    def _blocks(self) -> list[slice]:
        n_cells, n_genes = self.matrix.shape
        # Dense rows that come from a disk take up room for every gene, not just the chosen ones.
        width = self.width if is_sparse(self.matrix) or isinstance(self.matrix, np.ndarray) else n_genes
        size = int(np.clip(_VALUES_PER_BLOCK // max(width, 1), _FEWEST_ROWS, _MOST_ROWS))
        return self._spans([*range(0, n_cells, size), n_cells])

    def _apply(self, function: Callable[..., Any], rows: slice) -> Any:
        return function(read_rows(self.matrix, rows), *(values[rows] for values in self.per_cell))

    def _in_threads(self, function: Callable[..., Any]) -> Iterator[Any]:
        return in_threads(partial(self._apply, function), self._blocks(), "Reading cells")

    def _tasks(self, function: Callable[..., Any], combine: Callable[..., Any]) -> list[Any]:
        import dask

        bounds = np.cumsum([0, *self.matrix.chunks[0]]).tolist()
        chunks = dict(zip(pairwise(bounds), self.matrix.rechunk({1: -1}).to_delayed().ravel(), strict=True))
        shared = dask.delayed([function], traverse=False)  # The model travels once, not with every task.
        return [
            dask.delayed(self._part(rows)._on_chunk)(chunks[rows.start, rows.stop], shared, combine)
            for rows in self._spans(bounds)
        ]

    def _part(self, rows: slice) -> Self:
        wanted = None if self.wanted is None else self.wanted[rows]
        return replace(self, matrix=None, per_cell=[values[rows] for values in self.per_cell], wanted=wanted)

    def _on_chunk(self, chunk: Matrix, shared: list[Callable[..., Any]], combine: Callable[..., Any]) -> Any:
        local = replace(self, matrix=chunk.tocsr() if is_column_major(chunk) else chunk)
        return combine(local._apply(shared[0], rows) for rows in local._blocks())


def _compute(tasks: list[Any]) -> tuple[Any, ...]:
    import dask
    from tqdm.dask import TqdmCallback

    # Only Dask's local schedulers call back; a cluster shows its progress on its dashboard.
    with TqdmCallback(tqdm_class=partial(progress, None, "Reading cells")):
        return dask.compute(*tasks)


def _add_up(parts: Iterable[Any]) -> Any:
    with np.errstate(invalid="ignore"):  # The caller reports infinite input.
        return reduce(lambda a, b: tuple(map(np.add, a, b, strict=True)) if isinstance(a, tuple) else a + b, parts)
