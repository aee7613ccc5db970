import numpy as np
import pytest

from hopland._paper import fit_exact_gplvm


def test_exact_gplvm_is_linear_and_denoises():
    pytest.importorskip("GPy")
    rng = np.random.default_rng(0)
    clean = 5 + np.sin(rng.uniform(-1, 1, (150, 2)) @ rng.normal(size=(2, 12)) + rng.uniform(0, 6, 12))
    noisy = clean + rng.normal(0, 0.1, clean.shape)
    encoder, decoder = fit_exact_gplvm(noisy)
    np.testing.assert_allclose(encoder(noisy[:2].mean(0, keepdims=True))[0], encoder(noisy[:2]).mean(0))
    assert np.std(decoder(encoder(noisy)) - clean) < np.std(noisy - clean)
