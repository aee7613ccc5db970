"""Passes over the cells of an expression matrix, wherever it lives, and what is learnt from them before any fit."""

from ._batches import batch_offsets
from ._cells import Cells
from ._genes import informative_genes, most_variable, share_of_time, varying
from ._moments import Moments, group_moments
from ._scale import looks_unlogged
from ._stages import Verdict, compare_stages
from ._times import Times
