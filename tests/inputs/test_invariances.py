"""What must not change a result, and what a run must not change."""

import logging
import pickle
import random

import matplotlib
import numpy as np
import pytest

import hopland as hl
from hopland import _inputs, _io
from hopland._cells import Cells

PSEUDOTIMES = ["hopland_pseudotime", "delorean_pseudotime"]


@pytest.mark.parametrize("seed", range(4))
def test_order_of_rows_and_genes(analyse, seed):
    rng = np.random.default_rng(seed)
    adata = hl.datasets.simulated(*rng.integers([150, 20], [400, 60]), rng=seed)
    shuffled = adata[rng.permutation(adata.n_obs), rng.permutation(adata.n_vars)].copy()
    analyse(adata), analyse(shuffled)
    for key in [*PSEUDOTIMES, "chn_energy"]:
        assert adata.obs[key].corr(shuffled.obs[key], method="spearman") > 0.99, key


def test_order_does_not_decide_which_cells_are_sampled_and_hardly_which_genes_are_chosen():
    adata, rng = hl.datasets.simulated(3300, 60), np.random.default_rng(0)
    shuffled = adata[rng.permutation(adata.n_obs), rng.permutation(adata.n_vars)].copy()
    options = {"time_key": "time", "layer": None, "mask_var": None, "batch_key": None, "n_genes": 20, "max_genes": 60}
    samples = []
    for cells in (adata, shuffled):
        inputs = _inputs.prepare(cells, **options, rng=np.random.default_rng(0))
        samples.append((list(cells.obs_names[inputs.sample_rows]), set(inputs.preprocessing.genes)))
    assert samples[0][0] == samples[1][0]
    assert len(samples[0][1] & samples[1][1]) >= 18


@pytest.mark.parametrize("seed", range(4))
def test_units_and_origin_of_time_and_scale_of_expression(adata, fitted, analyse, seed):
    rng = np.random.default_rng(seed)
    unit, origin, scale = (
        (24, 0, 10) if seed == 0 else (10 ** rng.uniform(-3, 5), rng.uniform(-50, 50), 10 ** rng.normal())
    )
    adata.obs["time"], adata.X = (adata.obs["time"] + origin) * unit, adata.X * scale
    analyse(adata)
    np.testing.assert_allclose(adata.obs[PSEUDOTIMES] / unit - origin, fitted.obs[PSEUDOTIMES], atol=0.05)
    assert np.abs(adata.obsm["hopland_fates"] - fitted.obsm["hopland_fates"]).to_numpy().mean() < 0.02


def global_state():
    loggers = [logging.getLogger(), logging.getLogger("hopland")]
    return (
        pickle.dumps(np.random.get_state()),  # noqa: NPY002
        random.getstate(),
        np.geterr(),
        repr(matplotlib.rcParams.copy()),
        [(logger.level, list(logger.handlers)) for logger in loggers],
    )


def test_a_fit_repeats_exactly_and_leaves_global_state_alone(adata, fit, state):
    before = global_state()
    np.testing.assert_equal(state(fit(adata, copy=True)), state(fit(adata, copy=True)))
    assert global_state() == before


@pytest.mark.parametrize("tool", [hl.tl.chn_fit, hl.tl.delorean])
def test_a_generator_acts_as_its_seed(adata, tool, state):
    seeded, generated = (tool(adata, "time", rng=rng, copy=True) for rng in (5, np.random.default_rng(5)))
    np.testing.assert_equal(state(seeded), state(generated))


def test_later_functions_repeat_exactly_and_leave_global_state_and_expression_alone(fitted, later):
    before, first = global_state(), fitted.copy()
    np.testing.assert_array_equal(later(first), later(fitted.copy()))
    assert global_state() == before
    assert (first.X != fitted.X).nnz == 0


def _interrupt(*arguments, **options):
    raise KeyboardInterrupt


@pytest.mark.parametrize("moment", [(Cells, "take"), (_io, "write")], ids=["early", "last"])
def test_ctrl_c_during_a_fit_keeps_the_earlier_results(fitted, fit, refused, monkeypatch, moment):
    monkeypatch.setattr(*moment, _interrupt)
    refused(fit, fitted, None, KeyboardInterrupt)


@pytest.mark.parametrize("name", ["landscape", "pseudotime", "fates", "velocity", "edge_stability", "gene_trends"])
def test_ctrl_c_during_a_later_tool_keeps_the_earlier_results(fitted, functions, refused, monkeypatch, name):
    monkeypatch.setattr(_io, "write", _interrupt)
    refused(functions[f"tl.{name}"], fitted, None, KeyboardInterrupt)
