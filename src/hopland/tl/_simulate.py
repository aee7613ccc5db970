"""Run the fitted network."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _io
from .._feedback import progress
from .._hopfield import Simulation
from .._io._perturbations import Level, direct_effects, held_level
from .._io._states import read_state_model
from .._numerics import Device, Seed, closest, namespace, one_blas_thread

_MAX_VALUES = 10**9
_MAX_SPANS = 1000
_KNOCKOUT: Level = "knockout"


@one_blas_thread
def simulate(
    adata: AnnData,
    start: _io.CellNames,
    *,
    duration: float | None = None,
    perturb: str | Iterable[str] | Mapping[str, Level] | None = None,
    noise: bool = True,
    n_runs: int = 1,
    n_steps: int = 20,
    gene_symbols: str | None = None,
    device: Device = None,
    rng: Seed = 0,
) -> AnnData:
    """Run the fitted network forward from some cells.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.chn_fit`.
    start
        A cell's name, several, or `{column: value}`.
    duration
        How long to run, in the units of the time labels. The default is the length of the time course,
        which is 1 for a fit without times.
    perturb
        Genes to knock out, or `{gene: "knockout" | "overexpress" | level}`. They stay at that level throughout,
        and act on their targets through the directed regulation as well as through W.
    noise
        Whether to add the fitted noise, and to keep each cell's own measurement noise in what is recorded.
        Without them, and unperturbed, the energy never rises.
    n_runs
        Runs from each cell.
    n_steps
        Evenly spaced times to record after the start. The integration takes as many steps between them as it needs.
    gene_symbols
        Column of `var` with the names that `perturb` uses. The result has that column too.
    device
        `"gpu"` runs on CuPy. The default is where the expression is.
    rng
        Seed or generator.

    Returns
    -------
    A new object over the modelled genes, with a row for each run at each time, and `obs["time"]` (elapsed),
    `obs["start"]` (the cell's name), `obs["run"]` and `obs["chn_energy"]`.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.chn_fit(adata, "time")
    >>> paths = hl.tl.simulate(adata, ["cell0", "cell1"], duration=2, perturb={"A_1": "overexpress"})
    >>> paths.shape
    (42, 100)
    """
    fit = _io.read_fit(adata)
    duration = fit.span if duration is None else duration
    if not isinstance(duration, int | float | np.number) or not 0 < duration <= _MAX_SPANS * fit.span:
        raise ValueError(
            f"`duration` must be a number above 0 and at most {_MAX_SPANS:,} times the length of the time course "
            f"({fit.span:g}), not {duration!r}."
        )
    _io.check_at_least(1, n_runs=n_runs, n_steps=n_steps)
    if not isinstance(perturb, Mapping):
        perturb = dict.fromkeys(_io.as_names(() if perturb is None else perturb), _KNOCKOUT)
    levels, cells = np.full(len(fit.preprocessing.genes), np.nan), _io.transform(adata, fit.preprocessing)
    for gene, level in perturb.items():
        position, value = held_level(adata, fit, gene, level, gene_symbols)
        levels[position] = value
    rows = np.repeat(_io.cells_named(adata, start), n_runs)
    if len(rows) * (n_steps + 1) * cells.n_genes > _MAX_VALUES:
        raise ValueError(
            f"The result would hold more than {_MAX_VALUES:,} values. Start from fewer cells, or lower `n_steps`."
        )

    x = cells.take(rows)
    effects = direct_effects(adata, fit) if perturb else None
    simulation = Simulation(fit.network, x, levels, namespace(device or cells.device), effects)
    generator = np.random.default_rng(rng) if noise else None
    measurement_noise = x - _denoised(adata, rows, x) if noise else 0 * x
    states = [simulation.states]
    for _ in progress(range(n_steps), "Simulating"):
        simulation.run(duration / n_steps, generator)
        states.append(simulation.measured(measurement_noise))
    obs = {
        "time": np.repeat(np.linspace(0, duration, n_steps + 1), len(rows)),
        "start": pd.Categorical(np.tile(adata.obs_names[rows], n_steps + 1)),
        "run": np.tile(np.arange(len(rows)), n_steps + 1),
        _io.ENERGY: np.concatenate([fit.network.energy(x.astype(float)) for x in states]),
    }
    names = [f"run{run}_step{step}" for step in range(n_steps + 1) for run in range(len(rows))]
    symbols = {gene_symbols: _io.shown_names(adata, fit.preprocessing.genes, gene_symbols)} if gene_symbols else {}
    var = pd.DataFrame(symbols, fit.preprocessing.genes)
    return AnnData(np.concatenate(states), obs=pd.DataFrame(obs, names), var=var)


def _denoised(adata: AnnData, rows: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Give the expression of the cells' landmarks. A fit without them has all its noise in the equations."""
    profiles = _io.require(adata, _io.CHN).get("profiles")
    if profiles is None:
        return x
    z = np.asarray(_io.read_slot(adata, _io.STATES, "obsm", _io.COORDINATES))[rows]
    return profiles[closest(z, read_state_model(adata).landmarks.points)]
