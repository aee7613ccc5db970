import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

from hopland._numerics import regress
from hopland._numerics._regression import _PENALTIES


@pytest.mark.parametrize("shape", [(60, 8), (25, 40)])
def test_ridge_matches_scikit_learn(shape):
    rng = np.random.default_rng(0)
    features = rng.normal(size=shape)
    target = 3 + features[:, :4].sum(axis=1) + rng.normal(size=len(features))
    expected = RidgeCV(alphas=_PENALTIES * np.sqrt(len(target))).fit(features, target)
    np.testing.assert_allclose(np.r_[regress(features, target)], np.r_[expected.coef_, expected.intercept_], atol=1e-6)
