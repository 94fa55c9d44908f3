"""What the watch notices in a single column, and what it leaves alone."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.alerts import everyday, faults
from river_catdrift import drift

pytestmark = pytest.mark.filterwarnings("error")

MONDAY, HOUR, DAY = 1772409600, 3600, 86400
SAYS = {
    "flag turns true": "new value",
    "new value for 3 rows": "new value",
    "status 400 to 404": "new value",
    "230 V sags to 215": "level",
    "cycle runs backwards": "order",
    "meter five times as fast": "rate",
    "temperature sticks": "stuck",
    "10% go missing": "missing",
    "relay flaps": "flapping",
    "one user sends 30%": "share",
    "spread doubles": "spread level",
    "errors from 1% to 8%": "share",
    "mean rises by 0.5 sd": "level",
    "fridge warms": "level",
    "sentinel -999 for 3 rows": "level",
    "column goes missing": "missing",
    "meter stops": "stuck rate",
    "new value in a tenth": "new value",
    "a 10% value vanishes": "share",
}


def drifts_of(t=None, rows_per_false_alarm=200_000, **columns):
    detector = drift.CatDrift(rows_per_false_alarm)
    detector.update_many(pd.DataFrame(columns), t=t)
    return [event for event in detector.events if event.type == "drift"]


@pytest.mark.parametrize("fault", SAYS)
def test_an_everyday_fault_is_named_in_time(fault):
    found = drifts_of(everyday.TIMES, **everyday.feed(fault, "noise", seed=7))
    within, _ = (faults.LISTED | faults.OTHERS)[fault]
    assert 0 <= found[0].row - faults.FAULT_AT < within
    assert found[0].findings[0].attribute == "reading"
    assert found[0].findings[0].what in SAYS[fault]
    assert found[0].severity == "high"


@pytest.mark.parametrize(
    "fault", ["230 V sags to 215", "fridge warms", "temperature sticks", "spread doubles"]
)
def test_no_unit_offset_or_padding_changes_the_result(fault):
    numbers = everyday.feed(fault, "a constant", seed=1)["reading"].to_numpy()
    forms = [numbers, numbers * 1e-9, numbers * 1000 - 5e6, np.char.mod("%09.3f", numbers)]
    results = [[(d.row, d.onset, d.findings[0].what) for d in drifts_of(x=form)] for form in forms]
    assert results[0]
    assert results == results[:1] * len(forms)


@pytest.mark.parametrize("decimals", [(2, 1), (1, 3)])
def test_another_precision_is_no_change_and_hides_none(decimals):
    numbers = 21 + faults.wandering(np.random.default_rng(0)) + 15 * faults.FAULTY
    rounded = np.where(faults.ROW < 5000, numbers.round(decimals[0]), numbers.round(decimals[1]))
    assert [found.row for found in drifts_of(x=rounded)] == [faults.FAULT_AT]


def test_a_float32_is_the_same_value():
    assert not drifts_of(setpoint=[21.3] * 3000 + [float(np.float32(21.3))] * 1000)


def test_a_step_of_the_usual_size_is_no_news_and_a_large_one_is():
    humidity = np.repeat([62, 61, 62, 61, 60, 61, 60, 59, 30], 700)
    assert [found.row for found in drifts_of(humidity=humidity)] == [5600]


def test_the_first_step_of_a_constant_is_news_once():
    assert [found.row for found in drifts_of(level=np.repeat([5, 6, 7, 8], 1500))] == [1500]


@pytest.mark.parametrize("seed", range(2))
def test_sticky_wandering_and_cyclic_columns_are_quiet(seed):
    rng, row = np.random.default_rng(seed), faults.ROW
    found = drifts_of(
        everyday.TIMES,
        relay=faults.relay(rng, 0.02, 0.02),
        wandering=faults.wandering(rng, 0.998).round(2),
        daily=faults.daily(rng),
        today=row % 1440 * 0.013,
        clock=row % 48.0,
    )
    assert not found


def test_a_figure_that_changes_each_midnight_is_no_drift():
    yesterday = np.random.default_rng(0).normal(0.7, 0.02, 20).round(3).repeat(288)
    assert not drifts_of(MONDAY + 300.0 * np.arange(len(yesterday)), yesterday=yesterday)


@pytest.mark.parametrize("n_topics", [20, 100])
def test_flags_that_flip_at_random_are_quiet(n_topics):
    rng = np.random.default_rng(0)
    flips = np.eye(n_topics, dtype=int)[rng.integers(n_topics, size=20_000)] * rng.integers(
        2, size=(20_000, 1)
    )
    assert not drifts_of(**{f"topic{n}": column for n, column in enumerate((flips.cumsum(axis=0) % 2).T)})


def test_rows_that_come_faster():
    gaps = np.random.default_rng(0).exponential(np.repeat([60, 6], [3000, 500]))
    (found,) = drifts_of(MONDAY + gaps.cumsum(), on=[1] * len(gaps))
    assert 3000 < found.row < 3100
    assert (found.findings[0].attribute, found.findings[0].what) == (None, "rate")
    assert "rows have come every" in str(found)


def test_a_long_pause_is_no_drift():
    hours = np.concatenate([np.arange(1000), np.arange(1000) + 1000 + 40 * 24])
    assert not drifts_of(MONDAY + HOUR * hours, on=[1] * 2000, meter=0.5 * hours)


def test_a_usual_value_at_an_unusual_hour():
    t = MONDAY + 600.0 * np.arange(144 * 16)
    hour, day = t % DAY / HOUR, (t - MONDAY) // DAY
    is_on = ((hour >= 18) & (hour < 23)) | ((day >= 14) & (hour >= 2) & (hour < 7))
    (found,) = [d for d in drifts_of(t, lamp=np.where(is_on, "on", "off")) if d.row > 3 * 144]
    assert (found.kind, found.hours, found.row // 144) == ("timing", (2, 3, 4), 14)
    assert "lamp=on held 100% of the time in the hour from 04:00 UTC" in str(found)


def test_a_column_declared_as_ignored_is_not_watched():
    detector = drift.CatDrift(types={"debug": "ignore"})
    detector.update_many(pd.DataFrame({"debug": [0] * 2000 + [1] * 100, "on": 1}))
    assert not detector.drifts


def test_a_misspelled_key_in_types_is_named():
    with pytest.warns(UserWarning, match="'stauts'.*Did you mean 'status'"):
        drift.CatDrift(types={"stauts": "category"}).update_many([{"status": 200}] * 100)


def test_an_old_outage_is_forgotten():
    """The first one comes while the stream is young, and so is taken for usual."""
    numbers = np.random.default_rng(0).normal(size=90_000)
    numbers[50:55] = numbers[-5:] = 40
    assert drifts_of(x=numbers)[-1].row == len(numbers) - 5


@pytest.mark.parametrize("kind", ["categories", "numbers"])
def test_rows_per_false_alarm_holds_on_independent_rows(kind):
    rng, n_rows = np.random.default_rng(0), 120_000
    columns = {
        f"x{n}": rng.choice(list("abcd"), n_rows) if kind == "categories" else rng.normal(size=n_rows)
        for n in range(4)
    }
    often, seldom = (len(drifts_of(rows_per_false_alarm=rows, **columns)) for rows in (2000, 60_000))
    assert n_rows / 2000 / 6 <= often <= n_rows / 2000
    assert seldom <= 2 * n_rows / 60_000


@pytest.mark.parametrize("seed", range(3))
def test_a_leap_out_of_a_young_daily_cycle_is_told(seed):
    row, detector = np.arange(800), drift.CatDrift()
    is_day = row % 144 >= 72
    celsius = np.random.default_rng(seed).normal(22 + 18 * is_day + 30 * ((row >= 661) & (row < 700)))
    detector.update_many({"celsius": celsius.round(1), "is_day": is_day}, t=1772409600 + 600.0 * row)
    assert [change.row for change in detector.drifts if change.row > 200] == [661]
