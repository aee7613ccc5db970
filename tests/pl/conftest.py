import numpy as np
import pytest

import hopland as hl


@pytest.fixture(scope="session")
def _branching():
    adata = hl.datasets.simulated(600, 60)
    adata.uns["lineage_colors"] = ["#aa0000", "#00aa00", "#0000aa"]
    adata.var["symbol"] = adata.var_names.str.lower() + "$"
    adata.obsm["X_rows"] = np.column_stack([np.arange(adata.n_obs), adata.obs["true_time"]])
    hl.tl.terminal_states(adata, "time", name_by="lineage")
    hl.tl.chn_fit(adata, "time", regulators=["A_1", "B_1", "C_1", "BC_1", "early_1"])
    hl.tl.landscape(adata)
    hl.tl.pseudotime(adata)
    hl.tl.fates(adata, name_by="lineage")
    hl.tl.perturb(adata)
    hl.tl.drivers(adata)
    return adata


@pytest.fixture
def branching(_branching):
    """Three lineages after every tool. In the embedding "rows", a cell's x is its row."""
    return _branching.copy()
