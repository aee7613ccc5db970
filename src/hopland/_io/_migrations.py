"""Bring records of earlier formats into the current one. What is in the file is not changed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._delorean import Axis, CapturePrior, Noise
from .._states import Embedding
from ._keys import CALLS, CHN, DELOREAN, FATES, LANDSCAPE, PSEUDOTIME, TERMINAL, TRENDS
from ._names import computed

FORMAT_VERSION = 3

# Format 1 does not name the tool. The first of these fields that a record has gives it away.
_TOOL_BY_FIELD = {
    "training": CHN,
    "roots": PSEUDOTIME,
    "names": FATES,
    "sigma_tau": DELOREAN,
    "profile_key": TRENDS,
    "model": LANDSCAPE,
}


def tool_of(step: str, record: Mapping[str, Any]) -> str | None:
    """Give the default key of the tool that wrote a record, if it can be told."""
    if "tool" in record or step in CALLS:
        return str(record.get("tool", step))
    return next((tool for field, tool in _TOOL_BY_FIELD.items() if field in record), None)


def dependencies(record: Mapping[str, Any]) -> set[str]:
    """List what a record was built on. Format 1 names the landscape for a pseudotime that never read it."""
    return set(computed(record.get("built_on", ()))) - ({LANDSCAPE} if "route" in record else set())


def migrated(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """Give a record of any format in the current one."""
    version = int(record["format_version"])
    if version == FORMAT_VERSION:
        return record
    tool = tool_of("", record)
    upgrades = {1: {PSEUDOTIME: _pseudotime, FATES: _fates, DELOREAN: _delorean}, 2: {TERMINAL: _terminal_states}}
    upgrade = upgrades[version].get(str(tool), dict)
    return migrated({**upgrade(record), "tool": tool, "format_version": version + 1})


def root_and_growth(uns: Mapping[str, Any]) -> tuple[np.ndarray | None, str | None]:
    """Give the root and the `growth_key` of a fit that stored no flow.

    The published fit has the root that it was given. Format 2 kept these with the terminal states and the network.
    """
    network = computed(uns.get(CHN, {}))
    with_roots = [record for record in (computed(uns.get(TERMINAL, {})), network) if record.get("root_given")]
    return with_roots[0]["roots"] if with_roots else network.get("root"), network.get("growth_key")


def _terminal_states(record: Mapping[str, Any]) -> dict[str, Any]:
    """Format 2 noted only that the user had chosen the states, not how."""
    return {**record, "source": TERMINAL} if record["chosen"] else dict(record)


def _pseudotime(record: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 had a space of its own, over the network's genes. It becomes the predictor's `space`."""
    if "route" not in record:
        return dict(record)
    predictor = dict(record["route"])
    old = predictor.pop("space")
    embedding = {**old["latent"], "ceiling": np.full_like(old["latent"]["floor"], np.inf)}
    clock = {**old["clock"], "weights": old["clock"]["bumps"]} if "clock" in old else None
    return {**record, "predictor": predictor, "space": {"embedding": embedding, "clock": clock, "clock_weight": 1.25}}


def _delorean(record: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 had one normal prior on the times as they are, and kept the overdispersion apart from the noise."""
    model = dict(record["model"])
    clock, overdispersion = model.pop("clock"), model.pop("overdispersion")
    stage_times = np.asarray(clock["stage_times"])
    model |= {
        "axis": vars(Axis.of(stage_times, even=False)),
        "capture": vars(CapturePrior.normal(stage_times, clock["sigma_tau"], clock.get("period"))),
        "noise": vars(Noise(model["noise"]["omega"], model["noise"]["loadings"]).scaled(overdispersion)),
        "profile_variance": model.pop("doubt") / overdispersion,
    }
    return {**record, "model": model}


def _fates(record: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 averaged the outcomes of simulations over landmarks, in a linear space of its own."""
    old = record["model"]
    probabilities = np.pad(old["chances"], [(0, 0), (0, 1)])
    predictor = {
        "points": old["landmarks"],
        "mass": np.ones(len(probabilities), np.float32),
        "probabilities": probabilities,
        "draws": probabilities[None],
        "noise": old["smoothing"],
        "width": 1.0,
    }
    return {
        **record,
        "predictor": predictor,
        "space": {"embedding": vars(Embedding.linear(old["axes"])), "clock_weight": 0},
    }
