"""The rule of silence, and that no clock, burst or outage makes it untrue."""

import asyncio
import datetime as dt
import json
import pickle
import random
import time

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from river_catdrift import cluster, drift, io
from river_catdrift.io.files.recording import Recorded

HOUR, DAY, MONDAY = 3600, 86400, 1772409600


def told(times):
    """The times of the messages before the silences."""
    silence, found = drift.Silence(), []
    for each in times:
        last = silence.last
        silence.update(each)
        found += [last] * silence.drift_detected
    return found, silence


def test_a_silence_is_detected_once_and_holds_until_the_next_message():
    _, silence = told(range(0, HOUR, 60))
    silence = pickle.loads(pickle.dumps(silence))
    assert not silence.check(HOUR + 120)
    assert [(silence.check(HOUR + t), silence.drift_detected) for t in (600, 700)] == [
        (True, True),
        (True, False),
    ]
    silence.update(dt.datetime.fromtimestamp(2 * HOUR, dt.UTC))
    assert not (silence.silent or silence.drift_detected or silence.check(2 * HOUR + 60))
    with pytest.raises(ValueError, match="none"):
        silence.update(None)


@given(st.integers(2, 40), st.floats(0.5, 3), st.sampled_from([1, 2, 3]))
def test_neither_a_burst_nor_repeats_shorten_a_rhythm(n_burst, seconds, n_copies):
    beats = [300 * n + 0.3 * copy for n in range(1, 100) if n not in (60, 61) for copy in range(n_copies)]
    found, silence = told([seconds * n / n_burst for n in range(n_burst)] + beats)
    assert found == [] and silence.check(beats[-1] + HOUR)


@pytest.mark.parametrize("start", [300, 6 * HOUR, 2 * DAY, 20 * DAY])
def test_an_outage_does_not_lengthen_a_rhythm(start):
    _, silence = told(t for t in range(0, start + 6 * DAY, 60) if not start < t < start + 13 * HOUR)
    assert silence.patience < 300


def test_a_pause_that_recurs_each_night_becomes_usual():
    found, _ = told(t for t in range(0, 10 * DAY, 60) if 8 * HOUR < t % DAY < 18 * HOUR)
    assert [t // DAY for t in found] == [0, 1]


def test_an_accepted_or_excused_pause_is_no_silence():
    _, silence = told(range(0, HOUR, 60))
    silence.excuse(HOUR, 2 * HOUR)
    assert not silence.check(2 * HOUR + 60) and silence.check(3 * HOUR)
    silence.accept()
    silence.update(4 * HOUR)
    assert not silence.check(6 * HOUR)


def beating(devices, n_beats=200, missing=lambda device, n: False):
    return [
        {"k": device, "t": MONDAY + 60 * n + offset, "on": 1}
        for n in range(n_beats)
        for offset, device in enumerate(devices)
        if not missing(device, n)
    ]


@pytest.fixture(scope="session")
def events(run):
    async def events(source, **options):
        _, found = await run(cluster.KModes(1), source, **options or {"key": "k", "time": "t"})
        return [event for event in found if event.type in ("silent", "recovered")]

    return events


def outline(events):
    return [(event.type, event.topic or event.key) for event in events]


@settings(max_examples=25)
@given(
    st.sampled_from([HOUR, -HOUR, 30 * DAY, -30 * DAY]),
    st.sampled_from(
        [range(200), range(50, 200), range(50, 51), range(50, 70), range(118, 122), range(199, 200)]
    ),
    st.sampled_from("abd"),
    st.sampled_from([7, 4096]),
)
def test_one_wrong_clock_neither_makes_nor_hides_a_silence(events, error, beats, wrong, size):
    rows = beating(
        "abcd", missing=lambda device, n: (device == "c" and n >= 120) or (device == "b" and n in (90, 91))
    )
    for row in rows:
        row["t"] += error * (row["k"] == wrong and (row["t"] - MONDAY) // 60 in beats)
    found = asyncio.run(events(rows, key="k", time="t", mailbox_size=size))
    assert outline(found) == [("silent", "c")] and 120 < (found[0].time.timestamp() - MONDAY) / 60 < 124


@pytest.mark.parametrize(("start", "n_events"), [("2026-03-29 02:00", 0), ("2026-03-22 02:00", 6)])
async def test_the_hour_that_clocks_skip_is_no_silence_but_any_other_is(events, start, n_events):
    gap = pd.Timestamp(start).timestamp()
    times = [t for t in range(int(gap) - DAY, int(gap) + DAY, 300) if not gap <= t < gap + HOUR]
    assert len(await events([{"k": k, "t": t, "on": 1} for t in times for k in "abc"])) == n_events


@pytest.mark.parametrize("alive", ["", "z"])
async def test_keys_that_fall_silent_together_share_an_incident_and_each_return_is_told(events, alive):
    def missing(device, n):
        return (device in "abc" and 50 <= n < 80) or (device == "a" and n >= 150)

    *together, alone = await events(beating(f"abc{alive}", missing=missing))
    assert sorted(outline(together)) == [(type, key) for type in ("recovered", "silent") for key in "abc"]
    assert {event.incident for event in together} == {alone.incident - 1} and alone.key == "a"
    back = next(event for event in together if event.type == "recovered")
    assert (back.silence, back.row) == (31 * 60, 50) and str(back).endswith("is back after 0:31:00.")


def recorded(messages):
    batch = io.Messages()
    batch += [Recorded(topic, payload.encode(), False, MONDAY + t) for t, topic, payload in sorted(messages)]
    return [batch]


async def test_a_live_feed_is_judged_by_arrival(events):
    rng = random.Random(0)
    messages = [
        (60 * n, topic, json.dumps({"t": MONDAY + rng.randrange(30 * DAY)}))
        for n in range(100)
        for topic in "ab"[: 1 + (n < 50)]
    ]
    (silent,) = await events(recorded(messages), key="topic", time="t")
    assert silent.key == "b" and 52 < (silent.time.timestamp() - MONDAY) / 60 < 54


async def test_a_bare_value_falls_silent_and_stops_being_repeated(run):
    class Rows(cluster.CatStream):
        def predict_learn_many(self, X, t=None):
            seen.extend(X)
            return super().predict_learn_many(X, t)

    seen = []
    messages = [(60 * n, "home/door", "shut") for n in range(900)]
    messages += [(60 * n + 1, "home/temp", "21") for n in range(900) if not 300 <= n < 700]
    _, events = await run(Rows(), recorded(messages), key="topic:auto")
    alerts = [event for event in events if event.type in ("silent", "recovered", "drift")]
    assert [(e.type, getattr(e, "topic", None)) for e in alerts if "between rows" not in str(e)][:1] == [
        ("silent", "home/temp")
    ]
    assert ("recovered", "home/temp") in outline(e for e in alerts if e.type == "recovered")
    assert not any("missing" in str(event) for event in alerts)
    assert 390 < sum("home/temp" not in row for row in seen) < 402


@pytest.mark.parametrize(
    ("data", "status", "offline", "online"),
    [
        (("z2m/hall", "{}"), "z2m/hall/availability", '{"state":"offline"}', '{"state":"online"}'),
        (("tele/plug/SENSOR", '{"a":1}'), "tele/plug/LWT", "Offline", "Online"),
        (("node/sensor/temp/state", "21"), "node/status", "offline", "online"),
        (("homie/car/engine/speed", "21"), "homie/car/$state", "lost", "ready"),
    ],
)
async def test_offline_is_a_silence_of_its_device(run, data, status, offline, online):
    messages = [
        data,
        (status, online),
        ("z2m/hallway", '{"a":1}'),
        (status, offline),
        (status, offline),
        (status, online),
    ]
    processor, (silent, back) = await run(cluster.CatStream(), messages, key="topic:auto")
    assert (
        outline([silent, back]) == [("silent", data[0]), ("recovered", data[0])]
        and len(processor.keys()) == 2
    )
    assert silent.offline and "offline" in str(silent) and silent.incident == back.incident


async def test_offline_counts_before_any_row_has_had_a_time(events):
    messages = [("a", "{}"), ("a/status", "offline"), ("a", "{}"), ("new/status", "offline")]
    found = await events(messages, key="topic:auto", time="t")
    assert outline(found) == [("silent", "a"), ("recovered", "a"), ("silent", "new")]


async def test_a_quiet_device_that_stays_online_is_not_silent(events):
    rng = random.Random(0)
    door = [(rng.uniform(0, 10 * DAY), "z2m/door", '{"a":1}') for _ in range(500)]
    door += [(t, "z2m/clock", '{"a":1}') for t in range(0, 11 * DAY + 12 * HOUR, HOUR)]
    assert outline(await events(recorded(door), key="topic:auto")) == [("silent", "z2m/door")]
    online = [(0, "z2m/door/availability", "online")]
    assert await events(recorded(door + online), key="topic:auto") == []


@pytest.mark.parametrize("jump", [HOUR, -HOUR])
async def test_a_jump_of_our_own_clock_neither_makes_nor_hides_a_silence(events, monkeypatch, jump):
    now = [float(MONDAY)]
    monkeypatch.setattr(time, "time", lambda: now[0])
    monkeypatch.setattr("river_catdrift.aio.sources.feed._LIVE_AFTER", 0.0)

    async def source():
        for n in range(120):
            now[0] += 1 + jump * (n == 60)
            for key in "ab"[: 1 + (n < 80)]:
                yield key, "{}"
            await asyncio.sleep(0.01)

    assert outline(await events(source(), key="topic")) == [("silent", "b")]


def test_a_real_flat_has_under_one_incident_a_week(data_file):
    from benchmarks.silence import silences

    frame = pd.read_csv(data_file("feeds/open_smart_home_events.csv.gz"))[["time", "sensor"]]
    death = frame["time"].min() + 70 * DAY
    found = silences(frame[(frame["sensor"] != "Room1_Humidity") | (frame["time"] < death)])
    assert len({event.incident for event in found}) <= 89 / 7
    assert found[-1].key == "Room1_Humidity" and found[-1].time.timestamp() < death + DAY
