"""State folders of format 1, whose snapshots kept a key's daily routines and its rhythm beside the model."""

from __future__ import annotations

import io
import math
import pickle
import zlib
from collections.abc import Iterator
from typing import Any

from ...base import Model
from ...core import format1, state
from ...io.store import Store
from .arrivals import Arrivals
from .latest import LatestValues
from .monitor import Monitor
from .senders import Sender


def migrate_task(stored: dict[str, Any], models: list[Model[Any]]) -> dict[str, Any]:
    """The key's own fields. Its routines go to those of its `models` that watch them."""
    from ...methods.catstream.engine import CatStreamEngine
    from ...methods.catstream.lasting import add_habits

    state.require(stored, ["habits", "latest"], "snapshot")
    state.require(stored["habits"][1], ["habits"], "part 'habits'")
    habits = []
    for thing, (tag, habit) in stored["habits"][1]["habits"].items():
        state.require(habit, format1.FIELDS[tag].split(), f"part {tag!r}")
        if isinstance(thing, tuple):  # the others are clusters, whose hours follow from their values'
            known = {"hours": habit["by_hour"], "since": habit["since"], "n_visits": habit["n_visits"]}
            habits.append({"attribute": thing[0], "value": thing[1], **known})
    for engine in (model._engine for model in models):
        if habits and isinstance(engine, CatStreamEngine):
            add_habits(engine, habits)
    rest = {name: value for name, value in stored.items() if name not in ("habits", "rhythm")}
    fields: dict[str, Any] = state.load({"format": 1, "model": rest})
    rhythm = _rhythm(stored)
    n_rows = rhythm["n_pauses"] + (rhythm["last"] > -math.inf)
    return fields | {
        "latest": LatestValues(fields["latest"]),
        "arrivals": Arrivals(rhythm["first"], rhythm["last"], n_rows),
    }


def _rhythm(stored: dict[str, Any]) -> dict[str, Any]:
    state.require(stored, ["rhythm", "rows"], "snapshot")
    state.require(stored["rhythm"][1], format1.FIELDS["rhythm"].split(), "part 'rhythm'")
    return state.unpack(stored["rhythm"][1])  # type: ignore[no-any-return]


def migrate_monitor(store: Store) -> Monitor:
    """A monitor with every key's rhythm, and the silences that were open."""
    monitor = Monitor()
    senders = list(_senders(store, monitor))
    monitor = Monitor(senders, {"incidents": vars(monitor.incidents)})
    monitor.clocks.now = max((sender.rhythm.last for sender in senders), default=-math.inf)
    monitor.changed.update(monitor.senders)
    monitor.retold = {sender.name: sender.told for sender in senders if sender.told is not None}
    return monitor


def _senders(store: Store, monitor: Monitor) -> Iterator[Sender]:
    for key, heard, blob in store.snapshots():
        assert blob is not None
        stored = _WithoutModels(io.BytesIO(zlib.decompress(blob))).load().get("member", {})
        if "format" in stored or (old := _rhythm(stored))["last"] == -math.inf:
            continue
        sender = Sender(key, None, row=max(stored["rows"] - 1, 0), arrived=heard)
        sender.topic = key if isinstance(key, str) else None
        lapses = [(end - pause, pause) for pause, end in old["lapses"]]
        usual = max([*old["longest"].values(), *sorted(pause for _, pause in lapses)[:-1]], default=0.0)
        longest = old["longest"] | {max(old["longest"], default=0.0): usual}
        known = {"first": old["first"], "last": old["last"], "n_beats": old["n_pauses"], "lapses": lapses}
        known["n_punctual"] = old["n_pauses"]
        vars(sender.rhythm).update(known, longest=longest, usual=usual, span=old["last"] - old["first"])
        sender.move_to(old["last"])
        if old["silent"] and sender.due < math.inf:
            sender.fall_silent(monitor.incidents)
        yield sender


class _Anything(dict[Any, Any]):
    """Stands in for every object of a model, since rebuilding those would take minutes for a large fleet."""

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def _ignore(self, *_: Any) -> None:
        pass

    def __call__(self, *_: Any) -> _Anything:
        return _Anything()

    __setstate__ = __setitem__ = append = extend = add = _ignore
    __hash__ = object.__hash__  # type: ignore[assignment]


class _WithoutModels(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return _Anything
