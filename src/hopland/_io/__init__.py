"""The only code that knows AnnData's slots."""

from ._expression import check_finite, check_logged, expression
from ._fates import read_fates
from ._genes import GeneMask, check_enough_genes, chosen_genes, masked_genes
from ._keys import (
    CHN,
    CHOSEN_GENES,
    COMPARISON,
    COORDINATES,
    DELOREAN,
    DRIVERS,
    ENERGY,
    FATES,
    FLOW,
    GROWTH,
    LANDSCAPE,
    OUTLIER,
    PERTURBATIONS,
    PROJECTION,
    PSEUDOTIME,
    REGULATION,
    REGULATION_STABILITY,
    STABILITY,
    STATES,
    TERMINAL,
    TERMINAL_FOUND,
    TRENDS,
    VELOCITY,
    delorean_column,
    delorean_key,
    fate_column,
    height_column,
    positions_key,
    pseudotime_slot,
    sd_key,
)
from ._labels import read_labels
from ._names import (
    CellNames,
    as_names,
    as_stored,
    cells_named,
    check_at_least,
    check_choice,
    computed,
    gene_names,
    genes_named,
    listing,
    obs_column,
    one_of,
    shown_names,
    shuffle_by_name,
    unknown,
    var_column,
)
from ._network import (
    Fit,
    check_published_size,
    network_slots,
    over_all_genes,
    read_fit,
)
from ._preprocessing import Preprocessing, read_preprocessing, transform, transform_times
from ._records import Record, has, read, read_slot, require, same_result
from ._store import Result, check_key, is_stored, write
