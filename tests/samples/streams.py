"""The made-up streams that the stored samples learned. Changing one would make the samples worthless.

Each is endless, and changes for the last time at row 1,600.
"""

import datetime as dt
import itertools
import random

START = dt.datetime(2026, 3, 2, tzinfo=dt.UTC)
ROWS_A_DAY = 144


def _modes(rng):
    """A mode is born at row 800, and another vanishes at row 1,600."""
    for row in itertools.count():
        present = ["idle", "run", "clean", "jam"][row >= 1600 : 3 + (row >= 800)]
        yield row, present[int(rng.random() * len(present))]


def categorical():
    rng = random.Random(1)
    for _, mode in _modes(rng):
        yield {f"a{i}": f"{mode}{i}" if rng.random() > 0.05 else "other" for i in range(6)}


def mixed():
    """Every kind of value, with a time stamp, an id and a counter to be set aside."""
    rng, energy = random.Random(2), 0.0
    for row, mode in _modes(rng):
        energy += rng.uniform(0.5, 1.5)
        x = {
            "mode": mode,
            "watts": {"idle": 2, "run": 400, "clean": 90, "jam": 900}[mode] * rng.uniform(0.9, 1.1),
            "fan": mode in ("run", "jam"),
            "lamp": {"colour": mode[0], "level": str(len(mode))},
            "tags": ["busy", mode] if mode != "idle" else [],
            "firmware": "1.10",
            "at": START + dt.timedelta(minutes=row),
            "id": f"m{rng.random()}",
            "energy": round(energy, 2),
            "note": "ignored",
        }
        yield x | ({"link": round(rng.uniform(60, 90))} if rng.random() < 0.8 else {})


def sticky():
    """A device that stays in a state for a while, and a temperature that wanders."""
    rng, is_on, warmth = random.Random(3), False, 0.0
    while True:
        is_on ^= rng.random() < 0.1
        warmth = 0.97 * warmth + rng.uniform(-0.2, 0.2)
        yield {
            "relay": "on" if is_on else "off",
            "led": "green" if is_on else "dark",
            "load": "high" if is_on else "none",
            "temperature": round(21 + warmth, 2),
        }


def numbers():
    rng = random.Random(4)
    centres = {"idle": (0, 0), "run": (10, 0), "clean": (0, 10), "jam": (10, 10)}
    for _, mode in _modes(rng):
        yield {name: centre + rng.uniform(-1, 1) for name, centre in zip("xy", centres[mode])}


def office(opens=8):
    """A row each ten minutes from an office that is in use for ten hours a day. It never changes."""
    rng = random.Random(5)
    for row in itertools.count():
        is_open = opens <= row % ROWS_A_DAY / 6 < opens + 10
        yield {
            "t": START.timestamp() + 600 * row,
            "presence": is_open,
            "light": "on" if is_open else "off",
            "watts": round((300 if is_open else 20) * rng.uniform(0.9, 1.1), 1),
        }


def plant():
    """Two machines by turns, a row a second. Each has the rows of `categorical`."""
    for row, x in enumerate(categorical()):
        for machine in (0, 1):
            yield x | {"machine": f"m{machine}", "t": START.timestamp() + 2 * row + machine}


def rows(name, start, stop):
    return list(itertools.islice(globals()[name](), start, stop))
