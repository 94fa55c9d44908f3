"""Real recordings: are faults planted in them named within a day, and how many alerts do they get untouched?"""

import copy
import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..common import table
from .methods import alerts

DAY, WEEK = 86_400, 7 * 86_400
SAME_ALERT = 16  # rows by which a fault may shift an alert that would have come anyway

# Each takes the day's values, the column's sd until then, and a random generator.
NUMBER_FAULTS = {
    "sticks": lambda x, sd, rng: np.full(len(x), x[0]),
    "goes missing": lambda x, sd, rng: np.full(len(x), np.nan),
    "jumps by 3 sd": lambda x, sd, rng: x + 3 * sd,
    "times 10": lambda x, sd, rng: x * 10,
    "ramps by 4 sd": lambda x, sd, rng: x + np.linspace(0, 4 * sd, len(x)),
    "gains 1 sd of noise": lambda x, sd, rng: x + rng.normal(0, sd, len(x)),
}
FLAG_FAULTS = {
    "stays on": lambda x, sd, rng: np.ones_like(x),
    "flaps": lambda x, sd, rng: rng.integers(2, size=len(x)),
}
RECORDINGS = {
    "steel_plant_meter": NUMBER_FAULTS,
    "open_smart_home_10min": NUMBER_FAULTS,
    "batadal/train1_no_attacks": NUMBER_FAULTS,
    "homes/kasteren_a": FLAG_FAULTS,
    "homes/ordonez_a": FLAG_FAULTS,
    "homes/ordonez_b": FLAG_FAULTS,
}


@dataclass(frozen=True)
class Plant:
    fault: str
    column: str
    start: int
    day: pd.DataFrame  # the rows from the start on, with the fault in them


def lively(frame):
    numbers = frame.select_dtypes("number")
    return [n for n in numbers if frame[n].nunique() > 8 and (frame[n].diff().abs() > 0).mean() > 0.25]


def plants(name, frame, times, seed):
    """One of each fault, each with its own column and start."""
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    columns = list(frame) if RECORDINGS[name] is FLAG_FAULTS else lively(frame)
    for fault, spoil in RECORDINGS[name].items():
        start, column = int(rng.uniform(0.6, 0.9) * len(frame)), str(rng.choice(columns))
        day = frame.iloc[start : np.searchsorted(times, times[start] + DAY)].copy()
        day[column] = spoil(day[column].to_numpy(), frame[column].iloc[:start].std(), rng)
        yield Plant(fault, column, start, day)


def outcomes(method, frame, times, planted):
    """(plant, whether it was named, the alerts of its day). The recording is learned only once."""
    untouched, branches, done = [], [], 0
    for plant in sorted(planted, key=lambda plant: plant.start):
        if plant.start > done:
            untouched += alerts(method, frame.iloc[done : plant.start], times[done : plant.start])
            done = plant.start
        branches.append((plant, alerts(copy.deepcopy(method), plant.day, times[done:][: len(plant.day)])))
    end = done + len(plant.day) + SAME_ALERT
    untouched += alerts(method, frame.iloc[done:end], times[done:end])
    for plant, found in branches:
        anyway = [a.row for a in untouched if plant.column in a.columns]
        named = [a.row for a in found if plant.column in a.columns]
        yield plant, any(all(abs(row - other) > SAME_ALERT for other in anyway) for row in named), found


def planted(run):
    results = []
    for name in run.chosen(RECORDINGS):
        frame, times, _ = run.feed(name)
        planted = [plant for seed in run.seeds(8) for plant in plants(name, frame, times, seed)]
        for method, make in run.methods.items():
            for plant, is_named, found in outcomes(make(), frame, times, planted):
                results.append((method, name, plant.fault, is_named))
                if not is_named:
                    run.note(
                        method, "missed", f"{name}: {plant.column} {plant.fault} at {plant.start}", *found
                    )
    if results:
        scores = pd.DataFrame(results, columns=["method", "recording", "fault", "named"])
        parts = [scores.groupby(by, sort=False) for by in ("recording", "fault")]
        table(
            ["Planted faults named within a day", "planted", *run.methods],
            (
                [what, len(part) // len(run.methods), *part.groupby("method", sort=False)["named"].mean()]
                for what, part in [*parts[0], *parts[1], ("all", scores)]
            ),
        )


def quiet(run):
    rates = {}
    for name in run.chosen(RECORDINGS):
        frame, times, _ = run.feed(name)
        rates[name] = []
        for method, make in run.methods.items():
            late = [a for a in alerts(make(), frame, times) if times[a.row] >= times[0] + WEEK]
            rates[name].append(len(late) / ((times[-1] - times[0]) / WEEK - 1))
            if late:
                run.note(
                    method, "alerts", name, *(f"{pd.Timestamp(times[a.row], unit='s')} {a}" for a in late)
                )
    if rates:
        rates["mean"] = np.mean(list(rates.values()), axis=0)
        table(["Alerts a week, untouched", *run.methods], ([name, *each] for name, each in rates.items()))
