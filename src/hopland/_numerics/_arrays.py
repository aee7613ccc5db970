"""Array types, and the choice of array library for the matrix-heavy cores."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any, Literal

import numpy as np
from array_api_compat import is_cupy_array

type Array = Any
"""An array of any library that follows the array API standard."""

type Device = Literal["cpu", "gpu"] | ModuleType | None
type Seed = int | np.random.Generator | None

NEGLIGIBLE = -60.0  # a log weight; below it float32 turns subnormal, and slow


def namespace(device: Device) -> ModuleType:
    """NumPy for "cpu", CuPy for "gpu", or the array API library that was given."""
    if isinstance(device, ModuleType):
        return device
    if device in (None, "cpu"):
        return np
    if device != "gpu":
        raise ValueError(f'`device` must be "cpu" or "gpu", not {device!r}.')
    try:
        cupy = import_module("cupy")
    except ImportError as error:
        raise ImportError(
            'device="gpu" needs CuPy for your CUDA version, for example: pip install cupy-cuda12x'
        ) from error
    # CuPy imports without a driver, so ask before `current_gpu` can take it for usable.
    try:
        cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise RuntimeError(f'device="gpu" was asked for, but CuPy finds no GPU to use: {error}') from error
    return import_module("array_api_compat.cupy")


def current_gpu() -> Any:
    """Give this thread's CuPy device, if a GPU has been asked for. New threads would start on the first device."""
    return sys.modules["cupy"].cuda.Device() if "array_api_compat.cupy" in sys.modules else None


def to_numpy(array: Array) -> np.ndarray:
    """Bring an array back to main memory."""
    return array.get() if is_cupy_array(array) else np.asarray(array)
