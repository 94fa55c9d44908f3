"""The watch's part of the lasting core, and a new watch from it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ....core.blocks import Block
from ....core.encoder import Encoder
from ....core.tokens import Tokens, as_floats
from ..parameters import HABIT_DAYS
from ..states import Fit
from ..states.fitting import coded
from .columns import FOR_GOOD, Columns
from .intake import packed
from .layout import (
    CATEGORY,
    FIT,
    HOUR_HIGH,
    HOUR_LOW,
    HOUR_YOUNG_HIGH,
    HOUR_YOUNG_LOW,
    LONG_AGO,
    NO_HOUR,
    TIME,
    UNSEEN,
    VALUE,
    by_hour,
)
from .watch import Watch


def core_of(watch: Watch) -> dict[str, Any]:
    columns, board = watch.columns, watch.columns.board
    values, habits = {}, {}
    for c in columns.watched():
        span = board.all.span(c)
        signals = board.all.signals[span]
        is_known = (signals["role"] == VALUE) & (signals["first_row"] != UNSEEN)
        if columns.kind(c) == CATEGORY and is_known.any():
            values[columns.name(c)] = signals["key"][is_known]
            if 0 < (first := signals["first_hour"][is_known].min()) <= board.head["hour"] - 24 * HABIT_DAYS:
                ranges = by_hour(board.all.table)[:, [HOUR_LOW, HOUR_HIGH], span][..., is_known]
                habits[columns.name(c)] = {"since": int(first), "ranges": np.ascontiguousarray(ranges.T)}
    return {
        "n_rows": board.n_rows,
        "tokens": watch.latest(),
        "times": as_floats(board.tokens(TIME, board.oldest)),
        "calm_from": columns.tracks[FIT].calm_from,
        "values": values,
        "habits": habits,
        "n_incidents": watch.incidents.n_told,
    }


def rebuild(
    core: dict[str, Any],
    encoder: Encoder,
    fit: Fit,
    rows_per_false_alarm: float,
    types: Mapping[Hashable, str],
) -> Watch:
    """Let a new watch learn the rows since the last change without testing them, and tell it what else is known."""
    first = max(len(core["tokens"]) - core["n_rows"] + core["calm_from"], 0)
    tokens, times = core["tokens"][first:], core["times"][first:]
    watch = Watch(encoder, rows_per_false_alarm, types, core["n_rows"] - len(tokens))
    watch.incidents.n_told = core["n_incidents"]
    watch.adopt(fit)
    head = watch.columns.board.head
    first_tested, head["test_from"] = int(head["test_from"]), FOR_GOOD
    codes = coded(tokens, encoder, list(range(len(encoder.slots))))
    rows, done = packed(Block(tokens, codes), *fit.verdicts(fit.costs_of(codes)), times), 0
    while done < len(tokens):
        done = watch.learn_block(rows, done, len(tokens))
        if watch.needs_attention:
            watch.look_after()
    head["test_from"] = first_tested
    for name, values in core["values"].items():
        if (c := watch.columns.find(name)) is not None and watch.columns.kind(c) == CATEGORY:
            _add_known(watch.columns, c, values, core["habits"].get(name))
    watch.adopt(fit)
    return watch


def _add_known(columns: Columns, c: int, values: Tokens, habit: dict[str, Any] | None) -> None:
    part = columns.part(c)
    for at, value in enumerate(values.tolist()):
        if value not in part.signals["key"][part.signals["role"] == VALUE]:
            part = part.with_signal(VALUE, value)
        s = int(((part.signals["role"] == VALUE) & (part.signals["key"] == value)).argmax())
        signal = part.signals[s]
        signal["first_row"] = LONG_AGO
        if habit and habit["since"] != NO_HOUR:
            low, high = habit["ranges"][at]
            by_hour(part.table)[:, [HOUR_LOW, HOUR_YOUNG_LOW], s] = low[:, None]
            by_hour(part.table)[:, [HOUR_HIGH, HOUR_YOUNG_HIGH], s] = high[:, None]
            signal["first_hour"], signal["n_hours"] = habit["since"], 24 * HABIT_DAYS
            signal["active_hours"] = HABIT_DAYS * np.count_nonzero(high > 0)
    columns.board.put(part)
