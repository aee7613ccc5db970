import numpy as np
import pytest
from hopland._hopfield._terminals import terminal_populations
from scipy.integrate import quad
from scipy.optimize import brentq

from hopland._hopfield import Fates, Network, branch_points, fate_shifts

ONE, ZERO = np.ones(2), np.zeros(2)
# Two genes that repress each other: dV₁/dt = −V₁ − 2 tanh(V₂), and the same the other way round.
TOGGLE = Network(np.array([[0.0, -4], [-4, 0]]), ONE, ONE, 2 * ONE, ZERO, ONE / 2, noise=ONE / 2)
HIGH = brentq(lambda v: v - 2 * np.tanh(v), 1, 3)
DIAGONAL = np.float32(np.linspace(-2.2, 2.2, 221)[:, None] * [1, -1])


@pytest.fixture(scope="module")
def toggle_fates():
    return Fates.fit(TOGGLE, DIAGONAL, ONE, 6.0, None, 40, np.random.default_rng(0), np)


def test_attractors_of_a_toggle_switch_are_its_two_stable_points(toggle_fates):
    states = toggle_fates.destinations.states
    np.testing.assert_allclose(states[states[:, 0].argsort()], [[-HIGH, HIGH], [HIGH, -HIGH]], atol=0.01)


def test_chances_match_the_splitting_probability_of_one_bistable_gene():
    one = np.ones(1)
    gene = Network(np.array([[4.0]]), one, one, -2 * one, 0 * one, one / 2, noise=0.6 * one)
    cells = np.float32(np.linspace(-2.2, 2.2, 221)[:, None])
    fates = Fates.fit(gene, cells, one, 6.0, None, 200, np.random.default_rng(0), np)

    def resistance(v):
        return np.exp(2 * (v**2 / 2 - 2 * np.log(np.cosh(v))) / 0.6**2)

    starts = np.float32([[-0.5], [0], [0.25], [1.5]])
    exact = [quad(resistance, -HIGH, v)[0] / quad(resistance, -HIGH, HIGH)[0] for v in starts[:, 0]]
    np.testing.assert_allclose(fates.probabilities(starts)[:, fates.destinations.states.argmax()], exact, atol=0.06)


def test_an_attractor_with_no_cells_near_it_is_no_fate():
    fates = Fates.fit(TOGGLE, DIAGONAL[100:], ONE, 6.0, None, 10, np.random.default_rng(0), np)
    np.testing.assert_allclose(fates.destinations.states, [[HIGH, -HIGH]], atol=0.01)


def test_holding_one_gene_throws_the_switch(toggle_fates):
    levels = np.array([[-HIGH, np.nan], [HIGH, np.nan], [np.nan, np.nan]])
    baseline, shift, error = fate_shifts(TOGGLE, toggle_fates.destinations, np.zeros((400, 2)), levels, 0, np)
    first_high = toggle_fates.destinations.states[:, 0].argmax()
    np.testing.assert_allclose(baseline, 0.5, atol=0.07)
    np.testing.assert_allclose(baseline[first_high] + shift[:, first_high], [0, 1, baseline[first_high]])
    np.testing.assert_allclose(error[:, 0], [0.025, 0.025, 0], atol=0.001)


@pytest.mark.parametrize("n_arms", [1, 2, 3, 5])
def test_each_arm_of_a_star_is_one_terminal_population(n_arms):
    rng = np.random.default_rng(n_arms)
    arm = rng.integers(n_arms, size=900)
    points = np.eye(6)[arm] * rng.uniform(0, 12, (900, 1)) + rng.normal(0, 0.7, (900, 6))
    ends = terminal_populations(points, np.zeros(6), rng)
    assert sorted(np.bincount(arm[rows]).argmax() for rows in ends) == list(range(n_arms))


def test_branch_points_are_where_the_chances_part():
    time, fate = np.linspace(0, 6, 600), np.arange(600) % 3
    open_to = np.where(time[:, None] < 4, np.array([[1, 0, 1], [0, 1, 0], [1, 0, 1]])[fate], np.eye(3)[fate])
    open_to[time < 2] = 1
    late, early = branch_points(open_to / open_to.sum(axis=1, keepdims=True), time)
    assert (late.sides, early.sides) == (((0,), (2,)), ((1,), (0, 2)))
    assert (early.time, late.time) == pytest.approx((2, 4), abs=0.05)
