"""Drift detectors that watch whole rows."""

from ..methods.mddl.distance import distance_threshold
from .catdrift import CatDrift
from .cdd import CDD
from .comparison import compare
from .silence import Silence

__all__ = ["CDD", "CatDrift", "Silence", "compare", "distance_threshold"]
