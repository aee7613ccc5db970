"""The least-cost path between two places on the surface."""

import numpy as np
from scipy import ndimage

from .._feedback import import_extra
from ._surface import Surface

_GRID = 256
_N_POINTS = 100
_SHARPNESS = 8  # ground as high as the pass costs exp(this) times as much as the lower end of the path
_DIRECTIONS = np.column_stack([f(np.linspace(0, 2 * np.pi, 128, endpoint=False)) for f in (np.cos, np.sin)])


def refined(surface: Surface, cells: np.ndarray) -> Surface:
    """Refine a surface, and shrink its support from the margin that a picture needs to the cells themselves."""
    return surface.resampled(_GRID).supported_by(cells, np.clip(0.45 / np.sqrt(len(cells)), 0.015, 0.04))


def least_cost_path(surface: Surface, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Find evenly spaced points (n × 2) on the path that minimises ∫ exp(E / T) dl.

    That is the path of greatest flux for a random walk at temperature T. T is set well below the height of the
    lowest pass, so the path goes over that pass. Ground without cells counts as the highest ground.
    """
    skfmm = import_extra("skfmm", "fmm")
    known = np.minimum(surface.support / 0.9, 1)
    energy = known * surface.energy + (1 - known) * surface.energy[surface.covered].max()
    source, target = np.clip([source, target], *surface.points[[0, -1]])
    ends = surface.nodes(np.array([source, target]))
    level = _lowest_pass(energy, ends)
    temperature = max(level - energy[ends].min(), 0.01 * np.ptp(energy), np.finfo(float).tiny) / _SHARPNESS
    cost = np.exp(np.clip((energy - level) / temperature, -_SHARPNESS, _SHARPNESS))

    stride = 1.5 * float(surface.step.max())
    outside = np.linalg.norm(surface.points - source, axis=1).reshape(energy.shape) - stride
    arrival = np.asarray(skfmm.travel_time(outside, 1 / cost, dx=surface.step[::-1].tolist(), order=1))
    arrival[outside < 0] = 0

    # Walk back from the target, each time to the earliest point within a stride.
    trail = [target]
    for _ in range(energy.size):
        if np.linalg.norm(trail[-1] - source) < 2 * stride:
            break
        around = np.vstack([trail[-1] + stride * _DIRECTIONS, _nodes_near(surface, trail[-1])])
        trail.append(around[surface.interpolate(arrival, around, order=1).argmin()])
    smoothed = ndimage.gaussian_filter1d(np.array([source, *trail[::-1]]), 1.5, axis=0, mode="nearest")
    return _evenly_spaced(np.array([source, *smoothed, target]))


def arc_length(points: np.ndarray) -> np.ndarray:
    """Measure the distance along a line from its first point."""
    return np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]


def _lowest_pass(energy: np.ndarray, ends: tuple[np.ndarray, np.ndarray]) -> float:
    """Find the level to which water must rise to join two nodes."""
    low, high = energy[ends].max(), energy.max()
    for _ in range(20):
        middle = (low + high) / 2
        first, second = ndimage.label(energy <= middle)[0][ends]
        low, high = (low, middle) if first == second else (middle, high)
    return float(high)


def _nodes_near(surface: Surface, point: np.ndarray) -> np.ndarray:
    """List the 3 × 3 nodes around a point. One was reached before the point itself, so the walk cannot stall."""
    rows, columns = surface.nodes(point + (np.mgrid[:3, :3].reshape(2, -1).T - 1) * surface.step)
    return np.column_stack([surface.x[columns], surface.y[rows]])


def _evenly_spaced(points: np.ndarray) -> np.ndarray:
    distance = arc_length(points)
    marks = np.linspace(0, distance[-1], _N_POINTS)
    return np.column_stack([np.interp(marks, distance, axis) for axis in points.T])
