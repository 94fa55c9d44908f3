"""What any run does to its process, whether it reads a file or a broker."""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator

_LAST_SECONDS = 9  # container runtimes kill after 10


@contextlib.contextmanager
def stopping(stop: Callable[[], object]) -> Iterator[list[int]]:
    """Call `stop` at Ctrl-C or SIGTERM, so that the run can end in order. A second one kills.

    So does the first, if the block hasn't ended some seconds later. Gives a list of the signals that came.
    """
    received: list[int] = []

    watchdog = threading.Timer(_LAST_SECONDS, lambda: _abandon(received[0]))
    watchdog.daemon = True

    def handle(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            watchdog.start()
        signal.signal(number, signal.SIG_DFL)
        stop()

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        watchdog.cancel()
        for number, handler in before.items():
            signal.signal(number, handler)


def _abandon(number: int) -> None:
    """End as a crash would, which a state folder is made to survive. Standard error may be what is stuck."""
    text = (
        f"catdrift: still busy {_LAST_SECONDS} seconds after the signal. A state folder's journal is safe.\n"
    )
    threading.Thread(target=os.write, args=(2, text.encode()), daemon=True).start()
    time.sleep(0.2)
    os._exit(128 + number)


@contextlib.contextmanager
def fewer_collections() -> Iterator[None]:
    """Rows and models are millions of objects with hardly a cycle, which the collector would keep searching."""
    before = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)
        gc.unfreeze()
