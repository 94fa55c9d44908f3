"""Clustering and drift detection for categorical and mixed data streams."""

from __future__ import annotations

import importlib
from types import ModuleType

__version__ = "0.1.0"
__all__ = ["aio", "anomaly", "cluster", "compose", "datasets", "drift", "evaluate", "evolution", "metrics"]


def __getattr__(name: str) -> ModuleType:
    # Loaded on first use, so that `catdrift --help` waits for neither NumPy nor River.
    if name in (*__all__, "io", "outlets", "report"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
