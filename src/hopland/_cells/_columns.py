"""Read a CSC matrix by rows, although it can only be read by columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import Self

import numpy as np
import scipy.sparse as sp
from array_api_compat import is_dask_array

from ._matrix import Matrix, on_host

_VALUES_PER_PANEL = 2**24
_ENTRY = np.dtype([("row", np.int32), ("column", np.int32), ("value", np.float32)])


def is_column_major(matrix: Matrix) -> bool:
    """Whether cutting out any row reads all of the matrix. `read_lazy` opens a CSC store as one band of CSC chunks."""
    if is_dask_array(matrix):
        return matrix.numblocks[0] == 1 and is_column_major(matrix._meta)
    return getattr(matrix, "format", None) == "csc"


def column_panels(matrix: Matrix, columns: np.ndarray) -> Iterator[sp.csr_array]:
    """Yield ascending `columns`, a few at a time and for all cells."""
    if is_dask_array(matrix):
        bounds = np.cumsum([0, *matrix.chunks[1]])
        for chunk, inside in enumerate(np.split(columns, np.searchsorted(columns, bounds[1:-1]))):
            if len(inside):
                yield from column_panels(matrix.blocks[0, chunk].compute(), inside - bounds[chunk])
        return
    width = max(1, _VALUES_PER_PANEL // matrix.shape[0])
    for start in range(0, len(columns), width):
        yield sp.csr_array(on_host(matrix, np.s_[:, columns[start : start + width]]))


@dataclass(frozen=True)
class Transposed:
    """Some columns of a CSC matrix in a temporary file, which gives consecutive rows as a CSR store would."""

    shape: tuple[int, int]
    panels: list[np.ndarray]  # the entries of each, sorted by row
    format = "csr"

    @classmethod
    def of(cls, matrix: Matrix, columns: np.ndarray, wanted: np.ndarray | None) -> Self:
        """Copy one panel at a time. Rows that are not `wanted` stay empty."""
        order, sizes = np.argsort(columns), []
        with TemporaryFile() as file:
            for panel in map(sp.coo_array, column_panels(matrix, columns[order])):
                entries = np.rec.fromarrays([panel.row, order[panel.col], panel.data], _ENTRY)
                entries, order = entries if wanted is None else entries[wanted[panel.row]], order[panel.shape[1] :]
                entries.tofile(file)
                sizes.append(len(entries))
            # The mapping outlives the file's name, and goes with this object.
            stored = np.asarray(np.memmap(file, _ENTRY, "r")) if any(sizes) else np.empty(0, _ENTRY)
        return cls((matrix.shape[0], len(columns)), np.split(stored, np.cumsum(sizes)[:-1]))

    def __getitem__(self, rows: slice) -> sp.csr_array:
        limits = np.array([rows.start, rows.stop], np.int32)
        part = np.concatenate([panel[slice(*panel["row"].searchsorted(limits))] for panel in self.panels])
        shape = (rows.stop - rows.start, self.shape[1])
        return sp.csr_array((part["value"], (part["row"] - rows.start, part["column"])), shape)
