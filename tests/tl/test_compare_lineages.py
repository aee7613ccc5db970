import numpy as np
import pytest

import hopland as hl

LABELS = {"lineage_key": "lineage", "pseudotime_key": "true_time"}


@pytest.fixture(scope="module")
def adata():
    adata = hl.datasets.simulated(2400, 600)
    hl.tl.chn_fit(adata, "time")
    hl.tl.pseudotime(adata)
    hl.tl.fates(adata, name_by="lineage")
    return adata


@pytest.mark.parametrize(
    ("first", "second", "up", "down", "start"), [("A", ["B", "C"], "A", "BC", 2.8), ("B", "C", "B", "C", 3.8)]
)
def test_a_branchs_genes_are_found_with_their_onset_and_shared_ones_are_not(adata, first, second, up, down, start):
    table, program = hl.tl.compare_lineages(adata, first, second).loc[adata.var_names], adata.var["program"]
    assert (table["fdr"][program.isin([up, down])] < 0.01).all()
    assert table["difference"][program == up].min() > 0 > table["difference"][program == down].max()
    assert table["onset"][program.isin([up, down])].median() == pytest.approx(start, abs=0.4)
    assert (table["pvalue"][program == "noise"] < 0.05).mean() < 0.09
    assert (table["fdr"][program.isin(["stem", "early", "late", "mature"])] < 0.05).mean() < 0.15


def test_a_difference_must_recur_between_samples():
    adata, rng = hl.datasets.simulated(6000, 400), np.random.default_rng(0)
    adata.obs["culture"] = np.arange(adata.n_obs) % 4
    quirks = rng.normal(0, 0.2, (4, 4, 400))[adata.obs["culture"], adata.obs["lineage"].cat.codes]
    adata.X, adata.var["symbol"] = adata.X.toarray() + quirks, adata.var_names.str.upper()
    by_cell, by_sample = (
        hl.tl.compare_lineages(adata, "B", "C", sample_key=key, gene_symbols="symbol", **LABELS)
        for key in (None, "culture")
    )
    assert (by_cell["pvalue"].filter(regex="^(NOISE|LATE|STEM)") < 0.05).mean() > 0.3
    assert (by_sample["pvalue"].filter(regex="^(NOISE|LATE|STEM)") < 0.05).mean() < 0.09
    assert (by_sample["fdr"].filter(regex="^[BC]_") < 0.05).mean() > 0.9


def test_bad_branches_are_refused(adata):
    with pytest.raises(ValueError, match="'D' is not in the lineages"):
        hl.tl.compare_lineages(adata, "A", "D")
    with pytest.raises(ValueError, match="none in common"):
        hl.tl.compare_lineages(adata, "A", ["A", "B"])
    with pytest.raises(ValueError, match="each needs 5"):
        hl.tl.compare_lineages(adata[:30], "A", "B", **LABELS)
    with pytest.raises(ValueError, match=r"Run `hl.tl.fates"):
        hl.tl.compare_lineages(hl.datasets.simulated(50), "A", "B")


def test_a_fate_that_subsetting_left_negligible_is_no_lineage(adata):
    subset = adata[adata.obs["lineage"].isin(["B", "C"]) & (adata.obs["true_time"] > 4.5)].copy()
    assert 0 < subset.obsm["hopland_fates"]["A"].max() < 1e-4
    with pytest.raises(ValueError, match="'A' is not in the lineages"):
        hl.tl.compare_lineages(subset, "A", "B")
    hl.tl.gene_trends(subset, lineage_key="hopland_fates")
    assert sorted(subset.uns["trend"]["lineages"]) == ["B", "C"]
