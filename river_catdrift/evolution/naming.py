"""Clusters and events under the names that their owner gave."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from .clusters import Cluster
from .drifts import Drift
from .events import ClusterEvent
from .zones import AnyEvent


def named_clusters(clusters: Mapping[int, Cluster], names: Mapping[int, str]) -> dict[int, Cluster]:
    return {
        id: dataclasses.replace(c, given_name=names[id]) if id in names else c for id, c in clusters.items()
    }


def renamed(event: AnyEvent, names: Mapping[int, str]) -> AnyEvent:
    if isinstance(event, ClusterEvent) and event.cluster in names:
        return dataclasses.replace(event, name=names[event.cluster])
    if isinstance(event, Drift) and names:
        shares = [dataclasses.replace(move, name=names.get(move.cluster, move.name)) for move in event.shares]
        return dataclasses.replace(event, shares=tuple(shares))
    return event
