"""The demo's home: some calm weeks, and then a day on which three things go wrong."""

from __future__ import annotations

import datetime as dt
import json
import math
import random
from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import datasets
from ..io.files.recording import Recorded

CALM_DAYS = 14
HOUR = 3600
START = datasets.Home.start.timestamp()
EVENTFUL_DAY = START + CALM_DAYS * 24 * HOUR
END = EVENTFUL_DAY + 21 * HOUR
FRIDGE, LEAK, RADIATOR = "zigbee2mqtt/fridge", "zigbee2mqtt/sink_leak", "zigbee2mqtt/bedroom_radiator"
_OTHERS = ("zigbee2mqtt/front_door", "zigbee2mqtt/kitchen_motion", "zigbee2mqtt/lounge_lamp")


class Mishap(NamedTuple):
    time: float
    text: str


WARMING = Mishap(EVENTFUL_DAY + 7 * HOUR, "the fridge's compressor fails")
LEAKING = Mishap(EVENTFUL_DAY + 12 * HOUR + 600, "the pipe under the sink starts to leak")
DYING = Mishap(EVENTFUL_DAY + 15 * HOUR, "the battery of the bedroom's radiator valve dies")
MISHAPS = (WARMING, LEAKING, DYING)


def messages(seed: int = 1) -> list[Recorded]:
    """In time order, as zigbee2mqtt would publish them."""
    found = [*_fridge(random.Random(seed))]
    dry: dict[str, Any] = {}
    for topic, payload in datasets.Home(CALM_DAYS + 1, seed, with_faults=False):
        time = dt.datetime.fromisoformat(payload.pop("last_seen")).timestamp()
        if topic == LEAK:
            dry = payload if time < LEAKING.time else dry
            found.append((time, topic, payload | {"water_leak": time >= LEAKING.time}))
        elif topic in _OTHERS or (topic == RADIATOR and time < DYING.time):
            found.append((time, topic, payload))
    found.append((LEAKING.time, LEAK, dry | {"water_leak": True}))
    found.sort(key=lambda message: message[0])
    return [Recorded(topic, json.dumps(x).encode(), False, time) for time, topic, x in found if time < END]


def _fridge(rng: random.Random) -> Iterator[tuple[float, str, dict[str, Any]]]:
    """A thermostat holds it between 3 and 5 degrees. Without its compressor it drifts towards the kitchen's 21."""
    temperature, is_cooling = 4.0, False
    for time in range(int(START), int(END), 300):
        is_cooling = temperature > 5 or (is_cooling and temperature > 3)
        temperature += (21 - temperature) * (1 - math.exp(-300 / (7 * HOUR))) + rng.gauss(0, 0.05)
        temperature -= 0.6 * (is_cooling and time < WARMING.time)
        power = round(rng.gauss(72, 2), 1) if is_cooling and time < WARMING.time else 1.2
        yield time + rng.uniform(0, 2), FRIDGE, {"temperature": round(temperature, 1), "power": power}
