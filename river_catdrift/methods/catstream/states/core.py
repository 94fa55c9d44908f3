"""The clusters' part of the lasting core, which docs/state.md describes, and the sample made from it."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....core.blocks import widened
from ....evolution import Cluster
from .. import parameters as p
from .roster import Roster
from .sample import Rows, Sample

_FIELDS = ("id", "share", "first_seen", "last_seen", "group", "dormant")


def core_of(older: Rows, latest: Rows, clusters: dict[int, Cluster], ids: list[int]) -> dict[str, Any]:
    """`ids` are by lane. The large arrays are the model's own, so that a pickle holds them once."""
    id_of = np.array([*ids, -1], np.int32)
    return {
        "clusters": [{name: getattr(cluster, name) for name in _FIELDS} for cluster in clusters.values()],
        "sample_tokens": older.tokens,
        "sample_clusters": id_of[older.lanes],
        "sample_weights": older.weights,
        "sample_rows": older.numbers,
        "latest_tokens": latest.tokens,
        "latest_repeats": np.ones(len(latest), np.uint16),
        "latest_clusters": id_of[latest.lanes],
    }


def known_clusters(core: dict[str, Any]) -> list[dict[str, Any]]:
    """The clusters that have rows to be fitted to."""
    held = {*core["sample_clusters"].tolist(), *core.get("latest_clusters", np.empty(0)).tolist()}
    return [cluster for cluster in core["clusters"] if cluster["id"] in held]


def sample_of(core: dict[str, Any], ids: list[int], width: int, n_rows: int) -> Sample:
    """Rows whose cluster isn't known get the last lane."""
    lanes = {id: lane for lane, id in enumerate(ids)}

    def lanes_of(clusters: Any) -> Any:
        return np.array([lanes.get(id, len(ids)) for id in clusters.tolist()], np.uint8)

    sample, repeats = Sample(), core["latest_repeats"]
    places = np.arange(len(repeats)).repeat(repeats)
    places = places if "latest_clusters" in core else places[-p.RECENT_ROWS :]
    latest = lanes_of(core.get("latest_clusters", np.full(len(repeats), -1)))
    sample.recent = Rows.consecutive(widened(core["latest_tokens"], width)[places], latest[places], n_rows)
    tokens, weights = widened(core["sample_tokens"], width), core["sample_weights"].astype(np.float32)
    older = Rows(tokens, lanes_of(core["sample_clusters"]), core.get("sample_rows"), weights)  # type: ignore[arg-type]
    if "sample_rows" not in core:
        # Rows in no order are shuffled, and numbered so that none seems to follow another. Each stands for its
        # repeats, of which a few are spelled out so that a cluster of one distinct row has enough.
        copies = weights.clip(1, p.SURE_ROWS).astype(np.intp)
        copies = np.where(np.bincount(older.lanes)[older.lanes] < p.SURE_ROWS, copies, 1)
        picks = np.random.default_rng(0).permutation(np.arange(len(tokens)).repeat(copies))
        numbers = np.arange(-len(picks), 0, dtype=np.int64) * p.STRETCH - p.STRETCH
        older = Rows(tokens[picks], older.lanes[picks], numbers, (weights / copies).astype(np.float32)[picks])
    sample.older = [older]
    return sample


def roster_of(core: dict[str, Any], clusters: list[dict[str, Any]], n_rows: int) -> Roster:
    def by_lane(field: str, dtype: type) -> Any:
        return np.array([*(cluster[field] for cluster in clusters), 0], dtype)

    roster = Roster()
    roster.next_id, roster.window_start = core["next_id"], n_rows
    roster.first_seen, roster.last_seen = by_lane("first_seen", np.int64), by_lane("last_seen", np.int64)
    roster.rates, roster.dormant = by_lane("share", float), by_lane("dormant", bool)
    roster.recent = roster.rates * p.WINDOW
    return roster
