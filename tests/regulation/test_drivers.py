"""Which genes differ at a branch and which decide it, on profiles that are drawn by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from hopland._flow import Chain
from hopland._regulation import Profiles, RegulationFit, branch_drivers

# A trunk forks at time 3 into a long side and a short one.
TIME = np.r_[np.linspace(0, 3, 60, endpoint=False), np.linspace(3, 10, 140), np.linspace(3.01, 6, 60)]
SIDE = np.repeat([0, 1, -1], [60, 140, 60])


def rising(at):
    return expit(6 * (TIME - at))


@pytest.fixture(scope="module")
def table():
    long = SIDE == 1
    curves = {
        "early": 3 * long * rising(3.5),
        "late": 3.3 * long * rising(4.6),
        "marker": 3 * long * rising(3.9),
        "next marker": 3 * long * rising(3.95),
        "shared": 3 * rising(2),
        "faint": 0.3 * long * rising(4),
        "after the short side": 3 * long * rising(8.5),
        "rough": np.random.default_rng(0).normal(0, 0.5, 260),
        "unsteady": long * rising(4),
    }
    absorption = np.eye(260)[:, [199, 259]] @ np.eye(2, 3)
    chain = Chain(TIME[:, None], 0.1, TIME, np.ones(260), np.zeros((0, 260)), np.empty(0), 0 * TIME, absorption)
    leaning = 0.5 + 0.499 * SIDE
    vars(chain)["fate_probabilities"] = np.c_[leaning, 1 - leaning, 0 * TIME]
    effects = np.zeros((2, len(curves)))
    effects[:, 2:4] = 0.5

    def fit(unsteadiness):
        values = np.column_stack([*curves.values()]) * np.r_[np.ones(8), unsteadiness]
        profiles = Profiles(np.float32(values), np.full(260, 1 / 260), np.zeros(9), np.ones(9), 0.01, 3)
        return RegulationFit(profiles, chain, effects * profiles.spread[:2, None] / profiles.spread)

    sides = np.eye(2, dtype=bool)[None]
    found = pd.DataFrame(branch_drivers([fit(1), fit(0.3), fit(1.7)], np.arange(2), sides, TIME))
    return found.set_axis(np.array([*curves])[found["gene"]])


def test_only_large_steady_and_lasting_differences_are_listed(table):
    assert sorted(table.index) == ["after the short side", "early", "late", "marker", "next marker"]


def test_of_two_regulators_with_one_effect_the_earlier_scores_higher(table):
    assert table.loc["late", "influence"] > 0.8 * table.loc["early", "influence"]
    assert table.loc["late", "score"] < 0.5 * table.loc["early", "score"]
    assert table.loc["early", "decides"]
    assert not table.loc["marker", "decides"]


def test_onsets_are_finer_than_the_grid(table):
    np.testing.assert_allclose(table.loc["next marker", "onset"] - table.loc["marker", "onset"], 0.05, atol=0.02)
