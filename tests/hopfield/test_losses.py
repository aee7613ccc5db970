from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from hopland._hopfield._diagnostics import energy_distance
from hopland._hopfield._losses import Basins, Paths, descent, flow, prior, valleys
from hopland._hopfield._parameters import Parameters

GENES = 5


def draw(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def parameters(seed, edge_scale=None, n_genes=GENES):
    rng, names = np.random.default_rng(seed), ("offset", "midpoint", "log_amplitude", "log_decay", "log_steepness")
    values = {name: rng.normal(0, 0.3, n_genes) for name in names} | {"axes": rng.normal(0, 0.5, (n_genes, 3))}
    return Parameters(np, values, draw(n_genes) / 4, edge_scale)


def flow_term(at):
    return flow(at, Paths(draw(2, 6, GENES), draw(4, 2, 6, GENES), np.array([0.5, 1.5]), np.array([1.0, 2.0])))


def valleys_term(at):
    return valleys(at, Basins(draw(2, GENES), draw(2, 3, GENES), np.array([1.0, 2.0])))


def descent_term(at):
    progress = np.arange(12) - 5.5
    return descent(at, draw(12, GENES), progress / np.linalg.norm(progress))


def prior_term(at):
    return prior(at, parameters(1))


@pytest.mark.parametrize(
    "edge_scale", [None, (draw(GENES, GENES) + draw(GENES, GENES).T) ** 2 / 4], ids=["free", "prior"]
)
@pytest.mark.parametrize("term", [flow_term, valleys_term, descent_term, prior_term])
def test_gradient_matches_finite_differences(term, edge_scale):
    at, rng = parameters(0, edge_scale), np.random.default_rng(2)
    gradient = term(at)[1]
    for name, value in at.values.items():
        step = 1e-6 * rng.normal(size=value.shape)
        above, below = (term(replace(at, values=at.values | {name: value + s}))[0] for s in (step, -step))
        assert np.sum(gradient.get(name, 0) * step) == pytest.approx((above - below) / 2, rel=1e-5, abs=1e-12), name


def test_an_error_that_all_cells_share_costs_more_than_errors_that_cancel():
    def loss(error):
        paths = Paths(np.zeros((1, 2, GENES)), np.zeros((2, 1, 2, GENES)), np.zeros(1), np.ones(1))
        paths.expected[1, 0] = np.c_[error]
        return flow(parameters(0), paths)[0]

    assert loss([1, 1]) > 5 * loss([1, -1])


def test_the_prior_does_not_fade_with_the_number_of_genes():
    few, many = (prior(parameters(0, n_genes=n), parameters(1, n_genes=n))[0] for n in (100, 3000))
    assert many == pytest.approx(few, rel=0.3)


def test_energy_distance_matches_its_definition():
    x, y = draw(7, GENES), draw(9, GENES)
    assert energy_distance(x, y) == pytest.approx(2 * cdist(x, y).mean() - pdist(x).mean() - pdist(y).mean())
