"""The expression of some genes in all cells, read block by block."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from ._blocks import Blocks
from ._columns import Transposed, is_column_major
from ._matrix import Matrix, on_gpu


class _NotFiniteError(Exception):
    """Carries a row, one of the chosen genes and the value there, from wherever a block was read."""


def _by_position(row: int, column: int, value: float) -> str:
    return f"The matrix holds {value} in row {row}, column {column}."


@dataclass(frozen=True)
class Cells:
    """Cells × chosen genes, with batch offsets removed. Blocks come out as fresh, dense, finite float32 arrays."""

    matrix: Matrix
    columns: np.ndarray
    batch: np.ndarray | None = None  # each cell's row of `offsets`
    offsets: np.ndarray | None = None  # batches × chosen genes
    describe: Callable[[int, int, float], str] = _by_position  # words the error for NaN or infinity

    @classmethod
    def of(cls, matrix: Matrix) -> Self:
        """All genes of a matrix."""
        return cls(matrix, np.arange(matrix.shape[1]))

    @property
    def n_cells(self) -> int:
        """Number of cells."""
        return self.matrix.shape[0]

    @property
    def n_genes(self) -> int:
        """Number of chosen genes."""
        return len(self.columns)

    @property
    def device(self) -> Any:
        """Where the matrix lives: "cpu" or "gpu"."""
        return "gpu" if on_gpu(self.matrix) else "cpu"

    def genes(self, positions: np.ndarray) -> Self:
        """Narrow the choice to some of the chosen genes."""
        offsets = None if self.offsets is None else self.offsets[:, positions]
        return replace(self, columns=self.columns[positions], offsets=offsets)

    def map[T](self, function: Callable[..., T], *per_cell: np.ndarray) -> Iterator[T]:
        """Yield `function(block, *slices of per_cell)` in row order. It may run in another thread or process."""
        with self._reading(function, per_cell) as (blocks, job):
            yield from blocks.map(job)

    def sum[T](self, function: Callable[..., T], *per_cell: np.ndarray) -> T:
        """Add up the results of `map`, arrays or tuples of them, without collecting them first."""
        with self._reading(function, per_cell) as (blocks, job):
            return blocks.sum(job)

    def gather(self, function: Callable[..., Any], *per_cell: np.ndarray) -> Any:
        """Join the per-cell results of `map`: one array, or a tuple of them if `function` returns a tuple."""
        parts = list(self.map(function, *per_cell))
        if isinstance(parts[0], tuple):
            return tuple(np.concatenate(column) for column in zip(*parts, strict=True))
        return np.concatenate(parts)

    def take(self, rows: np.ndarray) -> np.ndarray:
        """Read the given rows, in the given order."""
        distinct, first, order = np.unique(rows, return_index=True, return_inverse=True)
        place = np.argsort(np.argsort(first))
        wanted = np.zeros(self.n_cells, bool)
        wanted[distinct] = True
        with self._reading(np.asarray, (), wanted) as (blocks, job):
            # Each block goes straight to its place, since a second copy of the sample takes as long as reading it.
            x, start = np.empty((len(distinct), self.n_genes), np.float32), 0
            for block in blocks.map(job):
                x[place[start : start + len(block)]] = block
                start += len(block)
        return x if len(distinct) == len(rows) else x[place[order]]

    def unlogged_sums(self, rows: np.ndarray, unit: float) -> np.ndarray:
        """Give Σ (exp(unit · x) − 1) over all genes of the matrix, for ascending `rows`. Nothing is made dense."""
        wanted = np.zeros(self.n_cells, bool)
        wanted[rows] = True
        with Cells.of(self.matrix)._reading(np.asarray, (), wanted) as (blocks, _):
            return np.concatenate(list(blocks.map(partial(_unlogged_sums, unit))))

    @contextmanager
    def _reading[T](
        self, function: Callable[..., T], per_cell: tuple[np.ndarray, ...], wanted: np.ndarray | None = None
    ) -> Iterator[tuple[Blocks, Callable[..., T]]]:
        matrix, columns = self.matrix, self.columns
        if is_column_major(matrix):
            matrix, columns = Transposed.of(matrix, columns, wanted), np.arange(self.n_genes)
        batch = np.zeros(self.n_cells, np.int8) if self.batch is None else self.batch
        job: Callable[..., T]
        if wanted is None:
            blocks, job = Blocks(matrix, (range(self.n_cells), batch, *per_cell), self.n_genes), _on_dense
        else:
            blocks, job = Blocks(matrix, (range(self.n_cells), batch, wanted), 1, wanted), _on_wanted
        try:
            yield blocks, partial(job, function, columns, self.offsets)
        except _NotFiniteError as error:
            row, gene, value = error.args
            raise ValueError(self.describe(row, self.columns[gene], value)) from None


def _on_dense[T](
    function: Callable[..., T],
    columns: np.ndarray,
    offsets: np.ndarray | None,
    block: Matrix,
    rows: range | np.ndarray,
    batch: np.ndarray,
    *per_cell: np.ndarray,
) -> T:
    if not sp.issparse(block):
        chosen = block.take(columns, axis=1)
    elif np.array_equal(columns, np.arange(block.shape[1])):  # Picking columns costs as much as making them dense.
        chosen = block.toarray()
    else:
        chosen = block[:, columns].toarray()
    x = chosen.astype(np.float32, copy=False)
    if not np.isfinite(x).all():
        row, gene = np.argwhere(~np.isfinite(x))[0]
        raise _NotFiniteError(rows[row], gene, x[row, gene])
    if offsets is not None:
        x -= offsets[batch]
    return function(x, *per_cell)


def _on_wanted[T](
    function: Callable[..., T],
    columns: np.ndarray,
    offsets: np.ndarray | None,
    block: Matrix,
    rows: range,
    batch: np.ndarray,
    wanted: np.ndarray,
) -> T:
    kept = np.flatnonzero(wanted)
    return _on_dense(function, columns, offsets, block[kept], rows.start + kept, batch[kept])


def _unlogged_sums(unit: float, block: Matrix, rows: range, batch: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return (unit * sp.csr_array(block[np.flatnonzero(wanted)].astype(float))).expm1().sum(axis=1)
