"""Clusters, drifts and attributes as flat frames, whose cells are numbers, flags, times and text."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias, get_args

import narwhals as nw

from ..core.tokens import LARGEST_EXACT_INT
from ..core.values import Interval
from .attributes import AttributeSummary
from .clusters import Cluster
from .drifts import Drift, ValueChange
from .findings import Finding

Library: TypeAlias = Literal["pandas", "polars", "pyarrow"]

_TYPES = {
    int: nw.Int64(),
    float: nw.Float64(),
    bool: nw.Boolean(),
    str: nw.String(),
    dt.datetime: nw.Datetime("us", "UTC"),
}


def frame_of(records: Iterable[Mapping[str, Any]], types: Mapping[str, type], library: Library) -> Any:
    """A frame with these columns, even if it has no rows. Whatever is in a text column becomes text."""
    if library not in get_args(Library):
        raise ValueError(f"library must be one of {get_args(Library)}, not {library!r}")
    records = list(records)

    def cell(value: Any, kind: type) -> Any:
        return kind(value) if kind in (str, float) and value is not None else value

    columns = {name: [cell(record.get(name), kind) for record in records] for name, kind in types.items()}
    schema = {name: _TYPES[kind] for name, kind in types.items()}
    return nw.from_dict(columns, schema, backend=library).to_native()


def _fields(item: object, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(item, name, None) for name in names}


def _joined(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def clusters_frame(clusters: Iterable[Cluster], library: Library) -> Any:
    """A typical value is in the column "typical.NAME": a number if all clusters have numbers there, or else text."""
    types: dict[str, type] = {"id": int, "name": str, "share": float, "dormant": bool, "group": int}
    types |= {"first_seen": int, "last_seen": int, "usual_rows": float, "usual_seconds": float}
    records, typical = [], dict[str, list[Any]]()
    for cluster in clusters:
        records.append(_fields(cluster, types) | {"usual_hours": _joined(cluster.usual_hours)})
        for name, value in cluster.representative.items():
            typical.setdefault(f"typical.{name}", []).append(value)
            records[-1][f"typical.{name}"] = value
    types["usual_hours"] = str
    for name in sorted(typical):
        types[name] = float if all(map(_is_number, typical[name])) else str
    return frame_of(records, types, library)


def _is_number(value: object) -> bool:
    return isinstance(value, float | Interval) or (type(value) is int and abs(value) <= LARGEST_EXACT_INT)


_FINDING = {"attribute": str, "what": str, "value": str, "before": float, "after": float}


def drifts_frame(drifts: Iterable[Drift], library: Library) -> Any:
    """A row for each drift, with its most telling finding."""
    types: dict[str, type] = {"row": int, "onset": int, "time": dt.datetime, "onset_time": dt.datetime}
    types |= {"kind": str, "severity": str, "routine": bool, "gradual": bool, "magnitude": float}
    records = [
        _fields(drift, [*types, "explanation"])
        | _fields(next(iter(drift.findings or drift.values), None), _FINDING)
        | {"attributes": _joined(dict.fromkeys(_named(drift.findings or drift.values)))}
        for drift in drifts
    ]
    return frame_of(records, types | _FINDING | {"attributes": str, "explanation": str}, library)


def _named(changes: Iterable[Finding | ValueChange]) -> list[Any]:
    return [change.attribute for change in changes if change.attribute is not None]


def findings_frame(drifts: Iterable[Drift], library: Library) -> Any:
    """A row for each finding. `row` is that of its drift."""
    spans = ("before_start", "before_stop", "after_start", "after_stop")
    records = [
        _fields(finding, _FINDING)
        | dict(zip(spans, finding.before_rows + finding.after_rows))
        | {"row": drift.row, "explanation": finding}
        for drift in drifts
        for finding in drift.findings
    ]
    return frame_of(
        records, {"row": int} | _FINDING | dict.fromkeys(spans, int) | {"explanation": str}, library
    )


def attributes_frame(attributes: Iterable[AttributeSummary], library: Library) -> Any:
    types: dict[str, type] = {
        "attribute": str,
        "kind": str,
        "declared": bool,
        "set_aside": str,
        "watched": str,
    }
    types |= {"missing": float, "mean": float, "low": float, "high": float}
    types |= {"top_value": str, "top_share": float, "usual": str}
    records = [
        _fields(summary, types)
        | _fields(summary.range, ("low", "high"))
        | dict(zip(("top_value", "top_share"), next(iter(summary.values.items()), ())))
        | {"attribute": summary.name, "watched": _joined(summary.watched)}
        for summary in attributes
    ]
    return frame_of(records, types, library)
