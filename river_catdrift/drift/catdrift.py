from __future__ import annotations

from ..base import Detector
from ..cluster.catstream import CatStreamView
from ..methods.catstream.engine import CatStreamEngine


class CatDrift(CatStreamView, Detector[CatStreamEngine]):
    """Detects and explains changes in a stream of categorical or mixed rows, with nothing to tune.

    It watches every column against its own past: new values, shares, missing and stuck values, a number's level,
    spread and ramp, a counter's rate, the order of values and, with times, the rate of rows and the daily routine.
    It also notices clusters that appear, vanish or shift, and attributes that go together differently. The
    arguments are those of `cluster.CatStream`, which raises the same alarms.

    Examples
    --------
    >>> from river_catdrift import drift
    >>> detector = drift.CatDrift()
    >>> for row in range(1000):
    ...     detector.update({"level": "info" if row < 600 else "error", "host": f"web{row % 20}"})
    ...     if detector.drift_detected:
    ...         print(detector.drifts[-1].findings[0])
    level=error appeared at row 600; it was not seen in the 600 rows before
    """
