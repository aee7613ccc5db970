"""The HopLand algorithm as Guo and Zheng (2017) published it. Its mesh, in `_mesh`, is slow to import."""

from ._fit import MAX_CELLS, MAX_GENES, fit_as_published
from ._gplvm import fit_exact_gplvm
