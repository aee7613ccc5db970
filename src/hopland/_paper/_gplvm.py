"""The exact GP-LVM of the published algorithm, on GPy."""

import warnings

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.manifold import Isomap

from .._feedback import import_extra
from .._landscape import Decoder, Encoder

_N_NEIGHBOURS = 10
_N_STEPS = 20
_RIDGE = 0.1  # with more genes than cells, many linear maps reproduce the start


def fit_exact_gplvm(states: np.ndarray) -> tuple[Encoder, Decoder]:
    """RBF + bias + white kernel, a linear back-constraint from an Isomap start, and 20 conjugate-gradient steps."""
    gpy = import_extra("GPy", "gpy")
    centre = states.mean(axis=0, dtype=float)
    scale = (states - centre).std()
    y = (states - centre) / scale

    # GPy's own linear mapping draws its start from the global random state.
    class LinearMapping(gpy.mappings.Linear):  # type: ignore[name-defined]
        def __init__(self, start: np.ndarray) -> None:
            gpy.core.Mapping.__init__(self, *start.shape, name="linear")
            self.A = gpy.Param("A", start)
            self.link_parameter(self.A)

    mapping = LinearMapping(Ridge(alpha=_RIDGE * len(y)).fit(y, _isomap(y)).coef_.T)
    kernel = gpy.kern.RBF(2) + gpy.kern.Bias(2, np.exp(-2))
    model = gpy.models.BCGPLVM(y, 2, kernel=kernel, mapping=mapping)
    model.likelihood.variance = np.exp(-2)  # the white kernel
    with np.errstate(all="ignore"):  # trial steps may overflow, and are then rejected
        model.optimize("scg", max_iters=_N_STEPS)

    axes, weights = np.array(mapping.A), scale * np.array(model.posterior.woodbury_vector)
    variance, length_scale, bias = kernel.param_array
    return (
        Encoder(centre, axes / scale, np.empty((0, 2)), 0.0, np.eye(2), np.zeros(2)),
        Decoder(y @ axes, float(length_scale), variance * weights, centre + bias * weights.sum(axis=0)),
    )


def _isomap(y: np.ndarray) -> np.ndarray:
    isomap = Isomap(n_neighbors=min(_N_NEIGHBOURS, len(y) - 1), eigen_solver="dense")
    with warnings.catch_warnings(action="ignore"):  # it joins a disconnected graph, as we want, and warns that it did
        start = isomap.fit_transform(y)
    return start / start.std(axis=0)
