from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from river import base

from ..core.errors import RowError
from ..core.state import stored
from ..core.times import seconds

HOUR, DAY, YEAR = 3600.0, 86_400.0, 365 * 86_400.0
MIN_SILENCE = 5.0
_DAYS_KEPT = 35  # several weekends
_FIRST_WEEK = 8 * DAY
_BURST = 60.0  # seconds that a burst or a repeat lasts at most
_WITHIN_A_DAY = 22 * HOUR
_SAME_TIME_OF_DAY = 2 * HOUR


@stored("silence")
class Silence(base.DriftDetector):
    """Learns how long a sender's pauses usually last, and says when it has been quiet for too long.

    A steady sender may miss two beats. An irregular one may exceed its longest pause of the last 35 days by a
    margin, so nights and weekends are normal once they have been seen. Messages that come in a burst count as
    one, and a pause that was reported becomes usual only if it recurs. There is nothing to tune.

    Times are datetimes or seconds since 1970, all by one clock.

    Attributes
    ----------
    drift_detected
        Whether the last call found a silence that had not been reported.
    silent
        Whether the present pause has been reported.
    last
        The time of the latest message.
    usual
        The longest usual pause, in seconds.
    patience
        How long a pause may last. It is infinite until enough pauses have been seen.

    Examples
    --------
    >>> from river_catdrift import drift
    >>> silence = drift.Silence()
    >>> for minute in range(100):
    ...     silence.update(60 * minute)
    >>> silence.check(60 * 102), silence.check(60 * 104)
    (False, True)
    >>> silence.update(60 * 500)
    >>> silence.silent, silence.usual
    (False, 60.0)
    """

    def __init__(self) -> None:
        super().__init__()
        self.last = self.first = -math.inf
        self.silent = False
        self.usual, self.patience = 0.0, math.inf
        self.n_beats = 0  # messages, with each burst as one
        self.n_punctual = 0  # those that came about as long after the last as that one had
        self.last_beat, self.beat = -math.inf, 0.0
        self.span = 0.0  # the time in which they came, less silences and outages
        self.longest: dict[float, float] = {}  # each day's longest usual pause
        self.lapses: list[tuple[float, float]] = []  # the start and the length of reported pauses
        self.deaf = 0.0  # how much of the present pause nobody was listening
        self.grace = -math.inf
        self.is_accepted = False
        self.before_step_back = math.inf
        self.ordinary, self.midnight = 0.0, -math.inf  # until then, a pause up to this teaches nothing

    def _restore(self) -> None:
        self._drift_detected = False

    @property
    def deadline(self) -> float:
        """When the present pause becomes a silence."""
        if self.is_accepted or self.patience == math.inf:
            return math.inf
        last = (
            self.last if self.before_step_back == math.inf else self.before_step_back
        )  # either may be right
        return max(last + self.patience, self.grace)

    @property
    def mean_pause(self) -> float:
        return min(self.span / max(self.n_beats, 1), self.usual)

    @property
    def is_steady(self) -> bool:
        """Whether the sender has a heartbeat, of which a few beats may get lost."""
        is_punctual = 3 * self.n_punctual > self.n_beats
        return self.usual <= (4 if is_punctual else 1.5) * self.mean_pause + 1

    def update(self, t: Any) -> None:
        """Note a message. If it ends a silence that no `check` has reported, `drift_detected` is set."""
        time = _seconds(t)
        self._drift_detected = not self.silent and self.is_late(time)
        self.hear(time)

    def check(self, now: Any) -> bool:
        """Whether the sender is silent at the time `now`. `drift_detected` is set once for each silence."""
        is_silent = _seconds(now) > self.deadline
        self._drift_detected = is_silent and not self.silent
        self.silent = self.silent or is_silent
        return is_silent

    def excuse(self, start: Any, end: Any) -> None:
        """Nobody was listening from `start` to `end`. That is no pause, and the sender gets time to report."""
        start, end = _seconds(start), _seconds(end)
        if -math.inf < self.last < end:
            self.deaf += end - max(start, self.last)
            self.midnight = -math.inf
            if start < self.deadline < math.inf:
                self.grace = max(self.grace, end + min(self.patience, max(end - start, MIN_SILENCE)))

    def accept(self) -> None:
        """Take the present silence, or else the last one, for a usual pause."""
        if self.silent:
            self.silent, self.is_accepted, self.midnight = False, True, -math.inf
        elif self.lapses:
            self._note(self.lapses.pop()[1])
            self._review()

    def is_late(self, time: float) -> bool:
        """Whether a message at `time` would end a silence. A step of a year is a clock that was set."""
        start = self.before_step_back if time >= self.before_step_back else self.last
        return time > self.deadline and self.patience < time - start < YEAR

    def hear(self, time: float) -> bool:
        """`update`, for seconds. Returns whether the deadline may have come closer."""
        pause = time - self.last
        if not (0 <= pause <= self.ordinary and time < self.midnight) or self.silent:
            self._hear_unusual(time)
            return True
        self.last = time
        self.span += pause
        return self._count(time)

    def hear_ordinary(self, times: Sequence[float], start: int) -> int:
        """`hear` the times from `start` on for as long as they are no news. Returns where that ended."""
        index = start
        for index in range(start, len(times)):
            time = times[index]
            pause = time - self.last
            if not (0 <= pause <= self.ordinary and time < self.midnight) or self.silent:
                return index
            self.last = time
            self.span += pause
            self._count(time)
        return index + 1

    def restart(self, time: float) -> None:
        """Go on from a message at `time` by a clock that was set, and so without a pause."""
        self.first += time - self.last
        self.last = self.last_beat = time
        self._end_pause()

    def _hear_unusual(self, time: float) -> None:
        if self.last == -math.inf:
            self.first = self.last = self.last_beat = time
            self._end_pause()
            return
        if time >= self.before_step_back:  # the last time stamp was a stray
            self.restart(self.before_step_back)
        pause, last = time - self.last, self.last
        if pause <= 0 and -pause <= min(self.patience, max(self.usual, _BURST)):
            self.silent = False  # a repeat, or a little out of order
        elif not 0 < pause < YEAR:
            self.restart(time)
            if pause < 0:  # the next message shows whether that was a stray
                self.before_step_back, self.midnight = last, -math.inf
        else:
            is_lapse = (self.silent or time > self.deadline) and not self.is_accepted
            self.last = time
            if self.deaf < pause / 2:
                self._learn(last, pause - self.deaf, is_lapse=is_lapse)
            self._end_pause()

    def _learn(self, start: float, pause: float, *, is_lapse: bool) -> None:
        if self.span < _BURST and pause > 3 * self.span:  # all that came before was one burst
            self.n_beats, self.n_punctual, self.span, self.longest = 0, 0, 0.0, {}
        elif (is_lapse or self._would_cost_a_day(pause)) and not self._is_routine(start, pause):
            self.lapses = [*self.lapses[-7:], (start, pause)]
            return
        self._note(pause)
        self.span += pause
        self._count(self.last)

    def _would_cost_a_day(self, pause: float) -> bool:
        """An outage that just went unreported must not keep the next one from being told within a day."""
        is_longer = pause > max(_WITHIN_A_DAY / 1.5, 1.1 * self.usual)
        return is_longer and self.patience <= _WITHIN_A_DAY and not self.is_accepted

    def _is_routine(self, start: float, pause: float) -> bool:
        """Whether a reported pause is a night or a weekend, and no outage."""
        if self.last - self.first < _FIRST_WEEK and (pause < 2 * self.patience or not self.is_steady):
            return True
        alike = [
            start - earlier
            for earlier, length in self.lapses
            if start - earlier < _DAYS_KEPT * DAY and pause / 2 < length < 2 * pause
        ]
        slack = max(_SAME_TIME_OF_DAY, 2 * self.mean_pause)
        return len(alike) > 1 or any(
            gap > DAY / 2 and abs((gap + DAY / 2) % DAY - DAY / 2) < slack for gap in alike
        )

    def _note(self, pause: float) -> None:
        day = self.last // DAY
        self.longest[day] = max(pause, self.longest.get(day, 0.0))
        # Nothing could be reported on the first day, so its longest pause may have been an outage.
        oldest = next(iter(self.longest))
        is_set_up = oldest <= self.first // DAY + 1 and len(self.longest) > 3 and self.n_beats > 100
        if len(self.longest) > _DAYS_KEPT:
            del self.longest[oldest]
        elif is_set_up:
            self._drop_outlier()
        self.usual = max(self.longest.values())

    def _drop_outlier(self) -> None:
        *others, worst = sorted(self.longest, key=self.longest.__getitem__)
        if worst <= self.first // DAY + 1 and self.longest[worst] > 10 * self.longest[others[-1]]:
            self.span -= self.longest.pop(worst)

    def _count(self, time: float) -> bool:
        beat = time - self.last_beat
        if not beat or (beat < _BURST and 10 * beat < self.usual):
            return False
        self.n_beats += 1
        self.n_punctual += 0.8 * beat < self.beat < 1.25 * beat
        self.last_beat, self.beat = time, beat
        if is_due := self.n_beats < 64 or not self.n_beats % 32:
            self._review()
        return is_due

    def _end_pause(self) -> None:
        self.silent = self.is_accepted = False
        self.deaf, self.grace, self.before_step_back = 0.0, -math.inf, math.inf
        day = self.last // DAY
        self.ordinary, self.midnight = self.longest.get(day, 0.0), (day + 1) * DAY
        self._review()

    def _review(self) -> None:
        n, usual, mean = self.n_beats, self.usual, self.mean_pause
        # A few seconds of quick messages are more likely a burst than a rhythm.
        if n < 10 or (n < 50 and n * self.span < 120):
            self.patience = math.inf
            return
        # The fewer pauses we have seen, the further the next may exceed the longest. Radio links also
        # drop a message or two.
        patience = usual * (1.5 + 20 / n) + 2 * mean
        if not self.is_steady:
            # Irregular pauses have a long tail. A frequent sender's gets the room that tells of a death within a day.
            patience = max(patience, usual * (4 if usual < _WITHIN_A_DAY else 2))
            if usual < _WITHIN_A_DAY and mean < 2 * HOUR:
                patience = min(patience, max(_WITHIN_A_DAY, usual * (1.25 + 20 / n) + 2 * mean))
        self.patience = max(MIN_SILENCE, patience)
        if not self.is_steady and self.span < (DAY if usual > _BURST else 10 * _BURST):
            self.patience = max(self.patience, DAY)  # no heartbeat, and no night seen yet


def _seconds(t: Any) -> float:
    if math.isnan(time := seconds(t)):
        raise RowError(f"a silence is measured between times, and {t!r} is none")
    return time
