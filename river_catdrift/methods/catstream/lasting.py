"""How the default method is stored: a lasting core, which docs/state.md describes, and a cache of all the rest."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from ...core import state
from ...core.encoder import Encoder
from ...core.errors import StateError
from ..engine import MAX_DRIFTS
from . import watch
from .engine import CatStreamEngine
from .format1 import core_of_format_1, habits_of_format_1
from .states import States
from .watch.frozen import Frozen

# Raise it for a release in which any stored class of the method has other fields, or means them otherwise.
REVISION = 3

_HISTORY = ("events", "drifts", "n_drifts", "lineage")  # the engine's attributes that only the core holds


def _write(engine: CatStreamEngine) -> state.Part:
    core = {
        "rows_per_false_alarm": engine.rows_per_false_alarm,
        "types": engine.types,
        "n_rows": engine.n_rows,
        "slots": engine.encoder.slots,
        "spellings": _spellings(engine.encoder),
        "id_lists": engine.encoder.id_lists.folded,
        "states": state.Part("catstream.states", engine.states.core()),
        "watch": state.Part("catstream.watch", watch.core_of(engine.watch)),
        "reference": engine.frozen and engine.frozen.reference,
        "window": engine.open_window(),
        **{name: getattr(engine, name) for name in _HISTORY},
    }
    cache = {name: value for name, value in vars(engine).items() if name not in _HISTORY}
    return state.Part(
        "catstream.core", core | {"revision": REVISION, "cache": state.Part("catstream.cache", cache)}
    )


def _read(fields: dict[str, Any], unpack: Callable[[Any], Any]) -> CatStreamEngine:
    if fields["revision"] != REVISION or fields["cache"] is None:
        return _rebuild({name: unpack(value) for name, value in fields.items() if name != "cache"})
    engine = object.__new__(CatStreamEngine)
    vars(engine).update(unpack(fields["cache"]), **{name: unpack(fields[name]) for name in _HISTORY})
    return engine


def _rebuild(core: dict[str, Any]) -> CatStreamEngine:
    rate, types = core["rows_per_false_alarm"], core["types"]
    engine = CatStreamEngine(rate, types)
    encoder = engine.encoder
    encoder.slots, encoder.spellings = core["slots"], core["spellings"]
    encoder.id_lists.folded = core["id_lists"]
    encoder.keep_slots(np.arange(len(encoder.slots)))
    try:
        engine.states = States.from_core(core["states"], encoder, types, core["n_rows"])
        engine.watch = watch.rebuild(core["watch"], encoder, engine.states.fit, rate, types)
    except KeyError as error:
        raise StateError(f"the stored state is incomplete: its core lacks the field {error}") from error
    if reference := core.get("reference"):
        engine.frozen = Frozen(reference, engine.watch)
    engine.events, engine.n_drifts, engine.lineage = core["events"], core["n_drifts"], core["lineage"]
    engine.drifts = deque(core["drifts"], MAX_DRIFTS)
    if core["window"]:
        representatives = {id: cluster.representative for id, cluster in engine.clusters().items()}
        engine.lineage.carry(replace(core["window"], representatives=representatives))
    return engine


def add_habits(engine: CatStreamEngine, habits: list[dict[str, Any]]) -> None:
    """Give a newly migrated engine the daily routines that a state folder of format 1 kept beside it."""
    core = watch.core_of(engine.watch)
    core |= habits_of_format_1(habits, core["values"], engine.encoder)
    engine.watch = watch.rebuild(
        core, engine.encoder, engine.states.fit, engine.rows_per_false_alarm, engine.types
    )


def _spellings(encoder: Encoder) -> dict[Hashable, dict[int, Any]]:
    spellings = dict(encoder.spellings)
    for attribute in encoder.codebook.attributes:
        coded = dict(zip(attribute.tokens.tolist(), attribute.values))
        spellings[attribute.name] = spellings.get(attribute.name, {}) | coded
    return spellings


def _as_dict(fields: dict[str, Any], unpack: Callable[[Any], Any]) -> Any:
    return unpack(fields)


state.convert(
    CatStreamEngine,
    _write,
    {
        "catstream": lambda fields, unpack: _rebuild(core_of_format_1(fields, unpack)),
        "catstream.core": _read,
        **dict.fromkeys(("catstream.states", "catstream.watch", "catstream.cache"), _as_dict),
    },
)
