import numpy as np
import pytest

import hopland as hl


@pytest.fixture
def adata():
    adata = hl.datasets.simulated(300, 50)
    adata.X = adata.X.toarray()
    return adata


def chosen(adata, **options):
    return set(adata.var_names[hl.pp.select_genes(adata, **options, copy=True).var["hopland_genes"]])


def test_genes_that_move_with_others_come_before_noise_of_more_variance(adata):
    noise = (adata.var["program"] == "noise").to_numpy()
    adata.X[:, noise] *= 5
    assert adata.to_df().var().idxmax().startswith("noise")
    assert chosen(adata, n_top_genes=30) < set(adata.var_names[~noise])


def test_with_times_a_gene_that_alone_marks_one_stage_counts(adata):
    adata.X[:, -1] += 8 * (adata.obs["time"] == 2)
    assert adata.var_names[-1] in chosen(adata, n_top_genes=10, time_key="time") - chosen(adata, n_top_genes=10)


def test_the_fit_makes_the_same_choice():
    adata = hl.datasets.simulated(300, 500)
    hl.tl.chn_fit(adata, "time")
    assert chosen(adata, time_key="time") == set(adata.uns["chn"]["recipe"]["genes"])


def test_included_genes_count_towards_the_number(adata):
    expected = chosen(adata, n_top_genes=3, time_key="time") | {"noise_1", "noise_2"}
    assert chosen(adata, n_top_genes=5, time_key="time", include=["noise_1", "noise_2", "noise_1"]) == expected
    assert chosen(adata, n_top_genes=1, include=["noise_1", "noise_2"]) == {"noise_1", "noise_2"}


def test_constant_genes_are_never_chosen(adata):
    adata.X[:, :2] = 0
    adata.X[4, 1] = 50.5
    assert chosen(adata, n_top_genes=1000) == set(adata.var_names[2:])


@pytest.mark.parametrize("time_key", [None, "time"])
def test_differences_between_batches_do_not_count(adata, time_key):
    adata.obs["batch"] = np.random.default_rng(0).random(adata.n_obs) < 0.1 + 0.16 * adata.obs["time"]
    adata.X[:, -3:] += 20 * adata.obs[["batch"]].to_numpy()
    assert adata.var_names[-1] in chosen(adata, n_top_genes=30, time_key=time_key)
    assert adata.var_names[-1] not in chosen(adata, n_top_genes=30, time_key=time_key, batch_key="batch")


@pytest.mark.parametrize(("tool", "step"), [(hl.tl.chn_fit, "chn"), (hl.tl.delorean, "delorean")])
def test_a_mask_comes_before_the_selection_and_scanpys_flags_do_not_count(adata, tool, step):
    def modelled(**options):
        return set(tool(adata, "time", **options, copy=True).uns[step]["recipe"]["genes"])

    adata.var["highly_variable"] = np.arange(adata.n_vars) < 15
    assert modelled() == set(adata.var_names)
    assert modelled(mask_var="highly_variable") == set(adata.var_names[:15])
    hl.pp.select_genes(adata, n_top_genes=10)
    assert modelled() == set(adata.var_names[adata.var["hopland_genes"]])
    stem = adata.var["program"] == "stem"
    assert modelled(mask_var=stem[::-1]) == set(adata.var_names[stem])


@pytest.mark.parametrize("number", [0, 2.5, None])
def test_the_number_must_be_whole(adata, number):
    with pytest.raises(ValueError, match="n_top_genes"):
        hl.pp.select_genes(adata, n_top_genes=number)
