"""The clusters' part of the lasting core, which docs/state.md describes, and a fit made from it."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....core.blocks import widened
from ....core.encoder import Encoder
from ....evolution import Cluster
from .fit import Fit, fit_as_labelled
from .fitter import Fitter, coded
from .roster import WINDOW, Roster


def core_of(fitter: Fitter, encoder: Encoder, clusters: dict[int, Cluster], ids: list[int]) -> dict[str, Any]:
    """`ids` are by lane. The large arrays are the model's own, so that a pickle holds them once."""
    memory, recent, width = fitter.memory, fitter.recent, len(encoder.slots)
    if len(recent.lanes) or recent.unsettled:
        recent.settle(width)
    memory.tokens, memory.codes = widened(memory.tokens, width), widened(memory.codes, width)
    fields = ("id", "share", "first_seen", "last_seen", "group", "dormant")
    return {
        "clusters": [{name: getattr(cluster, name) for name in fields} for cluster in clusters.values()],
        "set_aside": fitter.schema.set_aside,
        "sample_tokens": memory.tokens,
        "sample_clusters": np.array([*ids, -1], np.int32)[memory.lanes],
        "sample_weights": memory.settled,
        "sample_visits": memory.visits,
        "latest_tokens": recent.tokens,
        "latest_repeats": recent.repeats,
    }


def rebuild(
    core: dict[str, Any], fitter: Fitter, encoder: Encoder, blank: Fit, roster: Roster, period: int
) -> Fit | None:
    """Fill a new fitter and roster, and fit the core's clusters again, if it has any. This is `period`."""
    memory, recent = fitter.memory, fitter.recent
    latest = coded(core["latest_tokens"], encoder)
    recent.tokens, recent.codes = latest.tokens, latest.codes
    recent.lanes, recent.repeats = np.zeros(len(latest), np.uint8), core["latest_repeats"].astype(np.uint16)
    roster.next_id = core["next_id"]
    sampled = set(core["sample_clusters"].tolist())
    if not (clusters := [cluster for cluster in core["clusters"] if cluster["id"] in sampled]):
        return None

    sample, weights = coded(core["sample_tokens"], encoder), core["sample_weights"].astype(float)
    memory.tokens, memory.codes, memory.visits = sample.tokens, sample.codes, core["sample_visits"]
    memory.periods = list(range(period + 1 - memory.visits.shape[1], period + 1))
    memory.settled, memory.fresh = weights, np.zeros(len(weights))
    memory.traffic = np.column_stack([weights, memory.fresh]).astype(np.float32)
    fitter.schema.set_aside = dict(core["set_aside"])
    fitter.revise_schema(encoder, blank, None)
    if not (slots := encoder.model_slots()):
        clusters = clusters[:1]
    lanes = {cluster["id"]: lane for lane, cluster in enumerate(clusters)}
    memory.lanes = np.array([lanes.get(id, len(lanes)) for id in core["sample_clusters"].tolist()], np.intp)
    fit = fit_as_labelled(memory, encoder.codebook, slots, len(lanes))
    fit.ids = list(lanes)
    recent.lanes = fit.lanes_of(recent.codes).astype(np.uint8)

    def by_lane(field: str, dtype: type) -> Any:
        return np.array([*(cluster[field] for cluster in clusters), 0], dtype)

    roster.first_seen, roster.last_seen = by_lane("first_seen", np.int64), by_lane("last_seen", np.int64)
    roster.rates, roster.dormant = by_lane("share", float), by_lane("dormant", bool)
    roster.recent = roster.rates * WINDOW
    return fit
