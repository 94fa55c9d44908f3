"""Every figure that a drift or a recovery states can be recomputed from the rows."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from benchmarks.alerts import everyday, faults
from river_catdrift import datasets, drift
from river_catdrift.evolution import Interval
from tests.planted import planted


def holds(column, value):
    return column.between(value.low, value.high) if isinstance(value, Interval) else column == value


def recomputed(found, frame, times, rows):
    """A finding's figure by its documented definition."""
    rows = slice(*rows)
    if found.attribute is None:
        return pd.Series(times).diff()[rows].mean()
    column = frame[found.attribute]
    known = column.ffill()
    if found.what == "level":
        return column[rows].mean()
    if found.what in ("spread", "rate"):
        steps = known.diff().where(column.notna())
        return (steps.abs() if found.what == "spread" else steps.where(steps >= 0)).ffill()[rows].mean()
    if found.what in ("stuck", "flapping"):
        return ((known != known.shift()) & known.shift().notna())[rows].mean()
    if found.what == "missing":
        return column[rows].isna().mean()
    if found.what == "order":
        return ((known.shift() == found.value[0]) & (column == found.value[1]))[rows].mean()
    if found.value is None:
        places = pd.Series(range(len(column))).groupby(column).diff()
        return (~(places <= 256))[rows].mean()
    is_given = holds(frame[found.given[0]], found.given[1]) if found.given else pd.Series(True, frame.index)
    return holds(column, found.value)[rows][is_given[rows]].mean()


def assert_true_figures(frame, times=None):
    detector = drift.CatDrift()
    detector.update_many(frame, t=times)
    events = [event for event in detector.events if event.type in ("drift", "recovered")]
    assert events
    for event in events:
        assert event.findings or event.type == "recovered"
        for found in event.findings:
            assert found.before_rows[0] < found.before_rows[1] <= found.after_rows[0] < found.after_rows[1]
            assert found.after_rows[1] <= event.row + 1
            assert found.after == pytest.approx(
                recomputed(found, frame, times, found.after_rows), 1e-4, 1e-6
            ), event
            if getattr(event, "hours", None):
                continue
            assert found.before == pytest.approx(
                recomputed(found, frame, times, found.before_rows), 1e-4, 1e-6
            ), event
            if found.usual:
                earlier = frame[found.attribute][slice(*found.before_rows)]
                assert (found.usual.low, found.usual.high) == (earlier.min(), earlier.max())
            if found.latest is not None:
                assert found.latest == frame[found.attribute][slice(*found.after_rows)].dropna().iloc[-1]
        assert_true_plots(event, frame, times)
    return events


def assert_true_plots(event, frame, times):
    for plot in getattr(event, "plots", ()):
        found = next(found for found in event.findings if found.attribute == plot.attribute)
        assert plot.rows[0] < found.after_rows[0] and found.after_rows[0] in plot.rows
        for rows, value in zip(pairwise([*plot.rows, event.row + 1]), plot.values):
            expected = recomputed(replace(found, what=plot.measure), frame, times, rows)
            value = np.nan if value is None else value
            assert value == pytest.approx(expected, 1e-3, 1e-4, nan_ok=True) or rows[0] == 0, (event, rows)


@pytest.mark.parametrize(
    "fault", [*faults.LISTED, "category sticks", "half the users are new", "meter stops"]
)
def test_everyday_faults_that_end(fault):
    frame = everyday.feed(fault, "noise", seed=3)
    end = faults.FAULT_AT + (250 if "fridge" not in fault and "users are" not in fault else 1500)
    frame = pd.concat([frame[7000:end], frame[:500]], ignore_index=True)
    assert_true_figures(frame, everyday.TIMES[: len(frame)])


def test_a_change_that_began_before_the_latest_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=30_000) + 0.13 * (np.arange(30_000) > 22_000)})
    (found, *_) = assert_true_figures(frame)
    assert found.findings[0].before_rows[0] < found.row - 1024


def test_rows_that_slow_down():
    times = np.random.default_rng(0).exponential(np.repeat([10, 100, 10], [3000, 200, 300])).cumsum()
    assert_true_figures(pd.DataFrame({"on": [1] * len(times)}), times)


@pytest.mark.parametrize("kind", [datasets.ClassMix, datasets.Rewired])
def test_clusters_that_shift_or_come_apart(kind):
    stream = kind(list(zip(*planted(range(5), 2000, 0))), seed=0)
    assert_true_figures(pd.DataFrame(list(stream.rows())[:8000]))


@pytest.mark.parametrize("name", ["batadal/test", "occupancy/datatest2", "open_smart_home_10min"])
def test_real_feeds(name, data_file):
    frame = pd.read_csv(data_file(f"feeds/{name}.csv.gz")).drop(columns="class", errors="ignore")
    times = pd.to_datetime(frame.pop("time")).astype("datetime64[s]").astype(int).to_numpy(float)
    assert_true_figures(frame, times)
