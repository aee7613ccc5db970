"""Tests of genes along a pseudotime."""

from ._association import trend_pvalues
from ._cross_fitting import gene_folds, retrace
