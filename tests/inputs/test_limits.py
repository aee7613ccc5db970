"""Each limit in docs/limits.md is refused before any cell is read, with the way on."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from anndata import AnnData

import hopland as hl
from hopland._cells import _cells, _moments


@pytest.fixture
def unread(monkeypatch, fitted):
    for module in (_cells, _moments):
        monkeypatch.setattr(module, "Blocks", lambda *arguments: pytest.fail("the cells were read"))


def empty(n_cells, n_genes):
    obs = pd.DataFrame({"time": np.arange(n_cells) % 4.0, "well": np.arange(n_cells)}).rename(index=str)
    return AnnData(sp.csr_matrix((n_cells, n_genes), dtype=np.float32), obs=obs, var={"all": np.ones(n_genes, bool)})


@pytest.mark.parametrize(
    ("tool", "shape", "options", "message"),
    [
        (hl.tl.chn_fit, (20, 5001), {"mask_var": "all"}, "limit is 5,000.*select_genes"),
        (hl.tl.chn_fit, (20, 1001), {"mask_var": "all", "method": "paper"}, "limit is 1,000.*select_genes"),
        (hl.tl.chn_fit, (5001, 5), {"method": "paper"}, "up to 5,000 cells.*sc.pp.sample"),
        (hl.tl.chn_fit, (4, 5), {}, "at least 5"),
        (hl.tl.chn_fit, (201, 5), {"batch_key": "well"}, "limit is 200.*coarser"),
        (hl.tl.delorean, (201, 5), {"batch_key": "well"}, "limit is 200.*coarser"),
        (hl.tl.delorean, (20, 10_001), {"mask_var": "all"}, "limit is 10,000.*select_genes"),
        (hl.tl.delorean, (101, 5), {"lineage_key": "well"}, "limit is 100.*Merge"),
        (hl.tl.delorean, (20, 5), {"length_scale": 0.01}, "50 length scales.*at least"),
        (hl.tl.delorean, (20, 5), {"period": 0.1}, "20 periods.*modulo"),
        (hl.tl.delorean, (10_001, 5), {"method": "mcmc"}, "up to 10,000 cells.*default method"),
        (hl.tl.delorean, (100, 5), {"method": "mcmc", "n_draws": 250_001}, "100,000,000 values.*fewer draws"),
    ],
)
def test_limits_of_the_fits(unread, tool, shape, options, message):
    with pytest.raises(ValueError, match=message):
        tool(empty(*shape), "time", **options)


@pytest.mark.parametrize("tool", [hl.tl.landscape, hl.tl.pseudotime])
def test_published_steps_take_5000_cells(unread, tool):
    with pytest.raises(ValueError, match=r"up to 5,000 cells.*Leave out `method`"):
        tool(empty(5001, 5), method="paper")


@pytest.mark.parametrize(
    ("tool", "options", "message"),
    [
        (hl.tl.gene_trends, {"lineage_key": "well"}, "limit is 100.*Merge"),
        (hl.tl.gene_trends, {"batch_key": "well"}, "limit is 200.*coarser"),
        (hl.tl.gene_trends, {"length_scale": 0.01}, "50 length scales.*at least"),
        (hl.tl.fates, {"terminal_states": "well"}, "300 `terminal_states`, and the limit is 100"),
        (hl.tl.terminal_states, {"n_states": 101}, "limit is 100"),
        (hl.tl.fates, {"n_runs": 10_001}, "limit is 10,000"),
        (hl.tl.perturb, {"genes": list(map(str, range(10_001)))}, "at most 10,000"),
        (hl.tl.simulate, {"start": "cell0", "duration": 5001}, "at most 1,000 times"),
        (hl.tl.simulate, {"start": "cell0", "n_steps": 10**8}, "1,000,000,000 values.*fewer cells"),
    ],
)
def test_limits_of_later_tools(fitted, unread, refused, tool, options, message):
    fitted.obs["well"] = np.arange(fitted.n_obs)
    refused(lambda adata: tool(adata, **options), fitted, message)


def test_a_network_too_large_to_read_is_not_drawn():
    adata = hl.datasets.simulated(100, 70)
    hl.tl.chn_fit(adata, "time")
    with pytest.raises(ValueError, match=r"limits are 2,000 and 200.*Lower `n_edges`"):
        hl.pl.network(adata, n_edges=2001)
