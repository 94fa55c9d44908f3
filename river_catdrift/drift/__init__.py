"""Drift detectors that watch whole rows."""

from ..methods.mddl.distance import distance_threshold
from .catdrift import CatDrift
from .cdd import CDD
from .silence import Silence

__all__ = ["CDD", "CatDrift", "Silence", "distance_threshold"]
