from __future__ import annotations

from typing import Any, Self

from ..base import Detector
from ..cluster.catstream import CatStreamView
from ..evolution import Finding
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

    def freeze(self) -> Self:
        """Make what is usual now the reference, and hold all later rows against that.

        A change then never becomes the new normal: it gives one drift, `drifting` holds while it lasts, and a
        `Recovered` follows when the rows are like the reference again. The reference is what `attributes` shows.

        Examples
        --------
        >>> from river_catdrift import drift
        >>> training = [{"plan": "free" if n % 4 else "paid"} for n in range(2000)]
        >>> detector = drift.CatDrift()
        >>> detector.update_many(training)
        >>> detector.freeze().update_many([{"plan": "trial"}, *training[:3]] * 1000)
        >>> detector.drifting, detector.n_drifts
        (True, 1)
        >>> print(detector.differences[0])
        plan=trial has been in 25% of rows since row 2000, against 0% in the reference
        >>> detector.update_many(training)
        >>> detector.drifting
        False
        """
        self._engine.freeze()
        return self

    def unfreeze(self) -> Self:
        """Let what is usual follow the stream again. That has been learned all along, differences included."""
        self._engine.unfreeze()
        return self

    @property
    def frozen(self) -> bool:
        """Whether there is a reference."""
        return self._engine.frozen is not None

    @property
    def drifting(self) -> bool:
        """Whether rows differ from the reference. Without one, whether a drift is neither over nor the new normal."""
        return self._engine.is_drifting()

    @property
    def differences(self) -> tuple[Finding, ...]:
        """How each column that differs from the reference has done so since that began. Empty without a reference."""
        return self._engine.frozen.findings() if self._engine.frozen else ()

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        if self.frozen and new_attrs:
            raise ValueError(
                "a frozen detector's limits are fixed, so mutate it before freeze(), or unfreeze() it"
            )
        super().mutate(new_attrs)
