import numpy as np
import pytest

import hopland as hl


@pytest.fixture(scope="module")
def snapshot():
    adata = hl.datasets.simulated(300, 30)
    adata.obs["culture"] = np.arange(300) // 6 % 6
    adata.obs["arm"] = np.where(adata.obs["culture"] < 3, "wt", "ko")
    with pytest.warns(UserWarning, match="No capture times"):
        hl.tl.compare(adata, "arm", sample_key="culture", control="wt", pseudotime_key="true_time")
    return adata


def test_without_times_the_samples_stand_over_their_conditions(snapshot):
    ax = hl.pl.compare(snapshot, "pace", show=False)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["wt", "ko"]
    means = snapshot.obs.groupby("culture")["true_time"].mean()
    np.testing.assert_allclose(ax.collections[0].get_offsets(), np.c_[means.index >= 3, means], rtol=1e-5)


def test_a_gene_is_shown_with_its_fdr(snapshot):
    fdr = hl.get.comparison(snapshot).set_index("feature")["fdr"]["A_1"]
    assert [text.get_text() for text in hl.pl.compare(snapshot, genes="A_1", show=False).texts] == [f"FDR {fdr:.2g}"]


def test_the_fdr_stands_above_the_curves(snapshot):
    ax = hl.pl.compare(snapshot, genes="A_1", show=False)
    ax.figure.canvas.draw()
    assert ax.texts[0].get_window_extent().y0 > ax.transData.transform(ax.dataLim.max)[1]
