"""One small simulation, and a way to call every public function on it and compare what comes out."""

import re
from copy import deepcopy
from functools import cache
from importlib.util import find_spec

import igraph
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from anndata import AnnData
from matplotlib import rc_context

import hopland as hl
from hopland._io import computed


def _analyse(adata, time_key="time", *, fates=True, **options):
    hl.tl.chn_fit(adata, time_key, **options)
    hl.tl.landscape(adata)
    hl.tl.pseudotime(adata)
    if fates:
        hl.tl.fates(adata)
    hl.tl.delorean(adata, time_key, **options)
    return adata


def _written(tool, slot, *keys, **options):
    def call(adata):
        tool(adata, **options)
        return [getattr(adata, slot)[key] for key in keys]

    return call


def _drawn(plot, *arguments, **options):
    def call(adata):
        with rc_context({"figure.dpi": 25}):
            canvas = plot(adata, *arguments, **options, return_fig=True).canvas
            canvas.draw()
        plt.close(canvas.figure)
        return np.asarray(canvas.buffer_rgba())

    return call


def _projected(adata):
    query = AnnData(_simulation().X[:50], obs=_simulation().obs.iloc[:50], var=pd.DataFrame(index=_gene_names(adata)))
    query.layers["logged"] = query.X
    hl.tl.project(query, adata)
    columns = ["chn_energy", "hopland_pseudotime", "delorean_pseudotime"]
    return [*(query.obs[column] for column in columns), query.obsm["X_landscape"], query.obsm["hopland_fates"]]


def _gene_names(adata):
    """Name the simulation's genes as `adata` does, which may have added to their names."""
    return [_gene(adata, gene) for gene in _simulation().var_names]


def _gene(adata, name):
    return next((gene for gene in adata.var_names if re.match(rf"{name}\b", gene)), name)


def _interactive(adata):
    traces = hl.pl.interactive(adata, color=_gene(adata, "A_1"), tree=True).data
    return [np.nan_to_num(np.asarray(trace.z, float)) for trace in traces]


def _ends():
    return _simulation().obs["true_time"].idxmin(), _simulation().obs["true_time"].idxmax()


def _perturbed(adata):
    return hl.tl.perturb(adata, _gene(adata, "A_1"), n_resamples=2)


def _drivers(adata):
    hl.tl.drivers(adata, n_resamples=2)
    return np.sort(adata.uns["hopland_drivers"]["table"]["score"])


def _growth(adata):
    layer = adata.uns.get("chn", {}).get("recipe", {}).get("layer")
    hl.pp.growth_rates(adata, [_gene(adata, "stem_1"), _gene(adata, "stem_2")], layer=layer)
    return adata.obs["hopland_growth"]


def _after(tool, reader):
    """Read what a tool stores. It runs on a slice, which leaves `adata` as it is."""

    def call(adata):
        adata = adata.to_memory() if adata.isbacked else adata[:]
        tool(adata)
        return reader(adata)

    return call


def _compared(adata):
    hl.tl.compare(adata, "arm", sample_key="culture", control=0)
    return np.nan_to_num(np.sort(adata.uns["hopland_comparison"]["genes"]["pvalue"]))


def _branches(adata):
    first, second = computed(adata.obs)["lineage"].cat.categories[:2]
    return hl.tl.compare_lineages(adata, first, second, lineage_key="lineage")[["difference", "pvalue"]].sort_index()


FITS = {
    "pp.select_genes": lambda adata, time_key="time", **options: hl.pp.select_genes(
        adata, n_top_genes=20, time_key=time_key, **options
    ),
    "tl.flow": lambda adata, time_key="time", **options: hl.tl.flow(adata, time_key, **options),
    "tl.chn_fit": lambda adata, time_key="time", **options: hl.tl.chn_fit(adata, time_key, **options),
    "tl.terminal_states": lambda adata, time_key="time", **options: hl.tl.terminal_states(adata, time_key, **options),
    "tl.delorean": lambda adata, time_key="time", **options: hl.tl.delorean(adata, time_key, **options),
}
LATER = {
    "tl.landscape": _written(hl.tl.landscape, "obs", "landscape_height"),
    "tl.pseudotime": _written(hl.tl.pseudotime, "obs", "hopland_pseudotime"),
    "tl.fates": _written(hl.tl.fates, "obsm", "hopland_fates"),
    "tl.velocity": _written(hl.tl.velocity, "layers", "chn_velocity"),
    "tl.edge_stability": _written(hl.tl.edge_stability, "varp", "chn_stability", n_resamples=1),
    "tl.gene_trends": _written(hl.tl.gene_trends, "var", "trend_amplitude", "trend_pvalue", lineage_key="lineage"),
    "tl.compare": _compared,
    "tl.compare_lineages": _branches,
    "get.comparison": _after(_compared, lambda adata: hl.get.comparison(adata, "lag")),
    "pl.compare": _after(_compared, _drawn(hl.pl.compare, "pace")),
    "tl.simulate": lambda adata: hl.tl.simulate(adata, _ends()[0], n_steps=3).X,
    "tl.perturb": _perturbed,
    "tl.drivers": _drivers,
    "pp.growth_rates": _growth,
    "tl.transition_path": lambda adata: hl.tl.transition_path(adata, *_ends()),
    "tl.roughness_test": lambda adata: hl.tl.roughness_test(adata, n_permutations=19)[:2],
    "tl.project": _projected,
    "get.interactions": lambda adata: hl.get.interactions(adata, n_edges=10, stability=False),
    "get.regulators": hl.get.regulators,
    "get.regulation": lambda adata: hl.get.regulation(adata, n_edges=10)["weight"],
    "get.terminal_states": hl.get.terminal_states,
    "get.drivers": _after(_drivers, hl.get.drivers),
    "get.perturbation": _after(_perturbed, lambda adata: hl.get.perturbation(adata, _gene(adata, "A_1")).sort_index()),
    "get.network": lambda adata: hl.get.network(adata, n_edges=10, stability=False),
    "get.lineage_tree": lambda adata: hl.get.lineage_tree(adata).vs["pseudotime"],
    "get.transitions": lambda adata: hl.get.transitions(adata, "arm"),
    "get.relatives": lambda adata: hl.get.relatives(adata, _ends()[1]),
    "pl.transitions": _drawn(hl.pl.transitions, "lineage"),
    "get.timing": hl.get.timing,
    "pl.landscape": lambda adata: _drawn(hl.pl.landscape, color=[_gene(adata, "A_1"), "lineage"], tree=True)(adata),
    "pl.interactive": _interactive,
    "pl.fit": _drawn(hl.pl.fit),
    "pl.weights": _drawn(hl.pl.weights, n_genes=8),
    "pl.network": _drawn(hl.pl.network, n_edges=8),
    "pl.fates": _drawn(hl.pl.fates),
    "pl.terminal_states": _drawn(hl.pl.terminal_states),
    "pl.drivers": _after(_drivers, _drawn(hl.pl.drivers)),
    "pl.perturb": _after(_perturbed, _drawn(hl.pl.perturb)),
    "pl.pseudotime": _drawn(hl.pl.pseudotime, color="lineage"),
    "pl.profiles": lambda adata: _drawn(hl.pl.profiles, _gene(adata, "A_1"))(adata),
    "pl.trends": _drawn(hl.pl.trends, n_genes=5),
}
EXTRAS = {"tl.transition_path": "skfmm", "pl.interactive": "plotly"}
INSTALLED = [name for name in LATER if name not in EXTRAS or find_spec(EXTRAS[name])]


def _numbers(result):
    """Flatten whatever a function gives."""
    if isinstance(result, igraph.Graph):
        result = result.get_edge_dataframe()
    if isinstance(result, list | tuple):
        return np.concatenate([_numbers(part) for part in result])
    if isinstance(result, pd.DataFrame):
        result = result.select_dtypes("number")
    return np.asarray(result.toarray() if sp.issparse(result) else result, float).ravel()


class Function:
    """A public function that builds on a fit, with arguments that suit the simulation."""

    def __init__(self, name):
        self.name = name

    def __call__(self, adata):
        return _numbers(LATER[self.name](adata))

    def check(self, adata, expected=None):
        """Require what it gives for the fitted simulation in memory."""
        expected = _expected(self.name) if expected is None else expected
        if self.name.startswith("pl."):
            assert np.abs(self(adata) - expected).mean() < 0.01
        else:
            np.testing.assert_allclose(self(adata), expected, rtol=1e-3, atol=1e-3)


@cache
def _simulation():
    adata, culture = hl.datasets.simulated(300, 40), np.arange(300) // 2 % 4
    adata.obs["culture"], adata.obs["arm"] = culture, culture % 2
    return adata


@cache
def _fitted():
    adata = _analyse(_simulation().copy())
    hl.tl.gene_trends(adata)
    return adata


@cache
def _expected(name):
    return Function(name)(_fitted().copy())


@pytest.fixture
def adata():
    return _simulation().copy()


@pytest.fixture
def fitted():
    return _fitted().copy()


@pytest.fixture(scope="session")
def analyse():
    """Run both methods."""
    return _analyse


@pytest.fixture(scope="session")
def functions():
    """Every public function that builds on a fit, unless its extra is missing."""
    public = {f"{part}.{name}" for part in ("pp", "tl", "get", "pl") for name in getattr(hl, part).__all__}
    assert public == {*FITS, *LATER}, "a new public function needs a call in this file"
    return {name: Function(name) for name in INSTALLED}


@pytest.fixture(params=INSTALLED)
def later(request):
    return Function(request.param)


@pytest.fixture(params=FITS)
def fit(request):
    """Each function that starts from expression alone."""
    return FITS[request.param]


@pytest.fixture(scope="session")
def same_order():
    """Require the pseudotimes of the fitted simulation, by rank and cell by cell name."""

    def check(adata, least):
        for key in ("hopland_pseudotime", "delorean_pseudotime"):
            assert adata.obs[key].corr(_fitted().obs[key], method="spearman") > least, key

    return check


def _state(adata):
    slots = {slot: dict(getattr(adata, slot)) for slot in ("obsm", "obsp", "varm", "varp", "layers", "uns")}
    return _plain(slots | {"X": adata.X, "obs": adata.obs, "var": adata.var})


def _plain(value):
    if isinstance(value, pd.DataFrame | dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, pd.Series):
        return [str(item) for item in value]
    return value.toarray() if sp.issparse(value) else deepcopy(value)


@pytest.fixture(scope="session")
def state():
    """Copy all that an AnnData holds, for `np.testing.assert_equal`."""
    return _state


@pytest.fixture(scope="session")
def refused():
    """Require an error with the message, and that `adata` stays as it was."""

    def check(call, adata, message, error=ValueError):
        before = _state(adata)
        with pytest.raises(error, match=message):
            call(adata)
        np.testing.assert_equal(_state(adata), before)

    return check
