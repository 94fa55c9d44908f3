"""The lasting core of a model that was stored in format 1, which held the whole engine of the time."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.blocks import Block, stacked, widened
from ...core.counts import Floats, Labels
from ...core.encoder import Encoder
from ...core.tokens import MISSING, Tokens, as_floats, of_numbers, token
from ...evolution import Lineage, Window

# As that engine had them.
_SCALE, _SHARE_ROWS, _MAX_RUNS, _MAX_ROWS = 128, 400, 1024, 8192
_IDS = "its values hardly ever recur"
_EVEN = 0.01  # how much the pace of rows may vary, for their times to be interpolated


def core_of_format_1(engine: dict[str, Any], unpack: Callable[[Any], Any]) -> dict[str, Any]:
    """`engine` holds the stored fields. Its parts are (tag, fields) pairs, and are read here as plain data."""

    def read(fields: dict[str, Any], names: str) -> dict[str, Any]:
        return {name: unpack(fields[name]) for name in names.split()}

    core = read(engine, "rows_per_false_alarm events drifts n_drifts lineage")
    encoder, fitter = engine["encoder"][1], engine["fitter"][1]
    schema, memory, recent, roster = (
        unpack(part[1]) for part in (fitter["schema"], fitter["memory"], fitter["recent"], engine["roster"])
    )
    fit, slots, spellings = read(engine["fit"][1], "ids costs"), *read(encoder, "slots spellings").values()
    values_known = {}
    for _, attribute in encoder["codebook"][1]["attributes"]:
        name, tokens, values = read(attribute, "name tokens values").values()
        spellings[name] = spellings.get(name, {}) | dict(zip(tokens.tolist(), values))
        values_known[name] = tokens

    width, n_rows = len(slots), engine["n_done"] + len(engine["waiting"])
    waiting = Block.from_rows(engine["waiting"], width)
    newest = [*(part[0] for part in recent["unsettled"]), waiting.tokens]
    latest = stacked([recent["tokens"], *newest], width)[-_MAX_RUNS:]
    repeats = np.append(recent["repeats"], np.ones(sum(map(len, newest)), np.uint16))[-_MAX_RUNS:]
    waiting_lanes = np.rint(fit["costs"] * _SCALE)[:, waiting.codes].sum(axis=2).argmin(axis=0)
    in_block = [lanes for _, lanes in unpack(engine["block"])]
    lanes = np.concatenate([*roster["window_lanes"], *in_block, waiting_lanes], dtype=np.intp)
    run_lanes = np.concatenate([recent["lanes"], *(part[2] for part in recent["unsettled"]), waiting_lanes])
    reasons, id_of = [schema["set_aside"].get(name) for name in slots], np.array([*fit["ids"], -1], np.int32)
    rows = _each_row(latest, repeats, reasons)
    # A row of the sample stands for many, which didn't share its id.
    sample = np.where([reason == _IDS for reason in reasons], MISSING, widened(memory["tokens"], width))
    return core | {
        "types": schema["declared"],
        "n_rows": n_rows,
        "slots": slots,
        "spellings": spellings,
        "id_lists": [],
        "window": _open_window(roster, fit["ids"], lanes),
        "states": {
            "clusters": _clusters(roster, fit["ids"], lanes),
            "next_id": roster["next_id"],
            "set_aside": schema["set_aside"],
            "sample_tokens": sample,
            "sample_clusters": id_of[memory["lanes"]],
            "sample_weights": memory["settled"],
            "latest_tokens": rows,
            "latest_repeats": np.ones(len(rows), np.uint16),
            "latest_clusters": id_of[run_lanes[-_MAX_RUNS:]].repeat(repeats)[-_MAX_ROWS:],
        },
        "watch": {
            "n_rows": n_rows,
            "tokens": rows,
            "times": _times(core["lineage"], n_rows - len(rows), n_rows),
            "values": values_known,
            "habits": {},
            "calm_from": max((drift.row for drift in core["drifts"] if not drift.hours), default=0),
            "n_incidents": 0,
        },
    }


def habits_of_format_1(
    habits: list[dict[str, Any]], known: dict[Hashable, Tokens], encoder: Encoder
) -> dict[str, Any]:
    """The core's `values` and `habits`, from a state folder's record of the hours in which each value came."""
    values, found = dict(known), {}
    for name in {habit["attribute"] for habit in habits}:
        own = {
            token(h["value"], literal=encoder.is_literal(name)): h for h in habits if h["attribute"] == name
        }
        values[name] = np.union1d(known.get(name, list(own)), list(own))
        ranges = np.zeros((len(values[name]), 2, 24), np.float32)
        ranges[:, 1] = [
            np.array(own[one]["hours"]) > 0 if one in own else np.ones(24) for one in values[name].tolist()
        ]
        found[name] = {"since": min(habit["since"] for habit in own.values()), "ranges": ranges}
    return {"values": values, "habits": found}


def _clusters(roster: dict[str, Any], ids: list[int], lanes: Labels) -> list[dict[str, Any]]:
    """`lanes` are those of the open window's rows."""
    recent = roster["recent"] * math.exp(-len(lanes) / _SHARE_ROWS) + np.bincount(lanes, None, len(ids) + 1)
    shares, last_seen = recent * ~roster["dormant"] / max(recent.sum(), 1e-9), roster["last_seen"]
    np.maximum.at(last_seen, lanes, roster["window_start"] + np.arange(len(lanes)))
    return [
        {
            "id": id,
            "share": float(shares[lane]),
            "first_seen": int(roster["first_seen"][lane]),
            "last_seen": int(last_seen[lane]),
            "group": id,
            "dormant": bool(roster["dormant"][lane]),
        }
        for id, lane in sorted(zip(ids, range(len(ids))))
    ]


def _open_window(roster: dict[str, Any], ids: list[int], lanes: Labels) -> Window | None:
    if not (ids and len(lanes)):
        return None
    *sizes, outliers = np.bincount(lanes, minlength=len(ids) + 1).tolist()
    return Window(
        start=roster["window_start"],
        end=roster["window_start"] + len(lanes),
        sizes={id: size for id, size in sorted(zip(ids, sizes)) if size},
        outliers=outliers,
        drift=roster["window_drift"],
        links=tuple(roster["window_links"]),
    )


def _each_row(runs: Tokens, repeats: NDArray[Any], reasons: list[str | None]) -> Tokens:
    """The latest rows in full. `reasons` has, for each slot, why it was set aside, if it was.

    Rows that differed only in such attributes were stored as one run, with the values of the first. Repeating
    those would make a counter seem to stall and an id to recur, so the values in between are filled in.
    """
    starts = np.cumsum(repeats, dtype=np.intp) - repeats
    rows = np.arange(repeats.sum(dtype=np.intp))[-_MAX_ROWS:]
    places = starts.searchsorted(rows, "right") - 1
    tokens: Tokens = runs[places]
    for slot, reason in enumerate(reasons):
        numbers = as_floats(np.ascontiguousarray(runs[:, slot]))
        known = np.isfinite(numbers)
        is_lost = (rows != starts[places]) & (tokens[:, slot] != MISSING)
        if reason == _IDS:
            tokens[is_lost, slot] = MISSING + 2 + rows[is_lost]
        elif reason and known.sum() > 1:
            x, y = starts[known], numbers[known]
            with np.errstate(all="ignore"):
                pace = (y[-1] - y[-2]) / (x[-1] - x[-2])
                filled = np.interp(rows, x, y) + pace * np.maximum(rows - x[-1], 0)
            is_lost &= known[places]
            tokens[is_lost, slot] = of_numbers(
                (np.rint(filled) if (y == np.rint(y)).all() else filled)[is_lost]
            )
    return tokens


def _times(lineage: Lineage, start: int, stop: int) -> Floats:
    """The times of these rows, if the lineage has them all or they came evenly, or else NaN."""
    rows, stamps = np.arange(start, stop), lineage.stamps
    stamps = stamps[max(int(stamps[:, 0].searchsorted(start, "right")) - 1, 0) :]
    if len(stamps) > 2 and stamps[-1, 0] == stop - 1:
        n_rows, seconds = np.diff(stamps, axis=0).T
        paces = seconds / n_rows
        if n_rows.max() == 1 or np.ptp(paces) <= _EVEN * paces.min():
            return np.interp(rows, stamps[:, 0], stamps[:, 1], left=np.nan)
    return np.full(len(rows), np.nan)
