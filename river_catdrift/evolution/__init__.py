"""The one vocabulary that every method reports in: clusters, events and lineage."""

from ..core.values import Interval
from .attributes import AttributeSummary
from .clusters import Cluster, Trait
from .drifts import Drift, DriftKind, Recovered, Severity, ShareChange, ValueChange
from .events import (
    Accepted,
    Born,
    ClusterEvent,
    Dormant,
    Event,
    Evolved,
    Forgotten,
    Labelled,
    LimitReached,
    Merged,
    Muted,
    Named,
    Outlier,
    Rejected,
    Returned,
    SetAside,
    Silent,
    Split,
    Undelivered,
)
from .explanations import Explanation, Reason
from .findings import Finding
from .lineage import Lineage, Period, Window
from .plots import Plot

__all__ = [
    "Accepted",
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
    "Forgotten",
    "Interval",
    "Labelled",
    "LimitReached",
    "Lineage",
    "Merged",
    "Muted",
    "Named",
    "Outlier",
    "Period",
    "Plot",
    "Reason",
    "Recovered",
    "Rejected",
    "Returned",
    "SetAside",
    "Severity",
    "ShareChange",
    "Silent",
    "Split",
    "Trait",
    "Undelivered",
    "ValueChange",
    "Window",
]
