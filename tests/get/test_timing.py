import numpy as np
import pytest

import hopland as hl


def test_a_mislabelled_cell_leads_the_table():
    adata = hl.datasets.simulated(300)
    precocious = (adata.obs["true_time"] - 3).abs().idxmin()
    adata.obs.loc[precocious, "time"], adata.obs.loc["cell0", "time"] = 0, np.nan
    hl.tl.delorean(adata, "time", key_added="other")
    table = hl.get.timing(adata, key="other")
    assert table.index[0] == precocious
    assert table.loc[precocious, "timing"] == "ahead"
    sigma = adata.uns["other"]["stages"]["sigma_tau"][table["capture_time"].astype(int)]
    np.testing.assert_allclose(table["lead_in_sigmas"], table["lead"] / sigma)
    assert "cell0" not in table.index
    assert (table["capture_time"].between(table["lower"], table["upper"]) == (table["timing"] == "on time")).all()
    assert len(hl.get.timing(adata[10:20], key="other")) == 10


def test_errors_name_the_remedy():
    adata = hl.datasets.simulated(100)
    with pytest.raises(ValueError, match=r"Run `hl\.tl\.delorean"):
        hl.get.timing(adata)
    hl.tl.delorean(adata, "time")
    del adata.obs["time"]
    with pytest.raises(ValueError, match="no longer holds the capture times"):
        hl.get.timing(adata)
