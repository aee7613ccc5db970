import random
from itertools import groupby

import matplotlib.pyplot as plt
import numpy as np
import pytest
import scipy.sparse as sp

import hopland as hl

ODD = r"$\frac$/<é>"


@pytest.fixture(scope="module")
def adata():
    adata = hl.datasets.simulated(400, 40)
    adata.var_names = [ODD, *adata.var_names[1:]]
    adata.obs["$day$"] = [f"${time:g} d" for time in adata.obs["time"]]
    hl.tl.chn_fit(adata, "$day$")
    return adata


def texts(labels):
    return [label.get_text().replace(r"\$", "$") for label in labels]


def test_the_heat_map_holds_the_weights_of_the_genes_that_it_names(adata):
    ax = hl.pl.weights(adata, n_genes=12, show=False)
    genes = texts(ax.get_yticklabels())
    assert genes == texts(ax.get_xticklabels())
    weights = np.abs(adata.varp["chn_weights"].toarray())
    assert set(genes) == set(adata.var_names[np.argsort(weights.diagonal() - weights.sum(axis=1))[:12]])
    np.testing.assert_allclose(ax.images[0].get_array(), adata[:, genes].varp["chn_weights"].toarray())
    assert ax.images[0].norm(0) == 0.5


def test_clustering_brings_modules_together(adata):
    adata, module = adata.copy(), np.arange(adata.n_vars) % 4
    adata.varp["chn_weights"] = sp.csr_matrix(np.where(module == module[:, None], 1, -0.1))
    genes = texts(hl.pl.weights(adata, show=False).get_yticklabels())
    assert len(list(groupby(module[adata.var_names.get_indexer(genes)]))) == 4
    assert texts(hl.pl.weights(adata, ["B_1", "A_1"], cluster=False, show=False).get_yticklabels()) == ["B_1", "A_1"]


@pytest.mark.parametrize(("directed", "edges"), [(None, hl.get.regulation), (False, hl.get.interactions)])
def test_chords_join_the_strongest_pairs_and_show_sign_and_stability(adata, directed, edges):
    adata = hl.tl.edge_stability(adata, n_resamples=3, copy=True)
    ax = hl.pl.network(adata, n_edges=80, directed=directed, show=False)
    chords, table = ax.collections[0], edges(adata, n_edges=80)[::-1]
    names, places = np.array(texts(ax.texts)), np.array([text.get_position() for text in ax.texts])
    ends = [names[(chord[[0, -1]] @ places.T).argmax(axis=1)].tolist() for chord in chords.get_segments()]
    assert ends == table.iloc[:, :2].to_numpy().tolist()
    red, _, blue, opacity = chords.get_colors().T
    np.testing.assert_array_equal(red > blue, table["weight"] > 0)
    np.testing.assert_allclose(opacity, 0.1 + 0.8 * table["stability"])


def test_fit_shows_the_stored_loss_energies_and_errors(adata):
    loss, energy, error = hl.pl.fit(adata, show=False)
    np.testing.assert_array_equal(loss.lines[0].get_ydata(), adata.uns["chn"]["loss"])
    np.testing.assert_allclose(energy.lines[0].get_ydata(), adata.obs.groupby("time")["chn_energy"].median())
    np.testing.assert_allclose(error.containers[1].datavalues, adata.uns["chn"]["stages"]["error"][1:])
    assert texts(error.get_xticklabels()) == [f"${day} d" for day in range(1, 6)]


def test_an_untrained_network_has_only_its_energies_to_show(adata):
    untrained = hl.tl.chn_fit(adata, method="paper", copy=True)
    assert hl.pl.fit(untrained, show=False).containers[0].datavalues.sum() == adata.n_obs
    with pytest.raises(ValueError, match="must be one of 'energy'"):
        hl.pl.fit(untrained, "error")


@pytest.mark.parametrize(("plot", "what"), [(hl.pl.weights, ODD), (hl.pl.network, ODD), (hl.pl.fit, "energy")])
def test_plots_draw_odd_names_on_given_axes_and_change_nothing(adata, plot, what):
    view, state, settings = adata[adata.obs["time"] != 2], random.getstate(), dict(plt.rcParams)
    figure, ax = plt.subplots()
    assert plot(view, what, ax=ax, show=False) is ax
    figure.canvas.draw()
    assert view.is_view
    assert (random.getstate(), dict(plt.rcParams)) == (state, settings)
