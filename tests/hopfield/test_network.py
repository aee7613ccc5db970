from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import quad, solve_ivp
from scipy.special import expit, logit

from hopland._hopfield import Network, Simulation


def random_network(seed, n_genes=6):
    rng = np.random.default_rng(seed)
    weights = rng.normal(0, 2, (n_genes, n_genes))
    gain, decay, sd, noise = rng.lognormal(0, 0.5, (4, n_genes))
    drive, mean = rng.normal(size=(2, n_genes))
    return Network(weights + weights.T, gain, decay, drive, mean, sd, noise), rng.normal(0, 2, (20, n_genes))


@pytest.mark.parametrize("seed", range(3))
def test_energy_matches_quadrature(seed):
    network, states = random_network(seed)
    u = expit((states[0] - network.mean) / network.sd)
    integrals = [
        quad(lambda v, mean=mean, sd=sd: mean + sd * logit(v), 0, end)[0]
        for mean, sd, end in zip(network.mean, network.sd, u, strict=True)
    ]
    expected = -u @ network.weights @ u / 2 + (network.decay * integrals - network.input * u) @ (1 / network.gain)
    assert network.energy(states)[0] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_velocity_is_the_papers_equation_and_runs_down_the_energy(seed):
    network, states = random_network(seed)
    u = expit((states - network.mean) / network.sd)
    velocity = network.velocity(states)
    np.testing.assert_allclose(velocity, network.gain * (u @ network.weights) - network.decay * states + network.input)
    steps = 1e-5 * np.eye(6)
    slope = np.array([network.energy(states + step) - network.energy(states - step) for step in steps]).T / 2e-5
    np.testing.assert_allclose(slope, -velocity / network.gain * u * (1 - u) / network.sd, atol=1e-6)


def test_energy_is_finite_where_the_sigmoids_saturate():
    network, states = random_network(0)
    assert np.isfinite(network.energy(np.float32(1e4 * states))).all()


@pytest.mark.parametrize("seed", range(10))
def test_energy_never_rises_without_noise(seed):
    network, states = random_network(seed)
    simulation = Simulation(network, states)
    energy = [network.energy(simulation.states.astype(float))]
    for _ in range(200):
        simulation.run(network.longest_step, None)
        energy.append(network.energy(simulation.states.astype(float)))
    assert np.diff(energy, axis=0).max() < 1e-5
    assert (energy[-1] < energy[0]).all()


def test_simulation_matches_an_ode_solver():
    network, states = random_network(1)
    simulation = Simulation(network, states[:1])
    simulation.run(0.5, None, least=2000)
    exact = solve_ivp(lambda _, v: network.velocity(v[None])[0], (0, 0.5), states[0], rtol=1e-8).y[:, -1]
    np.testing.assert_allclose(simulation.states[0], exact, atol=0.01)


def test_uncoupled_genes_have_the_ornstein_uhlenbeck_mean_and_variance():
    network = replace(random_network(2)[0], weights=np.zeros((6, 6)))
    simulation = Simulation(network, np.zeros((20_000, 6)))
    simulation.run(1, np.random.default_rng(0), least=100)
    kept = np.exp(-network.decay)
    np.testing.assert_allclose(simulation.states.mean(axis=0), network.input / network.decay * (1 - kept), atol=0.04)
    variance = network.noise**2 / (2 * network.decay) * (1 - kept**2)
    np.testing.assert_allclose(simulation.states.var(axis=0), variance, rtol=0.05)


def test_change_of_units_keeps_the_flow():
    network, states = random_network(3)
    centre, scale = np.arange(6.0), np.arange(1.0, 7.0)
    converted = Network.from_standardised(network.dynamics(np, float), centre, scale, time_unit=24)
    np.testing.assert_allclose(converted.velocity(centre + scale * states), network.velocity(states) * scale / 24)


@pytest.mark.parametrize("rank", [5, 100])
def test_large_networks_give_the_same_velocity_whatever_their_rank(rank):
    network, states = random_network(4, n_genes=100)
    network = replace(network, weights=network.weights[:, :rank] @ network.weights[:rank])
    u = expit((states - network.mean) / network.sd)
    expected = network.gain * (u @ network.weights) - network.decay * states + network.input
    np.testing.assert_allclose(network.velocity(states), expected, atol=1e-6)
