"""What may be given as a row's time, and the one form that it is brought into: seconds since 1970."""

from __future__ import annotations

import datetime as dt
import decimal
import math
import numbers
import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import RowError

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_NAIVE_EPOCH = _EPOCH.replace(tzinfo=None)
_FIRST = dt.datetime.min.replace(tzinfo=dt.UTC).timestamp()
_LAST = dt.datetime.max.replace(microsecond=0, tzinfo=dt.UTC).timestamp()


def seconds(t: Any) -> float:
    """A date, a datetime or a number as seconds since 1970. No zone means UTC, and a missing time is NaN."""
    number = t if type(t) is float else _as_number(t)
    if number < _FIRST or number > _LAST:
        raise _out_of_range(t)
    return number


def seconds_of(times: Any, n_rows: int) -> NDArray[np.float64]:
    """`seconds` for each of a batch's times: a list, an array, or a pandas or Polars series."""
    is_single = isinstance(times, str | bytes | dict | set) or not hasattr(times, "__len__")
    if is_single or len(getattr(times, "shape", [n_rows])) != 1:
        raise RowError(f"a batch needs a list, array or series of times, not {reprlib.repr(times)}")
    if len(times) != n_rows:
        raise RowError(f"there are {len(times):,} times for {n_rows:,} rows")
    if hasattr(times, "__array__") and not np.ma.is_masked(times):
        has_zone = getattr(getattr(times, "dtype", None), "tz", None) is not None
        array = np.asarray(times, dtype="datetime64[us]" if has_zone else None)
        if array.dtype.kind in "Mfiu":
            result = _from_datetimes(array) if array.dtype.kind == "M" else array.astype(np.float64)
            if (is_outside := (result < _FIRST) | (result > _LAST)).any():
                raise _out_of_range(array[is_outside.argmax()])
            return result
    return np.fromiter(map(seconds, times), np.float64, n_rows)


def moment(seconds: float) -> dt.datetime:
    """The datetime, in UTC, of seconds since 1970."""
    return _EPOCH + dt.timedelta(seconds=seconds)  # on Windows, `fromtimestamp` refuses times before 1970


def _as_number(t: Any) -> float:
    if type(t) is dt.datetime:
        return (t - (_NAIVE_EPOCH if t.utcoffset() is None else _EPOCH)).total_seconds()
    if t is None or t is np.ma.masked or type(t).__name__ == "NAType":
        return math.nan
    if hasattr(t, "to_datetime64"):  # pandas' Timestamp and NaT
        t = t.to_datetime64()
    if isinstance(t, np.datetime64):
        return float(_from_datetimes(np.asarray(t)))
    if isinstance(t, dt.datetime):
        return _as_number(dt.datetime.combine(t.date(), t.timetz()))
    if isinstance(t, dt.date):
        return (t - _EPOCH.date()).total_seconds()
    if isinstance(t, numbers.Real | decimal.Decimal) and not isinstance(t, bool | np.timedelta64):
        try:
            return float(t)
        except OverflowError:
            raise _out_of_range(math.inf) from None
    raise RowError(
        f"a time must be a datetime or seconds since 1970, not the {type(t).__name__} {reprlib.repr(t)}"
    )


def _from_datetimes(array: NDArray[Any]) -> NDArray[np.float64]:
    # Whole microseconds, as in a datetime, so that every form of one time gives the same float.
    whole = array.astype("datetime64[s]")
    microseconds = (array - whole).astype("timedelta64[us]").astype(np.int64)
    return np.where(np.isnat(array), np.nan, (whole.astype(np.int64) * 1e6 + microseconds) / 1e6)


def _out_of_range(t: Any) -> RowError:
    hint = ". A number is read as seconds since 1970, not milliseconds" if isinstance(t, numbers.Real) else ""
    return RowError(f"the time {t} is not within the years 1 to 9999{hint}")
