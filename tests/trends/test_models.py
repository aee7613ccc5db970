"""The models behind the tests, against statsmodels, SciPy and simulations."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit
from scipy.stats import cauchy, ttest_ind, ttest_rel
from scipy.stats import t as student

import hopland as hl
from hopland._cells import Cells, Times
from hopland._gp import _sums, weighted_sums
from hopland._trends import Ages, Experiment, Libraries, indicators, looks_smoothed, read_depth, sample_average
from hopland._trends._contrasts import contrasts
from hopland._trends._mixed_model import MixedModel, cauchy_terms, posteriors, ratio_grid


def design(rng, sizes):
    library = np.repeat(np.arange(len(sizes)), sizes)
    return library, rng.normal(size=len(library)) + library % 2, rng.normal(size=(len(library), 2))


def sums_of(x, library, effect, covariates):
    everyone = np.ones((len(x), 1))
    (sums,) = weighted_sums(
        Cells.of(x), lambda t: t[:, None], effect, everyone, covariates, indicators(len(x), library)
    )
    return sums.without(1 + covariates.shape[1])


def test_weighted_sums_are_the_matrix_products(monkeypatch):
    monkeypatch.setattr(_sums, "_SUMS_AT_ONCE", 1)
    rng = np.random.default_rng(0)
    library, times, covariates = design(rng, [2000, 30, 3000])
    x = rng.poisson(1, (len(times), 600)).astype(np.float32)
    weights = np.c_[rng.uniform(0.1, 1, len(times)), rng.random(len(times)) < 0.1]
    sets = weighted_sums(Cells.of(x), lambda t: np.c_[t, t**2], times, weights, covariates, indicators(len(x), library))
    columns = np.c_[np.ones(len(x)), covariates, np.eye(3)[library], times, times**2]
    for sums, own in zip(sets, weights.T, strict=True):
        np.testing.assert_allclose(sums.gram, columns.T * own @ columns, atol=1e-8)
        np.testing.assert_allclose(sums.projections, columns.T * own @ x, atol=1e-8)
        np.testing.assert_allclose([sums.squares, sums.detections], [own @ x**2, own @ (x > 0)], rtol=1e-4)


@pytest.mark.parametrize("ratio", [0, 0.3])
def test_at_a_known_ratio_it_is_generalised_least_squares(ratio):
    rng = np.random.default_rng(0)
    library, effect, covariates = design(rng, [5, 20, 9, 14])
    x = rng.normal(size=(len(library), 1)).astype(np.float32)
    ours = MixedModel.fit(sums_of(x, library, effect, covariates), 4, np.array([ratio]))
    sigma = np.eye(len(x)) + ratio * (library[:, None] == library)
    theirs = sm.GLS(x[:, 0].astype(float), np.c_[effect, np.ones(len(x)), covariates], sigma).fit()
    expected = [theirs.params[0], *theirs.conf_int()[0], theirs.pvalues[0]]
    np.testing.assert_allclose(np.ravel(ours.effect(0, np.ones((1, 1)))), expected)
    ordinary = np.linalg.pinv(theirs.model.exog)[0]
    t = ordinary @ x[:, 0] / np.sqrt(theirs.scale * ordinary @ sigma @ ordinary)
    both = np.array([theirs.pvalues[0], 2 * student.sf(abs(t), theirs.df_resid)])
    np.testing.assert_allclose(
        ours.pvalues(np.ones((1, 1))), 0.5 - np.arctan(np.tan((0.5 - both) * np.pi).mean()) / np.pi
    )


def test_the_likeliest_ratio_is_that_of_statsmodels():
    rng = np.random.default_rng(0)
    library, effect, covariates = design(rng, rng.integers(5, 30, 12))
    x = (rng.normal(size=len(library)) + rng.normal(size=12)[library]).astype(np.float32)
    ratios = np.linspace(0, 3, 3001)
    ours = ratios[MixedModel.fit(sums_of(x[:, None], library, effect, covariates), 12, ratios).log_likelihood.argmax()]
    theirs = sm.MixedLM(x.astype(float), np.c_[effect, np.ones(len(x)), covariates], library).fit()
    assert ours == pytest.approx(theirs.cov_re[0, 0] / theirs.scale, rel=0.01)


def test_priors_that_follow_expression_are_calibrated_and_beat_the_t_test():
    rng, library = np.random.default_rng(0), np.repeat(np.arange(4), 50)
    level, changed = np.linspace(0, 3, 4000), np.arange(4000) % 20 == 0
    spread = 0.1 + level / 3
    between = spread * rng.lognormal(0, 0.2, 4000) * rng.normal(size=(4, 4000))
    between += 5 * np.hypot(spread, 0.14) * changed * np.array([[-0.5], [-0.5], [0.5], [0.5]])
    x = (10 * level + between[library] + rng.normal(size=(200, 4000))).astype(np.float32)
    sums = sums_of(x, library, (library > 1) * 1.0, np.zeros((200, 0)))
    model = MixedModel.fit(sums, 4, ratio_grid(sums, 4))
    found = model.effect(0, posteriors([model])[0])
    for part in np.split(found.pvalue[~changed], 4):
        assert 0.03 < np.mean(part < 0.05) < 0.07
    assert np.mean(found.pvalue[~changed] < 0.002) < 0.004
    means = x.reshape(4, 50, -1).mean(axis=1, dtype=float)
    assert np.mean(found.pvalue[changed] < 0.01) > 3 * np.mean(ttest_ind(means[:2], means[2:]).pvalue[changed] < 0.01)


def test_a_gene_that_varies_far_more_than_the_rest_between_samples_is_not_called():
    rng, library = np.random.default_rng(0), np.repeat(np.arange(4), 50)
    x = rng.normal(size=(200, 8000)) + np.linspace(0, 4000, 8000)
    wild = np.arange(8000) % 400 == 2  # none is among the genes that the priors are learnt from
    x[:, wild] += 0.7 * rng.normal(size=(4, 20))[library]
    sums = sums_of(x.astype(np.float32), library, (library > 1) * 1.0, np.zeros((200, 0)))
    model = MixedModel.fit(sums, 4, ratio_grid(sums, 4))
    assert model.effect(0, posteriors([model])[0]).pvalue[wild].min() > 1e-4


def test_one_pvalue_of_1_does_not_outweigh_strong_evidence():
    assert cauchy.sf(cauchy_terms(np.array([1e-8, 1.0])).mean()) == pytest.approx(2e-8, rel=0.01)


@pytest.mark.parametrize("paired", [False, True])
def test_balanced_contrasts_are_t_tests_between_samples(paired):
    values, sample = np.random.default_rng(0).normal(size=(8, 3)), np.repeat(np.arange(8), 3)
    others = np.c_[np.tile(np.eye(3), (8, 1)), np.eye(4)[sample % 4] * paired]
    ours = contrasts(values.ravel(), (sample > 3)[:, None], others, np.ones(24), sample)
    theirs = (ttest_rel if paired else ttest_ind)(values[4:].mean(axis=1), values[:4].mean(axis=1))
    np.testing.assert_allclose(np.ravel(ours)[1:], [*theirs.confidence_interval(), theirs.pvalue])


@pytest.mark.parametrize("n", [2, 6])
@pytest.mark.parametrize("kind", ["cultures", "animals", "donors", "batches", "missing times", "three conditions"])
def test_pace_and_fates_are_calibrated(kind, n):
    rng, n_conditions = np.random.default_rng(0), 3 if kind == "three conditions" else 2
    condition, replicate, day, _ = np.indices((n_conditions, n, 5, 30)).reshape(4, -1)
    if kind == "missing times":
        kept = (day != replicate % 4) & ((day < 4) | (condition == 0))
        condition, replicate, day = condition[kept], replicate[kept], day[kept]
    sample = (condition * n + replicate) * 5 + day * (kind == "animals")
    block = {"donors": replicate, "batches": replicate >= n // 2 + (n > 2) * (2 * condition - 1)}.get(kind, 0 * day) * 1
    libraries = Libraries.of(Experiment(condition, sample, block[:, None], Times.of(day)))
    pvalues = []
    for _ in range(200):
        pace, odds = (rng.normal(size=sample.max() + 1)[sample] + 2 * rng.normal(size=n)[block] for _ in range(2))
        age = day * np.exp(0.05 * pace) + rng.normal(0, 0.4, len(day))
        of_a = 0.5 + expit(4 * (age - 1.5)) * ((rng.random(len(day)) < expit(0.3 * odds)) - 0.5)
        fates = np.c_[of_a, 1 - of_a]
        ages = Ages.of(libraries, 1, day * 1.0, np.tanh(age / 4), fates)
        pvalues.append([ages.pace().pvalue[0], ages.changes(*libraries.shares(fates)).pvalue[0]])
    assert (np.mean(np.less(pvalues, 0.05), axis=0) < 0.095).all()
    assert (np.mean(np.less(pvalues, 0.5), axis=0) > 0.35).all()


def errors(pace, curve=lambda age: age, spread=lambda day: 0.4, sizes=(30, 30)):
    """Give the root mean square errors of the pace and of the change in a fate, over 60 experiments."""
    rng, found = np.random.default_rng(0), []
    for _ in range(60):
        library = np.arange(30).repeat(np.exp(rng.uniform(*np.log(sizes), 30)).astype(int))
        condition, sample, day = library // 15, library // 5, library % 5
        age = day * pace**condition * rng.lognormal(0, 0.03, 6)[sample] + rng.normal(0, 0.05, 30)[library]
        age += spread(day) * rng.normal(size=len(day))
        fates = np.eye(2)[1 * (rng.random(len(day)) < expit(condition + rng.normal(0, 0.2, 6)[sample]))]
        libraries = Libraries.of(Experiment(condition, sample, 0 * day[:, None], Times.of(day)))
        ages = Ages.of(libraries, 1, day * 1.0, curve(age), fates)
        found.append([ages.pace().estimate[0], ages.changes(*libraries.shares(fates)).estimate[1]])
    return np.sqrt(np.mean(np.square(np.subtract(found, [pace, expit(1) - 0.5])), axis=0))


def test_ages_beyond_the_controls_last_time_count_for_little():
    assert errors(1.4, curve=lambda age: np.tanh(age / 4))[0] < 0.085


def test_one_synchronous_stage_does_not_take_all_the_weight():
    assert errors(0.8, spread=lambda day: 0.02 + 0.15 * day)[0] < 0.034


def test_libraries_of_a_few_cells_count_for_less():
    assert errors(0.8, sizes=(2, 400))[1] < 0.058


def test_two_samples_that_agree_by_chance_do_not_close_the_band():
    rng, times, grid = np.random.default_rng(0), np.linspace(0, 1, 400), np.linspace(0, 1, 10)
    bands = [sample_average(rng.normal(size=400), times, np.ones(400), np.arange(400) % 2, grid) for _ in range(30)]
    assert np.mean([np.abs(mean) < 2 * error for mean, error in bands]) > 0.9
    assert np.isnan(sample_average(rng.normal(size=400), times, np.ones(400), np.zeros(400, int), grid)[1]).all()


def test_a_few_cells_do_not_look_smoothed():
    assert not looks_smoothed(hl.datasets.simulated(20, 400).X.toarray())


@pytest.mark.parametrize("logarithm", [np.log, np.log2])
def test_depth_is_read_back_exactly(logarithm):
    rng = np.random.default_rng(0)
    size = rng.lognormal(0, 0.5, 100)
    x = logarithm(1 + rng.poisson(size[:, None], (100, 200)) / size[:, None]).astype(np.float32)
    np.testing.assert_allclose(read_depth(Cells.of(x), x), size, rtol=1e-4)


def test_other_values_give_the_detected_genes_unless_they_are_a_panel():
    x = np.random.default_rng(0).normal(size=(50, 1000)).clip(min=0).astype(np.float32)
    np.testing.assert_array_equal(read_depth(Cells.of(x), x), (x > 0).sum(axis=1))
    assert read_depth(Cells.of(x[:, :96]), x[:, :96]) is None
