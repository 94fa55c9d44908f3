"""Python's garbage collector must free a model that has left, and not search thousands that stay."""

from __future__ import annotations

import contextlib
import gc
import time
from collections.abc import Iterator

_LONG_SECONDS = 0.08
_MOST_FREEZES = 100


@contextlib.contextmanager
def leaving_no_cycles() -> Iterator[None]:
    """Free the cycles that are made inside, at the end. The collector counts objects, and not their bytes, so
    it would leave one that holds a whole model for a long time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.collect(0)
        if was_on:
            gc.enable()


class ShortCollections:
    """Until `close`, whatever outlives a long collection is left out of later ones.

    It is still freed with its last reference. Only cycles stay, so now and then everything is searched again.
    """

    def __init__(self) -> None:
        self._began, self._n_freezes = 0.0, 0
        gc.callbacks.append(self._watch)

    def _watch(self, phase: str, info: dict[str, int]) -> None:
        if phase == "start":
            self._began = time.thread_time()
        elif time.thread_time() - self._began > _LONG_SECONDS:
            self._n_freezes += 1
            gc.freeze() if self._n_freezes % _MOST_FREEZES else gc.unfreeze()

    def close(self) -> None:
        gc.callbacks.remove(self._watch)
        if self._n_freezes:
            gc.unfreeze()
