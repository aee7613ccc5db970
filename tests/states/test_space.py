import numpy as np
import pytest

from hopland._states import Embedding, Outliers
from hopland._states._clock import Clock


def test_the_clock_is_flat_under_meaningless_labels(embed):
    position = np.linspace(0, 10, 400)
    embedding, genes = Embedding.fit(x := embed(position[:, None])), np.arange(40)
    z = embedding.coordinates(scaled := embedding.scaled(x))
    assert z.var(axis=0).sum() == pytest.approx(1, rel=1e-3)
    assert Clock.fit(scaled, z, position, genes).read(scaled, z).std() > 0.95
    assert Clock.fit(scaled, z, np.random.default_rng(0).permutation(position), genes).read(scaled, z).std() < 0.15


def test_a_cycle_that_runs_in_every_state_is_shrunk():
    rng = np.random.default_rng(0)
    state, phase = rng.integers(6, size=3000), rng.normal(size=3000)
    x = np.float32(np.column_stack([4 * np.eye(6)[state], phase]).repeat(12, axis=1) + rng.normal(size=(3000, 84)))
    embedding = Embedding.fit(x)

    def share_of_phase(values):
        return np.square(phase @ (values - values.mean(axis=0)) / (phase @ phase)).sum() / values.var(axis=0).sum()

    assert share_of_phase(embedding.coordinates(embedding.scaled(x))) < 0.7 * share_of_phase(x)


def test_a_population_of_half_a_percent_has_landmarks_of_its_own(embed, states_of):
    rng, rare = np.random.default_rng(0), np.arange(8000) < 40
    states = states_of(embed(np.column_stack([rng.uniform(0, 10, (8000, 2)) * ~rare[:, None], 4 * rare]), noise=1))
    assert np.isin(states.landmark[~rare], states.landmark[rare]).sum() < 4


def test_outliers_spare_new_cells_of_the_same_kind_and_find_a_hole_in_the_data(embed, states_of):
    angle = np.random.default_rng(0).uniform(0, 2 * np.pi, 5000)
    x = embed(np.vstack([np.column_stack([np.cos(angle), np.sin(angle)]), np.zeros((50, 2))]))
    states = states_of(x[:1000])
    embedding = Embedding.fit(x[states.sample])
    flags = Outliers.fit(states, x[states.sample]).flags(x[1000:], embedding.coordinates(embedding.scaled(x[1000:])))
    assert flags[:-50].mean() < 0.02
    assert flags[-50:].all()
