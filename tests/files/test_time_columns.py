import datetime as dt
import os

import pandas as pd
import pytest

from river_catdrift import io
from river_catdrift.core.frames import as_rows
from river_catdrift.evolution import Rejected

EIGHT, MIDNIGHT = "2026-03-13 08:00", "2026-03-13 00:00"


@pytest.fixture
def read(tmp_path):
    """The times, in UTC, of a file with these cells in its column of times, and its bad lines."""

    def read(*cells, **options):
        path = tmp_path / "in.tsv"
        path.write_text("At\tstate\n" + "".join(f"{cell}\ton\n" for cell in cells))
        os.utime(path, (1.8e9, 1.8e9))  # in January 2027
        items = list(io.read_batches(path, time="at", **options))
        times = [row["At"] for item in items if not isinstance(item, Rejected) for row in as_rows(item)]
        shown = [time and f"{time.astimezone(dt.UTC):%Y-%m-%d %H:%M}" for time in times]
        return shown + [item.line for item in items if isinstance(item, Rejected)]

    return read


@pytest.mark.parametrize(
    "cell",
    ["13/03/2026 08:00", "03/13/2026 8:00 AM", "13.03.26 08:00:00", "13/Mar/2026:09:00:00 +0100", "202603130800",
     "20260313080000", "1773388800", "1773388800000", "2026-03-13T09:00:00+01:00", "2026-03-13 08:00:00 UTC",
     "Fri, 13 Mar 2026 09:00:00 GMT+1", "March 13, 2026 8:00:00.5 am", "Mar 13 08:00:00", "2026/03/13 08:00"],
)  # fmt: skip
def test_times_as_people_write_them(read, cell):
    assert read(cell) == [EIGHT]


@pytest.mark.parametrize("cell", ["13.03.2026", "2026/03/13", "13 Mar 2026", "13-Mar-26", "20260313"])
def test_dates_as_people_write_them(read, cell):
    assert read(cell) == [MIDNIGHT]


@pytest.mark.parametrize(
    ("cell", "cause", "options"),
    [
        ("46094.3333334", "no plausible date.*excel", {"time_format": "excel"}),
        ("13.03.2026 08.00", "--time-format", {"time_format": "%d.%m.%Y %H.%M"}),
        ("Fri Mar 13 09:00:00 CET 2026", "--timezone", {"timezone": "Europe/Berlin"}),
    ],
)
def test_a_time_in_doubt_is_named_and_an_option_settles_it(read, cell, cause, options):
    with pytest.raises(io.FileError, match=f"line 2.*{cause}"):
        read(cell)
    assert read(cell, **options) == [EIGHT]


@pytest.mark.parametrize("cell", ["5", "Monday", "08:00:00", "31/02/2026", "1e999", "202613130800"])
def test_what_is_no_time_is_never_made_one(read, cell):
    with pytest.raises(io.FileError, match="the time, 'At'"):
        read(cell)
    assert read(EIGHT, cell, "", EIGHT) == [EIGHT, None, EIGHT, 3]


def test_any_value_of_the_file_settles_day_against_month(read):
    start = ["01/01/2026 08:00"] * 10 + ["01/03/2026 08:00"] * 40_000
    assert read(*start, "13/03/2026 08:00")[-2] == "2026-03-01 08:00"
    assert read("01/03/2026", "01/13/2026", "13/01/2026") == ["2026-01-03 00:00", "2026-01-13 00:00", 4]
    with pytest.raises(io.FileError, match="line 12.*--time-format dmy"):
        read(*start[:20])
    assert read("01/03/2026", time_format="mdy") == ["2026-01-03 00:00"]


def test_stamps_to_the_hour_are_not_seconds(read):
    assert read("2026031307", "2026031308") == ["2026-03-13 07:00", EIGHT]


def test_the_hour_that_autumn_repeats_is_kept_in_order(read):
    cells = [f"2026-10-25 {clock}" for clock in ("01:30", "02:00", "02:30", "02:00", "02:30", "03:00")]
    expected = pd.date_range("2026-10-24 23:30", periods=6, freq="30min").strftime("%Y-%m-%d %H:%M")
    assert read(*cells, timezone="Europe/Berlin") == list(expected)


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet"])
def test_a_date_and_a_clock_time_in_two_columns(tmp_path, kind):
    frame = pd.DataFrame({"day": [dt.datetime(2026, 3, 13)], "clock": [dt.time(8)], "state": ["on"]})
    getattr(frame, f"to_{kind.replace('xlsx', 'excel')}")(tmp_path / f"in.{kind}", index=False)
    [batch] = io.read_batches(tmp_path / f"in.{kind}", time=["day", "clock"])
    assert as_rows(batch) == [{"day": dt.datetime(2026, 3, 13, 8, tzinfo=dt.UTC), "state": "on"}]


@pytest.mark.parametrize(
    "option", [{"timezone": "Berlin"}, {"time_format": "DD/MM/YYYY"}, {"time_format": "%Q"}]
)
def test_a_wrong_zone_or_format_is_refused_at_once(option):
    with pytest.raises(ValueError, match="such as"):
        io.read_batches("no such file", **option)
