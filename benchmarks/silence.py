"""Silence on real recordings: incidents a week, and how soon a sensor's death is told.

The rule was shaped on the Open Smart Home flat. The two homes of Ordóñez were not looked at for that.
A death is planted by leaving out a sensor's rows from a random moment after the first week on, one at a time for
each regular sensor: one whose median pause is under an hour, and that sent on nine days in ten.
"""

import asyncio
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from river_catdrift import aio, cluster

from .common import arguments, table

DAY = 86_400


def recordings(data: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    yield (
        "open_smart_home_events",
        pd.read_csv(data / "feeds/open_smart_home_events.csv.gz")[["time", "sensor"]],
    )
    for name in ("adl_ordonez_a", "adl_ordonez_b"):
        frame = pd.read_csv(data / f"{name}.csv")
        times = (pd.to_datetime(frame["start_time"]) - pd.Timestamp(0)).dt.total_seconds()
        yield (
            name,
            pd.DataFrame({"time": times, "sensor": frame["location"] + frame["place"]}).sort_values("time"),
        )


def silences(frame: pd.DataFrame) -> list[Any]:
    async def run() -> list[Any]:
        processor = aio.Processor(cluster.KModes(1), key="sensor", time="time")
        return [event async for event in processor.run(frame.assign(on=1)) if event.type == "silent"]

    return asyncio.run(run())


def delays(frame: pd.DataFrame, n_rounds: int) -> Iterator[float]:
    """Each round kills a third of the regular sensors, each at a moment of its own."""
    rng, (start, end) = random.Random(0), frame["time"].agg(["min", "max"])
    by_sensor = frame.groupby("sensor")["time"]
    n_days = by_sensor.agg(lambda times: (times // DAY).nunique())
    is_regular = (by_sensor.agg(lambda times: times.diff().median()) < 3600) & (
        n_days > 0.9 * (end - start) / DAY
    )
    regular = list(n_days[is_regular].index)
    for n in range(n_rounds):
        deaths = {sensor: rng.uniform(start + 7 * DAY, end - 3 * DAY) for sensor in regular[n % 3 :: 3]}
        told = silences(frame[~(frame["time"] > frame["sensor"].map(deaths))])
        for sensor, death in deaths.items():
            last = frame["time"][(frame["sensor"] == sensor) & (frame["time"] <= death)].max()
            times = [event.time.timestamp() for event in told if event.key == sensor]
            yield min((time for time in times if time > last), default=float("inf")) - death


def main() -> None:
    options, rows = arguments(__doc__), []
    for name, frame in recordings(options.data):
        told, weeks = silences(frame), (frame["time"].max() - frame["time"].min()) / (7 * DAY)
        waits = pd.Series(list(delays(frame, 3 if options.quick else 24)), dtype=float)
        found = (
            [len(waits), f"{(waits < DAY).mean():.0%}", waits.median() / 3600] if len(waits) else [0, "", ""]
        )
        rows.append(
            [name, frame["sensor"].nunique(), len(told), len({e.incident for e in told}) / weeks, *found]
        )
    headings = ["sensors", "silences", "incidents a week", "deaths", "told within a day", "median, hours"]
    table(["recording", *headings], rows)


if __name__ == "__main__":
    main()
