"""What the user sees besides results: progress bars, logs, warnings and the install line of a missing extra."""

import logging
import sys
import warnings
from collections.abc import Iterable
from importlib import import_module
from inspect import currentframe
from itertools import takewhile
from pathlib import Path
from traceback import walk_stack
from types import ModuleType

from tqdm import tqdm


def progress[T](steps: Iterable[T] | None, description: str, total: int | None = None) -> Iterable[T]:
    """Iterate with a progress bar that appears only once the loop has taken two seconds.

    Without `steps`, this gives the bar, for the caller to advance.
    """
    return tqdm(steps, description, total, leave=False, delay=2)


def log(message: str) -> None:
    """Say what a tool chose: to the logger "hopland", and where Scanpy logs if its verbosity is "info" or more."""
    logging.getLogger("hopland").info(message)
    scanpy = sys.modules.get("scanpy")  # its settings cannot have been changed unless it was imported
    if scanpy is not None and scanpy.settings.verbosity >= 2:
        print(f"hopland: {message}", file=scanpy.settings.logfile)


def warn(message: str) -> None:
    """Issue a `UserWarning` that points at the user's own line."""
    package = Path(__file__).parent
    inside = (Path(frame.f_code.co_filename).is_relative_to(package) for frame, _ in walk_stack(currentframe()))
    warnings.warn(message, UserWarning, stacklevel=1 + len(list(takewhile(bool, inside))))


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f'This needs {module}, which comes with an extra. In your copy of hopland, run: pip install ".[{extra}]"'
        ) from error
