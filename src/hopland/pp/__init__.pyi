from ._growth_rates import growth_rates as growth_rates
from ._select_genes import select_genes as select_genes
