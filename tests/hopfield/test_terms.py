"""What each part of the fit's objective is for."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

import hopland as hl
from hopland._fitting import current_flow
from hopland._hopfield import Simulation
from hopland._hopfield._course import Course
from hopland._hopfield._start import hebbian_start
from hopland._io import read_fit


@pytest.fixture(scope="module")
def fitted(course):
    sim = course(1500, days=[0, 0.5, 1, 3, 5])
    lineage, programs = sim.lineages({"A": 0.6, "B": 0.35, "C": 0.05})
    adata = sim.cells(programs, lineage=lineage)
    hl.tl.chn_fit(adata, "time")
    hl.tl.fates(adata, name_by="lineage")
    return adata


@pytest.fixture(scope="module")
def described(fitted):
    stored, terminal = current_flow(fitted), fitted.obs["hopland_terminal"].cat.codes.to_numpy(int)
    return Course.of(
        read_fit(fitted).training.standardise(fitted.X[stored.states.sample]), stored.states, stored.flow, terminal
    )


def test_descent_makes_the_energy_a_clock(fitted):
    assert fitted.obs["chn_energy"].corr(fitted.obs["age"], method="spearman") < -0.9


def test_each_valley_reaches_well_towards_the_others(fitted):
    assert fitted.uns["hopland_fates"]["has_valley"].all()
    floors, (own, other) = fitted.uns["hopland_fates"]["states"], np.nonzero(1 - np.eye(3))
    simulation = Simulation(read_fit(fitted).network, 0.7 * floors[own] + 0.3 * floors[other])
    simulation.settle()
    np.testing.assert_array_equal(cdist(simulation.states, floors).argmin(axis=1), own)


def test_the_start_already_holds_a_small_terminal_state(described):
    terminals = described.basins.terminals
    resting = hebbian_start(described, None).dynamics.settled(terminals)
    assert np.linalg.norm(resting - terminals, axis=1).max() < 0.3 * pdist(terminals).min()


def test_the_prior_keeps_the_weights_and_the_rates_near_their_start(fitted, described):
    network, start = read_fit(fitted).network, hebbian_start(described, None).dynamics
    assert np.corrcoef(network.weights.ravel(), start.couple(np.eye(fitted.n_vars)).ravel())[0, 1] > 0.9
    change = np.log(network.decay * described.time_unit / start.decay)
    assert change.std() < 1.5
    assert abs(change.mean()) < 0.4


def test_long_intervals_count_most(described):
    np.testing.assert_allclose(described.paths.weight / described.paths.weight[0], [1, 1, 16, 16])


def test_paths_bend_with_the_course_instead_of_cutting_its_corners(described):
    means = described.paths.expected.mean(axis=2)
    straight = np.linspace(means[0], means[-1], len(means))
    assert np.linalg.norm(means - straight) > 0.05 * np.linalg.norm(straight - means[0])


def test_valleys_are_dug_for_noisy_cells(described):
    basins = described.basins
    noise = basins.starts[:, 0] - basins.terminals
    assert noise.std() == pytest.approx(described.measurement_noise.mean(), rel=0.3)
