"""Silences and routine cycles, all by the time in the data."""

import asyncio
import random

import pandas as pd
import pytest

from river_catdrift import aio, cluster, datasets
from river_catdrift.evolution import Drift, Silent

HOUR, DAY = 3600, 86400
MONDAY = 1772409600


def feed(**devices):
    rows = [{"device": name, "t": MONDAY + t, "on": 1} for name, times in devices.items() for t in times]
    return sorted(rows, key=lambda row: row["t"])


@pytest.fixture
def silences(run):
    async def silences(rows, **options):
        _, events = await run(cluster.KModes(1), rows, key="device", time="t", **options)
        return [(e.key, e.time.timestamp() - MONDAY) for e in events if isinstance(e, Silent)]

    return silences


@pytest.mark.parametrize("options", [{}, {"mailbox_size": 7, "keys_in_memory": 1}], ids=["whole", "evicted"])
@pytest.mark.parametrize("shape", [list, pd.DataFrame])
async def test_each_key_is_judged_by_its_own_rhythm(silences, options, shape):
    rows = feed(
        quick=range(0, 5 * HOUR, 60), slow=range(0, 2 * DAY, HOUR), alive=range(0, 3 * DAY, HOUR // 2)
    )
    (first, when_quick), (second, when_slow) = sorted(await silences(shape(rows), **options))
    assert (first, second) == ("quick", "slow")
    assert 3 < (when_quick - (5 * HOUR - 60)) / 60 < 4 and 3 < (when_slow - (2 * DAY - HOUR)) / HOUR < 4


@pytest.mark.parametrize("seed", range(5))
async def test_nights_and_weekends_are_not_silences(silences, seed):
    rng = random.Random(seed)

    def awake(days):
        return [day * DAY + rng.uniform(7, 23) * HOUR for day in days for _ in range(20)]

    rows = feed(home=awake(range(40)), office=awake(d for d in range(40) if d % 7 < 5), dies=awake(range(20)))
    found = await silences(rows)
    assert [key for key, when in found if when > 8 * DAY] == ["dies"]
    assert found[-1][1] < 21 * DAY and "home" not in dict(found)


async def test_many_stored_keys_can_fall_silent_at_once(silences):
    dying = {f"d{n}": range(0, 1200, 60) for n in range(150)}
    rows = feed(alive=[1200, 5000], **dying)
    found = await silences([rows[:-1], rows[-1:]], keys_in_memory=1)
    assert sorted(key for key, _ in found) == sorted(dying)


async def test_the_time_that_the_service_was_down_is_no_silence(silences, tmp_path, monkeypatch):
    now = MONDAY + HOUR
    monkeypatch.setattr("time.time", lambda: now)
    assert await silences(feed(a=range(0, HOUR, 60), b=range(0, HOUR, 60)), state=tmp_path) == []
    now += DAY
    ((key, when),) = await silences(feed(a=range(DAY + HOUR, DAY + 2 * HOUR, 60)), state=tmp_path)
    assert key == "b" and DAY + HOUR < when < DAY + HOUR + 300
    with aio.StoredModels(tmp_path) as stored:
        assert [event.key for event in stored.silences()] == ["b"]


async def test_one_outage_does_not_become_the_rhythm(silences):
    times = [t for t in range(0, 16 * DAY, HOUR) if not 10 * DAY < t < 13 * DAY]
    found = await silences(feed(flaky=times, alive=range(0, 17 * DAY, HOUR)))
    assert [(key, when // DAY) for key, when in found] == [("flaky", 10), ("flaky", 16)]


@pytest.mark.parametrize("error", [-MONDAY, -3 * HOUR, 80 * 365 * DAY])
async def test_a_wrong_clock_makes_nobody_silent(silences, error):
    rows = feed(right=range(0, DAY, 60), wrong=range(30, DAY, 60))
    for row in rows:
        row["t"] += error * (row["device"] == "wrong")
    assert await silences(rows, mailbox_size=15) == []


async def test_a_clock_that_gets_set_is_no_pause(silences):
    rows = feed(booted=[-MONDAY, *range(0, HOUR, 60)], alive=range(0, 2 * HOUR, 60))
    assert [key for key, _ in await silences(rows)] == ["booted"]


async def test_a_file_sorted_by_key_has_no_silences(silences):
    assert await silences(feed(a=range(0, DAY, 60)) + feed(b=range(0, DAY, 60)), mailbox_size=100) == []


async def test_the_dead_device_of_a_home_is_named_within_a_day(run):
    home = datasets.Home(days=14, seed=2)
    (dead,) = [fault for fault in home.faults if fault.kind == "dead"]
    _, events = await run(cluster.KModes(1), home, key="topic", time="last_seen")
    (late,) = [e for e in events if isinstance(e, Silent) and (e.time - home.start).days >= 7]
    assert late.key == dead.device and abs((late.time - dead.start).total_seconds()) < DAY


async def test_a_live_feed_that_stops_is_reported_without_further_rows(monkeypatch):
    monkeypatch.setattr("river_catdrift.drift.silence.MIN_SILENCE", 1.0)

    async def source():
        for _ in range(60):
            yield {"on": 1}
            await asyncio.sleep(0.03)
        await asyncio.Event().wait()

    async with asyncio.timeout(60), aio.Processor(cluster.KModes(1)) as processor:
        async for event in processor.run(source()):
            assert isinstance(event, Silent) and event.row == 59
            processor.stop()


async def test_routine_cycles_can_be_left_out(run, stream):
    rows = [row for day in range(5) for row in stream(2000, seed=day)]
    _, everything = await run(cluster.CatStream(), rows)
    processor, events = await run(cluster.CatStream(), rows, routine=False)
    drifts = [event for event in everything if isinstance(event, Drift)]
    assert [e.row for e in events if isinstance(e, Drift)] == [d.row for d in drifts if not d.routine]
    assert any(d.routine for d in drifts) and processor.drifts == len(drifts)


@pytest.mark.parametrize("seed", range(3))
async def test_a_usual_state_at_unusual_hours_is_a_changed_routine(run, seed):
    rng, rows = random.Random(seed), []
    for time in range(0, 20 * DAY, HOUR // 2):
        hour, left_on = time % DAY / HOUR + rng.gauss(0, 0.3), time > 15.5 * DAY
        rows.append({"t": MONDAY + time, "lamp": "on" if 18 < hour < 23 or (left_on and hour < 6) else "off"})
    processor, events = await run(cluster.CatStream(), rows, time="t")
    (found,) = [event for event in events if isinstance(event, Drift) and event.kind == "timing"]
    assert 16 < (found.time.timestamp() - MONDAY) / DAY < 16.25
    assert "lamp=on" in str(found) and set(found.hours) <= set(range(6))
    assert found.row in [drift.row for drift in processor.model().drifts if drift.kind == "timing"]
