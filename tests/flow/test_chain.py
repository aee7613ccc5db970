from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

from hopland._flow import Chain, _transport
from hopland._flow._transport import transport


def fork(late=(30, 70), growth=(0, 0)):
    """Two primed states, each beside its own end. Half of the first stage is in each."""
    points = np.array([[0, -1], [0, 1], [1, -1], [1, 1]], float)
    stage_mass = np.array([[50, 50, 0, 0], [0, 0, *late]], float)
    pseudotime, absorption = np.array([0, 0, 1, 1.0]), np.eye(4)[:, 2:]
    return Chain(
        points, 0.01, pseudotime, stage_mass.sum(axis=0), stage_mass, np.ones(1), np.r_[growth, 0, 0], absorption
    )


def test_sharp_transport_is_the_solution_of_the_linear_programme(monkeypatch):
    for name, value in {"_BLUR": 0.01, "_RIGIDITY": 1e5, "_MAX_STEPS": 20_000, "_TOLERANCE": 1e-7}.items():
        monkeypatch.setattr(_transport, name, value)
    rng = np.random.default_rng(0)
    cost, (source, target) = rng.random((6, 6)), rng.dirichlet(np.full(6, 5), 2)
    sums = np.vstack([np.kron(np.eye(6), np.ones(6)), np.kron(np.ones(6), np.eye(6))])
    exact = linprog(cost.ravel(), A_eq=sums, b_eq=np.r_[source, target])
    np.testing.assert_allclose(source[:, None] * transport(cost, source, target), exact.x.reshape(6, 6), atol=0.01)


def test_absorption_is_the_gamblers_ruin():
    steps, ends = 0.6 * np.eye(9, k=1) + 0.4 * np.eye(9, k=-1), np.eye(9)[:, [0, -1]]
    winning = replace(fork(), absorption=ends).absorbed(steps)[:, 1]
    np.testing.assert_allclose(winning, (1 - (2 / 3) ** np.arange(9)) / (1 - (2 / 3) ** 8), atol=1e-6)


def test_without_growth_a_larger_end_draws_cells_from_the_other_side(monkeypatch):
    # Of the 50 cells on the first side, 30 can stay there. The default lets the shares of a stage be somewhat off.
    assert 0.63 < fork().fate_probabilities[0, 0] < 0.9
    monkeypatch.setattr(_transport, "_RIGIDITY", 1e5)
    np.testing.assert_allclose(fork().fate_probabilities[:2], [[0.6, 0.4], [0, 1]], atol=0.01)


def test_growth_that_explains_the_larger_end_leaves_each_side_its_own_fate():
    np.testing.assert_allclose(fork(growth=(0, np.log(7 / 3))).fate_probabilities[:2], np.eye(2), atol=0.01)


def test_resampling_gives_the_binomial_error():
    chain, rng = replace(fork(), points=np.array([[0, 0], [0, 0], [1, -1], [1, 1]], float)), np.random.default_rng(0)
    shares = [chain.resampled(rng).fate_probabilities[0, 0] for _ in range(300)]
    assert (np.mean(shares), np.std(shares)) == pytest.approx((0.3, np.sqrt(0.3 * 0.7 / 100)), rel=0.15)
