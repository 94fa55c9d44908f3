"""How soon a leak reaches a webhook, and what an open page costs learning. Needs Mosquitto.

Run it as `python -m benchmarks.monitor`, on a quiet machine.
"""

import argparse
import json
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from .mosquitto import LOAD_SETTINGS, Mosquitto, free_port, wait_until
from .receivers import Webhook, fetch

FAULTS = ("water_leak", "smoke", "gas")
CALM = dict.fromkeys(FAULTS, False)
DRY = json.dumps(CALM)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=1000)
    n_devices = parser.parse_args().devices
    topics, port = [f"home/sensor{n}" for n in range(n_devices)], free_port()
    url = f"http://127.0.0.1:{port}/"
    with (
        tempfile.TemporaryDirectory() as folder,
        Mosquitto(Path(folder), *LOAD_SETTINGS) as broker,
        Webhook() as hook,
    ):
        line = [
            sys.executable,
            "-m",
            "river_catdrift",
            "run",
            broker.url,
            "--topic",
            "home/#",
            "--http",
            str(port),
        ]
        line += ["--state", f"{folder}/state", "--notify", f"json://{hook.address}/", "--home-assistant"]
        with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as service:
            try:
                next(text for text in service.stderr if "Subscribed" in text)
                learn(broker, url, topics * 200)
                for reading in (False, True):
                    done = threading.Event()
                    pages = [url, f"{url}?key={topics[0]}"] * reading
                    readers = [threading.Thread(target=read, args=(page, done)) for page in pages]
                    for reader in readers:
                        reader.start()
                    before, some = (
                        metric(url, "process_cpu_seconds_total"),
                        topics * max(30_000 // n_devices, 1),
                    )
                    rate = learn(broker, url, some)
                    cpu = (metric(url, "process_cpu_seconds_total") - before) / len(some)
                    done.set()
                    for reader in readers:
                        reader.join()
                    print(
                        f"{rate:,.0f} messages a second, {1e6 * cpu:.0f} µs of CPU each, with {len(readers)} readers"
                    )
                print(f"The list of {n_devices:,} devices has {len(fetch(url)[1].encode()):,} bytes")
                delays = [leak(broker, hook, topics, n) for n in range(len(FAULTS))]
                print(
                    f"Leak to webhook: {statistics.median(delays):.2f} s in the median, {max(delays):.2f} s at most"
                )
                print("Messages:", *(each["title"] for each in hook.messages), sep="\n  ")
            finally:
                service.send_signal(signal.SIGTERM)


def metric(url: str, name: str = "catdrift_rows_total") -> float:
    return float(re.search(rf"^{name} (.*)", fetch(f"{url}metrics")[1], re.M)[1])


def learn(broker: Mosquitto, url: str, topics: list[str]) -> float:
    goal, began = metric(url) + len(topics), time.monotonic()
    broker.publish((topic, DRY) for topic in topics)
    while metric(url) < goal:
        time.sleep(0.2)
    return len(topics) / (time.monotonic() - began)


def read(url: str, done: threading.Event) -> None:
    while not done.wait(0.1):
        fetch(url)


def leak(broker: Mosquitto, hook: Webhook, topics: list[str], n: int) -> float:
    """The other devices go on sending, at a slower rate that may itself raise a storm."""
    n_before, began = len(hook.messages), time.time()
    broker.publish([(topics[n], json.dumps(CALM | {FAULTS[n]: True}))])

    def told() -> list[float]:
        broker.publish((each, DRY) for each in topics[len(FAULTS) :])
        time.sleep(1)
        return [
            each["time"]
            for each in hook.messages[n_before:]
            if f"{FAULTS[n]}=True appeared" in each["message"]
        ]

    return wait_until(told, 120)[0] - began


if __name__ == "__main__":
    main()
