import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import hopland as hl
from hopland.pl._drivers import _draw_branch


def test_a_fate_has_a_panel_for_each_branch_on_its_way(branching):
    assert len(hl.pl.drivers(branching, show=False)) == len(hl.pl.drivers(branching, "B", show=False)) == 2
    assert isinstance(hl.pl.drivers(branching, "A", show=False), plt.Axes)


def test_genes_stand_at_their_onset_and_difference_on_their_own_side(branching):
    ax = hl.pl.drivers(branching, "A", n_genes=3, gene_symbols="symbol", show=False)
    table = hl.get.drivers(branching, gene_symbols="symbol")
    table = table[table["branch"] == hl.get.drivers(branching, "A")["branch"].iloc[0]]
    best = table.groupby("towards").head(3)
    named = {text.get_text().replace(r"\$", "$"): text.xy for text in ax.texts if isinstance(text, plt.Annotation)}
    assert set(named) == set(best.index)
    expected = np.column_stack([best["onset"], best["difference"] * np.where(best["towards"] == "A", 1, -1)])
    np.testing.assert_allclose([named[gene] for gene in best.index], expected)
    dots = np.vstack([each.get_facecolors() for each in ax.collections if len(each.get_facecolors())])
    assert len(dots) == len(table)
    assert np.sum(dots[:, 0] > dots[:, 2]) == np.sum(table["kind"] == "decider")


def test_a_name_covers_no_decider_that_has_none():
    genes = pd.DataFrame({"onset": [1, 1, 0, 2], "difference": [3, 2.65, 1, 1], "score": [4, 3, 2, 1]})
    genes = genes.assign(towards="A", kind="decider", onset_sd=0.0).rename("gene {}".format)
    _draw_branch(ax := plt.subplots()[1], genes, 1)
    ax.figure.canvas.draw()
    assert not Text.get_window_extent(ax.texts[-1]).contains(*ax.transData.transform([1, 2.65]))


def test_mistakes_are_refused_before_a_figure_is_opened(branching):
    with pytest.raises(ValueError, match="Did you mean 'B'"):
        hl.pl.drivers(branching, "b")
    with pytest.raises(ValueError, match=r"hl\.tl\.drivers"):
        hl.pl.drivers(hl.datasets.simulated(20, 10))
    assert not plt.get_fignums()
