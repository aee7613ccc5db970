"""The names under which results are stored."""

CHOSEN_GENES = "hopland_genes"
GROWTH = "hopland_growth"
STATES = "hopland_states"
FLOW = "hopland_flow"
COORDINATES = "X_hopland"
TERMINAL = "hopland_terminal"
TERMINAL_FOUND = "hopland_terminal_found"
CHN = "chn"
ENERGY = "chn_energy"
WEIGHTS = "chn_weights"
STABILITY = "chn_stability"
REGULATION = "chn_regulation"
REGULATION_STABILITY = "chn_regulation_stability"
VELOCITY = "chn_velocity"
LANDSCAPE = "landscape"
PSEUDOTIME = "hopland_pseudotime"
FATES = "hopland_fates"
PERTURBATIONS = "hopland_perturbations"
DRIVERS = "hopland_drivers"
DELOREAN = "delorean"
DELOREAN_PSEUDOTIME = "delorean_pseudotime"
TRENDS = "trend"
COMPARISON = "hopland_comparison"
PROJECTION = "hopland_projection"
OUTLIER = "hopland_outlier"

CALLS = {
    CHOSEN_GENES: "hl.pp.select_genes(adata)",
    GROWTH: "hl.pp.growth_rates(adata, proliferation, apoptosis)",
    STATES: "hl.tl.flow(adata, time_key)",
    FLOW: "hl.tl.flow(adata, time_key)",
    TERMINAL: "hl.tl.flow(adata, time_key)",
    CHN: "hl.tl.chn_fit(adata, time_key)",
    STABILITY: "hl.tl.edge_stability(adata)",
    VELOCITY: "hl.tl.velocity(adata)",
    LANDSCAPE: "hl.tl.landscape(adata)",
    PSEUDOTIME: "hl.tl.pseudotime(adata)",
    FATES: "hl.tl.fates(adata)",
    PERTURBATIONS: "hl.tl.perturb(adata)",
    DRIVERS: "hl.tl.drivers(adata)",
    DELOREAN: "hl.tl.delorean(adata, time_key)",
    TRENDS: "hl.tl.gene_trends(adata, pseudotime_key)",
    COMPARISON: "hl.tl.compare(adata, condition_key, sample_key=..., control=...)",
    PROJECTION: "hl.tl.project(query, reference)",
}
"""The call that writes each record."""


def pseudotime_slot(key: str, part: str) -> str:
    """Name the "tree" or the "bridged" flags of a pseudotime."""
    return f"{'hopland' if key == PSEUDOTIME else key}_{part}"


def fate_column(key: str, part: str = "") -> str:
    """Name the likeliest fate in `obs`, or with a `part` another column of the fates."""
    return f"{'hopland' if key == FATES else key}_fate" + (part and f"_{part}")


def sd_key(key: str) -> str:
    """Name the SDs of fate probabilities or of profiles."""
    return f"{key}_sd"


def positions_key(key: str) -> str:
    """Name the entry of `obsm` with the cells' positions on a landscape, or in any embedding."""
    return f"X_{key}"


def height_column(key: str) -> str:
    """Name the cells' heights on a landscape."""
    return f"{key}_height"


def network_column(parameter: str) -> str:
    """Name a parameter of the network in `var`."""
    return f"{CHN}_{parameter}"


def delorean_column(key: str, part: str) -> str:
    """Name a result of a DeLorean fit, such as its "pseudotime" or the "lower" end of its intervals."""
    return f"{key}_{part}"


def delorean_key(pseudotime_key: str) -> str:
    """Give the `key_added` of the DeLorean fit that would write this pseudotime, or "" if none would."""
    key = pseudotime_key.removesuffix(delorean_column("", "pseudotime"))
    return "" if key == pseudotime_key else key
