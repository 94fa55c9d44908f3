"""The simulated home through the service's defaults: are the faults reported, and how many alerts are false?

An alert is a drift that is not routine, or a silence. A fault explains every alert about its device from its
start on. The ADWIN bank has no counterpart of the service, and is left out.
"""

import asyncio
import datetime as dt
import statistics
from collections import Counter, defaultdict

from river_catdrift import aio, cluster, datasets
from river_catdrift.evolution import Drift, Event, Silent

from ..common import table

WEEK, DAY = dt.timedelta(days=7), dt.timedelta(days=1)
FIRST_SEED = 100  # the tests use lower ones


async def alerts_of(home: datasets.Home) -> list[Event]:
    """What `catdrift run mqtt://... --time last_seen` would announce."""
    processor = aio.Processor(cluster.CatStream(), key="topic:auto", time="last_seen", routine=False)
    return [event async for event in processor.run(home) if isinstance(event, Drift | Silent)]


def home(run) -> None:
    if "catdrift" not in run.methods:
        return
    rows, false_by_device = [], Counter()
    hours = defaultdict(list)  # until each fault's first alert, by kind of fault
    for seed in (FIRST_SEED + n for n in run.seeds(20)):
        home = datasets.Home(days=30, seed=seed)
        alerts = asyncio.run(alerts_of(home))
        late = [alert for alert in alerts if alert.time >= home.start + WEEK]
        faults = {fault.device: fault for fault in home.faults}
        false = [a for a in late if a.key not in faults or a.time < faults[a.key].start]
        false_by_device.update((alert.key, alert.type) for alert in false)
        missed = []
        for fault in home.faults:
            delays = [a.time - fault.start for a in late if a.key == fault.device and a.time >= fault.start]
            hours[fault.kind].append(min(delays).total_seconds() / 3600 if delays else float("inf"))
            if not delays or min(delays) > DAY:
                missed.append(f"{fault.kind} {fault.device.split('/')[1]}")
        per_week = len(false) / ((home.days - 7) / 7)
        rows.append(
            [seed, len(alerts) - len(late), len(late) - len(false), per_week, ", ".join(missed) or "none"]
        )
        if false:
            lines = (f"day {(a.time - home.start) / DAY:.1f} {a.key}: {a}" for a in false)
            run.note("catdrift", "false", f"home, seed {seed}", *lines)

    table(
        ["seed", "alerts in week 1", "explained later", "unexplained a week", "not reported in a day"], rows
    )
    table(["device", "alert", "unexplained"], ([*which, n] for which, n in false_by_device.most_common()))
    hours["all"] = [delay for delays in hours.values() for delay in delays]
    table(
        ["fault", "planted", "share reported in a day", "median hours"],
        ([k, len(h), sum(d <= 24 for d in h) / len(h), statistics.median(h)] for k, h in hours.items()),
    )
    table(["unexplained alerts a week, after the first"], [[statistics.mean(row[3] for row in rows)]])
