"""Score the directed edges, the knockouts and the drivers, and rewrite the tables of docs/regulation.md.

    python benchmarks/regulation.py DATA            # hopland and the plain baselines
    python benchmarks/regulation.py DATA GENIE3     # the random forests, which are slow

DATA is the folder of docs/accuracy.md. Scores are kept in regulation.json.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
import peers
from common import SEEDS, Table, by_lineage, dense, fate_names, fill, lineages, load, parse, publish, sampled, subsample
from fates import last_cells
from sklearn.metrics import average_precision_score, roc_auc_score

import hopland as hl

# name: (lineages, cells, spread of the growth rates)
CIRCUITS = {f"{k} lineages, {n:,} cells": (k, n, 0) for k, n in [(2, 2000), (4, 2000), (4, 8000), (8, 16_000)]}
MOST_FOREST_CELLS = 2000
MEASURED = ["kouno", "semrau2017", "klein2015", "grn_hsc"]
OURS = ["hopland", "no list"]


def fitted(adata, regulators=None, rng=0):
    adata = adata.copy()
    hl.tl.chn_fit(adata, "time" if "time" in adata.obs else None, regulators=regulators, rng=rng)
    hl.tl.pseudotime(adata)
    hl.tl.fates(adata, rng=rng)
    return adata


def shifts(adata, screen, lineage):
    """Give perturbations × lineages."""
    names = fate_names(adata.obsm["hopland_fates"], lineage)
    return by_lineage(screen["shift_" + names.index], names)


def edge_weights(adata):
    return hl.get.regulation(adata).pivot(index="source", columns="target", values="weight")


def precision(weights, edges, sources, genes):
    """Give the average precision of sources × genes, over all pairs of a source and another gene."""
    pairs = pd.MultiIndex.from_product([sources, genes])
    size = weights.reindex(index=sources, columns=genes).fillna(0).abs().to_numpy().ravel()
    other = pairs.get_level_values(0) != pairs.get_level_values(1)
    true = pairs.isin(pd.MultiIndex.from_frame(edges[["source", "target"]]))
    return average_precision_score(true[other], size[other])


def plain_weights(column, x, sources):
    if column == "Chance":
        return pd.DataFrame()
    return peers.forests(x, sources) if column == "GENIE3" else peers.correlations(x[sources], x)


@cache
def circuit_results(data, row, seed, column):
    """Give a method's shifts, edges and deciders. The list has the true regulators and 15% of the other genes."""
    _, adata, answers = sampled(data, seed, *CIRCUITS[row])
    if column == "Lineage drivers":
        drivers = peers.correlations(dense(adata), peers.transport_fates(adata.copy(), last_cells(answers)))
        ranked = drivers[answers.var["tf"]].max(axis=1)
        return {"shifts": -drivers, "ranked": ranked.sort_values(ascending=False).index}
    adata = fitted(adata, list(adata.var_names[answers.var["tf"]]) if column == "hopland" else None)
    hl.tl.drivers(adata)
    return {
        "shifts": shifts(adata, hl.tl.perturb(adata, n_resamples=2), lineages(answers)),
        "edges": edge_weights(adata),
        "ranked": hl.get.drivers(adata).index.unique(),
    }


def circuit_knockouts(data, row, seed, column):
    circuit, _, answers = sampled(data, seed, *CIRCUITS[row])
    truth = circuit.knockouts().loc[answers.var_names[answers.var["tf"]]]
    guess = circuit_results(data, row, seed, column)["shifts"]
    return truth.stack().corr(guess.reindex_like(truth).fillna(0).stack())


def circuit_edges(data, row, seed, column):
    circuit, adata, answers = sampled(data, seed, *CIRCUITS[row])
    listed = answers.var_names[answers.var["tf"]]
    if column in OURS:
        weights = circuit_results(data, row, seed, column)["edges"]
    else:
        weights = plain_weights(column, dense(adata), listed)
    return precision(weights, circuit.edges(), listed, adata.var_names)


def circuit_drivers(data, row, seed, column):
    circuit = sampled(data, seed, *CIRCUITS[row])[0]
    switches = circuit.genes[1 : circuit.n_nodes]
    return circuit_results(data, row, seed, column)["ranked"][: len(switches)].isin(switches).mean()


def over_seeds(score, data, row, column):
    if column == "GENIE3" and CIRCUITS[row][1] > MOST_FOREST_CELLS:
        return None
    return [score(data, row, seed, column) for seed in SEEDS]


def measured_edges(data, row, column):
    adata, answers = load(data / f"{row}.h5ad")
    edges = answers.uns["true_edges"] if "true_edges" in answers.uns else pd.read_csv(data / f"tables/{row}_edges.csv")
    edges, variance = pd.DataFrame(edges), dense(adata).var()
    sources = pd.Index(edges["source"].unique())
    adata = adata[:, variance[variance > 0].nlargest(300).index.union(sources)].copy()
    if column != "hopland":
        return precision(plain_weights(column, dense(adata), sources), edges, sources, adata.var_names)
    hl.tl.chn_fit(adata, "time", regulators=list(sources))
    return precision(edge_weights(adata), edges, sources, adata.var_names)


def roles(data):
    return pd.read_csv(data / "tables/paul2015_phenotypes.csv", index_col=0)["lineage"]


@cache
def screened(data, name, more_factors=()):
    """Give the fitted cells, their lineages and the screen. On Paul, it is of the factors whose roles are tabulated."""
    adata, answers = load(data / f"{name}.h5ad")
    adata = fitted(adata, list(roles(data).index.union(more_factors, sort=False)) if name == "paul2015" else None)
    return adata, lineages(answers), hl.tl.perturb(adata)


def paul_roles(data, row, column):
    (adata, lineage, screen), role = screened(data, "paul2015"), roles(data)
    x, fates = dense(adata[:, role.index]), adata.obsm["hopland_fates"]
    need = {
        "hopland": -shifts(adata, screen, lineage),
        "Differential expression": x.groupby(lineage).mean().T,
        "Lineage drivers": peers.correlations(x, by_lineage(fates, fate_names(fates, lineage))),
    }[column].reindex(role.index)
    erythroid, known = need["erythroid"] - need["GMP"], role != "none"
    if row == "Has a known role":
        return roc_auc_score(known, erythroid.abs())
    return roc_auc_score(role[known] == "erythroid", erythroid[known])


def known_genes(name, needed_for, data):
    """Tabulate what the screen says of genes whose knockouts are known, beside their rank as lineage drivers."""
    adata, lineage, screen = screened(data, name, tuple(needed_for))
    fates = adata.obsm["hopland_fates"]
    drivers = peers.correlations(dense(adata[:, screen.index]), fates).max(axis=1)
    hl.tl.drivers(adata)
    deciders = hl.get.drivers(adata).query("kind == 'decider'").index
    columns = [
        pd.Series(needed_for, name="Needed for"),
        screen["effect"].rank(ascending=False).map("{:.0f}".format).rename(f"Rank of {len(screen)}"),
        drivers.rank(ascending=False).map("{:.0f}".format).rename("Rank as a lineage driver"),
        shifts(adata, screen, lineage).map("{:+.3f}".format),
        screen["blocked"].map("{:.3f}".format).rename("Blocked"),
        pd.Series(np.where(screen.index.isin(deciders), "yes", "no"), screen.index, name="Decider"),
    ]
    return pd.concat(columns, axis=1).loc[list(needed_for)].rename_axis("Knockout")


def rankings(adata, regulators, rng):
    """Give the knockouts and the edges in rank order, each with its size and its stability."""
    adata = fitted(adata, regulators, rng)
    screen = hl.tl.perturb(adata, rng=rng, n_resamples=6 if rng == 0 else 2).rename(columns={"effect": "size"})
    if rng == 0:
        hl.tl.edge_stability(adata)
    edges = hl.get.regulation(adata).set_index(["source", "target"])
    return {"Top 20 knockouts": screen[:20], "Top 50 edges": edges.assign(size=edges["weight"].abs())[:50]}


def survival(data):
    _, cells, answers = sampled(data, SEEDS[0], 4, 8000, 0)
    problems = {name: (load(data / f"{name}.h5ad")[0], None) for name in ("guo2010_lineages", "pancreas2019")}
    problems["paul2015"] = load(data / "paul2015.h5ad")[0], list(roles(data).index)
    problems["Circuit of 4 lineages"] = cells, list(cells.var_names[answers.var["tf"]])
    rows = {}
    for name, (adata, regulators) in problems.items():
        reseeded = rankings(adata, regulators, 1)
        parts = [rankings(subsample(adata, seed), regulators, seed) for seed in SEEDS]
        for what, top in rankings(adata, regulators, 0).items():
            kept = np.array([top.index.isin(part[what].index) for part in parts]).ravel()
            foretold = [
                f"{roc_auc_score(kept, np.tile(top[by], len(parts))):.2f}" if 0 < kept.mean() < 1 else "–"
                for by in ("stability", "size")
            ]
            shares = top.index.isin(reseeded[what].index).mean(), kept.mean()
            rows[f"{what}, {name}"] = [*map("{:.0%}".format, shares), f"{top['stability'].mean():.2f}", *foretold]
    columns = ["Another seed", "80% of the cells", "Mean stability", "AUROC of stability", "AUROC of size"]
    return pd.DataFrame(rows, columns).T.sort_index()


PAUL = {"Gata1": "erythroid", "Klf1": "erythroid"} | dict.fromkeys(["Sfpi1", "Cebpa", "Cebpe", "Gfi1", "Irf8"], "GMP")
GUO = {"Gata6": "PE", "Nanog": "EPI", "Cdx2": "TE", "Fgf4": "PE"}
ON_CIRCUITS = {"rows": list(CIRCUITS), "corner": "Circuit", "style": "{:.2f}"}
EDGE_PEERS = ["Correlation", "GENIE3", "Chance"]
TABLES = [
    Table("Edges in circuits", partial(over_seeds, circuit_edges), columns=[*OURS, *EDGE_PEERS], **ON_CIRCUITS),
    Table(
        "Knockouts in circuits",
        partial(over_seeds, circuit_knockouts),
        columns=[*OURS, "Lineage drivers"],
        **ON_CIRCUITS,
    ),
    Table(
        "Drivers in circuits", partial(over_seeds, circuit_drivers), columns=[*OURS, "Lineage drivers"], **ON_CIRCUITS
    ),
    Table("Edges from experiments", measured_edges, MEASURED, ["hopland", *EDGE_PEERS]),
    Table(
        "Roles in Paul's progenitors",
        paul_roles,
        ["Has a known role", "Which lineage it serves"],
        ["hopland", "Differential expression", "Lineage drivers"],
        "Question",
        "{:.2f}",
        averaged=False,
    ),
]
OUR_TABLES = {
    "Known factors in Paul's progenitors": lambda data: known_genes("paul2015", PAUL, data),
    "Known genes in Guo's embryos": lambda data: known_genes("guo2010_lineages", GUO, data),
    "Stability": survival,
}


def main():
    columns = list(dict.fromkeys(column for table in TABLES for column in table.columns))
    titles = [*(table.title for table in TABLES), *OUR_TABLES]
    arguments = parse(__doc__, titles, columns, [column for column in columns if column != "GENIE3"])
    fill("regulation", TABLES, arguments)
    for title, make in OUR_TABLES.items():
        if title in arguments.titles and "hopland" in arguments.columns:
            publish("regulation", title, make(arguments.data))


if __name__ == "__main__":
    main()
