"""Columns that say when or which a row is, and not what state it is in: times, ids, counters and calendars."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.tokens import TIME, Tokens, token
from .. import parameters as p
from .numbers import Numbers

TIMES = "it holds time stamps"
IDS = "its values hardly ever recur"
COUNTER = "it only moves one way, like a counter"
CYCLE = "it goes round in a cycle, like a clock"
CALENDAR = "it follows the calendar"
DECLARED = "it was declared as 'ignore'"

_CALENDAR_NAME = re.compile(
    r"(.*\.)?(is_?)?(minute|hour|day|dow|weekday|weekend|week|month|quarter|season|year|hr|mnth|yr"
    r"|(time|minute|hour|day|week)[_ ]?of[_ ]?(day|week|month|year))",
    re.IGNORECASE,
)
_CALENDAR_WORDS = (
    "monday tuesday wednesday thursday friday saturday sunday weekday weekend "
    "january february march april may june july august september october november december"
)


def _spellings(words: Iterable[str]) -> Tokens:
    forms = {
        case(word[:n]) for word in words for n in (3, None) for case in (str.lower, str.title, str.upper)
    }
    return np.array(sorted(token(form, literal=False) for form in forms))


CALENDAR_TOKENS = _spellings(_CALENDAR_WORDS.split())


def why_stateless(name: Hashable, column: Tokens, numbers: Numbers, was: str | None) -> str | None:
    """The reason to set a column aside, if there is one. It `was` set aside for that reason so far.

    `column` has the values in the stream's order, and `numbers` are those among them.
    """
    if 2 * np.count_nonzero(numbers.others == TIME) > len(column):
        return TIMES
    if _CALENDAR_NAME.fullmatch(str(name)) or (
        not len(numbers) and column[0] in CALENDAR_TOKENS and np.isin(column, CALENDAR_TOKENS).all()
    ):
        return CALENDAR
    if 2 * len(numbers) > len(column):
        return _one_way(numbers, was)
    values = column[np.append(True, column[1:] != column[:-1])]
    is_enough = len(values) >= p.FEW_VALUES or was == IDS
    return IDS if is_enough and len(set(values.tolist())) > p.UNIQUE * len(values) else None


def _one_way(numbers: Numbers, was: str | None) -> str | None:
    """Whether numbers only rise or only fall, and if so, whether they start again."""
    distinct, ranks, counts, runs = numbers.distinct, numbers.ranks, numbers.counts, numbers.runs
    steps = ranks[1:] - ranks[:-1]
    moved = steps.nonzero()[0]
    steps, is_seen = steps[moved], (runs[1:] == runs[:-1])[moved]
    is_known = was in (COUNTER, CYCLE)
    if len(distinct) < p.FEW_STEPS:
        return was if is_known and _forward(steps, len(distinct))[0] > 0.5 else None
    # A step over a gap in the sample may have gone round any number of times.
    is_telling = np.count_nonzero(is_seen) >= (p.FEW_STEPS if is_known else 2 * p.FEW_VALUES)
    share, n_turns = _forward(steps[is_seen] if is_telling else steps, len(distinct))
    if len(moved) > 2 * p.FEW_VALUES:  # comparing further apart forgives rows that come a little out of order
        left = ranks[moved]
        n_up, n_down = np.count_nonzero(left[4:] > left[:-4]), np.count_nonzero(left[4:] < left[:-4])
        share = max(share, int(max(n_up, n_down)) / (len(left) - 4))
    if share < (p.UNIQUE if is_known else p.FORWARD):
        return was if is_known and not is_telling else None
    if not n_turns:
        return was if is_known else COUNTER
    # The steps of a machine's programme go round too, but they don't all take the same time.
    is_even = len(distinct) > p.FEW_VALUES or counts.max() <= 3 * counts.min()
    return CYCLE if is_even else None


def _forward(steps: NDArray[Any], n_values: int) -> tuple[float, int]:
    """The share of steps that go the usual way or else back to the start, and the number of the latter."""
    if not len(steps):
        return 1.0, 0
    steps = steps if 2 * np.count_nonzero(steps > 0) >= len(steps) else -steps
    n_turns = int(np.count_nonzero(steps <= -p.UNIQUE * (n_values - 1)))
    if n_turns * (p.FEW_STEPS - 1) > len(steps) + p.FEW_STEPS:  # too many for a cycle
        n_turns = 0
    return (int(np.count_nonzero(steps > 0)) + n_turns) / len(steps), n_turns
