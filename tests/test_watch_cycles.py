"""A day of a row a minute is far longer than it takes a change to become the new normal. It is still learned."""

import numpy as np
import pandas as pd
import pytest

from river_catdrift import drift

pytestmark = pytest.mark.filterwarnings("error")

DAY = 1440
ROW = np.arange(12 * DAY)
TIMES = 1772409600 + 60.0 * ROW
WAVE = np.sin(2 * np.pi * ROW / DAY)
IS_DAY = WAVE > 0

SMOOTH = {
    "a noisy wave": lambda rng: (WAVE + rng.normal(size=len(ROW))).round(2),
    "requests": lambda rng: rng.poisson(3 * (1.2 + WAVE)),
    "energy today": lambda rng: (
        (rng.gamma(2, 0.01, len(ROW)) * (1.2 + WAVE)).reshape(-1, DAY).cumsum(axis=1).ravel().round(2)
    ),
}
ON_AND_OFF = {
    "solar power": lambda rng: (IS_DAY * WAVE * rng.normal(3000, 50, len(ROW))).round(),
    "office hours": lambda rng: (8 * IS_DAY + rng.normal(size=len(ROW))).round(1),
    "off at night": lambda rng: np.where(IS_DAY, rng.normal(21, 1, len(ROW)).round(1), np.nan),
    "a shift": lambda rng: np.where(IS_DAY, rng.choice(["run", "wait"], len(ROW)), "off"),
}


def alerts(column, t=TIMES):
    detector = drift.CatDrift()
    detector.update_many(pd.DataFrame({"x": column}), t=t)
    return [one for one in detector.drifts if not one.routine]


@pytest.mark.parametrize("name", [*SMOOTH, *ON_AND_OFF])
def test_a_daily_cycle_is_quiet_from_its_third_day(name):
    column = (SMOOTH | ON_AND_OFF)[name](np.random.default_rng(1))
    assert [str(one) for one in alerts(column) if one.row >= 2 * DAY] == []


@pytest.mark.parametrize("name", SMOOTH)
def test_a_smooth_cycle_is_learned_without_times_too(name):
    assert len(alerts(SMOOTH[name](np.random.default_rng(1)), t=None)) <= 2


def test_steps_of_the_same_pace_are_each_told():
    levels = np.repeat([0, 2, 1, 3, 5, 3, 0], 1000)
    column = levels + np.random.default_rng(0).normal(size=len(levels))
    assert [round(one.onset, -2) for one in alerts(column, t=None)] == [*range(1000, 7000, 1000)]


def test_solar_power_that_stays_off_is_told_that_day():
    power = ON_AND_OFF["solar power"](np.random.default_rng(1)) * (ROW < 11 * DAY)
    assert 11 * DAY < alerts(power)[-1].row < 11.5 * DAY


def test_a_count_that_is_low_at_night_is_still_a_number_by_day():
    rates = np.where(IS_DAY, 1.2, 0.15) * np.where(ROW < 10 * DAY + 200, 1, 6)
    later = [one for one in alerts(np.random.default_rng(0).poisson(rates)) if one.row >= 3 * DAY]
    assert 0 <= later[0].row - (10 * DAY + 200) < 30
    assert later[0].findings[0].what == "level"


def test_a_load_that_is_on_or_off_may_not_draw_much_more():
    rng = np.random.default_rng(0)
    is_on = np.repeat(np.arange(2000) % 2, rng.normal([30, 15], 3, (1000, 2)).round().astype(int).ravel())
    watts = is_on[: len(ROW)] * np.where(ROW < 11_000, 90, 130) * rng.normal(1, 0.03, len(ROW))
    assert 11_000 <= alerts(watts.round(1))[0].row < 11_100


def test_a_day_with_the_night_s_traffic_is_told():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.where(IS_DAY & (ROW < 11 * DAY), 3, 0.3))
    times = np.sort(TIMES.repeat(counts) + 60 * rng.random(counts.sum()))
    told = alerts(rng.choice(["/a", "/b"], len(times)), times)[-1]
    assert told.kind == "timing" and told.findings[0].attribute is None
    assert 0 < times[told.row] - TIMES[11 * DAY] < 6 * 3600
    assert "rows came every" in str(told)


def test_a_nightly_job_that_once_runs_for_hours_is_still_known_the_next_night():
    is_on = (ROW % DAY < 60) & (ROW >= DAY) | (np.abs(ROW - 9.5 * DAY) < 250)
    load = (70 * is_on + np.random.default_rng(0).normal(10, 2, len(ROW))).round(1)
    assert [one.onset for one in alerts(load) if one.row >= 4 * DAY] == [9.5 * DAY - 249]


def test_a_weekend_is_quiet_from_its_third_time():
    hours = np.arange(0, 35 * 24, 1 / 30)
    is_open = (hours // 24 % 7 < 5) & (np.abs(hours % 24 - 12.5) < 4.5)
    motion = is_open & (np.random.default_rng(0).random(len(hours)) < 0.6)
    assert [str(one) for one in alerts(motion, TIMES[0] + 3600 * hours) if hours[one.row] > 14 * 24] == []
