from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any, get_args

from ..base import Clusterer, Model
from ..core.errors import check_number
from ..core.frames import labels_like
from ..core.times import seconds, seconds_of
from ..core.values import Row
from ..evolution import AttributeSummary, Explanation, tables
from ..methods.catstream.engine import CatStreamEngine
from ..methods.catstream.states import Kind


def check_types(types: object) -> None:
    if not isinstance(types, Mapping | None):
        raise ValueError(f"types must be a dict from attribute to one of {get_args(Kind)}, not {types!r}")
    for name, kind in (types or {}).items():
        if kind not in get_args(Kind):
            raise ValueError(f"types[{name!r}] must be one of {get_args(Kind)}, not {kind!r}")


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
        check_types(self.types)

    def _new_engine(self) -> CatStreamEngine:
        return CatStreamEngine(self.rows_per_false_alarm, self.types or {})

    @property
    def set_aside(self) -> dict[Hashable, str]:
        """The attributes that carry no state, such as time stamps, each with the reason."""
        return self._engine.states.set_aside

    @property
    def open_incidents(self) -> tuple[int, ...]:
        """The `incident` of each drift that is neither over, nor the new normal, nor routine."""
        engine = self._engine
        if engine.frozen:
            return tuple(each.drift.incident for each in engine.frozen.incidents if each.drift.incident)
        return tuple(
            each.number for each in engine.watch.incidents.open if each.number and not each.is_routine
        )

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
        """How odd a row is, from 0 to 1. Changes nothing.

        About one row in ten scores above 0.25, and above 0.5 it fits no cluster. A rare cluster's rows are odd too.
        """
        if t is not None:
            seconds(t)
        return self._engine.score_one(x)

    def score_many(self, X: Any, t: Any = None) -> Any:
        """`score_one` for every row of a batch, as a series of the frame's own library or else as an array.

        Examples
        --------
        >>> from river_catdrift import anomaly
        >>> detector = anomaly.CatAnomaly()
        >>> detector.learn_many({"door": ["shut"] * 500})
        >>> (detector.score_many({"door": ["shut", "ajar"]}) > 0.5).tolist()
        [False, True]
        """
        scores = self._engine.score_many(X)
        if t is not None:
            seconds_of(t, len(scores))
        return labels_like(X, scores, "score")

    def explain_one(self, x: Row, t: Any = None) -> Explanation:
        """The values that speak for and against a row's cluster, and those that make it odd. Changes nothing.

        Examples
        --------
        >>> from river_catdrift import cluster
        >>> idle = {"pump": "off", "valve": "shut", "alarm": "clear"}
        >>> busy = {"pump": "on", "valve": "open", "alarm": "clear"}
        >>> model = cluster.CatStream()
        >>> model.learn_many([idle, busy] * 200)
        >>> print(model.explain_one(busy | {"alarm": "leak"}))
        The row fits no cluster; the nearest is cluster 0 (pump=on). For it: pump=on and valve=open.
        Against it: alarm=leak. Oddest: alarm=leak, where similar rows have clear.
        """
        seconds(t)
        return self._engine.explain_one(x)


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

    def predict_proba_one(self, x: Row, t: Any = None) -> dict[int, float]:
        """The chance that a row is in each cluster, and under -1 that it is in none. Changes nothing.

        The likeliest is what `predict_one` gives. Attributes count as independent within a cluster, so on wide
        rows the chances are surer than they should be.

        Examples
        --------
        >>> from river_catdrift import cluster
        >>> idle, busy = {"pump": "off", "valve": "shut"}, {"pump": "on", "valve": "open"}
        >>> model = cluster.CatStream()
        >>> model.learn_many([idle, busy] * 200)
        >>> round(model.predict_proba_one(busy)[model.predict_one(busy)], 2)
        1.0
        """
        seconds(t)
        return self._engine.predict_proba_one(x)
