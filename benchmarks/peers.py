"""The methods that hopland is compared with, at their default settings unless others are shown.

Those that give fates take the cells and, optionally, `ends`: each terminal cell's state, missing for the others.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist


def principal_components(adata):
    import scanpy as sc

    if adata.n_vars > 2000:
        sc.pp.highly_variable_genes(adata, n_top_genes=2000, subset=True)
    sc.pp.pca(adata, n_comps=min(30, adata.n_vars - 1))
    return adata.obsm["X_pca"]


def first_component(adata, _):
    score = principal_components(adata)[:, 0]
    return -score * np.sign(score[adata.uns["iroot"]])


def dpt(adata, _):
    import scanpy as sc

    principal_components(adata)
    sc.pp.neighbors(adata)
    sc.tl.diffmap(adata)
    sc.tl.dpt(adata)
    return np.minimum(adata.obs["dpt_pseudotime"].to_numpy(), 2)  # cells that DPT cannot reach come last


def palantir(adata, _):
    palantir_fates(adata)
    return adata.obs["palantir_pseudotime"].to_numpy()


def palantir_fates(adata, ends=None):
    """Palantir takes one cell for each terminal state, so it is given the most central."""
    from palantir import core, utils

    z = pd.DataFrame(principal_components(adata), adata.obs_names)
    utils.run_diffusion_maps(adata)
    utils.determine_multiscale_space(adata)
    cells = None
    if ends is not None:
        central = np.square(z - z.groupby(ends).transform("mean")).sum(axis=1).groupby(ends).idxmin()
        cells = pd.Series(central.index, central.to_numpy())
    root = adata.obs_names[adata.uns["iroot"]]
    core.run_palantir(adata, root, terminal_states=cells, n_jobs=1, use_early_cell_as_start=True)
    return adata.obsm["palantir_fate_probabilities"]


def cellrank_fates(adata, ends=None):
    """CellRank's pseudotime kernel on DPT."""
    from cellrank.kernels import PseudotimeKernel

    adata.obs["pseudotime"] = dpt(adata, None)
    kernel = PseudotimeKernel(adata, "pseudotime").compute_transition_matrix(n_jobs=1, show_progress_bar=False)
    return _absorbed(kernel, ends)


def moscot_fates(adata, ends=None):
    """CellRank's real-time kernel on moscot's couplings. Their blur is that of `transport_fates`."""
    import scanpy as sc
    from cellrank.kernels import RealTimeKernel
    from moscot.problems.time import TemporalProblem

    principal_components(adata)
    sc.pp.neighbors(adata)
    time, marginals = adata.obs["time"].astype(float), {}
    if "growth" in adata.obs:
        gaps = pd.Series(np.diff(np.unique(time)), np.unique(time)[:-1])
        offspring = np.exp(adata.obs["growth"] * time.map(gaps).fillna(0))
        adata.obs["offspring"] = offspring / offspring.groupby(time).transform("sum")
        marginals = {"a": "offspring"}
    adata.obs["time"] = time.astype("category")
    problem = TemporalProblem(adata).prepare("time", joint_attr="X_pca", **marginals)
    kernel = RealTimeKernel.from_moscot(problem.solve(epsilon=0.05, tau_a=0.95, scale_cost="mean"))
    kernel.compute_transition_matrix(self_transitions="all", conn_weight=0.2, threshold="auto")
    return _absorbed(kernel, ends)


def _absorbed(kernel, ends):
    from cellrank.estimators import GPCCA

    estimator = GPCCA(kernel)
    if ends is None:
        estimator.compute_schur(method="brandts")
        estimator.compute_macrostates()
        estimator.predict_terminal_states()
    else:
        estimator.set_terminal_states(ends.astype("category"))
    # The default solver misses its own tolerance on some small sets, and its error then advises this one.
    solver = "direct" if kernel.adata.n_obs <= 5000 else "gmres"
    estimator.compute_fate_probabilities(solver=solver, tol=1e-10, use_petsc=False, n_jobs=1, show_progress_bar=False)
    fates = estimator.fate_probabilities
    return pd.DataFrame(fates.X, kernel.adata.obs_names, fates.names)


def nearest_centre(adata, ends):
    """Give each cell, with certainty, the terminal state whose mean is nearest in the principal components."""
    z = pd.DataFrame(principal_components(adata), adata.obs_names)
    centres = z.groupby(ends).mean()
    return pd.DataFrame(np.eye(len(centres))[cdist(z, centres).argmin(axis=1)], z.index, centres.index)


def overall_shares(adata, ends):
    return pd.DataFrame(ends.value_counts(normalize=True).to_dict(), adata.obs_names)


def transport_fates(adata, ends):
    """Pull the fates back from stage to stage through balanced Sinkhorn plans, as Waddington-OT does.

    Terminal cells keep their state, and the others of the last stage take the nearest centre.
    """
    fates, time = nearest_centre(adata, ends), adata.obs["time"]
    z, stages = adata.obsm["X_pca"], np.unique(time)
    growth = adata.obs.get("growth", 0 * time)
    given = pd.get_dummies(ends.dropna(), dtype=float)
    fates.update(given)
    for earlier, later in reversed(list(pairwise(stages))):
        source, target = (time == earlier).to_numpy(), (time == later).to_numpy()
        cost = cdist(z[source], z[target], "sqeuclidean")
        plan = np.exp((cost.min(axis=1, keepdims=True) - cost) / (0.05 * cost.mean()))
        offspring = np.exp(growth[source].to_numpy() * (later - earlier))
        for _ in range(100):
            plan /= offspring @ (plan / plan.sum(axis=1, keepdims=True))
        fates[source] = plan @ fates[target].to_numpy() / plan.sum(axis=1, keepdims=True)
        fates.update(given)
    return fates


def correlations(a, b):
    """Give the columns of `a` × those of `b`. With expression and fates, these are CellRank's lineage drivers."""
    a, b = ((frame - frame.mean()) / (frame.std() + 1e-12) for frame in (a, b))
    return a.T @ b / (len(a) - 1)


def forests(x, sources):
    """GENIE3's method, with 50 trees for its 1,000: sources × genes, from a random forest for each gene."""
    from sklearn.ensemble import RandomForestRegressor

    def importances(gene):
        forest = RandomForestRegressor(50, max_features="sqrt", min_samples_leaf=5, random_state=0)
        forest.fit(x[sources.drop(gene, errors="ignore")], x[gene])
        return pd.Series(forest.feature_importances_, forest.feature_names_in_, name=gene)

    return pd.DataFrame(map(importances, x)).T.fillna(0)
