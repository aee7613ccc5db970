"""Which places count as ends, in shapes whose answer is plain."""

import numpy as np
import pytest

from hopland._flow import EndSearch, FatePredictor, Flow, absorption_of
from hopland._geodesic import GeodesicPredictor


@pytest.fixture(scope="module")
def search_in(embed, states_of):
    def search(points, times=None, noise=0.5, cycling=None, more_genes=None):
        """Start from the first point."""
        x = embed(np.asarray(points, float), noise)
        x = x if more_genes is None else np.float32(np.c_[x, more_genes])
        states = states_of(x, times)
        cycling = np.zeros(x.shape[1], bool) if cycling is None else cycling
        return EndSearch.of(states, GeodesicPredictor.fit(states, np.array([0])), x[states.sample], cycling)

    return search


def labels_of_ends(search, labels):
    return sorted(np.bincount(labels[search.states.landmark == end]).argmax() for end in search.found().landmarks)


def arms(n_arms, n_cells=2000):
    rng = np.random.default_rng(n_arms)
    arm, along = rng.integers(n_arms, size=n_cells), np.sort(rng.uniform(0, 3, n_cells))
    return np.eye(12)[arm] * along[:, None], arm, along


@pytest.mark.parametrize("n_arms", [1, 2, 3, 5, 12])
def test_each_arm_of_a_star_has_one_end(search_in, n_arms):
    points, arm, along = arms(n_arms)
    search = search_in(points, noise=0.7)
    assert labels_of_ends(search, arm) == list(range(n_arms))
    assert min(along[search.states.landmark == end].mean() for end in search.found().landmarks) > 2.4


def test_support_is_high_for_ends_and_low_for_other_places(search_in):
    search = search_in(arms(3)[0], noise=0.7)
    candidates = search.candidates()
    assert candidates.support[:3].min() > 0.9
    assert candidates.support[3:].max() < 0.1


@pytest.mark.parametrize("timed", [True, False])
def test_stages_that_are_separate_clusters_are_not_ends(search_in, timed):
    stage = np.arange(600) // 120
    search = search_in(np.tril(np.ones((5, 5)))[stage], stage * 1.0 if timed else None)
    assert labels_of_ends(search, stage) == [4]


def test_a_stage_that_lies_apart_is_not_an_end_if_all_later_cells_descend_from_it(search_in):
    stage = np.arange(600) // 150
    search = search_in(np.array([[0, 0], [1, 0], [1.5, 3], [3, 0]])[stage], stage * 1.0)
    assert labels_of_ends(search, stage) == [3]


def test_a_cluster_on_the_way_is_an_end_if_cells_are_still_there_at_the_last_time(search_in):
    place = np.arange(600) // 200
    search = search_in(np.array([[0, 0, 0], [2, 2, 0], [2, 2, 3]])[place], np.minimum(place, 1.0))
    assert labels_of_ends(search, place) == [1, 2]


@pytest.mark.parametrize("n_dimensions", [1, 2, 5])
@pytest.mark.parametrize("n_cells", [200, 3000])
def test_one_cloud_has_one_end_with_little_support(search_in, n_dimensions, n_cells):
    points = np.random.default_rng(n_dimensions).normal(size=(n_cells, n_dimensions))
    points[0] = 0
    found = search_in(points).found()
    assert len(found.landmarks) == 1
    assert found.support[0] < 0.5


def test_dividing_cells_are_no_end_once_the_cycles_genes_are_known(search_in):
    points, _, along = arms(1, 1000)
    rng = np.random.default_rng(0)
    dividing = (along < 1) & (rng.random(1000) < 0.3) & (np.arange(1000) > 0)
    cycle = 3 * np.outer(dividing, np.ones(30)) + rng.normal(0, 0.5, (1000, 30))
    assert len(search_in(points, more_genes=cycle).found().landmarks) == 2
    assert len(search_in(points, more_genes=cycle, cycling=np.arange(70) >= 40).found().landmarks) == 1


def test_a_few_cells_with_genes_of_their_own_are_a_side_end(search_in):
    points, arm, along = arms(2)
    rng = np.random.default_rng(0)
    rare = (arm == 0) & (along > 2.3) & (along < 2.6) & (rng.random(2000) < 0.4)
    search = search_in(points, more_genes=np.outer(rare, np.ones(3)) + rng.normal(0, 0.2, (2000, 3)))
    in_own_end = search.regions(search.found().landmarks)[search.states.landmark] >= 0
    reported = (search.side_ends()[search.states.landmark] > 0.5) | (in_own_end & (along < 2.6))
    assert reported[rare].mean() > 0.8
    assert (search.side_ends()[search.states.landmark[~rare]] > 0.5).mean() < 0.01


@pytest.fixture(scope="module")
def star(search_in):
    points, arm, along = arms(3, 3000)
    search = search_in(points, noise=0.7)
    flow = Flow.of(search.states, GeodesicPredictor.fit(search.states, np.array([0])), search, None)
    return search.states, flow, arm, along


def fates_to(star, terminal):
    states, flow, *_ = star
    predictor = FatePredictor.fit(states, flow, flow.chain_to(states, terminal), terminal, np.random.default_rng(0))
    return predictor.predict(states.z)


def test_a_stray_label_does_not_hand_a_lineage_to_another_state(star):
    *_, arm, along = star
    terminal = np.where((along > 2.5) & (arm < 2), arm, -1)
    terminal[np.flatnonzero((arm == 2) & (along > 2))[0]] = 0
    assert fates_to(star, terminal).unassigned[(arm == 2) & (along > 1)].mean() > 0.8


def test_a_state_absorbs_as_fully_with_a_few_of_its_cells_named_as_with_all(star):
    states, _, arm, along = star
    terminal = np.where((along > 2) & (np.arange(3000) % 5 == 0), arm, -1)
    assert np.median(absorption_of(states, terminal).sum(axis=1)[states.landmark[terminal >= 0]]) > 0.7


def test_cells_soon_after_the_branch_are_sure_of_their_fate(star):
    *_, arm, along = star
    early = (along > 0.4) & (along < 0.8)
    assert fates_to(star, np.where(along > 2.5, arm, -1)).probabilities[early, arm[early]].mean() > 0.78
