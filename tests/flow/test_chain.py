from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog, minimize
from scipy.special import rel_entr, softmax

from hopland._flow import Chain, _transport, group_transitions, relatives


def chain_of(points, stage_mass, pseudotime, ends, growth=0.0, noise=0.01):
    stage_mass = np.array(stage_mass, float)
    n = len(points)
    return Chain(
        points=np.array(points, float),
        noise=noise,
        pseudotime=np.array(pseudotime, float),
        mass=stage_mass.sum(axis=0),
        stage_mass=stage_mass,
        gaps=np.ones(len(stage_mass) - 1),
        growth=np.zeros(n) + growth,
        absorption=np.eye(n)[:, ends],
    )


def fork(stage_mass=((5000, 5000, 0, 0), (0, 0, 3000, 7000)), width=0.25, **options):
    """Two primed states, each beside its own end. The further apart the two sides are, the harder it is to cross."""
    points = [[0, -width], [0, width], [0.5, -width], [0.5, width]]
    return chain_of(points, stage_mass, [0, 0, 1, 1], [2, 3], **options)


def plan(cost, source, target, n_cells):
    kernel = _transport.gibbs_kernel(cost, np.ones(cost.shape, bool))
    weights = kernel * _transport.attractions(kernel, source[None], target[None], np.array([n_cells]))
    return source[:, None] * weights / weights.sum(axis=1, keepdims=True)


@pytest.fixture
def problem(monkeypatch):
    monkeypatch.setattr(_transport, "_MAX_STEPS", 20_000)
    monkeypatch.setattr(_transport, "_TOLERANCE", 1e-9)
    rng = np.random.default_rng(0)
    return rng.random((6, 6)), *rng.dirichlet(np.full(6, 5), 2)


def test_sharp_transport_to_a_large_sample_is_the_solution_of_the_linear_programme(problem, monkeypatch):
    monkeypatch.setattr(_transport, "_BLUR", 0.01)
    cost, source, target = problem
    sums = np.vstack([np.kron(np.eye(6), np.ones(6)), np.kron(np.ones(6), np.eye(6))])
    exact = linprog(cost.ravel(), A_eq=sums, b_eq=np.r_[source, target])
    np.testing.assert_allclose(plan(cost, source, target, 1e5), exact.x.reshape(6, 6), atol=0.01)


def test_transport_to_a_small_sample_minimises_the_stated_objective(problem):
    cost, source, target = problem

    def as_plan(logits):
        return source[:, None] * softmax(logits.reshape(6, 6), axis=1)

    def objective(logits):
        pi = as_plan(logits)
        divergences = rel_entr(pi, np.outer(source, target)).sum() + 3 * rel_entr(pi.sum(axis=0), target).sum()
        return np.vdot(pi, cost) + _transport._BLUR * divergences

    best = minimize(objective, -cost.ravel() / _transport._BLUR, tol=1e-12)
    np.testing.assert_allclose(plan(cost, source, target, 3), as_plan(best.x), atol=2e-3)


def test_absorption_is_the_gamblers_ruin():
    steps, ends = 0.6 * np.eye(9, k=1) + 0.4 * np.eye(9, k=-1), np.eye(9)[:, [0, -1]]
    winning = replace(fork(), absorption=ends).absorbed(steps)[:, 1]
    np.testing.assert_allclose(winning, (1 - (2 / 3) ** np.arange(9)) / (1 - (2 / 3) ** 8), atol=1e-6)


def test_without_growth_a_larger_end_draws_cells_from_the_other_side():
    np.testing.assert_allclose(fork().fate_probabilities[:2], [[0.6, 0.4], [0, 1]], atol=0.01)


def test_a_small_sample_draws_fewer():
    assert fork([[5000, 5000, 0, 0], [0, 0, 3, 7]]).fate_probabilities[0, 0] > 0.7


def test_no_sample_draws_cells_to_a_fate_that_they_cannot_reach():
    np.testing.assert_allclose(fork(width=1).fate_probabilities[:2], np.eye(2), atol=1e-4)


@pytest.mark.parametrize("gap", [1, 3])
def test_growth_that_explains_the_larger_end_leaves_each_side_its_own_fate(gap):
    chain = replace(fork(growth=np.array([0, np.log(7 / 3) / gap, 0, 0])), gaps=np.array([gap]))
    np.testing.assert_allclose(chain.fate_probabilities[:2], np.eye(2), atol=0.02)


def test_resampling_gives_the_binomial_error():
    chain, rng = fork([[50, 50, 0, 0], [0, 0, 30, 70]], width=0), np.random.default_rng(0)
    shares = [chain.resampled(rng).fate_probabilities[0, 0] for _ in range(300)]
    assert (np.mean(shares), np.std(shares)) == pytest.approx((0.3, np.sqrt(0.3 * 0.7 / 100)), rel=0.15)


def test_cells_of_a_lineage_that_is_gone_by_the_next_time_are_not_sent_to_another():
    assert fork([[25, 25, 25, 25], [0, 0, 0, 100]], width=1).fate_probabilities[0, 0] > 0.99


def test_a_stage_of_two_cells_is_no_bottleneck():
    points = [[0, 0], [0.3, -0.5], [0.3, 0.5], [0.6, -0.5], [0.6, 0.5]]
    stage_mass = [[100, 0, 0, 0, 0], [0, 2, 0, 0, 0], [0, 0, 0, 50, 50]]
    odds = chain_of(points, stage_mass, [0, 1, 1, 2, 2], [3, 4]).fate_probabilities[0]
    assert 0.2 < odds[1] < 0.5


def test_a_walk_prefers_the_landmark_with_more_cells():
    chain = chain_of([[0, 0], [1, -1], [1, 1]], [[100, 20, 80]], [0, 1, 1], [1, 2])
    np.testing.assert_allclose(chain.fate_probabilities[0], [0.2, 0.8], atol=1e-3)


def test_transitions_between_groups_are_the_plan():
    chain = fork()
    counts = chain.stage_mass[:, :, None] * np.eye(2)[[0, 1, 0, 1]]
    np.testing.assert_allclose(group_transitions(chain, counts, 0, 1), [[3000, 2000], [0, 5000]], atol=50)


def test_relatives_follow_from_the_plan_by_bayes_rule():
    landmark, stage = np.arange(4).repeat([50, 50, 30, 70]), np.arange(2).repeat(100)
    chain = replace(fork(), stage_mass=fork().stage_mass / 100)
    vars(chain)["attraction"] = fork().attraction
    first = [0, 50, 100, 130]
    np.testing.assert_allclose(relatives(chain, landmark, stage, landmark == 3)[first], [0.4, 1, 0, 1], atol=0.01)
    np.testing.assert_allclose(relatives(chain, landmark, stage, landmark == 0)[first], [1, 0, 1, 2 / 7], atol=0.01)
