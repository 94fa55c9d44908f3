"""Time stamps as people and devices write them."""

from __future__ import annotations

import dataclasses
import datetime as dt
import functools
import math
import re
import reprlib
import zoneinfo
from collections.abc import Hashable
from typing import Any

from .errors import RowError
from .numerals import number
from .times import moment
from .values import is_container, scalar

WORDS = ("dmy", "mdy", "seconds", "excel")
CLOCK = re.compile(r"(?<!\d)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[AaPp]\.?[Mm]\b\.?)?")
_CLOCK_AND_ZONE = re.compile(
    rf"[T:]?({CLOCK.pattern})\s*(?:(?:UTC|GMT)?([-+]\d\d?(?::?\d\d)?)\b|([A-Z]{{1,5}})\b)?"
)
_DAY_OR_MONTH_FIRST = re.compile(r"(?:[A-Za-z]+,?\s+)?(\d\d?)([-/.]) ?(\d\d?)\2 ?(?:\d\d){1,2}(?!\d)")
_YEAR_FIRST_OR_MONTH_NAME = re.compile(r"\d{4}[-/.] ?\d|.*[A-Za-z]{3}.*\d|.*\d.*[A-Za-z]{3}")
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_PLAUSIBLE = 315_532_800, 4_102_444_800  # from 1980 to 2100
_EXCEL_DAY_0 = dt.datetime(1899, 12, 30)
_NO_YEAR = 4  # a leap year, so that any day can be read before its year is known
_LONGEST = 100


@dataclasses.dataclass(frozen=True)
class TimeFormat:
    """How to read a field of times.

    Attributes
    ----------
    pattern
        One of `WORDS`, a pattern for `strptime`, or None if the values speak for themselves.
    zone
        That of the times which name none.
    written
        When the values were written, if that is known. It gives a year to those that have none.
    """

    pattern: str | None = None
    zone: dt.tzinfo = dt.UTC
    written: dt.datetime | None = None

    @classmethod
    def of(cls, time_format: str | None, timezone: str | dt.tzinfo | None) -> TimeFormat:
        """From the arguments that users give, or a `ValueError` that says what they should be."""
        if time_format is not None and time_format not in WORDS:
            try:
                if "%" not in time_format:
                    raise ValueError
                dt.datetime.strptime(moment(1e9).strftime(time_format), time_format)
            except (ValueError, TypeError, re.error):
                raise ValueError(
                    f"the time format must be {', '.join(WORDS)} or a pattern such as '%d/%m/%Y %H:%M', "
                    f"not {time_format!r}"
                ) from None
        try:
            zone = timezone if isinstance(timezone, dt.tzinfo | None) else zoneinfo.ZoneInfo(timezone)
        except (LookupError, ValueError, TypeError, OSError):
            raise ValueError(f"the time zone must be one such as Europe/Berlin, not {timezone!r}") from None
        return cls(time_format, zone or dt.UTC)

    @property
    def is_textual(self) -> bool:
        """Whether the values must reach `read` as text, even if they look like numbers."""
        return self.pattern is not None and self.pattern not in WORDS

    def read(self, name: Hashable, value: Any, near: dt.datetime | None = None) -> dt.datetime | None:
        """A value as a datetime with a zone, or None if it is missing. A bad one raises a `RowError`.

        In the hour that the end of summer time repeats, the time that is closer to `near` is meant.

        >>> print(TimeFormat().read("t", "13/Mar/2026:08:00:00 +0100"), TimeFormat().read("t", 202603130800))
        2026-03-13 08:00:00+01:00 2026-03-13 08:00:00+00:00
        """
        try:
            time = self._parse(value if type(value) in (str, int, dt.datetime) else scalar(name, value))
            if time is None:
                return None
            if time.year == _NO_YEAR:
                time = self._with_year(time)
            if not 1000 <= time.year < 9000:
                raise _Unreadable("is no plausible date")
            return time if time.tzinfo else self._local(time, near)
        except _Unreadable as error:
            why = str(error)
        except (ValueError, TypeError, ArithmeticError, OSError):
            why = (
                "is no date and time that can be read. --time-format takes a pattern such as '%d.%m.%Y %H.%M'"
            )
            why = f"doesn't fit the time format {self.pattern!r}" if self.is_textual else why
        raise RowError(f"the time, {name!r}, is {_SHORT.repr(value)}, which {why}")

    def _parse(self, value: Any) -> dt.datetime | None:
        if isinstance(value, dt.date):
            return value if isinstance(value, dt.datetime) else dt.datetime.combine(value, dt.time())
        if value is None or (type(value) is str and not (value := value.strip())):
            return None
        if self.pattern is not None and self.pattern not in WORDS:
            if re.search("%[YyGcx]", self.pattern):
                return dt.datetime.strptime(str(value), self.pattern)
            return dt.datetime.strptime(f"{_NO_YEAR:04} {value}", f"%Y {self.pattern}")
        if type(value) in (int, float):
            return self._of_number(value)
        if value[4:5] != "-" and (spelled := number(value)) is not None:
            return self._of_number(spelled)
        try:
            return dt.datetime.fromisoformat(value)
        except ValueError:
            return self._of_text(value)

    def _of_number(self, value: float) -> dt.datetime:
        if self.pattern == "seconds":
            return moment(value)
        if self.pattern == "excel":
            return _EXCEL_DAY_0 + dt.timedelta(seconds=round(value * 86_400, 3))
        for unit in (1, 1e3, 1e6, 1e9):
            if _PLAUSIBLE[0] <= value / unit < _PLAUSIBLE[1]:
                return dt.datetime.fromtimestamp(value / unit, dt.UTC)
        if "19" <= (digits := str(value)) < "21" and len(digits) in _COMPACT:
            return dt.datetime.strptime(digits, _COMPACT[len(digits)])
        raise _Unreadable(
            "is no plausible date. Pass --time-format seconds if it counts seconds, or --time-format excel "
            "if it is a spreadsheet's count of days"
        )

    def _of_text(self, text: str) -> dt.datetime:
        """The day and the clock are read apart: each repeats, and so is read once."""
        if len(text) > _LONGEST:
            raise ValueError
        if not (found := _CLOCK_AND_ZONE.search(text)):
            return _day(text, self.pattern)
        clock, offset, zone_name = found.groups()
        day = _day(f"{text[: found.start()]} {text[found.end() :]}".strip(" ,[]"), self.pattern)
        is_utc = zone_name in ("Z", "UTC", "GMT")
        time = dt.datetime.combine(day, _clock(f"{clock} {'+00' if is_utc else offset or ''}"))
        if zone_name is None or is_utc:
            return time
        # An abbreviation means nothing by itself: CST is in America, China and Cuba.
        for fold in (0, 1):
            if (local := time.replace(tzinfo=self.zone, fold=fold)).tzname() == zone_name:
                return local
        raise _Unreadable(f"is in the zone {zone_name}. Name that with --timezone, such as Europe/Berlin")

    def _with_year(self, time: dt.datetime) -> dt.datetime:
        if self.written is None:
            raise _Unreadable("has no year")
        latest = self.written + dt.timedelta(days=2)
        return time.replace(year=latest.year - ((time.month, time.day) > (latest.month, latest.day)))

    def _local(self, time: dt.datetime, near: dt.datetime | None) -> dt.datetime:
        first = dt.datetime.combine(time, time.time(), self.zone)
        if self.zone is dt.UTC or near is None:
            return first
        second = first.replace(fold=1)
        if not (step := second.timestamp() - first.timestamp()) > 0:
            return first
        return second if near.timestamp() >= first.timestamp() + step / 2 else first

    def seconds(self, name: Hashable, value: Any, near: float = math.nan) -> float:
        """`read`, in seconds since 1970, with NaN for a missing time."""
        time = self.read(name, value, None if self.zone is dt.UTC or math.isnan(near) else moment(near))
        return math.nan if time is None else time.timestamp()


def joined(*parts: Any) -> str:
    """A date and a clock time as one text. Workbooks and frames keep a date as its midnight."""
    values = (part if type(part) is str or is_container(part) else scalar("time", part) for part in parts)
    return " ".join(str(value).removesuffix(" 00:00:00") for value in values if value not in (None, ""))


def may_swap(value: Any) -> bool:
    """Whether a value is a date that starts with its day and month, in either order."""
    return type(value) is str and _DAY_OR_MONTH_FIRST.match(value.strip()) is not None


def orders(value: Any) -> tuple[str, ...]:
    """The orders of day and month that a value allows, if the order matters to it."""
    if not (type(value) is str and (found := _DAY_OR_MONTH_FIRST.match(value.strip()))):
        return ()
    first, second = int(found[1]), int(found[3])
    return () if first == second else ("dmy",) * (second <= 12) + ("mdy",) * (first <= 12)


class _Unreadable(Exception):
    """Ends the sentence "the time is ..., which"."""


_SHORT = reprlib.Repr()
_SHORT.maxstring = 60


@functools.lru_cache(1024)
def _day(text: str, order: str | None) -> dt.datetime:
    from dateutil import parser

    if not text:
        raise _Unreadable("has no date. If another column has that, pass --time for each")
    possible = orders(text)
    if len(possible) == 2 and order not in possible:
        raise _Unreadable(
            "could have the day or the month first. Pass --time-format dmy or --time-format mdy"
        )
    if order in ("dmy", "mdy") and possible and order not in possible:
        raise _Unreadable(f"doesn't have the {'day' if order == 'dmy' else 'month'} first, as the others do")
    # The library makes a date of nearly anything, such as "5" or "Monday".
    if not (_DAY_OR_MONTH_FIRST.fullmatch(text) or _YEAR_FIRST_OR_MONTH_NAME.match(text)):
        raise ValueError
    is_day_first = order == "dmy" and order in possible
    return parser.parse(text, default=dt.datetime(_NO_YEAR, 1, 1), dayfirst=is_day_first, ignoretz=True)


@functools.lru_cache(1 << 12)
def _clock(text: str) -> dt.time:
    from dateutil import parser

    time = parser.parse(text)
    offset = time.utcoffset()
    return time.time().replace(tzinfo=None if offset is None else dt.timezone(offset))
