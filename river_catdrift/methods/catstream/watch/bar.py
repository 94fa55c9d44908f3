"""The one test: is a mean over some rows news, given what earlier stretches of that length did?

News is unlikely among independent rows, and also lies beyond the swings that the signal has shown. So a sticky,
wandering or cyclic signal raises its own bar, and no unit or offset can change it.
"""

from __future__ import annotations

import math
from typing import Any

from ....core.compiled import compiled, inner
from ....core.counts import Floats
from ..parameters import (
    BOUNDED,
    BOUNDED_TRIES,
    BURST_ROWS,
    CAUTION,
    CYCLE_FLOOR,
    FEWEST_DEGREES,
    FEWEST_RUNS,
    FEWEST_SWINGS,
    FEWEST_WINDOWS,
    FILLED,
    HIGHEST_BAR,
    HIGHEST_ROW_BAR,
    INDEPENDENT,
    MARGIN,
    MEAN_MARGIN,
    PLAIN_DEGREES,
    ROW_CAUTION,
    RUN_MARGIN,
    SELDOM,
    SHARPEST_EDGE,
    SPELL_CAUTION,
    SPELL_ROWS,
    STICKY_VARIANCE,
    SUPPORT,
    TWO_LEVELS,
    UNSEEN_BURSTS,
    UNSEEN_RUNS,
    WIDEST_MARGIN,
)
from .chance import (
    HEAVY,
    TINY,
    expected_record,
    margin,
    normal_bar,
    overlap_of,
    row_variance,
    score,
    skewed_bar,
    student_bar,
)
from .layout import (
    CHANGED,
    LEVEL,
    MEAN_NOW,
    NEVER,
    ODD,
    PAIR,
    ROWS,
    STEP,
    TICK,
    TOTAL,
    TREND,
    VALUE,
    Records,
    Table,
)
from .swings import dependence, n_windows, record_of, variance_ratio


@inner
def window_news(
    signal: Any, table: Table, s: int, length: int, before: float, after: float, surprise: float
) -> float:
    """How many times the bar a window's mean lies from the mean before it."""
    width, move, bar = TICK << length, after - before, normal_bar(surprise)
    n_before, n_seen = table[ROWS, s] - width, n_windows(table, s, length)
    plain = score(signal, before, n_before, after, width)
    if plain < bar * (1 if signal.is_flag else CYCLE_FLOOR * (signal.role != TREND)):
        return 0.0
    variance = row_variance(signal, before, n_before)
    excess, swing, known = dependence(signal, table, s, length, variance, bar, move)
    # A flag's variance follows from its share, so a window longer than any that is known can be judged too.
    is_known = known >= length or (signal.is_flag and known >= 0 and swing <= 1 << known)
    if not is_known or n_before < FEWEST_SWINGS * swing:
        return 0.0
    own = (
        variance
        / width
        * variance_ratio(signal, table, s, length, variance, length, 0.0)[0]
        * overlap_of(signal)
        if known >= length
        else 0.0
    )
    # A flag's past is as long as the number of times that it came on, and the next time may be a burst.
    n_events = (signal.count or table[TOTAL, s] - after * width) if signal.is_flag else math.inf
    is_rare = signal.degrees < NEVER and min(before, 1 - before) * TICK < 1 and width <= 4 * TICK
    excess = max(excess, bar * UNSEEN_BURSTS / (n_events + 4) * is_rare)
    if signal.role in (VALUE, ODD):
        excess = max(excess, STICKY_VARIANCE * bar * min(signal.stickiness, width))
    # Where long windows have been many, and none has shown a swing, the variance follows from the single rows.
    is_plain = swing <= INDEPENDENT and width > BURST_ROWS and n_seen >= FEWEST_WINDOWS
    wary = student_bar(bar, max(signal.degrees, PLAIN_DEGREES * is_plain) * max(n_seen, FEWEST_WINDOWS))
    news = plain / (skewed_bar(signal, wary, move, n_before, float(width)) + excess)
    # In a cycle, and among steps, rows make up for each other, and windows vary less than independent ones.
    # The levels of a few windows may just have been alike by chance.
    doubt = 1 + 5 / math.sqrt(n_seen + 1) * (signal.role == LEVEL)
    is_even = signal.role == TREND or (not signal.is_flag and own * doubt < variance / width / 2)
    if is_even:
        news = move**2 / max(own * student_bar(bar, n_seen), TINY)
    else:
        own = max(own, variance / width)
    is_dependent = swing > INDEPENDENT or is_even
    if known >= length and (is_dependent or not signal.is_flag):
        n_tries = min(2 * n_seen, n_events, max(n_before / swing, FEWEST_DEGREES))
        record = record_of(table, s, length, before, move)
        for shorter in range(
            length * (signal.role == TREND)
        ):  # what it has risen in fewer rows, it can in more
            record = max(record, record_of(table, s, shorter, before, move) / (1 << length - shorter))
        news = _by_record(
            news,
            move,
            record,
            math.sqrt(own + TINY),
            n_tries,
            bar,
            is_dependent,
            is_dependent,  # means of independent rows are normal
            WIDEST_MARGIN if signal.is_flag or signal.role == TREND else MEAN_MARGIN,
        )
        if (
            signal.role == LEVEL
            and is_dependent
            and n_before >= FEWEST_DEGREES * max(swing, width, BURST_ROWS)
        ):
            span = record + record_of(table, s, length, before, -move)
            news = max(news, _past_edge(move, record, span, own, TWO_LEVELS))
    if signal.role in (VALUE, CHANGED, ODD, PAIR) and min(before, 1 - before) < SELDOM:
        is_spell = max(swing, 1 + 2 * signal.stickiness) > SPELL_ROWS and signal.role != PAIR
        is_bursty = is_spell or (width <= BURST_ROWS and signal.degrees < NEVER)
        news /= SPELL_CAUTION if is_bursty else 1.0
    return news / (ROW_CAUTION if signal.role == TREND else 1.0)


@inner
def mix_news(
    signals: Records,
    table: Table,
    counts: Table,
    first: int,
    end: int,
    length: int,
    freedom: int,
    surprise: float,
) -> float:
    """How many times the bar the G-test of a window's counts of some values is."""
    width, bar = TICK << length, normal_bar(surprise + math.log(0.5))
    g, inflation = 0.0, 1.0
    for s in range(first, end):
        share, n_before = table[MEAN_NOW, s], table[ROWS, s] - width
        for count, n_rows in (
            (counts[s] + 0.0, width + 0.0),
            (table[TOTAL, s] - counts[s] + 0.0, n_before + 0.0),
        ):
            g += 2 * count * math.log(count / (n_rows * share)) if count > 0.5 else 0.0
        inflation += (
            share
            * dependence(
                signals[s],
                table,
                s,
                length,
                row_variance(signals[s], share, n_before),
                bar,
                (counts[s] / width - share) * (1 + width / n_before),
            )[0]
            / bar
        )
    inflation = max(inflation, 1 + STICKY_VARIANCE * min(signals[first].stickiness, width))
    ninth = 2 / (9 * max(freedom, 1))
    return g / (inflation * max(freedom, 1) * (1 - ninth + math.sqrt(bar * ninth)) ** 3)


@inner
def _by_record(
    news: float,
    move: float,
    record: float,
    spread: float,
    n_tries: float,
    bar: float,
    is_dependent: bool,
    may_be_bounded: bool,
    widest: float,
) -> float:
    """`news` goes by the variance. Mend it for tails that are heavier than normal, or that end at a bound."""
    expected = expected_record(n_tries)
    if record < BOUNDED * expected * spread and n_tries >= BOUNDED_TRIES and may_be_bounded:
        reach = max(record, spread / 2) * math.sqrt(student_bar(bar, n_tries)) / expected
        news = max(news, (move / reach) ** 2)
    return min(
        news, (move / max(record * margin(record / spread, n_tries, bar, is_dependent, widest), TINY)) ** 2
    )


@inner
def _past_edge(move: float, record: float, span: float, variance: float, least_fill: float) -> float:
    """A number that keeps going to the ends of its range, as a load that is on or off does, has sharp edges.

    Its fill is its variance over the most that the range allows: 1 for two levels, and 1/2 for a wave.
    """
    fill = variance / max(record * (span - record), TINY)
    beyond = max(abs(move) - record, 0.0) / max(span * max(1 - fill, SHARPEST_EDGE), TINY)
    return beyond**2 if fill >= least_fill and span > record else 0.0


@compiled
def supports(
    signals: Records,
    table: Table,
    before: Floats,
    n_before: Floats,
    after: Floats,
    n_after: int,
    found: Floats,
) -> None:
    """Find for each signal the signed squared z of a mean over `n_after` rows, allowing for its usual swings."""
    length = max(int(math.log2(n_after / TICK) + 0.5), 0)
    for s in range(len(signals)):
        signal, move = signals[s], after[s] - before[s]
        if (
            n_before[s] >= TICK
            and abs(move) > signal.least + 1e-6
            and move * signal.direction >= 0
            and signal.longest
        ):
            variance = row_variance(signal, before[s], n_before[s])
            excess, swing, known = dependence(signal, table, s, length, variance, SUPPORT, move)
            # Beyond the lengths that are known, swings are taken to go on growing.
            growth = n_after / (TICK << min(length, max(known, 0)))
            inflation = 1 + CAUTION * (excess / SUPPORT if known >= 0 else swing - 1) * min(growth, swing)
            inflation += skewed_bar(signal, SUPPORT, move, n_before[s], float(n_after)) / SUPPORT - 1
            if signal.role == VALUE and signal.count < UNSEEN_BURSTS:
                inflation = max(inflation, 1 + 2 * min(signal.stickiness, n_after - 1))
            if not signal.is_flag and known >= 0:
                inflation *= student_bar(SUPPORT, n_windows(table, s, min(length, known))) / SUPPORT
            plain = score(signal, before[s], n_before[s], after[s], n_after)
            if swing > INDEPENDENT and known >= 0:  # what it has done before is little support
                reach = record_of(table, s, min(length, known), before[s], move)
                inflation *= 1 + 3 * (abs(move) * min(growth, 1) <= reach)
            found[s] = math.copysign(plain / inflation, move) * (signal.role != TREND)


@inner
def row_news(signal: Any, table: Table, s: int, value: float, surprise: float) -> float:
    """How many times the bar one number lies from the earlier ones."""
    bar, swing = normal_bar(surprise), 1.0
    if signal.role == STEP:  # the size of a step has no centre but 0
        mean, variance, degrees = 0.0, signal.squares / max(signal.count, 1.0), signal.count
    else:
        mean, variance = signal.total / signal.count, row_variance(signal, 0.0, 0.0)
        swing = dependence(signal, table, s, 0, variance, bar, 0.0)[1]
        degrees = max(signal.count / swing, FEWEST_DEGREES * (signal.count >= FEWEST_SWINGS * swing))
    move, spread = value - mean, math.sqrt(max(variance, TINY))
    record = max(signal.high - mean if move > 0 else mean - signal.low, TINY)
    wary = student_bar(bar, degrees, HIGHEST_ROW_BAR)
    wary = wary if signal.role == STEP else skewed_bar(signal, wary, move, 0.0, 1.0)
    # However skewed the past, what lies beyond the widest margin is news.
    is_far = abs(move) > max(WIDEST_MARGIN * record, HIGHEST_ROW_BAR * spread)
    farthest = max(signal.high - mean, mean - signal.low) / spread
    news = max((move / spread) ** 2 / wary, 2.0 * is_far)
    news = _by_record(
        news,
        move,
        record,
        spread,
        max(degrees, 1.0),
        bar,
        swing > INDEPENDENT,
        True,
        WIDEST_MARGIN * (1 + (swing <= INDEPENDENT)),
    )
    if signal.role != STEP and swing <= INDEPENDENT and farthest > HEAVY * expected_record(degrees):
        # The records of a heavy tail grow as a power of the number of rows.
        growth = math.exp((surprise / math.log(degrees) - 1) * math.log(farthest))
        news = min(news, (move / record / min(growth, 2 * WIDEST_MARGIN)) ** 2)
    if signal.role != STEP and degrees >= FEWEST_DEGREES and not signal.is_count:
        news = max(news, _past_edge(move, record, signal.high - signal.low, variance, FILLED))
    # One more step of the usual size is no news.
    usual_step = math.sqrt(signal.steps / max(signal.count, 1.0)) * (signal.role != STEP)
    return min(news, (move / max(signal.least, record + 2 * usual_step)) ** 2)


@inner
def note_reach(signal: Any, table: Table, s: int) -> None:
    """A slow ramp drags the records along, so a number is also held against how far it could go some time ago."""
    mean, variance = signal.total / max(signal.count, 1.0), row_variance(signal, 0.0, 0.0)
    record = max(signal.high - mean, mean - signal.low)
    reach = max(HIGHEST_BAR * math.sqrt(variance), WIDEST_MARGIN * record, 2 * signal.least)
    is_known = signal.count >= FEWEST_SWINGS * max(
        dependence(signal, table, s, 0, variance, 1.0, 0.0)[1], TICK
    )
    signal.centres[1], signal.reaches[1] = signal.centres[0], signal.reaches[0]
    signal.centres[0], signal.reaches[0] = mean, reach if is_known else math.inf


@inner
def longest_usual_run(signal: Any, n_rows: float, surprise: float) -> int:
    """The length from which a flag's run is news."""
    n_runs, n_hits = signal.count, signal.total
    if n_runs < FEWEST_RUNS:
        return NEVER
    surprise -= math.log(max(n_rows / n_runs, 1.0))  # there is one test for each run
    stay = min(max(n_hits / n_rows, 0.5), (n_hits - n_runs + 2) / (n_hits + 2), 1 - 1e-6)
    mean, bar = n_hits / n_runs, normal_bar(surprise)
    spread = math.sqrt((signal.squares - (n_runs - UNSEEN_RUNS) * mean**2) / (n_runs + UNSEEN_RUNS))
    spread = max(spread, mean) if spread > 0.6 * mean else spread  # irregular runs have no memory
    record = signal.high - mean
    # Lengths are taken to follow a gamma law, whose cube root is normal.
    t, variation = math.sqrt(student_bar(bar, n_runs - 1, HIGHEST_ROW_BAR)), min(spread / mean, 1.5) / 3
    reach = max(
        mean * ((1 - variation**2 + t * variation) ** 3 - 1),
        record * margin(record / spread, n_runs, bar, True, RUN_MARGIN),
    )
    return int(min(max(1 - surprise / math.log(stay), mean + reach, MARGIN * signal.high) + 1, NEVER))
