"""Every form of a time gives the same seconds, and what is no time is refused with its cause."""

import datetime as dt
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest

from river_catdrift.core.errors import RowError
from river_catdrift.core.times import moment, seconds, seconds_of

NOON = dt.datetime(2024, 3, 1, 12, 0, 0, 123457)
IN_UTC = NOON.replace(tzinfo=dt.UTC)
SECONDS = IN_UTC.timestamp()


@pytest.mark.parametrize(
    "t",
    [
        SECONDS,
        np.float64(SECONDS),
        NOON,
        IN_UTC.astimezone(dt.timezone(dt.timedelta(hours=-5))),
        np.datetime64(NOON, "ns") + np.timedelta64(700, "ns"),
        pd.Timestamp(NOON),
        pd.Timestamp(IN_UTC).tz_convert("Asia/Tokyo"),
    ],
)
def test_every_form_of_a_time_gives_the_same_seconds(t):
    assert seconds(t) == seconds_of([t], 1)[0] == SECONDS
    assert moment(seconds(t)) == IN_UTC


def test_a_date_is_its_midnight():
    days = [dt.date(1969, 12, 31)]
    assert seconds(days[0]) == seconds(np.datetime64(days[0])) == seconds_of(pl.Series(days), 1)[0] == -86400


@pytest.mark.parametrize("t", [None, math.nan, pd.NaT, pd.NA, np.datetime64("NaT", "s")])
def test_a_missing_time_is_nan(t):
    assert math.isnan(seconds(t))


@pytest.mark.parametrize(
    "times",
    [
        [NOON, None],
        np.array([SECONDS, np.nan]),
        np.ma.array([SECONDS, 0], mask=[False, True]),
        np.array([NOON, None], dtype="datetime64[ns]"),
        pd.Series([NOON, None], index=[7, 3]),
        pd.Series([SECONDS, None], dtype="Float64"),
        pd.Series([IN_UTC, None]).dt.tz_convert("Asia/Tokyo"),
        pd.DatetimeIndex([IN_UTC, None]).tz_convert("Asia/Tokyo"),
        pl.Series([NOON, None]),
        pl.Series([IN_UTC, None]).dt.convert_time_zone("Asia/Tokyo"),
    ],
)
def test_every_form_of_a_batch_s_times(times):
    np.testing.assert_array_equal(seconds_of(times, 2), [SECONDS, np.nan])


@pytest.mark.parametrize(
    ("t", "cause"),
    [
        ("2024-03-01", "not the str"),
        (True, "not the bool"),
        (np.timedelta64(5, "s"), "not the timedelta64"),
        (SECONDS * 1000, "not milliseconds"),
        (-math.inf, "years 1 to 9999"),
        (2**1024, "years 1 to 9999"),
        (np.datetime64("400000-01-01"), "years 1 to 9999"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_no_time_is_refused(t, cause):
    for read in (lambda: seconds(t), lambda: seconds_of([t], 1), lambda: seconds_of(np.array([t]), 1)):
        with pytest.raises(RowError, match=cause):
            read()


def test_a_batch_needs_one_time_for_each_row():
    with pytest.raises(RowError, match="2 times for 3 rows"):
        seconds_of([1.0, 2.0], 3)
    for times in (SECONDS, NOON, "abc", np.zeros((3, 1)), np.array(5.0)):
        with pytest.raises(RowError, match="list, array or series"):
            seconds_of(times, 3)
