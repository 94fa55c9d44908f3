"""Everyday faults: made-up columns that are steady for 10,000 rows, and then go wrong.

Each function takes a random generator and returns the column.
"""

import numpy as np
from scipy import signal

FAULT_AT, N_ROWS = 10_000, 12_000
ROW = np.arange(N_ROWS)
FAULTY = ROW >= FAULT_AT
SINCE = np.maximum(ROW - FAULT_AT, 0)


def noise(rng):
    return rng.standard_normal(N_ROWS)


def wandering(rng, memory=0.99):
    """An AR(1) process with an sd of 1."""
    steps = noise(rng) * np.sqrt(1 - memory**2)
    return signal.lfilter([1], [1, -memory], steps, zi=[rng.standard_normal()])[0]


def happens(rng, before, after):
    return rng.random(N_ROWS) < np.where(FAULTY, after, before)


def modes(rng):
    return rng.choice(["idle", "heat", "cool"], N_ROWS, p=[0.6, 0.3, 0.1])


def stuck(column):
    return np.where(FAULTY, column[FAULT_AT - 1], column)


def temperature(rng):
    return (21 + wandering(rng)).round(2)


def daily(rng):
    return 15 + 5 * np.sin(2 * np.pi * ROW / 1440) + 0.3 * wandering(rng, 0.9)


def meter(rng, factor):
    return (5000 + np.cumsum(rng.gamma(4, 0.005, N_ROWS) * np.where(FAULTY, factor, 1))).round(3)


def users(rng):
    return np.char.add("user", rng.integers(5000, size=N_ROWS).astype(str))


def steps(moves):
    return np.array(["fill", "wash", "rinse", "spin"])[np.cumsum(moves) % 4]


def relay(rng, before, after):
    return np.where(np.cumsum(happens(rng, before, after)) % 2, "on", "off")


def sagging(rng):
    return 230 + wandering(rng) - 15 * FAULTY


# name: (rows within which it must be named, column)
LISTED = {
    "flag turns true": (2, lambda rng: FAULTY),
    "new value for 3 rows": (3, lambda rng: np.where(FAULTY & (SINCE < 3), "error", modes(rng))),
    "status 400 to 404": (3, lambda rng: np.where(FAULTY, 404, 400)),
    "230 V sags to 215": (5, lambda rng: sagging(rng).round(1)),
    "cycle runs backwards": (20, lambda rng: steps(np.where(FAULTY, -1, 1))),
    "meter five times as fast": (30, lambda rng: meter(rng, 5)),
    "temperature sticks": (60, lambda rng: stuck(temperature(rng))),
    "10% go missing": (100, lambda rng: np.where(happens(rng, 0, 0.1), np.nan, (20 + noise(rng)).round(2))),
    "relay flaps": (100, lambda rng: relay(rng, 0.02, 0.5)),
    "one user sends 30%": (100, lambda rng: np.where(happens(rng, 0, 0.3), "user77", users(rng))),
    "spread doubles": (200, lambda rng: (50 + noise(rng) * np.where(FAULTY, 2, 1)).round(2)),
    "errors from 1% to 8%": (400, lambda rng: np.where(happens(rng, 0.01, 0.08), "error", "ok")),
    "mean rises by 0.5 sd": (400, lambda rng: (50 + noise(rng) + 0.5 * FAULTY).round(2)),
    "fridge warms": (1000, lambda rng: (4 + 0.25 * wandering(rng) + 0.003 * SINCE).round(2)),
}

# Their relatives, which a method that was fitted to the list above would miss.
OTHERS = {
    "flag turns false once": (2, lambda rng: ROW != FAULT_AT),
    "firmware 1.1 to 1.10": (3, lambda rng: np.where(FAULTY, "1.10", "1.1")),
    "sentinel -999 for 3 rows": (3, lambda rng: np.where(FAULTY & (SINCE < 3), -999, temperature(rng))),
    "sag in a tiny unit": (5, lambda rng: sagging(rng) * 1e-9),
    "sag on a large offset": (5, lambda rng: (sagging(rng) + 1e7).round(1)),
    "sag as padded text": (5, lambda rng: np.char.mod("%08.2f", sagging(rng))),
    "whole numbers jump": (5, lambda rng: (55 + 2 * wandering(rng) + 25 * FAULTY).round().astype(int)),
    "column goes missing": (5, lambda rng: np.where(FAULTY, None, modes(rng))),
    "cycle skips steps": (20, lambda rng: steps(np.where(FAULTY, 2, 1))),
    "meter stops": (30, lambda rng: meter(rng, 0)),
    "daily wave sticks": (60, lambda rng: stuck(daily(rng).round(2))),
    "category sticks": (60, lambda rng: np.where(FAULTY, "idle", modes(rng))),
    "new value in a tenth": (100, lambda rng: np.where(happens(rng, 0, 0.1), "defrost", modes(rng))),
    "half the users are new": (100, lambda rng: np.where(happens(rng, 0, 0.5), ROW.astype(str), users(rng))),
    "wandering gains noise": (100, lambda rng: (temperature(rng) + 0.5 * FAULTY * noise(rng)).round(2)),
    "spread halves": (200, lambda rng: (50 + noise(rng) * np.where(FAULTY, 0.5, 1)).round(2)),
    "latency rises by half": (200, lambda rng: (rng.lognormal(4, 0.5, N_ROWS) * (1 + FAULTY / 2)).round()),
    "counts from 2 to 3": (200, lambda rng: rng.poisson(np.where(FAULTY, 3, 2))),
    "a 10% value vanishes": (400, lambda rng: np.where(happens(rng, 0.1, 0), "backup", modes(rng))),
    "missing from 2% to 12%": (400, lambda rng: np.where(happens(rng, 0.02, 0.12), np.nan, temperature(rng))),
    "pressure leaks away": (1000, lambda rng: (6 + 0.05 * wandering(rng) - 0.0006 * SINCE).round(3)),
    "daily wave rises by 4": (1000, lambda rng: (daily(rng) + 4 * FAULTY).round(2)),
}

COMPANIONS = {
    "a constant": lambda rng: {"site": "north"},
    "noise": lambda rng: {"mode": modes(rng), "signal": (-60 + 4 * noise(rng)).round(1)},
}
