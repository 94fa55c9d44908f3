"""One change is one drift, and its end is told: as a recovery, or as a drift if it had become the new normal."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from benchmarks.alerts import faults
from river_catdrift import drift

pytestmark = pytest.mark.filterwarnings("error")

MONDAY = 1772409600
TIMES = MONDAY + 60.0 * faults.ROW


def events_of(t=TIMES, **columns):
    detector = drift.CatDrift()
    detector.update_many(pd.DataFrame(columns), t=t)
    return [event for event in detector.events if event.type in ("drift", "recovered")]


def during(*spans):
    return sum((start <= faults.ROW) & (stop > faults.ROW) for start, stop in spans).astype(bool)


def mains(*spans):
    return (230 + faults.wandering(np.random.default_rng(0)) - 15 * during(*spans)).round(1)


def test_a_fault_in_several_columns_is_one_drift_and_one_recovery():
    fault = during((5000, 5100))
    told, over = events_of(
        volts=mains((5000, 5100)), alarm=fault, pump=np.where(np.roll(fault, 5), "off", "on")
    )
    assert {found.attribute for found in told.findings} == {"volts", "alarm"}
    assert (told.row, told.onset, told.severity) == (5000, 5000, "high")
    assert told.onset_time == dt.datetime(2026, 3, 5, 11, 20, tzinfo=dt.UTC)
    assert (over.type, over.incident, over.onset) == ("recovered", told.incident, 5000)
    assert 5100 <= over.end <= 5105 < over.row < 5200


@pytest.mark.parametrize("column", [during, mains])
def test_a_rare_fault_is_told_every_time(column):
    spans = [(3000, 3040), (4700, 4710), (9100, 9200), (11_000, 11_030)]
    events = events_of(x=column(*spans))
    assert [event.type for event in events] == ["drift", "recovered"] * len(spans)
    assert [(d.row, over.end) for d, over in zip(events[::2], events[1::2])] == spans
    assert [d.severity for d in events[::2]] == ["high", "medium", "medium", "medium"]
    assert [d.incident for d in events[::2]] == [over.incident for over in events[1::2]] == [1, 2, 3, 4]


@pytest.mark.parametrize("column", [during, mains])
def test_leaving_a_new_normal_is_a_drift_too(column):
    there, back, again = events_of(x=column((4000, 5500), (9000, 12_000)))
    assert [event.type for event in (there, back, again)] == ["drift"] * 3
    assert [event.onset for event in (there, back, again)] == [4000, 5500, 9000]
    assert [event.seen_before for event in (there, back, again)] == [None, 0, 4000]


def test_a_ramp_is_one_drift():
    (told,) = events_of(temperature=faults.LISTED["fridge warms"][1](np.random.default_rng(0)))
    assert told.gradual
    assert "temperature has been rising since" in str(told)


def test_a_leak_during_another_incident_is_told():
    events = events_of(volts=mains((5000, 5300)), leak=during((5200, 5201)))
    assert [(d.row, d.findings[0].attribute) for d in events if d.type == "drift"] == [
        (5000, "volts"),
        (5200, "leak"),
    ]


def test_what_keeps_coming_becomes_routine_until_it_lasts():
    spans = [(start, start + 5) for start in (3000, 3300, 3750, 4000, 4400, 4900)]
    told = [e for e in events_of(door=during(*spans, (6000, 6300))) if e.type == "drift" and not e.routine]
    assert [d.onset for d in told] == [3000, 3300, 3750, 6000]


def test_day_and_night_are_learned_when_rows_have_times():
    is_night = (TIMES % 86400 < 8 * 3600) & (faults.ROW > 600)
    told = [event for event in events_of(lights=is_night) if event.type == "drift"]
    assert told[-1].row < 4 * 1440


def test_rows_and_batches_of_any_size_give_the_same_events():
    rng = np.random.default_rng(0)
    late = np.where(faults.ROW > 3000, faults.modes(rng), None)
    frame = pd.DataFrame(
        {"volts": mains((2000, 2100), (4000, 5000)), "user": faults.users(rng), "late": late}
    )[:6000]
    results = []
    for size in (1, 97, 6000):
        detector, events = drift.CatDrift(), []
        for start in range(0, len(frame), size):
            if size == 1:
                detector.update(frame.iloc[start].to_dict(), t=TIMES[start])
            else:
                detector.update_many(frame[start : start + size], t=TIMES[: len(frame)][start : start + size])
            events += [event for event in detector.events if event.type in ("drift", "recovered")]
        results.append(events)
    assert len(results[0]) >= 5
    assert results[0] == results[1] == results[2]


def test_a_fault_that_keeps_coming_straight_back_is_not_told_again_and_again():
    events = events_of(x=during(*((start, start + 2) for start in (5000, 5060, 5150, 5260, 5340))))
    assert [(event.type, event.onset) for event in events] == [
        ("drift", 5000),
        ("recovered", 5000),
        ("drift", 5060),
        ("recovered", 5060),
    ]
    assert events[-1].end == 5342


@pytest.mark.parametrize("seed", range(3))
def test_changes_that_are_slow_to_show_do_not_hide_the_next(seed):
    rows = np.arange(48_000)
    x = np.random.default_rng(seed).normal(0.3 * (rows // 8000 % 2))
    told = [e for e in events_of(t=None, x=x) if e.type == "drift" and e.findings[0].what == "level"]
    assert [drift.row // 8000 for drift in told] == [1, 2, 3, 4, 5]
    assert all(drift.row % 8000 < 2500 for drift in told)


@pytest.mark.parametrize("seed", range(3))
def test_a_shift_that_each_column_hardly_shows_is_told_by_the_clusters(seed):
    rng = np.random.default_rng(seed)
    is_second = rng.random(6000) < np.where(np.arange(6000) < 5000, 0.3, 0.65)
    columns = {f"a{i}": (rng.random(6000) < 0.33 + 0.34 * is_second) for i in range(40)}
    (told,) = [event for event in events_of(t=None, **columns) if event.type == "drift"]
    assert told.kind == "shares" and 5000 <= told.row < 5200
    assert told.findings


def test_an_appliance_that_runs_now_and_then_is_learned():
    rng, minute = np.random.default_rng(0), faults.ROW % 700
    watts = np.select([minute < 400, minute < 405, minute < 420, minute < 470], [0, 12, 2050, 100], 0)
    watts = (watts * rng.uniform(0.95, 1.05, len(watts))).round(1)
    told = [e for e in events_of(watts=watts, kwh=(watts.cumsum() / 60_000).round(2)) if e.type == "drift"]
    assert told[0].row == 400
    assert [drift for drift in told if drift.row > 2000] == []


LONG_RUN = np.arange(30_000)
RECURRING = {
    "flag": lambda rng, fault: fault,
    "status": lambda rng, fault: np.where(fault, "error", rng.choice(["ok", "idle"], len(fault))),
    "level": lambda rng, fault: rng.normal(2 * fault),
    "spread": lambda rng, fault: rng.normal(0, 1 + 2 * fault),
    "errors": lambda rng, fault: rng.random(len(fault)) < 0.01 + 0.25 * fault,
    "meter stops": lambda rng, fault: (rng.uniform(0.8, 1.2, len(fault)) * ~fault).cumsum().round(2),
    "daily wave": lambda rng, fault: rng.normal(3 * np.sin(LONG_RUN * 2 * np.pi / 1440) + 8 * fault, 0.2),
}


@pytest.mark.parametrize("lengths", [(1500, 900, 80, 80), (900, 80, 250, 1500)])
@pytest.mark.parametrize("column", RECURRING)
def test_a_long_fault_does_not_hide_the_next(column, lengths):
    spans = [(start, start + n_rows) for start, n_rows in zip((4000, 10_300, 14_100, 22_000), lengths)]
    fault = sum((start <= LONG_RUN) & (stop > LONG_RUN) for start, stop in spans).astype(bool)
    events = events_of(t=MONDAY + 60.0 * LONG_RUN, x=RECURRING[column](np.random.default_rng(0), fault))
    assert len(events) == 2 * len(spans)
    for (start, stop), told, ended in zip(spans, events[::2], events[1::2]):
        assert told.type == "drift" and not told.routine and start <= told.row < start + 80
        assert ended.row >= stop


def test_a_fault_in_a_stream_s_first_day_is_told_again_when_it_returns():
    events = events_of(x=during((600, 610), (7000, 7010)))
    assert [event.onset for event in events if event.type == "drift"] == [600, 7000]


def test_the_usual_range_of_a_number_that_has_moved_is_one_that_it_had():
    detector, x = drift.CatDrift(), mains((5000, 10**6)) * (1 + 9 * during((7000, 10**6)))
    detector.update_many({"x": x})
    usual = detector.attributes["x"].range
    assert x[7000:].min() <= usual.low < usual.high <= x[7000:].max()


@pytest.mark.parametrize("seed", range(3))
def test_clusters_that_follow_a_daily_figure_raise_no_alarm(seed):
    rng, row = np.random.default_rng(seed), np.arange(20 * 288)
    is_on = np.repeat(np.arange(len(row)) % 2, rng.integers(3, 9, len(row)))[: len(row)]
    events = events_of(
        t=MONDAY + 300.0 * row,
        yesterday=rng.normal(0.7, 0.03, 20).round(3)[row // 288],
        watts=(is_on * rng.normal(80, 3, len(row))).round(),
        total=(is_on.cumsum() / 150).round(3),
        volts=rng.normal(231, 1.5, len(row)).round(),
    )
    named = {found.attribute for event in events if event.row > 3 * 288 for found in event.findings}
    assert named <= {"yesterday"}  # one of its first steps may be larger than all before it


def test_a_fault_that_gets_much_worse_is_told_again():
    level = np.select([faults.ROW < 5000, faults.ROW < 5100], [4, 6], 25)
    celsius = np.random.default_rng(0).normal(level, 0.25).round(1)
    assert [event.row for event in events_of(celsius=celsius)] == [5000, 5100]


@pytest.mark.parametrize("early", [[(50, 70)], [(300, 320), (900, 920)]])
def test_a_fault_that_a_young_stream_took_for_usual_is_told_later(early):
    volts = mains((9000, 9020)) * ~during(*early)
    for column in (during(*early, (9000, 9020)), volts):
        assert [event.row for event in events_of(x=column) if event.type == "drift"][-1] == 9000


def test_a_meter_that_runs_backwards_is_told_and_one_that_starts_over_is_not():
    steps = np.random.default_rng(0).gamma(4, 0.1, len(faults.ROW)).round(2)
    total = steps.cumsum()
    assert not events_of(meter=total - during((9000, 99_000)) * total[8999])
    (told,) = events_of(meter=(steps * np.where(faults.ROW < 9000, 1, -1)).cumsum())
    assert told.row < 9010 and told.findings[0].what == "rate" and told.findings[0].after < 0


def test_a_young_machine_s_new_mode_is_told_within_a_few_rows():
    modes = np.append(np.tile(np.repeat(["idle", "run"], 40), 5)[:340], ["fault"] * 60)
    (told,) = events_of(t=None, mode=modes)
    assert told.onset == 340 and told.row < 346
