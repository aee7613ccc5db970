"""Draw from the posterior in several chains."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import circmean

from .._cells import Times
from .._feedback import progress, warn
from ._estimate import Estimate, Genes
from ._model import Placement
from ._sampler import Sampler

_MAX_CELLS = 10_000
_MAX_VALUES = 100_000_000  # cells × chains × draws
_MAX_RHAT = 1.05
_MIN_ESS = 100


def check_sampling(n_cells: int, n_chains: int, n_draws: int) -> None:
    """Refuse a run that is too large."""
    if n_cells > _MAX_CELLS or n_cells * n_chains * n_draws > _MAX_VALUES:
        raise ValueError(
            f'method="mcmc" takes up to {_MAX_CELLS:,} cells and keeps up to {_MAX_VALUES:,} values, not '
            f"{n_chains} × {n_draws:,} draws of {n_cells:,} cells. Use the default method, fewer draws, or a subset "
            "from `sc.pp.sample`."
        )


@dataclass(frozen=True)
class Draws:
    """Every draw of the pseudotimes, and the posterior means of the rest."""

    pseudotime: np.ndarray  # chains × draws × cells
    size: np.ndarray
    genes: Genes

    @property
    def pooled(self) -> np.ndarray:
        """Cells × draws, chain after chain."""
        return self.pseudotime.reshape(-1, len(self.size)).T

    def placement(self, level: float) -> Placement:
        """Summarise each cell's draws."""
        lower, upper = np.quantile(self.pooled, [(1 - level) / 2, (1 + level) / 2], axis=1)
        return Placement(self.pooled.mean(axis=1), self.pooled.std(axis=1), lower, upper, self.size)

    def diagnostics(self) -> dict[str, np.ndarray]:
        """Give each cell's R-hat and bulk effective sample size, with a warning if they are poor."""
        from arviz_stats.base import array_stats

        rhat, ess = (check(self.pseudotime, chain_axis=0, draw_axis=1) for check in (array_stats.rhat, array_stats.ess))
        if poor := np.sum(~(rhat < _MAX_RHAT) | (ess < _MIN_ESS)):
            warn(
                f"The chains have not mixed for {poor} of {len(ess)} cells (largest R-hat {rhat.max():.2f}, smallest "
                f"effective sample size {ess.min():.0f}). Raise `n_draws`; if the cells branch, give a `lineage_key`."
            )
        return {"rhat": rhat, "ess": ess}


def sample_posterior(
    x: np.ndarray,
    times: Times,
    lineages: np.ndarray,
    start: Estimate,
    n_chains: int,
    n_draws: int,
    rng: np.random.Generator,
) -> Draws:
    """Run chains from around the variational estimate, after a warm-up a fifth as long."""
    pseudotime = np.empty((n_chains, n_draws, len(x)))
    totals: list = [0.0] * 5
    for draws, stream in zip(progress(pseudotime, "Sampling chains"), rng.spawn(n_chains), strict=True):
        chain = Sampler(x, times, lineages, start, stream)
        chain.warm_up(max(n_draws // 5, 40))
        for draw in draws:
            chain.sweep()
            draw[:], profiles = chain.pseudotime, chain.profiles()
            drawn = chain.size, chain.log_psi, chain.log_omega, profiles, profiles**2
            totals = list(map(np.add, totals, drawn, strict=True))
    if (period := start.model.capture.period) and not times.known.all():
        # Expression cannot tell one turn from another, so a cell without a capture time is reported on one.
        free, middle = pseudotime[..., ~times.known], start.model.grid.mean()
        centre = circmean(free, middle + period / 2, middle - period / 2, axis=(0, 1))
        pseudotime[..., ~times.known] = free - period * np.round((free - centre) / period)
    size, log_psi, log_omega, first, second = (total / (n_chains * n_draws) for total in totals)
    omega = np.exp(log_omega) / start.inflation
    sd = np.sqrt(np.maximum(second - first**2, 0))
    return Draws(
        start.model.axis.to_time(pseudotime), size, Genes(np.exp(log_psi), omega, start.priors.centre + first, sd)
    )
