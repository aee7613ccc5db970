"""Comparisons between conditions. Most tests know the true ages and fates, so that they can afford many experiments."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.special import expit

import hopland as hl

DAYS = np.arange(5.0)
KNOWN = {"pseudotime_key": "age", "lineage_key": "fates", "time_key": "time"}
DESIGNS = ["cultures", "animals", "paired", "batches", "missing times", "three conditions"]


def sample(rng, days, n_cells, n_genes, quirks, pace=1.0, odds=0.0, start=0.0, everywhere=0.0, in_a=0.0):
    """Cells of one fork. Of 100 genes, 10 each follow the stem, A, B and age; 40 to 49 and 50 to 59 can change."""
    quirks = quirks + draw_quirks(rng, n_genes)
    time = np.repeat(days, n_cells)
    age = time + (pace * np.exp(0.04 * quirks[0]) - 1) * np.maximum(time - start, 0) + rng.normal(0, 0.4, len(time))
    is_a = rng.random(len(time)) < expit(odds + 0.2 * quirks[1])
    decided = expit(4 * (age - 1.5))
    rate = np.zeros((len(time), max(n_genes, 60)))
    rate[:, :40] = 1.5 * np.c_[1 - decided, decided * is_a, decided * ~is_a, age / 4].repeat(10, axis=1)
    rate[:, 40:60] = np.c_[np.full(len(time), everywhere), in_a * decided * is_a].repeat(10, axis=1)
    rate = rate[:, :n_genes] + np.sin(np.arange(n_genes)) + 0.1 * quirks[2:]
    depth = rng.lognormal(0, 0.25, (len(time), 1)) * rng.lognormal(0, 0.3)
    adata = ad.AnnData(np.log1p(rng.poisson(depth * np.exp(rate)) / depth).astype(np.float32))
    adata.obs["time"], adata.obs["age"] = time, age
    of_a = 0.5 + decided * (is_a - 0.5)
    adata.obsm["fates"] = pd.DataFrame({"A": of_a, "B": 1 - of_a}, adata.obs_names)
    return adata


def draw_quirks(rng, n_genes):
    """What sets a sample, donor or batch apart, in SDs: its pace, its odds and each gene."""
    return rng.normal(size=2 + n_genes)


def experiment(seed=0, design="cultures", n=3, n_cells=60, n_genes=100, **effects):
    rng, parts = np.random.default_rng(seed), []
    shared = [3 * draw_quirks(rng, n_genes) for _ in range(max(n, 2))]
    for condition in ["wt", "ko", *["drug"] * (design == "three conditions")]:
        for i in range(n):
            batch = int(i >= n // 2 + (n > 2) * (1 if condition == "ko" else -1))
            quirks = {"paired": shared[i], "batches": shared[batch]}.get(design, 0)
            days = np.setdiff1d(DAYS, [i % 4, *[4] * (condition == "ko")]) if design == "missing times" else DAYS
            for own in days[:, None] if design == "animals" else [days]:
                part = sample(rng, own, n_cells, n_genes, quirks, **(effects if condition == "ko" else {}))
                name = f"donor {i}" if design == "paired" else f"{condition} {i} {own[0]}"
                part.obs = part.obs.assign(condition=condition, sample=name, batch=str(batch))
                parts.append(part)
    return ad.concat(parts, keys=map(str, range(len(parts))), index_unique="_")


def tables(adata, **options):
    hl.tl.compare(adata, "condition", **{"sample_key": "sample", "control": "wt", **KNOWN, **options})
    return {what: hl.get.comparison(adata, what) for what in ("pace", "lag", "fates", "genes")}


def called(genes):
    return set(genes.query("fdr < 0.05")["feature"].astype(int))


@pytest.fixture(scope="module")
def mutant():
    adata = experiment(n=4, n_cells=150, n_genes=300, pace=0.8, odds=1.0, everywhere=0.7, in_a=-0.9)
    tables(adata)
    return adata


@pytest.mark.parametrize("n", [2, 6])
@pytest.mark.parametrize("design", DESIGNS)
def test_genes_are_calibrated_although_pace_and_fates_differ(design, n):
    options = {"batch_key": "batch"} if design == "batches" else {}
    genes = tables(experiment(1, design, n, 300 // n, 600, pace=0.75, odds=0.8), **options)["genes"]
    assert 0.01 < (genes["pvalue"] < 0.05).mean() < 0.085
    assert len(called(genes)) <= 2
    assert (genes["lower"] * genes["upper"] < 0).mean() > 0.91


def test_all_three_are_found_and_placed(mutant):
    pace, fates, genes = (hl.get.comparison(mutant, what) for what in ("pace", "fates", "genes"))
    assert pace["lower"][0] < 0.8 < pace["upper"][0] < 0.95
    a = fates.set_index("feature").loc["A"]
    assert 0.05 < a["lower"] < expit(1) - 0.5 < a["upper"]
    assert len(called(genes) ^ set(range(40, 60))) <= 2
    genes = genes.set_index(genes["feature"].astype(int)).sort_index()
    assert (genes["lower"][40:50] > 0).all()
    assert (genes["lineages"][40:50] == "all").sum() >= 8
    assert (genes["lineages"][50:60] == "A").all()
    assert (genes["start"][50:60] > 1).all()
    assert (genes["local_estimate"][50:60] < genes["estimate"][50:60]).all()


def test_comparing_by_capture_time_would_mistake_a_delay_for_genes():
    adata = experiment(n=4, n_cells=150, pace=0.6)
    assert len(called(tables(adata)["genes"])) <= 1
    adata.obs["none"] = "one"
    assert len(called(tables(adata, pseudotime_key="time", lineage_key="none")["genes"])) > 10


def markers(seed, n_fates=2, odds=0.0, change=0.0, duration=np.inf):
    """Eight cultures that are nearly alike, with 60 strong markers of age and fate. Genes 60 to 99 can change."""
    rng, (culture, day, _) = np.random.default_rng(seed), np.indices((8, 5, 300)).reshape(3, -1)
    is_ko, age = culture[:, None] > 3, day[:, None] + rng.normal(0, 0.4, (len(day), 1))
    fate = np.eye(n_fates)[np.argmax(rng.gumbel(size=(len(day), n_fates)) + odds * is_ko * np.arange(n_fates), axis=1)]
    decided = expit(2.5 * (age - 2))
    x = rng.normal(size=(len(day), 200)) + rng.normal(0, 0.03, (8, 200))[culture]
    x[:, :30] += 4 * np.exp(-np.square((age - np.linspace(0, 4, 30)) / 0.7))
    x[:, 30:60] += age * decided * fate[:, np.arange(30) % n_fates]
    x[:, 60:100] += is_ko * change * np.exp(-np.square((age - np.linspace(0, 4, 40)) / duration))
    obs = {"time": day, "age": age[:, 0], "sample": culture, "condition": np.where(is_ko[:, 0], "ko", "wt")}
    fates = 1 / n_fates + decided * (fate - 1 / n_fates)
    return ad.AnnData(np.float32(3 + x / 3), obs=pd.DataFrame(obs).rename(index=str), obsm={"fates": fates})


def test_a_change_of_fate_within_a_region_makes_no_genes():
    assert sum(len(called(tables(markers(seed, odds=2))["genes"])) for seed in range(3)) <= 2


def test_many_regions_do_not_outvote_a_small_change_in_all_cells():
    found = [called(tables(markers(seed, 12, change=0.11))["genes"]) & set(range(60, 100)) for seed in range(3)]
    assert np.mean(list(map(len, found))) > 27


@pytest.mark.parametrize(("n_fates", "least"), [(1, 35), (4, 23)])
def test_regions_are_short_enough_in_time_to_find_a_brief_change(n_fates, least):
    tested = (tables(markers(seed, n_fates, change=0.5, duration=0.3))["genes"] for seed in range(3))
    assert np.mean([len(called(genes) & set(range(60, 100))) for genes in tested]) > least


def test_a_change_in_all_cells_is_not_placed_in_the_region_that_chance_favours():
    genes = pd.concat(tables(experiment(seed, n=2, n_cells=300, everywhere=0.7))["genes"] for seed in range(4))
    assert (genes["lineages"][genes["feature"].astype(int).between(40, 49)] == "all").sum() >= 39


def test_undecided_cells_do_not_dilute_a_change_of_fate():
    changes = [tables(markers(seed, odds=2))["fates"]["estimate"].max() for seed in range(2)]
    assert np.mean(changes) == pytest.approx(expit(2) - 0.5, abs=0.05)


def test_deeper_cells_count_for_more(monkeypatch):
    rng, adata = np.random.default_rng(0), experiment(n_genes=300)
    depth = rng.lognormal(0, 0.8, (adata.n_obs, 1))
    adata.X = np.log1p(rng.poisson(0.2 * depth, adata.shape) / depth)
    weighted = tables(adata)["genes"]["estimate"].std()
    monkeypatch.setattr("hopland._trends._differences._DEPTH_POWER", 0)
    assert weighted < 0.93 * tables(adata)["genes"]["estimate"].std()


def test_a_change_of_fate_is_no_change_of_pace():
    adata = experiment(n=6, odds=2.0)
    adata.obs["age"] *= np.where(adata.obsm["fates"]["A"] > 0.9, 1.4, 1)
    assert tables(adata)["pace"]["estimate"][0] == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("pace", [0.5, 1.3])
def test_a_late_change_of_pace_has_its_onset_and_lags(pace):
    found = tables(experiment(n=6, n_genes=5, pace=pace, start=2))
    assert found["pace"]["onset"][0] == pytest.approx(2, abs=0.4)
    np.testing.assert_allclose(found["lag"]["estimate"], (pace - 1) * np.maximum(DAYS - 2, 0), atol=0.15)


def test_each_condition_has_its_own_rows():
    found = tables(experiment(0, "three conditions", 8, pace=0.7, everywhere=1.0))
    pace = found["pace"].set_index("condition")
    np.testing.assert_allclose(pace["estimate"][["ko", "drug"]], [0.7, 1], atol=0.08)
    assert np.isnan(pace["onset"]["drug"])
    assert called(found["genes"].query("condition == 'ko'")) >= set(range(40, 50))
    assert len(called(found["genes"].query("condition == 'drug'"))) <= 1


def test_pairing_finds_what_the_donors_hide():
    adata = experiment(0, "paired", 5, everywhere=0.4)
    assert len(called(tables(adata)["genes"]) & set(range(40, 50))) >= 8
    adata.obs["sample"] += adata.obs["condition"]
    assert len(called(tables(adata)["genes"])) <= 2


def test_a_batch_covariate_removes_the_batch():
    adata = experiment(0, "batches", 6)
    raw, adjusted = (tables(adata, batch_key=key)["genes"]["estimate"].std() for key in (None, "batch"))
    assert adjusted < 0.6 * raw


@pytest.mark.parametrize("sample_key", [None, "condition", "sample"])
def test_without_replicates_there_are_estimates_and_no_pvalues(sample_key):
    adata = experiment(0, "animals", 1, 200, pace=0.7, odds=1.5, everywhere=1.0)
    with pytest.warns(UserWarning, match="no intervals or p-values"):
        found = tables(adata, sample_key=sample_key)
    for table in found.values():
        assert table["estimate"].notna().all()
        assert table[["lower", "upper", "pvalue", "fdr"]].isna().all(axis=None)
    assert found["pace"]["estimate"][0] == pytest.approx(0.7, abs=0.1)
    assert set(found["genes"]["feature"][:10].astype(int)) == set(range(40, 50))


def test_a_snapshot_has_a_lag_and_no_pace():
    adata = experiment(n=4, n_cells=200, pace=0.75, everywhere=1.0)
    found = tables(adata[adata.obs["time"] == 2].copy())
    assert np.isnan(found["pace"]["estimate"][0])
    assert found["lag"]["lower"][0] < -0.5 < found["lag"]["upper"][0] < 0
    assert called(found["genes"]) >= set(range(40, 50))


def test_cells_without_a_condition_or_pseudotime_are_left_out():
    adata = experiment(everywhere=1.0)
    adata.obs["depth"] = 1
    expected = tables(adata[20:].copy(), depth_key="depth")
    adata.obs.loc[adata.obs_names[:10], "condition"], adata.obs.loc[adata.obs_names[10:20], "age"] = "", np.inf
    adata.X[:20] *= 3
    for what, table in tables(adata, depth_key="depth").items():
        pd.testing.assert_frame_equal(table, expected[what], atol=1e-5)


def test_rare_and_constant_genes_are_not_tested():
    adata = experiment()
    adata.X[:, 98:] = 0
    adata.X[-2:, 99] = 3
    assert set(tables(adata)["genes"].query("pvalue.isna()")["feature"]) == {"98", "99"}


@pytest.mark.parametrize("kind", ["csr", "csc", "backed", "lazy", "shuffled"])
def test_storage_and_order_change_nothing(kind, tmp_path):
    adata = experiment(everywhere=1.0)
    expected = tables(adata.copy())
    adata.X = (sp.csc_matrix if kind == "csc" else sp.csr_matrix)(adata.X)
    adata.write_h5ad(file := tmp_path / "cells.h5ad")
    if kind == "lazy":
        pytest.importorskip("dask")
        adata = ad.experimental.read_lazy(file)
    adata = {"backed": ad.read_h5ad(file, backed="r"), "shuffled": adata[::-1, ::-1]}.get(kind, adata)
    for what, table in tables(adata.copy() if kind == "shuffled" else adata).items():
        pd.testing.assert_frame_equal(table, expected[what], atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
@pytest.mark.filterwarnings("ignore:Writing zarr")
def test_tables_survive_saving_and_show_symbols(mutant, tmp_path, suffix):
    adata = mutant.copy()
    adata.var["symbol"] = "Gene" + adata.var_names
    getattr(adata, f"write_{suffix}")(tmp_path / f"cells.{suffix}")
    saved = getattr(ad, f"read_{suffix}")(tmp_path / f"cells.{suffix}")
    for what in ("pace", "lag", "fates", "genes", "states"):
        pd.testing.assert_frame_equal(hl.get.comparison(saved, what), hl.get.comparison(mutant, what))
    symbols = hl.get.comparison(saved, gene_symbols="symbol")["feature"]
    assert symbols.tolist() == ("Gene" + hl.get.comparison(mutant)["feature"]).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"control": "WT"}, "Did you mean 'wt'"),
        ({"batch_key": "run"}, "'ko' cannot be told from the batch"),
        ({"batch_key": ["batch", "sample"]}, "cannot be told from the batch.*`sample_key`"),
        ({"sample_key": "gaps"}, "has no sample for"),
        ({"condition_key": "same"}, "only the control.*concat"),
        ({"condition_key": "age", "control": 0.0}, "limit is 50"),
        ({"time_key": "timed"}, "No cell of 'ko' has both"),
        ({"depth_key": "timed"}, "total count"),
        ({"layer": "counts"}, "raw counts"),
        ({"key_added": "notes"}, "did not write"),
    ],
)
def test_bad_input_changes_nothing(options, message):
    adata = experiment(n_cells=10)
    is_control = adata.obs["condition"] == "wt"
    adata.obs = adata.obs.assign(run=is_control, same="wt", timed=adata.obs["time"].where(is_control))
    adata.obs["gaps"], adata.obs["age"] = adata.obs["sample"].where(is_control), adata.obs["age"].round(2).clip(lower=0)
    adata.layers["counts"], adata.uns["notes"] = np.rint(np.expm1(adata.X)), "mine"
    with pytest.raises(ValueError, match=message):
        hl.tl.compare(
            adata, **{"condition_key": "condition", "sample_key": "sample", "control": "wt", **KNOWN, **options}
        )
    assert list(adata.uns) == ["notes"]


def test_missing_results_are_named():
    adata = experiment(n_cells=10)
    with pytest.raises(ValueError, match=r"Run `hl.tl.compare"):
        hl.get.comparison(adata)
    with pytest.warns(UserWarning, match="no pace.*`time_key`"):
        hl.tl.compare(adata, "condition", sample_key="sample", control="wt", pseudotime_key="age")
    with pytest.raises(ValueError, match=r"Run `hl.tl.fates"):
        hl.get.comparison(adata, "fates")


def test_conditions_with_no_fate_in_common_get_a_warning():
    adata = experiment(odds=9)
    adata = adata[(adata.obs["condition"] == "ko") | (adata.obsm["fates"]["A"] < 0.6)].copy()
    with pytest.warns(UserWarning, match="hardly a fate in common"):
        tables(adata)


@pytest.mark.parametrize("how", ["joint", "integrated over samples", "projected"])
def test_from_expression_alone(how):
    adata = experiment(2, n=4, n_cells=100, n_genes=200, pace=0.75, odds=1.2, everywhere=0.7)
    fitted = experiment(3, n=1, n_cells=150, n_genes=200) if how == "projected" else adata
    hl.tl.chn_fit(fitted, "time", batch_key="sample" if how == "integrated over samples" else None)
    hl.tl.pseudotime(fitted)
    hl.tl.fates(fitted)
    if how == "projected":
        hl.tl.project(adata, fitted)
    found = tables(adata, pseudotime_key=None, lineage_key=None, time_key="time" if how == "projected" else None)
    assert found["pace"]["estimate"][0] == pytest.approx(0.75, abs=0.1)
    assert found["fates"]["fdr"].min() < 0.05
    assert len(called(found["genes"]) ^ set(range(40, 50))) <= 3
    if how == "joint":
        hl.tl.pseudotime(adata)
        assert "hopland_comparison" not in adata.uns


def test_deloreans_prior_gets_a_warning():
    adata = experiment(n_cells=20)
    hl.tl.delorean(adata, "time")
    with pytest.warns(UserWarning, match="hides part of a delay"):
        tables(adata, pseudotime_key=None)


def test_the_plot_has_a_dot_for_each_sample_and_a_curve_for_each_condition(mutant):
    adata = mutant.copy()
    adata.obs["condition"] = pd.Categorical(adata.obs["condition"], ["ko", "wt"])
    adata.uns["condition_colors"] = ["#ff0000", "#0000ff"]
    pace, fates, *genes = hl.pl.compare(adata, show=False)
    control = adata.obs.query("condition == 'wt'").groupby(["sample", "time"])["age"].mean()
    np.testing.assert_allclose(np.sort(pace.collections[0].get_offsets()[:, 1]), np.sort(control), atol=1e-4)
    assert [len(dots.get_offsets()) for dots in fates.collections] == [8, 8]
    assert [label.get_text() for label in fates.get_xticklabels()] == ["A*", "B*"]
    assert len(genes) == 4

    ax = hl.pl.compare(adata, genes="55", show=False)
    assert ax.get_title() == "55 in A"
    assert [line.get_color() for line in ax.lines] == ["#0000ff", "#ff0000"]
    for lineage, least, most in (("A", 0.1, 1), ("B", -0.1, 0.1)):
        wt, ko = (line.get_ydata() for line in hl.pl.compare(adata, "genes", "55", lineages=lineage, show=False).lines)
        assert least < np.nanmean((wt - ko)[35:45]) < most


def test_the_plot_keeps_views_and_odd_names():
    odd, adata = r"$\frac/<α$", experiment(n_cells=20, everywhere=2.0)
    adata.obs["condition"] = adata.obs["condition"].replace("ko", odd)
    adata.obsm["fates"].columns, adata.var["symbol"] = [odd, "B"], odd + adata.var_names
    tables(adata)
    view = adata[::2, 20:]
    hl.pl.compare(view, gene_symbols="symbol", return_fig=True).canvas.draw()
    assert view.is_view
    with pytest.raises(ValueError, match="must be one of"):
        hl.pl.compare(adata, "speed")
