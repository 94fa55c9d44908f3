from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any, get_args

from ..base import Clusterer, Model
from ..core.errors import check_number
from ..core.times import seconds
from ..core.values import Row
from ..evolution import AttributeSummary, tables
from ..methods.catstream.engine import CatStreamEngine
from ..methods.catstream.states import Kind


class CatStreamView(Model[CatStreamEngine]):
    """What `cluster.CatStream` and `drift.CatDrift` share."""

    _mutable = frozenset({"rows_per_false_alarm"})

    def __init__(
        self, rows_per_false_alarm: float = 200_000, types: Mapping[Hashable, Kind] | None = None
    ) -> None:
        self.rows_per_false_alarm = rows_per_false_alarm
        self.types = types
        self._start()

    def _check_arguments(self) -> None:
        check_number("rows_per_false_alarm", self.rows_per_false_alarm, 100, 10**15)
        if not isinstance(self.types, Mapping | None):
            raise ValueError(
                f"types must be a dict from attribute to one of {get_args(Kind)}, not {self.types!r}"
            )
        for name, kind in (self.types or {}).items():
            if kind not in get_args(Kind):
                raise ValueError(f"types[{name!r}] must be one of {get_args(Kind)}, not {kind!r}")

    def _new_engine(self) -> CatStreamEngine:
        return CatStreamEngine(self.rows_per_false_alarm, self.types or {})

    @property
    def set_aside(self) -> dict[Hashable, str]:
        """The attributes that carry no state, such as time stamps, each with the reason."""
        return self._engine.states.set_aside

    @property
    def attributes(self) -> dict[Hashable, AttributeSummary]:
        """How each attribute is read and watched, and what is usual for it.

        Examples
        --------
        >>> from river_catdrift import cluster
        >>> model = cluster.CatStream()
        >>> model.learn_many([{"door": "shut" if n % 4 else "open", "kwh": n / 2} for n in range(400)])
        >>> for attribute in model.attributes.values():
        ...     print(attribute)
        door (category): shut (75%) and open (25%)
        kwh (counter): counts by 0.5 a row
        """
        return self._engine.attributes()

    def _tables(self) -> dict[str, Callable[[tables.Library], Any]]:
        return super()._tables() | {
            "findings": lambda library: tables.findings_frame(self.drifts, library),
            "attributes": lambda library: tables.attributes_frame(self.attributes.values(), library),
        }

    def score_one(self, x: Row, t: Any = None) -> float:
        """How unusual a row is, from 0 to 1. Above 0.5 it fits no cluster. Changes nothing."""
        seconds(t)
        return self._engine.score_one(x)


class CatStream(CatStreamView, Clusterer[CatStreamEngine]):
    """Finds the states of a stream of categorical or mixed rows, and says when and how they change.

    It needs no number of clusters, no schema and no seed. Rows may hold categories, numbers of any scale, lists
    of labels, nested dicts and missing values. Time stamps, ids, counters and calendars are set aside.
    Labels start after 32 rows. A cluster keeps its id for life, also when it leaves and returns.

    Parameters
    ----------
    rows_per_false_alarm
        On a stream that doesn't change, expect at most about one alarm in this many rows. A lower number finds
        changes a little sooner.
    types
        Overrides what an attribute is taken for: "category", "number" or "ignore". Declaring one also stops it
        from being set aside.

    Examples
    --------
    >>> from river_catdrift import cluster
    >>> idle = {"pump": "off", "valve": "shut", "alarm": "none"}
    >>> busy = {"pump": "on", "valve": "open", "alarm": "none"}
    >>> leak = {"pump": "stalled", "valve": "stuck", "alarm": "leak"}
    >>> model = cluster.CatStream()
    >>> for x in [idle, busy] * 200 + [leak] * 50:
    ...     model.learn_one(x)
    >>> len(model.clusters)
    3
    >>> model.drifts[-1].kind, model.drifts[-1].onset
    ('new_cluster', 400)
    >>> model.clusters[model.predict_one(leak)].representative
    {'alarm': 'leak', 'pump': 'stalled', 'valve': 'stuck'}
    """
