"""Simulations with known answers."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy.special import expit

from hopland._cells import Times
from hopland._states import Embedding, Landmarks, States, StateSpace


class Course:
    """Cells with a capture day and a true age, whose genes follow programs that a test lays out."""

    def __init__(self, n_cells=800, days=range(6), seed=0):
        self.rng = np.random.default_rng(seed)
        self.day = self.rng.choice(np.array(days, float), n_cells)
        self.age = self.rng.normal(self.day, 0.4)

    def during(self, start=-np.inf, stop=np.inf):
        return expit(2.5 * (self.age - start)) * expit(2.5 * (stop - self.age))

    def trunk(self):
        spans = {"stem": (-np.inf, 0.8), "early": (0.5, 2.2), "late": (1.8, np.inf), "mature": (4.2, np.inf)}
        return {name: self.during(*span) for name, span in spans.items()}

    def lineages(self, shares):
        """Give each cell's lineage, and programs in which the lineages part at age 2.5."""
        lineage = self.rng.choice(list(shares), len(self.age), p=list(shares.values()))
        return lineage, self.trunk() | {name: self.during(2.5) * (lineage == name) for name in shares}

    def cells(self, programs, per_program=10, n_noise=30, **obs):
        """Draw log counts, with so many genes for each program."""
        activity = np.column_stack([*programs.values()]).repeat(per_program, axis=1)
        activity = np.pad(activity, [(0, 0), (0, n_noise)])
        n_genes = activity.shape[1]
        counts = self.rng.poisson(
            np.exp(activity * self.rng.uniform(1.5, 2.5, n_genes) + self.rng.normal(0, 0.4, n_genes))
        )
        genes = [f"{name}_{i}" for name in programs for i in range(per_program)] + [
            f"noise_{i}" for i in range(n_noise)
        ]
        obs = pd.DataFrame({"time": self.day, "age": self.age, **obs}).rename(index="cell{}".format)
        return AnnData(np.log1p(counts, dtype=np.float32), obs=obs, var=pd.DataFrame(index=genes))


@pytest.fixture(scope="session")
def course():
    return Course


@pytest.fixture(scope="session")
def switch():
    """Simulate a circuit: once `stem` has gone, `a` and `b` repress each other, and each drives 12 slower markers."""

    def simulate(n_cells=2000, seed=0):
        rng, step = np.random.default_rng(seed), 0.05
        day = rng.integers(6, size=n_cells)
        age, side = np.maximum(rng.normal(1.6 * day, 0.6), 0), np.arange(36) // 12
        x, markers = np.tile([1.0, 0.1, 0.1], (n_cells, 1)), np.tile(side == 0, (n_cells, 1)) * 1.0
        rates = rng.uniform(0.5, 1, 36)
        for moment in np.arange(0, age.max(), step):
            stem, a, b = x.T
            target = [0 * stem, *(expit(10 * (own - 1.5 * other + 0.25 - stem)) for own, other in ((a, b), (b, a)))]
            change = (np.transpose(target) - x) * [0.6, 1.5, 1.5] * step + rng.normal(0, 0.05 * step**0.5, x.shape)
            alive = (age > moment)[:, None]
            markers += alive * step * rates * (x[:, side] - markers)
            x = np.maximum(x + alive * change, 0)
        level = np.hstack([x, markers, np.full((n_cells, 10), 0.3)])
        masters = ["stem", "a", "b"]
        genes = [*masters, *(f"{masters[s]}_marker{i}" for i, s in enumerate(side)), *(f"idle{i}" for i in range(10))]
        fate = np.where(np.abs(x[:, 1] - x[:, 2]) > 0.7, np.where(x[:, 1] > x[:, 2], "A", "B"), None)
        obs = pd.DataFrame({"time": day, "age": age, "fate": pd.Categorical(fate)}).rename(index="cell{}".format)
        return AnnData(np.float32(2 * level + rng.normal(1, 0.25, level.shape)), obs=obs, var=pd.DataFrame(index=genes))

    return simulate


@pytest.fixture(scope="session")
def embed():
    """Spread points over 40 noisy genes."""

    def genes(points, noise=0.2):
        rng = np.random.default_rng(1)
        return np.float32(points @ rng.normal(size=(points.shape[1], 40)) + rng.normal(0, noise, (len(points), 40)))

    return genes


@pytest.fixture(scope="session")
def states_of():
    """Place cells × genes in a state space, as the tools do."""

    def states(x, times=None):
        rows = np.random.default_rng(0).permutation(len(x))
        known = np.full(len(x), np.nan) if times is None else times
        z = StateSpace.fit(Embedding.fit(x[rows]), x[rows], known[rows], np.arange(x.shape[1])).transform(x)
        landmarks = Landmarks.fit(z[rows], has_clock=times is not None)
        return States(z, None if times is None else Times.of(times), rows, landmarks)

    return states
