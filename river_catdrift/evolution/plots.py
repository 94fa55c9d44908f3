"""A small picture of a change: one figure of one attribute, over the rows that led up to the alarm."""

from __future__ import annotations

import math
import struct
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from ..core.state import stored
from ..core.values import Interval
from .findings import What

_POINT = struct.Struct("<qd")


@stored("plot")
@dataclass(frozen=True, slots=True, kw_only=True)
class Plot:
    """Points that each stand for the rows from theirs up to the next one's. The last ends with the alarm.

    Attributes
    ----------
    attribute
        Its name, or None for the seconds between rows.
    measure
        What the values measure, as in `Finding.what`.
    usual
        The range before the onset: of single numbers if that is known, and else of the points.
    times
        The seconds since 1970 of the first row and of the last, if they had times.
    """

    attribute: Hashable
    measure: What
    usual: Interval | None = None
    times: tuple[float, float] | None = None
    points: bytes = field(default=b"", repr=False)  # packed, since a model keeps hundreds of plots

    @staticmethod
    def packed(rows: Sequence[int], values: Sequence[float]) -> bytes:
        return b"".join(map(_POINT.pack, rows, values))

    @property
    def rows(self) -> tuple[int, ...]:
        return tuple(row for row, _ in _POINT.iter_unpack(self.points))

    @property
    def values(self) -> tuple[float | None, ...]:
        """None where the rows had no value."""
        return tuple(value if math.isfinite(value) else None for _, value in _POINT.iter_unpack(self.points))
