"""The times that models get, and that a key's drifts depend on nothing else than those and its rows."""

import contextlib
import json
import math
import random
from dataclasses import replace

import pandas as pd
import polars as pl
import pytest

from river_catdrift import aio, cluster, compose, drift, io
from river_catdrift.aio.config import Config
from river_catdrift.aio.runtime.partition import Partition
from river_catdrift.aio.runtime.work import Work
from river_catdrift.cli import main

MONDAY = 1772409600


def fridge(n_rows=3000):
    """A row a minute, of which a few have no time. It leaks for a while, and later warms up for good."""
    rng = random.Random(0)
    for row in range(n_rows):
        celsius = round(rng.gauss(4 if row < 2400 else 13, 0.3), 1)
        t = None if row % 401 == 400 else MONDAY + 60 * row
        yield {"time": t, "leak": "wet" if 1500 <= row < 1540 else "dry", "celsius": celsius}


def told(events):
    return [replace(e, key=None, time=None) for e in events if e.type in ("drift", "recovered")]


def by_hand(frame):
    model, events = cluster.CatStream(), []
    for x in frame.to_dict("records"):
        t = x.pop("time")
        model.learn_one(x, t=pd.Timestamp(t) if isinstance(t, str) else t)
        events += model.events
    return told(events)


def cut(frame, seed):
    edges = [0, *sorted(random.Random(seed).sample(range(1, len(frame)), 12)), len(frame)]
    return [frame[a:b] for a, b in zip(edges, edges[1:])]


def as_messages(frame, path):
    return [("site/device", json.dumps(x)) for x in pl.from_pandas(frame).to_dicts()]


def as_file(frame, path):
    frame.to_csv(path / "rows.csv", index=False)
    return io.read_batches(path / "rows.csv")


ROUTES = {
    "rows": lambda frame, path: frame.to_dict("records"),
    "frame": lambda frame, path: frame,
    "frames": lambda frame, path: cut(frame, 1),
    "polars frames": lambda frame, path: cut(pl.from_pandas(frame), 2),
    "file": as_file,
    "messages": as_messages,
}


@pytest.fixture(scope="module", params=["fridge", "office"])
def recording(request, data_file):
    """A frame with a column "time", and what a bare model tells of it."""
    if request.param == "fridge":
        frame = pd.DataFrame(fridge())
    else:
        frame = pd.read_csv(data_file("feeds/occupancy/datatest2.csv.gz")).drop(columns="class")
    return frame, by_hand(frame)


@pytest.mark.parametrize("route", ROUTES)
async def test_a_key_s_drifts_are_the_same_by_every_route(run, recording, route, tmp_path):
    frame, expected = recording
    options = {"key": "topic"} if route == "messages" else {}
    source = ROUTES[route](frame, tmp_path)
    _, events = await run(cluster.CatStream(), source, time="time", mailbox_size=37, **options)
    assert told(events) == expected
    assert expected


async def test_keys_that_share_frames_and_go_to_disk_have_their_own_drifts(run, tmp_path):
    frame = pd.DataFrame(fridge())
    both = pd.concat([frame.assign(device="a"), frame.assign(device="b")]).sort_index(kind="stable")
    events = []
    for part in cut(both, 3):
        options = {"key": "device", "time": "time", "state": tmp_path, "keys_in_memory": 1}
        events += (await run(cluster.CatStream(), part, **options))[1]
    assert (
        told(e for e in events if e.key == "a") == told(e for e in events if e.key == "b") == by_hand(frame)
    )


async def test_times_reach_a_model_inside_a_pipeline(run):
    pipeline = compose.Watch(drift.CatDrift()) | cluster.KModes(2, seed=1)
    _, events = await run(pipeline, fridge(), time="time")
    assert told(events) == by_hand(pd.DataFrame(fridge()))


async def test_a_recovery_goes_wherever_its_drift_goes(run, tmp_path, capsys):
    log, folder = tmp_path / "events.jsonl", tmp_path / "state"
    options = {"time": "time", "state": folder, "sinks": [aio.JSONLines(log)], "routine": False}
    _, events = await run(cluster.CatStream(), fridge(2000), **options)
    leak, over = (event for event in events if getattr(event, "onset", None) == 1500)
    assert (over.type, over.incident, over.end) == ("recovered", leak.incident, 1540)
    assert leak.onset_time.timestamp() == MONDAY + 60 * 1500
    line = json.loads(aio.as_json(over))
    assert line in map(json.loads, log.read_text().splitlines())
    with contextlib.suppress(SystemExit):
        main(["status", str(folder)])
    assert json.loads(capsys.readouterr().out)["recent_recovered"] == [line]


class Listener(drift.CatDrift):
    """Notes the times that it is given."""

    def __init__(self):
        super().__init__()
        self.times = []

    def update(self, x, t=None):
        self.times.append(None if t is None or math.isnan(t) else t - MONDAY)


def heard(*batches, live=True):
    """The times that a model gets for batches of messages, each given as arrival times and the outages so far."""
    partition = Partition(Config(Listener()), lambda key: None)
    for arrivals, outages in batches:
        items = [("door", b'{"open": 1}', False, MONDAY + arrival) for arrival in arrivals]
        spans = tuple((MONDAY + start, MONDAY + end) for start, end in outages)
        partition.apply(
            Work.from_bytes(Work("messages", items, items[-1][3], live, outages=spans).to_bytes())
        )
    return partition.tasks[None].adapter.model.times


BEAT = [60 * minute + 0.7 for minute in range(20)]


def test_a_live_source_s_rows_get_their_arrival_in_whole_seconds():
    assert heard((BEAT, [])) == list(range(0, 1200, 60))
    assert heard((BEAT, []), live=False) == [None] * 20


@pytest.mark.parametrize("size", [1, 4, 100])
def test_a_backlog_has_no_times(size):
    arrivals = [1800 + row / 10 for row in range(10)] + [1860, 1920, 1920.5]
    after = [(arrivals[start : start + size], [(1150, 1800)]) for start in range(0, len(arrivals), size)]
    assert heard((BEAT, []), *after)[20:] == [None] * 10 + [1860, 1920, 1920]


def test_our_own_outage_is_no_pause_of_the_device_and_a_brief_one_costs_no_time():
    assert heard((BEAT, []), ([1830, 1890], [(1150, 1800)]))[20:] == [None, 1890]
    assert heard((BEAT, []), ([1200, 1260], [(1150, 1153)]))[20:] == [1200, 1260]


def test_times_that_begin_late_are_no_change():
    """As when a source turns out to be live, or a model from before there were times goes on."""
    rng, detector, time = random.Random(0), drift.CatDrift(), MONDAY
    for row in range(1200):
        time += rng.choice([2, 2, 2, 4])
        detector.update({"door": rng.choice(["open", "shut"])}, t=time if row >= 560 else None)
    assert detector.drifts == []
