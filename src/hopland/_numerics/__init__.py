"""Array routines that several cores share."""

from ._arrays import NEGLIGIBLE, Array, Device, Seed, namespace, to_numpy
from ._axes import Axes, column_sds, leading_axes, noise_edge, principal_axes
from ._clusters import k_means
from ._neighbours import (
    closest,
    group_means,
    in_tiles,
    indicator,
    kernel_weights,
    most_central,
    nearest,
    squared_distances,
)
from ._regression import regress
from ._sampling import distinct_rows, sample_rows, thinned
from ._threads import in_threads, one_blas_thread
