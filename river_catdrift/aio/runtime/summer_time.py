"""The hours that clocks skip, which look like a pause in times that name no zone."""

from __future__ import annotations

import datetime as dt
import math
import zoneinfo

# One zone for each rule by which clocks go forward.
_ZONES = (
    *("Europe/London", "Europe/Berlin", "Europe/Helsinki", "America/New_York", "America/Santiago"),
    *("Australia/Sydney", "Pacific/Auckland", "Asia/Jerusalem", "Asia/Beirut", "Africa/Cairo"),
)


def may_have_begun(start: float, end: float) -> bool:
    """Whether some clocks skip an hour between two local times, which are given as if they were UTC."""
    for hour in range(math.ceil(start / 3600), min(int(end // 3600), math.ceil(start / 3600) + 24)):
        local = dt.datetime(1970, 1, 1) + dt.timedelta(hours=hour + 0.5)
        for zone in map(zoneinfo.ZoneInfo, _ZONES if local.hour < 4 else ()):
            if local.replace(tzinfo=zone, fold=1).timestamp() < local.replace(tzinfo=zone).timestamp():
                return True
    return False
