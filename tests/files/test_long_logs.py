import random
import tracemalloc

import pandas as pd
import pytest

from river_catdrift import io
from river_catdrift.evolution import Rejected

START = 1_772_352_000


def pivoted(log, **options):
    reports = [dict(zip(("name", "value", "at", "house"), report)) for report in log]
    items = list(
        io.pivot(({**r, "at": START + r["at"]} for r in reports), "name", "value", time="at", **options)
    )
    rows = [row for item in items if not isinstance(item, Rejected) for row in item]
    return [(row.pop("at").timestamp() - START, row) for row in rows]


def test_a_row_holds_every_latest_value_in_time_order():
    log = [("door", "open", 0), ("door", "shut", 9), ("door", "open", 9), ("temp", 21.5, 0), ("temp", 22, 5)]
    assert pivoted([*log, ("noise", 1, 7), (None, 1, 8)], ignore=["noise"]) == [
        (0, {"door": "open", "temp": 21.5}),
        (5, {"door": "open", "temp": 22}),
        (9, {"door": "shut", "temp": 22}),
        (9, {"door": "open", "temp": 22}),
    ]


def test_each_key_has_entities_of_its_own():
    log = [("door", "open", 0, "a"), ("door", "shut", 0, "b"), ("temp", 20, 0, "a")]
    assert pivoted(log, key="house") == [
        (0, {"house": "a", "door": "open", "temp": 20}),
        (0, {"house": "b", "door": "shut"}),
    ]


def test_a_sensor_that_chatters_does_not_outweigh_the_others():
    calm = [(f"room{n}", second, second + n) for n in range(5) for second in range(0, 86_400, 600)]
    chatter = [("plug", second, second + 0.5) for second in range(40_000, 47_200)]
    rows = pivoted(calm + chatter)
    assert len(pivoted(calm)) == len(calm) < len(rows) < 1.1 * len(calm)
    assert all(row["plug"] == int(at - 0.5) for at, row in rows if 40_001 < at < 47_200)


def test_too_many_entities_are_refused():
    with pytest.raises(io.FileError, match="more than 1,000 values. --key"):
        pivoted([(f"id{n}", 1, 0) for n in range(1001)])


def test_a_frame_is_a_source():
    frame = pd.DataFrame({"n": ["a", "b"], "v": [1, 2], "at": pd.to_datetime(["2026-03-14", "2026-03-13"])})
    [rows] = io.pivot(frame, "n", "v", time="at")
    assert [(row["at"].day, row.get("a"), row["b"]) for row in rows] == [(13, None, 2), (14, 1, 2)]


def test_sorting_does_not_hold_the_rows_in_memory():
    draw, count = random.Random(0), 20_000
    rows = ({"at": START + draw.randrange(10**6), "text": f"{n:01000}"} for n in range(count))
    tracemalloc.start()
    try:
        times = [row["at"].timestamp() for batch in io.in_time_order(rows, "at") for row in batch]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(times) == count
    assert times == sorted(times)
    assert peak < 15_000_000  # the rows take 25 MB
