"""Anomaly detectors for streams of categorical and mixed rows."""

from .catanomaly import CatAnomaly

__all__ = ["CatAnomaly"]
