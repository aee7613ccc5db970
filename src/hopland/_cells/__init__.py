"""Passes over the cells of an expression matrix, wherever it lives, and what is learnt from them before any fit."""

from ._batches import without_batches
from ._cells import Cells
from ._counts import halved_counts, log_unit, size_factors
from ._cycle import in_cycle
from ._genes import informative_genes, main_axes, most_variable, share_of_time, varying
from ._joins import centred_by_stage, part_totals, unmeasured_genes
from ._lineages import lineage_members, lineage_weights
from ._moments import Moments, group_moments
from ._sampling import sample_in_order
from ._scale import looks_unlogged
from ._stages import StageComparison, compare_stages
from ._times import Times
