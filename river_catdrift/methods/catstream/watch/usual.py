"""Changing what signals take as usual: leaving an incident out, moving to a new level, and forgetting."""

from __future__ import annotations

import numpy as np

from ....core.compiled import compiled
from ....core.counts import Floats, Labels
from ..parameters import CLEAN_BREAK
from .chance import row_variance
from .layout import (
    AGE,
    COUNT,
    COUNTER,
    HIGH,
    HOUR_HIGH,
    HOUR_LATEST,
    HOUR_LOW,
    HOUR_YOUNG_HIGH,
    HOUR_YOUNG_LOW,
    HOURS,
    LEVEL,
    LONG_AGO,
    LOW,
    MEAN_NOW,
    MEASURE,
    N_LENGTHS,
    NO_HOUR,
    OPEN,
    PER_LENGTH,
    RING,
    ROWS,
    SCALE,
    SQUARES,
    STEP,
    TICK,
    TOTAL,
    WINDOWS,
    YOUNG_HIGH,
    YOUNG_LOW,
    Records,
    Table,
    blank,
    by_hour,
    by_length,
)
from .signals import Signals

_MOMENTS = ("count", "total", "squares", "cubes")
_NO_HOURS = blank(1, 0)[1][HOURS:]
_YOUNG = YOUNG_LOW - LOW  # from a record to that of the young generation
_FEWEST_STEPS = 8


def forget_since(some: Signals, onsets: Labels, n_rows: int, sums: Floats) -> None:
    """Take each signal's rows from its onset on, which have these `sums`, out of what is usual."""
    (totals, counts), table, signals = some.totals(n_rows), some.table, some.signals
    table[ROWS] = np.maximum(counts - (n_rows - onsets), 1)
    table[TOTAL] = np.where(signals["is_flag"], np.clip(totals - sums, 0, table[ROWS]), totals - sums)
    table[MEAN_NOW] = table[TOTAL] / table[ROWS]
    _unlearn_windows(signals, table, sums / np.maximum(n_rows - onsets, 1), n_rows - onsets)
    signals["run"], signals["last_row"], signals["run_limit"] = 0, LONG_AGO, 1
    for s in np.flatnonzero(signals["first_row"] >= onsets).tolist():
        some.make_unseen(s)


@compiled
def _unlearn_windows(signals: Records, table: Table, after: Floats, n_after: Labels) -> None:
    """While a change took its time to show, shorter windows learned it as a swing. That would hide the next one."""
    for s in range(len(signals)):
        before = table[MEAN_NOW, s]
        move, lag = after[s] - before, 1 - n_after[s] / (n_after[s] + table[ROWS, s]) / 2
        is_large = move**2 > CLEAN_BREAK**2 * row_variance(signals[s], before, table[ROWS, s])
        for length in range(N_LENGTHS):
            base, width = WINDOWS + length * PER_LENGTH, TICK << length
            n_learned = (n_after[s] - 1.5 * width) / max(width // 4, TICK)
            if n_learned < 1:
                break
            squares = table[base + SQUARES, s]
            table[base + SQUARES, s] = max(
                squares - n_learned * (lag * move) ** 2 / table[SCALE, s], squares / 4
            )
            side, near, far = (1.0, base + HIGH, base + LOW) if move > 0 else (-1.0, base + LOW, base + HIGH)
            reach, other_reach = (table[near, s] - before) * side, (before - table[far, s]) * side
            # The record is probably this change's, unless so large a one would have shown at once without it.
            if 0 < other_reach < reach <= abs(move) + 2 * other_reach and not is_large:
                table[near, s] = table[near + _YOUNG, s] = before + side * max(reach - abs(move), other_reach)


def take_past(some: Signals, saved: Signals, n_rows: int) -> None:
    """Go on from the row `n_rows` with what these columns knew when they were `saved`."""
    now, then = _identities(some), _identities(saved)
    order = then.argsort()
    sources = order[then.searchsorted(now, sorter=order).clip(max=len(then) - 1)]
    known, table = np.flatnonzero(is_known := then[sources] == now), some.table
    some.overwrite(
        known, saved.signals.take(sources[known]), saved.table[TOTAL:].take(sources[known], axis=1)
    )
    table[ROWS, ~is_known] = some.by_signal(table[ROWS, some.columns["first"]])[~is_known]
    for s in np.flatnonzero(~is_known).tolist():
        some.make_unseen(s)
    table[MEAN_NOW] = table[TOTAL] / table[ROWS]
    # The open block is about to be added, and holds rows that don't count.
    table[TOTAL] -= table[OPEN]
    table[ROWS] -= n_rows % TICK
    table[AGE], by_hour(table)[:, HOUR_LATEST] = -(n_rows % TICK), np.nan
    some.signals["odd_hours"] = some.signals["odd_peak"] = 0
    listen(some, n_rows)


def _identities(some: Signals) -> Labels:
    """A hash of each signal's column, role and key."""
    places = some.by_signal(some.columns["source"].astype(np.int64)) * 16 + some.signals["role"]
    return some.signals["key"] + places * 0x5851F42D4C957F2D  # type: ignore[no-any-return]


def listen(some: Signals, n_rows: int) -> None:
    """Test again, but nothing that began before the row `n_rows`."""
    some.signals["test_from"], some.signals["muted_until"], some.signals["reaches"] = n_rows, 0, np.inf


def move_to(some: Signals, trace: Table, n_kept: int, n_rows: int) -> None:
    """Make the first `n_kept` rows of `trace` the usual level. The swings that are known move along with it."""
    table, signals, windows = some.table, some.signals, by_length(some.table)
    kept, is_flag = trace[:n_kept], signals["is_flag"]
    old, new, scale = table[MEAN_NOW].astype(float), kept.mean(axis=0, dtype=float), _stretches(some, kept)
    for extreme in (LOW, HIGH, YOUNG_LOW, YOUNG_HIGH):
        windows[:, extreme] = new + scale * (windows[:, extreme] - old)
    windows[:, SQUARES] *= scale**2
    table[TOTAL] = new * len(kept) + trace[n_kept:].sum(axis=0, dtype=float) - table[OPEN]
    table[ROWS], table[MEAN_NOW], table[HOURS:] = len(trace) - n_rows % TICK, new, _NO_HOURS

    shift = (new - scale * old) * (signals["role"] == LEVEL)
    n, one, two, three = (signals[name] * scale**power for power, name in enumerate(_MOMENTS))
    three += 3 * two * shift + 3 * one * shift**2 + n * shift**3
    moments = n, one + n * shift, two + 2 * one * shift + n * shift**2, three
    # A flag's runs are learned anew. So are the steps, whose shape may be another, beside a few of the old.
    is_step = signals["role"] == STEP
    weights = np.where(is_step, np.minimum(_FEWEST_STEPS / np.maximum(n, 1), 1), ~is_flag)
    steps = kept[:, is_step].astype(float)
    for power, (name, moment) in enumerate(zip(_MOMENTS, moments)):
        signals[name] = moment * weights
        signals[name][is_step] += (steps**power * (steps > 0)).sum(axis=0) * len(trace) / len(kept)
    signals["steps"] *= scale**2
    signals["last"] = np.where(is_flag, signals["last"], kept[-1])
    for name in ("low", "high", "young_low", "young_high"):
        signals[name] = shift + scale * signals[name]
    widen(some, kept)
    signals["first_row"][kept.any(axis=0)] = LONG_AGO
    signals["first_hour"], signals["n_hours"], signals["active_hours"] = NO_HOUR, 0, 0


def _stretches(some: Signals, trace: Table) -> Floats:
    """A number's swings grow and shrink with its steps, unless it is stuck. A counter's do with its rate's."""
    by_column = np.ones(len(some.columns))
    for at in np.flatnonzero(some.columns["kind"] >= MEASURE).tolist():
        kind, first = some.columns[at]["kind"], some.columns[at]["first"]
        if kind == MEASURE and (usual := some.table[MEAN_NOW, first + STEP]) > 0:
            # Larger steps alone don't make it swing further.
            spreads = (
                trace[:, first + LEVEL].std() / row_variance(some.signals[first + LEVEL], 0.0, 0.0) ** 0.5
            )
            by_column[at] = min(trace[:, first + STEP].mean() / usual, max(2 * spreads, 1))
        elif kind == COUNTER and (rate := some.signals[first + LEVEL])["squares"] > 0:
            by_column[at] = trace[:, first + LEVEL].std() / row_variance(rate, 0.0, 0.0) ** 0.5
    is_stretched = (by_column > 0.2) & ((by_column <= 0.8) | (by_column >= 1.25))
    return np.where(some.by_signal(is_stretched) & ~some.signals["is_flag"], some.by_signal(by_column), 1)


def widen(some: Signals, trace: Table) -> None:
    """Make the ranges of single numbers and of windows take in the rows of `trace`."""
    signals, windows, n_blocks = some.signals, by_length(some.table), len(trace) // TICK
    if len(numbers := np.flatnonzero(~signals["is_flag"])):
        for names, extreme in ((("low", "young_low"), np.minimum), (("high", "young_high"), np.maximum)):
            farthest = extreme.reduce(trace[:, numbers])
            for name in names:
                signals[name][numbers] = extreme(signals[name][numbers], farthest)
    means = trace[: n_blocks * TICK].reshape(n_blocks, TICK, len(signals)).mean(axis=1)
    for length, fields in enumerate(windows[: n_blocks.bit_length()]):
        for ends, extreme in ((fields[LOW::_YOUNG], np.minimum), (fields[HIGH::_YOUNG], np.maximum)):
            extreme(ends, extreme.reduce(means), out=ends)
        means = (means[1 << length :] + means[: -(1 << length)]) / 2


def fade(some: Signals) -> None:
    """Start a generation: the one before the last is forgotten, and the rest counts half."""
    signals, windows = some.signals, by_length(some.table)
    # A young signal has nothing to forget.
    old = some.table[ROWS] > 2 * RING
    for name in (*_MOMENTS, "steps"):
        signals[name][old] /= 2
    for extreme, blank_end in (("low", np.inf), ("high", -np.inf)):
        fades = old & np.isfinite(signals[f"young_{extreme}"])
        signals[extreme][fades], signals[f"young_{extreme}"][fades] = (
            signals[f"young_{extreme}"][fades],
            blank_end,
        )
    some.table[TOTAL, old] /= 2
    some.table[ROWS, old] /= 2
    many = old & (windows[:, COUNT] > 100)
    for field in (COUNT, SQUARES):
        windows[:, field][many] /= 2
    _hand_down(windows, many, (LOW, YOUNG_LOW), (HIGH, YOUNG_HIGH))


def fade_hours(some: Signals) -> None:
    hours = by_hour(some.table)
    is_known = np.isfinite(hours[:, HOUR_YOUNG_LOW])
    _hand_down(hours, is_known, (HOUR_LOW, HOUR_YOUNG_LOW), (HOUR_HIGH, HOUR_YOUNG_HIGH))
    some.signals["odd_record"] *= 0.75


def _hand_down(fields: Table, where: Records, lows: tuple[int, int], highs: tuple[int, int]) -> None:
    for (both, young), blank_end in ((lows, np.inf), (highs, -np.inf)):
        fields[:, both][where], fields[:, young][where] = fields[:, young][where], blank_end
