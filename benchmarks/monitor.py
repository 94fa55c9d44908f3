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

DRY, WET = (json.dumps({"water_leak": wet, "tamper": False}) for wet in (False, True))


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
                    rate = learn(broker, url, topics * max(50_000 // n_devices, 1))
                    done.set()
                    for reader in readers:
                        reader.join()
                    print(
                        f"{rate:,.0f} messages a second with {len(readers)} pages being fetched 10 times a second"
                    )
                print(f"The list of {n_devices:,} devices has {len(fetch(url)[1].encode()):,} bytes")
                delays = [leak(broker, hook, topics, topic) for topic in topics[:5]]
                print(
                    f"Leak to webhook: {statistics.median(delays):.2f} s in the median, {max(delays):.2f} s at most"
                )
            finally:
                service.send_signal(signal.SIGTERM)


def rows(url: str) -> float:
    return float(re.search(r"^catdrift_rows_total (.*)", fetch(f"{url}metrics")[1], re.M)[1])


def learn(broker: Mosquitto, url: str, topics: list[str]) -> float:
    goal, began = rows(url) + len(topics), time.monotonic()
    broker.publish((topic, DRY) for topic in topics)
    while rows(url) < goal:
        time.sleep(0.2)
    return len(topics) / (time.monotonic() - began)


def read(url: str, done: threading.Event) -> None:
    while not done.wait(0.1):
        fetch(url)


def leak(broker: Mosquitto, hook: Webhook, topics: list[str], topic: str) -> float:
    """All devices go on sending meanwhile, so that none falls silent."""
    n_before, began = len(hook.messages), time.time()
    broker.publish([(topic, WET)])

    def told() -> list[float]:
        broker.publish((each, DRY) for each in topics[5:])
        time.sleep(0.5)
        return [
            each["time"] for each in hook.messages[n_before:] if "water_leak=True appeared" in each["message"]
        ]

    return wait_until(told, 120)[0] - began


if __name__ == "__main__":
    main()
