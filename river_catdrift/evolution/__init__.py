"""The one vocabulary that every method reports in: clusters, events and lineage."""

from ..core.values import Interval
from .attributes import AttributeSummary
from .clusters import Cluster, Trait
from .drifts import Drift, DriftKind, Recovered, Severity, ShareChange, ValueChange
from .events import (
    Born,
    ClusterEvent,
    Dormant,
    Event,
    Evolved,
    Labelled,
    Merged,
    Outlier,
    Rejected,
    Returned,
    SetAside,
    Silent,
    Split,
)
from .explanations import Explanation, Reason
from .findings import Finding
from .lineage import Lineage, Period, Window
from .plots import Plot

__all__ = [
    "AttributeSummary",
    "Born",
    "Cluster",
    "ClusterEvent",
    "Dormant",
    "Drift",
    "DriftKind",
    "Event",
    "Evolved",
    "Explanation",
    "Finding",
    "Interval",
    "Labelled",
    "Lineage",
    "Merged",
    "Outlier",
    "Period",
    "Reason",
    "Plot",
    "Recovered",
    "Rejected",
    "Returned",
    "SetAside",
    "Severity",
    "ShareChange",
    "Silent",
    "Split",
    "Trait",
    "ValueChange",
    "Window",
]
